//! A real API server behind the wire, and what it holds.

use std::{path::Path, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::{ApiServer, Cli, Workspace, helm, wait_until};
use slipway_stand_ins::{Api, Background};

use crate::{
    trial::{Campaign, TIMEOUTS, Trial},
    wire::Wire,
    world::{Thing, World},
};

const USUAL: [&str; 10] = [
    "/api/v1/namespaces",
    "/api/v1/configmaps",
    "/api/v1/secrets",
    "/api/v1/serviceaccounts",
    "/api/v1/services",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/daemonsets",
    "/apis/rbac.authorization.k8s.io/v1/clusterroles?labelSelector=!kubernetes.io/bootstrapping",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings?labelSelector=!kubernetes.io/bootstrapping",
    "/apis/certificates.k8s.io/v1/certificatesigningrequests",
];

/// Somebody else's objects, with names like those of the subjects'.
const BYSTANDERS: &str = "
{ apiVersion: v1, kind: Secret, metadata: { name: it-theirs }, stringData: { a: b } }
---
{ apiVersion: v1, kind: ServiceAccount, metadata: { name: it-theirs } }
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: it-theirs }, data: { a: b } }";

/// A workspace whose provider has the API server as its cluster.
pub struct Site {
    pub workspace: Workspace,
    pub wire: Wire,
    collections: Vec<&'static str>,
    client: Api,
    background: Background,
}

impl Site {
    /// It watches the usual kinds, and `others`.
    pub fn new(api: &ApiServer, provider: &Path, others: &[&'static str]) -> Result<Self> {
        api.apply(BYSTANDERS)?;
        let (mut workspace, wire) = (Workspace::new(Cli::Tofu, provider)?, Wire::default());
        workspace.write_file("kubeconfig", api.kubeconfig().replace(&api.url(), &wire.before(&api.url())?))?;
        workspace.env("KUBE_CONFIG_PATH", "kubeconfig").env("PATH", format!("{}:/usr/bin:/bin", helm()?.display()));
        let background = Background::new("the observer")?;
        let client = background.block_on(Api::connect(&api.kubeconfig()))?;
        Ok(Self { workspace, wire, collections: [&USUAL, others].concat(), client, background })
    }

    /// Runs the campaign for a resource that is named `it`.
    pub fn run(&self, campaign: &mut Campaign, base: &str, kind: &'static str, arguments: [&str; 2]) -> Result<()> {
        let name = if kind == "cni_plugin" { "" } else { "name = \"it\"" };
        campaign.run(&Trial {
            workspace: &self.workspace,
            wire: &self.wire,
            look: &|| self.look(),
            base: base.to_owned(),
            kind,
            arguments: arguments.map(|arguments| format!("{name}\n{arguments}\n{TIMEOUTS}")),
            is_one_way: false,
        })
    }

    pub fn look(&self) -> Result<World> {
        let mut things = Vec::new();
        for collection in &self.collections {
            let kind = collection.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
            // The server asks for patience while it sets up a new kind.
            let objects =
                wait_until(kind, Duration::from_secs(20), || self.background.block_on(self.client.list(collection)))?;
            things.extend(objects.iter().flat_map(|object| things_of(kind, object)));
        }
        Ok(things.into_iter().collect())
    }
}

/// The object without its status, and each entry of its data, since resources share ConfigMaps.
fn things_of(kind: &str, object: &Value) -> Vec<Thing> {
    let metadata = &object["metadata"];
    let [namespace, name] = ["namespace", "name"].map(|field| metadata[field].as_str().unwrap_or_default());
    // Helm keeps a Secret for each try, and the API server keeps books of its own.
    let is_history = object["type"] == "helm.sh/release.v1" && metadata["labels"]["status"] != "deployed";
    if (is_history && metadata["labels"]["version"] != "1")
        || metadata["labels"]["status"] == "superseded"
        || ["kube-apiserver-legacy", "extension-apiserver"].iter().any(|it| name.starts_with(it))
    {
        return Vec::new();
    }
    let name = name.strip_prefix("sh.helm.release.").and_then(|it| it.rsplit_once('.')).map_or(name, |it| it.0);
    let name = format!("{kind} {namespace}/{name}");
    let settings = ["labels", "annotations", "deletionTimestamp"].map(|field| &metadata[field]);
    let content = json!([settings, object["spec"], object["rules"], object["subjects"]]);
    let entries = object["data"].as_object().into_iter().flatten();
    let entries = entries.map(|(key, value)| Thing::new(&format!("{name} {key}"), "", value));
    entries.chain([Thing::new(&name, &metadata["uid"], content)]).collect()
}
