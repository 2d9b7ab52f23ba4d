//! Gets a resource to its cluster, and decides what it means when that fails.

use std::{
    fmt::Display,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::Method;
use tokio::time::Instant;

use super::Connection;
use crate::{
    clients::kubernetes::{self, Error, Failure, Kind, Kubernetes, Objects, Source, uid_of},
    plugin::{self, Attr, Context, Diagnostic},
    resources::{
        Slipway,
        advice::{forget, kept},
        failure,
    },
    wait::Deadline,
};

/// For a request that keeps failing during a refresh, so that a cluster which is down does not hold up the plan.
const BRIEF: Duration = Duration::from_secs(2);
/// For one during an apply, which has to outlast the restart of an API server.
const PATIENT: Duration = Duration::from_secs(120);
/// How long a cluster that did not answer for one resource is not asked for the next.
const SILENCE: Duration = Duration::from_secs(30);

/// A cluster that has answered.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub objects: Objects,
    /// The UID of its `kube-system`, for the resource's `cluster_uid`.
    pub uid: String,
    /// How it was reached.
    pub connection: kubernetes::Connection,
}

/// One client for each connection, so that a thousand resources cost one login and one look at the UID.
#[derive(Default)]
pub struct Clusters(Mutex<Vec<(Identity, Slot)>>);

/// A connection, and what its file holds, which an apply may rewrite.
type Identity = (kubernetes::Connection, Option<Vec<u8>>);
type Slot = Arc<tokio::sync::Mutex<Contact>>;

#[derive(Default)]
enum Contact {
    #[default]
    Untried,
    Answered(Kubernetes, String),
    Silent {
        since: Instant,
        tried_for: Duration,
        reason: String,
    },
}

impl Clusters {
    fn slot(&self, connection: &kubernetes::Connection) -> Slot {
        let file = match &connection.source {
            Source::File(path) => std::fs::read(path).ok(),
            Source::Text(_) => None,
        };
        let identity = (connection.clone(), file);
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == identity) {
            return slot.clone();
        }
        let slot = Slot::default();
        slots.push((identity, slot.clone()));
        slot
    }
}

/// Why work on a cluster failed.
enum Miss {
    /// Nothing could be learnt of it.
    NoContact(String),
    /// Another cluster answered.
    Other(Diagnostic),
    Failed(Diagnostic),
}

impl Miss {
    fn of(error: &impl Failure) -> Self {
        if error.is_loss_of_contact() { Self::NoContact(error.to_string()) } else { Self::Failed(failure(error)) }
    }
}

impl From<Miss> for Diagnostic {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::NoContact(reason) => failure(reason),
            Miss::Other(error) | Miss::Failed(error) => error,
        }
    }
}

/// In all of these, `kubernetes` is the resource's argument and `uid` its `cluster_uid`, which is checked if known.
impl Context<Slipway> {
    /// The cluster for a create, update, import or data source.
    pub(in crate::resources) async fn cluster(
        &self,
        kubernetes: &Attr<Connection>,
        uid: &Attr<String>,
        deadline: &Deadline,
    ) -> Result<Cluster, Diagnostic> {
        Ok(self.reach(kubernetes, uid, deadline, PATIENT).await?)
    }

    /// Looks at the cluster for a refresh. Gives none, with a warning, if the state has to stand as it is.
    pub(in crate::resources) async fn refresh<T, E: Failure, F: Future<Output = Result<T, E>>>(
        &self,
        kubernetes: &Attr<Connection>,
        uid: &Attr<String>,
        deadline: &Deadline,
        look: impl FnOnce(Cluster) -> F,
    ) -> Result<Option<T>, Diagnostic> {
        let miss = match self.reach(kubernetes, uid, deadline, BRIEF).await {
            Ok(cluster) => match look(cluster).await {
                Ok(seen) => return Ok(Some(seen)),
                Err(error) => Miss::of(&error),
            },
            Err(miss) => miss,
        };
        let reason = match miss {
            Miss::NoContact(reason) => reason,
            Miss::Other(error) if self.provider().forget_unreachable => error.to_string(),
            miss => return Err(miss.into()),
        };
        self.warn(kept("The cluster", reason));
        Ok(None)
    }

