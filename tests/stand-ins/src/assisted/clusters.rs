//! The handlers of clusters.

use serde_json::{Value, json};

use super::{
    Mishap, checks,
    routes::Query,
    world::{Answer, Cluster, OPEN, Reply, World, embedded, list, only_fields, require, text, uuid},
};

const CHANGEABLE: &str = "name base_dns_domain api_vips ingress_vips pull_secret ssh_public_key http_proxy https_proxy \
    no_proxy user_managed_networking additional_ntp_source olm_operators schedulable_masters cluster_networks \
    service_networks machine_networks tags control_plane_count";
const LISTS: [&str; 5] = ["api_vips", "ingress_vips", "cluster_networks", "service_networks", "machine_networks"];
const INSTALL_CONFIG: &str = "apiVersion baseDomain proxy networking metadata compute controlPlane platform fips \
    capabilities featureSet cpuPartitioningMode additionalTrustBundle imageDigestSources imageContentSources";

impl World {
    pub fn cluster_reply(&self, id: &str, with_hosts: bool) -> Value {
        let mut reply = self.clusters[id].fields.clone();
        reply["hosts"] = if with_hosts { self.host_replies("cluster_id", id) } else { json!([]) };
        for name in LISTS {
            let mut entries = list(&reply[name]).to_vec();
            entries.iter_mut().for_each(|entry| entry["cluster_id"] = id.into());
            reply[name] = if entries.is_empty() { Value::Null } else { entries.into() };
        }
        if let Some(fields) = reply.as_object_mut() {
            fields.retain(|name, value| name == "status_info" || (*value != "" && *value != false));
        }
        reply
    }

    pub fn list_clusters(&self, query: &Query) -> Reply {
        let fits = |cluster: &Cluster| {
            query.get("openshift_cluster_id").is_none_or(|id| cluster.fields["openshift_cluster_id"] == **id)
        };
        let listed = self.clusters.iter().filter(|(_, cluster)| fits(cluster));
        Reply::Json(200, listed.map(|(id, _)| self.cluster_reply(id, query.contains_key("with_hosts"))).collect())
    }

    pub fn list_events(&self, query: &Query) -> Reply {
        let is_asked = |event: &&Value| query.get("cluster_id").is_some_and(|id| event["cluster_id"] == **id);
        let mut events: Vec<_> = self.events.iter().filter(is_asked).cloned().collect();
        if query.get("order").is_some_and(|order| order == "descending") {
            events.reverse();
        }
        events.truncate(query.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(usize::MAX));
        Reply::Json(200, events.into())
    }

    pub fn register_cluster(&mut self, body: &Value) -> Answer {
        only_fields(body, &format!("{CHANGEABLE} openshift_version cpu_architecture high_availability_mode"))?;
        checks::pull_secret(&body["pull_secret"], self.edition)?;
        let is_single = body["high_availability_mode"] == "None" || body["control_plane_count"] == 1;
        let mut fields = json!({
            "kind": "Cluster",
            "status": "insufficient",
            "status_info": "Cluster is not ready for install",
            "high_availability_mode": if is_single { "None" } else { "Full" },
            "control_plane_count": if is_single { 1 } else { 3 },
            "user_managed_networking": is_single,
            "cpu_architecture": "x86_64",
            "cluster_networks": [{ "cidr": "10.128.0.0/14", "host_prefix": 23 }],
            "service_networks": [{ "cidr": "172.30.0.0/16" }],
            "additional_ntp_source": "clock.stand-in.test",
            "monitored_operators": checks::operators(&Value::Null)?,
        });
        self.overlay(&mut fields, body)?;
        let version = checks::resolve(text(&body["openshift_version"]))?;
        fields["openshift_version"] = version.into();
        if version.ends_with("-multi") {
            fields["cpu_architecture"] = "multi".into();
        }
        checks::cluster(&fields)?;
        Ok(self.keep(fields))
    }

    pub fn import_cluster(&mut self, body: &Value) -> Answer {
        only_fields(body, "name api_vip_dnsname openshift_cluster_id openshift_version")?;
        let parts = text(&body["api_vip_dnsname"]).strip_prefix("api.").and_then(|domain| domain.split_once('.'));
        let (name, domain) = parts.unwrap_or((text(&body["name"]), ""));
        Ok(self.keep(json!({
            "kind": "AddHostsCluster",
            "status": "adding-hosts",
            "status_info": "cluster is adding hosts to existing OCP cluster",
            "imported": true,
            "name": name,
            "base_dns_domain": domain,
            "api_vip_dns_name": body["api_vip_dnsname"],
            "openshift_cluster_id": body["openshift_cluster_id"],
            "openshift_version": text(&body["openshift_version"]),
            "cpu_architecture": "x86_64",
        })))
    }

    fn keep(&mut self, mut fields: Value) -> Reply {
        let id = uuid();
        (fields["id"], fields["href"]) = (id.as_str().into(), format!("/api/assisted-install/v2/clusters/{id}").into());
        fields["image_info"] = json!({ "created_at": "0001-01-01T00:00:00.000Z" });
        self.clusters.insert(id.clone(), Cluster { fields, ..Cluster::default() });
        Reply::Json(201, self.cluster_reply(&id, true))
    }

