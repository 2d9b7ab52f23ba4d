//! A ServiceAccount in a member, with its rights and a token that is rotated without a gap.

use serde_json::{Value, json};

use super::{Error, parts::Part};
use crate::{
    clients::kubernetes::{Key, Kind, Objects, secret_entry, uid_of},
    json::text,
    owner::{Mark, sha256},
    types::Secret,
    wait::Look,
};

const RBAC: &str = "rbac.authorization.k8s.io";
/// On the Secrets of an account's tokens: a digest of its name.
const HOLDER: &str = "slipway/account";

pub(super) struct Account {
    pub namespace: &'static str,
    pub name: String,
    /// The name and the rules of the ClusterRole that is made for it.
    pub role: Option<(String, Value)>,
    pub labels: Value,
    /// Each value has a Secret, and so a token, of its own.
    pub generation: String,
}

/// A token, and the authority of the cluster that issued it.
#[derive(Clone, Debug)]
pub struct Token {
    /// The bearer token.
    pub token: Secret,
    /// The authority, in PEM form.
    pub ca_pem: Option<String>,
}

impl Token {
    fn of(secret: &Value) -> Option<Self> {
        Some(Self { token: secret_entry(secret, "token")?.into(), ca_pem: secret_entry(secret, "ca.crt") })
    }
}

impl Account {
    pub fn key(&self) -> Key {
        Kind::SERVICE_ACCOUNT.at(self.namespace, &self.name)
    }

    fn holder(&self) -> String {
        sha256(&self.name)[..16].to_owned()
    }

    /// The Secret comes after the account, without which it would be deleted at once.
    fn parts(&self) -> (Vec<Part>, Part) {
        let metadata = json!({ "labels": self.labels });
        let mut parts = vec![Part(self.key(), json!({ "metadata": metadata, "automountServiceAccountToken": false }))];
        if let Some((name, rules)) = &self.role {
            let binding = json!({
                "metadata": metadata,
                "roleRef": { "apiGroup": RBAC, "kind": "ClusterRole", "name": name },
                "subjects": [{ "kind": "ServiceAccount", "namespace": self.namespace, "name": self.name }],
            });
            parts.push(Part(Kind::CLUSTER_ROLE.named(name), json!({ "metadata": metadata, "rules": rules })));
            parts.push(Part(Kind::CLUSTER_ROLE_BINDING.named(name), binding));
        }
        let mut secret = json!({ "type": "kubernetes.io/service-account-token", "metadata": metadata });
        secret["metadata"]["labels"][HOLDER] = self.holder().into();
        secret["metadata"]["annotations"] = json!({ "kubernetes.io/service-account.name": self.name });
        (parts, Part(Kind::SECRET.at(self.namespace, format!("{}-{}", self.name, self.generation)), secret))
    }

    /// Makes or mends it. Earlier tokens work until [`retire`](Self::retire).
    pub async fn grant(&self, objects: &Objects, mark: &Mark) -> Result<Token, Error> {
        let ((parts, secret), mut applied) = (self.parts(), Vec::new());
        for part in &parts {
            applied.push(part.put(objects, mark).await?);
        }
        let account = &applied[0];
        let look = || async {
            let found = secret.put(objects, mark).await?;
            Ok(match Token::of(&found) {
                Some(token) if is_for(&found, account) => Look::Done(token),
                Some(_) => {
                    objects.delete(&secret.0, uid_of(&found)).await?;
                    Look::NotYet("it holds the token of a deleted account".into())
                }
                None => Look::NotYet("it is empty. Check that kube-controller-manager is running.".into()),
            })
        };
        objects.deadline().until(&format!("a token in {}", secret.0), look).await
    }

    /// Adds what is wrong with it to `drift`. Gives whether any of it exists, and its token if that stands.
    pub async fn check(
        &self,
        objects: &Objects,
        id: &str,
        drift: &mut Vec<String>,
    ) -> Result<(bool, Option<Token>), Error> {
        let ((parts, secret), mut found) = (self.parts(), Vec::new());
        for part in &parts {
            found.push(part.check(objects, id, drift).await?);
        }
        let secret = secret.check(objects, id, drift).await?;
        if !self.earlier(objects).await?.is_empty() {
            drift.push(format!("an earlier token of {} still works", self.key()));
        }
        let standing =
            secret.as_ref().filter(|secret| found[0].as_ref().is_some_and(|account| is_for(secret, account)));
        Ok((secret.is_some() || found.iter().any(Option::is_some), standing.and_then(Token::of)))
    }

    /// Revokes all its tokens but the current one.
    pub async fn retire(&self, objects: &Objects) -> Result<(), Error> {
        for secret in self.earlier(objects).await? {
            objects.delete(&Kind::SECRET.at(self.namespace, text(&secret, "/metadata/name")), uid_of(&secret)).await?;
        }
        Ok(())
    }

    /// Deletes it. An API server remembers a token that it has accepted for ten seconds more.
    pub async fn revoke(&self, objects: &Objects, id: &str) -> Result<(), Error> {
        if objects.owned(&self.key(), id).await?.is_some() {
            self.retire(objects).await?;
        }
        let (parts, secret) = self.parts();
        for Part(key, _) in [&secret].into_iter().chain(parts.iter().rev()) {
            objects.remove(key, id).await?;
        }
        Ok(())
    }

    async fn earlier(&self, objects: &Objects) -> Result<Vec<Value>, Error> {
        let (selector, current) = (format!("{HOLDER}={}", self.holder()), self.parts().1.0.name);
        let mut secrets = objects.metadata_only().list(&Kind::SECRET, Some(self.namespace), &selector).await?;
        secrets.retain(|secret| secret["metadata"]["name"] != current);
        Ok(secrets)
    }
}

fn is_for(secret: &Value, account: &Value) -> bool {
    secret["metadata"]["annotations"]["kubernetes.io/service-account.uid"] == uid_of(account)
}
