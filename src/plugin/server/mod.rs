//! The process: how it is started, reached and ended. The only code that sees protocol messages.

mod handshake;
mod logging;
mod process;
mod progress;
mod schemas;
mod service;
mod tls;
mod transport;
mod wire;

use std::{env, io, process::ExitCode, time::Duration};

use self::process::Launch;
pub use self::progress::write_progress_to;
use super::{Catalog, Provider, panic};

/// Why the provider could not serve.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(
        "This is a provider: Terraform and OpenTofu start it themselves.\n\
         Options: --version, or --debug to run it by hand and attach a CLI to it."
    )]
    NotStartedByCli,
    #[error("This provider needs plugin protocol 6. Use Terraform or OpenTofu 1.11 or later.")]
    UnsupportedProtocol,
    #[error("Cannot set up TLS with the certificate in PLUGIN_CLIENT_CERT: {0}")]
    Tls(Box<dyn std::error::Error>),
    #[error("Cannot listen on a Unix socket: {0}")]
    Listen(io::Error),
    #[error("Cannot start: {0}")]
    Start(#[from] io::Error),
    #[error("Cannot serve: {0}")]
    Serve(#[from] tonic::transport::Error),
}

/// Is the whole of `main`: serves the catalog to the CLI that started this process, or heeds `--debug` or `--version`.
pub fn serve<P: Provider>(catalog: Catalog<P>) -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned()).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => handshake::check_caller().and_then(|()| run(catalog, Launch::ByCli)),
        ["--debug" | "-debug"] => run(catalog, Launch::ByHand),
        ["--version" | "-version"] => {
            handshake::print(&format!("terraform-provider-{} {}", catalog.name(), env!("CARGO_PKG_VERSION")))
        }
        _ => Err(Error::NotStartedByCli),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run<P: Provider>(catalog: Catalog<P>, launch: Launch) -> Result<(), Error> {
    logging::install(launch);
    panic::log_panics();
    // Deep futures outgrow the default stack in unoptimised builds.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let outcome = runtime.block_on(process::run(catalog, launch));
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}
