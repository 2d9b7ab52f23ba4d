//! Looks at what a hypervisor holds for a site.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::{
    Identity, Network, Result, Shape, Site,
    domain::{Domain, Hardware},
    error::unless_refused,
    names::Role,
    network::Layout,
    pool::{Store, pool_type},
    record::Record,
    site::scopes,
    xml,
};
use crate::{
    clients::libvirt::{Description, Kind, Object},
    owner::Mark,
    types::{Cidr, DnsName, MacAddress, Quantity},
    wait::Deadline,
};

/// What a hypervisor holds for a site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundSite {
    /// Which hypervisor this is.
    pub identity: Identity,
    /// The network. A bridge, of which libvirt knows nothing, counts as active.
    pub network: Presence,
    /// The pool.
    pub pool: Presence,
    /// The subnet in which the network gives leases.
    pub subnet: Option<Cidr>,
    /// The gateway, others' fixed leases, and the leases of others' running domains.
    pub taken_addresses: BTreeSet<Ipv4Addr>,
    /// Every domain with the owner's id, and any other that has one of the names asked for.
    pub vms: BTreeMap<DnsName, FoundVm>,
    /// The VMs that have a root disk but no domain. It is empty when the pool cannot be read.
    pub orphan_disks: BTreeSet<DnsName>,
    /// The VMs whose fixed lease is gone from the network. [`Site::ensure`] puts it back.
    pub missing_leases: BTreeSet<DnsName>,
}

/// The state of a site's network or pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    /// There is none of that name.
    Absent,
    /// It is stopped.
    Inactive,
    /// It is ready for use.
    Active,
    /// One with our name is somebody else's, who may have marked it.
    Foreign(Option<Mark>),
}

/// A domain on the hypervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundVm {
    /// Its name.
    pub name: DnsName,
    /// Its mark, which is ours only if the id is. A domain that Slipway did not make has none.
    pub mark: Option<Mark>,
    /// Whether it runs.
    pub power: Power,
    /// Its size as defined, with the real capacity of each disk. That is zero for a disk that cannot be read.
    pub shape: Shape,
    /// Whether it runs with other processors, memory or extra disks than it is defined with.
    pub restart_pending: bool,
    /// False only when the pool was read, and the root disk is not in it.
    pub disk_present: bool,
    /// Whether it starts with the hypervisor.
    pub autostart: bool,
    /// The address that it was made with.
    pub address: Option<Ipv4Addr>,
    /// The MAC address of its first interface.
    pub mac: Option<MacAddress>,
    /// The host key that it was made with.
    pub host_public_key: Option<String>,
    /// The notes that it was made with.
    pub notes: BTreeMap<String, String>,
}

/// Whether a VM runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Power {
    /// It runs.
    Running,
    /// It holds its memory, but does not run.
    Paused,
    /// It is off.
    Stopped,
}

impl Site {
    /// Looks at the site, and at the domains with these `names` whoever owns them.
    ///
    /// It changes nothing, except that an inactive pool over a plain directory is started for as long as it takes to
    /// list it. A pool that is undefined or would have to be mounted cannot be read until [`Site::ensure`] has run.
    pub async fn observe(&self, names: &BTreeSet<DnsName>, deadline: &Deadline) -> Result<FoundSite> {
        let is_wanted =
            |domain: &Object| self.names().owns(domain) || names.iter().any(|it| it.as_str() == domain.name);
        let (identity, network, (pool, store), domains) = tokio::try_join!(
            self.identity(deadline),
            self.find_network(deadline),
            self.observe_pool(deadline),
            self.domains(is_wanted, deadline),
        )?;
        let vms = try_join_all(domains.iter().map(|domain| self.observe_vm(domain, store.as_ref(), deadline))).await?;
        let mut found = FoundSite {
            identity,
            network: self.network_presence(network.as_ref())?,
            pool,
            subnet: None,
            taken_addresses: BTreeSet::new(),
            vms: vms.into_iter().flatten().map(|vm| (vm.name.clone(), vm)).collect(),
            orphan_disks: store.map(|store| self.orphan_disks(&store, &domains)).unwrap_or_default(),
            missing_leases: BTreeSet::new(),
        };
        if let Some(network) = network.filter(|network| !self.is_foreign_network(network)) {
            let layout = Layout::of(&network)?;
            found.subnet = layout.subnet();
            found.taken_addresses = self.taken_addresses(&layout, &domains, deadline).await?;
            found.missing_leases = self.missing_leases(&network, &domains)?;
        }
        Ok(found)
    }

    pub(super) async fn identity(&self, deadline: &Deadline) -> Result<Identity> {
        let (host, networks, pools) = tokio::try_join!(
            self.libvirt.host(deadline),
            self.libvirt.list(Kind::Network, deadline),
            self.libvirt.list(Kind::Pool, deadline),
        )?;
        let networks = networks.into_iter().filter(|it| it.name == "default" || self.network_name() == Some(&it.name));
        let pools = pools.into_iter().filter(|it| it.name == "default" || self.pool_name() == it.name);
        Ok(Identity {
            uuid: xml::read("the hypervisor", &host.capabilities, |capabilities| capabilities.get("host/uuid"))?,
            hostname: host.hostname,
            session: host.uri.split('?').next().is_some_and(|path| path.ends_with("/session")),
            landmarks: networks.chain(pools).map(|object| object.uuid).collect(),
        })
    }

