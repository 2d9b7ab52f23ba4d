//! Tells which registered host is which expected machine, and what has to be set on it.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;
use serde_json::{Map, Value, json};

use super::Error;
use crate::{
    clients::assisted::{self, Assisted, Cluster, Disk, Host, Interface},
    types::{MacAddress, choice},
};

choice!(
    /// What a machine does in the cluster.
    Role { ControlPlane = "control-plane", Worker = "worker" }
);

/// A machine that is to boot the ISO.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Its role.
    pub role: Role,
    /// The address of any of its interfaces. Without one it is known by its host name.
    pub mac: Option<MacAddress>,
    /// The host name that it boots with, if that is not the name that it is to get.
    pub discovered_name: Option<String>,
    /// The disk to install on. Without one the service chooses.
    pub disk: Option<String>,
}

/// Machines by the names of their nodes.
pub type Machines = BTreeMap<String, Machine>;

impl Role {
    pub(super) fn in_api(self) -> &'static str {
        match self {
            Self::ControlPlane => "master",
            Self::Worker => "worker",
        }
    }
}

impl Machine {
    /// The machines of a cluster that is being imported, each known by its interface in the machine network.
    pub fn all_of(cluster: &Cluster) -> Machines {
        let networks: Vec<IpNet> = cluster.machine_networks.iter().filter_map(|it| it.cidr.parse().ok()).collect();
        let is_inside = |nic: &&Interface| addresses_of(nic).any(|ip| networks.iter().any(|net| net.contains(&ip)));
        let machine = |host: &Host| Self {
            role: if matches!(host.role.as_str(), "master" | "bootstrap") { Role::ControlPlane } else { Role::Worker },
            mac: interfaces(host)
                .find(is_inside)
                .or(interfaces(host).next())
                .and_then(|nic| nic.mac_address.parse().ok()),
            discovered_name: None,
            disk: None,
        };
        let members = cluster.hosts.iter().filter(|host| is_member(host));
        members.map(|host| (host.requested_hostname.clone(), machine(host))).collect()
    }

    pub(super) fn is(&self, name: &str, host: &Host) -> bool {
        let Some(inventory) = &host.inventory else { return false };
        match (self.mac, &self.discovered_name) {
            (Some(mac), _) => interfaces(host).any(|nic| nic.mac_address.parse() == Ok(mac)),
            (None, Some(discovered)) => inventory.hostname.eq_ignore_ascii_case(discovered),
            (None, None) => inventory.hostname.eq_ignore_ascii_case(name) || host.requested_hostname == name,
        }
    }

    /// Its host. A machine that was rebuilt has several, of which the newest that still reports counts.
    pub(super) fn host<'a>(&self, name: &str, hosts: &'a [Host]) -> Option<&'a Host> {
        let candidates = hosts.iter().filter(|host| self.is(name, host));
        candidates.max_by_key(|host| (host.status != "disconnected", host.created_at))
    }

    /// What to say of it while it has no host.
    pub(super) fn missing(&self, name: &str) -> String {
        match self.mac {
            Some(mac) => format!("{name}: no host with the MAC address {mac} has registered"),
            None => format!("{name}: no host named {} has registered", self.discovered_name.as_deref().unwrap_or(name)),
        }
    }

    /// The fields that its host still needs.
    fn changes(&self, name: &str, host: &Host) -> Result<Map<String, Value>, Error> {
        let mut changes = Map::new();
        if host.requested_hostname != name {
            changes.insert("host_name".into(), name.into());
        }
        if host.role != self.role.in_api() {
            changes.insert("host_role".into(), self.role.in_api().into());
        }
        if let Some(wanted) = &self.disk {
            let disk = disk_named(name, host, wanted)?;
            if host.installation_disk_id != disk {
                changes.insert("disks_selected_config".into(), json!([{ "id": disk, "role": "install" }]));
            }
        }
        Ok(changes)
    }

    /// Sets name, role and disk. Gives what has just been done or is in the way, or none if all was set already.
    pub(super) async fn set_up(&self, service: &Assisted, name: &str, host: &Host) -> Result<Option<String>, Error> {
        let changes = self.changes(name, host)?;
        if changes.is_empty() {
            return Ok(None);
        }
        tracing::info!("host {} is {name}", host.id);
        let refusal = passing(service.update_host(host, &changes.into()).await)?;
        Ok(Some(format!("{name}: {}", refusal.as_deref().unwrap_or("its name, role and disk have just been set"))))
    }
}

