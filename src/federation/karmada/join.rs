//! The objects that `karmadactl join` makes, under its names, so that Karmada's controllers and tools know them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{CLUSTER, NAMESPACE, await_api, complaint};
use crate::{
    clients::kubernetes::{Key, Kind, NO_VERSION, Objects, Route, is_dying, mark_of, marked, uid_of},
    federation::{
        Error, Member, Token,
        account::Account,
        parts::{Part, encoded},
    },
    json::{compact, text},
    owner::Mark,
    wait::Look,
};

/// The tokens that Karmada holds for a member.
#[derive(Clone, Debug)]
pub struct Tokens {
    /// That of its controllers.
    pub controller: Token,
    /// That with which it passes on its users' requests.
    pub impersonator: Token,
}

fn system_labels() -> Value {
    json!({ "karmada.io/system": "true" })
}

/// Makes the namespace for credentials unless it exists. Other members and control planes may use it too.
async fn ensure_namespace(objects: &Objects, mark: Option<&Mark>) -> Result<(), Error> {
    let namespace = json!({ "metadata": { "labels": system_labels(), "resourceVersion": NO_VERSION } });
    let key = Kind::NAMESPACE.named(NAMESPACE);
    match objects.get(&key).await? {
        Some(found) if !is_dying(&found) => return Ok(()),
        Some(dying) => objects.await_gone(&key, uid_of(&dying)).await?,
        None => {}
    }
    match objects.apply(&key, mark.into_iter().fold(namespace, marked)).await {
        Err(error) if !error.is_conflict() => Err(error.into()),
        _ => Ok(()),
    }
}

