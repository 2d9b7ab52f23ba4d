//! What users can set on a cluster and on its ISO, and the fields of the API that stand for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    str::FromStr,
};

use ipnet::IpNet;
use serde_json::{Map, Value, json};

use super::StaticNetwork;
use crate::{
    clients::{
        assisted::{Cluster, InfraEnv, Network, Vip},
        ssh::PublicKey,
    },
    types::{MacAddress, ProxyUrl},
};

/// What a cluster and an ISO both need to know of the site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surroundings {
    /// The way out.
    pub proxy: Proxy,
    /// Time servers. With none, the service's own choice stands.
    pub ntp_servers: Vec<String>,
    /// Who may log in as `core`.
    pub ssh_keys: Vec<PublicKey>,
}

/// A proxy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proxy {
    /// For plain HTTP.
    pub http: Option<ProxyUrl>,
    /// For HTTPS.
    pub https: Option<ProxyUrl>,
    /// What is reached directly.
    pub no_proxy: Vec<String>,
}

/// A network of pods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodNetwork {
    /// All of it.
    pub cidr: IpNet,
    /// The prefix of each node's share.
    pub host_prefix: u8,
}

/// What can be changed of a cluster until its installation begins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterSettings {
    /// The first label of its DNS names.
    pub name: String,
    /// The rest of them.
    pub base_domain: String,
    /// How many control planes it has.
    pub control_planes: u8,
    /// Whether they run workloads too.
    pub schedulable_control_plane: bool,
    /// Whether load balancers and DNS are the user's job. They always are for a single node.
    pub user_managed_networking: bool,
    /// The networks of the nodes. With none, the service works them out.
    pub machine_networks: Vec<IpNet>,
    /// The networks of pods.
    pub cluster_networks: Vec<PodNetwork>,
    /// The networks of services.
    pub service_networks: Vec<IpNet>,
    /// The floating addresses of the API.
    pub api_vips: Vec<IpAddr>,
    /// The floating addresses of the ingress.
    pub ingress_vips: Vec<IpAddr>,
    /// The operators that were asked for, without those that they bring.
    pub operators: BTreeSet<String>,
    /// Proxy, time and logins.
    pub surroundings: Surroundings,
}

/// What can be changed of an ISO.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageSettings {
    /// `minimal-iso` or `full-iso`.
    pub image_type: String,
    /// One for each host that has any, in no order.
    pub static_networks: Vec<StaticNetwork>,
    /// Authorities to trust, in PEM form.
    pub trust_bundle: String,
    /// What is appended to the kernel's command line.
    pub kernel_arguments: Vec<String>,
    /// Proxy, time and logins.
    pub surroundings: Surroundings,
}

impl Surroundings {
    fn of([http, https, no_proxy]: [&str; 3], ntp_servers: &str, ssh_keys: &str) -> Self {
        let proxy = Proxy { http: http.parse().ok(), https: https.parse().ok(), no_proxy: split(no_proxy, ',') };
        Self { proxy, ntp_servers: split(ntp_servers, ','), ssh_keys: split(ssh_keys, '\n') }
    }

    fn proxy_fields(&self) -> Value {
        let url = |url: &Option<ProxyUrl>| url.as_ref().map_or("", ProxyUrl::expose).to_owned();
        let Proxy { http, https, no_proxy } = &self.proxy;
        json!({ "http_proxy": url(http), "https_proxy": url(https), "no_proxy": no_proxy.join(",") })
    }

    fn keys(&self) -> String {
        self.ssh_keys.iter().map(PublicKey::to_string).collect::<Vec<_>>().join("\n")
    }
}

impl ClusterSettings {
    /// What the service holds.
    pub fn of(cluster: &Cluster) -> Self {
        let cidrs = |networks: &[Network]| networks.iter().filter_map(|network| network.cidr.parse().ok()).collect();
        let addresses = |vips: &[Vip]| vips.iter().filter_map(|vip| vip.ip.parse().ok()).collect();
        let pods =
            |network: &Network| Some(PodNetwork { cidr: network.cidr.parse().ok()?, host_prefix: network.host_prefix });
        let asked_for =
            cluster.monitored_operators.iter().filter(|it| it.operator_type == "olm" && !it.dependency_only);
        let proxy = [&cluster.http_proxy, &cluster.https_proxy, &cluster.no_proxy].map(String::as_str);
        Self {
            name: cluster.name.clone(),
            base_domain: cluster.base_dns_domain.clone(),
            control_planes: match (cluster.control_plane_count, cluster.high_availability_mode.as_str()) {
                (_, "None") => 1,
                (0, _) => 3,
                (count, _) => count,
            },
            schedulable_control_plane: cluster.schedulable_masters,
            user_managed_networking: cluster.user_managed_networking,
            machine_networks: cidrs(&cluster.machine_networks),
            cluster_networks: cluster.cluster_networks.iter().filter_map(pods).collect(),
            service_networks: cidrs(&cluster.service_networks),
            api_vips: addresses(&cluster.api_vips),
            ingress_vips: addresses(&cluster.ingress_vips),
            operators: asked_for.map(|operator| operator.name.clone()).collect(),
            surroundings: Surroundings::of(proxy, &cluster.additional_ntp_source, &cluster.ssh_public_key),
        }
    }

