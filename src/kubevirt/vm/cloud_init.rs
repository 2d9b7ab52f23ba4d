//! What cloud-init is given: in the VirtualMachine itself, or in a Secret that the VM owns.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Vm;
use crate::{
    clients::kubernetes::{self, Key, Kind, Objects, marked, secret_entry, uid_of},
    json::{items, name_of},
    kubevirt::{Error, parsed},
    owner::Mark,
    types::{Secret, TextFile},
};

/// The most bytes of each kind of data that KubeVirt takes in the VirtualMachine itself.
pub const INLINE_LIMIT: usize = 2048;

/// On a Secret whose user data was write-only, so that an import does not put it in the state.
const PRIVATE: &str = "slipway/write-only";

/// The names of one kind of data: inline, inline in base64, as a reference, and in a Secret.
type Names = [&'static str; 4];
const USER: Names = ["userData", "userDataBase64", "secretRef", "userdata"];
const NETWORK: Names = ["networkData", "networkDataBase64", "networkDataSecretRef", "networkdata"];

/// What cloud-init is given. Without any data, the VM has no disk for it.
#[derive(Clone, Debug, PartialEq)]
pub struct CloudInit {
    /// The name of its disk and volume.
    pub volume: String,
    /// The user data.
    pub user: Option<Data>,
    /// The network data.
    pub network: Option<Data>,
}

/// One kind of data.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// Text that anybody who can see the VM may read.
    Text(TextFile),
    /// Text for a Secret, which is at hand only during an apply.
    Private(Option<Secret>),
    /// The name of a Secret that holds it.
    InSecret(String),
}

impl Default for CloudInit {
    fn default() -> Self {
        Self { volume: "cloud-init".into(), user: None, network: None }
    }
}

impl CloudInit {
    fn parts(&self) -> impl Iterator<Item = (Names, &Data)> {
        [(USER, &self.user), (NETWORK, &self.network)]
            .into_iter()
            .filter_map(|(names, data)| Some((names, data.as_ref()?)))
    }

    /// The entries of the VM's own Secret, with their text where that is at hand.
    fn secret_entries(&self) -> BTreeMap<&'static str, Option<&str>> {
        let mut entries = BTreeMap::new();
        for ([.., entry], data) in self.parts() {
            match data {
                Data::Text(text) if text.as_str().len() > INLINE_LIMIT => entries.insert(entry, Some(text.as_str())),
                Data::Private(text) => entries.insert(entry, text.as_ref().map(Secret::expose)),
                Data::Text(_) | Data::InSecret(_) => None,
            };
        }
        entries
    }

    /// Whether the VM needs a Secret of its own.
    pub(super) fn needs_secret(&self) -> bool {
        !self.secret_entries().is_empty()
    }

    /// Its device and its volume.
    pub(super) fn entries(&self, own_secret: &str) -> Option<(Value, Value)> {
        let in_secret = self.secret_entries();
        let member = |([inline, _, reference, entry], data): (Names, &Data)| match data {
            Data::InSecret(name) => (reference, json!({ "name": name })),
            Data::Text(text) if !in_secret.contains_key(entry) => (inline, json!(text.as_str())),
            Data::Text(_) | Data::Private(_) => (reference, json!({ "name": own_secret })),
        };
        let source: Value = self.parts().map(member).collect();
        let device = json!({ "name": self.volume, "disk": { "bus": "virtio" } });
        self.parts().next().map(|_| (device, json!({ "name": self.volume, "cloudInitNoCloud": source })))
    }

    /// What a VirtualMachine says. Data in a Secret is not looked up.
    pub(super) fn of(vm: &Value) -> Self {
        let volumes = items(vm, "/spec/template/spec/volumes");
        let Some(volume) = volumes.iter().find(|it| it["cloudInitNoCloud"].is_object()) else { return Self::default() };
        let source = &volume["cloudInitNoCloud"];
        let data = |[inline, encoded, reference, _]: Names| {
            let decoded =
                || String::from_utf8(BASE64_STANDARD.decode(source[encoded].as_str()?).ok()?).ok()?.parse().ok();
            (parsed(&source[inline]).or_else(decoded).map(Data::Text))
                .or_else(|| parsed(&source[reference]["name"]).map(Data::InSecret))
        };
        Self { volume: name_of(volume).unwrap_or_default().into(), user: data(USER), network: data(NETWORK) }
    }

    /// Whether the two give the guest the same.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (&self.user, &self.network) == (&other.user, &other.network)
    }
}

