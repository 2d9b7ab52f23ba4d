//! A cluster with KubeVirt, and a working directory that uses it.

use std::{fs, ops::Deref, time::Duration};

use anyhow::{Result, ensure};
use serde_json::Value;
use slipway_lab::{ApiServer, Checked, Cli, Workspace, wait_until};
use slipway_stand_ins::{Api, Background, Definitions, KubeVirt, LoadBalancers};

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-slipway");
/// For anything that is expected to happen; only a failing test waits this long.
pub const LONG: Duration = Duration::from_secs(120);

pub const VMS: &str = "/apis/kubevirt.io/v1/namespaces/default/virtualmachines";
pub const INSTANCES: &str = "/apis/kubevirt.io/v1/namespaces/default/virtualmachineinstances";
pub const VOLUMES: &str = "/apis/cdi.kubevirt.io/v1beta1/namespaces/default/datavolumes";
pub const ATTACHMENTS: &str = "/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions";
pub const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
pub const SECRETS: &str = "/api/v1/namespaces/default/secrets";
pub const SERVICES: &str = "/api/v1/namespaces/default/services";

pub struct Stage {
    pub tofu: Workspace,
    pub kubevirt: KubeVirt,
    pub balancers: LoadBalancers,
    client: Api,
    background: Background,
    pub api: ApiServer,
}

impl Stage {
    pub fn new(cli: Cli) -> Result<Self> {
        Self::with(cli, Definitions::strictest())
    }

    pub fn with(cli: Cli, definitions: Definitions) -> Result<Self> {
        let (api, kubevirt) = KubeVirt::cluster(definitions, &[])?;
        let balancers = LoadBalancers::start(&api.kubeconfig())?;
        let background = Background::new("the test's client")?;
        let client = background.block_on(Api::connect(&api.kubeconfig()))?;
        Ok(Self { tofu: workspace(cli, &api.kubeconfig())?, kubevirt, balancers, client, background, api })
    }

    /// Another working directory, with a state of its own, for the same cluster.
    pub fn colleague(&self, cli: Cli) -> Result<Workspace> {
        workspace(cli, &self.api.kubeconfig())
    }

    /// The object, or null.
    pub fn get(&self, collection: &str, name: &str) -> Result<Value> {
        Ok(self.background.block_on(self.client.get(&format!("{collection}/{name}")))?.unwrap_or_default())
    }

    pub fn uid(&self, collection: &str, name: &str) -> Result<Value> {
        let uid = self.get(collection, name)?["metadata"]["uid"].take();
        ensure!(!uid.is_null(), "{collection}/{name} does not exist");
        Ok(uid)
    }

    pub fn names(&self, collection: &str) -> Result<Vec<String>> {
        let all = self.background.block_on(self.client.list(collection))?;
        Ok(all
            .iter()
            .filter_map(|it| it["metadata"]["name"].as_str())
            .filter(|it| *it != "kubernetes")
            .map(Into::into)
            .collect())
    }

    pub fn patch(&self, collection: &str, name: &str, patch: Value) -> Result<()> {
        self.background.block_on(self.client.patch(&format!("{collection}/{name}"), &patch)).map(drop)
    }

    /// Deletes an object by hand, and waits until it is gone.
    pub fn delete(&self, collection: &str, name: &str) -> Result<()> {
        self.background.block_on(self.client.delete(&format!("{collection}/{name}")))?;
        self.await_that(collection, name, Value::is_null)
    }

    pub fn await_that(&self, collection: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        wait_until(name, LONG, || {
            let found = self.get(collection, name)?;
            ensure!(holds(&found), "it is {found}");
            Ok(())
        })
    }

    pub fn assert_clean(&self) -> Result<()> {
        for collection in [VMS, INSTANCES, VOLUMES, ATTACHMENTS, CLAIMS, SECRETS, SERVICES] {
            assert_eq!(self.names(collection)?, [""; 0], "{collection}");
        }
        Ok(())
    }
}

impl Deref for Stage {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.tofu
    }
}

pub fn workspace(cli: Cli, kubeconfig: &str) -> Result<Workspace> {
    let mut workspace = Workspace::new(cli, PROVIDER)?;
    workspace.write_file("kubeconfig", kubeconfig)?;
    workspace.env("KUBE_CONFIG_PATH", "kubeconfig");
    Ok(workspace)
}

/// A resource named `it`, whose waits end soon enough for a failing test to say why.
pub fn resource(kind: &str, arguments: &str) -> String {
    let usual = r#"timeouts = { create = "1m", update = "1m", delete = "1m" }"#;
    format!(
        "resource \"slipway_{kind}\" \"it\" {{\n{arguments}\n{}\n}}\n",
        if arguments.contains("timeouts") { "" } else { usual }
    )
}

/// Applies a configuration, and checks that the next plan is empty.
pub fn converge(workspace: &Workspace, configuration: &str) -> Result<Checked> {
    workspace.write(configuration)?;
    repair(workspace)
}

/// Applies the configuration as it is, and checks that the next plan is empty.
pub fn repair(workspace: &Workspace) -> Result<Checked> {
    let applied = workspace.apply().succeeds()?;
    workspace.assert_empty_plan()?;
    Ok(applied)
}

/// The attributes of the only resource of a type in the state.
pub fn attributes(workspace: &Workspace, kind: &str) -> Result<Value> {
    let mut state = workspace.state()?;
    let mut resources = state["resources"].as_array_mut().into_iter().flatten();
    let found = resources.find(|it| it["type"] == format!("slipway_{kind}"));
    Ok(found.map(|it| it["instances"][0]["attributes"].take()).unwrap_or_default())
}

/// Imports by address and id with a generated configuration, which must change nothing. Gives that configuration.
pub fn import_all(workspace: &Workspace, imports: &[(&str, &str)]) -> Result<String> {
    let block = |(to, id): &(&str, &str)| format!("import {{\nto = {to}\nid = \"{id}\"\nprovider = slipway\n}}\n");
    workspace.write(&imports.iter().map(block).collect::<String>())?;
    let summary = format!("{} to import, 0 to add, 0 to change, 0 to destroy", imports.len());
    workspace
        .run(&["plan", "-generate-config-out=generated.tf", "-out=import.tfplan"])
        .succeeds()?
        .and_says(&summary)?;
    workspace.apply_saved("import.tfplan").succeeds()?;
    let generated = fs::read_to_string(workspace.dir().join("generated.tf"))?;
    fs::remove_file(workspace.dir().join("generated.tf"))?;
    workspace.write(&generated)?;
    workspace.assert_empty_plan()?;
    Ok(generated)
}
