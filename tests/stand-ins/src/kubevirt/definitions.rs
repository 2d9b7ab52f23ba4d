//! The definitions of KubeVirt's, CDI's and Multus's kinds.

use std::{fs, path::Path};

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::ApiServer;

const UPSTREAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/upstream/openshift/crds");
const FILES: [&str; 4] = [
    "kubevirt.io_virtualmachines.yaml",
    "kubevirt.io_virtualmachineinstances.yaml",
    "cdi.kubevirt.io_datavolumes.yaml",
    "networks-crd.yaml",
];

/// Whose definitions a cluster gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definitions {
    /// Upstream's, which know every field.
    Upstream,
    /// Ours, which take any field.
    Own,
}

impl Definitions {
    /// Upstream's where `../shared` has them, and ours otherwise.
    pub fn strictest() -> Self {
        if Path::new(UPSTREAM).exists() { Self::Upstream } else { Self::Own }
    }

    /// Installs them, and waits until they are served.
    pub fn install(self, api: &ApiServer) -> Result<()> {
        let documents = match self {
            Self::Upstream => FILES.iter().map(|file| fs::read_to_string(Path::new(UPSTREAM).join(file))).collect(),
            Self::Own => Ok(vec![
                definition("kubevirt.io", "v1", "VirtualMachine", "virtualmachines"),
                definition("kubevirt.io", "v1", "VirtualMachineInstance", "virtualmachineinstances"),
                definition("cdi.kubevirt.io", "v1beta1", "DataVolume", "datavolumes"),
                definition("k8s.cni.cncf.io", "v1", "NetworkAttachmentDefinition", "network-attachment-definitions"),
            ]),
        };
        api.apply(&documents?.join("\n---\n"))?;
        // KubeVirt's operator adds this to the published definition.
        let status = json!([{ "op": "add", "path": "/spec/versions/0/subresources", "value": { "status": {} } }]);
        api.kubectl(&["patch", "crd/virtualmachines.kubevirt.io", "--type=json", "-p", &status.to_string()])?;
        api.kubectl(&["wait", "--for=condition=Established", "--timeout=60s", "crd", "--all"]).map(drop)
    }
}

fn definition(group: &str, version: &str, kind: &str, plural: &str) -> String {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let subresources = if kind == "DataVolume" { json!({ "status": {} }) } else { Value::Null };
    let served =
        json!({ "name": version, "served": true, "storage": true, "schema": schema, "subresources": subresources });
    let spec = json!({ "group": group, "scope": "Namespaced", "names": { "kind": kind, "plural": plural }, "versions": [served] });
    let metadata = json!({ "name": format!("{plural}.{group}") });
    // The comment keeps kubectl from reading the whole stream as JSON.
    let object = json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec });
    format!("# {kind}\n{object}")
}
