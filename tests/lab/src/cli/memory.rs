//! How much memory a provider takes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// Tells a provider that a CLI started it.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// Runs a command of a [`Workspace`](super::Workspace), which must succeed, and gives the most bytes that any provider
/// of it had resident. Each is looked at every 20 ms, so the last moments of one may be missed.
pub fn peak_provider_memory(mut cli: Command) -> Result<u64> {
    let (mut child, mut peak) = (cli.stdout(Stdio::null()).spawn()?, 0);
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success() && peak > 0, "the CLI ended with {status}, and its provider took {peak} bytes");
            return Ok(peak);
        }
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).into_iter().flatten().flatten();
        let children: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        peak = children.split_whitespace().filter_map(high_water_mark).fold(peak, u64::max);
        sleep(Duration::from_millis(20));
    }
}

/// The most bytes that a provider has had resident, a second after it has begun to wait for a CLI.
pub fn idle_provider_memory(provider: &Path) -> Result<u64> {
    let (sockets, mut command) = (TempDir::new()?, Command::new(provider));
    command.env_clear().env("TMPDIR", sockets.path()).stdout(Stdio::piped());
    let mut child = command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE).env("PLUGIN_PROTOCOL_VERSIONS", "6,5").spawn()?;
    let greeting = child.stdout.as_mut().and_then(|stdout| BufReader::new(stdout).lines().next()?.ok());
    sleep(Duration::from_secs(1));
    let memory = high_water_mark(&child.id().to_string());
    child.kill()?;
    child.wait()?;
    ensure!(greeting.as_ref().is_some_and(|line| line.contains("|grpc|")), "the provider began with {greeting:?}");
    memory.context("the provider ended by itself")
}

/// Until it has called `exec`, a child has the name and the memory of the CLI.
fn high_water_mark(id: &str) -> Option<u64> {
    let status =
        fs::read_to_string(format!("/proc/{id}/status")).ok().filter(|it| it.contains("Name:\tterraform-provi"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
