//! Adds workers to a running cluster.
//!
//! A cluster that the service has forgotten is registered again as an imported one, its successor. That carries the
//! forgotten cluster's id as its OpenShift id, so whoever knows the one can find the other.

use std::time::Duration;

use serde_json::json;

use super::{
    Error, Machine, Machines, Role, Stage,
    cluster::{Identity, require},
    hosts::{is_member, passing},
    node_certificates,
    report::{self, Progress},
};
use crate::{
    clients::{
        assisted::{Assisted, Cluster, Host, Id},
        kubernetes::Objects,
    },
    wait::Look,
};

/// What stands in for the cluster with this id since the service forgot it, without its hosts.
pub async fn successor(service: &Assisted, id: &Id) -> Result<Option<Cluster>, Error> {
    Ok(service.imported_cluster(id).await?.filter(|found| found.imported))
}

/// The cluster or its successor, with its hosts.
async fn current(service: &Assisted, id: &Id) -> Result<Option<Cluster>, Error> {
    if let Some(cluster) = service.cluster(id).await? {
        return Ok(Some(cluster));
    }
    let Some(successor) = successor(service, id).await? else { return Ok(None) };
    Ok(service.cluster(&successor.id).await?)
}

/// Sees to it that hosts which boot from now on can register, and gives the id that they will register under.
///
/// This has to come before they boot, since an agent that is turned away does not try again.
pub async fn admit_hosts(service: &Assisted, identity: &Identity) -> Result<Id, Error> {
    let _turn = service.turn().await;
    let cluster = match current(service, &identity.id).await? {
        Some(cluster) => cluster,
        None => {
            tracing::info!("registering {} again, to add workers to it", identity.domain);
            let version = identity.version.as_ref().map(ToString::to_string).unwrap_or_default();
            service.import_cluster(&identity.id, &format!("api.{}", identity.domain), &version).await?
        }
    };
    if Stage::of(&cluster.status) != Stage::Installed {
        return Ok(cluster.id);
    }
    if !cluster.takes_added_hosts() {
        service.allow_added_hosts(&cluster.id).await?;
    }
    // Workers fetch their ignition from ports that a load balancer in front of the API's name does not pass on.
    if let Some(vip) = identity.api_vip.map(|vip| vip.to_string()).filter(|vip| *vip != cluster.api_vip_dns_name) {
        service.update_cluster(&cluster.id, &json!({ "api_vip_dns_name": vip })).await?;
    }
    Ok(cluster.id)
}

/// Those of `machines` that are workers and had no part in the cluster's installation.
pub fn latecomers(cluster: &Cluster, machines: &Machines) -> Machines {
    let is_late = |name: &str, machine: &Machine| {
        machine.role == Role::Worker && machine.host(name, &cluster.hosts).is_none_or(is_added)
    };
    machines.iter().filter(|(name, machine)| is_late(name, machine)).map(|(k, v)| (k.clone(), v.clone())).collect()
}

/// Installs `workers`, approves their certificate requests, and waits until their nodes are ready.
///
/// They get `patience` to register and pass the service's checks. One that is a node already is left alone.
pub async fn add(
    service: &Assisted,
    objects: &Objects,
    identity: &Identity,
    workers: &Machines,
    patience: Duration,
) -> Result<(), Error> {
    let mut absent = Machines::new();
    for (name, machine) in workers {
        if !node_certificates::is_settled(objects, name).await? {
            absent.insert(name.clone(), machine.clone());
        }
    }
    if absent.is_empty() {
        return Ok(());
    }
    let id = admit_hosts(service, identity).await?;
    let growth = Growth { service, objects, id: &id, workers: &absent, progress: Progress::default() };
    let outcome = async {
        service.deadline().within(patience).until("the new workers to be ready", || growth.start()).await?;
        service.deadline().until("the new workers to join", || growth.follow()).await
    };
    match outcome.await {
        Err(error) if error.is_cut_short() => Err(error.and(RESUME).and(report::events(service, &id).await)),
        Err(error) => Err(error.and(report::events(service, &id).await)),
        joined => joined,
    }
}

/// Removes the hosts of `workers` from the service, so that their names can be used again. No machine is touched.
pub async fn release(service: &Assisted, id: &Id, workers: &Machines) -> Result<(), Error> {
    let hosts = current(service, id).await?.map(|cluster| cluster.hosts).unwrap_or_default();
    for host in hosts.iter().filter(|host| workers.iter().any(|(name, machine)| machine.is(name, host))) {
        if workers.contains_key(&host.requested_hostname) {
            service.delete_host(host).await?;
        }
    }
    Ok(())
}

fn is_added(host: &Host) -> bool {
    host.kind == "AddToExistingClusterHost"
}

struct Growth<'a> {
    service: &'a Assisted,
    objects: &'a Objects,
    id: &'a Id,
    workers: &'a Machines,
    progress: Progress,
}

impl Growth<'_> {
    /// One step towards workers whose installation has begun.
    async fn start(&self) -> Result<Look<()>, Error> {
        let (hosts, mut obstacles) = (require(self.service, self.id).await?.hosts, Vec::new());
        for (name, machine) in self.workers {
            let Some(host) = machine.host(name, &hosts).filter(|host| is_added(host)) else {
                obstacles.push(machine.missing(name));
                continue;
            };
            if host.status.starts_with("installing") || is_member(host) || has_failed(host) {
                continue;
            }
            // A machine that was rebuilt leaves a registration behind, which would keep its name taken.
            for earlier in hosts.iter().filter(|other| other.id != host.id && machine.is(name, other)) {
                if matches!(earlier.status.as_str(), "disconnected" | "error") {
                    passing(self.service.delete_host(earlier).await)?;
                }
            }
            obstacles.extend(match machine.set_up(self.service, name, host).await? {
                None if host.status == "known" => passing(self.service.install_host(host).await)?,
                None => Some(report::host(host)),
                change => change,
            });
        }
        Ok(if obstacles.is_empty() { Look::Done(()) } else { self.progress.saw(obstacles) })
    }

    /// One look at them, which approves what they have asked for.
    async fn follow(&self) -> Result<Look<()>, Error> {
        let (hosts, mut obstacles) = (require(self.service, self.id).await?.hosts, Vec::new());
        for (name, machine) in self.workers {
            let Some(host) = machine.host(name, &hosts) else {
                obstacles.push(machine.missing(name));
                continue;
            };
            if has_failed(host) {
                // The service would keep a host that registers again in this state.
                passing(self.service.delete_host(host).await)?;
                let advice = "Boot it from the ISO again with an empty disk, and apply again.";
                return Err(Error::Failed(format!("Could not add {name}\n{}\n\n{advice}", report::host(host))));
            }
            // The service may call the host added only once its node has joined, so approving cannot wait for that.
            if let Some(obstacle) = node_certificates::admit(self.objects, name, host).await? {
                obstacles.extend([report::host(host), format!("{name}: {obstacle}")]);
            }
        }
        Ok(if obstacles.is_empty() { Look::Done(()) } else { self.progress.saw(obstacles) })
    }
}

fn has_failed(host: &Host) -> bool {
    matches!(host.status.as_str(), "error" | "cancelled")
}

const RESUME: &str = "Apply again to go on from here. A machine that booted before the cluster was opened for new \
    hosts has to boot the ISO again.";
