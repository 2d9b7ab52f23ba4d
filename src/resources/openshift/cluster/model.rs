//! The attributes of a cluster, and the settings that they stand for.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use crate::{
    clients::{
        assisted::{Address, Cluster, Id},
        ssh::PublicKey,
    },
    openshift::{self, ClusterSettings, PullSecret, Release, Stage, cluster::Contents},
    plugin::{Attr, Attributes, text_scalar},
    resources::{
        openshift::{
            items, listed, observed,
            reference::Reference,
            scalars::{ManifestName, Name},
            site::{Proxy, Secrets, Site},
        },
        scalars::Subnet,
        scalars::YamlObject,
        timeouts::Timeouts,
    },
    types::{DnsLabel, DnsName, Host, TextFile, choice},
};

choice!(
    /// The shape of a cluster.
    Topology { SingleNode = "single-node", Compact = "compact", Full = "full" }
);
choice!(
    /// The processor of its hosts.
    Architecture { X86 = "x86_64", Arm = "arm64", Power = "ppc64le", Z = "s390x" }
);
text_scalar!(Architecture, Topology);

/// An OpenShift cluster as the Assisted Installer knows it. `slipway_openshift_installation` installs it.
///
/// Until the installation begins, changes are made in place, and another `version`, `cpu_architecture` or a move to or
/// from a single node replaces it. From then on no change has any effect: the plan warns, and nothing is rebuilt.
/// Destroying it cancels a running installation and touches no machine.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Its name, of at most 54 characters. The API is at `api.<name>.<base_domain>`.
    #[attribute(required)]
    pub name: Attr<DnsLabel>,
    /// The domain that its DNS names are in.
    #[attribute(required)]
    pub base_domain: Attr<DnsName>,
    /// A series such as `"4.20"` for its newest release, or a release such as `"4.20.3"`.
    /// Until the installation begins, a change replaces the cluster.
    #[attribute(required)]
    pub version: Attr<Release>,
    /// `x86_64`, `arm64`, `ppc64le` or `s390x`.
    /// Until the installation begins, a change replaces the cluster.
    #[attribute(default = "x86_64")]
    pub cpu_architecture: Attr<Architecture>,
    /// The pull secret, as JSON. The hosted service takes only that of the account which is logged in.
    #[attribute(optional, sensitive)]
    pub pull_secret: Attr<PullSecret>,
    /// The same, kept out of the state.
    #[attribute(optional, sensitive, write_only)]
    pub pull_secret_wo: Attr<PullSecret>,
    /// Change it to send a new `pull_secret_wo`, which a plan cannot see.
    #[attribute(optional)]
    pub pull_secret_wo_version: Attr<String>,
    /// `single-node`, `compact` (control planes that run the workloads) or `full` (with workers).
    /// Until the installation begins, a move to or from `single-node` replaces the cluster.
    #[attribute(default = "full")]
    pub topology: Attr<Topology>,
    /// How many control planes there are, if not 3. From OpenShift 4.18 there can be 4 or 5.
    #[attribute(optional)]
    pub control_plane_count: Attr<u8>,
    /// Whether the control planes run workloads. The default is true for `compact`. With fewer than two workers they
    /// always do.
    #[attribute(optional)]
    pub schedulable_control_plane: Attr<bool>,
    /// The networks of the nodes. Dual stack needs one of each family here, in `cluster_networks` and in
    /// `service_networks`. Otherwise the service finds it from the VIPs, or from the default route of a single node.
    #[attribute(optional)]
    pub machine_networks: Attr<Vec<Subnet>>,
    /// The networks of pods. The default is `10.128.0.0/14`, with a `/23` for each node.
    #[attribute(optional)]
    pub cluster_networks: Attr<Vec<PodNetwork>>,
    /// The networks of services. The default is `172.30.0.0/16`.
    #[attribute(optional)]
    pub service_networks: Attr<Vec<Subnet>>,
    /// The floating address of the API, in the machine network; two for dual stack. A cluster of several nodes needs
    /// this or `user_managed_networking`.
    #[attribute(optional)]
    pub api_vips: Attr<Vec<IpAddr>>,
    /// The floating address of the ingress, likewise.
    #[attribute(optional)]
    pub ingress_vips: Attr<Vec<IpAddr>>,
    /// Whether you provide the load balancers, and the DNS for `api`, `api-int` and `*.apps`, instead of VIPs. It is
    /// always so for a single node.
    #[attribute(optional)]
    pub user_managed_networking: Attr<bool>,
    /// The proxy of the installed cluster.
    #[attribute(optional)]
    pub proxy: Attr<Proxy>,
    /// Time servers, besides those that DHCP gives.
    #[attribute(optional)]
    pub ntp_servers: Attr<Vec<Host>>,
    /// The public keys that may log in to the nodes as `core`.
    #[attribute(optional)]
    pub ssh_authorized_keys: Attr<Vec<PublicKey>>,
    /// Operators to install, such as `lso`, `odf`, `lvm` or `cnv`. They bring those that they need.
    #[attribute(optional)]
    pub operators: Attr<BTreeSet<Name>>,
    /// YAML or JSON to merge into `install-config.yaml`.
    #[attribute(optional)]
    pub install_config_overrides: Attr<YamlObject>,
    /// Manifests to install with the cluster, by file name. A name may start with `manifests/` or `openshift/`.
    #[attribute(optional)]
    pub manifests: Attr<BTreeMap<ManifestName, TextFile>>,
    /// How long each operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// Its id in the service.
    #[attribute(computed, stable)]
    pub id: Attr<Id>,
    /// The release that `version` was resolved to.
    #[attribute(computed, stable)]
    pub resolved_version: Attr<Release>,
    /// What the `cluster` argument of an infra-env and an installation takes.
    #[attribute(computed)]
    pub reference: Attr<Reference>,
    /// The service's word for its state when it was last asked, such as `insufficient` or `installed`.
    #[attribute(computed)]
    pub status: Attr<String>,
    /// Whether the service no longer knows it.
    #[attribute(computed, stable)]
    pub forgotten: Attr<bool>,
    /// The service that holds it.
    #[attribute(computed, stable)]
    pub service_url: Attr<Address>,
}

