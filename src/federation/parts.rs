//! The objects that a membership is made of: one description serves to make, check and mend each.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::Error;
use crate::{
    clients::kubernetes::{Claim, Key, Objects, is_dying, mark_of, uid_of},
    owner::Mark,
};

/// An object as it should be.
pub(super) struct Part(pub Key, pub Value);

impl Part {
    /// Makes or mends it. An object with another id and the same fingerprint is left from an earlier membership of
    /// the same cluster in the same federation, which the registry has shown to be over.
    pub async fn put(&self, objects: &Objects, mark: &Mark) -> Result<Value, Error> {
        let Self(key, object) = self;
        loop {
            match objects.claim(key, object.clone(), mark).await? {
                Claim::Ours(applied) => return Ok(applied),
                Claim::Taken(found) if mark_of(&found).is_some_and(|it| it.fingerprint == mark.fingerprint) => {
                    objects.set_mark(key, uid_of(&found), mark).await?;
                }
                Claim::Taken(_) => {
                    return Err(Error::Refused(format!(
                        "{key} already exists at {}\nSomething else made it, such as karmadactl or another \
                         federation, so it was left alone. Undo that join first.",
                        objects.api().server()
                    )));
                }
            }
        }
    }

    /// Adds what is wrong with it to `drift`, and gives it if it exists.
    pub async fn check(&self, objects: &Objects, id: &str, drift: &mut Vec<String>) -> Result<Option<Value>, Error> {
        let found = objects.owned(&self.0, id).await?;
        match &found {
            None => drift.push(format!("{} is missing", self.0)),
            Some(found) if is_dying(found) => {
                drift.push(format!("{} is being deleted", self.0));
            }
            Some(found) if !holds(found, &self.1) => drift.push(format!("{} was edited", self.0)),
            Some(_) => {}
        }
        Ok(found)
    }
}

/// Whether `found` has all the fields of `wanted`. A list must be whole, since one more rule is one more right.
fn holds(found: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, wanted)| holds(&found[name], wanted)),
        wanted => found == wanted,
    }
}

/// Text as the `data` of a Secret holds it.
pub(super) fn encoded(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}