    /// With `asked` in the place of what the service decides by itself, so that this is never a difference.
    pub fn as_far_as_asked(mut self, asked: &Self) -> Self {
        if asked.machine_networks.is_empty() || asked.service_owns_machine_networks() {
            self.machine_networks.clone_from(&asked.machine_networks);
        }
        if asked.surroundings.ntp_servers.is_empty() {
            self.surroundings.ntp_servers.clear();
        }
        self
    }

    /// With VIPs of one family, the service keeps recomputing the machine network, and refuses to be told it again.
    fn service_owns_machine_networks(&self) -> bool {
        !self.api_vips.is_empty() && self.machine_networks.len() < 2
    }

    fn fields(&self) -> Map<String, Value> {
        let cidrs = |networks: &[IpNet]| networks.iter().map(|cidr| json!({ "cidr": cidr })).collect::<Value>();
        let vips = |addresses: &[IpAddr]| addresses.iter().map(|ip| json!({ "ip": ip })).collect::<Value>();
        let pods =
            self.cluster_networks.iter().map(|pods| json!({ "cidr": pods.cidr, "host_prefix": pods.host_prefix }));
        let mut fields = object(json!({
            "name": self.name,
            "base_dns_domain": self.base_domain,
            "control_plane_count": self.control_planes,
            "schedulable_masters": self.schedulable_control_plane,
            "user_managed_networking": self.user_managed_networking,
            "machine_networks": cidrs(&self.machine_networks),
            "cluster_networks": pods.collect::<Value>(),
            "service_networks": cidrs(&self.service_networks),
            "api_vips": vips(&self.api_vips),
            "ingress_vips": vips(&self.ingress_vips),
            "olm_operators": self.operators.iter().map(|name| json!({ "name": name })).collect::<Value>(),
            "additional_ntp_source": self.surroundings.ntp_servers.join(","),
            "ssh_public_key": self.surroundings.keys(),
        }));
        fields.extend(object(self.surroundings.proxy_fields()));
        fields
    }

    /// The fields of a new cluster.
    pub(super) fn initial(&self) -> Map<String, Value> {
        let mut fields = without_empty(self.fields());
        // Older services know only the mode, and refuse the count.
        if matches!(self.control_planes, 1 | 3) {
            fields.remove("control_plane_count");
        }
        fields.insert("high_availability_mode".into(), if self.control_planes == 1 { "None" } else { "Full" }.into());
        fields
    }

    /// The fields that turn `actual` into this. Sending more can fail: VIPs are refused until a host is in their network.
    pub(super) fn changes(&self, actual: &Self) -> Map<String, Value> {
        let (wanted, mut changes) = (self.fields(), differing(self.fields(), &actual.fields()));
        if self.service_owns_machine_networks() {
            changes.remove("machine_networks");
            // New VIPs would be checked against the old network. An empty list has the service look again.
            if changes.contains_key("api_vips") || changes.contains_key("ingress_vips") {
                changes.insert("machine_networks".into(), json!([]));
            }
        } else if changes.contains_key("user_managed_networking") {
            // The service empties them when the mode changes.
            changes.insert("machine_networks".into(), wanted["machine_networks"].clone());
        }
        // The service checks each of these against its partner in the same request.
        for partners in [&["api_vips", "ingress_vips"][..], &["http_proxy", "https_proxy", "no_proxy"]] {
            if partners.iter().any(|name| changes.contains_key(*name)) {
                changes.extend(partners.iter().map(|name| ((*name).to_owned(), wanted[*name].clone())));
            }
        }
        changes
    }
}

impl ImageSettings {
    /// What the service holds.
    pub fn of(infra_env: &InfraEnv) -> Self {
        let proxy = &infra_env.proxy;
        let proxy = [&proxy.http_proxy, &proxy.https_proxy, &proxy.no_proxy].map(String::as_str);
        Self {
            image_type: infra_env.image_type.clone(),
            static_networks: infra_env.static_network_config.iter().map(StaticNetwork::of).collect(),
            trust_bundle: infra_env.additional_trust_bundle.trim().to_owned(),
            kernel_arguments: infra_env.kernel_arguments.iter().map(|argument| argument.value.clone()).collect(),
            surroundings: Surroundings::of(proxy, &infra_env.additional_ntp_sources, &infra_env.ssh_authorized_key),
        }
    }

