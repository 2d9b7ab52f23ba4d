//! The site's network, and the links of running VMs to it.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde_json::json;

use super::{
    Error, Network, Result, Site,
    definition::interface,
    domain::Domain,
    error::unless_refused,
    leases::Reservation,
    record::Record,
    xml::{self, Element},
};
use crate::{
    clients::libvirt::{Change, Description, Kind, Object, Scope},
    types::{Cidr, DnsName},
    wait::Deadline,
};

/// What a network's XML says.
pub(super) struct Layout {
    /// The hypervisor's IPv4 addresses on it. libvirt adds leases to the first.
    pub gateways: Vec<Ipv4Net>,
    pub reservations: Vec<Reservation>,
    /// The addresses that have a DNS entry.
    pub named: Vec<Ipv4Addr>,
    pub bridge: Option<String>,
}

impl Layout {
    pub fn read(object: &Object, xml: &str) -> Result<Self> {
        xml::read(object, xml, |network| {
            let mut subnets = network.all("ip");
            subnets.sort_by_key(|ip| ip.all("dhcp").is_empty());
            Some(Self {
                gateways: subnets.into_iter().filter_map(gateway).collect(),
                reservations: network.all("ip/dhcp/host").into_iter().filter_map(Reservation::read).collect(),
                named: network.all("dns/host").into_iter().filter_map(|host| host.get("@ip")).collect(),
                bridge: network.get("bridge/@name"),
            })
        })
    }

    /// The layout that `network` runs with, or would if it were started.
    pub fn of(network: &Description) -> Result<Self> {
        Self::read(&network.object, network.live.as_ref().unwrap_or(&network.defined))
    }

    pub fn subnet(&self) -> Option<Cidr> {
        self.gateways.first().copied().map(Cidr::from)
    }
}

fn gateway(ip: Element<'_>) -> Option<Ipv4Net> {
    let address: Ipv4Addr = ip.get("@address")?;
    let by_class = match address.octets()[0] {
        ..128 => 8,
        128..192 => 16,
        _ => 24,
    };
    match ip.get("@netmask") {
        Some(netmask) => Ipv4Net::with_netmask(address, netmask).ok(),
        None => Ipv4Net::new(address, ip.get("@prefix").unwrap_or(by_class)).ok(),
    }
}

impl Site {
    /// The name of the libvirt network, which a bridge does not have.
    pub(super) fn network_name(&self) -> Option<&str> {
        match &self.network {
            Network::Own { .. } => Some(self.name.as_str()),
            Network::Existing { name } => Some(name),
            Network::Bridge { .. } => None,
        }
    }

    pub(super) async fn find_network(&self, deadline: &Deadline) -> Result<Option<Description>> {
        let Some(name) = self.network_name() else { return Ok(None) };
        Ok(self.libvirt.describe(Kind::Network, name, deadline).await?)
    }

    /// Whether `network` has the name that ours should have, and is somebody else's.
    pub(super) fn is_foreign_network(&self, network: &Description) -> bool {
        matches!(self.network, Network::Own { .. }) && !self.names().owns(&network.object)
    }

    /// The network, if it exists. One that the site may not use or cannot make is an error.
    pub(super) async fn usable_network(&self, deadline: &Deadline) -> Result<Option<Description>> {
        match (self.find_network(deadline).await?, &self.network) {
            (Some(network), _) if self.is_foreign_network(&network) => {
                let mark = Record::of(&network)?.map(|record| record.mark);
                Err(Error::NotOurs { object: network.object, mark })
            }
            (None, Network::Existing { name }) => Err(Error::Missing { kind: Kind::Network, name: name.clone() }),
            (None, Network::Own { cidr, .. }) => self.check_subnet_is_free(*cidr, deadline).await.map(|()| None),
            (network, _) => Ok(network),
        }
    }

    pub(super) async fn check_subnet_is_free(&self, cidr: Cidr, deadline: &Deadline) -> Result<()> {
        for network in self.libvirt.describe_all(Kind::Network, |_| true, deadline).await? {
            if let Some(theirs) =
                Layout::of(&network)?.gateways.into_iter().map(Cidr::from).find(|it| it.overlaps(cidr))
            {
                return Err(Error::SubnetTaken { cidr, network: network.object.name, theirs });
            }
        }
        Ok(())
    }

