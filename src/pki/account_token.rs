//! A token of a ServiceAccount that lives and dies with a Secret, so that deleting the Secret revokes it.

use std::{collections::BTreeSet, time::Duration};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Error;
use crate::{
    clients::kubernetes::{Key, Kind, Objects, id_of, is_owned, mark_of, secret_entry, uid_of},
    owner::Mark,
    types::Secret,
    wait::Look,
};

const RBAC: &str = "rbac.authorization.k8s.io";
const LASTING: &str = "kubernetes.io/service-account-token";
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

/// A token, and the objects behind it. Methods that take an `id` touch only what has that id in its owner mark, or
/// has it as its UID, as an imported Secret does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountToken {
    /// Where the account and the Secret are. It must exist.
    pub namespace: String,
    /// The name of the Secret, and of the account that is made for it.
    pub name: String,
    /// An account to use instead of making one.
    pub existing_account: Option<String>,
    /// The ClusterRoles that the account is bound to. They must exist.
    pub cluster_roles: BTreeSet<String>,
    /// Without this, the token lasts until it is revoked.
    pub expiry: Option<Expiry>,
}

/// The limits of a token that expires.
#[derive(Clone, Debug, PartialEq)]
pub struct Expiry {
    /// How long it lasts, unless the API server allows less.
    pub validity: Duration,
    /// Who accepts it. If there are none, the API server does.
    pub audiences: BTreeSet<String>,
}

/// A token that works.
#[derive(Clone, Debug)]
pub struct Granted {
    /// The bearer token.
    pub token: Secret,
    /// When it expires, if it does.
    pub expires_at: Option<Timestamp>,
    /// The cluster's authority, which comes with a token that does not expire.
    pub ca_pem: Option<String>,
}

/// What was found of a token's objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// Whether any of them is left.
    pub exists: bool,
    /// Whether the token that was asked about has not been revoked.
    pub is_honoured: bool,
    /// What [`AccountToken::grant`] would put right.
    pub drift: Vec<String>,
}

impl AccountToken {
    /// The name of its account.
    pub fn account_name(&self) -> &str {
        self.existing_account.as_ref().unwrap_or(&self.name)
    }

