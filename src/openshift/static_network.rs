//! The network settings that a host picks from the ISO by its MAC addresses.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::{
    clients::assisted::{HostNetwork, NamedMac},
    json::items,
    types::MacAddress,
};

/// The network of one host, as the service keeps it.
#[derive(Clone, Debug, PartialEq)]
pub struct StaticNetwork {
    /// The interfaces that the document names, with their addresses.
    pub macs: BTreeMap<String, MacAddress>,
    /// An nmstate document.
    pub nmstate: Value,
}

/// The usual case, from which an nmstate document is made.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The Ethernet interfaces.
    pub links: Vec<Link>,
    /// The name servers, besides those that DHCP gives.
    pub dns_servers: Vec<IpAddr>,
}

/// An Ethernet interface.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    /// Its name.
    pub name: String,
    /// Its addresses. Without any, it uses DHCP.
    pub addresses: Vec<IpNet>,
    /// The next hop of a default route.
    pub gateway: Option<IpAddr>,
    /// That route's metric.
    pub metric: Option<u32>,
    /// The largest packet.
    pub mtu: Option<u16>,
}

impl StaticNetwork {
    /// What the service holds. A document that cannot be read equals no other.
    pub(super) fn of(stored: &HostNetwork) -> Self {
        let named = |entry: &NamedMac| Some((entry.logical_nic_name.clone(), entry.mac_address.parse().ok()?));
        Self {
            macs: stored.mac_interface_map.iter().filter_map(named).collect(),
            nmstate: serde_saphyr::from_str(&stored.network_yaml).unwrap_or_else(|_| json!({})),
        }
    }

    pub(super) fn stored(&self) -> HostNetwork {
        let named = |(name, mac): (&String, &MacAddress)| NamedMac {
            mac_address: mac.to_string(),
            logical_nic_name: name.clone(),
        };
        HostNetwork {
            network_yaml: serde_saphyr::to_string(&self.nmstate).expect("JSON can be written as YAML"),
            mac_interface_map: self.macs.iter().map(named).collect(),
        }
    }
}

impl Layout {
    /// The nmstate document.
    pub fn nmstate(&self) -> Value {
        let mut document = json!({ "interfaces": self.links.iter().map(Link::interface).collect::<Value>() });
        let routes: Vec<_> = self.links.iter().filter_map(Link::route).collect();
        if !routes.is_empty() {
            document["routes"] = json!({ "config": routes });
        }
        if !self.dns_servers.is_empty() {
            document["dns-resolver"] = json!({ "config": { "server": self.dns_servers } });
        }
        document
    }

    /// The layout that gives exactly this document, if there is one.
    pub fn behind(nmstate: &Value) -> Option<Self> {
        let link = |interface: &Value| {
            let mut routes = items(nmstate, "/routes/config").iter();
            let route = routes.find(|route| route["next-hop-interface"] == interface["name"]).unwrap_or(&Value::Null);
            let address = |entry: &Value| format!("{}/{}", entry["ip"].as_str()?, entry["prefix-length"]).parse().ok();
            let addresses = ["ipv4", "ipv6"].into_iter().flat_map(|family| items(&interface[family], "/address"));
            Some(Link {
                name: interface["name"].as_str()?.to_owned(),
                addresses: addresses.filter_map(address).collect(),
                gateway: serde_json::from_value(route["next-hop-address"].clone()).ok()?,
                metric: serde_json::from_value(route["metric"].clone()).ok()?,
                mtu: serde_json::from_value(interface["mtu"].clone()).ok()?,
            })
        };
        let servers = items(nmstate, "/dns-resolver/config/server").iter();
        let layout = Self {
            links: items(nmstate, "/interfaces").iter().map(link).collect::<Option<_>>()?,
            dns_servers: servers.filter_map(|server| server.as_str()?.parse().ok()).collect(),
        };
        (layout.nmstate() == *nmstate).then_some(layout)
    }
}

impl Link {
    fn interface(&self) -> Value {
        let family = |is_v4: bool| {
            let own = self.addresses.iter().filter(|address| address.addr().is_ipv4() == is_v4);
            let own: Vec<_> = own.map(|own| json!({ "ip": own.addr(), "prefix-length": own.prefix_len() })).collect();
            match (own.is_empty(), is_v4 && self.addresses.is_empty()) {
                (_, true) => json!({ "enabled": true, "dhcp": true }),
                (true, false) => json!({ "enabled": false }),
                (false, false) => json!({ "enabled": true, "dhcp": false, "address": own }),
            }
        };
        let mut interface = json!({ "name": self.name, "type": "ethernet", "state": "up", "ipv4": family(true), "ipv6": family(false) });
        if let Some(mtu) = self.mtu {
            interface["mtu"] = mtu.into();
        }
        interface
    }

    fn route(&self) -> Option<Value> {
        let everywhere = if self.gateway?.is_ipv4() { "0.0.0.0/0" } else { "::/0" };
        let mut route =
            json!({ "destination": everywhere, "next-hop-address": self.gateway, "next-hop-interface": self.name });
        if let Some(metric) = self.metric {
            route["metric"] = metric.into();
        }
        Some(route)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENT: &str = "
        interfaces:
          - {name: enp1s0, type: ethernet, state: up, ipv4: {enabled: true, dhcp: true}, ipv6: {enabled: false}}
          - name: enp2s0
            type: ethernet
            state: up
            mtu: 1400
            ipv4: {enabled: true, dhcp: false, address: [{ip: 10.0.0.10, prefix-length: 24}]}
            ipv6: {enabled: false}
        routes:
          config: [{destination: 0.0.0.0/0, next-hop-address: 10.0.0.1, next-hop-interface: enp2s0, metric: 200}]
        dns-resolver: {config: {server: [10.0.0.2]}}";

    #[test]
    fn typed_addresses_and_their_nmstate_document_lead_to_each_other() {
        let fixed = Link {
            name: "enp2s0".into(),
            addresses: vec!["10.0.0.10/24".parse().unwrap()],
            gateway: "10.0.0.1".parse().ok(),
            metric: Some(200),
            mtu: Some(1400),
        };
        let links = vec![Link { name: "enp1s0".into(), ..Link::default() }, fixed];
        let layout = Layout { links, dns_servers: vec!["10.0.0.2".parse().unwrap()] };
        let mut document: Value = serde_saphyr::from_str(DOCUMENT).unwrap();
        assert_eq!(layout.nmstate(), document);
        assert_eq!(Layout::behind(&document), Some(layout));

        document["interfaces"][1]["type"] = "bond".into();
        assert_eq!(Layout::behind(&document), None);
    }
}
