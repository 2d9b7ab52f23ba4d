//! The attributes of `slipway_cni_plugin`, and what they mean to the engine.

use serde_json::json;

use crate::{
    addon::cni::{
        Cni, Plugin, Registry, Type,
        calico::{self, Dataplane, Encapsulation},
        cilium::{self, Encryption, Ipam},
        flannel::{self, Backend},
    },
    plugin::{self, Attr, Attributes, text_scalar},
    resources::{
        addon::{model::Patch, scalars::Values},
        connection::Connection,
        scalars::{is_made_of, word},
        timeouts::Timeouts,
    },
    types::{Cidr, Endpoint, Version},
};

text_scalar!(Backend, Dataplane, Encapsulation, Encryption, Ipam, Registry, Type);

word!(
    /// A network interface, or its address.
    Interface,
    "the name or address of a network interface",
    |text| is_made_of(text, ".-_:")
);

/// Installs Calico, Cilium or Flannel from upstream's own files, and waits until the nodes and CoreDNS are Ready.
///
/// It works on any cluster that has no CNI, and on one that the same apply builds. A change of `version` or of a
/// setting restarts the CNI's pods, node by node. See [CNIs and add-ons](../guides/cni-and-addons.md).
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The cluster, if not the provider's. Add-ons can take theirs from here, so that they come after the network.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// `calico`, `cilium` or `flannel`. Running pods have to be restarted after a change.
    #[attribute(required, replace, name = "type")]
    pub kind: Attr<Type>,
    /// Its release. A new installation gets Calico 3.32.1, Cilium 1.20.0 or Flannel 0.28.9, and keeps it until this is
    /// set.
    #[attribute(optional, computed, stable)]
    pub version: Attr<Version>,
    /// The IPv4 network of pods. The default is the cluster's, and any other is refused; Calico may take a part of it.
    #[attribute(optional, computed, stable)]
    pub pod_cidr: Attr<Cidr>,
    /// A registry, with any path, to use in place of the host in upstream's image names.
    #[attribute(optional)]
    pub registry: Attr<Registry>,
    /// The MTU: of pods for Calico and Flannel, and of the nodes' network for Cilium. By default the CNI finds it.
    /// Running pods keep theirs.
    #[attribute(optional)]
    pub mtu: Attr<u16>,
    /// Calico's options.
    #[attribute(optional)]
    pub calico: Attr<Calico>,
    /// Cilium's options.
    #[attribute(optional)]
    pub cilium: Attr<Cilium>,
    /// Flannel's options.
    #[attribute(optional)]
    pub flannel: Attr<Flannel>,
    /// Changes to the manifests of Flannel, or of Calico and its `Installation`, for what has no option.
    #[attribute(optional)]
    pub patches: Attr<Vec<Patch>>,
    /// Whether apply waits until the CNI has rolled out, every node is Ready and CoreDNS is available.
    #[attribute(default = true)]
    pub wait: Attr<bool>,
    /// How long operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    pub id: Attr<String>,
    /// The UID of the cluster's `kube-system`.
    #[attribute(computed, stable)]
    pub cluster_uid: Attr<String>,
    /// How many objects it has, without those that an operator makes.
    #[attribute(computed)]
    pub object_count: Attr<usize>,
    /// The objects that were deleted or edited, and whatever else the next apply will put right.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