impl Vm {
    pub(super) fn secret_key(&self) -> Key {
        Kind::SECRET.at(&self.namespace, format!("{}-cloud-init", self.name))
    }

    /// Whether the VM's own Secret holds what it should.
    pub(super) async fn is_secret_intact(&self, objects: &Objects) -> Result<bool, Error> {
        if !self.cloud_init.needs_secret() {
            return Ok(true);
        }
        let secret = objects.get(&self.secret_key()).await?.unwrap_or_default();
        let holds = |(entry, text): (&str, Option<&str>)| {
            let found = secret_entry(&secret, entry);
            found.is_some_and(|found| text.is_none_or(|text| text.trim_end() == found.trim_end()))
        };
        Ok(self.cloud_init.secret_entries().into_iter().all(holds))
    }

    /// Refuses a Secret of that name which is somebody else's.
    pub(super) async fn check_secret(&self, objects: &Objects) -> Result<(), Error> {
        let key = self.secret_key();
        if self.cloud_init.needs_secret() && objects.get(&key).await?.is_some_and(|found| !self.controls(&found)) {
            return Err(kubernetes::Error::Taken(key.into()).into());
        }
        Ok(())
    }

    /// Writes the Secret if the VM needs one. `vm` owns it, so it goes when that is deleted by hand.
    pub(super) async fn write_secret(&self, objects: &Objects, vm: &Value, mark: &Mark) -> Result<(), Error> {
        let encoded = |(entry, text): (&'static str, Option<&str>)| Some((entry, BASE64_STANDARD.encode(text?)));
        let data: Option<BTreeMap<_, _>> = self.cloud_init.secret_entries().into_iter().map(encoded).collect();
        if let Some(data) = data.filter(|data| !data.is_empty()) {
            let kind = super::KIND;
            let owner =
                json!({ "apiVersion": kind.api_version, "kind": kind.name, "name": self.name, "uid": uid_of(vm) });
            let annotations = json!({ PRIVATE: matches!(self.cloud_init.user, Some(Data::Private(_))).to_string() });
            let secret =
                json!({ "metadata": { "ownerReferences": [owner], "annotations": annotations }, "data": data });
            objects.apply(&self.secret_key(), marked(secret, &mark.completed())).await?;
        }
        Ok(())
    }

    /// Whether the VM takes any data from the Secret that is named after it.
    pub(super) fn uses_secret(&self) -> bool {
        let own = Data::InSecret(self.secret_key().name);
        self.cloud_init.needs_secret() || self.cloud_init.parts().any(|(_, data)| *data == own)
    }

    /// Deletes the Secret, if it is the VM's.
    pub(super) async fn remove_secret(&self, objects: &Objects) -> Result<(), Error> {
        let key = self.secret_key();
        if let Some(secret) = objects.get(&key).await?.filter(|found| self.controls(found)) {
            objects.delete(&key, uid_of(&secret)).await?;
        }
        Ok(())
    }

    /// For an import: puts in place of a reference to the VM's own Secret the text that was too long to be inline.
    pub async fn look_up_cloud_init(&mut self, objects: &Objects) -> Result<(), Error> {
        let key = self.secret_key();
        let secret = if self.uses_secret() { objects.get(&key).await? } else { None };
        let Some(secret) = secret.filter(|secret| self.controls(secret)) else { return Ok(()) };
        for ([.., entry], data) in [(USER, &mut self.cloud_init.user), (NETWORK, &mut self.cloud_init.network)] {
            let is_private = entry == USER[3] && secret["metadata"]["annotations"][PRIVATE] == "true";
            let text = secret_entry(&secret, entry).and_then(|text| text.parse().ok());
            if let Some(text) = text.filter(|_| !is_private && *data == Some(Data::InSecret(key.name.clone()))) {
                *data = Some(Data::Text(text));
            }
        }
        Ok(())
    }
}

/// Removes from the volume the base64 form of each kind of data that it also has in another.
pub(super) fn drop_superseded(vm: &mut Value) {
    let volumes = vm.pointer_mut("/spec/template/spec/volumes").and_then(Value::as_array_mut);
    for source in volumes.into_iter().flatten().filter_map(|it| it.get_mut("cloudInitNoCloud")?.as_object_mut()) {
        for [inline, encoded, reference, _] in [USER, NETWORK] {
            if source.contains_key(inline) || source.contains_key(reference) {
                source.remove(encoded);
            }
        }
    }
}
