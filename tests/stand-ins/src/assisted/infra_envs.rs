//! The handlers of infra-envs, and the URLs of their ISOs.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    Edition, checks,
    routes::Query,
    world::{Answer, Reply, World, list, only_fields, require, text, uuid},
};

const CHANGEABLE: &str = "proxy additional_ntp_sources ssh_authorized_key pull_secret static_network_config image_type \
    kernel_arguments additional_trust_bundle openshift_version";
const URL_LIFETIME: Duration = Duration::from_secs(4 * 3600);

impl World {
    pub fn list_infra_envs(&self, query: &Query) -> Reply {
        let all = self.infra_envs.values().cloned();
        Reply::Json(200, all.filter(|it| query.get("cluster_id").is_none_or(|id| it["cluster_id"] == **id)).collect())
    }

    pub fn register_infra_env(&mut self, body: &Value) -> Answer {
        only_fields(body, &format!("{CHANGEABLE} name cluster_id cpu_architecture"))?;
        checks::pull_secret(&body["pull_secret"], self.edition)?;
        let id = uuid();
        let mut fields = json!({
            "kind": "InfraEnv",
            "id": id,
            "href": format!("/api/assisted-install/v2/infra-envs/{id}"),
            "type": "full-iso",
            "cpu_architecture": "x86_64",
            "created_at": self.now(),
            "updated_at": self.now(),
        });
        self.overlay_image(&mut fields, body)?;
        // Left out, it is the newest image's, and not the cluster's.
        let release = checks::resolve(body["openshift_version"].as_str().unwrap_or("4.21"))?;
        fields["openshift_version"] = release.split('.').take(2).collect::<Vec<_>>().join(".").into();
        if let Some(cluster) = body["cluster_id"].as_str() {
            let its = &self.cluster(cluster)?.fields["cpu_architecture"];
            require(
                its == "multi" || *its == fields["cpu_architecture"],
                400,
                "CPU architecture doesn't match the cluster's",
            )?;
        }
        self.infra_envs.insert(id.clone(), fields);
        self.sign(&id)?;
        Ok(Reply::Json(201, self.infra_env(&id)?.clone()))
    }

    pub fn update_infra_env(&mut self, id: &str, body: &Value) -> Answer {
        only_fields(body, CHANGEABLE)?;
        let mut fields = self.infra_env(id)?.clone();
        self.overlay_image(&mut fields, body)?;
        if std::mem::replace(self.infra_env(id)?, fields.clone()) != fields {
            self.sign(id)?;
        }
        Ok(Reply::Json(201, self.infra_env(id)?.clone()))
    }

    fn overlay_image(&self, fields: &mut Value, body: &Value) -> Answer<()> {
        checks::ssh_keys(&body["ssh_authorized_key"])?;
        checks::static_network(&body["static_network_config"])?;
        for (name, value) in body.as_object().into_iter().flatten() {
            match name.as_str() {
                "pull_secret" => {
                    checks::pull_secret(value, self.edition)?;
                    fields["pull_secret_set"] = true.into();
                }
                "image_type" => fields["type"] = value.clone(),
                "ssh_authorized_key" if value == "" => {}
                "ssh_authorized_key" | "additional_trust_bundle" => fields[name] = text(value).trim().into(),
                "kernel_arguments" | "static_network_config" if list(value).is_empty() => fields[name] = "".into(),
                "kernel_arguments" => fields[name] = value.to_string().into(),
                "static_network_config" => {
                    let mut hosts = list(value).to_vec();
                    hosts.sort_by_key(|host| text(&host["network_yaml"]).to_owned());
                    fields[name] = Value::from(hosts).to_string().into();
                }
                _ => fields[name] = value.clone(),
            }
        }
        Ok(())
    }

    pub fn delete_infra_env(&mut self, id: &str) -> Answer {
        require(self.hosts_with("infra_env_id", id).is_empty(), 400, "Cannot delete InfraEnv, there are hosts in it")?;
        self.infra_envs.remove(id);
        Ok(Reply::Empty(204))
    }

    /// Signs a new URL, and stores it.
    pub fn sign(&mut self, id: &str) -> Answer<Value> {
        let (access, end, shown) = match self.edition {
            Edition::Hosted => {
                let end = self.now() + URL_LIFETIME;
                (format!("bytoken/{}", uuid()), end, json!(end))
            }
            Edition::OnPremises => (format!("byid/{id}"), Timestamp::MAX, json!("0001-01-01T00:00:00.000Z")),
        };
        let origin = self.origin.clone();
        let fields = self.infra_env(id)?;
        let (version, size) = (text(&fields["openshift_version"]), text(&fields["type"]).trim_end_matches("-iso"));
        let url = format!("{origin}/api/assisted-images/{access}/{version}/x86_64/{size}.iso");
        (fields["download_url"], fields["expires_at"]) = (url.as_str().into(), shown.clone());
        self.urls.insert(url.clone(), (id.to_owned(), end));
        Ok(json!({ "url": url, "expires_at": shown }))
    }

    /// The infra-env that a download from `url` would be built from now.
    pub fn image_behind(&self, url: &str) -> Option<&Value> {
        let (id, _) = self.urls.get(url).filter(|(_, end)| self.now() < *end)?;
        self.infra_envs.get(id)
    }
}