    /// Without what the service chose by itself, and without keys that it offers no way to remove.
    pub fn as_far_as_asked(mut self, asked: &Self) -> Self {
        let (own, asked) = (&mut self.surroundings, &asked.surroundings);
        own.ntp_servers.retain(|_| !asked.ntp_servers.is_empty());
        own.ssh_keys.retain(|_| !asked.ssh_keys.is_empty());
        self
    }

    /// Whether it expects a host that `earlier` did not.
    pub fn has_new_host(&self, earlier: &Self) -> bool {
        let known: BTreeSet<&MacAddress> = earlier.static_networks.iter().flat_map(|host| host.macs.values()).collect();
        self.static_networks.iter().any(|host| host.macs.values().all(|mac| !known.contains(mac)))
    }

    fn fields(&self) -> Map<String, Value> {
        // The service sorts the hosts in its own way.
        let hosts: BTreeMap<_, _> = self.static_networks.iter().map(|host| (&host.macs, host.stored())).collect();
        let arguments = self.kernel_arguments.iter().map(|value| json!({ "operation": "append", "value": value }));
        object(json!({
            "image_type": self.image_type,
            "static_network_config": hosts.values().collect::<Vec<_>>(),
            "additional_trust_bundle": self.trust_bundle,
            "kernel_arguments": arguments.collect::<Value>(),
            "proxy": self.surroundings.proxy_fields(),
            "additional_ntp_sources": self.surroundings.ntp_servers.join(","),
            "ssh_authorized_key": self.surroundings.keys(),
        }))
    }

    /// The fields of a new infra-env.
    pub(super) fn initial(&self) -> Map<String, Value> {
        without_empty(differing(self.fields(), &Self::default().fields()))
    }

    /// The fields that turn `actual` into this.
    pub(super) fn changes(&self, actual: &Self) -> Map<String, Value> {
        differing(self.fields(), &actual.fields())
    }
}

fn split<T: FromStr>(text: &str, separator: char) -> Vec<T> {
    text.split(separator).map(str::trim).filter(|item| !item.is_empty()).filter_map(|item| item.parse().ok()).collect()
}

fn object(value: Value) -> Map<String, Value> {
    serde_json::from_value(value).expect("it is written as an object")
}

fn without_empty(mut fields: Map<String, Value>) -> Map<String, Value> {
    fields.retain(|_, value| *value != json!("") && *value != json!([]));
    fields
}

fn differing(mut wanted: Map<String, Value>, actual: &Map<String, Value>) -> Map<String, Value> {
    wanted.retain(|name, value| actual.get(name) != Some(value));
    wanted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compact() -> ClusterSettings {
        ClusterSettings {
            control_planes: 3,
            machine_networks: vec!["10.0.0.0/24".parse().unwrap()],
            api_vips: vec!["10.0.0.100".parse().unwrap()],
            ingress_vips: vec!["10.0.0.101".parse().unwrap()],
            ..ClusterSettings::default()
        }
    }

    #[test]
    fn a_change_leaves_out_the_vips_and_the_machine_network_that_the_service_has_emptied() {
        let actual = ClusterSettings { machine_networks: Vec::new(), ..compact() };
        let wanted = ClusterSettings { schedulable_control_plane: true, ..compact() };
        assert_eq!(Value::from(wanted.changes(&actual)), json!({ "schedulable_masters": true }));
    }

    #[test]
    fn one_vip_travels_with_the_other_and_without_the_old_network() {
        let wanted = ClusterSettings { api_vips: vec!["10.0.0.9".parse().unwrap()], ..compact() };
        let expected = json!({
            "api_vips": [{ "ip": "10.0.0.9" }], "ingress_vips": [{ "ip": "10.0.0.101" }], "machine_networks": [],
        });
        assert_eq!(Value::from(wanted.changes(&compact())), expected);
    }

    #[test]
    fn the_machine_network_is_sent_again_when_the_networking_becomes_the_users() {
        let (api_vips, ingress_vips) = Default::default();
        let wanted = ClusterSettings { user_managed_networking: true, api_vips, ingress_vips, ..compact() };
        assert_eq!(wanted.changes(&compact())["machine_networks"], json!([{ "cidr": "10.0.0.0/24" }]));
    }

    #[test]
    fn the_count_of_control_planes_is_sent_only_where_the_mode_cannot_say_it() {
        let count =
            |control_planes| ClusterSettings { control_planes, ..compact() }.initial().remove("control_plane_count");
        assert_eq!([count(1), count(3), count(5)], [None, None, Some(json!(5))]);
    }
}