    /// Writes a request into a cluster, in the form in which the service gives it back.
    fn overlay(&self, fields: &mut Value, body: &Value) -> Answer<()> {
        for (name, value) in body.as_object().into_iter().flatten() {
            match name.as_str() {
                "pull_secret" => {
                    checks::pull_secret(value, self.edition)?;
                    fields["pull_secret_set"] = true.into();
                }
                "olm_operators" => fields["monitored_operators"] = checks::operators(value)?,
                "ssh_public_key" => fields[name] = text(value).trim().into(),
                _ => fields[name] = value.clone(),
            }
        }
        fields["platform"] =
            json!({ "type": if fields["user_managed_networking"] == true { "none" } else { "baremetal" } });
        Ok(())
    }

    pub fn update_cluster(&mut self, id: &str, body: &Value) -> Answer {
        only_fields(body, &format!("{CHANGEABLE} api_vip_dns_name"))?;
        let mut fields = self.cluster(id)?.fields.clone();
        let (status, is_growing) = (text(&fields["status"]), fields["kind"] == "AddHostsCluster");
        require(
            OPEN.contains(&status) || is_growing,
            409,
            format!("Cluster {id} is in {status} state, and cannot be updated"),
        )?;
        require(is_growing || body["api_vip_dns_name"].is_null(), 400, "Can't update api vip for a day1 cluster")?;
        if body["user_managed_networking"].as_bool().is_some_and(|flag| fields["user_managed_networking"] != flag) {
            fields["machine_networks"] = json!([]);
        }
        self.overlay(&mut fields, body)?;
        checks::cluster(&fields)?;
        let is_computed = checks::addresses(&fields["api_vips"]).len() == 1;
        let refusal = "Setting Machine network CIDR is forbidden when cluster is not in vip-dhcp-allocation mode";
        require(!is_computed || list(&body["machine_networks"]).is_empty(), 400, refusal)?;
        if let Some(vip) = checks::addresses(&body["api_vips"]).first() {
            let network = self.network_around(id, *vip);
            require(network.is_some(), 400, "Calculate machine network CIDR: No suitable matching CIDR found")?;
            fields["machine_networks"] = json!([{ "cidr": network.map(|network| network.to_string()) }]);
        }
        self.cluster(id)?.fields = fields;
        self.refresh(id);
        Ok(Reply::Json(201, self.cluster_reply(id, true)))
    }

    pub fn override_install_config(&mut self, id: &str, body: &Value) -> Answer {
        require(body.is_string(), 400, "json: cannot unmarshal object into Go value of type string")?;
        require(
            only_fields(&embedded(body), INSTALL_CONFIG).is_ok(),
            400,
            "error in install config overrides: unknown field",
        )?;
        self.cluster(id)?.fields["install_config_overrides"] = body.clone();
        Ok(Reply::Empty(201))
    }

    pub fn delete_cluster(&mut self, id: &str) -> Answer {
        require(
            self.cluster(id)?.fields["status"] != "installing",
            409,
            "cluster can not be removed while being installed",
        )?;
        require(
            self.mishap.take_if(|it| *it == Mishap::DeletionFails).is_none(),
            404,
            "failed to deregister the cluster",
        )?;
        self.clusters.remove(id);
        self.hosts.retain(|_, host| host.fields["cluster_id"] != id);
        Ok(Reply::Empty(204))
    }

    pub fn install(&mut self, id: &str) -> Answer {
        self.refresh(id);
        let fields = &mut self.cluster(id)?.fields;
        let refusal =
            format!("Cluster is not ready for installation, validation_info={}", text(&fields["validations_info"]));
        require(fields["status"] == "ready", 409, refusal)?;
        fields["last-installation-preparation"] = json!({ "status": "not_started" });
        fields["openshift_cluster_id"] = uuid().into();
        self.move_cluster(id, "preparing-for-installation", "Preparing cluster for installation");
        self.move_hosts(id, "preparing-for-installation", "Host is preparing for installation");
        Ok(Reply::Json(202, self.cluster_reply(id, true)))
    }

    pub fn cancel(&mut self, id: &str) -> Answer {
        let status = text(&self.cluster(id)?.fields["status"]).to_owned();
        let is_running =
            ["installing", "installing-pending-user-action", "finalizing", "error"].contains(&status.as_str());
        require(
            is_running || status == "preparing-for-installation",
            409,
            format!("cannot cancel a cluster that is {status}"),
        )?;
        self.move_cluster(id, if is_running { "cancelled" } else { "ready" }, "Installation was cancelled by user");
        self.move_hosts(id, if is_running { "cancelled" } else { "known" }, "Installation was cancelled by user");
        Ok(Reply::Json(202, self.cluster_reply(id, true)))
    }

    pub fn allow_added_hosts(&mut self, id: &str) -> Answer {
        let fields = &mut self.cluster(id)?.fields;
        require(fields["status"] == "installed", 400, "cannot transform a cluster that is not installed to day2")?;
        // Upstream writes this past its state machine too.
        (fields["kind"], fields["status"]) = ("AddHostsCluster".into(), "adding-hosts".into());
        fields["api_vip_dns_name"] = format!("api.{}", domain(fields)).into();
        Ok(Reply::Json(202, self.cluster_reply(id, true)))
    }
}

pub fn domain(cluster: &Value) -> String {
    format!("{}.{}", text(&cluster["name"]), text(&cluster["base_dns_domain"]))
}
