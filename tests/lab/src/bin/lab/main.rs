//! `make demo` and `make bench`. The demo uses the provider that was built beside this executable.

mod bench;
mod demo;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

fn main() -> ExitCode {
    let args: Vec<String> = env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lab: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Result<()> {
    match args {
        ["demo"] => demo::build_and_destroy(&provider()?),
        ["demo", "--keep"] => demo::build_and_keep(&provider()?),
        ["bench", provider, rounds, parts @ ..] => {
            let provider = fs::canonicalize(provider).with_context(|| format!("there is no provider at {provider}"))?;
            bench::run(&provider, rounds.parse().context("ROUNDS must be a number above zero")?, parts)
        }
        _ => bail!("usage: lab demo [--keep] | lab bench PROVIDER ROUNDS [PART]..."),
    }
}

fn provider() -> Result<PathBuf> {
    let provider = env::current_exe()?.with_file_name("terraform-provider-slipway");
    ensure!(provider.exists(), "{} is missing; build the whole workspace", provider.display());
    Ok(provider)
}
