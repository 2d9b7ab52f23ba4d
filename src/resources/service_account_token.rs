//! `slipway_service_account_token`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    Slipway,
    arguments::invalid,
    connection::{Cluster, Connection},
    credentials::{self, Principal},
    failure,
    scalars::{is_made_of, word},
    timeouts::Timeouts,
};
use crate::{
    clients::kubernetes::{Error::Taken, Kind, Kubeconfig, Server},
    owner::{Mark, sha256},
    pki::{self, AccountToken, Expiry},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource},
    types::{DnsLabel, DnsName, Endpoint, Secret, Span},
};

word!(
    /// The name of a role.
    RoleName,
    "the name of a ClusterRole",
    |text| is_made_of(text, ":._-")
);

/// A token of a service account, for one node or component. Destroying it revokes it within ten seconds.
///
/// The token depends on a Secret of its own, so one account can have many that are revoked one by one. Replace the
/// resource to revoke a token and get another.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The name of the Secret, and of the account that is made for it.
    #[attribute(required, replace)]
    name: Attr<DnsName>,
    /// The namespace of both, which must exist.
    #[attribute(default = "default", replace)]
    namespace: Attr<DnsLabel>,
    /// An account that exists, to use instead of making one. It is never changed or deleted.
    #[attribute(optional, replace)]
    service_account: Attr<DnsName>,
    /// ClusterRoles to bind the account that is made to, in the whole cluster. A change keeps the token.
    #[attribute(optional)]
    cluster_roles: Attr<BTreeSet<RoleName>>,
    /// How long the token lasts, at least `10m`. Without this it lasts until it is revoked, and the Secret holds it. Setting
    /// or unsetting it revokes the token and issues another; after any other change of its terms, the previous one works
    /// until it expires.
    #[attribute(optional)]
    validity: Attr<Span>,
    /// How long before it expires the plan issues another. The default is `30d`, or a third of a shorter `validity`.
    #[attribute(optional)]
    renew_before: Attr<Span>,
    /// Who is to accept the token, instead of the API server. This needs `validity`.
    #[attribute(optional)]
    audiences: Attr<BTreeSet<Principal>>,
    /// The cluster, if not the provider's.
    #[attribute(optional)]
    kubernetes: Attr<Connection>,
    /// The `host:port` or URL to put in `kubeconfig`, if not that of the connection. On a node, use the cluster's
    /// `api_endpoint`.
    #[attribute(optional)]
    server: Attr<Endpoint>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in the owner mark of its objects.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// The user that the token logs in as.
    #[attribute(computed, stable)]
    user: Attr<String>,
    /// The bearer token.
    #[attribute(computed, sensitive)]
    token: Attr<Secret>,
    /// The cluster's authority, in PEM form.
    #[attribute(computed)]
    cluster_ca_certificate: Attr<String>,
    /// The URL of the API server.
    #[attribute(computed)]
    host: Attr<String>,
    /// A kubeconfig with all of these.
    #[attribute(computed, sensitive)]
    kubeconfig: Attr<Kubeconfig>,
    /// When the token expires. It is null without `validity`.
    #[attribute(computed)]
    expires_at: Attr<Timestamp>,
    /// From when on a plan issues another. It is null without `validity`.
    #[attribute(computed)]
    renew_at: Attr<Timestamp>,
    /// The UID of the cluster's `kube-system`.
    #[attribute(computed, stable)]
    cluster_uid: Attr<String>,
    /// What the last refresh found wrong or due. Apply puts it right, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

impl Model {
    fn parsed(&self) -> AccountToken {
        let audiences = credentials::texts(&self.audiences).into_iter().collect();
        AccountToken {
            namespace: self.namespace.known().map(DnsLabel::to_string).unwrap_or_default(),
            name: self.name.known().map(DnsName::to_string).unwrap_or_default(),
            existing_account: self.service_account.known().map(DnsName::to_string),
            cluster_roles: credentials::texts(&self.cluster_roles).into_iter().collect(),
            expiry: self.validity.known().map(|validity| Expiry { validity: validity.0, audiences }),
        }
    }

