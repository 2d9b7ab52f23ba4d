//! Reads and writes objects of any kind as JSON, outlasting the failures that pass.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, Request, header};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Error, Key, Kind, Kubernetes, key::segment};
use crate::wait::{Deadline, Look};

/// The field manager of everything that Slipway writes.
pub const MANAGER: &str = "slipway";

/// Admission webhooks may take 30 s between them.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(35);

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// The objects of one cluster, for one piece of work.
#[derive(Clone, Debug)]
pub struct Objects {
    api: Kubernetes,
    deadline: Deadline,
    patience: Duration,
    accept: &'static str,
}

impl Objects {
    /// A request that keeps failing is repeated for `patience`, after which its error is returned.
    pub fn new(api: Kubernetes, deadline: Deadline, patience: Duration) -> Self {
        Self { api, deadline, patience, accept: JSON }
    }

    /// The same objects, of which the server sends only `metadata`. It is not for [`edit`](Self::edit).
    pub fn metadata_only(&self) -> Self {
        Self { accept: METADATA, ..self.clone() }
    }

    /// The same objects for a few seconds more, even after a timeout or Ctrl-C, to say why a wait failed.
    pub fn for_evidence(&self) -> Self {
        Self { deadline: Deadline::new(Duration::from_secs(5), CancellationToken::new()), ..self.clone() }
    }

    /// The client underneath.
    pub fn api(&self) -> &Kubernetes {
        &self.api
    }

    /// The deadline of the work.
    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    /// The object, or none if the server says that it, its namespace or its kind does not exist.
    pub async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        found(self.request(Method::GET, &key.path(), None).await)
    }

    /// The objects that match a label selector, which may be empty. A kind that does not exist has none.
    pub async fn list(&self, kind: &Kind, namespace: Option<&str>, labels: &str) -> Result<Vec<Value>, Error> {
        let path = format!("{}?labelSelector={}", kind.path(namespace), segment(labels));
        let lists = Self { accept: if self.accept == METADATA { METADATA_LIST } else { JSON }, ..self.clone() };
        let list = found(lists.request(Method::GET, &path, None).await)?;
        Ok(match list.map(|mut list| list["items"].take()) {
            Some(Value::Array(items)) => items,
            _ => Vec::new(),
        })
    }

    /// The latest warnings about an object. They are meant for the report of another failure, so a failure gives none.
    pub async fn warnings(&self, key: &Key) -> Vec<Value> {
        let fields = format!("type=Warning,involvedObject.kind={},involvedObject.name={}", key.kind.name, key.name);
        let events = Kind::new("v1", "Event", "events").path(key.namespace.as_deref());
        let list = self.request(Method::GET, &format!("{events}?fieldSelector={}", segment(&fields)), None).await;
        crate::json::items(&list.unwrap_or_default(), "/items").iter().rev().take(3).cloned().collect()
    }

    /// Applies `object` server-side, taking its fields from any other manager. Its type and name come from `key`.
    ///
    /// With a `metadata.uid`, it fails instead of making a new object or changing a namesake.
    pub async fn apply(&self, key: &Key, mut object: Value) -> Result<Value, Error> {
        (object["apiVersion"], object["kind"]) = (json!(key.kind.api_version), json!(key.kind.name));
        object["metadata"]["name"] = json!(key.name);
        let path = format!("{}?fieldManager={MANAGER}&force=true&fieldValidation=Strict", key.path());
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(&object)).await
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, key: &Key, patch: &Value) -> Result<Value, Error> {
        let path = format!("{}?fieldManager={MANAGER}&fieldValidation=Strict", key.path());
        self.send(Method::PATCH, &path, "application/merge-patch+json", Some(patch)).await
    }

    /// Reads, changes and writes an object, again and again until nobody else wrote in between. Gives none if it does
    /// not exist. After a lost reply `change` may meet its own result, and must then leave it as it is.
    pub async fn edit<E: From<Error>>(
        &self,
        key: &Key,
        change: &(dyn Fn(&mut Value) -> Result<(), E> + Sync),
    ) -> Result<Option<Value>, E> {
        let path = format!("{}?fieldManager={MANAGER}&fieldValidation=Strict", key.path());
        loop {
            let Some(before) = self.get(key).await? else { return Ok(None) };
            let mut after = before.clone();
            change(&mut after)?;
            if after == before {
                return Ok(Some(after));
            }
            match found(self.request(Method::PUT, &path, Some(&after)).await) {
                Err(error) if error.is_conflict() => {}
                written => return Ok(written?),
            }
        }
    }

    /// Starts the deletion of the object with this UID, and of all that it owns. A namesake is left alone.
    pub async fn delete(&self, key: &Key, uid: &str) -> Result<(), Error> {
        let options = json!({ "preconditions": { "uid": uid }, "propagationPolicy": "Background" });
        match self.request(Method::DELETE, &key.path(), Some(&options)).await {
            Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
            _ => Ok(()),
        }
    }

    /// Waits until the object with this UID no longer exists.
    pub async fn await_gone(&self, key: &Key, uid: &str) -> Result<(), Error> {
        let look = || async {
            Ok(match self.get(key).await?.filter(|object| uid_of(object) == uid) {
                None => Look::Done(()),
                Some(object) => Look::NotYet(match &object["metadata"]["finalizers"] {
                    Value::Null => "it still exists".into(),
                    finalizers => format!("it is held by the finalizers {finalizers}"),
                }),
            })
        };
        self.deadline.until(&format!("{key} to be deleted"), look).await
    }

    /// Makes any request that is safe to repeat.
    pub async fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Error> {
        self.send(method, path, JSON, body).await
    }

    async fn send(&self, method: Method, path: &str, format: &str, body: Option<&Value>) -> Result<Value, Error> {
        let (started, body) = (Instant::now(), body.map(Value::to_string).unwrap_or_default());
        let attempt = || async {
            let request = Request::builder().method(&method).uri(path);
            let request = request.header(header::CONTENT_TYPE, format).header(header::ACCEPT, self.accept);
            let request = request.body(body.clone().into()).map_err(|error| Error::Unexpected(error.to_string()))?;
            match self.api.within(ANSWER_TIMEOUT, self.api.client.request_text(request)).await {
                // A conflict comes of a precondition, which the same request would fail again.
                Err(error) if error.is_transient() && !error.is_conflict() && started.elapsed() < self.patience => {
                    Ok(Look::NotYet(error.to_string()))
                }
                answer => answer.map(Look::Done),
            }
        };
        let answer = self.deadline.until("the Kubernetes API server", attempt).await?;
        serde_json::from_str(if answer.is_empty() { "null" } else { &answer })
            .map_err(|_| Error::Unexpected(format!("The answer to {method} {path} is not JSON.")))
    }
}

/// The UID of an object that the server sent.
pub fn uid_of(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

/// Whether an object's deletion has begun.
pub fn is_dying(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// An entry of a Secret.
pub fn secret_entry(secret: &Value, name: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][name].as_str()?).ok()?).ok()
}

/// The entry of `status.conditions` with this type.
pub fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
}

fn found(answer: Result<Value, Error>) -> Result<Option<Value>, Error> {
    match answer {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}
