//! The fixed DHCP leases and DNS names of the site's VMs.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::{
    Error, Network, Result, Site,
    names::mac_address,
    network::Layout,
    site::scopes,
    xml::{self, Element},
};
use crate::{
    clients::libvirt::{Change, Description, Kind, Object, Scope, Section},
    types::{DnsName, MacAddress},
    wait::Deadline,
};

/// An IPv4 address that a network keeps for one machine.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reservation {
    pub address: Ipv4Addr,
    pub mac: Option<MacAddress>,
    pub name: Option<String>,
}

impl Reservation {
    pub fn read(host: Element<'_>) -> Option<Self> {
        Some(Self { address: host.get("@ip")?, mac: host.get("@mac"), name: host.get("@name") })
    }

    /// libvirt allows no two entries that share any of the three.
    fn clashes_with(&self, other: &Self) -> bool {
        self.address == other.address || self.mac == other.mac || self.name == other.name
    }

    pub fn element(&self) -> Value {
        json!({ "@ip": self.address, "@mac": self.mac, "@name": self.name })
    }

    fn to_xml(&self) -> String {
        xml::write("host", self.element())
    }
}

impl Site {
    pub(super) fn reservation(&self, vm: &str, address: Ipv4Addr) -> Reservation {
        Reservation { address, mac: Some(mac_address(address)), name: Some(self.names().lease(vm)) }
    }

    pub(super) fn owns_reservation(&self, reservation: &Reservation) -> bool {
        reservation.name.as_ref().is_some_and(|name| name.starts_with(&self.names().lease_prefix()))
    }

    /// Leases `address` to `vm` on a network that other sites use too. Gives false if one of them was quicker.
    pub async fn try_lease(&self, vm: &DnsName, address: Ipv4Addr, deadline: &Deadline) -> Result<bool> {
        let Network::Existing { .. } = self.network else { return Ok(true) };
        let attempt = || async {
            let Some(network) = self.usable_network(deadline).await? else { return Ok(()) };
            self.reserve(&network, vm.as_str(), address, deadline).await
        };
        let outcome = match attempt().await {
            // libvirt refuses a lease that came in after our look, and a second look shows whose it is.
            Err(error) if error.is_refusal() => attempt().await,
            outcome => outcome,
        };
        match outcome {
            Err(Error::AddressTaken { .. }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Gives `vm` a fixed lease of `address`, and on our own network a DNS name.
    pub(super) async fn reserve(
        &self,
        network: &Description,
        vm: &str,
        address: Ipv4Addr,
        deadline: &Deadline,
    ) -> Result<()> {
        let wanted = self.reservation(vm, address);
        for (scope, xml) in scopes(network) {
            let mut layout = Layout::read(&network.object, xml)?;
            check_address(&layout, &network.object, address)?;
            let add = |section, xml| {
                self.change(Change::AddEntry { network: network.object.clone(), scope, section, xml }, deadline)
            };

            if !layout.reservations.contains(&wanted) {
                for other in layout.reservations.clone().iter().filter(|other| other.clashes_with(&wanted)) {
                    self.check_is_stale(other, &wanted, &network.object, deadline).await?;
                    self.remove_reservation(&network.object, scope, &layout, other, deadline).await?;
                    layout.named.retain(|named| *named != other.address);
                }
                add(Section::DhcpHosts, wanted.to_xml()).await?;
            }
            if let Network::Own { domain, .. } = &self.network
                && !layout.named.contains(&address)
            {
                let host = json!({ "@ip": address, "hostname": [format!("{vm}.{domain}"), vm] });
                add(Section::DnsHosts, xml::write("host", host)).await?;
            }
        }
        Ok(())
    }

    /// Removes the lease of one VM, or without a name those of all.
    pub(super) async fn release(&self, network: &Description, vm: Option<&str>, deadline: &Deadline) -> Result<()> {
        let name = vm.map(|vm| self.names().lease(vm));
        for (scope, xml) in scopes(network) {
            let layout = Layout::read(&network.object, xml)?;
            for reservation in &layout.reservations {
                if self.owns_reservation(reservation) && (name.is_none() || reservation.name == name) {
                    self.remove_reservation(&network.object, scope, &layout, reservation, deadline).await?;
                }
            }
        }
        Ok(())
    }

    /// A lease may make way if it is this VM's earlier one, or that of a VM of ours that no longer exists.
    async fn check_is_stale(
        &self,
        other: &Reservation,
        wanted: &Reservation,
        network: &Object,
        deadline: &Deadline,
    ) -> Result<()> {
        let holder = if other.name == wanted.name {
            None
        } else if self.owns_reservation(other) {
            let mut domains = self.libvirt.list(Kind::Domain, deadline).await?.into_iter();
            domains.find(|it| other.name == Some(self.names().lease(&it.name))).map(|domain| domain.to_string())
        } else {
            Some(format!("the fixed lease {}", other.to_xml()))
        };
        holder.map_or(Ok(()), |holder| {
            Err(Error::AddressTaken { address: wanted.address, network: network.name.clone(), holder })
        })
    }

    /// The DNS name goes first, because only the lease says that it is ours.
    async fn remove_reservation(
        &self,
        network: &Object,
        scope: Scope,
        layout: &Layout,
        reservation: &Reservation,
        deadline: &Deadline,
    ) -> Result<()> {
        let remove =
            |section, xml| self.change(Change::RemoveEntry { network: network.clone(), scope, section, xml }, deadline);
        if self.names().owns(network) && layout.named.contains(&reservation.address) {
            remove(Section::DnsHosts, xml::write("host", json!({ "@ip": reservation.address }))).await?;
        }
        remove(Section::DhcpHosts, reservation.to_xml()).await
    }
}

fn check_address(layout: &Layout, network: &Object, address: Ipv4Addr) -> Result<()> {
    let seen = match layout.gateways.first() {
        None => "libvirt has no IPv4 address on it.".into(),
        Some(gateway) if !gateway.contains(&address) => format!("Its subnet is {}.", gateway.trunc()),
        Some(gateway) if [gateway.addr(), gateway.network(), gateway.broadcast()].contains(&address) => {
            "That is the address of the gateway, of the subnet itself or of its broadcasts.".into()
        }
        Some(_) => return Ok(()),
    };
    Err(Error::CannotLease { address, network: network.name.clone(), seen })
}
