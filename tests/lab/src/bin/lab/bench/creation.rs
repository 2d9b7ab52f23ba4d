//! Times the provider against a plain script, each building two nodes on fresh container hosts.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use slipway_lab::{Host, KUBERNETES, Lab, plain_cluster};

use super::table::{Figure, Limit, Row};
use super::{apply_watched, configure, median};

pub fn run(provider: &Path, rounds: NonZeroUsize) -> Result<Vec<Row>> {
    let (mut script_times, mut provider_times, mut memory) = (Vec::new(), Vec::new(), 0);
    let time_script = || time(|lab, control_plane, worker| plain_cluster(lab, KUBERNETES, control_plane, worker));
    let mut time_provider = || {
        time(|lab, control_plane, worker| {
            let workspace = configure(lab, provider, &[control_plane], &[worker])?;
            apply_watched(&workspace, &mut memory)?;
            workspace.output_text("kubeconfig")
        })
    };

    eprintln!("Creating one control plane and one worker, until CoreDNS is available: medians of {rounds}");
    for round in 0..rounds.get() {
        // They take turns to go first, so that neither always finds the caches warm.
        if round % 2 == 0 {
            provider_times.push(time_provider()?);
            script_times.push(time_script()?);
        } else {
            script_times.push(time_script()?);
            provider_times.push(time_provider()?);
        }
        eprintln!("  the provider {:.1?}, the script {:.1?}", provider_times[round], script_times[round]);
    }
    Ok(vec![Row {
        measure: "Creating a cluster of two nodes",
        ours: Figure::Time(median(provider_times)),
        beside: ("a plain script", Figure::Time(median(script_times))),
        limit: Limit::TimesAsLong(1.15),
        memory: Some(memory),
    }])
}

/// How long `build` takes to give the kubeconfig of a working cluster. Booting the hosts is not counted.
fn time(build: impl FnOnce(&Lab, &Host, &Host) -> Result<String>) -> Result<Duration> {
    let lab = Lab::new()?;
    let [control_plane, worker] = lab.hosts(&["cp-1", "worker-1"])?;
    let started = Instant::now();
    let kubeconfig = build(&lab, &control_plane, &worker)?;
    let elapsed = started.elapsed();

    let kubectl = lab.kubectl(&kubeconfig)?;
    let ready = kubectl.ready_nodes()?;
    ensure!(ready.len() == 2, "it ended with only {ready:?} Ready");
    let dns = kubectl.get(&["-n", "kube-system", "deployment/coredns"])?;
    ensure!(dns["status"]["availableReplicas"].as_u64() > Some(0), "it ended before CoreDNS was available");
    Ok(elapsed)
}