    fn network_presence(&self, network: Option<&Description>) -> Result<Presence> {
        Ok(match network {
            None if matches!(self.network, Network::Bridge { .. }) => Presence::Active,
            None => Presence::Absent,
            Some(it) if self.is_foreign_network(it) => Presence::Foreign(Record::of(it)?.map(|record| record.mark)),
            Some(it) if it.live.is_some() => Presence::Active,
            Some(_) => Presence::Inactive,
        })
    }

    async fn observe_pool(&self, deadline: &Deadline) -> Result<(Presence, Option<Store>)> {
        let Some(pool) = self.find_pool(deadline).await? else { return Ok((Presence::Absent, None)) };
        if self.is_foreign_pool(&pool) {
            return Ok((Presence::Foreign(self.pool_record(&pool, deadline).await?.map(|record| record.mark)), None));
        }
        let store = if pool.live.is_some() || pool_type(&pool)? == "dir" {
            unless_refused(Store::list(&self.libvirt, &pool.object, &self.names().volume_infix(), deadline).await)?
        } else {
            None
        };
        Ok((if pool.live.is_some() && store.is_some() { Presence::Active } else { Presence::Inactive }, store))
    }

    async fn observe_vm(&self, domain: &Domain, store: Option<&Store>, deadline: &Deadline) -> Result<Option<FoundVm>> {
        let Ok(name) = domain.name().parse::<DnsName>() else { return Ok(None) };
        let (names, defined) = (self.names(), &domain.defined);
        let mut shape = Shape {
            vcpus: defined.vcpus,
            memory: defined.memory,
            disk: Quantity::default(),
            extra_disks: BTreeMap::new(),
        };
        let root = defined.disk(names, Role::Root);
        if let Some(disk) = root.or(defined.disks.first()) {
            shape.disk = self.capacity(domain, disk, store, deadline).await?;
        }
        for (name, disk) in defined.extra_disks(names).collect::<Vec<_>>() {
            shape.extra_disks.insert(name.to_owned(), self.capacity(domain, disk, store, deadline).await?);
        }
        // A domain that does not use our root volume is somebody else's, or had its disk moved.
        let disk_is_gone =
            root.is_some() && store.is_some_and(|store| store.get(&names.volume(&name, Role::Root)).is_none());
        let essentials = |it: &Hardware| {
            (it.vcpus, it.most_memory, it.extra_disks(names).map(|(name, _)| name.to_owned()).collect::<BTreeSet<_>>())
        };
        let vm = domain.vm();
        Ok(Some(FoundVm {
            name,
            mark: domain.record.as_ref().map(|record| record.mark.clone()),
            power: domain.power(),
            shape,
            restart_pending: domain.live.as_ref().is_some_and(|live| essentials(live) != essentials(defined)),
            disk_present: !disk_is_gone,
            autostart: domain.description.autostart,
            address: vm.map(|vm| vm.address),
            mac: defined.interfaces.first().and_then(|interface| interface.mac),
            host_public_key: vm.map(|vm| vm.host_key.clone()),
            notes: vm.map(|vm| vm.notes.clone()).unwrap_or_default(),
        }))
    }

    fn orphan_disks(&self, store: &Store, domains: &[Domain]) -> BTreeSet<DnsName> {
        (store.volumes.iter())
            .filter_map(|volume| self.names().parse_volume(&volume.name))
            .filter(|(vm, role)| *role == Role::Root && !self.has_domain(domains, vm))
            .filter_map(|(vm, _)| vm.parse().ok())
            .collect()
    }

    async fn taken_addresses(
        &self,
        layout: &Layout,
        domains: &[Domain],
        deadline: &Deadline,
    ) -> Result<BTreeSet<Ipv4Addr>> {
        let mut taken: BTreeSet<_> = layout.gateways.iter().map(|gateway| gateway.addr()).collect();
        taken.extend(layout.reservations.iter().filter(|it| !self.owns_reservation(it)).map(|it| it.address));
        // Our own network has no dynamic range.
        if matches!(self.network, Network::Existing { .. }) {
            let leases = self.libvirt.leases(deadline).await?.into_iter();
            let others = leases.filter(|lease| !self.has_domain(domains, &lease.domain)).map(|lease| lease.address);
            taken.extend(others.filter(|address| layout.subnet().is_some_and(|subnet| subnet.contains(*address))));
        }
        Ok(taken)
    }

    fn missing_leases(&self, network: &Description, domains: &[Domain]) -> Result<BTreeSet<DnsName>> {
        let layouts = scopes(network).into_iter().map(|(_, xml)| Layout::read(&network.object, xml));
        let layouts = layouts.collect::<Result<Vec<_>>>()?;
        let lacks_lease = |domain: &&Domain| {
            let wanted = domain.vm().filter(|vm| vm.leased).map(|vm| self.reservation(domain.name(), vm.address));
            wanted.is_some_and(|wanted| layouts.iter().any(|layout| !layout.reservations.contains(&wanted)))
        };
        Ok(domains
            .iter()
            .filter(|it| self.owns(it))
            .filter(lacks_lease)
            .filter_map(|it| it.name().parse().ok())
            .collect())
    }

    fn has_domain(&self, domains: &[Domain], name: &str) -> bool {
        domains.iter().any(|domain| domain.name() == name && self.owns(domain))
    }
}
