//! Plays the agent on the discovery ISO, in each VM that boots it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ipnet::Ipv4Net;
use serde_json::{Value, json};

use super::{
    hosts::UNINSTALLED,
    world::{Host, OPEN, World, embedded, list, text, uuid},
};
use crate::Api;

/// What is in the VMs, by the UIDs of their DataVolumes and instances.
#[derive(Default)]
pub struct Agents {
    /// The infra-env as it was when a volume's URL was fetched, or null if that gave no ISO.
    imports: BTreeMap<String, Value>,
    /// The volumes that OpenShift has been written to.
    pub written: BTreeSet<String>,
    /// The instances whose agent has asked to register. One that is turned away does not ask again.
    started: BTreeSet<String>,
}

/// The instances and the DataVolumes on the API server.
pub struct Seen {
    instances: Vec<Value>,
    volumes: Vec<Value>,
}

impl Seen {
    pub async fn on(api: &Api) -> Result<Self> {
        Ok(Self {
            instances: api.list("/apis/kubevirt.io/v1/virtualmachineinstances").await?,
            volumes: api.list("/apis/cdi.kubevirt.io/v1beta1/datavolumes").await?,
        })
    }

    /// The instance's disks that are DataVolumes, each with that volume.
    fn disks<'a>(&'a self, instance: &'a Value) -> Vec<(&'a Value, &'a Value)> {
        let with_volume = |disk: &'a Value| {
            let source = list(&instance["spec"]["volumes"]).iter().find(|volume| volume["name"] == disk["name"])?;
            let place = (&instance["metadata"]["namespace"], &source["dataVolume"]["name"]);
            Some((
                disk,
                self.volumes.iter().find(|it| (&it["metadata"]["namespace"], &it["metadata"]["name"]) == place)?,
            ))
        };
        list(&instance["spec"]["domain"]["devices"]["disks"]).iter().filter_map(with_volume).collect()
    }
}

fn uid(object: &Value) -> String {
    text(&object["metadata"]["uid"]).to_owned()
}

impl World {
    pub fn run_agents(&mut self, seen: &Seen) {
        for volume in &seen.volumes {
            let image = self.image_behind(text(&volume["spec"]["source"]["http"]["url"])).cloned();
            self.agents.imports.entry(uid(volume)).or_insert(image.unwrap_or_default());
        }
        let running: Vec<_> =
            seen.instances.iter().filter(|instance| instance["status"]["phase"] == "Running").collect();
        for instance in &running {
            let mut disks = seen.disks(instance);
            disks.retain(|(disk, _)| disk["bootOrder"].is_u64());
            disks.sort_by_key(|(disk, _)| disk["bootOrder"].as_u64());
            // The firmware passes over an empty disk.
            let mut volumes = disks.iter().map(|(_, volume)| uid(volume));
            let booted = volumes.find(|it| self.agents.written.contains(it) || !self.agents.imports[it].is_null());
            let image = booted.map(|volume| self.agents.imports[&volume].clone()).unwrap_or_default();
            let is_cut_off = self.cut_off.as_deref() == instance["metadata"]["name"].as_str();
            if !image.is_null() && !is_cut_off && self.agents.started.insert(uid(instance)) {
                self.register_host(instance, &seen.disks(instance), &image);
            }
        }
        let is_silent = |host: &Host| running.iter().all(|instance| uid(instance) != host.instance);
        let silent = self
            .hosts
            .iter()
            .filter(|(_, host)| UNINSTALLED.contains(&text(&host.fields["status"])) && is_silent(host));
        for id in silent.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.move_host(&id, "disconnected", "Host has stopped communicating with the installation service");
        }
    }

    fn register_host(&mut self, instance: &Value, disks: &[(&Value, &Value)], image: &Value) {
        let (infra_env, cluster_id) = (text(&image["id"]), text(&image["cluster_id"]));
        let Some(cluster) = self.clusters.get(cluster_id).filter(|_| self.infra_envs.contains_key(infra_env)) else {
            return;
        };
        let status = text(&cluster.fields["status"]);
        if !OPEN.contains(&status) && status != "adding-hosts" {
            return;
        }
        let id = instance["spec"]["domain"]["firmware"]["uuid"].as_str().map_or_else(uuid, str::to_owned);
        if self.hosts.get(&id).is_some_and(|earlier| earlier.fields["status"] == "error") {
            return;
        }
        let inventory = inventory(instance, disks, image);
        self.contract.iter().for_each(|contract| contract.check_inventory(&inventory).unwrap());
        let mut fields = json!({
            "kind": if status == "adding-hosts" { "AddToExistingClusterHost" } else { "Host" },
            "id": id,
            "href": format!("/api/assisted-install/v2/infra-envs/{infra_env}/hosts/{id}"),
            "infra_env_id": infra_env,
            "cluster_id": cluster_id,
            "status": "discovering",
            "status_info": "Waiting for host to send hardware details",
            "role": if status == "adding-hosts" { "worker" } else { "auto-assign" },
            "created_at": self.now(),
        });
        let eligible =
            list(&inventory["disks"]).iter().filter(|disk| disk["installation_eligibility"]["eligible"] == true);
        if let Some(smallest) = eligible.min_by_key(|disk| disk["size_bytes"].as_u64()) {
            (fields["installation_disk_id"], fields["installation_disk_path"]) =
                (smallest["id"].clone(), smallest["path"].clone());
        }
        let root_disk =
            disks.iter().find(|(disk, _)| disk["cdrom"].is_null()).map(|(_, volume)| uid(volume)).unwrap_or_default();
        self.hosts.insert(id, Host { fields, inventory, instance: uid(instance), root_disk });
    }
}

