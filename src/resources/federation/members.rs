//! `slipway_federation_members`.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::{
    reference::Reference,
    tunnels::{restored_tunnel, tunnel_of},
};
use crate::{
    clients::kubernetes::Objects,
    federation::{Error, Listed, Login, Member, karmada},
    plugin::{Attr, Attributes, Context, DataSource, Diagnostic},
    resources::{
        Slipway,
        connection::{Cluster, Connection, Tunnel},
        failure,
    },
    types::{DnsLabel, Span},
    wait::Deadline,
};

/// The members of a federation, each asked for its health and version now, with the federation's own token.
///
/// A member that does not answer is listed as not healthy. To see those that the same apply joins, add `depends_on`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Members {
    /// The `reference` of the federation.
    #[attribute(required)]
    federation: Attr<Reference>,
    /// How long the answers may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,
    /// The members, by name.
    #[attribute(computed)]
    members: Attr<BTreeMap<String, Seen>>,
}

/// Deadlines.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Timeouts {
    /// For the host, which has to answer.
    #[attribute(default = "2m")]
    read: Attr<Span>,
    /// For each member. All are asked at once.
    #[attribute(default = "5s")]
    member: Attr<Span>,
}

/// A member.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Seen {
    /// The UID of its `kube-system`.
    #[attribute(computed)]
    cluster_uid: Attr<String>,
    /// Its region.
    #[attribute(computed)]
    region: Attr<DnsLabel>,
    /// Its zone.
    #[attribute(computed)]
    zone: Attr<DnsLabel>,
    /// Its labels.
    #[attribute(computed)]
    labels: Attr<BTreeMap<String, String>>,
    /// Whether the same cluster answered, accepted the token and called itself ready.
    #[attribute(computed)]
    healthy: Attr<bool>,
    /// Why it is not healthy, or null.
    #[attribute(computed)]
    problem: Attr<String>,
    /// Its version of Kubernetes, such as `1.34.3`, if it is healthy.
    #[attribute(computed)]
    version: Attr<String>,
    /// Whether Karmada reports it Ready. It is null if the member is not in Karmada, or Karmada does not answer.
    #[attribute(computed)]
    karmada_ready: Attr<bool>,
}

impl DataSource for Members {
    type Provider = Slipway;
    type Model = Self;

    const NAME: &'static str = "slipway_federation_members";

    async fn read(context: &Context<Slipway>, config: Self) -> Result<Self, Diagnostic> {
        let (reference, federation) = Reference::open(&config.federation)?;
        let deadline = context.deadline(&config.timeouts, |it| it.read);
        let host = reference.host(context, &deadline).await?.objects;
        federation.require(&host).await.map_err(failure)?;
        let mut listed = Vec::new();
        for member in federation.members(&host).await.map_err(failure)? {
            listed.push((federation.login(&host, &member.uid).await.map_err(failure)?, member));
        }
        let karmada = match &reference.karmada {
            Attr::Known(_) => {
                let reached = |karmada: Cluster| async { Ok::<_, Error>(karmada.objects) };
                context.refresh(&reference.karmada, &Attr::Null, &deadline, reached).await?
            }
            _ => None,
        };
        let soon = context.deadline(&config.timeouts, |it| it.member);
        let looks =
            listed.into_iter().map(|(login, member)| see(context, reference, karmada.as_ref(), member, login, &soon));
        let members: BTreeMap<_, _> = join_all(looks.collect::<Vec<_>>()).await.into_iter().collect();
        Ok(Self { members: members.into(), ..config })
    }
}

async fn see(
    context: &Context<Slipway>,
    reference: &Reference,
    karmada: Option<&Objects>,
    member: Listed,
    login: Option<Login>,
    deadline: &Deadline,
) -> (String, Seen) {
    let probe = async {
        let login = login.ok_or_else(|| failure("The registry has no token for it"))?;
        let private_key = tunnel_of(&reference.kubernetes, context.provider()).and_then(|tunnel| tunnel.private_key);
        let connection = Connection {
            kubeconfig: login.route.with_token(&member.name, &login.token).into(),
            tunnel: Attr::from_option(login.tunnel.map(|stored| Tunnel { private_key, ..restored_tunnel(&stored) })),
            ..Connection::default()
        };
        let own = context.cluster(&connection.into(), &member.uid.clone().into(), deadline).await?.objects;
        Member::check_health(&own).await.map_err(failure)?;
        Member::version(&own).await.map_err(failure)
    };
    let version: Result<_, Diagnostic> = probe.await;
    let karmada_ready = match karmada.filter(|_| member.is_in_karmada) {
        Some(karmada) => karmada::complaint(karmada, &member.name).await.ok().map(|complaint| complaint.is_none()),
        None => None,
    };
    let seen = Seen {
        cluster_uid: member.uid.into(),
        region: Attr::from_option(member.region),
        zone: Attr::from_option(member.zone),
        labels: member.labels.into(),
        healthy: version.is_ok().into(),
        problem: Attr::from_option(version.as_ref().err().map(Diagnostic::to_string)),
        version: Attr::from_option(version.ok()),
        karmada_ready: Attr::from_option(karmada_ready),
    };
    (member.name, seen)
}
