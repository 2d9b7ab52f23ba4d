//! The examples are laid out as the CLIs would write them.

use anyhow::{Context, Result};
use slipway_lab::Cli;

use crate::workspace::workspace;

#[test]
fn every_example_passes_fmt_check_with_both_clis() -> Result<()> {
    for cli in Cli::BOTH {
        // One run reads them all, and starts no provider.
        let check = ["fmt", "-check", "-recursive", concat!(env!("CARGO_MANIFEST_DIR"), "/examples")];
        workspace(cli)?.run(&check).succeeds().context("run `tofu fmt -recursive examples`")?;
    }
    Ok(())
}
