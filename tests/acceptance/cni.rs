//! A real cluster and Flannel in one configuration. Stand-ins are under the images' real names.

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::{Cli, Host, Lab, hcl};

use crate::scene::{CLUSTER, Scene, assert_reset};

const UPSTREAM: &str = concat!("file://", env!("CARGO_MANIFEST_DIR"), "/../shared/upstream/cni/flannel");
pub const STAND_IN: &str = concat!("file://", env!("CARGO_MANIFEST_DIR"), "/tests/acceptance/flannel");

fn with_flannel(lab: &Lab, releases: &str, control_plane: &Host, workers: &[&Host]) -> Result<Scene> {
    let mut scene = Scene::on_hosts(lab, Cli::Tofu, control_plane, workers)?;
    add_flannel(&mut scene, releases, &[workers, &[control_plane]].concat())?;
    Ok(scene)
}

pub fn add_flannel(scene: &mut Scene, releases: &str, nodes: &[&Host]) -> Result<()> {
    scene.set("builtin_network", false)?.set("pod_cidr", "10.20.0.0/16")?.provider(&mirror(releases))?;
    flannel(scene, "0.28.9", "10m")?;
    nodes.iter().try_for_each(|host| host.import_images("flannel-images"))
}

fn mirror(releases: &str) -> String {
    let mirrors = json!({ "https://github.com/flannel-io/flannel/releases/download": releases });
    format!("downloads = {{ mirrors = {} }}", hcl(mirrors))
}

fn flannel(scene: &Scene, version: &str, timeout: &str) -> Result<()> {
    let configuration = format!(
        r#"resource "slipway_cni_plugin" "it" {{
             kubernetes = {CLUSTER}.kubernetes
             type       = "flannel"
             version    = "{version}"
             flannel    = {{ backend = "host-gw" }}
             timeouts   = {{ create = "{timeout}", update = "{timeout}" }}
           }}
           resource "slipway_addon" "it" {{
             kubernetes = slipway_cni_plugin.it.kubernetes
             name       = "note"
             manifests  = [{{ content = "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: note}}}}" }}]
           }}"#
    );
    scene.write_file("cni.tf", configuration)
}

/// The UID of Flannel's DaemonSet, in a cluster whose CoreDNS is available.
fn installed(scene: &Scene) -> Result<Value> {
    let kubectl = scene.kubectl()?;
    assert_eq!(kubectl.get(&["-n", "kube-system", "deployment/coredns"])?["status"]["availableReplicas"], 2);
    kubectl.get(&["configmap/note"])?;
    Ok(kubectl.get(&["-n", "kube-flannel", "daemonset/kube-flannel-ds"])?["metadata"]["uid"].take())
}

mod conformance {
    use super::*;

    #[test]
    fn one_apply_gives_a_working_network_that_outlasts_a_new_credential_and_one_destroy_removes_it() -> Result<()> {
        let lab = Lab::new()?;
        let [control_plane, worker] = lab.hosts(&["cp-1", "worker-1"])?;
        let mut scene = with_flannel(&lab, UPSTREAM, &control_plane, &[&worker])?;
        scene.converge()?.and_says("3 added")?;
        let (first, kubectl) = (installed(&scene)?, scene.kubectl()?);
        assert_eq!(kubectl.ready_nodes()?, ["cp-1", "worker-1"]);
        kubectl.check_pod_network("worker-1", "cp-1")?;

        scene.set("rotate.admin_credential", "leaked")?.converge()?.and_says("0 added, 3 changed, 0 destroyed")?;
        assert_eq!(installed(&scene)?, first);

        flannel(&scene, "0.27.4", "45s")?;
        let failed = scene.apply().fails_with("Pod kube-flannel-ds-")?;
        failed.and_says("Failed to pull image \"ghcr.io/flannel-io/flannel-cni-plugin:v1.8.0-flannel1\"")?;

        scene.destroy().succeeds()?.and_says("3 destroyed")?;
        [&control_plane, &worker].into_iter().try_for_each(assert_reset)
    }
}

mod slow {
    use super::*;

    #[test]
    fn a_replaced_cluster_gets_its_network_again_even_if_the_old_one_is_powered_off() -> Result<()> {
        let lab = Lab::new()?;
        let [mut first, mut second] = lab.hosts(&["cp-1", "cp-2"])?;
        let mut scene = with_flannel(&lab, STAND_IN, &first, &[])?;
        let replace = ["apply", "-auto-approve", "-replace", CLUSTER];
        scene.converge()?;
        let original = installed(&scene)?;
        scene.run(&replace).succeeds()?.and_says("3 added, 0 changed, 3 destroyed")?;
        assert_ne!(installed(&scene)?, original);

        first.kill()?;
        scene.plan().succeeds()?.and_says("The cluster could not be asked")?;
        second.import_images("flannel-images")?;
        scene.provider(&format!("{}\nforget_unreachable = true", mirror(STAND_IN)))?.nodes(&[&second], &[])?;
        scene.run(&replace).succeeds()?.and_says("3 added, 0 changed, 3 destroyed")?;
        installed(&scene)?;

        second.kill()?;
        scene.destroy().succeeds()?.and_says("3 destroyed")?.and_says("The CNI flannel stays behind").map(drop)
    }
}
