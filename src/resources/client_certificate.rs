//! `slipway_client_certificate`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    Slipway,
    arguments::{either, invalid, only_one},
    authorities::{Ca, certificate},
    connection::Connection,
    credentials::{self, Principal, Signer},
    drift::has_drift,
    scalars::San,
    timeouts::Timeouts,
    warning,
};
use crate::{
    clients::kubernetes::{self, Kubeconfig, Server},
    pki::{Certificate, Key, KeyAlgorithm, Subject},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource},
    types::{Endpoint, Span},
    wait::Deadline,
};

/// A certificate, key and kubeconfig for a user, node or component, which the plan renews before they expire.
///
/// The cluster signs it, unless `ca` or `ca_wo` is set. Changing what it says, its lifetime or its authority issues a new
/// certificate and key in place. Kubernetes cannot revoke a certificate: one that is replaced or destroyed works until it
/// expires, with whatever rights its name and groups then have.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The user that it logs in as, such as `jane` or `system:node:worker-1`.
    #[attribute(required)]
    name: Attr<Principal>,
    /// The user's groups.
    #[attribute(optional)]
    groups: Attr<BTreeSet<Principal>>,
    /// DNS names and addresses to put in it.
    #[attribute(optional)]
    sans: Attr<BTreeSet<San>>,
    /// Lets a server present it for `sans` too. This needs `ca` or `ca_wo`.
    #[attribute(default = false)]
    server_auth: Attr<bool>,
    /// `ECDSA-P256`, `ECDSA-P384`, `RSA-2048`, `RSA-3072` or `RSA-4096`.
    #[attribute(default = "ECDSA-P256")]
    key_algorithm: Attr<KeyAlgorithm>,
    /// How long it lasts. It never outlasts its authority. A cluster signs for at least `10m`, and by default for at most
    /// a year.
    #[attribute(default = "365d")]
    validity: Attr<Span>,
    /// How long before it expires the plan renews it. The default is `30d`, or a third of a shorter `validity`.
    #[attribute(optional)]
    renew_before: Attr<Span>,
    /// The authority that signs it, such as the `kubernetes_ca` of a `slipway_cluster_pki`. No cluster is then needed.
    #[attribute(optional)]
    ca: Attr<Ca>,
    /// The same as `ca`, but kept out of the state and the plan.
    #[attribute(optional, sensitive, write_only)]
    ca_wo: Attr<Ca>,
    /// The cluster that it is for. The default is the provider's, or none if there is a `ca`.
    #[attribute(optional)]
    kubernetes: Attr<Connection>,
    /// The `host:port` or URL to put in `kubeconfig`, if not that of the connection. On a node, use the cluster's
    /// `api_endpoint`.
    #[attribute(optional)]
    server: Attr<Endpoint>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The certificate, in PEM form.
    #[attribute(computed)]
    certificate: Attr<Certificate>,
    /// Its key, in PEM form.
    #[attribute(computed, sensitive)]
    private_key: Attr<Key>,
    /// The cluster's authority, in PEM form. Without a cluster, it is the certificate of `ca`.
    #[attribute(computed)]
    cluster_ca_certificate: Attr<String>,
    /// The URL of the API server. It is null without a cluster or `server`.
    #[attribute(computed)]
    host: Attr<String>,
    /// A kubeconfig with all of these. It is null without a cluster or `server`.
    #[attribute(computed, sensitive)]
    kubeconfig: Attr<Kubeconfig>,
    /// When the certificate expires.
    #[attribute(computed)]
    expires_at: Attr<Timestamp>,
    /// From when on a plan renews it. It is null if the certificate already lasts as long as its `ca`.
    #[attribute(computed)]
    renew_at: Attr<Timestamp>,
    /// The UID of the cluster's `kube-system`, if there is a cluster.
    #[attribute(computed, stable)]
    cluster_uid: Attr<String>,
    /// Says so when the last refresh found the renewal due. Apply renews, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

impl Model {
    fn ca(&self) -> (&Attr<Ca>, Path) {
        either("ca", &self.ca, &self.ca_wo)
    }

    /// The arguments that a certificate is issued on.
    fn terms(&self) -> impl PartialEq {
        let Self { name, groups, sans, server_auth, key_algorithm, validity, renew_before, .. } = self.clone();
        (name, groups, sans, server_auth, key_algorithm, validity, renew_before)
    }

    fn subject(&self) -> Subject {
        Subject {
            user: self.name.known().map(Principal::to_string).unwrap_or_default(),
            groups: credentials::texts(&self.groups),
            sans: credentials::texts(&self.sans),
            serves: self.server_auth == Attr::Known(true),
            algorithm: self.key_algorithm.cloned().unwrap_or_default(),
        }
    }

    /// With the attributes that say where the certificate logs in.
    fn addressed_to(self, server: Server) -> Self {
        let login = self.certificate.known().zip(self.private_key.known());
        let user = self.subject().user;
        let kubeconfig =
            login.map(|(certificate, key)| server.with_certificate(&user, certificate.pem(), &key.secret()));
        Self {
            kubeconfig: Attr::from_option(kubeconfig),
            cluster_ca_certificate: Attr::from_option(server.ca_pem),
            host: server.url.into(),
            ..self
        }
    }