impl Member {
    /// Karmada applies whatever its users propagate, so it needs every right. It gives the impersonator's itself.
    pub(in crate::federation) fn karmada_accounts(&self) -> [Account; 2] {
        let name = format!("karmada-{}", self.name);
        let rules = json!([
            { "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] },
            { "nonResourceURLs": ["*"], "verbs": ["get"] },
        ]);
        let role = (format!("karmada-controller-manager:{name}"), rules);
        [(name, Some(role)), ("karmada-impersonator".into(), None)].map(|(name, role)| Account {
            namespace: NAMESPACE,
            name,
            role,
            labels: system_labels(),
            generation: self.generation(),
        })
    }

    pub(super) fn karmada_secrets(&self) -> [Key; 2] {
        [Kind::SECRET.at(NAMESPACE, &self.name), Kind::SECRET.at(NAMESPACE, format!("{}-impersonator", self.name))]
    }

    fn karmada_credentials(&self, route: Option<&Route>, tokens: Option<&Tokens>) -> [Part; 2] {
        let data = route.zip(tokens).map(|(route, Tokens { controller, impersonator })| {
            let ca = self.advertised(route).certificate_authority_data.or(controller.ca_pem.as_deref().map(encoded));
            let [controller, impersonator] = [controller, impersonator].map(|it| encoded(it.token.expose()));
            [json!({ "token": controller, "caBundle": ca }), json!({ "token": impersonator })]
        });
        let ([first, second], [controller, impersonator]) = (self.karmada_secrets(), data.unwrap_or_default());
        [(first, controller), (second, impersonator)]
            .map(|(key, data)| Part(key, compact(json!({ "metadata": { "labels": system_labels() }, "data": data }))))
    }

    fn karmada_cluster(&self, route: Option<&Route>) -> Part {
        let route = route.map(|route| self.advertised(route));
        let [secret, impersonator] =
            self.karmada_secrets().map(|key| json!({ "namespace": NAMESPACE, "name": key.name }));
        let spec = json!({
            "syncMode": "Push",
            "id": self.uid,
            "apiEndpoint": route.as_ref().map(|route| &route.server),
            "insecureSkipTLSVerification": route.as_ref().and_then(|route| route.insecure_skip_tls_verify).filter(|it| *it),
            "secretRef": secret,
            "impersonatorSecretRef": impersonator,
            "region": self.region,
            "zones": self.zone.as_ref().map(|zone| [zone]),
        });
        Part(CLUSTER.named(&self.name), compact(json!({ "metadata": { "labels": self.labels }, "spec": spec })))
    }

    /// Fails if Karmada knows the name or the cluster from elsewhere. Its server would not notice the second.
    pub async fn check_karmada(&self, karmada: &Objects) -> Result<(), Error> {
        await_api(karmada).await?;
        for cluster in karmada.list(&CLUSTER, None, "").await? {
            let name = text(&cluster, "/metadata/name");
            let has_name = name == self.name.as_str();
            let is_ours = has_name && mark_of(&cluster).is_some_and(|mark| mark.fingerprint == self.mark.fingerprint);
            if !is_ours && (has_name || cluster["spec"]["id"] == self.uid) {
                let what = if has_name { "another member named" } else { "this cluster, as" };
                return Err(Error::Refused(format!(
                    "Karmada already has {what} {name}\nThis resource did not join it, so it was left alone. Unjoin \
                     it there first, or set join_karmada = false."
                )));
            }
        }
        Ok(())
    }

    /// Makes or mends Karmada's accounts in the member.
    pub async fn grant_karmada(&self, member: &Objects) -> Result<Tokens, Error> {
        let ([controller, impersonator], mark) = (self.karmada_accounts(), self.lasting_mark());
        ensure_namespace(member, Some(&mark)).await?;
        Ok(Tokens {
            impersonator: impersonator.grant(member, &mark).await?,
            controller: controller.grant(member, &mark).await?,
        })
    }

    /// Registers the member, or mends its registration. A leave that has begun is finished first.
    pub async fn join_karmada(
        &self,
        karmada: &Objects,
        route: &Route,
        tokens: &Tokens,
        force_after: Option<Duration>,
    ) -> Result<(), Error> {
        tracing::info!("registering {} with Karmada", self.name);
        let (cluster, mark) = (self.karmada_cluster(Some(route)), self.lasting_mark());
        ensure_namespace(karmada, None).await?;
        let found = karmada.get(&cluster.0).await?;
        if found.is_none_or(|found| is_dying(&found)) {
            // Secrets that an earlier Cluster owned could be collected at any moment.
            self.leave_karmada(karmada, force_after).await?;
        }
        for secret in self.karmada_credentials(Some(route), Some(tokens)) {
            secret.put(karmada, &mark).await?;
        }
        let cluster = cluster.put(karmada, &mark).await?;
        let owner = json!({
            "apiVersion": CLUSTER.api_version, "kind": CLUSTER.name, "name": self.name, "uid": uid_of(&cluster),
            "controller": true, "blockOwnerDeletion": true,
        });
        for key in self.karmada_secrets() {
            karmada.patch(&key, &json!({ "metadata": { "ownerReferences": [owner] } })).await?;
        }
        Ok(())
    }

    /// Waits until Karmada has reached the member.
    pub async fn await_ready(&self, karmada: &Objects) -> Result<(), Error> {
        let look = || async { Ok(complaint(karmada, self.name.as_str()).await?.map_or(Look::Done(()), Look::NotYet)) };
        karmada.deadline().until(&format!("{} to be Ready in Karmada", self.name), look).await
    }

    /// Whether Karmada has anything of the member, and what is wrong with that. What is not given is not compared.
    pub async fn observe_karmada(
        &self,
        karmada: &Objects,
        route: Option<&Route>,
        tokens: Option<&Tokens>,
    ) -> Result<(bool, Vec<String>), Error> {
        let (mut exists, mut drift) = (false, Vec::new());
        for part in self.karmada_credentials(route, tokens).into_iter().chain([self.karmada_cluster(route)]) {
            exists |= part.check(karmada, &self.mark.id, &mut drift).await?.is_some();
        }
        Ok((exists, drift.iter().map(|complaint| format!("in Karmada, {complaint}")).collect()))
    }
}
