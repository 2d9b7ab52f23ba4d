//! Moves clusters and hosts through their states, one step at a time, as the service's monitors do.

use serde_json::{Value, json};

use super::{
    checks,
    clusters::domain,
    hosts::UNINSTALLED,
    world::{Host, OPEN, World, list, text},
};

const DISK_IS_FULL: &str = "Failed - failed writing image to disk: No space left on device";

/// A way for an installation or a deletion to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The cluster goes back to `ready`, and never reaches `error`.
    PreparationFails,
    /// A host cannot write its disk.
    InstallationFails,
    /// The cluster is installed, but an operator fails.
    Degraded,
    /// A cluster stays, and the answer to its deletion is 404 all the same.
    DeletionFails,
}

/// A validation's id, whether it holds, and the message if it does not.
type Check = (&'static str, bool, String);

impl World {
    pub fn monitor(&mut self) {
        for id in self.clusters.keys().cloned().collect::<Vec<_>>() {
            let status = text(&self.clusters[&id].fields["status"]).to_owned();
            if self.held_at != Some(&status) {
                self.advance(&id, &status);
            }
        }
    }

    fn advance(&mut self, id: &str, status: &str) {
        let hosts = self.hosts_with("cluster_id", id);
        let all_are = |status: &str| hosts.iter().all(|host| self.hosts[host].fields["status"] == status);
        let (is_prepared, is_writing) = (all_are("preparing-successful"), all_are("installing-in-progress"));
        let mut befalls = |mishap| self.mishap.take_if(|it| *it == mishap).is_some();
        match status {
            "preparing-for-installation" if befalls(Mishap::PreparationFails) => {
                let reason = "Failed to generate install config: the release image could not be pulled";
                self.note(id, "last-installation-preparation", json!({ "status": "failed", "reason": reason }));
                self.move_cluster(id, "ready", "Cluster failed to prepare for installation");
                self.move_hosts(id, "known", "Host is ready to be installed");
            }
            "preparing-for-installation" if !is_prepared => {
                self.move_hosts(id, "preparing-successful", "Host is prepared")
            }
            "preparing-for-installation" => {
                self.note(id, "last-installation-preparation", json!({ "status": "success" }));
                self.move_cluster(id, "installing", "Installation in progress");
                self.move_hosts(id, "installing", "Installation is in progress");
            }
            "installing" if !is_writing => {
                self.note(id, "progress", json!({ "total_percentage": 35 }));
                hosts.iter().for_each(|host| self.reach_stage(host, "installing-in-progress", "Writing image to disk"));
            }
            "installing" if befalls(Mishap::InstallationFails) => {
                self.move_hosts(id, "error", DISK_IS_FULL);
                self.move_cluster(id, "error", "cluster has hosts in error");
            }
            "installing" => {
                hosts.iter().for_each(|host| self.reach_stage(host, "installed", "Done"));
                self.note(id, "progress", json!({ "total_percentage": 80, "finalizing_stage": "Adding router ca" }));
                self.move_cluster(id, "finalizing", "Finalizing cluster installation");
            }
            "finalizing" => {
                let info = if befalls(Mishap::Degraded) {
                    "Cluster is installed but degraded"
                } else {
                    "Cluster is installed"
                };
                let fields = &self.clusters[id].fields;
                self.running.insert(domain(fields), text(&fields["api_vips"][0]["ip"]).to_owned());
                self.note(id, "progress", json!({ "total_percentage": 100, "finalizing_stage": "Done" }));
                self.move_cluster(id, "installed", info);
            }
            _ => {
                self.refresh(id);
                for host in hosts.iter().filter(|_| status == "adding-hosts") {
                    if self.hosts[host].fields["status"] != "installing" {
                        continue;
                    }
                    match self.mishap.take_if(|it| *it == Mishap::InstallationFails) {
                        Some(_) => self.move_host(host, "error", DISK_IS_FULL),
                        None => self.reach_stage(host, "installing-in-progress", "Rebooting"),
                    }
                }
            }
        }
    }

    fn note(&mut self, cluster: &str, field: &str, value: Value) {
        self.clusters.entry(cluster.to_owned()).and_modify(|cluster| cluster.fields[field] = value);
    }

    pub fn reach_stage(&mut self, id: &str, status: &str, stage: &str) {
        let Some(host) = self.hosts.get_mut(id) else { return };
        host.fields["progress"] = json!({ "current_stage": stage });
        self.agents.written.insert(host.root_disk.clone());
        self.move_host(id, status, stage);
    }

    /// Validates a cluster that is not being installed, and its hosts.
    pub fn refresh(&mut self, id: &str) {
        let status = text(&self.clusters[id].fields["status"]).to_owned();
        let hosts = self.hosts_with("cluster_id", id);
        if OPEN.contains(&status.as_str()) {
            self.find_machine_network(id, &hosts);
        }
        for host in &hosts {
            let status = text(&self.hosts[host].fields["status"]);
            if UNINSTALLED.contains(&status) && status != "disconnected" {
                let checks = self.host_checks(&self.hosts[host], &hosts);
                self.hosts
                    .entry(host.clone())
                    .and_modify(|host| host.fields["validations_info"] = info("hardware", &checks));
                match checks.iter().find(|(_, holds, _)| !holds) {
                    None => self.move_host(host, "known", "Host is ready to be installed"),
                    Some((_, _, message)) => self.move_host(host, "insufficient", message),
                }
            }
        }
        if !OPEN.contains(&status.as_str()) {
            return;
        }
        let fields = &self.clusters[id].fields;
        let count =
            |field: &str, value: &str| hosts.iter().filter(|host| self.hosts[*host].fields[field] == value).count();
        let (masters, needed) = (count("role", "master"), fields["control_plane_count"].as_u64().unwrap_or(3) as usize);
        let has_vips = fields["user_managed_networking"] == true || !list(&fields["api_vips"]).is_empty();
        let has_input =
            has_vips && !text(&fields["base_dns_domain"]).is_empty() && !list(&fields["machine_networks"]).is_empty();
        let checks = [
            (
                "sufficient-masters-count",
                (masters..=masters + count("role", "auto-assign")).contains(&needed),
                format!("The cluster must have exactly {needed} control plane nodes."),
            ),
            (
                "all-hosts-are-ready-to-install",
                count("status", "known") == hosts.len(),
                "The cluster has hosts that are not ready to install.".into(),
            ),
        ];
        self.note(id, "validations_info", info("hosts-data", &checks));
        match (has_input, checks.iter().all(|(_, holds, _)| *holds)) {
            (false, _) => self.move_cluster(id, "pending-for-input", "User input required"),
            (true, false) => self.move_cluster(id, "insufficient", "Cluster is not ready for install"),
            (true, true) => self.move_cluster(id, "ready", "Cluster ready to be installed"),
        }
    }

    /// With a VIP the machine network is the service's own, which empties it while no host is there.
    fn find_machine_network(&mut self, id: &str, hosts: &[String]) {
        let fields = &self.clusters[id].fields;
        let found = match checks::addresses(&fields["api_vips"])[..] {
            [vip] => self.network_around(id, vip),
            [] if fields["high_availability_mode"] == "None" && list(&fields["machine_networks"]).is_empty() => {
                hosts.iter().flat_map(|host| self.hosts[host].addresses()).next().map(|address| address.trunc())
            }
            _ => return,
        };
        self.note(id, "machine_networks", found.iter().map(|network| json!({ "cidr": network.to_string() })).collect());
    }

    fn host_checks(&self, host: &Host, peers: &[String]) -> Vec<Check> {
        let cluster = &self.clusters[text(&host.fields["cluster_id"])].fields;
        let (role, is_added) = (text(&host.fields["role"]), host.fields["kind"] != "Host");
        let (cores, mebibytes) = match role {
            _ if cluster["high_availability_mode"] == "None" && !is_added => (8, 16384),
            "master" => (4, 16384),
            _ => (2, 8192),
        };
        let memory = host.inventory["memory"]["physical_bytes"].as_u64().unwrap_or(0) >> 20;
        let machines = checks::networks(&cluster["machine_networks"]);
        let is_inside = host.addresses().iter().any(|address| machines.iter().any(|network| network.contains(address)));
        let namesakes = peers.iter().filter(|peer| self.hosts[*peer].name() == host.name()).count();
        let mut checks = vec![
            (
                "has-cpu-cores-for-role",
                host.inventory["cpu"]["count"].as_u64() >= Some(cores),
                format!("Require at least {cores} CPU cores for role {role}"),
            ),
            (
                "has-memory-for-role",
                memory + 100 >= mebibytes,
                format!(
                    "Require at least {} GiB RAM for role {role}, found only {} GiB",
                    mebibytes >> 10,
                    memory >> 10
                ),
            ),
            (
                "has-min-valid-disks",
                host.fields["installation_disk_id"].is_string(),
                "No eligible disks were found".into(),
            ),
            ("hostname-unique", namesakes == 1, format!("Hostname {} is not unique in cluster", host.name())),
            ("belongs-to-machine-cidr", is_inside || is_added, "Host does not belong to machine network CIDRs".into()),
        ];
        if is_added {
            // The API's name leads to a load balancer, which does not pass on the port of the machine config server.
            let is_reached = self
                .running
                .get(&domain(cluster))
                .is_some_and(|vip| vip.is_empty() || cluster["api_vip_dns_name"] == **vip);
            checks.push((
                "ignition-downloadable",
                is_reached,
                "This host has failed to download the ignition file".into(),
            ));
        }
        checks
    }
}

fn info(category: &str, checks: &[Check]) -> Value {
    let entry = |(id, holds, message): &Check| json!({ "id": id, "status": if *holds { "success" } else { "failure" }, "message": if *holds { "Fine" } else { message } });
    json!({ category: checks.iter().map(entry).collect::<Value>() }).to_string().into()
}
