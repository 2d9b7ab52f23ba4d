//! The attributes of `slipway_federation`, and what they mean to the domain.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use serde_json::json;

use crate::{
    clients::{downloads::Digest, kubernetes::Kubeconfig},
    federation::{DnsServer, Exposure, karmada::Release},
    plugin::{self, Attr, Attributes, text_scalar},
    resources::{
        Slipway,
        addon::scalars::{Link, Values},
        connection::Connection,
        federation::{reference::Reference, tunnels::tunnel_of},
        scalars::{is_made_of, word},
        timeouts::Timeouts,
    },
    types::{DnsLabel, DnsName, Endpoint, LabelKey, Version},
};

word!(
    /// The name of a container image.
    ImageName,
    "an image such as \"registry.k8s.io/coredns/coredns:v1.12.1\"",
    |text| is_made_of(text, "./:@_-")
);

text_scalar!(Exposure);

/// A federation of clusters, kept on a host cluster: a registry of members, and a name server for their services.
///
/// Without `karmada`, no workloads move between clusters. It cannot be destroyed while it has members. See
/// [Federation](../guides/federation.md).
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The host, if not the provider's cluster. It is a member only if it joins like any other.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// Its name, of at most 48 characters, which is part of every service's name.
    #[attribute(required, replace)]
    pub name: Attr<DnsLabel>,
    /// Its namespace on the host. The default is `federation-<name>`.
    #[attribute(optional, computed, replace)]
    pub namespace: Attr<DnsLabel>,
    /// The zone that holds the names of its services.
    #[attribute(required, replace)]
    pub dns_zone: Attr<DnsName>,
    /// The name server.
    #[attribute(optional)]
    pub dns: Attr<Dns>,
    /// The Karmada that propagates workloads: one to install, or one that exists.
    #[attribute(optional)]
    pub karmada: Attr<Karmada>,
    /// Whether apply waits for the name server, its load balancer and Karmada.
    #[attribute(default = true)]
    pub wait: Attr<bool>,
    /// How long each operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    pub id: Attr<String>,
    /// The UID of the host's `kube-system`.
    #[attribute(computed, stable)]
    pub cluster_uid: Attr<String>,
    /// Where the name server is reached, as `address:port`.
    #[attribute(computed)]
    pub dns_servers: Attr<Vec<SocketAddr>>,
    /// An administrator's kubeconfig for the Karmada that was installed, or the text that was given for another.
    #[attribute(computed, sensitive)]
    pub karmada_kubeconfig: Attr<Kubeconfig>,
    /// For the `federation` argument of members and services.
    #[attribute(computed)]
    pub reference: Attr<Reference>,
    /// What the last refresh found deleted or edited. Apply puts it right, and empties the list.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

/// A federation's CoreDNS.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Dns {
    /// `NodePort` or `LoadBalancer`. It serves UDP and TCP.
    #[attribute(default = "NodePort")]
    pub service_type: Attr<Exposure>,
    /// Its port on the nodes. The default is any.
    #[attribute(optional)]
    pub node_port: Attr<u16>,
    /// The addresses at which members reach it. The default is those of the load balancer, or of three nodes.
    #[attribute(optional)]
    pub addresses: Attr<Vec<IpAddr>>,
    /// Annotations of its Service, such as those that choose a load balancer's address.
    #[attribute(optional)]
    pub annotations: Attr<BTreeMap<LabelKey, String>>,
    /// The image of CoreDNS.
    #[attribute(default = "registry.k8s.io/coredns/coredns:v1.12.1")]
    pub image: Attr<ImageName>,
    /// How many pods run it.
    #[attribute(default = 2)]
    pub replicas: Attr<u16>,
}

/// A Karmada. Set `version` to install one on the host, or `kubernetes` to use one that exists.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Karmada {
    /// The API server of a Karmada that exists, not that of its host. It is never installed or removed.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// The version to install, as the Helm release `karmada` in `karmada-system`. Removing it uninstalls Karmada.
    #[attribute(optional)]
    pub version: Attr<Version>,
    /// The URL of the chart's archive. The default is that of upstream's release.
    #[attribute(optional)]
    pub chart_url: Attr<Link>,
    /// The checksum of that archive.
    #[attribute(optional)]
    pub chart_checksum: Attr<Digest>,
    /// Values for the chart, as YAML or JSON.
    #[attribute(optional)]
    pub values: Attr<Values>,
    /// The `host:port` at which the installed API server is reached. The default is its node port or load balancer.
    #[attribute(optional)]
    pub server: Attr<Endpoint>,
}

impl Model {
    pub fn dns(&self) -> Dns {
        self.dns.cloned().unwrap_or_else(plugin::defaults)
    }

    pub fn release(&self) -> Option<Release> {
        let karmada = self.karmada.known()?;
        Some(Release {
            version: karmada.version.cloned()?,
            url: karmada.chart_url.cloned().map(|link| link.0),
            checksum: karmada.chart_checksum.cloned(),
            values: karmada.values.cloned().map_or(json!({}), |values| values.0),
        })
    }

    /// With a `reference` that repeats the other attributes, and so is known wherever they are.
    pub fn referenced(self, provider: &Slipway) -> Self {
        let karmada = self.karmada.as_ref().and_then(|karmada| match &karmada.kubernetes {
            Attr::Null => Attr::Known(Connection {
                kubeconfig: self.karmada_kubeconfig.clone(),
                tunnel: tunnel_of(&self.kubernetes, provider),
                ..Connection::default()
            }),
            attached => attached.clone(),
        });
        let Self { id, name, namespace, dns_zone, dns_servers, cluster_uid, kubernetes, .. } = self.clone();
        let reference = Reference { id, name, namespace, dns_zone, dns_servers, cluster_uid, kubernetes, karmada };
        Self { reference: reference.into(), ..self }
    }
}

impl Dns {
    pub fn parsed(&self) -> DnsServer {
        DnsServer {
            image: self.image.spelled().unwrap_or_default(),
            replicas: self.replicas.or_default(),
            exposure: self.service_type.cloned().unwrap_or(Exposure::NodePort),
            node_port: self.node_port.cloned(),
            has_addresses: !self.addresses.each().is_empty(),
            annotations: json!(self.annotations.known()),
        }
    }
}
