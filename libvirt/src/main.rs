//! The companion executable that makes the provider's libvirt calls.
//!
//! It exists so that the provider starts where libvirt is not installed, and can end a call that blocks.

mod calls;
mod connection;
mod domains;
mod objects;
mod volumes;

use std::{
    error::Error,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    process::ExitCode,
    sync::Arc,
    thread,
};

use slipway_libvirt_wire::{Failure, Fault, Reply, Request, VERSION};

use connection::Connections;

/// The result of a call, which fails in libvirt or on a local file.
type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    // Without a terminal, ssh cannot prompt and Ctrl-C does not reach us. This fails only when run from a shell.
    let _ = rustix::process::setsid();

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [version, uri] if version == VERSION => serve(uri),
        _ => Err(format!("this is slipway-libvirt {VERSION}, which only the provider of that version can use").into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Answers requests until the input ends. Calls that are still under way then end with the process.
fn serve(uri: &str) -> Result<()> {
    let connections = Arc::new(Connections::new(uri)?);
    for line in io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let connections = Arc::clone(&connections);
        thread::spawn(move || answer(&connections, request));
    }
    Ok(())
}

fn answer(connections: &Connections, Request { id, call }: Request) -> io::Result<()> {
    let outcome = catch_unwind(AssertUnwindSafe(|| calls::make(connections, call)))
        .unwrap_or_else(|_| Err(Failure { fault: Fault::Refused, message: "slipway-libvirt panicked".into() }));
    let line = serde_json::to_string(&Reply { id, outcome })?;
    writeln!(io::stdout().lock(), "{line}")
}