    fn fingerprint(&self) -> String {
        let token = self.parsed();
        sha256(serde_json::json!([token.user(), token.cluster_roles, token.expiry.is_some()]).to_string())
    }

    /// With the attributes that say where the token logs in.
    fn addressed_to(self, server: Server) -> Self {
        let parsed = self.parsed();
        Self {
            user: parsed.user().into(),
            kubeconfig: self.token.as_ref().map(|token| server.with_token(&parsed.name, token)),
            cluster_ca_certificate: Attr::from_option(server.ca_pem),
            host: server.url.into(),
            ..self
        }
    }

    /// Makes or mends the objects, and decides what the plan left open.
    async fn fulfil(mut self, cluster: &Cluster, mark: &Mark) -> Result<Self, pki::Error> {
        let (parsed, objects) = (self.parsed(), &cluster.objects);
        if self.token.is_unknown() {
            tracing::info!("issuing a token for {}", parsed.user());
            let (now, granted) = (Timestamp::now(), parsed.grant(objects, mark).await?);
            let lifetime = credentials::lifetime(&self.validity, &self.renew_before);
            self.renew_at = Attr::from_option(granted.expires_at.map(|end| lifetime.renew_at(now, end)));
            (self.token, self.expires_at) = (granted.token.into(), Attr::from_option(granted.expires_at));
        } else {
            parsed.converge(objects, mark).await?;
        }
        parsed.complete(objects, mark).await?;
        let server = credentials::server(cluster, &self.server);
        Ok(if self.kubeconfig.is_unknown() { self.addressed_to(server) } else { self })
    }
}

