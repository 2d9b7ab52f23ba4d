//! CDI's controller, and a provisioner that binds each claim at once. Nothing is downloaded.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Trouble, beside, controlled_by, name};
use crate::{Api, Next};

pub fn classes() -> Vec<Value> {
    let class = |(name, can_grow)| {
        json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": { "name": name },
            "provisioner": "stand-in.test/disks", "allowVolumeExpansion": can_grow,
        })
    };
    [("standard", true), ("rigid", false)].map(class).into()
}

pub async fn reconcile(api: Api, path: String, volume: Value, trouble: Trouble) -> Result<Next> {
    if !volume["metadata"]["deletionTimestamp"].is_null() || volume["status"]["phase"] == "Succeeded" {
        return Ok(Next::OnChange);
    }
    let (claims, spec) = (beside(&volume, "/api/v1", "persistentvolumeclaims"), &volume["spec"]);
    let claim_path = format!("{claims}/{}", name(&volume));
    let claim = match api.get(&claim_path).await? {
        Some(claim) if claim["metadata"]["ownerReferences"][0]["uid"] == volume["metadata"]["uid"] => claim,
        Some(_) => return Ok(Next::Soon),
        None => {
            let mut wanted = json!({
                "storageClassName": "standard", "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } },
            });
            json_patch::merge(&mut wanted, spec.get("pvc").unwrap_or(&spec["storage"]));
            let metadata = json!({ "name": name(&volume), "ownerReferences": controlled_by(&volume) });
            api.create(&claims, &json!({ "metadata": metadata, "spec": wanted })).await?
        }
    };
    api.set_status(&claim_path, &claim, json!({ "phase": "Bound" })).await?;

    let url = spec["source"]["http"]["url"].as_str().unwrap_or_default();
    let (phase, reason, message) = match trouble.dead_url.filter(|dead| url.contains(dead)) {
        Some(_) => ("ImportInProgress", "Error", format!("Unable to connect to http data source: Get {url:?}: 401")),
        None => ("Succeeded", "Completed", "Import Complete".into()),
    };
    let running = json!({ "type": "Running", "status": "False", "reason": reason, "message": message });
    api.set_status(&path, &volume, json!({ "phase": phase, "conditions": [running] })).await?;
    Ok(Next::OnChange)
}
