//! The members on the host: a ClusterProfile under each name, and a Secret under each cluster's UID.
//!
//! Making the two is what takes a name and a cluster, so that of two joins at once only one can have either.

use std::collections::BTreeMap;

use http::Method;
use jiff::{Timestamp, Unit};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Error, Federation, LABEL, Member,
    parts::{Part, encoded},
};
use crate::{
    clients::kubernetes::{Claim, Key, Kind, MANAGER, Objects, Route, condition, is_unfinished, mark_of, secret_entry},
    json::{compact, items, strings, text},
    owner::{Mark, Phase, UNFINISHED_APPLY},
    types::{DnsLabel, Secret},
};

const PROFILE: Kind = Kind::new("multicluster.x-k8s.io/v1alpha1", "ClusterProfile", "clusterprofiles");
const MANAGED_BY: &str = "x-k8s.io/cluster-manager";
const REGION: &str = "topology.kubernetes.io/region";
const ZONE: &str = "topology.kubernetes.io/zone";
const CLUSTER: &str = "slipway/cluster-uid";
const KARMADA: &str = "slipway/karmada";
const HEALTHY: &str = "ControlPlaneHealthy";

/// How the federation logs in to a member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    /// The way that the join took.
    pub route: Route,
    /// The SSH tunnel that it went through, without a key.
    pub tunnel: Option<Value>,
    /// The token, which has an entry of its own in the Secret.
    #[serde(skip)]
    pub token: Secret,
}

/// A member as the registry has it.
#[derive(Clone, Debug)]
pub struct Listed {
    /// Its name.
    pub name: String,
    /// The UID of its `kube-system`.
    pub uid: String,
    /// Its owner.
    pub mark: Option<Mark>,
    /// Its region.
    pub region: Option<DnsLabel>,
    /// Its zone.
    pub zone: Option<DnsLabel>,
    /// The labels that Slipway does not set by itself.
    pub labels: BTreeMap<String, String>,
    /// Whether it is registered with Karmada.
    pub is_in_karmada: bool,
}

impl Listed {
    fn of(profile: &Value) -> Self {
        let mut labels = strings(&profile["metadata"]["labels"]);
        let [_, _, uid, karmada, region, zone] = Member::OWN_LABELS.map(|label| labels.remove(label));
        let [region, zone] = [region, zone].map(|label| label?.parse().ok());
        let (name, mark) = (text(profile, "/metadata/name").into(), mark_of(profile));
        Self { name, uid: uid.unwrap_or_default(), mark, region, zone, labels, is_in_karmada: karmada.is_some() }
    }
}

impl Federation {
    /// The members, by name.
    pub async fn members(&self, host: &Objects) -> Result<Vec<Listed>, Error> {
        let profiles = host.metadata_only().list(&PROFILE, Some(self.namespace.as_str()), "").await?;
        Ok(profiles.iter().filter(|profile| mark_of(profile).is_some()).map(Listed::of).collect())
    }

    /// The login for the member with this UID, once its join has got that far.
    pub async fn login(&self, host: &Objects, uid: &str) -> Result<Option<Login>, Error> {
        Ok(host.get(&self.secret(uid)).await?.and_then(|secret| {
            let login = serde_json::from_str(&secret_entry(&secret, "route")?).ok()?;
            Some(Login { token: secret_entry(&secret, "token")?.into(), ..login })
        }))
    }

    fn secret(&self, uid: &str) -> Key {
        Kind::SECRET.at(&self.namespace, format!("cluster-{uid}"))
    }
}

impl Member {
    /// The labels of a profile that are not the user's to set.
    pub const OWN_LABELS: [&str; 6] = [MANAGED_BY, LABEL, CLUSTER, KARMADA, REGION, ZONE];