fn explained(error: pki::Error, token: &AccountToken) -> Diagnostic {
    let import = format!("import its token with the id \"{}/{}\"", token.namespace, token.name);
    let advice = match &error {
        pki::Error::Kubernetes(Taken(key)) if key.kind == Kind::SERVICE_ACCOUNT => {
            format!("Name it in service_account to use it as it is, choose another name, or {import}.")
        }
        pki::Error::Kubernetes(Taken(_)) => format!("Choose another name, or {import}."),
        pki::Error::Missing(_) => "Check the name, and that this resource depends on whatever makes it.".into(),
        _ => return failure(error),
    };
    failure(error).detail(advice)
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    /// Whether the last refresh found the token revoked or due.
    type Private = bool;

    const NAME: &'static str = "slipway_service_account_token";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        Connection::validate(&config.kubernetes, diagnostics);
        credentials::validate_for_cluster(&config.validity, diagnostics);
        credentials::validate_renewal(&config.validity, &config.renew_before, diagnostics);
        for (name, is_set) in
            [("renew_before", config.renew_before.is_known()), ("audiences", config.audiences.is_known())]
        {
            if is_set && config.validity.is_null() {
                diagnostics.push(invalid(Path::root(name), "Only a token that expires has this. Set validity too."));
            }
        }
        if config.service_account.is_known() && !credentials::texts(&config.cluster_roles).is_empty() {
            let detail = "The roles would go to all who use that account. Bind them where the account is made.";
            diagnostics.push(invalid(Path::root("cluster_roles"), detail));
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        let (config, terms) =
            (plan.config, |model: &Self| (model.validity, model.renew_before, model.audiences.clone()));
        let kept = plan.prior.filter(|prior| !plan.private && prior.token.is_known() && terms(prior) == terms(config));
        let unmoved = kept.filter(|prior| (&prior.kubernetes, &prior.server) == (&config.kubernetes, &config.server));

        let planned = &mut plan.planned;
        planned.drift = Vec::new().into();
        planned.token = credentials::kept(kept, |prior| &prior.token);
        planned.expires_at = credentials::kept(kept, |prior| &prior.expires_at);
        planned.renew_at = credentials::kept(kept, |prior| &prior.renew_at);
        planned.cluster_ca_certificate = credentials::kept(unmoved, |prior| &prior.cluster_ca_certificate);
        planned.host = credentials::kept(unmoved, |prior| &prior.host);
        planned.kubeconfig = credentials::kept(unmoved, |prior| &prior.kubeconfig);
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let cluster = call.cluster(&planned.kubernetes, &Attr::Null, &deadline).await?;
        let token = planned.parsed();
        let mark = token.mark(&cluster.objects, planned.fingerprint()).await.map_err(failure)?;
        let (id, user, cluster_uid) = (mark.id.clone().into(), token.user().into(), cluster.uid.clone().into());
        let begun = Self { id, user, cluster_uid, ..planned };
        match begun.clone().fulfil(&cluster, &mark).await {
            Ok(done) => Ok(done),
            Err(error) => {
                // After a refusal nothing is left to resume, and a tainted resource would be in the way of an import.
                let is_refusal = matches!(error, pki::Error::Kubernetes(Taken(_)) | pki::Error::Missing(_));
                if !is_refusal || token.revoke(&cluster.objects, &mark.id).await.is_err() {
                    call.checkpoint(begun);
                }
                Err(explained(error, &token))
            }
        }
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.read);
        let (token, id, known) = (&state.parsed(), &state.id.cloned().unwrap_or_default(), &state);
        let look = |cluster: Cluster| async move {
            let standing = token.observe(&cluster.objects, id, known.token.known()).await?;
            Ok::<_, pki::Error>((standing, credentials::server(&cluster, &known.server)))
        };
        let Some((standing, server)) = call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await?
        else {
            return Ok(Some(state));
        };
        let due = credentials::due(&state.renew_at);
        call.set_private(!standing.is_honoured || due.is_some());
        let drift: Vec<_> = standing.drift.into_iter().chain(due).collect();
        Ok(standing.exists.then(|| Self { drift: drift.into(), ..state }.addressed_to(server)))
    }

    async fn update(call: &Call<Self>, prior: Self, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        let cluster = call.cluster(&planned.kubernetes, &planned.cluster_uid, &deadline).await?;
        let (old, new) = (prior.parsed(), planned.parsed());
        let mark = Mark::resumed(planned.id.cloned().unwrap_or_default(), planned.fingerprint());
        if old.cluster_roles != new.cluster_roles {
            // Until the work is done, either set of bindings may exist.
            let both: BTreeSet<_> = old.cluster_roles.union(&new.cluster_roles).cloned().map(RoleName).collect();
            call.checkpoint(Self { cluster_roles: both.into(), ..prior });
            old.unbind(&cluster.objects, &mark.id, &(&old.cluster_roles - &new.cluster_roles))
                .await
                .map_err(failure)?;
        }
        let done = planned.fulfil(&cluster, &mark).await.map_err(|error| explained(error, &new))?;
        call.set_private(false);
        Ok(done)
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        let (token, id) = (&state.parsed(), &state.id.cloned().unwrap_or_default());
        let revoke = |cluster: Cluster| async move { token.revoke(&cluster.objects, id).await };
        call.remove(&state.kubernetes, &state.cluster_uid, &deadline, token.secret(), revoke).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let parts = id.split_once('/').and_then(|(namespace, name)| namespace.parse().ok().zip(name.parse().ok()));
        let (namespace, name): (DnsLabel, DnsName) =
            parts.ok_or_else(|| failure("Invalid import id\nWrite NAMESPACE/NAME, with the name of the Secret."))?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let Cluster { objects, uid, .. } = call.cluster(&Attr::Null, &Attr::Null, &deadline).await?;
        let (found, id, token) =
            AccountToken::find(&objects, namespace.as_str(), name.as_str()).await.map_err(failure)?;
        let roles: BTreeSet<_> = found.cluster_roles.into_iter().map(RoleName).collect();
        Ok(Self {
            name: name.into(),
            namespace: namespace.into(),
            service_account: Attr::from_option(found.existing_account.and_then(|account| account.parse().ok())),
            cluster_roles: Attr::from_option(Some(roles).filter(|roles| !roles.is_empty())),
            id: id.into(),
            token: Attr::from_option(token),
            cluster_uid: uid.into(),
            ..Self::default()
        })
    }
}
