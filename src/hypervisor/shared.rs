//! A network that is a resource of its own, for several sites to use.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Error, Identity, Network, Pool, Result, Site, names::Names, network::Layout, removal::users_of, site::scopes, xml,
};
use crate::{
    clients::{
        downloads::Downloads,
        libvirt::{Change, Description, Kind, Libvirt},
    },
    owner::{Mark, Phase, UNFINISHED_APPLY},
    types::{Cidr, DnsLabel, choice},
    wait::Deadline,
};

const NAMESPACE: &str = "urn:slipway:network";

choice!(
    /// Where a network leads: outside under the hypervisor's address, outside under the VMs' own, or nowhere.
    Forwarding { Nat = "nat", Routed = "routed", Isolated = "isolated" }
);

impl<'de> Deserialize<'de> for Forwarding {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// What a shared network is to be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subnet {
    /// Its addresses, of which the first is the gateway.
    pub cidr: Cidr,
    /// Where it leads.
    pub forwarding: Forwarding,
}

/// What a shared network's metadata says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkRecord {
    /// Its owner.
    pub mark: Mark,
    /// What it was last made to be.
    pub subnet: Subnet,
}

/// A shared network of one owner on one hypervisor.
pub struct SharedNetwork(Site);

impl SharedNetwork {
    /// The network of this name, which need not exist.
    pub fn new(libvirt: Libvirt, downloads: Downloads, name: DnsLabel, mark: Mark) -> Self {
        let (network, pool) = (Network::Existing { name: name.to_string() }, Pool::Existing { name: "default".into() });
        Self(Site { libvirt, downloads, name, mark, network, pool })
    }

    /// The id in its owner mark.
    pub fn id(&self) -> &str {
        &self.0.mark.id
    }

    /// Which hypervisor answers.
    pub async fn identity(&self, deadline: &Deadline) -> Result<Identity> {
        self.0.identity(deadline).await
    }

    /// The record of the network with this name, whoever's it is.
    pub async fn record(&self, deadline: &Deadline) -> Result<Option<NetworkRecord>> {
        self.0.find_network(deadline).await?.map_or(Ok(None), |network| record_of(&network))
    }

    /// Checks that nothing is in the way of a creation, and takes the id of one that was killed.
    pub async fn prepare(&mut self, subnet: Subnet, deadline: &Deadline) -> Result<()> {
        let Some(network) = self.0.find_network(deadline).await? else {
            return self.0.check_subnet_is_free(subnet.cidr, deadline).await;
        };
        match record_of(&network)?.map(|record| record.mark) {
            Some(mark) if mark.is_unfinished(&self.0.mark.fingerprint) => self.0.mark = mark,
            mark => return Err(Error::NotOurs { object: network.object, mark }),
        }
        Ok(())
    }

    /// What [`converge`](Self::converge) would put right, or none if the network is gone.
    pub async fn drift(&self, subnet: Subnet, deadline: &Deadline) -> Result<Option<Vec<String>>> {
        let Some(network) = self.find(deadline).await? else { return Ok(None) };
        let shapes = scopes(&network).into_iter().map(|(_, xml)| shape(&network, xml)).collect::<Result<Vec<_>>>()?;
        let is_complete = record_of(&network)?.is_some_and(|record| record.mark.phase == Phase::Complete);
        let spare = self.0.libvirt.describe(Kind::Network, &self.0.spare_network().name, deadline).await?;
        let complaints = [
            (network.live.is_none(), "it is stopped"),
            (!network.persistent || !network.autostart, "it would not start with the hypervisor"),
            (shapes.iter().any(|found| *found != Some(subnet)), Self::RESHAPED),
            (!is_complete || spare.is_some(), UNFINISHED_APPLY),
        ];
        Ok(Some(complaints.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect()))
    }

    /// The drift whose repair restarts the network.
    pub const RESHAPED: &str = "its mode or subnet was changed";

    /// Makes, mends and starts the network, and keeps its leases. A running one that differs needs `may_restart`.
    pub async fn converge(&self, subnet: Subnet, may_restart: bool, deadline: &Deadline) -> Result<()> {
        let site = &self.0;
        let mut network = match self.find(deadline).await? {
            Some(network) if shape(&network, &network.defined)? == Some(subnet) => network,
            found => self.define(subnet, &site.mark, found.as_ref(), deadline).await?,
        };
        site.make_lasting(&network, deadline).await?;
        if may_restart
            && let Some(live) = &network.live
            && shape(&network, live)? != Some(subnet)
        {
            tracing::info!("restarting network {}", site.name);
            site.change(Change::Stop(network.object.clone()), deadline).await?;
            network.live = None;
        }
        site.start_network(&network, &|_| true, deadline).await?;
        if record_of(&network)?.is_none_or(|record| record.mark.phase == Phase::Creating) {
            self.define(subnet, &site.mark.completed(), Some(&network), deadline).await?;
        }
        Ok(())
    }

