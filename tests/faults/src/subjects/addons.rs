//! Manifests, charts and CNIs.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use slipway_lab::{ApiServer, Run, hcl, helm};
use slipway_stand_ins::{Kubelet, PodNetwork};

use super::kubernetes::Site;
use crate::trial::Campaign;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../addon/fixtures");

fn start(provider: &Path) -> Result<(Site, Kubelet, ApiServer)> {
    let mut api = ApiServer::start()?;
    api.start_controllers(Kubelet::CONTROLLERS)?;
    let kubelet = Kubelet::start(&api.kubeconfig(), 1, PodNetwork::Present)?;
    api.apply(&fs::read_to_string(format!("{FIXTURES}/kubeadm.yaml"))?)?;
    Ok((Site::new(&api, provider, &["/apis/apiextensions.k8s.io/v1/customresourcedefinitions"])?, kubelet, api))
}

/// A provider block that fetches what is under `prefix` from the workspace's home.
fn mirror(site: &Site, prefix: &str) -> String {
    let home = site.workspace.home();
    format!("provider \"slipway\" {{\ndownloads = {{ mirrors = {{ {prefix:?} = \"file://{}\" }} }}\n}}", home.display())
}

pub fn manifests(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let (site, _kubelet, _api) = start(provider)?;
    let arguments = |version: u8| {
        let objects = format!(
            "{{ apiVersion: v1, kind: ConfigMap, metadata: {{ name: settings }}, data: {{ version: v{version} }} }}\n---\n\
             {{ apiVersion: v1, kind: Secret, metadata: {{ name: only-{version} }} }}\n---\n\
             {{ apiVersion: v1, kind: ServiceAccount, metadata: {{ name: web }} }}\n---\n\
             {{ apiVersion: apps/v1, kind: Deployment, metadata: {{ name: web }}, spec: {{\
                selector: {{ matchLabels: {{ app: web }} }}, template: {{ metadata: {{ labels: {{ app: web }} }},\
                spec: {{ containers: [{{ name: web, image: 'registry.test/web:{version}' }}] }} }} }} }}"
        );
        format!("manifests = [{{ content = {} }}]", hcl(objects))
    };
    site.run(campaign, "", "addon", [&arguments(1), &arguments(2)])
}

pub fn chart(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let (site, _kubelet, _api) = start(provider)?;
    let run_helm = |arguments: &[&str]| {
        let home = site.workspace.home();
        Command::new(helm()?.join("helm")).env("HOME", &home).current_dir(home).args(arguments).run()
    };
    let versions = ["1.0.0", "2.0.0"];
    for version in versions {
        run_helm(&["package", &format!("{FIXTURES}/shop"), "--version", version])?;
    }
    run_helm(&["repo", "index", "."])?;
    let [first, second] = versions.map(|version| {
        format!(r#"chart = {{ repository = "https://charts.example", name = "shop", version = "{version}" }}"#)
    });
    site.run(campaign, &mirror(&site, "https://charts.example"), "addon", [&first, &second])
}

pub fn cni(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let (site, _kubelet, _api) = start(provider)?;
    let (manifest, versions) = (fs::read_to_string(format!("{FIXTURES}/kube-flannel.yaml"))?, ["0.27.4", "0.28.9"]);
    for version in versions {
        let directory = site.workspace.home().join(format!("v{version}"));
        fs::create_dir(&directory)?;
        fs::write(directory.join("kube-flannel.yml"), manifest.replace("VERSION", version))?;
    }
    let [first, second] = versions.map(|version| format!("type = \"flannel\"\nversion = \"{version}\""));
    let base = mirror(&site, "https://github.com/flannel-io/flannel/releases/download");
    site.run(campaign, &base, "cni_plugin", [&first, &second])
}
