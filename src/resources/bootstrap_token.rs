//! `slipway_bootstrap_token`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    Slipway,
    connection::{Cluster, Connection},
    credentials::{self, Principal},
    drift::has_drift,
    failure,
    scalars::word,
    timeouts::Timeouts,
};
use crate::{
    clients::kubernetes::Error::Taken,
    owner::{Mark, sha256},
    pki::{self, BootstrapToken, Invitation},
    plugin::{self, Attr, Attributes, Call, Diagnostic, Diagnostics, Plan, Resource},
    types::{Endpoint, Secret, Span},
};

word!(
    /// A group of those who present a bootstrap token.
    Bootstrappers,
    "\"system:bootstrappers:\" followed by lower-case letters, digits, dashes and colons",
    |text| text.strip_prefix("system:bootstrappers:").is_some_and(|rest| {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        rest.len() <= 256 && rest.ends_with(is_plain) && rest.chars().all(|c| is_plain(c) || ":-".contains(c))
    })
);

/// A token with which machines that Slipway does not manage join a cluster, and the command that joins them.
///
/// Destroying or replacing it revokes it; nodes that have joined stay. If its Secret is deleted, or has expired and been
/// cleared away, the next apply makes a new token.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// What it is for, which `kubeadm token list` shows. It must be unique in the cluster, and decides `token_id`. A name of
    /// six lower-case letters and digits is the `token_id` itself.
    #[attribute(required, replace)]
    name: Attr<Principal>,
    /// The groups of those who present it. The default is `system:bootstrappers:kubeadm:default-node-token`, which is the
    /// one that kubeadm lets join.
    #[attribute(optional)]
    groups: Attr<BTreeSet<Bootstrappers>>,
    /// How long it lasts. A change counts from the apply that makes it, and keeps the token.
    #[attribute(default = "24h")]
    validity: Attr<Span>,
    /// Whether the plan extends it before it expires. Otherwise it expires for good, and stays in the state.
    #[attribute(default = true)]
    renew: Attr<bool>,
    /// How long before it expires the plan extends it. The default is `30d`, or a third of a shorter `validity`.
    #[attribute(optional)]
    renew_before: Attr<Span>,
    /// The cluster, if not the provider's.
    #[attribute(optional)]
    kubernetes: Attr<Connection>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// The public half of the token.
    #[attribute(computed, stable)]
    token_id: Attr<String>,
    /// The whole token.
    #[attribute(computed, stable, sensitive)]
    token: Attr<Secret>,
    /// The `host:port` by which nodes reach the API.
    #[attribute(computed, stable)]
    api_endpoint: Attr<Endpoint>,
    /// The line that a machine needs in `/etc/hosts` if it cannot resolve `api_endpoint`, as with a cluster that has
    /// neither a virtual IP nor a load balancer. It is null unless the name ends in `.internal`.
    #[attribute(computed)]
    hosts_entry: Attr<String>,
    /// The hash of the cluster's authority, for `--discovery-token-ca-cert-hash`.
    #[attribute(computed, stable)]
    ca_cert_hash: Attr<String>,
    /// The `kubeadm join` command for a worker, to be run as root. It adds `hosts_entry` where that is needed.
    #[attribute(computed, stable, sensitive)]
    join_command: Attr<Secret>,
    /// The same as a file for `kubeadm join --config`, which keeps the token off the command line.
    #[attribute(computed, stable, sensitive)]
    join_configuration: Attr<Secret>,
    /// When it expires.
    #[attribute(computed)]
    expires_at: Attr<Timestamp>,
    /// From when on a plan extends it. It is null without `renew`.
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
    fn parsed(&self) -> BootstrapToken {
        let secret = self.token.known().and_then(|token| token.expose().split_once('.'));
        BootstrapToken {
            name: self.name.known().map(Principal::to_string).unwrap_or_default(),
            secret: secret.map_or_else(BootstrapToken::generate_secret, |(_, secret)| secret.to_owned().into()),
            groups: match self.groups {
                Attr::Null => [BootstrapToken::NODES.into()].into(),
                _ => credentials::texts(&self.groups).into_iter().collect(),
            },
            expires_at: self.expires_at.cloned(),
        }
    }

    fn renews(&self) -> bool {
        self.renew == Attr::Known(true)
    }

    fn ending_at(self, end: Option<Timestamp>) -> Self {
        let ahead = credentials::lifetime(&self.validity, &self.renew_before).renew_before;
        let renew_at = end.filter(|_| self.renews()).map(|end| end - ahead);
        Self { expires_at: Attr::from_option(end), renew_at: Attr::from_option(renew_at), ..self }
    }

    /// With a new expiry, if the plan left that open.
    fn dated(self) -> Self {
        if !self.expires_at.is_unknown() {
            return self;
        }
        let end = Timestamp::now() + credentials::lifetime(&self.validity, &self.renew_before).validity;
        self.ending_at(Timestamp::from_second(end.as_second()).ok())
    }

    /// With the attributes that tell a machine how to join.
    fn inviting(self, token: &BootstrapToken, invitation: Invitation) -> Self {
        let whole = token.whole();
        Self {
            token_id: BootstrapToken::public_half(&token.name).into(),
            join_command: invitation.command(&whole).into(),
            join_configuration: invitation.configuration(&whole).into(),
            hosts_entry: Attr::from_option(invitation.hosts_entry()),
            api_endpoint: invitation.endpoint.into(),
            ca_cert_hash: invitation.pin.into(),
            token: whole.into(),
            ..self
        }
    }
}