    fn profile(&self) -> Part {
        let mut labels = json!({
            MANAGED_BY: MANAGER,
            LABEL: self.federation.name,
            CLUSTER: self.uid,
            KARMADA: self.is_in_karmada.then_some("true"),
            REGION: self.region,
            ZONE: self.zone,
        });
        self.labels.iter().for_each(|(name, value)| labels[name] = json!(value));
        let spec = json!({ "displayName": self.name, "clusterManager": { "name": MANAGER } });
        Part(
            PROFILE.at(&self.federation.namespace, &self.name),
            compact(json!({ "metadata": { "labels": labels }, "spec": spec })),
        )
    }

    fn credential(&self, login: Option<&Login>) -> Part {
        let data = login.map(
            |login| json!({ "token": encoded(login.token.expose()), "route": encoded(&json!(login).to_string()) }),
        );
        let secret = json!({ "metadata": { "labels": { LABEL: self.federation.name } }, "data": data });
        Part(self.federation.secret(&self.uid), compact(secret))
    }

    /// The route as control planes take it.
    pub(super) fn advertised(&self, route: &Route) -> Route {
        let mut route = Route { proxy_url: None, ..route.clone() };
        if let Some(endpoint) = &self.endpoint {
            (route.server, route.tls_server_name) = (endpoint.clone(), None);
        }
        if let Some(pem) = &self.ca_pem {
            (route.certificate_authority_data, route.insecure_skip_tls_verify) = (Some(encoded(pem)), None);
        }
        route
    }

    fn access(&self, login: &Login) -> Value {
        let mut cluster = json!(self.advertised(&login.route));
        let secret = json!({ "clusterName": self.federation.secret(&self.uid).name });
        cluster["extensions"] = json!([{ "name": "client.authentication.k8s.io/exec", "extension": secret }]);
        json!({ "name": "secretreader", "cluster": cluster })
    }