/// A network of pods.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct PodNetwork {
    /// All of it.
    #[attribute(required)]
    pub cidr: Attr<Subnet>,
    /// The prefix length of each node's share. The default is 23 for IPv4 and 64 for IPv6.
    #[attribute(optional)]
    pub host_prefix: Attr<u8>,
}

impl PodNetwork {
    fn parsed(&self) -> Option<openshift::PodNetwork> {
        let cidr = self.cidr.known()?.0;
        let usual = if cidr.addr().is_ipv4() { 23 } else { 64 };
        Some(openshift::PodNetwork { cidr, host_prefix: self.host_prefix.cloned().unwrap_or(usual) })
    }
}

impl Architecture {
    /// By the service's name. `multi` hides the one that was asked for, and counts as the usual one.
    pub fn named(name: &str) -> Self {
        name.replace("aarch64", "arm64").parse().unwrap_or(Self::X86)
    }
}

impl Model {
    pub fn secrets(&self) -> Secrets<'_> {
        Secrets(&self.pull_secret, &self.pull_secret_wo, &self.pull_secret_wo_version)
    }

    pub fn site(&self) -> Site {
        Site(self.proxy.clone(), self.ntp_servers.clone(), self.ssh_authorized_keys.clone())
    }

    pub fn is_single_node(&self) -> bool {
        self.topology == Topology::SingleNode.into()
    }

    /// Whether changes have no effect any more, as far as this state has seen.
    pub fn is_sealed(&self) -> bool {
        self.forgotten.or_default() || self.status.known().is_some_and(|status| Stage::of(status) != Stage::Open)
    }

    pub fn settings(&self) -> ClusterSettings {
        let subnets = |networks: &Attr<Vec<Subnet>>| items(networks).map(|network| network.0).collect::<Vec<_>>();
        let mut settings = ClusterSettings {
            name: self.name.spelled().unwrap_or_default(),
            base_domain: self.base_domain.spelled().unwrap_or_default(),
            control_planes: self.control_plane_count.cloned().unwrap_or(if self.is_single_node() { 1 } else { 3 }),
            schedulable_control_plane: (self.schedulable_control_plane.cloned())
                .unwrap_or(self.topology == Topology::Compact.into()),
            user_managed_networking: self.user_managed_networking.cloned().unwrap_or(self.is_single_node()),
            machine_networks: subnets(&self.machine_networks),
            cluster_networks: items(&self.cluster_networks).filter_map(|network| network.parsed()).collect(),
            service_networks: subnets(&self.service_networks),
            api_vips: items(&self.api_vips).collect(),
            ingress_vips: items(&self.ingress_vips).collect(),
            operators: items(&self.operators).map(|name| name.0).collect(),
            surroundings: self.site().parsed(),
        };
        if self.cluster_networks.is_null() {
            settings
                .cluster_networks
                .extend("10.128.0.0/14".parse().map(|cidr| openshift::PodNetwork { cidr, host_prefix: 23 }));
        }
        if self.service_networks.is_null() {
            settings.service_networks.extend("172.30.0.0/16".parse::<ipnet::IpNet>());
        }
        settings
    }

    pub fn contents(&self) -> Contents {
        Contents {
            settings: self.settings(),
            overrides: self
                .install_config_overrides
                .known()
                .and_then(|it| it.0.as_object().cloned())
                .unwrap_or_default(),
            manifests: items(&self.manifests).map(|(name, text)| (name.0, text.to_string())).collect(),
        }
    }

    /// With the computed attributes that say how the cluster is doing.
    pub fn seeing(self, cluster: &Cluster, service: Address) -> Self {
        // After the installation the argument may change, and the hosts do not.
        let cpu_architecture = self.reference.known().map_or(self.cpu_architecture, |it| it.cpu_architecture);
        let reference = Reference { cpu_architecture, ..Reference::to(cluster) };
        Self {
            id: cluster.id.clone().into(),
            resolved_version: reference.version.clone(),
            reference: reference.into(),
            status: cluster.status.clone().into(),
            forgotten: false.into(),
            service_url: service.into(),
            ..self
        }
    }

    /// With the arguments that say what was found.
    pub fn holding(self, found: Contents) -> Self {
        let (asked, settings) = (self.settings(), found.settings);
        let unset = Self { topology: self.topology, ..Self::default() }.settings();
        let subnets = |networks: Vec<_>| networks.into_iter().map(Subnet).collect::<Vec<_>>();
        let pods = |network: &openshift::PodNetwork| PodNetwork {
            cidr: Subnet(network.cidr).into(),
            host_prefix: network.host_prefix.into(),
        };
        let manifests =
            found.manifests.into_iter().filter_map(|(name, text)| Some((ManifestName(name), text.parse().ok()?)));
        let no_overrides = YamlObject(serde_json::json!({}));
        let Site(proxy, ntp_servers, ssh_authorized_keys) = self.site().observing(settings.surroundings);
        Self {
            name: settings.name.parse().map_or(self.name.clone(), Attr::Known),
            base_domain: Attr::from_option(settings.base_domain.parse().ok()),
            control_plane_count: observed(&self.control_plane_count, settings.control_planes, &unset.control_planes),
            schedulable_control_plane: observed(
                &self.schedulable_control_plane,
                settings.schedulable_control_plane,
                &unset.schedulable_control_plane,
            ),
            user_managed_networking: observed(
                &self.user_managed_networking,
                settings.user_managed_networking,
                &unset.user_managed_networking,
            ),
            machine_networks: listed(&self.machine_networks, subnets(settings.machine_networks)),
            cluster_networks: match settings.cluster_networks {
                same if same == asked.cluster_networks => self.cluster_networks.clone(),
                other => other.iter().map(pods).collect::<Vec<_>>().into(),
            },
            service_networks: observed(
                &self.service_networks,
                subnets(settings.service_networks),
                &subnets(unset.service_networks),
            ),
            api_vips: listed(&self.api_vips, settings.api_vips),
            ingress_vips: listed(&self.ingress_vips, settings.ingress_vips),
            operators: listed(&self.operators, settings.operators.into_iter().map(Name).collect()),
            install_config_overrides: observed(
                &self.install_config_overrides,
                YamlObject(found.overrides.into()),
                &no_overrides,
            ),
            manifests: listed(&self.manifests, manifests.collect()),
            proxy,
            ntp_servers,
            ssh_authorized_keys,
            ..self
        }
    }
}
