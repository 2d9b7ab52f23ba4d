//! The owner mark on objects, and making one without taking somebody else's.

use serde_json::{Value, json};

use super::{Error, Key, Objects, uid_of};
use crate::owner::{Mark, Phase};

const ANNOTATION: &str = "slipway/owner";

/// No object has this version, and the server checks it only against one that exists: an apply with it can only create.
pub const NO_VERSION: &str = "1";

/// How an attempt to make an object ended.
#[derive(Debug)]
pub enum Claim {
    /// It is as asked for, and has our mark.
    Ours(Value),
    /// The name belongs to this object, which was left alone.
    Taken(Value),
}

/// The mark that an object carries.
pub fn mark_of(object: &Value) -> Option<Mark> {
    serde_json::from_str(object["metadata"]["annotations"][ANNOTATION].as_str()?).ok()
}

/// The id by which a resource knows an object: that of its owner mark, or else its UID.
pub fn id_of(object: &Value) -> String {
    mark_of(object).map_or_else(|| uid_of(object).to_owned(), |mark| mark.id)
}

/// Whether the object has `id` in its mark, or has it as its UID, as an imported one does.
pub fn is_owned(object: &Value, id: &str) -> bool {
    uid_of(object) == id || mark_of(object).is_some_and(|mark| mark.id == id)
}

/// Whether the creation that made the object has yet to succeed.
pub fn is_unfinished(object: &Value) -> bool {
    mark_of(object).is_some_and(|mark| mark.phase == Phase::Creating)
}

/// `object` with a mark. An apply without one removes it.
pub fn marked(mut object: Value, mark: &Mark) -> Value {
    object["metadata"]["annotations"][ANNOTATION] = json!(mark).to_string().into();
    object
}

impl Objects {
    /// Applies `object` with `mark`, if its name is free, or is held under that mark's id, or by a killed creation of
    /// the same configuration.
    pub async fn claim(&self, key: &Key, object: Value, mark: &Mark) -> Result<Claim, Error> {
        let (object, mut precondition) = (marked(object, mark), ("resourceVersion", NO_VERSION.to_owned()));
        loop {
            let mut object = object.clone();
            object["metadata"][precondition.0] = precondition.1.into();
            let refusal = match self.apply(key, object).await {
                Ok(applied) => return Ok(Claim::Ours(applied)),
                Err(refusal @ Error::Api(_)) => refusal,
                Err(error) => return Err(error),
            };
            let is_ours = |found: Mark| found.id == mark.id || found.is_unfinished(&mark.fingerprint);
            precondition = match self.get(key).await? {
                Some(found) if !mark_of(&found).is_some_and(is_ours) => return Ok(Claim::Taken(found)),
                _ if !refusal.is_conflict() => return Err(refusal),
                Some(found) if found["metadata"]["deletionTimestamp"].is_null() => ("uid", uid_of(&found).to_owned()),
                Some(dying) => {
                    self.await_gone(key, uid_of(&dying)).await?;
                    ("resourceVersion", NO_VERSION.to_owned())
                }
                None => ("resourceVersion", NO_VERSION.to_owned()),
            };
        }
    }

    /// The same as [`claim`](Self::claim), with an error for a name that is taken.
    pub async fn make(&self, key: &Key, object: Value, mark: &Mark) -> Result<Value, Error> {
        match self.claim(key, object, mark).await? {
            Claim::Ours(object) => Ok(object),
            Claim::Taken(_) => Err(Error::Taken(key.clone().into())),
        }
    }

    /// The object, if it is that of the resource with this id.
    pub async fn owned(&self, key: &Key, id: &str) -> Result<Option<Value>, Error> {
        Ok(self.get(key).await?.filter(|object| is_owned(object, id)))
    }

    /// Records on an object that the server sent that its creation has succeeded, unless it says so already.
    pub async fn complete(&self, key: &Key, object: &Value) -> Result<(), Error> {
        match mark_of(object).filter(|mark| mark.phase == Phase::Creating) {
            Some(mark) => self.set_mark(key, uid_of(object), &mark.completed()).await.map(drop),
            None => Ok(()),
        }
    }

    /// Deletes the object if it is that of the resource with this id, and waits until it is gone.
    pub async fn remove(&self, key: &Key, id: &str) -> Result<(), Error> {
        if let Some(object) = self.owned(key, id).await? {
            self.delete(key, uid_of(&object)).await?;
            self.await_gone(key, uid_of(&object)).await?;
        }
        Ok(())
    }

    /// Changes only the mark of the object with this UID.
    pub async fn set_mark(&self, key: &Key, uid: &str, mark: &Mark) -> Result<Value, Error> {
        self.patch(key, &marked(json!({ "metadata": { "uid": uid } }), mark)).await
    }
}