fn fingerprint(token: &BootstrapToken) -> String {
    sha256(serde_json::json!([token.name, token.groups]).to_string())
}

fn explained(error: pki::Error, token: &BootstrapToken) -> Diagnostic {
    match error {
        pki::Error::Kubernetes(Taken(_)) => {
            failure(error).detail(format!("Choose another name, or import that token with the id {:?}.", token.name))
        }
        _ => failure(error),
    }
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_bootstrap_token";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        Connection::validate(&config.kubernetes, diagnostics);
        credentials::validate_renewal(&config.validity, &config.renew_before, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        let terms = |model: &Self| (model.validity, model.renew, model.renew_before);
        let is_extended = |prior: &Self| prior.renews() && has_drift(&prior.drift);
        let kept = plan.prior.filter(|prior| terms(prior) == terms(plan.config) && !is_extended(prior));
        plan.planned.expires_at = credentials::kept(kept, |prior| &prior.expires_at);
        plan.planned.renew_at = credentials::kept(kept, |prior| &prior.renew_at);
        plan.planned.hosts_entry = credentials::kept(plan.prior, |prior| &prior.hosts_entry);
        plan.planned.token_id = plan.config.name.as_ref().map(|name| BootstrapToken::public_half(&name.0));
        plan.planned.drift = Vec::new().into();
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let Cluster { objects, uid, .. } = call.cluster(&planned.kubernetes, &Attr::Null, &deadline).await?;
        let invitation = Invitation::read(&objects).await.map_err(failure)?;
        let planned = planned.dated();
        let token = planned.parsed();
        let mark = Mark::new(fingerprint(&token));
        let state =
            Self { id: mark.id.clone().into(), cluster_uid: uid.into(), ..planned }.inviting(&token, invitation);

        let outcome = token.publish(&objects, &mark).await;
        if !matches!(outcome, Err(pki::Error::Kubernetes(Taken(_)))) {
            call.checkpoint(state.clone());
        }
        outcome.map_err(|error| explained(error, &token))?;
        token.publish(&objects, &mark.completed()).await.map_err(failure)?;
        Ok(state)
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        if !state.renews() && credentials::due(&state.expires_at).is_some() {
            return Ok(Some(Self { drift: Vec::new().into(), ..state }));
        }
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.read);
        let (token, id) = (&state.parsed(), &state.id.cloned().unwrap_or_default());
        let look = |Cluster { objects, .. }| async move {
            tokio::try_join!(token.observe(&objects, id), Invitation::read(&objects))
        };
        let Some((drift, invitation)) = call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await?
        else {
            return Ok(Some(state));
        };
        Ok(drift.map(|mut drift| {
            drift.extend(credentials::due(&state.renew_at));
            drift.extend((state.renews() && state.expires_at.is_null()).then(|| "it never expires".into()));
            Self { drift: drift.into(), ..state }.inviting(token, invitation)
        }))
    }

    async fn update(call: &Call<Self>, _: Self, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        let cluster = call.cluster(&planned.kubernetes, &planned.cluster_uid, &deadline).await?;
        let planned = planned.dated();
        let token = planned.parsed();
        let mark = Mark::resumed(planned.id.cloned().unwrap_or_default(), fingerprint(&token));
        token.publish(&cluster.objects, &mark).await.map_err(|error| explained(error, &token))?;
        Ok(planned)
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        let (name, id) = (&state.parsed().name, &state.id.cloned().unwrap_or_default());
        let revoke = |cluster: Cluster| async move { BootstrapToken::revoke(&cluster.objects, name, id).await };
        call.remove(&state.kubernetes, &state.cluster_uid, &deadline, BootstrapToken::key(name), revoke).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let name: Principal = id.parse().map_err(failure)?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let Cluster { objects, uid, .. } = call.cluster(&Attr::Null, &Attr::Null, &deadline).await?;
        let (token, id) = BootstrapToken::find(&objects, &name.0).await.map_err(failure)?;
        let is_usual = token.groups.iter().eq([BootstrapToken::NODES]);
        let groups = (!is_usual).then(|| token.groups.iter().cloned().map(Bootstrappers).collect());
        let found = Self {
            name: name.into(),
            groups: Attr::from_option(groups),
            id: id.into(),
            token: token.whole().into(),
            cluster_uid: uid.into(),
            ..plugin::defaults()
        };
        Ok(found.ending_at(token.expires_at))
    }
}
