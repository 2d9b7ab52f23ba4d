//! Virtual machines in a cluster, the networks that they join and the Services that lead to them.

pub mod attachment;
pub mod load_balancer;
pub mod vm;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    clients::kubernetes::{self, Failure, Key, Kind, Objects},
    owner::Mark,
    wait::GaveUp,
};

/// Labels, annotations or a selector.
pub type Labels = BTreeMap<String, String>;

/// Why an object could not be made, changed or removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked for does not fit the cluster. Nothing was made.
    #[error("{0}")]
    Refused(String),
    /// The work began, and did not reach its goal.
    #[error("{0}")]
    Failed(String),
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] kubernetes::Error),
}

impl Error {
    /// Whether the cluster said no, so that the request certainly had no effect.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Refused(_) | Self::Cluster(kubernetes::Error::Taken(_) | kubernetes::Error::Rejected(_)) => true,
            Self::Cluster(kubernetes::Error::Api(status)) => status.code < 500,
            _ => false,
        }
    }

    /// The object was deleted between the plan and now.
    pub fn vanished(key: &Key) -> Self {
        Self::Refused(format!("{key} was deleted after the plan was made\nPlan again, to see what that takes."))
    }
}

impl From<GaveUp> for Error {
    fn from(gave_up: GaveUp) -> Self {
        Self::Cluster(gave_up.into())
    }
}

impl Failure for Error {
    fn request(&self) -> Option<&kubernetes::Error> {
        match self {
            Self::Cluster(error) => Some(error),
            _ => None,
        }
    }
}

/// Makes an object whose kind comes with `product`, and says so if the cluster lacks that.
async fn make(objects: &Objects, key: &Key, object: Value, mark: &Mark, product: &str) -> Result<Value, Error> {
    let made = objects.make(key, object, mark).await;
    if made.as_ref().is_err_and(kubernetes::Error::is_not_found) {
        require(objects, &key.kind, product).await?;
    }
    Ok(made?)
}

async fn require(objects: &Objects, kind: &Kind, product: &str) -> Result<(), Error> {
    if objects.kinds(&kind.api_version).await?.iter().any(|served| served.kind == *kind) {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "The cluster has no {product}\n{} does not serve the kind {} of {}. Install {product} there, and make this \
         resource depend on what installs it.",
        objects.api().server(),
        kind.name,
        kind.api_version
    )))
}

/// The entries of `found` whose keys are among `ours`. What others add is no drift.
fn tracked(ours: &Labels, found: &Labels) -> Labels {
    found.iter().filter(|(key, _)| ours.contains_key(*key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A string that parses.
fn parsed<T: std::str::FromStr>(value: &Value) -> Option<T> {
    value.as_str()?.parse().ok()
}

/// A whole number that fits.
fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64()?.try_into().ok()
}