    pub(super) async fn ensure_network(
        &self,
        found: Option<Description>,
        domains: &[Domain],
        deadline: &Deadline,
    ) -> Result<()> {
        let network = match (found, &self.network) {
            (Some(network), _) => network,
            (None, Network::Own { cidr, domain }) => self.define_network(*cidr, domain, deadline).await?,
            (None, _) => return Ok(()),
        };
        for domain in domains {
            if let Some(vm) = domain.vm().filter(|vm| vm.leased) {
                self.reserve(&network, domain.name(), vm.address, deadline).await?;
            }
        }
        // Once a shared network runs again, the other clusters on it would see nothing to mend.
        let is_shared = super::shared::record_of(&network)?.is_some();
        self.start_network(&network, &|domain| is_shared || self.names().owns(domain), deadline).await?;
        if self.names().owns(&network.object) {
            self.make_lasting(&network, deadline).await?;
        }
        Ok(())
    }

    async fn define_network(&self, cidr: Cidr, domain: &DnsName, deadline: &Deadline) -> Result<Description> {
        let object = self.names().object(Kind::Network, self.name.as_str());
        // There is no dynamic range, so no stranger can take an address that a later VM needs.
        let network = json!({
            "name": object.name,
            "uuid": object.uuid,
            "metadata": self.record(None).to_metadata(),
            "forward": { "@mode": "nat" },
            "bridge": { "@stp": "off" },
            "domain": { "@name": domain, "@localOnly": "yes" },
            "ip": { "@address": cidr.nth(1), "@prefix": cidr.prefix() },
        });
        self.change(Change::Define { object, xml: xml::write("network", network) }, deadline).await?;
        let missing = || Error::Missing { kind: Kind::Network, name: self.name.to_string() };
        self.find_network(deadline).await?.ok_or_else(missing)
    }

    pub(super) fn spare_network(&self) -> Object {
        self.names().object(Kind::Network, &format!("slipway-{}-spare", self.names().tag()))
    }

    /// Starts the network. VMs that ran while it was down have lost their link to its bridge, and libvirt links a
    /// running VM again only when it changes network. So they wait on a spare one, which a later run can see.
    pub(super) async fn start_network(
        &self,
        network: &Description,
        is_linked: &(dyn Fn(&Object) -> bool + Sync),
        deadline: &Deadline,
    ) -> Result<()> {
        let name = &network.object.name;
        let spare = self.spare_network();
        let mut spare_exists = self.libvirt.describe(Kind::Network, &spare.name, deadline).await?.is_some();
        if network.live.is_none() {
            let domains = &self.domains(is_linked, deadline).await?;
            if !spare_exists && domains.iter().any(|domain| domain.live.is_some()) {
                let xml = xml::write("network", json!({ "name": spare.name, "uuid": spare.uuid }));
                self.change(Change::StartTransient { object: spare.clone(), xml }, deadline).await?;
                spare_exists = true;
            }
            self.move_links(domains, name, &spare.name, deadline).await?;
            self.change(Change::Start(network.object.clone()), deadline).await?;
        }
        if spare_exists {
            self.move_links(&self.domains(is_linked, deadline).await?, &spare.name, name, deadline).await?;
            self.change(Change::Stop(spare), deadline).await?;
        }
        Ok(())
    }

    async fn move_links(&self, domains: &[Domain], from: &str, to: &str, deadline: &Deadline) -> Result<()> {
        for domain in domains {
            let Some(live) = &domain.live else { continue };
            for link in &live.interfaces {
                let Some(mac) = link.mac.filter(|_| link.network.as_deref() == Some(from)) else { continue };
                let xml = xml::write("interface", interface("network", to, mac));
                // libvirt refuses for an interface that was tuned by hand. That VM gets its link when it restarts.
                let moved =
                    self.change(Change::UpdateDevice { domain: domain.object(), scope: Scope::Live, xml }, deadline);
                unless_refused(moved.await)?;
            }
        }
        Ok(())
    }
}
