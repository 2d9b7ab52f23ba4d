//! What the resources share that are one object in a namespace.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Slipway, advice,
    connection::{Cluster, Connection},
    drift::has,
    failure,
    timeouts::Timeouts,
};
use crate::{
    clients::kubernetes::{self, Key, Kind, Objects, id_of, is_dying, is_owned, is_unfinished},
    kubevirt::{Error, Labels},
    owner::UNFINISHED_CREATION,
    plugin::{Attr, Context, Diagnostic},
    types::{DnsLabel, DnsName},
};

/// The drift of an object that somebody has begun to delete.
pub const DYING: &str = "it is being deleted";

/// What ties a resource to its object.
pub struct Handle<'a> {
    pub key: Key,
    pub id: &'a Attr<String>,
    pub kubernetes: &'a Attr<Connection>,
    pub cluster_uid: &'a Attr<String>,
    pub timeouts: &'a Attr<Timeouts>,
}

/// An object that an import id names.
pub struct Imported {
    pub cluster: Cluster,
    pub key: Key,
    pub id: String,
    pub object: Value,
}

impl Context<Slipway> {
    /// The cluster for a create.
    pub(super) async fn cluster_to_create(&self, handle: &Handle<'_>) -> Result<Cluster, Diagnostic> {
        self.cluster(handle.kubernetes, &Attr::Null, &self.deadline(handle.timeouts, |it| it.create)).await
    }

    /// The cluster's objects for an update.
    pub(super) async fn objects_to_update(&self, handle: &Handle<'_>) -> Result<Objects, Diagnostic> {
        let deadline = self.deadline(handle.timeouts, |it| it.update);
        Ok(self.cluster(handle.kubernetes, handle.cluster_uid, &deadline).await?.objects)
    }

    /// The object for a refresh, or none if it is gone. Gives nothing at all if the cluster cannot be asked.
    pub(super) async fn read_object(&self, handle: &Handle<'_>) -> Result<Option<Option<Value>>, Diagnostic> {
        let deadline = self.deadline(handle.timeouts, |it| it.read);
        let look = |cluster: Cluster| async move { cluster.objects.owned(&handle.key, &handle.id.or_default()).await };
        self.refresh(handle.kubernetes, handle.cluster_uid, &deadline, look).await
    }

    pub(super) async fn delete_object(&self, handle: &Handle<'_>) -> Result<(), Diagnostic> {
        let deadline = self.deadline(handle.timeouts, |it| it.delete);
        let delete = |cluster: Cluster| async move {
            tracing::info!("deleting {}", handle.key);
            cluster.objects.remove(&handle.key, &handle.id.or_default()).await
        };
        self.remove(handle.kubernetes, handle.cluster_uid, &deadline, &handle.key, delete).await
    }

    /// The object in the provider's cluster that `NAMESPACE/NAME` names.
    pub(super) async fn import_object(&self, kind: &Kind, id: &str) -> Result<Imported, Diagnostic> {
        let parts = id.split_once('/').and_then(|(namespace, name)| namespace.parse().ok().zip(name.parse().ok()));
        let (namespace, name): (DnsLabel, DnsName) =
            parts.ok_or_else(|| failure("Invalid import id\nWrite NAMESPACE/NAME."))?;
        let deadline = self.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let (cluster, key) = (self.cluster(&Attr::Null, &Attr::Null, &deadline).await?, kind.at(namespace, name));
        let object = cluster.objects.get(&key).await.map_err(failure)?;
        let object = object.ok_or_else(|| failure(format!("The cluster has no {key}")))?;
        Ok(Imported { cluster, key, id: id_of(&object), object })
    }
}

impl Handle<'_> {
    /// Changes the object, and gives it. Gives none if the plan knew that it was being deleted, so that it is made anew.
    pub async fn edit(
        &self,
        objects: &Objects,
        drift: &Attr<Vec<String>>,
        change: &(dyn Fn(&mut Value) + Sync),
    ) -> Result<Option<Value>, Error> {
        if has(drift, DYING) {
            return Ok(None);
        }
        tracing::info!("changing {}", self.key);
        let (id, vanished) = (self.id.or_default(), || Error::vanished(&self.key));
        let change = |found: &mut Value| is_owned(found, &id).then(|| change(found)).ok_or_else(vanished);
        objects.edit(&self.key, &change).await?.ok_or_else(vanished).map(Some)
    }

    /// The error of a create or update.
    pub fn explained(&self, error: Error) -> Diagnostic {
        match &error {
            Error::Cluster(kubernetes::Error::Taken(key)) if **key == self.key => failure(&error).detail(format!(
                "It was left alone. Choose another name, or import it with the id \"{}/{}\".",
                key.namespace.as_deref().unwrap_or_default(),
                key.name
            )),
            Error::Cluster(kubernetes::Error::Taken(_)) => failure(&error).detail("Delete it, or choose another name."),
            _ => failure(error),
        }
    }

    /// The error of a create that has left the object in the state.
    pub fn tainted(&self, error: Error) -> Diagnostic {
        self.explained(error).detail(advice::tainted(&self.key, "deletes it first"))
    }
}

/// The drift that any object can have.
pub fn drift_of(found: &Value) -> Vec<String> {
    let entries = [(is_dying(found), DYING), (is_unfinished(found), UNFINISHED_CREATION)];
    entries.into_iter().filter(|(holds, _)| *holds).map(|(_, entry)| entry.to_owned()).collect()
}

/// A map of labels or annotations as text.
pub fn labels<K: ToString, V: ToString>(argument: &Attr<BTreeMap<K, V>>) -> Labels {
    argument.known().into_iter().flatten().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

/// The argument for these labels or annotations.
pub fn labels_argument<K, V>(labels: &Labels) -> Attr<BTreeMap<K, V>>
where
    K: std::str::FromStr + Ord,
    V: std::str::FromStr + PartialEq,
{
    Attr::unless_empty(labels.iter().filter_map(|(key, value)| key.parse().ok().zip(value.parse().ok())).collect())
}

/// `state` with those of the named fields taken from `seen` in which that differs from `expected`. Both of those are
/// in normal form, so that `[]` in the state does not become null, nor a default that was spelled out.
macro_rules! refreshed {
    ($state:expr, $expected:expr, $seen:expr, [$($field:ident),+]) => {{
        let (mut state, expected, seen) = ($state, $expected, $seen);
        $(if expected.$field != seen.$field {
            state.$field = seen.$field;
        })+
        state
    }};
}
pub(super) use refreshed;
