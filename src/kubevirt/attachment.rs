//! A NetworkAttachmentDefinition: a secondary network that VMs and pods can join.

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Error, Labels, make, number, parsed, tracked};
use crate::{
    clients::kubernetes::{Key, Kind, Objects},
    json::{carry_over, compact, strings, text},
    owner::Mark,
    types::choice,
};

/// The kind.
pub const KIND: Kind = Kind::new("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "network-attachment-definitions");

choice!(
    /// What carries a network's traffic.
    Topology { Layer2 = "layer2", Localnet = "localnet", Bridge = "bridge" }
);

/// An attachment.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    /// Its address.
    pub key: Key,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// Its CNI configuration.
    pub config: Config,
}

/// A CNI configuration.
#[derive(Clone, Debug, PartialEq)]
pub enum Config {
    /// One of the usual ones.
    Typed(Network),
    /// Any other.
    Raw(Value),
    /// The object holds no JSON.
    Missing,
}

/// One of the usual networks.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// Its kind.
    pub topology: Topology,
    /// Its name in the whole cluster, if not one made of the attachment's namespace and name.
    pub name: Option<String>,
    /// Where OVN takes addresses from.
    pub subnets: Vec<IpNet>,
    /// What it leaves out of those.
    pub excluded_subnets: Vec<IpNet>,
    /// Whether a VM keeps its address.
    pub has_persistent_ips: bool,
    /// The MTU.
    pub mtu: Option<u16>,
    /// The VLAN.
    pub vlan: Option<u16>,
    /// The bridge mapping of a localnet.
    pub physical_network: Option<String>,
    /// The Linux bridge on the nodes.
    pub bridge: Option<String>,
}

/// How an interface names the attachment.
pub fn reference(key: &Key) -> String {
    format!("{}/{}", key.namespace.as_deref().unwrap_or_default(), key.name)
}

/// A namespace has no dots, so no two attachments get the same.
fn usual_name(key: &Key) -> String {
    reference(key).replace('/', ".")
}

impl Network {
    fn config(&self, key: &Key) -> Value {
        let name = self.name.clone().unwrap_or_else(|| usual_name(key));
        let joined = |subnets: &[IpNet]| {
            (!subnets.is_empty()).then(|| subnets.iter().map(IpNet::to_string).collect::<Vec<_>>().join(","))
        };
        compact(match self.topology {
            Topology::Bridge => json!({
                "cniVersion": "0.3.1", "name": name, "type": "bridge",
                "bridge": self.bridge, "vlan": self.vlan, "mtu": self.mtu,
            }),
            topology => json!({
                "cniVersion": "0.3.1", "name": name, "type": "ovn-k8s-cni-overlay",
                "topology": topology, "netAttachDefName": reference(key),
                "subnets": joined(&self.subnets), "excludeSubnets": joined(&self.excluded_subnets),
                "allowPersistentIPs": self.has_persistent_ips.then_some(true), "mtu": self.mtu,
                "vlanID": self.vlan, "physicalNetworkName": self.physical_network,
            }),
        })
    }

    /// The network that gives exactly this configuration, if there is one.
    fn recognise(config: &Value, key: &Key) -> Option<Self> {
        let subnets = |name| text(config, name).split(',').filter_map(|subnet| subnet.parse().ok()).collect();
        let network = Self {
            topology: parsed(&config["topology"]).or_else(|| parsed(&config["type"]))?,
            name: parsed(&config["name"]).filter(|name| *name != usual_name(key)),
            subnets: subnets("/subnets"),
            excluded_subnets: subnets("/excludeSubnets"),
            has_persistent_ips: config["allowPersistentIPs"] == true,
            mtu: number(&config["mtu"]),
            vlan: number(&config["vlanID"]).or_else(|| number(&config["vlan"])),
            physical_network: parsed(&config["physicalNetworkName"]),
            bridge: parsed(&config["bridge"]),
        };
        (network.config(key) == *config).then_some(network)
    }
}

impl Attachment {
    /// What an object says, without its labels and annotations.
    pub fn of(key: Key, found: &Value) -> Self {
        let config = match serde_json::from_str(text(found, "/spec/config")) {
            Ok(config @ Value::Object(_)) => {
                Network::recognise(&config, &key).map_or(Config::Raw(config), Config::Typed)
            }
            _ => Config::Missing,
        };
        Self { key, labels: Labels::new(), annotations: Labels::new(), config }
    }

    /// The configuration that the object is to hold.
    pub fn config(&self) -> Option<Value> {
        match &self.config {
            Config::Typed(network) => Some(network.config(&self.key)),
            Config::Raw(config) => Some(config.clone()),
            Config::Missing => None,
        }
    }

    /// This attachment, with whatever `found` has in its place.
    pub fn seen(&self, found: &Value) -> Self {
        let actual = Self::of(self.key.clone(), found);
        Self {
            labels: tracked(&self.labels, &strings(&found["metadata"]["labels"])),
            annotations: tracked(&self.annotations, &strings(&found["metadata"]["annotations"])),
            config: if actual.config() == self.config() { self.config.clone() } else { actual.config.clone() },
            ..actual
        }
    }

    /// The object.
    pub fn document(&self) -> Value {
        compact(json!({
            "metadata": { "labels": self.labels, "annotations": self.annotations },
            "spec": { "config": self.config().map(|config| config.to_string()) },
        }))
    }

    /// Makes it.
    pub async fn create(&self, objects: &Objects, mark: &Mark) -> Result<(), Error> {
        tracing::info!("creating {}", self.key);
        make(objects, &self.key, self.document(), mark, "Multus").await.map(drop)
    }

    /// Changes in `found` what differs from `prior`.
    pub fn revise(&self, found: &mut Value, prior: &Self) {
        carry_over(found, &prior.document(), &self.document());
    }
}
