//! Karmada, which propagates workloads: its chart, and its push-mode join without karmadactl.

mod chart;
mod join;
mod leave;

use http::Method;

pub use self::{
    chart::{Release, kubeconfig},
    join::Tokens,
};
use super::Error;
use crate::{
    clients::kubernetes::{Kind, Objects, condition},
    wait::Look,
};

const CLUSTER: Kind = Kind::new("cluster.karmada.io/v1alpha1", "Cluster", "clusters");
/// For credentials, on both sides.
const NAMESPACE: &str = "karmada-cluster";

/// Waits for the aggregated server that serves Clusters. Until it is up, every Cluster seems not to exist.
pub async fn await_api(karmada: &Objects) -> Result<(), Error> {
    let look = || async {
        match karmada.request(Method::GET, &format!("{}?limit=1", CLUSTER.path(None)), None).await {
            Ok(_) => Ok(Look::Done(())),
            Err(error) if error.is_not_found() => Ok(Look::NotYet(format!(
                "{} does not serve it. Check that this is Karmada's own API server, and not its host's.",
                karmada.api().server()
            ))),
            Err(error) if error.is_transient() => Ok(Look::NotYet(error.to_string())),
            Err(error) => Err(error.into()),
        }
    };
    karmada.deadline().until(&format!("Karmada's API {}", CLUSTER.api_version), look).await
}

/// Why Karmada does not count a member as Ready, if it does not.
pub async fn complaint(karmada: &Objects, member: &str) -> Result<Option<String>, Error> {
    let Some(cluster) = karmada.get(&CLUSTER.named(member)).await? else {
        return Ok(Some("Karmada has no such Cluster".into()));
    };
    Ok(match condition(&cluster, "Ready") {
        Some(ready) if ready["status"] == "True" => None,
        Some(ready) => {
            let [reason, message] = ["reason", "message"].map(|name| ready[name].as_str().unwrap_or_default());
            Some(format!(
                "{reason}: {message}. Karmada dials {}; if its pods cannot reach or trust that, set endpoint or \
                 ca_certificate.",
                cluster["spec"]["apiEndpoint"]
            ))
        }
        None => Some("it has no status. Check that karmada-controller-manager is running.".into()),
    })
}
