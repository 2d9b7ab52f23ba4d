//! The handlers of manifests, credentials and downloads.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use slipway_lab::ApiServer;

use super::{
    clusters::domain,
    world::{Answer, OPEN, Refusal, Reply, World, list, only_fields, refuse, require, text},
};

/// A manifest's folder and name.
type Place = (String, String);

/// What the installed clusters are reached with.
pub struct Kubeconfigs {
    complete: String,
    /// It lacks the authority of the ingress.
    early: String,
}

impl Kubeconfigs {
    pub fn for_server(api: &ApiServer) -> Result<Self> {
        let (certificate, key) = api.client_certificate("system:admin", "system:masters")?;
        let ingress = rcgen::generate_simple_self_signed(["ingress-operator".into()])?.cert.pem();
        let [certificate, key, early, complete] =
            [certificate, key, api.ca_pem(), api.ca_pem() + &ingress].map(|pem| BASE64_STANDARD.encode(pem));
        let with = |authorities: String| {
            serde_saphyr::to_string(&json!({
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{ "name": "stand-in", "cluster": { "server": api.url(), "certificate-authority-data": authorities } }],
                "users": [{ "name": "admin", "user": { "client-certificate-data": certificate, "client-key-data": key } }],
                "contexts": [{ "name": "admin", "context": { "cluster": "stand-in", "user": "admin" } }],
                "current-context": "admin",
            }))
        };
        Ok(Self { complete: with(complete)?, early: with(early)? })
    }
}

impl World {
    pub fn list_manifests(&mut self, id: &str) -> Answer {
        Ok(Reply::Json(200, self.cluster(id)?.manifests.keys().map(described).collect()))
    }

    pub fn manifest(&mut self, id: &str, place: &Place) -> Answer {
        self.cluster(id)?
            .manifests
            .get(place)
            .cloned()
            .map_or_else(|| refuse(404, "no such manifest"), |it| Ok(Reply::File(it)))
    }

    /// This has no check of the cluster's state, so a late manifest is taken and has no effect.
    pub fn put_manifest(&mut self, id: &str, body: &Value) -> Answer {
        only_fields(body, "folder file_name content")?;
        let place = (body["folder"].as_str().unwrap_or("manifests").to_owned(), text(&body["file_name"]).to_owned());
        require(!place.1.starts_with('.') && !place.1.contains(' '), 422, "the manifest has an invalid file name")?;
        let content = BASE64_STANDARD
            .decode(text(&body["content"]))
            .map_err(|_| Refusal(400, "failed to base64-decode".into()))?;
        let parses = serde_saphyr::from_multiple::<Value>(&String::from_utf8_lossy(&content)).is_ok();
        require(parses && content.len() <= 1 << 20, 400, "Manifest content has an invalid format or size")?;
        let manifests = &mut self.cluster(id)?.manifests;
        require(
            manifests.keys().all(|other| other.1 != place.1 || *other == place),
            400,
            "manifest file names must be distinct",
        )?;
        manifests.insert(place.clone(), content);
        Ok(Reply::Json(201, described(&place)))
    }

    pub fn delete_manifest(&mut self, id: &str, place: &Place) -> Answer {
        let cluster = self.cluster(id)?;
        require(OPEN.contains(&text(&cluster.fields["status"])), 400, "the cluster is not in pre-installation states")?;
        cluster.manifests.remove(place);
        Ok(Reply::Empty(200))
    }

    pub fn credentials(&mut self, id: &str) -> Answer {
        let fields = &self.cluster(id)?.fields;
        require(
            is_installed(fields),
            409,
            "console-url isn't available yet, it will be once console operator is ready",
        )?;
        let console = format!("https://console-openshift-console.apps.{}", domain(fields));
        Ok(Reply::Json(200, json!({ "username": "kubeadmin", "password": password(id), "console_url": console })))
    }

    pub fn download(&mut self, id: &str, kind: &str, name: &str) -> Answer {
        let fields = self.cluster(id)?.fields.clone();
        let status = text(&fields["status"]);
        require(
            name.starts_with("kube") == (kind == "credentials"),
            400,
            format!("json: file_name {name} is not in the enum"),
        )?;
        require(
            !OPEN.contains(&status) && status != "preparing-for-installation",
            409,
            format!("the cluster is {status}"),
        )?;
        let has_operators =
            list(&fields["monitored_operators"]).iter().any(|operator| operator["operator_type"] == "olm");
        let content = match name {
            "kubeadmin-password" => password(id),
            "kubeconfig" if is_installed(&fields) => self.kubeconfigs.complete.clone(),
            "kubeconfig" | "kubeconfig-noingress" => self.kubeconfigs.early.clone(),
            "bootstrap.ign" | "master.ign" | "worker.ign" => json!({ "ignition": { "version": "3.2.0" } }).to_string(),
            "metadata.json" => {
                json!({ "clusterName": fields["name"], "clusterID": fields["openshift_cluster_id"] }).to_string()
            }
            "install-config.yaml" => format!("apiVersion: v1\nbaseDomain: {}\n", fields["base_dns_domain"]),
            "custom_manifests.json" if has_operators => "[]".into(),
            _ => return refuse(409, format!("object {id}/{name} was not found")),
        };
        Ok(Reply::File(content.into()))
    }
}

/// An imported cluster has no files.
fn is_installed(cluster: &Value) -> bool {
    ["installed", "adding-hosts"].contains(&text(&cluster["status"])) && cluster["imported"] != true
}

fn password(cluster: &str) -> String {
    format!("stand-in-{}", cluster.chars().rev().take(12).collect::<String>())
}

fn described((folder, name): &Place) -> Value {
    json!({ "folder": folder, "file_name": name, "manifest_source": "user" })
}