fn inventory(instance: &Value, disks: &[(&Value, &Value)], image: &Value) -> Value {
    let domain = &instance["spec"]["domain"];
    let memory = bytes(&domain["memory"]["guest"]).max(bytes(&domain["resources"]["requests"]["memory"]));
    let processors: u64 =
        ["cores", "sockets", "threads"].iter().map(|part| domain["cpu"][part].as_u64().unwrap_or(1)).product();
    let mut letters = 'a'..;
    let disks = disks.iter().enumerate().map(|(slot, (disk, volume))| {
        let claim = [&volume["spec"]["storage"], &volume["spec"]["pvc"]];
        let size = claim.map(|claim| bytes(&claim["resources"]["requests"]["storage"])).into_iter().max().unwrap_or(0);
        let (name, kind, eligibility) = match (disk["cdrom"].is_null(), size >= 100_000_000_000) {
            (false, _) => ("sr0".into(), "ODD", json!({ "not_eligible_reasons": ["Drive type is ODD."] })),
            (true, is_large) => {
                let too_small = json!({ "not_eligible_reasons": ["Disk is too small, 100 GB are required."] });
                (
                    format!("vd{}", letters.next().unwrap_or('z')),
                    "HDD",
                    if is_large { json!({ "eligible": true }) } else { too_small },
                )
            }
        };
        let path = format!("/dev/disk/by-path/pci-0000:0{slot}:00.0");
        json!({
            "id": path, "by_path": path, "path": format!("/dev/{name}"), "name": name,
            "drive_type": kind, "size_bytes": size, "installation_eligibility": eligibility,
        })
    });
    json!({
        "hostname": instance["metadata"]["name"],
        "cpu": { "count": processors },
        "memory": { "physical_bytes": memory },
        "disks": disks.collect::<Value>(),
        "interfaces": list(&instance["status"]["interfaces"]).iter().map(|it| interface(instance, it, image)).collect::<Value>(),
    })
}

/// The pod's network has DHCP. On any other, an interface has only what the ISO holds for its MAC address.
fn interface(instance: &Value, status: &Value, image: &Value) -> Value {
    let mac = text(&status["mac"]).to_lowercase();
    let network = list(&instance["spec"]["networks"]).iter().find(|network| network["name"] == status["name"]);
    let leased = network.and_then(|network| network.get("pod")).and_then(|pod| {
        let cidr: Ipv4Net = pod["vmNetworkCIDR"].as_str().unwrap_or("10.0.2.0/24").parse().ok()?;
        Some(format!("{}/{}", cidr.hosts().nth(1)?, cidr.prefix_len()))
    });
    let fixed = list(&embedded(&image["static_network_config"])).iter().find_map(|host| {
        let entry = list(&host["mac_interface_map"])
            .iter()
            .find(|entry| text(&entry["mac_address"]).eq_ignore_ascii_case(&mac))?;
        let document: Value = serde_saphyr::from_str(text(&host["network_yaml"])).ok()?;
        let own =
            list(&document["interfaces"]).iter().find(|interface| interface["name"] == entry["logical_nic_name"])?;
        let address = &own["ipv4"]["address"][0];
        Some(format!("{}/{}", address["ip"].as_str()?, address["prefix-length"]))
    });
    json!({ "mac_address": mac, "ipv4_addresses": Vec::from_iter(fixed.or(leased)), "ipv6_addresses": null })
}

fn bytes(quantity: &Value) -> u64 {
    let (number, unit) = text(quantity).split_at(text(quantity).trim_end_matches(char::is_alphabetic).len());
    let power =
        unit.chars().next().and_then(|letter| "KMGT".find(letter.to_ascii_uppercase())).map_or(0, |it| it as u32 + 1);
    number.parse().unwrap_or(0) * if unit.ends_with('i') { 1024_u64 } else { 1000 }.pow(power)
}
