//! The handlers of hosts.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{
    checks,
    world::{Answer, Host, Refusal, Reply, World, list, only_fields, require, text},
};

/// The states of a host before its installation.
pub const UNINSTALLED: [&str; 5] = ["discovering", "known", "disconnected", "insufficient", "pending-for-input"];

impl Host {
    /// The name that was set, or else the one in the inventory, or else the id.
    pub fn name(&self) -> &str {
        let names = [&self.fields["requested_hostname"], &self.inventory["hostname"], &self.fields["id"]];
        names.into_iter().find_map(Value::as_str).unwrap_or_default()
    }

    /// Its addresses, with their prefixes.
    pub fn addresses(&self) -> Vec<IpNet> {
        let written =
            list(&self.inventory["interfaces"]).iter().flat_map(|interface| list(&interface["ipv4_addresses"]));
        written.filter_map(|address| text(address).parse().ok()).collect()
    }

    fn reply(&self) -> Value {
        let mut reply = self.fields.clone();
        reply["requested_hostname"] = self.name().into();
        if reply["status"] != "discovering" {
            reply["inventory"] = self.inventory.to_string().into();
        }
        reply
    }
}

impl World {
    pub fn host_replies(&self, field: &str, id: &str) -> Value {
        self.hosts_with(field, id).iter().map(|id| self.hosts[id].reply()).collect()
    }

    /// The network of a host of the cluster that `address` is in.
    pub fn network_around(&self, cluster: &str, address: IpAddr) -> Option<IpNet> {
        let mut networks =
            self.hosts_with("cluster_id", cluster).into_iter().flat_map(|id| self.hosts[&id].addresses());
        networks.find(|network| network.contains(&address)).map(|network| network.trunc())
    }

    pub fn move_hosts(&mut self, cluster: &str, status: &str, info: &str) {
        self.hosts_with("cluster_id", cluster).iter().for_each(|id| self.move_host(id, status, info));
    }

    fn host(&mut self, infra_env: &str, id: &str, status_if_missing: u16) -> Answer<&mut Host> {
        let found = self.hosts.get_mut(id).filter(|host| host.fields["infra_env_id"] == infra_env);
        found.ok_or_else(|| Refusal(status_if_missing, format!("failed to get host {id}: record not found")))
    }

    pub fn update_host(&mut self, infra_env: &str, id: &str, body: &Value) -> Answer {
        only_fields(body, "host_role host_name disks_selected_config")?;
        let host = self.host(infra_env, id, 404)?;
        let (mut fields, status) = (host.fields.clone(), text(&host.fields["status"]));
        let refused_with = if body["host_role"].is_null() { 409 } else { 500 };
        require(
            UNINSTALLED.contains(&status),
            refused_with,
            format!("Host is in {status} state, and cannot be changed"),
        )?;
        if let Some(role) = body["host_role"].as_str() {
            fields["role"] = role.into();
        }
        if let Some(name) = body["host_name"].as_str() {
            require(
                checks::is_host_name(name, 63) && !name.starts_with("localhost"),
                400,
                "Hostname did not pass validation",
            )?;
            fields["requested_hostname"] = name.into();
        }
        if let Some(chosen) = body["disks_selected_config"].as_array() {
            let chosen: Vec<_> =
                chosen.iter().filter(|disk| disk["role"] == "install").map(|disk| &disk["id"]).collect();
            let is_it =
                |disk: &&Value| [&disk["id"], &disk["by_path"], &disk["path"]].iter().any(|name| chosen == [*name]);
            let disk = list(&host.inventory["disks"]).iter().find(is_it).unwrap_or(&Value::Null);
            let is_usable = disk["installation_eligibility"]["eligible"] == true && status != "discovering";
            require(is_usable, 409, "Requested installation disk is not part of the host's valid disks")?;
            (fields["installation_disk_id"], fields["installation_disk_path"]) =
                (disk["id"].clone(), disk["path"].clone());
        }
        let cluster = text(&fields["cluster_id"]).to_owned();
        host.fields = fields;
        self.refresh(&cluster);
        Ok(Reply::Json(201, self.hosts[id].reply()))
    }

    pub fn delete_host(&mut self, infra_env: &str, id: &str) -> Answer {
        self.host(infra_env, id, 500)?;
        self.hosts.remove(id);
        Ok(Reply::Empty(204))
    }

    pub fn install_host(&mut self, infra_env: &str, id: &str) -> Answer {
        let fields = &mut self.host(infra_env, id, 404)?.fields;
        require(
            fields["kind"] == "AddToExistingClusterHost",
            409,
            "method only allowed when adding hosts to an existing cluster",
        )?;
        require(fields["status"] == "known", 409, format!("cannot install host in state {}", fields["status"]))?;
        fields["progress"] = json!({ "current_stage": "Starting installation" });
        self.move_host(id, "installing", "Installation is in progress");
        Ok(Reply::Json(202, self.hosts[id].reply()))
    }
}