    /// Decides what the plan left open.
    async fn fulfil(mut self, call: &Call<Self>, deadline: &Deadline) -> Result<Self, Diagnostic> {
        let cluster = call.cluster(&self.kubernetes, &self.cluster_uid, deadline);
        let signer = Signer::new(self.ca().0, !self.kubernetes.is_null(), cluster).await?;
        let authority = signer.authority().map(|authority| &authority.certificate);
        if self.certificate.is_unknown() {
            let (now, issued) = (Timestamp::now(), signer.issue(&self.subject(), &self.validity).await?);
            let end = issued.certificate.expires_at;
            let renew_at = credentials::lifetime(&self.validity, &self.renew_before).renew_at(now, end);
            let can_last_longer = authority.is_none_or(|authority| authority.expires_at > end);
            self.renew_at = Attr::from_option(can_last_longer.then_some(renew_at));
            (self.expires_at, self.certificate, self.private_key) =
                (end.into(), issued.certificate.into(), issued.key.into());
            call.set_private(authority.map(|authority| authority.fingerprint.clone()));
        }
        self.cluster_uid = Attr::from_option(signer.cluster().map(|cluster| cluster.uid.clone()));
        Ok(match signer.server(&self.server) {
            Some(server) => self.addressed_to(server),
            None => {
                let cluster_ca_certificate = Attr::from_option(authority.map(Certificate::pem_alone));
                Self { cluster_ca_certificate, host: Attr::Null, kubeconfig: Attr::Null, ..self }
            }
        })
    }
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    /// The fingerprint of the authority that signed, unless the cluster did. It shows a change of `ca_wo`.
    type Private = Option<String>;

    const NAME: &'static str = "slipway_client_certificate";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        Connection::validate(&config.kubernetes, diagnostics);
        only_one("ca", &config.ca, &config.ca_wo, diagnostics);
        credentials::validate_signing(config.ca(), &config.groups, &config.validity, diagnostics);
        credentials::validate_renewal(&config.validity, &config.renew_before, diagnostics);
        if config.server_auth == Attr::Known(true) && (config.ca().0.is_null() || config.sans.is_null()) {
            diagnostics.push(invalid(Path::root("server_auth"), "A server's certificate needs `sans`, and a `ca`."));
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        let (config, (ca, at)) = (plan.config, plan.config.ca());
        let signer = certificate(ca).map(|certificate| certificate.fingerprint.clone());
        let same_signer = plan.prior.filter(|_| signer == Attr::from_option(plan.private.clone()));
        if same_signer.is_none() {
            Ca::check_period(ca, &at, plan.diagnostics);
        }
        let kept = same_signer.filter(|prior| prior.terms() == config.terms() && !has_drift(&prior.drift));
        let unmoved = kept.filter(|prior| (&prior.kubernetes, &prior.server) == (&config.kubernetes, &config.server));

        let planned = &mut plan.planned;
        planned.drift = Vec::new().into();
        planned.certificate = credentials::kept(kept, |prior| &prior.certificate);
        planned.private_key = credentials::kept(kept, |prior| &prior.private_key);
        planned.expires_at = credentials::kept(kept, |prior| &prior.expires_at);
        planned.renew_at = credentials::kept(kept, |prior| &prior.renew_at);
        planned.cluster_ca_certificate = credentials::kept(unmoved, |prior| &prior.cluster_ca_certificate);
        planned.host = credentials::kept(unmoved, |prior| &prior.host);
        planned.kubeconfig = credentials::kept(unmoved, |prior| &prior.kubeconfig);
        if ca.is_known() && config.kubernetes.is_null() {
            planned.cluster_uid = Attr::Null;
            if config.server.is_null() {
                (planned.host, planned.kubeconfig) = (Attr::Null, Attr::Null);
            }
        } else if planned.cluster_uid.is_null() || ca.is_unknown() && config.kubernetes.is_null() {
            planned.cluster_uid = Attr::Unknown;
        }
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        planned.fulfil(call, &deadline).await
    }

    async fn read(call: &Call<Self>, mut state: Self) -> Result<Option<Self>, Diagnostic> {
        state.drift = Vec::from_iter(credentials::due(&state.renew_at)).into();
        if state.renew_at.is_null() && credentials::due(&state.expires_at).is_some() {
            let user = state.subject().user;
            call.warn(warning(format!(
                "The certificate of {user} has expired\nSo has its authority. Give it another."
            )));
        }
        if state.cluster_uid.is_null() {
            return Ok(Some(state));
        }
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.read);
        let address = &state.server;
        let look = |cluster| async move { Ok::<_, kubernetes::Error>(credentials::server(&cluster, address)) };
        Ok(Some(match call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await? {
            Some(server) => state.addressed_to(server),
            None => state,
        }))
    }

    async fn update(call: &Call<Self>, _: Self, planned: Self) -> Result<Self, Diagnostic> {
        if !planned.cluster_ca_certificate.is_unknown() {
            return Ok(planned);
        }
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        planned.fulfil(call, &deadline).await
    }

    async fn delete(_: &Call<Self>, _: Self) -> Result<(), Diagnostic> {
        Ok(())
    }
}
