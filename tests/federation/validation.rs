//! Mistakes that fail before anything is touched.

use anyhow::Result;
use slipway_lab::{Cli, Workspace};

use crate::fleet::{PROVIDER, federation, member, service};

#[test]
fn each_mistake_is_named_in_validate_or_plan() -> Result<()> {
    let workspace = Workspace::new(Cli::Tofu, PROVIDER)?;
    let network =
        |arguments: &str| format!("resource \"slipway_libvirt_network\" \"it\" {{\nname = \"it\"\n{arguments}\n}}\n");
    let (it, edge) = (federation(""), member("edge", "edge", ""));
    let long = "a".repeat(60);
    let cases: [(String, &[&str]); 6] = [
        (
            federation("dns = { replicas = 0, addresses = [], service_type = \"ClusterIP\" }\nkarmada = {}")
                .replace("Fleet.Example.", "svc.cluster.local"),
            &[
                "would hide cluster.local",
                "dns.replicas",
                "dns.addresses",
                "NodePort, LoadBalancer",
                "Set version to install",
            ],
        ),
        (
            federation("karmada = { version = \"1.18.2\", kubernetes = {} }") + &network("cidr = \"10.0.0.0/29\""),
            &["names one that exists", "Set kubeconfig or config_path", "too small to share"],
        ),
        (
            it.clone()
                + &member(
                    &long,
                    "edge",
                    "zone = \"a\"\nca_certificate = \"ca.crt\"\nlabels = { \"topology.kubernetes.io/zone\" = \"a\" }",
                ),
            &["48 characters", "Set region too", "PEM form", "Slipway sets this label"],
        ),
        (network("cidr = \"10.0.0.0/24\"\nfirst_address = \"10.0.0.1\""), &["not an address for a VM"]),
        (it.clone() + &edge + &service("web", &["edge", "edge"], "") + &service("db", &["edge"], "ttl = -1"), &["ttl"]),
        (
            it.replace("Fleet.Example.", &[long.as_str(); 4].join("."))
                + &edge
                + &service("web", &["edge", "edge"], ""),
            &["at most 253 characters", "edge is listed twice"],
        ),
    ];
    for (configuration, messages) in cases {
        workspace.write(&configuration)?;
        messages.iter().try_fold(workspace.plan().exits_with(1)?, |failed, message| failed.and_says(message))?;
    }
    Ok(())
}