    /// Deletes the network, unless a domain uses it.
    pub async fn remove(&self, deadline: &Deadline) -> Result<()> {
        let site = &self.0;
        let networks = site.libvirt.describe_all(Kind::Network, |it| site.names().owns(it), deadline).await?;
        let domains = site.domains(|_| true, deadline).await?;
        for network in &networks {
            let users = users_of(network, &domains)?.join(", ");
            if !users.is_empty() {
                return Err(Error::NetworkInUse { network: site.name.to_string(), users });
            }
        }
        for network in networks {
            site.change(Change::Stop(network.object.clone()), deadline).await?;
            site.change(Change::Undefine(network.object), deadline).await?;
        }
        Ok(())
    }

    async fn find(&self, deadline: &Deadline) -> Result<Option<Description>> {
        Ok(self.0.find_network(deadline).await?.filter(|network| self.0.names().owns(&network.object)))
    }

    /// There is no dynamic range: each VM has a fixed lease, and libvirt gives no address to two.
    async fn define(
        &self,
        subnet: Subnet,
        mark: &Mark,
        old: Option<&Description>,
        deadline: &Deadline,
    ) -> Result<Description> {
        let object = self.0.names().object(Kind::Network, self.0.name.as_str());
        let layout = old.map(|old| Layout::read(&old.object, &old.defined)).transpose()?;
        let mac: Option<String> =
            old.map_or(Ok(None), |old| xml::read(&old.object, &old.defined, |root| Some(root.get("mac/@address"))))?;
        let leases = layout.iter().flat_map(|layout| &layout.reservations);
        let leases: Vec<_> = leases.filter(|it| subnet.cidr.contains(it.address)).map(|it| it.element()).collect();
        let forward = match subnet.forwarding {
            Forwarding::Nat => Some("nat"),
            Forwarding::Routed => Some("route"),
            Forwarding::Isolated => None,
        };
        let record = json!(NetworkRecord { mark: mark.clone(), subnet }).to_string();
        let network = json!({
            "name": object.name,
            "uuid": object.uuid,
            "metadata": { "slipway:network": { "@xmlns:slipway": NAMESPACE, "$text": record } },
            "forward": forward.map(|mode| json!({ "@mode": mode })),
            "bridge": { "@stp": "off", "@name": layout.as_ref().and_then(|layout| layout.bridge.as_ref()) },
            "mac": mac.map(|address| json!({ "@address": address })),
            "ip": {
                "@address": subnet.cidr.nth(1),
                "@prefix": subnet.cidr.prefix(),
                "dhcp": (!leases.is_empty()).then(|| json!({ "host": leases })),
            },
        });
        self.0.change(Change::Define { object, xml: xml::write("network", network) }, deadline).await?;
        self.find(deadline).await?.ok_or_else(|| Error::Missing { kind: Kind::Network, name: self.0.name.to_string() })
    }
}

pub(super) fn record_of(network: &Description) -> Result<Option<NetworkRecord>> {
    xml::read(&network.object, &network.defined, |root| {
        let record = root.get::<String>("metadata/network").and_then(|text| serde_json::from_str(&text).ok());
        Some(record.filter(|record: &NetworkRecord| Names::of(&record.mark).owns(&network.object)))
    })
}

/// What one of a network's configurations makes it, if that is something that Slipway would make.
fn shape(network: &Description, xml: &str) -> Result<Option<Subnet>> {
    let gateway = Layout::read(&network.object, xml)?.gateways.first().copied();
    let cidr = gateway.map(Cidr::from).filter(|cidr| cidr.nth(1) == gateway.map(|gateway| gateway.addr()));
    let forwarding = match xml::read(&network.object, xml, |root| Some(root.get::<String>("forward/@mode")))?.as_deref()
    {
        Some("nat") => Some(Forwarding::Nat),
        Some("route") => Some(Forwarding::Routed),
        Some(_) => None,
        None => Some(Forwarding::Isolated),
    };
    Ok(cidr.zip(forwarding).map(|(cidr, forwarding)| Subnet { cidr, forwarding }))
}
