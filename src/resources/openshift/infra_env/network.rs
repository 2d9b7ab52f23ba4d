//! The `static_network` argument.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{
    openshift::{Layout, Link, StaticNetwork},
    plugin::{Attr, Attributes, Diagnostics, Path},
    resources::{
        arguments::invalid,
        openshift::{items, listed, repeated, scalars::InterfaceName},
        scalars::YamlObject,
    },
    types::MacAddress,
};

/// The network of one host, which picks this entry by a MAC address.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct HostNetwork {
    /// Its Ethernet interfaces.
    #[attribute(required)]
    interfaces: Attr<Vec<Interface>>,
    /// Its name servers, besides those that DHCP gives.
    #[attribute(optional)]
    dns_servers: Attr<Vec<IpAddr>>,
    /// An nmstate document, for bonds, VLANs and the like. `interfaces` then has only names and MAC addresses.
    #[attribute(optional)]
    nmstate: Attr<YamlObject>,
}

/// An Ethernet interface.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Interface {
    /// Its name. With `mac`, any name will do.
    #[attribute(required)]
    name: Attr<InterfaceName>,
    /// Its MAC address. At least one interface of each host needs it.
    #[attribute(optional)]
    mac: Attr<MacAddress>,
    /// Its addresses with their prefix lengths, such as `10.10.10.10/24`. Without any it uses DHCP.
    #[attribute(optional)]
    addresses: Attr<Vec<IpNet>>,
    /// The next hop of a default route.
    #[attribute(optional)]
    gateway: Attr<IpAddr>,
    /// That route's metric.
    #[attribute(optional)]
    metric: Attr<u32>,
    /// The largest packet.
    #[attribute(optional)]
    mtu: Attr<u16>,
}

impl Interface {
    fn link(&self) -> Link {
        Link {
            name: self.name.spelled().unwrap_or_default(),
            addresses: items(&self.addresses).collect(),
            gateway: self.gateway.cloned(),
            metric: self.metric.cloned(),
            mtu: self.mtu.cloned(),
        }
    }

    fn problem(&self, has_nmstate: bool) -> Option<(&'static str, &'static str)> {
        let link = self.link();
        let is_reachable = |gateway: IpAddr| {
            let is_link_local = matches!(gateway, IpAddr::V6(address) if address.is_unicast_link_local());
            is_link_local || link.addresses.iter().any(|network| network.contains(&gateway))
        };
        if has_nmstate && link != (Link { name: link.name.clone(), ..Link::default() }) {
            Some(("name", "With nmstate, an interface has only a name and a MAC address."))
        } else if !self.addresses.is_unknown() && link.gateway.is_some_and(|gateway| !is_reachable(gateway)) {
            Some(("gateway", "It is in none of the networks of `addresses`."))
        } else {
            (link.metric.is_some() && self.gateway.is_null())
                .then_some(("metric", "There is no gateway that it could be for."))
        }
    }
}

impl HostNetwork {
    pub fn validate(hosts: &[Self], diagnostics: &mut Diagnostics) {
        let root = Path::root("static_network");
        let interfaces = || hosts.iter().flat_map(|host| items(&host.interfaces));
        let mac = repeated(interfaces().filter_map(|it| it.mac.into_known())).map(|mac| mac.to_string());
        let address =
            repeated(interfaces().flat_map(|it| items(&it.addresses)).map(|it| it.addr())).map(|it| it.to_string());
        diagnostics.extend(
            mac.into_iter().chain(address).map(|twice| invalid(root.clone(), format!("It has {twice} twice."))),
        );

        for (index, host) in hosts.iter().enumerate() {
            let (at, Some(interfaces)) = (root.index(index).attribute("interfaces"), host.interfaces.known()) else {
                continue;
            };
            if interfaces.iter().all(|interface| interface.mac.is_null()) {
                diagnostics.push(invalid(at.clone(), "One of them needs a mac, by which the host finds this entry."));
            }
            if let Some(name) = repeated(interfaces.iter().filter_map(|interface| interface.name.known())) {
                diagnostics.push(invalid(at.clone(), format!("It has {name} twice.")));
            }
            if host.nmstate.is_known() && host.dns_servers.is_known() {
                diagnostics.push(invalid(root.index(index).attribute("dns_servers"), "Put them into nmstate."));
            }
            for (index, interface) in interfaces.iter().enumerate() {
                let problem = interface.problem(host.nmstate.is_known());
                diagnostics.extend(problem.map(|(name, detail)| invalid(at.index(index).attribute(name), detail)));
            }
        }
    }

    pub fn parsed(&self) -> StaticNetwork {
        let links = items(&self.interfaces).map(|interface| interface.link()).collect();
        let layout = Layout { links, dns_servers: items(&self.dns_servers).collect() };
        let named = |interface: Interface| Some((interface.name.into_known()?.0, interface.mac.into_known()?));
        StaticNetwork {
            macs: items(&self.interfaces).filter_map(named).collect(),
            nmstate: self.nmstate.cloned().map_or_else(|| layout.nmstate(), |document| document.0),
        }
    }

    /// The argument that says what was found. The service reorders the hosts, so those that are unchanged keep their place.
    pub fn observing(stored: &Attr<Vec<Self>>, mut found: Vec<StaticNetwork>) -> Attr<Vec<Self>> {
        let mut hosts = Vec::new();
        for host in items(stored) {
            let asked = host.parsed();
            if let Some(position) = found.iter().position(|it| it.macs == asked.macs) {
                let actual = found.remove(position);
                hosts.push(if actual == asked { host } else { Self::of(actual) });
            }
        }
        hosts.extend(found.into_iter().map(Self::of));
        listed(stored, hosts)
    }

    fn of(StaticNetwork { macs, nmstate }: StaticNetwork) -> Self {
        let interface = |link: Link| Interface {
            mac: Attr::from_option(macs.get(&link.name).copied()),
            name: InterfaceName(link.name).into(),
            addresses: Attr::unless_empty(link.addresses),
            gateway: Attr::from_option(link.gateway),
            metric: Attr::from_option(link.metric),
            mtu: Attr::from_option(link.mtu),
        };
        let named = || macs.keys().map(|name| Link { name: name.clone(), ..Link::default() }).collect();
        let (layout, nmstate) = match Layout::behind(&nmstate) {
            Some(layout) => (layout, Attr::Null),
            None => (Layout { links: named(), dns_servers: Vec::new() }, YamlObject(nmstate).into()),
        };
        let interfaces: Vec<_> = layout.links.into_iter().map(interface).collect();
        Self { interfaces: interfaces.into(), dns_servers: Attr::unless_empty(layout.dns_servers), nmstate }
    }
}
