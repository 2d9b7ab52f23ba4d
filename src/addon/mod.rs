//! Installs manifests and Helm charts in any cluster, notices what changes in them, and removes them again.
//!
//! An [`Addon`] says what is wanted. An [`Installation`] brings a cluster to it, and keeps an [`Inventory`] of what it
//! made: in the cluster before each change, so that a killed run loses nothing, and in the caller's state.

mod apply;
mod chart;
pub mod cni;
mod drift;
mod error;
mod import;
mod inventory;
pub mod manifest;
mod patch;
mod placement;
mod readiness;
mod record;
mod removal;
mod rollout;
mod seal;
mod source;

use std::{
    collections::BTreeMap,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use futures::StreamExt;
use serde_json::Value;

pub use self::{
    chart::{Chart, ChartSource, overlay},
    error::Error,
    inventory::Inventory,
    patch::{Patch, Selector},
    readiness::{Check, Test, Which},
    removal::Byproducts,
    source::{Source, read},
};
use crate::{
    clients::{
        downloads::Downloads,
        kubernetes::{Connection, Objects, Served},
        ssh::Ssh,
    },
    json::{items, text},
    owner::{self, new_id},
    wait::Deadline,
};

/// How many requests one add-on has under way at a time.
const PARALLEL: usize = 12;

/// What is wanted in a cluster.
#[derive(Clone)]
pub struct Addon {
    /// For the release, and for objects that name none. It is made if it is needed and missing.
    pub namespace: String,
    /// The objects to apply, in any order.
    pub objects: Vec<Value>,
    /// A chart, which is installed after the namespaces, definitions and settings among `objects`.
    pub chart: Option<Chart>,
    /// Whether to wait for every rollout, and for `checks`.
    pub wait: bool,
    /// What else has to hold.
    pub checks: Vec<Check>,
    /// Whether to take over objects and a release that something else made.
    pub adopt: bool,
    /// Objects that others may edit. Only their deletion is drift.
    pub unwatched: Vec<Selector>,
}

impl Addon {
    /// One that has nothing yet, and waits.
    pub fn in_namespace(namespace: impl Into<String>) -> Self {
        let (objects, checks, unwatched) = Default::default();
        Self { namespace: namespace.into(), objects, chart: None, wait: true, checks, adopt: false, unwatched }
    }
}

/// A cluster, and the means to bring things to it.
#[derive(Clone)]
pub struct Site {
    /// The cluster, with the deadline of the work.
    pub objects: Objects,
    /// How Helm reaches it.
    pub connection: Connection,
    /// For a tunnel.
    pub ssh: Ssh,
    /// For manifests, charts and Helm.
    pub downloads: Downloads,
}

/// One add-on in one cluster, for the length of one request.
pub struct Installation {
    site: Site,
    /// The site's objects, without the megabytes that a definition's schema has.
    metadata: Objects,
    name: String,
    id: String,
    /// Whether no state holds it yet.
    is_new: bool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    inventory: Inventory,
    /// What was loaded for this run.
    sources: source::Digests,
    has_begun: bool,
    warnings: Vec<String>,
    kinds: BTreeMap<String, Vec<Served>>,
    /// The pods to describe if the work fails, as namespaces and label selectors.
    suspects: Vec<(String, String)>,
}

impl Installation {
    /// One that is to be created, or imported. Its `name` is unique in the cluster, and is at most 63 letters, digits,
    /// dashes and dots.
    pub fn new(site: Site, name: impl Into<String>) -> Self {
        Self { is_new: true, ..Self::existing(site, name, new_id(), Inventory::default()) }
    }

    /// One that a state holds. An empty `inventory` will do, as long as the record in the cluster is there.
    pub fn existing(site: Site, name: impl Into<String>, id: impl Into<String>, inventory: Inventory) -> Self {
        let (metadata, progress) = (site.objects.metadata_only(), Progress { inventory, ..Progress::default() });
        Self { site, metadata, name: name.into(), id: id.into(), is_new: false, progress: progress.into() }
    }

    /// The id in its owner mark.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it has in the cluster, for the state. It is true after a failure too.
    pub fn inventory(&self) -> Inventory {
        self.progress().inventory.clone()
    }

    /// Whether anything has been written to the cluster, so that a failed creation belongs in the state.
    pub fn has_begun(&self) -> bool {
        self.progress().has_begun
    }

    /// What the user should know, each with a summary as its first line.
    pub fn take_warnings(&self) -> Vec<String> {
        mem::take(&mut self.progress().warnings)
    }

    fn objects(&self) -> &Objects {
        &self.site.objects
    }

    fn deadline(&self) -> &Deadline {
        self.site.objects.deadline()
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs all of `work` to its end, so that nothing is cut off halfway, and then gives the first error.
async fn concurrently<T, E>(work: Vec<impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    futures::stream::iter(work).buffered(PARALLEL).collect::<Vec<_>>().await.into_iter().collect()
}

/// Short, since it only has to tell a thing from its own earlier versions.
fn digest(bytes: impl AsRef<[u8]>) -> String {
    owner::sha256(bytes)[..16].to_owned()
}

/// The first few of `names`, and how many more there are.
fn some_of(names: &[String], separator: &str) -> String {
    const MOST: usize = 8;
    match names.split_at_checked(MOST) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{}{separator}and {} more", first.join(separator), rest.len())
        }
        _ => names.join(separator),
    }
}
