//! A creation on hosts that fails, is interrupted or is killed.

use anyhow::Result;
use serde_json::json;
use slipway_lab::{Cli, Lab};

use crate::scene::{CLUSTER, Scene, assert_reset};

#[test]
fn a_machine_that_cannot_be_used_is_refused_before_anything_is_touched() -> Result<()> {
    let lab = Lab::new()?;
    let [control_plane, worker] = lab.hosts(&["cp-1", "worker-1"])?;
    let mut scene = Scene::on_hosts(&lab, Cli::Tofu, &control_plane, &[&worker])?;

    worker.run("mkdir -p /etc/kubernetes && touch /etc/kubernetes/kubelet.conf")?;
    scene.apply().fails_with("worker-1 already belongs to a cluster")?.and_says("import")?;
    worker.run("rm /etc/kubernetes/kubelet.conf")?;

    scene.set("worker_pools.workers.hosts.worker-1.host_key", control_plane.host_key())?;
    scene.apply().fails_with("is not the expected one")?;

    assert!(scene.resource(CLUSTER).is_err());
    assert_reset(&control_plane)?;
    assert_reset(&worker)
}

mod slow {
    use super::*;
    use crate::scene::{LONG, await_on};

    const KUBEADM_WAITS: &str = "grep -q wait-control-plane /var/log/slipway-kubeadm.log && pgrep -x kubeadm";

    #[test]
    fn a_failing_kubeadm_is_explained_and_can_be_destroyed_or_resumed() -> Result<()> {
        let lab = Lab::new()?;
        let [node] = lab.hosts(&["cp-1"])?;
        let mut scene = Scene::on_hosts(&lab, Cli::Tofu, &node, &[])?;
        scene.set("builtin_network", false)?.set("deletion_protection", true)?.set("timeouts.ready", "15s")?;
        scene.set("extra_args.api_server", json!({ "no-such-flag": "1" }))?;

        let fail = |scene: &Scene| {
            let failure = scene.apply().fails_with("Could not start the control plane on cp-1")?;
            failure.and_says("kubeadm init failed")?.and_says("unknown flag: --no-such-flag")?.and_says("untaint")
        };
        fail(&scene)?;
        scene.destroy().succeeds()?;
        assert_reset(&node)?;

        fail(&scene)?;
        let id = scene.text("/id")?;
        scene.untaint(CLUSTER).succeeds()?;
        scene.set("extra_args.api_server", json!(null))?.set("timeouts.ready", "5m")?.converge()?;
        assert_eq!(scene.text("/id")?, id);
        scene.kubectl()?.get(&["node/cp-1"])?;
        Ok(())
    }

    #[test]
    fn an_interrupted_creation_is_destroyed_or_resumed_and_a_killed_one_started_over() -> Result<()> {
        let lab = Lab::new()?;
        let [node] = lab.hosts(&["cp-1"])?;
        let mut scene = Scene::on_hosts(&lab, Cli::Terraform, &node, &[])?;
        scene.set("builtin_network", false)?;
        let start = || {
            let running = scene.spawn_apply()?;
            await_on(&node, KUBEADM_WAITS)?;
            anyhow::Ok(running)
        };
        let interrupt = || {
            let running = start()?;
            running.interrupt()?;
            running.finish(LONG)?.fails_with("Interrupted")?.and_says("kubeadm's output so far")
        };

        interrupt()?;
        scene.destroy().succeeds()?;
        assert_reset(&node)?;

        interrupt()?;
        scene.untaint(CLUSTER).succeeds()?;
        scene.converge()?;
        scene.destroy().succeeds()?;

        drop(start()?.kill()?);
        scene.converge()?;
        assert!(node.run("cat /etc/slipway/owner.json")?.contains(&scene.text("/id")?));
        Ok(())
    }

    #[test]
    fn a_creation_outlives_a_machine_that_crashes_in_the_middle_of_kubeadm() -> Result<()> {
        let lab = Lab::new()?;
        let [mut node] = lab.hosts(&["cp-1"])?;
        let mut scene = Scene::on_hosts(&lab, Cli::Tofu, &node, &[])?;
        let running = scene.set("builtin_network", false)?.spawn_apply()?;
        await_on(&node, KUBEADM_WAITS)?;
        node.kill()?;
        node.start()?;
        running.finish(LONG)?.succeeds()?;
        scene.assert_empty_plan()
    }
}
