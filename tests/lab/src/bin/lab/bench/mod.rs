//! Measures the provider beside its peers, prints one table, and fails where it is over a limit.

mod addon;
mod creation;
mod operation;
mod startup;
mod table;
mod vms;

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use slipway_lab::{Cli, Host, KUBERNETES, Lab, Settings, Workspace, peak_provider_memory};

use self::table::Row;

const PARTS: [&str; 5] = ["startup", "creation", "operation", "addon", "vms"];
const PEER: &str = "hashicorp/kubernetes";

/// Runs the named parts, or all if there are none. A part that fails does not cost the others their rows.
pub fn run(provider: &Path, rounds: NonZeroUsize, parts: &[&str]) -> Result<()> {
    if let Some(part) = parts.iter().find(|part| !PARTS.contains(part)) {
        bail!("there is no part named {part}; choose from {}", PARTS.join(", "));
    }
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    for part in if parts.is_empty() { &PARTS } else { parts } {
        let measured = match *part {
            "startup" => startup::run(provider),
            "creation" => creation::run(provider, rounds),
            "operation" => operation::run(provider),
            "addon" => addon::run(provider, rounds),
            "vms" => vms::run(provider, rounds),
            _ => unreachable!("{part} is in PARTS, and has no code"),
        };
        match measured {
            Ok(more) => rows.extend(more),
            Err(error) => failures.push(format!("the part {part} failed: {error:#}")),
        }
    }
    print!("\n{}", table::render(&rows));
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    ensure!(rows.iter().all(Row::is_within), "the provider is over a limit");
    Ok(())
}

/// A working directory with a cluster on these hosts, not yet applied.
fn configure(lab: &Lab, provider: &Path, control_plane: &[&Host], workers: &[&Host]) -> Result<Workspace> {
    let hosts = |hosts: &[&Host]| -> Value {
        hosts.iter().map(|host| (host.name().to_owned(), json!({ "address": host.address() }))).collect()
    };
    let settings = Settings::container_hosts()
        .with("name", "bench")
        .with("kubernetes_version", KUBERNETES)
        .with("builtin_network", true)
        .with("control_plane.hosts", hosts(control_plane))
        .with("worker_pools.general.hosts", hosts(workers))
        .with("api.virtual_ip", (control_plane.len() > 1).then(|| Lab::VIRTUAL_IP.to_string()));
    let (workspace, ssh) = (lab.workspace(Cli::Tofu, provider)?, lab.ssh_hcl());
    workspace.write(&format!(
        r#"resource "slipway_k8s_cluster" "bench" {{
             {ssh}
             {settings}
           }}
           output "kubeconfig" {{
             value     = slipway_k8s_cluster.bench.kubeconfig
             sensitive = true
           }}"#
    ))?;
    Ok(workspace)
}

fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|_| started.elapsed())
}

/// Applies, and raises `peak` to the provider's peak memory. Watching it adds up to 20 ms.
fn apply_watched(workspace: &Workspace, peak: &mut u64) -> Result<()> {
    *peak = peak_provider_memory(workspace.command(&["apply", "-auto-approve"]))?.max(*peak);
    Ok(())
}

/// The provider's peak memory during a plan of its own, so that watching it slows none that is timed.
fn plan_memory(workspace: &Workspace) -> Result<u64> {
    peak_provider_memory(workspace.command(&["plan"]))
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_time_or_the_mean_of_the_middle_two() {
        let of = |seconds: &[u64]| median(seconds.iter().copied().map(Duration::from_secs).collect()).as_secs();
        assert_eq!(of(&[90, 10, 20]), 20);
        assert_eq!(of(&[90, 10, 20, 30]), 25);
    }
}