    /// Deletes `what` from the cluster, or leaves it with a warning if the user lets an unreachable one go.
    pub(in crate::resources) async fn remove<E: Failure, F: Future<Output = Result<(), E>>>(
        &self,
        kubernetes: &Attr<Connection>,
        uid: &Attr<String>,
        deadline: &Deadline,
        what: impl Display,
        delete: impl FnOnce(Cluster) -> F,
    ) -> Result<(), Diagnostic> {
        let may_forget = self.provider().forget_unreachable;
        let outcome = match self.reach(kubernetes, uid, deadline, if may_forget { BRIEF } else { PATIENT }).await {
            Ok(cluster) => {
                let objects = Objects::new(cluster.objects.api().clone(), deadline.clone(), PATIENT);
                delete(Cluster { objects, ..cluster }).await.map_err(|error| Miss::of(&error))
            }
            Err(miss) => Err(miss),
        };
        match outcome {
            Err(miss @ (Miss::NoContact(_) | Miss::Other(_))) if may_forget => {
                let left = Diagnostic::warning(format!("{what} stays behind, if its cluster still exists"));
                self.warn(left.detail(Diagnostic::from(miss).to_string()));
                Ok(())
            }
            Err(miss @ Miss::NoContact(_)) => Err(Diagnostic::from(miss).detail(forget("cluster"))),
            outcome => Ok(outcome?),
        }
    }

    async fn reach(
        &self,
        kubernetes: &Attr<Connection>,
        uid: &Attr<String>,
        deadline: &Deadline,
        patience: Duration,
    ) -> Result<Cluster, Miss> {
        let provider = self.provider();
        let chosen = if kubernetes.is_null() { &provider.kubernetes } else { kubernetes };
        if !plugin::is_known(chosen) {
            return Err(Miss::NoContact("The provider's `kubernetes` argument is not known until apply".into()));
        }
        let chosen = chosen.known().ok_or_else(|| Miss::NoContact(NO_CLUSTER.into()))?;
        let connection = chosen.parsed(&provider.ssh).map_err(Miss::NoContact)?;

        let slot = provider.clusters.slot(&connection);
        let mut contact = slot.lock().await;
        let (api, found) = match &*contact {
            Contact::Answered(api, found) => (api.clone(), found.clone()),
            Contact::Silent { since, tried_for, reason } if patience <= *tried_for && since.elapsed() < SILENCE => {
                return Err(Miss::NoContact(reason.clone()));
            }
            _ => greet(provider, &connection, deadline, patience).await.map_err(|error| {
                if error.is_loss_of_contact() {
                    *contact =
                        Contact::Silent { since: Instant::now(), tried_for: patience, reason: error.to_string() };
                }
                Miss::of(&error)
            })?,
        };
        *contact = Contact::Answered(api.clone(), found.clone());

        if let Some(expected) = uid.known().filter(|expected| **expected != found) {
            let error = Diagnostic::error("The connection leads to another cluster").detail(format!(
                "The resource is in the cluster whose kube-system has the UID {expected}, but {} has {found}. Nothing \
                 was changed. Point the connection back at that cluster.",
                api.server()
            ));
            return Err(Miss::Other(error.detail(forget("cluster"))));
        }
        Ok(Cluster { objects: Objects::new(api, deadline.clone(), patience), uid: found, connection })
    }
}

async fn greet(
    provider: &Slipway,
    connection: &kubernetes::Connection,
    deadline: &Deadline,
    patience: Duration,
) -> Result<(Kubernetes, String), Error> {
    let api = deadline.bound("credentials", Kubernetes::connect(connection, &provider.connections)).await??;
    let objects = Objects::new(api.clone(), deadline.clone(), patience);
    let system = objects.request(Method::GET, &Kind::NAMESPACE.named("kube-system").path(), None).await?;
    Ok((api, uid_of(&system).to_owned()))
}

const NO_CLUSTER: &str = "No cluster is named\nSet `kubernetes` on the resource or on the provider, or set \
    KUBE_CONFIG_PATH. An import can only use the last two. ~/.kube/config is never read unless it is named.";