    /// The user that it logs in as.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.account_name())
    }

    /// Its Secret.
    pub fn secret(&self) -> Key {
        Kind::SECRET.at(&self.namespace, &self.name)
    }

    fn account(&self) -> Key {
        Kind::SERVICE_ACCOUNT.at(&self.namespace, self.account_name())
    }

    fn binding(&self, role: &str) -> Key {
        Kind::CLUSTER_ROLE_BINDING.named(format_args!("slipway:{}:{}:{role}", self.namespace, self.name))
    }

    fn subjects(&self) -> Value {
        json!([{ "kind": "ServiceAccount", "namespace": self.namespace, "name": self.account_name() }])
    }

    fn secret_type(&self) -> &'static str {
        if self.expiry.is_some() { "Opaque" } else { LASTING }
    }

    /// What it makes, in the order of removal.
    fn keys(&self) -> Vec<Key> {
        let bindings = self.cluster_roles.iter().map(|role| self.binding(role));
        let account = self.existing_account.is_none().then(|| self.account());
        [self.secret()].into_iter().chain(bindings).chain(account).collect()
    }

    /// The mark for a creation: that of a killed one if there is one, since some of its objects may be complete already.
    pub async fn mark(&self, objects: &Objects, fingerprint: String) -> Result<Mark, Error> {
        for key in self.keys() {
            let found = objects.get(&key).await?.as_ref().and_then(mark_of);
            if let Some(mark) = found.filter(|mark| mark.is_unfinished(&fingerprint)) {
                return Ok(mark);
            }
        }
        Ok(Mark::new(fingerprint))
    }

    /// Makes or mends its objects, and gives the token. One that expires is new each time.
    pub async fn grant(&self, objects: &Objects, mark: &Mark) -> Result<Granted, Error> {
        self.converge(objects, mark).await?;
        match &self.expiry {
            Some(expiry) => self.request(objects, expiry).await,
            None => self.await_token(objects).await,
        }
    }

    /// Makes or mends its objects.
    pub async fn converge(&self, objects: &Objects, mark: &Mark) -> Result<(), Error> {
        for role in self.cluster_roles.iter().map(|role| Kind::CLUSTER_ROLE.named(role)) {
            objects.get(&role).await?.ok_or(Error::Missing(role.into()))?;
        }
        let account = match self.existing_account {
            Some(_) => objects.get(&self.account()).await?.ok_or_else(|| Error::Missing(self.account().into()))?,
            None => objects.make(&self.account(), json!({}), mark).await?,
        };
        let mut secret = objects.owned(&self.secret(), &mark.id).await?;
        // Neither the type nor the account of a Secret can change.
        if let Some(unfit) = secret.take_if(|secret| !self.fits(secret, &account)) {
            objects.delete(&self.secret(), uid_of(&unfit)).await?;
        }
        if secret.is_none() {
            let annotations = json!({ ACCOUNT_NAME: self.account_name(), ACCOUNT_UID: uid_of(&account) });
            let secret = json!({ "type": self.secret_type(), "metadata": { "annotations": annotations } });
            objects.make(&self.secret(), secret, mark).await?;
        }
        for role in &self.cluster_roles {
            let reference = json!({ "apiGroup": RBAC, "kind": "ClusterRole", "name": role });
            let binding = json!({ "roleRef": reference, "subjects": self.subjects() });
            objects.make(&self.binding(role), binding, mark).await?;
        }
        Ok(())
    }

    fn fits(&self, secret: &Value, account: &Value) -> bool {
        secret["type"] == self.secret_type() && secret["metadata"]["annotations"][ACCOUNT_UID] == uid_of(account)
    }

    async fn await_token(&self, objects: &Objects) -> Result<Granted, Error> {
        let look = || async {
            let secret = objects.get(&self.secret()).await?.ok_or_else(|| Error::Missing(self.secret().into()))?;
            Ok(match secret_entry(&secret, "token") {
                Some(token) => Look::Done(Granted {
                    token: token.into(),
                    expires_at: None,
                    ca_pem: secret_entry(&secret, "ca.crt"),
                }),
                None => Look::NotYet("it is empty. Check that kube-controller-manager is running.".into()),
            })
        };
        objects.deadline().until(&format!("a token in {}", self.secret()), look).await
    }

    async fn request(&self, objects: &Objects, expiry: &Expiry) -> Result<Granted, Error> {
        let request = json!({ "spec": {
            "expirationSeconds": expiry.validity.as_secs(),
            "audiences": expiry.audiences,
            "boundObjectRef": { "apiVersion": "v1", "kind": "Secret", "name": self.name },
        } });
        let answer = objects.request(Method::POST, &format!("{}/token", self.account().path()), Some(&request)).await?;
        let text = |name| answer["status"][name].as_str().unwrap_or_default();
        let expires_at = text("expirationTimestamp").parse().ok();
        Ok(Granted { token: text("token").to_owned().into(), expires_at, ca_pem: None })
    }

    /// Records on its objects that their creation has succeeded.
    pub async fn complete(&self, objects: &Objects, mark: &Mark) -> Result<(), Error> {
        for key in self.keys() {
            if let Some(object) = objects.owned(&key, &mark.id).await? {
                objects.complete(&key, &object).await?;
            }
        }
        Ok(())
    }

    /// Looks at its objects, and at whether they still stand behind `token`.
    pub async fn observe(&self, objects: &Objects, id: &str, token: Option<&Secret>) -> Result<Standing, Error> {
        let (secret, account) = (self.secret(), self.account());
        let (found, holder) = tokio::try_join!(objects.owned(&secret, id), objects.get(&account))?;
        let holder = holder.filter(|holder| self.existing_account.is_some() || is_owned(holder, id));
        let mut exists = found.is_some() || (holder.is_some() && self.existing_account.is_none());

        let revocation = match (&found, &holder) {
            (_, None) => Some(format!("{account} was deleted, which revoked the token")),
            (None, _) => Some(format!("{secret} was deleted, which revoked the token")),
            (Some(found), Some(holder)) => {
                let stands = self.fits(found, holder) && token.is_some_and(|token| stands_behind(found, token));
                (!stands).then(|| format!("{secret} does not stand behind the token in the state"))
            }
        };
        let is_honoured = revocation.is_none();
        let mut drift = Vec::from_iter(revocation);
        for key in self.cluster_roles.iter().map(|role| self.binding(role)) {
            let binding = objects.owned(&key, id).await?;
            exists |= binding.is_some();
            match binding {
                None => drift.push(format!("{key} was deleted")),
                Some(binding) if binding["subjects"] != self.subjects() => drift.push(format!("{key} was changed")),
                Some(_) => {}
            }
        }
        Ok(Standing { exists, is_honoured, drift })
    }

    /// Takes away roles that it had before.
    pub async fn unbind(&self, objects: &Objects, id: &str, roles: &BTreeSet<String>) -> Result<(), Error> {
        for role in roles {
            objects.remove(&self.binding(role), id).await?;
        }
        Ok(())
    }

    /// Deletes its objects. An API server remembers a token that it has accepted for ten seconds more.
    pub async fn revoke(&self, objects: &Objects, id: &str) -> Result<(), Error> {
        for key in self.keys() {
            objects.remove(&key, id).await?;
        }
        Ok(())
    }

    /// The token whose Secret this is, with its id and, if the Secret holds it, the token itself.
    pub async fn find(objects: &Objects, namespace: &str, name: &str) -> Result<(Self, String, Option<Secret>), Error> {
        let mut found = Self { namespace: namespace.into(), name: name.into(), ..Self::default() };
        let secret = objects.get(&found.secret()).await?.ok_or_else(|| Error::Missing(found.secret().into()))?;
        let account = secret["metadata"]["annotations"][ACCOUNT_NAME].as_str();
        let account = account.ok_or_else(|| Error::Failed(format!("{} is not an account's token", found.secret())))?;
        let id = id_of(&secret);
        if account == name && objects.owned(&found.account(), &id).await?.is_some() {
            let bindings = objects.list(&Kind::CLUSTER_ROLE_BINDING, None, "").await?;
            let roles = bindings.iter().filter(|it| is_owned(it, &id)).filter_map(|it| it["roleRef"]["name"].as_str());
            found.cluster_roles = roles.map(str::to_owned).collect();
        } else {
            found.existing_account = Some(account.to_owned());
        }
        Ok((found, id, secret_entry(&secret, "token").map(Secret::from)))
    }
}

/// Whether `token` is the one that the Secret holds, or is bound to the Secret.
fn stands_behind(secret: &Value, token: &Secret) -> bool {
    let payload = token.expose().split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    let claims: Value = payload.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    claims["kubernetes.io"]["secret"]["uid"] == uid_of(secret)
        || secret_entry(secret, "token").is_some_and(|held| held == token.expose())
}
