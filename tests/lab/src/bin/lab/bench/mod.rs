//! Times the provider on container hosts, and fails where it is over a limit.

mod addon;
mod creation;
mod operation;
mod vms;

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use slipway_lab::{Cli, Host, KUBERNETES, Lab, Settings, Workspace};

const PARTS: [&str; 4] = ["creation", "operation", "addon", "vms"];

/// Runs the named parts, or all if there are none.
pub fn run(provider: &Path, rounds: NonZeroUsize, parts: &[&str]) -> Result<()> {
    let mut is_within = true;
    for part in if parts.is_empty() { &PARTS } else { parts } {
        is_within &= match *part {
            "creation" => creation::run(provider, rounds)?,
            "operation" => operation::run(provider)?,
            "addon" => addon::run(provider, rounds)?,
            "vms" => vms::run(provider, rounds)?,
            _ => bail!("there is no part named {part}; choose from {}", PARTS.join(", ")),
        };
    }
    ensure!(is_within, "the provider is over a limit");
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
