//! How much memory a provider takes.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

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

/// Until it has called `exec`, a child has the name and the memory of the CLI.
fn high_water_mark(id: &str) -> Option<u64> {
    let status =
        fs::read_to_string(format!("/proc/{id}/status")).ok().filter(|it| it.contains("Name:\tterraform-provi"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
