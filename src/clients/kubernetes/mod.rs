//! Talks to a cluster's API server: directly, through a proxy or through an SSH tunnel.

mod connection;
mod discovery;
mod drain;
mod error;
mod handover;
mod key;
mod kubeconfig;
mod objects;
mod ownership;
mod route;
mod server;
mod troubles;
mod tunnel;

use std::{fmt, time::Duration};

use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::Api;
use tokio::io::DuplexStream;

pub use self::{
    connection::{Connection, Source},
    discovery::Served,
    error::{Error, Failure},
    handover::Handover,
    key::{Key, Kind},
    kubeconfig::Kubeconfig,
    objects::{MANAGER, Objects, condition, is_dying, secret_entry, uid_of},
    ownership::{Claim, NO_VERSION, id_of, is_owned, is_unfinished, mark_of, marked},
    route::Route,
    server::Server,
};

/// How long a small read may take before the server counts as unreachable.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// A client of one cluster. Clones share its connections.
///
/// It repeats no request by itself; [`Objects`] does.
#[derive(Clone)]
pub struct Kubernetes {
    client: kube::Client,
    server: String,
    described: Server,
}

impl Kubernetes {
    /// The client for typed and dynamic requests.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The address of the API server.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The API server, as the kubeconfig describes it.
    pub fn described(&self) -> &Server {
        &self.described
    }

    /// The UID of `kube-system`, which tells this cluster from any other at the same address.
    pub async fn uid(&self) -> Result<String, Error> {
        let namespaces = Api::<Namespace>::all(self.client());
        let namespace = self.promptly(namespaces.get("kube-system")).await?;
        namespace.metadata.uid.ok_or_else(|| Error::Unexpected(format!("{} gave kube-system no UID", self.server)))
    }

    /// A connection to a port of a pod, through the API server and the kubelet.
    pub async fn forward(&self, namespace: &str, pod: &str, port: u16) -> Result<DuplexStream, Error> {
        let pods = Api::<Pod>::namespaced(self.client(), namespace);
        let mut forwarder = self.promptly(pods.portforward(pod, &[port])).await?;
        forwarder
            .take_stream(port)
            .ok_or_else(|| Error::Unexpected(format!("port {port} of {namespace}/{pod} was not forwarded")))
    }

    async fn promptly<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        self.within(ANSWER_TIMEOUT, request).await
    }

    async fn within<T>(&self, limit: Duration, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        match tokio::time::timeout(limit, request).await {
            Ok(answer) => Ok(answer?),
            Err(_) => Err(Error::Unreachable(format!("{}: no answer within {}s", self.server, limit.as_secs()))),
        }
    }
}

impl fmt::Debug for Kubernetes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kubernetes").field(&self.server).finish()
    }
}