/// For a request whose outcome the next look will show: the words of an error that may not last.
pub(super) fn passing(answer: Result<(), assisted::Error>) -> Result<Option<String>, Error> {
    match answer {
        Err(error) if error.is_transient() || error.is(http::StatusCode::CONFLICT) => {
            Ok(Some(error.to_string().replace('\n', ": ")))
        }
        answer => Ok(answer.map(|()| None)?),
    }
}

/// Whether OpenShift has been written to the host, and it has left the service's hands.
pub(super) fn is_member(host: &Host) -> bool {
    matches!(host.status.as_str(), "installed" | "added-to-existing-cluster")
}

pub(super) fn interfaces(host: &Host) -> impl Iterator<Item = &Interface> {
    host.inventory.iter().flat_map(|inventory| &inventory.interfaces)
}

pub(super) fn addresses_of(interface: &Interface) -> impl Iterator<Item = IpAddr> {
    let written = interface.ipv4_addresses.iter().chain(&interface.ipv6_addresses);
    written.filter_map(|address| address.parse().ok()).map(|address: IpNet| address.addr())
}

/// The service's id of the disk that `wanted` names in any of the usual ways.
fn disk_named(name: &str, host: &Host, wanted: &str) -> Result<String, Error> {
    let disks = host.inventory.as_ref().map_or(&[][..], |inventory| &inventory.disks);
    let device = |disk: &Disk| format!("/dev/{}", disk.name);
    let is_meant =
        |disk: &&Disk| [&disk.id, &disk.by_id, &disk.by_path, &disk.name, &device(disk)].iter().any(|it| *it == wanted);
    if let Some(disk) = disks.iter().find(is_meant).filter(|disk| disk.installation_eligibility.eligible) {
        return Ok(if disk.id.is_empty() { device(disk) } else { disk.id.clone() });
    }
    let described = disks.iter().map(|disk| {
        let reasons = disk.installation_eligibility.not_eligible_reasons.join(" ");
        format!("\n  {}, {} GB. {reasons}", device(disk), disk.size_bytes / 1_000_000_000)
    });
    Err(Error::Failed(format!(
        "OpenShift cannot be installed on {wanted} of {name}\nThe host has these disks:{}\n\
         Correct its installation_disk, or give it a disk that will do.",
        described.collect::<String>()
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(status: &str, created_at: &str) -> Host {
        let inventory = json!({
            "hostname": "Localhost",
            "interfaces": [{ "mac_address": "02:00:00:AB:00:01", "ipv6_addresses": null }],
            "disks": [
                { "id": "/dev/disk/by-path/pci-1", "name": "vda", "installation_eligibility": { "eligible": true } },
                { "name": "sr0", "installation_eligibility": { "not_eligible_reasons": ["Drive type is ODD."] } },
            ],
        });
        serde_json::from_value(
            json!({ "status": status, "created_at": created_at, "inventory": inventory.to_string() }),
        )
        .unwrap()
    }

    fn machine(disk: &str) -> Machine {
        Machine {
            role: Role::Worker,
            mac: "02:00:00:ab:00:01".parse().ok(),
            discovered_name: None,
            disk: Some(disk.into()),
        }
    }

    #[test]
    fn of_the_hosts_of_a_rebuilt_machine_the_newest_that_reports_counts() {
        let hosts = [("known", "01"), ("insufficient", "02"), ("disconnected", "03")];
        let hosts = hosts.map(|(status, day)| host(status, &format!("2026-01-{day}T00:00:00Z")));
        assert_eq!(machine("vda").host("w", &hosts).unwrap().status, "insufficient");
    }

    #[test]
    fn a_disk_is_set_once_under_any_of_its_names() {
        let mut host = host("known", "2026-01-01T00:00:00Z");
        assert_eq!(
            machine("/dev/vda").changes("w", &host).unwrap()["disks_selected_config"][0]["id"],
            "/dev/disk/by-path/pci-1"
        );
        (host.requested_hostname, host.role) = ("w".into(), "worker".into());
        host.installation_disk_id = "/dev/disk/by-path/pci-1".into();
        assert!(machine("vda").changes("w", &host).unwrap().is_empty());
        assert!(machine("/dev/sr0").changes("w", &host).unwrap_err().to_string().contains("Drive type is ODD."));
    }
}