/// Calico's options.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Calico {
    /// `VXLAN`, `VXLANCrossSubnet`, `IPIP`, `IPIPCrossSubnet` or `None`. A change can interrupt connections.
    #[attribute(default = "VXLANCrossSubnet")]
    pub encapsulation: Attr<Encapsulation>,
    /// Whether nodes speak BGP. By default they do unless the encapsulation is VXLAN, which alone works without.
    #[attribute(optional)]
    pub bgp: Attr<bool>,
    /// `Iptables`, `Nftables` or `BPF`, which does the work of kube-proxy too.
    #[attribute(default = "Iptables")]
    pub dataplane: Attr<Dataplane>,
    /// The prefix length of the address blocks that nodes get, from 20 to 32. It cannot be changed.
    #[attribute(default = 26)]
    pub block_size: Attr<u8>,
    /// Whether traffic that leaves the cluster gets its node's address.
    #[attribute(default = true)]
    pub nat_outgoing: Attr<bool>,
    /// Whether Calico's API server runs. The operator needs it to change the pool later.
    #[attribute(default = true)]
    pub api_server: Attr<bool>,
    /// Whether Goldmane collects flow logs and Whisker shows them. They need Calico 3.30.
    #[attribute(default = false)]
    pub flow_logs: Attr<bool>,
    /// Where the `BPF` dataplane reaches the Kubernetes API. The default is the cluster's control plane endpoint.
    #[attribute(optional)]
    pub api_endpoint: Attr<Endpoint>,
}

/// Cilium's options.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Cilium {
    /// `kubernetes` uses the part of `pod_cidr` that the cluster gave node; with `cluster-pool`, Cilium divides it.
    /// It cannot be changed.
    #[attribute(default = "kubernetes")]
    pub ipam: Attr<Ipam>,
    /// How many operators run. The default is two, or one if the cluster has one node at the time of the apply.
    #[attribute(optional)]
    pub operator_replicas: Attr<u8>,
    /// Whether Cilium does the work of kube-proxy, which the cluster should then be built without.
    #[attribute(default = false)]
    pub kube_proxy_replacement: Attr<bool>,
    /// Where it then reaches the Kubernetes API. The default is the cluster's control plane endpoint.
    #[attribute(optional)]
    pub api_endpoint: Attr<Endpoint>,
    /// Whether the agents record flows for Hubble.
    #[attribute(default = true)]
    pub hubble: Attr<bool>,
    /// Whether Hubble's relay runs, which gathers the flows of all nodes.
    #[attribute(default = false)]
    pub hubble_relay: Attr<bool>,
    /// Whether Hubble's web page runs, and the relay for it.
    #[attribute(default = false)]
    pub hubble_ui: Attr<bool>,
    /// `wireguard`, or `ipsec` with your key in the Secret `cilium-ipsec-keys`. The default is none.
    #[attribute(optional)]
    pub encryption: Attr<Encryption>,
    /// Values of the chart as YAML or JSON, which win over those that the other arguments give.
    #[attribute(optional)]
    pub values: Attr<Values>,
}

/// Flannel's options.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Flannel {
    /// `vxlan`, `wireguard`, or `host-gw`, which needs all nodes on one network segment. A change interrupts traffic
    /// between nodes until all have restarted.
    #[attribute(default = "vxlan")]
    pub backend: Attr<Backend>,
    /// The interface for traffic between nodes. The default is that of the default route.
    #[attribute(optional)]
    pub interface: Attr<Interface>,
}

/// An object of options, with its defaults where it is not set.
pub fn or_defaults<T: Attributes + Clone>(options: &Attr<T>) -> Attr<T> {
    if options.is_null() { plugin::defaults::<T>().into() } else { options.clone() }
}

fn unless_default<T: Attributes + PartialEq>(options: T) -> Attr<T> {
    Attr::from_option(Some(options).filter(|options| *options != plugin::defaults()))
}

impl Model {
    /// The arguments that say what is to be in the cluster.
    pub fn contents(&self) -> Self {
        let Self { version, pod_cidr, registry, mtu, patches, .. } = self.clone();
        let (calico, cilium, flannel) =
            (or_defaults(&self.calico), or_defaults(&self.cilium), or_defaults(&self.flannel));
        Self { version, pod_cidr, registry, mtu, patches, calico, cilium, flannel, ..Self::default() }
    }

