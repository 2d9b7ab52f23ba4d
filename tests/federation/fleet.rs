//! Clusters, and a working directory that federates them.

use std::{collections::BTreeSet, ops::Deref, time::Duration};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use slipway_lab::{ApiServer, Checked, Cli, Workspace, helm, wait_until};
use slipway_stand_ins::{Kubelet, PodNetwork};

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-slipway");
/// For anything that is expected to happen; only a failing test waits this long.
pub const LONG: Duration = Duration::from_secs(60);
pub const TIMEOUTS: &str = r#"timeouts = { create = "60s", update = "60s", delete = "60s" }"#;

pub struct Cluster {
    _kubelet: Option<Kubelet>,
    pub api: ApiServer,
}

impl Cluster {
    /// One that runs only these controllers.
    pub fn running(controllers: &[&str]) -> Result<Self> {
        let mut api = ApiServer::start()?;
        api.start_controllers(controllers)?;
        Ok(Self { _kubelet: None, api })
    }

    /// One that issues tokens and deletes namespaces.
    pub fn member() -> Result<Self> {
        Self::running(&["serviceaccount-token", "namespace"])
    }

    /// One with a node at 127.0.0.1, on which pods seem to run.
    pub fn host() -> Result<Self> {
        let api = Self::running(&[Kubelet::CONTROLLERS, &["serviceaccount-token"]].concat())?.api;
        let host = Self { _kubelet: Some(Kubelet::start(&api.kubeconfig(), 1, PodNetwork::Present)?), api };
        let addresses = json!([{ "type": "InternalIP", "address": "127.0.0.1" }]);
        host.patch("node/node-1 --subresource=status", json!({ "status": { "addresses": addresses } }))?;
        Ok(host)
    }

    /// Runs kubectl with the words of `line`.
    pub fn kubectl(&self, line: &str) -> Result<String> {
        self.api.kubectl(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.kubectl(&format!("get -o json {what}"))?)?)
    }

    pub fn patch(&self, what: &str, patch: Value) -> Result<()> {
        self.kubectl(&format!("patch --type=merge {what} -p {}", patch.to_string().replace(' ', "\\u0020"))).map(drop)
    }

    /// An entry of a ConfigMap.
    pub fn entry(&self, namespace: &str, map: &str, key: &str) -> Result<String> {
        Ok(self.get(&format!("-n {namespace} configmap/{map}"))?["data"][key].as_str().unwrap_or_default().into())
    }

    pub fn set_corefile(&self, text: &str) -> Result<()> {
        let metadata = json!({ "name": "coredns", "namespace": "kube-system" });
        self.api.apply(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata }).to_string())?;
        self.patch("-n kube-system configmap/coredns", json!({ "data": { "Corefile": text } }))
    }

    pub fn corefile(&self) -> Result<String> {
        self.entry("kube-system", "coredns", "Corefile")
    }

    pub fn await_unauthorized(&self, token: &str) -> Result<()> {
        wait_until("the token to get 401", LONG, || {
            let answer =
                format!("{:?}", self.kubectl(&format!("--token {token} get --raw /api/v1/namespaces/kube-system")));
            ensure!(answer.contains("You must be logged in"), "{answer}");
            Ok(())
        })
    }

    /// Its objects of the kinds that a federation makes, but for those that controllers give each namespace.
    pub fn inventory(&self) -> Result<BTreeSet<String>> {
        let kinds =
            "namespaces,crds,deployments,services,configmaps,secrets,serviceaccounts,clusterroles,clusterrolebindings";
        let is_stock =
            |name: &&str| ["/default", "/kube-", "/system:", "/extension-"].iter().any(|it| name.contains(it));
        Ok(self
            .kubectl(&format!("get {kinds} -A -o name"))?
            .lines()
            .filter(|name| !is_stock(name))
            .map(Into::into)
            .collect())
    }
}

/// A working directory in which each cluster's kubeconfig is a file with its name. The first is the provider's.
pub struct Fleet(pub Workspace);

impl Fleet {
    pub fn new(cli: Cli, clusters: &[(&str, &Cluster)]) -> Result<Self> {
        let mut workspace = Workspace::new(cli, PROVIDER)?;
        clusters.iter().try_for_each(|(name, cluster)| workspace.write_file(name, cluster.api.kubeconfig()))?;
        workspace.env("KUBE_CONFIG_PATH", clusters[0].0).env("PATH", format!("{}:/usr/bin:/bin", helm()?.display()));
        Ok(Self(workspace))
    }

    pub fn configure(&self, resources: &[&str]) -> Result<&Self> {
        self.write(&resources.concat()).map(|()| self)
    }

    /// Applies, and checks that the next plan is empty.
    pub fn converge(&self) -> Result<Checked> {
        let applied = self.apply().succeeds()?;
        self.assert_empty_plan().map(|()| applied)
    }

    pub fn token(&self, member: &str) -> Result<String> {
        let member = self.resource(&format!("slipway_federation_member.{member}"))?;
        Ok(member["values"]["token"].as_str().unwrap_or_default().into())
    }
}

impl Deref for Fleet {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.0
    }
}

fn resource(kind: &str, label: &str, usual: &str, arguments: &str) -> String {
    let timeouts = if arguments.contains("timeouts") { "" } else { TIMEOUTS };
    format!("resource \"slipway_{kind}\" \"{label}\" {{\nname = \"{label}\"\n{usual}\n{arguments}\n{timeouts}\n}}\n")
}

pub fn federation(arguments: &str) -> String {
    resource("federation", "fleet", "dns_zone = \"Fleet.Example.\"", arguments)
}

/// A member whose kubeconfig is the file `cluster`.
pub fn member(name: &str, cluster: &str, arguments: &str) -> String {
    let usual =
        format!("federation = slipway_federation.fleet.reference\nkubernetes = {{ config_path = {cluster:?} }}");
    resource("federation_member", name, &usual, arguments)
}

pub fn service(name: &str, members: &[&str], arguments: &str) -> String {
    let members: String = members.iter().map(|name| format!("slipway_federation_member.{name}.reference,")).collect();
    let usual = format!("federation = slipway_federation.fleet.reference\nmembers = [{members}]");
    resource("federated_service", name, &usual, arguments)
}

/// What the data source gives for the federation in the state of `fleet`.
pub fn listing(fleet: &Fleet) -> Result<Value> {
    let (reader, values) = (Workspace::new(Cli::Tofu, PROVIDER)?, fleet.resource("slipway_federation.fleet")?);
    let mut reference = values["values"]["reference"].clone();
    reference["kubernetes"] = json!({ "config_path": fleet.dir().join("host") });
    reader.write(&format!(
        "data \"slipway_federation_members\" \"all\" {{\nfederation = {}\ntimeouts = {{ member = \"3s\" }}\n}}\n\
         output \"all\" {{ value = data.slipway_federation_members.all.members }}",
        slipway_lab::hcl(reference)
    ))?;
    reader.apply().succeeds()?;
    reader.output("all")
}
