//! A member, and what it holds in its own cluster.
//!
//! Only its profile on the host is ever marked as unfinished. A join that finds such a profile takes its id, and so
//! owns all that the killed one made, in whichever cluster.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use http::{Method, Request};
use serde_json::json;

use super::{Error, Federation, LABEL, Token, account::Account, karmada::Tokens};
use crate::{
    clients::kubernetes::{Kind, Objects, uid_of},
    json::text,
    owner::{Mark, sha256},
    types::{DnsLabel, Secret},
    wait::Look,
};

/// How long a new token and its binding may take to reach every API server.
const SPREADING: Duration = Duration::from_secs(60);

/// A cluster's membership, as it should be.
#[derive(Clone, Debug)]
pub struct Member {
    /// What it is a member of.
    pub federation: Federation,
    /// Its name there.
    pub name: DnsLabel,
    /// The UID of its `kube-system`.
    pub uid: String,
    /// The owner.
    pub mark: Mark,
    /// Its region.
    pub region: Option<DnsLabel>,
    /// Its zone in that region.
    pub zone: Option<DnsLabel>,
    /// The user's labels.
    pub labels: BTreeMap<String, String>,
    /// Another value gives other tokens.
    pub rotation: Option<String>,
    /// The name servers that its CoreDNS forwards the zone to, if it does.
    pub forward: Option<Vec<SocketAddr>>,
    /// Whether it is registered with Karmada.
    pub is_in_karmada: bool,
    /// The URL by which control planes reach it, if not ours.
    pub endpoint: Option<String>,
    /// The authority that they check it against, if not ours.
    pub ca_pem: Option<String>,
}

/// What was found in a member's cluster.
#[derive(Debug)]
pub struct Standing {
    /// Whether anything of the membership is left there.
    pub exists: bool,
    /// The federation's token, unless it was revoked.
    pub token: Option<Token>,
    /// Karmada's, likewise.
    pub karmada: Option<Tokens>,
    /// What an apply would put right.
    pub drift: Vec<String>,
}

impl Member {
    /// The drift of a member that is not to be in Karmada, and has begun to join it or not finished leaving.
    pub const LEFT_FROM_KARMADA: &str = "it still has Karmada's account";

    /// The same for every membership of one cluster in one federation.
    pub fn fingerprint(federation: &Federation, uid: &str) -> String {
        sha256(json!([federation.id, uid]).to_string())
    }

    /// The mark of all that is not the profile.
    pub(super) fn lasting_mark(&self) -> Mark {
        self.mark.completed()
    }

    pub(super) fn generation(&self) -> String {
        sha256(json!([self.mark.id, self.rotation]).to_string())[..8].to_owned()
    }

    /// It is in `kube-system`, so that leaving deletes no namespace, least of all the host's.
    fn reader(&self) -> Account {
        let name = format!("slipway-federation-{}", self.federation.tag());
        let rules = json!([
            { "apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"] },
            { "apiGroups": [""], "resources": ["services"], "verbs": ["get"] },
            { "apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list"] },
        ]);
        let (role, labels) = (Some((name.clone(), rules)), json!({ LABEL: self.federation.name }));
        Account { namespace: "kube-system", name, role, labels, generation: self.generation() }
    }

    /// Makes or mends the federation's account, and gives its token.
    pub async fn grant(&self, member: &Objects) -> Result<Secret, Error> {
        tracing::info!("issuing the federation's token in {}", self.name);
        Ok(self.reader().grant(member, &self.lasting_mark()).await?.token)
    }

    /// Shows that `holder`, which logs in with a new token, may read this very cluster. Gives its version.
    pub async fn prove(&self, holder: &Objects) -> Result<String, Error> {
        let look = || async {
            match holder.request(Method::GET, &Kind::NAMESPACE.named("kube-system").path(), None).await {
                Ok(system) if uid_of(&system) == self.uid => Ok(Look::Done(())),
                Ok(system) => Ok(Look::NotYet(format!("the cluster {} answered", uid_of(&system)))),
                Err(error) if error.is_rejected() => Ok(Look::NotYet(error.to_string())),
                Err(error) => Err(Error::from(error)),
            }
        };
        holder.deadline().within(SPREADING).until(&format!("{} to accept the new token", self.name), look).await?;
        Self::version(holder).await
    }

    /// Fails unless a cluster's API server calls itself ready.
    pub async fn check_health(cluster: &Objects) -> Result<(), Error> {
        let (client, request) = (cluster.api().client(), Request::get("/readyz").body(Vec::new()).unwrap_or_default());
        let answer = cluster.deadline().bound("the answer to /readyz", client.request_text(request)).await?;
        answer.map(drop).map_err(|error| Error::Cluster(error.into()))
    }

    /// The version of Kubernetes that a cluster runs, without a `v`.
    pub async fn version(cluster: &Objects) -> Result<String, Error> {
        Ok(text(&cluster.request(Method::GET, "/version", None).await?, "/gitVersion").trim_start_matches('v').into())
    }

    /// Forwards the zone or stops doing so, and revokes the tokens that nobody holds any more.
    pub async fn settle(&self, member: &Objects) -> Result<(), Error> {
        self.set_forwarding(member, self.forward.as_deref()).await?;
        self.reader().retire(member).await?;
        if !self.is_in_karmada {
            return self.revoke_karmada(member).await;
        }
        for account in self.karmada_accounts() {
            account.retire(member).await?;
        }
        Ok(())
    }

    /// Looks at the member's cluster.
    pub async fn observe(&self, member: &Objects) -> Result<Standing, Error> {
        let (mut drift, id) = (Vec::new(), &self.mark.id);
        let (mut exists, token) = self.reader().check(member, id, &mut drift).await?;
        let ([controller, impersonator], mut karmada) = (self.karmada_accounts(), None);
        if self.is_in_karmada {
            let controller = controller.check(member, id, &mut drift).await?;
            let impersonator = impersonator.check(member, id, &mut drift).await?;
            exists |= controller.0 || impersonator.0;
            karmada =
                controller.1.zip(impersonator.1).map(|(controller, impersonator)| Tokens { controller, impersonator });
        } else if member.owned(&controller.key(), id).await?.is_some() {
            drift.push(Self::LEFT_FROM_KARMADA.into());
        }
        exists |= self.observe_forwarding(member, &mut drift).await?;
        Ok(Standing { exists, token, karmada, drift })
    }

    /// Removes all that the membership has in the member's cluster.
    pub async fn revoke(&self, member: &Objects) -> Result<(), Error> {
        tracing::info!("revoking the tokens in {}", self.name);
        self.revoke_karmada(member).await?;
        self.reader().revoke(member, &self.mark.id).await?;
        self.set_forwarding(member, None).await
    }
}