    /// None if an argument is not known.
    pub fn cni(&self) -> Option<Cni> {
        let kind = self.kind.cloned()?;
        let plugin = match kind {
            Type::Calico => Plugin::Calico(or_defaults(&self.calico).into_known()?.parsed()?),
            Type::Cilium => Plugin::Cilium(or_defaults(&self.cilium).into_known()?.parsed()?),
            Type::Flannel => {
                let Flannel { backend, interface } = or_defaults(&self.flannel).into_known()?;
                Plugin::Flannel(flannel::Flannel { backend: backend.into_known()?, interface: interface.spelled() })
            }
        };
        Some(Cni {
            plugin,
            version: self.version.cloned().unwrap_or(kind.default_version()),
            pod_cidr: self.pod_cidr.cloned(),
            registry: self.registry.cloned(),
            mtu: self.mtu.cloned(),
            patches: self.patches.each().iter().map(Patch::parsed).collect(),
            wait: self.wait.cloned()?,
        })
    }

    /// The arguments that describe an installed CNI.
    pub fn describing(cni: Cni) -> Self {
        let model = Self {
            kind: cni.kind().into(),
            version: cni.version.into(),
            pod_cidr: Attr::from_option(cni.pod_cidr),
            registry: Attr::from_option(cni.registry),
            mtu: Attr::from_option(cni.mtu),
            ..Self::default()
        };
        match cni.plugin {
            Plugin::Calico(found) => Self { calico: unless_default(Calico::describing(found)), ..model },
            Plugin::Cilium(found) => Self { cilium: unless_default(Cilium::describing(found)), ..model },
            Plugin::Flannel(found) => {
                let interface = Attr::from_option(found.interface.and_then(|name| name.parse().ok()));
                Self { flannel: unless_default(Flannel { backend: found.backend.into(), interface }), ..model }
            }
        }
    }
}

impl Calico {
    fn parsed(self) -> Option<calico::Calico> {
        Some(calico::Calico {
            encapsulation: self.encapsulation.into_known()?,
            bgp: self.bgp.into_known(),
            dataplane: self.dataplane.into_known()?,
            block_size: self.block_size.into_known()?,
            nat_outgoing: self.nat_outgoing.into_known()?,
            api_server: self.api_server.into_known()?,
            flow_logs: self.flow_logs.into_known()?,
            api_endpoint: self.api_endpoint.into_known(),
        })
    }

    fn describing(found: calico::Calico) -> Self {
        Self {
            encapsulation: found.encapsulation.into(),
            bgp: Attr::from_option(found.bgp),
            dataplane: found.dataplane.into(),
            block_size: found.block_size.into(),
            nat_outgoing: found.nat_outgoing.into(),
            api_server: found.api_server.into(),
            flow_logs: found.flow_logs.into(),
            api_endpoint: Attr::from_option(found.api_endpoint),
        }
    }
}

impl Cilium {
    fn parsed(self) -> Option<cilium::Cilium> {
        Some(cilium::Cilium {
            ipam: self.ipam.into_known()?,
            operator_replicas: self.operator_replicas.into_known(),
            kube_proxy_replacement: self.kube_proxy_replacement.into_known()?,
            api_endpoint: self.api_endpoint.into_known(),
            hubble: self.hubble.into_known()?,
            hubble_relay: self.hubble_relay.into_known()?,
            hubble_ui: self.hubble_ui.into_known()?,
            encryption: self.encryption.into_known(),
            values: self.values.into_known().map_or(json!({}), |values| values.0),
        })
    }

    fn describing(found: cilium::Cilium) -> Self {
        Self {
            ipam: found.ipam.into(),
            operator_replicas: Attr::from_option(found.operator_replicas),
            kube_proxy_replacement: found.kube_proxy_replacement.into(),
            api_endpoint: Attr::from_option(found.api_endpoint),
            hubble: found.hubble.into(),
            hubble_relay: found.hubble_relay.into(),
            hubble_ui: found.hubble_ui.into(),
            encryption: Attr::from_option(found.encryption),
            values: Attr::from_option((found.values != json!({})).then_some(Values(found.values))),
        }
    }
}