    /// Fails if the name or the cluster is another member's. A new join takes the id of one that was killed.
    pub async fn check_registry(&mut self, host: &Objects) -> Result<(), Error> {
        self.federation.require(host).await?;
        for Listed { name, uid, mark, .. } in self.federation.members(host).await? {
            match mark {
                Some(mark) if mark.id == self.mark.id => {}
                Some(mark) if name == self.name.as_str() => {
                    if self.mark.phase != Phase::Creating || !mark.is_unfinished(&self.mark.fingerprint) {
                        return Err(self.name_is_taken());
                    }
                    self.mark = mark;
                }
                // Between unfinished joins of one cluster, the Secret decides.
                Some(mark) if uid == self.uid && mark.phase == Phase::Complete => return Err(self.is_a_member(&name)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Fails if the registry has it in Karmada. Revoking its tokens would then strand its workloads, unannounced.
    pub async fn check_outside_karmada(&self, host: &Objects) -> Result<(), Error> {
        let members = self.federation.members(host).await?;
        if members.iter().any(|it| it.name == self.name.as_str() && it.is_in_karmada) {
            return Err(Error::Refused(format!(
                "{} may still be registered with Karmada\nAn import or a killed apply left it so. Apply join_karmada = \
                 true, and then false.",
                self.name
            )));
        }
        Ok(())
    }

    /// Takes the name and the cluster. After a refusal, a new join has left nothing.
    pub async fn enrol(&self, host: &Objects) -> Result<(), Error> {
        tracing::info!("enrolling {} in federation {}", self.name, self.federation.name);
        let (Part(name, profile), Part(cluster, secret)) = (self.profile(), self.credential(None));
        if let Claim::Taken(_) = host.claim(&name, profile, &self.mark).await? {
            return Err(self.name_is_taken());
        }
        if host.owned(&cluster, &self.mark.id).await?.is_some() {
            return Ok(());
        }
        let Claim::Taken(held) = host.claim(&cluster, secret.clone(), &self.lasting_mark()).await? else {
            return Ok(());
        };
        let (id, members) = (mark_of(&held).map(|mark| mark.id), self.federation.members(host).await?);
        match members.iter().find(|member| member.mark.as_ref().map(|mark| &mark.id) == id.as_ref()) {
            Some(holder) => {
                host.remove(&name, &self.mark.id).await?;
                Err(self.is_a_member(&holder.name))
            }
            // Its profile is gone, so that membership is over.
            None => Part(cluster, secret).put(host, &self.lasting_mark()).await.map(drop),
        }
    }

    /// Stores the login, and what the member has just been seen to be.
    pub async fn register(&self, host: &Objects, login: &Login, version: &str) -> Result<(), Error> {
        self.credential(Some(login)).put(host, &self.lasting_mark()).await?;
        let (key, now) = (self.profile().0, Timestamp::now());
        let now = json!(now.round(Unit::Second).unwrap_or(now));
        loop {
            let mut profile = host.request(Method::GET, &key.path(), None).await?;
            let since =
                condition(&profile, HEALTHY).filter(|it| it["status"] == "True").map(|it| &it["lastTransitionTime"]);
            let healthy = json!({
                "type": HEALTHY, "status": "True", "reason": "ReadSucceeded", "lastTransitionTime": since.unwrap_or(&now),
                "message": "The member answered at the last apply. Nothing checks it between applies.",
            });
            let id = json!({ "name": "cluster.clusterset.k8s.io", "value": self.uid });
            for (list, by, entry) in [
                ("conditions", "type", healthy),
                ("properties", "name", id),
                ("accessProviders", "name", self.access(login)),
            ] {
                let others = items(&profile, &format!("/status/{list}")).iter().filter(|it| it[by] != entry[by]);
                profile["status"][list] = others.chain([&entry]).cloned().collect();
            }
            profile["status"]["version"] = json!({ "kubernetes": version });
            match host.request(Method::PUT, &format!("{}/status", key.path()), Some(&profile)).await {
                Err(error) if error.is_conflict() => {}
                written => return Ok(written.map(drop)?),
            }
        }
    }

    /// Records that the join has succeeded. It is one write, so a join is never half finished.
    pub async fn complete(&self, host: &Objects) -> Result<(), Error> {
        let key = self.profile().0;
        Ok(host.complete(&key, &host.request(Method::GET, &key.path(), None).await?).await?)
    }

    /// Whether the registry has anything of the member, and what is wrong with that.
    pub async fn observe_registry(&self, host: &Objects, login: Option<&Login>) -> Result<(bool, Vec<String>), Error> {
        let (mut drift, id) = (Vec::new(), &self.mark.id);
        let profile = self.profile().check(host, id, &mut drift).await?;
        let secret = self.credential(login).check(host, id, &mut drift).await?;
        if let Some(profile) = &profile {
            if is_unfinished(profile) {
                drift.push(UNFINISHED_APPLY.into());
            } else if login
                .is_some_and(|login| !items(profile, "/status/accessProviders").contains(&self.access(login)))
            {
                drift.push(format!("the status of {} was edited", self.profile().0));
            }
        }
        Ok((profile.is_some() || secret.is_some(), drift))
    }

    /// Frees the cluster and the name.
    pub async fn deregister(&self, host: &Objects) -> Result<(), Error> {
        tracing::info!("removing {} from the registry", self.name);
        host.remove(&self.federation.secret(&self.uid), &self.mark.id).await?;
        Ok(host.remove(&self.profile().0, &self.mark.id).await?)
    }

    fn name_is_taken(&self) -> Error {
        let (federation, name) = (&self.federation.name, &self.name);
        Error::Refused(format!(
            "Federation {federation} already has a member named {name}\nChoose another name, or import that member \
             with the id \"{federation}/{name}\"."
        ))
    }

    fn is_a_member(&self, name: &str) -> Error {
        let federation = &self.federation.name;
        Error::Refused(format!(
            "This cluster is already a member of {federation}, as {name}\nIts kube-system has the UID {}, and a cluster \
             joins once. Check the kubernetes argument, or import that member with the id \"{federation}/{name}\".",
            self.uid
        ))
    }
}
