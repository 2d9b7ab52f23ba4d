//! VMs, their networks and their load balancers.

use std::path::Path;

use anyhow::Result;
use slipway_stand_ins::{Definitions, KubeVirt, LoadBalancers};

use super::kubernetes::Site;
use crate::trial::Campaign;

const KINDS: [&str; 5] = [
    "/apis/kubevirt.io/v1/virtualmachines",
    "/apis/kubevirt.io/v1/virtualmachineinstances",
    "/apis/cdi.kubevirt.io/v1beta1/datavolumes",
    "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions",
    "/api/v1/persistentvolumeclaims",
];

fn run(campaign: &mut Campaign, provider: &Path, kind: &'static str, arguments: [&str; 2]) -> Result<()> {
    let (api, _kubevirt) = KubeVirt::cluster(Definitions::strictest(), &[])?;
    let _balancers = LoadBalancers::start(&api.kubeconfig())?;
    let neighbour = r#"resource "slipway_kubevirt_vm" "theirs" {
        name   = "it-2"
        memory = "1Gi"
        disks  = [{ name = "os", size = "1Gi" }]
    }"#;
    Site::new(&api, provider, &KINDS)?.run(campaign, neighbour, kind, arguments)
}

pub fn vm(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let arguments = |size: u8, second_disk: &str| {
        format!(
            r#"restart_on_change = true
               memory     = "{size}Gi"
               disks      = [{{ name = "os", size = "{size}Gi" }}, {{ name = "{second_disk}", size = "1Gi" }}]
               cloud_init = {{ user_data_wo = "secret {size}", user_data_wo_version = {size} }}"#
        )
    };
    run(campaign, provider, "kubevirt_vm", [&arguments(1, "old"), &arguments(2, "new")])
}

pub fn attachment(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let config =
        |mtu: u16| format!(r#"config = jsonencode({{ cniVersion = "0.3.1", type = "macvlan", mtu = {mtu} }})"#);
    run(campaign, provider, "network_attachment", [&config(1400), &config(1500)])
}

pub fn load_balancer(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let arguments = |port: u16| format!("selector = {{ app = \"web\" }}\nports = [{{ port = {port} }}]");
    run(campaign, provider, "load_balancer_service", [&arguments(80), &arguments(443)])
}
