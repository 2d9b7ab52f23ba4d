//! Plays the kubelet of an added worker, which cannot join until somebody approves its certificates.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, DnType, KeyPair};
use serde_json::{Value, json};

use super::world::{World, list};
use crate::Api;

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const BOOTSTRAPPER: &str = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";

/// A host that has rebooted into OpenShift.
pub struct Worker {
    pub id: String,
    name: String,
    addresses: Vec<String>,
}

impl World {
    pub fn joining(&self) -> Vec<Worker> {
        let rebooted = self.hosts.iter().filter(|(_, host)| host.fields["progress"]["current_stage"] == "Rebooting");
        let worker = rebooted.map(|(id, host)| Worker {
            id: id.clone(),
            name: host.name().to_owned(),
            addresses: host.addresses().iter().map(|address| address.addr().to_string()).collect(),
        });
        worker.collect()
    }

    pub fn has_joined(&mut self, host: &str) {
        self.reach_stage(host, "added-to-existing-cluster", "Done");
    }
}

impl Worker {
    /// Takes the next step, and says whether that was the last.
    pub async fn join(&self, api: &Api, kubeconfig: &str) -> Result<bool> {
        let Some(client) = api.get(&format!("{REQUESTS}/{}", self.request_name("client"))).await? else {
            return self.ask(kubeconfig, BOOTSTRAPPER, "client", Vec::new()).await.map(|()| false);
        };
        if !list(&client["status"]["conditions"]).iter().any(|condition| condition["type"] == "Approved") {
            return Ok(false);
        }
        let path = format!("/api/v1/nodes/{}", self.name);
        let node = api
            .apply(&path, "kubelet", &json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": self.name } }))
            .await?;
        api.set_status(&path, &node, json!({ "conditions": [{ "type": "Ready", "status": "True" }] })).await?;
        let names = [&self.name].into_iter().chain(&self.addresses).cloned().collect();
        self.ask(kubeconfig, &self.user(), "server", names).await.map(|()| true)
    }

    fn user(&self) -> String {
        format!("system:node:{}", self.name)
    }

    fn request_name(&self, side: &str) -> String {
        format!("csr-{}-{side}", &self.id[..8])
    }

    async fn ask(&self, kubeconfig: &str, user: &str, side: &str, names: Vec<String>) -> Result<()> {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, self.user());
        params.distinguished_name.push(DnType::OrganizationName, "system:nodes");
        let signer = if side == "client" { "kube-apiserver-client-kubelet" } else { "kubelet-serving" };
        let request = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": { "name": self.request_name(side) },
            "spec": {
                "request": BASE64_STANDARD.encode(params.serialize_request(&KeyPair::generate()?)?.pem()?),
                "signerName": format!("kubernetes.io/{signer}"),
                "usages": ["digital signature", format!("{side} auth")],
            },
        });
        // The API server records who asks, and that is what an approver goes by.
        let mut kubeconfig: Value = serde_json::from_str(kubeconfig)?;
        let login = &mut kubeconfig["users"][0]["user"];
        (login["as"], login["as-groups"]) = (user.into(), json!(["system:masters"]));
        Api::connect(&kubeconfig.to_string()).await?.create(REQUESTS, &request).await.map(drop)
    }
}
