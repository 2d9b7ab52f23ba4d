//! The attributes of `slipway_federation_member`, and what they mean to the domain.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    clients::kubernetes::Kubeconfig,
    federation::Member,
    owner::Mark,
    plugin::{Attr, Attributes, Diagnostic, Diagnostics, Path},
    resources::{
        Slipway,
        arguments::invalid,
        connection::Connection,
        federation::{
            reference::{MemberReference, Reference},
            tunnels::tunnel_of,
        },
        scalars::TrustBundle,
        timeouts::Timeouts,
    },
    types::{DnsLabel, Endpoint, LabelKey, LabelValue, Secret, Span},
};

/// Karmada's limit.
const LONGEST_NAME: usize = 48;

/// Makes a cluster a member of a federation, and of its Karmada if it has one.
///
/// A cluster is known by the UID of its `kube-system`, and joins once. Leaving Karmada deletes the workloads that it
/// propagated to the cluster. See [Federation](../guides/federation.md).
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The `reference` of the federation.
    #[attribute(required)]
    pub federation: Attr<Reference>,
    /// The cluster that joins, if not the provider's. It may be the host.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// Its name in the federation, of at most 48 characters.
    #[attribute(required, replace)]
    pub name: Attr<DnsLabel>,
    /// Its region, which becomes part of the names of its services.
    #[attribute(optional)]
    pub region: Attr<DnsLabel>,
    /// Its zone in that region, likewise.
    #[attribute(optional)]
    pub zone: Attr<DnsLabel>,
    /// Labels of its ClusterProfile, and of its Cluster in Karmada.
    #[attribute(optional)]
    pub labels: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// Whether to add a block to the Corefile in `kube-system/coredns`, so that its pods resolve the federation's zone.
    #[attribute(default = false)]
    pub forward_dns: Attr<bool>,
    /// Change it to issue new tokens, Karmada's included, and then revoke the previous ones.
    #[attribute(optional)]
    pub token_version: Attr<String>,
    /// Whether to register it with the federation's Karmada, if there is one. Turning it off deletes the workloads that
    /// Karmada propagated to the cluster.
    #[attribute(default = true)]
    pub join_karmada: Attr<bool>,
    /// The `host:port` or URL at which Karmada, and whatever reads its ClusterProfile, reach its API server. The default
    /// is that of the connection.
    #[attribute(optional)]
    pub endpoint: Attr<Endpoint>,
    /// The authority that they check that server against, in PEM form. The default is that of the connection.
    #[attribute(optional)]
    pub ca_certificate: Attr<TrustBundle>,
    /// How long leaving waits for Karmada to remove its workloads, before it takes off Karmada's finalizers and leaves
    /// them behind. Without this, it fails at its timeout. Apply it before the destroy.
    #[attribute(optional)]
    pub force_leave_after: Attr<Span>,
    /// Whether apply waits until Karmada reports the member Ready.
    #[attribute(default = true)]
    pub wait: Attr<bool>,
    /// How long each operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The id in the owner mark of its objects.
    #[attribute(computed, stable)]
    pub id: Attr<String>,
    /// The UID of its `kube-system`.
    #[attribute(computed, stable)]
    pub cluster_uid: Attr<String>,
    /// The UID of `kube-system` in the Karmada that it is registered with, or null.
    #[attribute(computed)]
    pub karmada_uid: Attr<String>,
    /// The federation's token. It may get Services and `kube-system`, and list EndpointSlices.
    #[attribute(computed, sensitive)]
    pub token: Attr<Secret>,
    /// For the `members` of a `slipway_federated_service`.
    #[attribute(computed)]
    pub reference: Attr<MemberReference>,
    /// What the last refresh found deleted or edited. Apply puts it right, and empties the list.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

/// What the state does not show.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// Whether the last refresh found that `token` no longer stands.
    pub is_revoked: bool,
    /// Whether it was imported and not yet applied, so that the way to its cluster is not known.
    pub is_imported: bool,
}

impl Model {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        Connection::validate(&self.kubernetes, diagnostics);
        let mut refuse = |at: Path, detail: &str| diagnostics.push(invalid(at, detail));
        if self.name.known().is_some_and(|name| name.as_str().len() > LONGEST_NAME) {
            refuse(Path::root("name"), &format!("It may have {LONGEST_NAME} characters."));
        }
        if self.zone.is_known() && self.region.is_null() {
            refuse(Path::root("zone"), "A zone lies in a region. Set region too.");
        }
        for key in self.labels.known().into_iter().flat_map(BTreeMap::keys) {
            if Member::OWN_LABELS.contains(&key.as_str()) {
                refuse(Path::root("labels").key(key), "Slipway sets this label. For a place, use region and zone.");
            }
        }
    }

    /// The Karmada that it is to be registered with.
    pub fn karmada(&self) -> Attr<Connection> {
        match (self.federation.as_ref().and_then(|federation| federation.karmada.clone()), self.join_karmada) {
            (Attr::Null, _) | (_, Attr::Known(false)) => Attr::Null,
            (_, Attr::Unknown) => Attr::Unknown,
            (connection, _) => connection,
        }
    }

    pub fn force_after(&self) -> Option<Duration> {
        self.force_leave_after.known().map(|span| span.0)
    }

    /// With a new mark if it has no id yet.
    pub fn parsed(&self) -> Result<Member, Diagnostic> {
        let (reference, federation) = Reference::open(&self.federation)?;
        let uid = self.cluster_uid.or_default();
        let fingerprint = Member::fingerprint(&federation, &uid);
        let labels = self.labels.known().into_iter().flatten();
        Ok(Member {
            name: self.name.cloned().ok_or_else(|| Diagnostic::error("The member has no name"))?,
            mark: Mark::of(self.id.cloned(), fingerprint),
            region: self.region.cloned(),
            zone: self.zone.cloned(),
            labels: labels.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            rotation: self.token_version.cloned(),
            forward: self.forward_dns.or_default().then(|| reference.dns_servers.or_default()),
            is_in_karmada: self.karmada().is_known(),
            endpoint: self.endpoint.known().map(Endpoint::url),
            ca_pem: self.ca_certificate.spelled(),
            federation,
            uid,
        })
    }

    /// The kubeconfig in `reference`.
    pub fn kubeconfig(&self) -> Attr<Kubeconfig> {
        self.reference.as_ref().and_then(|it| it.kubernetes.as_ref()).and_then(|it| it.kubeconfig.clone())
    }

    /// With a `reference` that repeats the other attributes, and so is known wherever they are.
    pub fn referenced(self, kubeconfig: Attr<Kubeconfig>, provider: &Slipway) -> Self {
        let tunnel = tunnel_of(&self.kubernetes, provider);
        let kubernetes = Connection { kubeconfig, tunnel, ..Connection::default() }.into();
        let Self { name, region, zone, cluster_uid, .. } = self.clone();
        Self { reference: MemberReference { name, region, zone, cluster_uid, kubernetes }.into(), ..self }
    }
}
