//! The tokens with which a kubelet asks for its first certificate.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Error;
use crate::{
    clients::kubernetes::{Key, Kind, Objects, id_of, marked, secret_entry, uid_of},
    owner::{Mark, random, sha256},
    types::Secret,
};

const TYPE: &str = "bootstrap.kubernetes.io/token";

/// A bootstrap token. Methods that take an `id` touch only a Secret with that id in its owner mark, or as its UID.
#[derive(Clone, Debug, PartialEq)]
pub struct BootstrapToken {
    /// What it is called, which decides its public half.
    pub name: String,
    /// Its secret half.
    pub secret: Secret,
    /// The groups of those who present it.
    pub groups: BTreeSet<String>,
    /// When it expires. Only one that something else made can lack this.
    pub expires_at: Option<Timestamp>,
}

impl BootstrapToken {
    /// The group that kubeadm lets join.
    pub const NODES: &str = "system:bootstrappers:kubeadm:default-node-token";

    /// A new secret half.
    pub fn generate_secret() -> Secret {
        let digit = |byte: &u8| char::from_digit(u32::from(byte % 32), 32);
        random::<16>().iter().filter_map(digit).collect::<String>().into()
    }

    /// The public half for a name. It follows from the name, so that a killed creation finds what it left.
    pub fn public_half(name: &str) -> String {
        let is_one = name.len() == 6 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        if is_one { name.to_owned() } else { sha256(name)[..6].to_owned() }
    }

    /// Both halves.
    pub fn whole(&self) -> Secret {
        format!("{}.{}", Self::public_half(&self.name), self.secret.expose()).into()
    }

    /// The Secret of the token with this name.
    pub fn key(name: &str) -> Key {
        Kind::SECRET.at("kube-system", format_args!("bootstrap-token-{}", Self::public_half(name)))
    }

    fn entries(&self) -> Vec<(&'static str, String)> {
        let mut entries = vec![
            ("token-id", Self::public_half(&self.name)),
            ("token-secret", self.secret.expose().to_owned()),
            ("usage-bootstrap-authentication", "true".into()),
            ("usage-bootstrap-signing", "true".into()),
            ("auth-extra-groups", Vec::from_iter(self.groups.iter().cloned()).join(",")),
        ];
        entries.extend(self.expires_at.map(|moment| ("expiration", format!("{moment:.0}"))));
        entries
    }

    /// Makes or mends its Secret.
    pub async fn publish(&self, objects: &Objects, mark: &Mark) -> Result<(), Error> {
        let entries = self.entries().into_iter().chain([("description", self.name.clone())]);
        let entries: Value = entries.map(|(name, value)| (name, BASE64_STANDARD.encode(value))).collect();
        let (key, mut secret) = (Self::key(&self.name), json!({ "type": TYPE, "data": entries }));
        match objects.owned(&key, &mark.id).await? {
            Some(found) => {
                secret["metadata"]["uid"] = uid_of(&found).into();
                objects.apply(&key, marked(secret, mark)).await?
            }
            None => objects.make(&key, secret, mark).await?,
        };
        Ok(())
    }

    /// What [`publish`](Self::publish) would put right, or none if its Secret is gone.
    pub async fn observe(&self, objects: &Objects, id: &str) -> Result<Option<Vec<String>>, Error> {
        let key = Self::key(&self.name);
        Ok(objects.owned(&key, id).await?.map(|secret| {
            let differs = |(name, value): &(&str, String)| secret_entry(&secret, name).unwrap_or_default() != *value;
            self.entries().into_iter().filter(differs).map(|(name, _)| format!("{name} in {key} was changed")).collect()
        }))
    }

    /// Deletes the Secret of the token with this name.
    pub async fn revoke(objects: &Objects, name: &str, id: &str) -> Result<(), Error> {
        Ok(objects.remove(&Self::key(name), id).await?)
    }

    /// The token that the cluster has under this name, and its id.
    pub async fn find(objects: &Objects, name: &str) -> Result<(Self, String), Error> {
        let secret = objects.get(&Self::key(name)).await?.filter(|secret| secret["type"] == TYPE);
        let secret = secret.ok_or_else(|| Error::Missing(Self::key(name).into()))?;
        let entry = |name| secret_entry(&secret, name).unwrap_or_default();
        let token = Self {
            name: name.to_owned(),
            secret: entry("token-secret").into(),
            groups: entry("auth-extra-groups").split_terminator(',').map(str::to_owned).collect(),
            expires_at: entry("expiration").parse().ok(),
        };
        Ok((token, id_of(&secret)))
    }
}
