//! A federation whose host is its member.

use std::path::Path;

use anyhow::Result;
use slipway_lab::ApiServer;
use slipway_stand_ins::LoadBalancers;

use super::kubernetes::Site;
use crate::trial::Campaign;

const KINDS: [&str; 2] =
    ["/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "/apis/multicluster.x-k8s.io/v1alpha1/clusterprofiles"];

const OBJECTS: &str = r#"
{ apiVersion: v1, kind: ConfigMap, metadata: { name: coredns, namespace: kube-system }, data: { Corefile: ". {\n  reload\n}\n" } }
---
{ apiVersion: v1, kind: Service, metadata: { name: it }, spec: { type: LoadBalancer, ports: [{ port: 80 }] } }
---
{ apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [{ addresses: [10.20.0.9] }],
  metadata: { name: it, labels: { kubernetes.io/service-name: it } } }"#;

const FEDERATION: &str = r#"resource "slipway_federation" "fleet" {
    name     = "fleet"
    dns_zone = "fleet.example"
    dns      = { addresses = ["192.0.2.1"] }
    wait     = false
}
"#;
const JOINED: &str = "federation = slipway_federation.fleet.reference\nkubernetes = { config_path = \"kubeconfig\" }";

fn run(campaign: &mut Campaign, provider: &Path, base: &str, kind: &'static str, arguments: [&str; 2]) -> Result<()> {
    let mut api = ApiServer::start()?;
    api.start_controllers(&["serviceaccount-token", "namespace"])?;
    let balancers = LoadBalancers::start(&api.kubeconfig())?;
    balancers.assign(|_| Some("192.0.2.80".into()));
    api.apply(OBJECTS)?;
    Site::new(&api, provider, &KINDS)?.run(campaign, base, kind, arguments)
}

pub fn host(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let [first, second] = ["NodePort", "LoadBalancer"].map(|kind| {
        format!("dns_zone = \"fleet.example\"\nwait = false\ndns = {{ addresses = [\"192.0.2.1\"], service_type = {kind:?} }}")
    });
    run(campaign, provider, "", "federation", [&first, &second])
}

pub fn member(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let [first, second] =
        [1, 2].map(|it| format!("{JOINED}\nforward_dns = true\nregion = \"r{it}\"\ntoken_version = {it}"));
    run(campaign, provider, FEDERATION, "federation_member", [&first, &second])
}

pub fn service(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let base = format!("{FEDERATION}resource \"slipway_federation_member\" \"hub\" {{\nname = \"hub\"\n{JOINED}\n}}\n");
    let [first, second] = [30, 60].map(|ttl| {
        format!(
            "federation = slipway_federation.fleet.reference\nmembers = [slipway_federation_member.hub.reference]\nttl = {ttl}"
        )
    });
    run(campaign, provider, &base, "federated_service", [&first, &second])
}
