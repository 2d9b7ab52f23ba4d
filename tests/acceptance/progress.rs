//! The progress file, while a cluster is being made.

use std::fs;

use anyhow::{Result, ensure};
use slipway_lab::{Cli, HostOptions, Lab, wait_until};

use crate::scene::{LONG, Scene};

#[test]
fn steps_can_be_read_with_their_node_while_the_apply_runs() -> Result<()> {
    let lab = Lab::new()?;
    let [node] = lab.hosts_with(&[HostOptions::new("cp-1")])?;
    let mut scene = Scene::on_hosts(&lab, Cli::Tofu, &node, &[])?;
    let running = scene.provider(r#"progress_file = "progress""#)?.spawn_apply()?;
    let shows = |step: &str| {
        let text = fs::read_to_string(scene.dir().join("progress"))?;
        ensure!(text.contains(&format!("s slipway_k8s_cluster {step}")), "{text}");
        Ok(())
    };
    // That line comes from code that knows no node's name.
    wait_until("the runtime's step", LONG, || shows("it cp-1: configuring containerd"))?;
    running.interrupt()?;
    running.finish(LONG)?.fails_with("Interrupted")?;
    shows("it: failed")?;
    scene.destroy().succeeds()?;
    shows("it cp-1: resetting the machine")
}
