//! Takes a cluster from its first registered host to `installed`. It can join in at any point, and never cancels.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use super::{
    ClusterSettings, Error, Machines, Role, Stage,
    cluster::require,
    hosts::{interfaces, passing},
    report::{self, Progress},
};
use crate::{
    clients::assisted::{Assisted, Cluster, Host, Id},
    wait::Look,
};

/// Installs the cluster on `machines`, which get `patience` to register and pass the service's checks.
pub async fn install(service: &Assisted, id: &Id, machines: &Machines, patience: Duration) -> Result<Cluster, Error> {
    let run = Run { service, id, machines, progress: Progress::default(), has_asked: AtomicBool::new(false) };
    let outcome = async {
        let started = service.deadline().within(patience).until("the hosts to be ready", || run.start()).await;
        started.map_err(|error| advised(error, NOT_BEGUN))?;
        let finished = service.deadline().until("OpenShift to be installed", || run.follow()).await;
        finished.map_err(|error| advised(error, GOES_ON))
    };
    match outcome.await {
        Err(error) => Err(error.and(report::events(service, id).await)),
        installed => installed,
    }
}

/// What is wrong with a cluster that the service calls installed, if anything.
pub fn shortcomings(cluster: &Cluster) -> Option<String> {
    let is_partial = ["degraded", "did not join"].iter().any(|words| cluster.status_info.contains(words));
    is_partial.then(|| format!("{}\n{}", cluster.status_info, report::whole(cluster).join("\n")))
}

fn advised(error: Error, advice: &str) -> Error {
    if error.is_cut_short() { error.and(advice) } else { error }
}

struct Run<'a> {
    service: &'a Assisted,
    id: &'a Id,
    machines: &'a Machines,
    progress: Progress,
    /// Whether this run has sent the request to install.
    has_asked: AtomicBool,
}

impl Run<'_> {
    /// One step towards an installation that has begun.
    async fn start(&self) -> Result<Look<()>, Error> {
        let cluster = require(self.service, self.id).await?;
        if Stage::of(&cluster.status) != Stage::Open {
            return Ok(Look::Done(()));
        }
        self.check_roles(&cluster)?;
        let mut obstacles = self.sort_out_others(&cluster).await?;
        for (name, machine) in self.machines {
            obstacles.extend(match machine.host(name, &cluster.hosts) {
                None => Some(machine.missing(name)),
                Some(host) => {
                    let unfit = || (host.status != "known").then(|| report::host(host));
                    machine.set_up(self.service, name, host).await?.or_else(unfit)
                }
            });
        }
        // The service calls a cluster ready without the workers that are still to come.
        if obstacles.is_empty() && cluster.status == "ready" {
            if !self.has_asked.swap(true, Relaxed) {
                tracing::info!("starting the installation of {}", cluster.name);
            }
            match passing(self.service.install(self.id).await)? {
                None => return Ok(Look::Done(())),
                Some(refusal) => obstacles.push(refusal),
            }
        }
        Ok(self.progress.saw([report::cluster(&cluster)].into_iter().chain(obstacles)))
    }

    fn check_roles(&self, cluster: &Cluster) -> Result<(), Error> {
        let listed = self.machines.values().filter(|machine| machine.role == Role::ControlPlane).count();
        match ClusterSettings::of(cluster).control_planes {
            needed if usize::from(needed) == listed => Ok(()),
            needed => Err(Error::Failed(format!(
                "The cluster needs {needed} control planes, but `hosts` has {listed}\nCorrect the roles, or the topology."
            ))),
        }
    }

    /// The service installs on every host that it has, so none but the expected ones may be there.
    async fn sort_out_others(&self, cluster: &Cluster) -> Result<Vec<String>, Error> {
        let mut obstacles = Vec::new();
        for host in &cluster.hosts {
            let claims: Vec<_> = self.machines.iter().filter(|(name, machine)| machine.is(name, host)).collect();
            match claims[..] {
                [] if host.inventory.is_none() => obstacles.push(report::host(host)),
                [] => return Err(stranger(host)),
                [(name, machine)] if machine.host(name, &cluster.hosts).is_some_and(|its| its.id == host.id) => {}
                [(name, _)] if host.status == "disconnected" => {
                    tracing::info!("removing host {}, which {name} was before it was rebuilt", host.id);
                    passing(self.service.delete_host(host).await)?;
                    obstacles.push(format!("{name}: an earlier registration is being removed"));
                }
                [(name, _)] => {
                    obstacles.push(format!("{name}: the host {} matches it too, and still reports", host.id))
                }
                [(first, _), (second, _), ..] => {
                    let advice = "Give each the MAC address of a machine of its own.";
                    return Err(Error::Failed(format!("{first} and {second} are the same host\n{advice}")));
                }
            }
        }
        Ok(obstacles)
    }

    /// One look at an installation that has begun.
    async fn follow(&self) -> Result<Look<Cluster>, Error> {
        let cluster = require(self.service, self.id).await?;
        let (name, seen) = (&cluster.name, report::whole(&cluster));
        let (summary, advice) = match Stage::of(&cluster.status) {
            Stage::Installed => return Ok(Look::Done(cluster)),
            Stage::Installing => return Ok(self.progress.saw(seen)),
            Stage::Failed if cluster.status == "cancelled" => {
                (format!("The installation of {name} was cancelled"), ANEW)
            }
            Stage::Failed => (format!("The installation of {name} failed"), ANEW),
            // A preparation that fails never reaches `error`: the cluster just goes back to where it was.
            Stage::Open if cluster.last_preparation.status == "failed" => {
                (format!("The preparation of {name} failed\n{}", cluster.last_preparation.reason), AGAIN)
            }
            Stage::Open => (format!("The installation of {name} stopped, and it is {} again", cluster.status), AGAIN),
        };
        Err(Error::Failed(format!("{summary}\n{}\n\n{advice}", seen.join("\n"))))
    }
}

fn stranger(host: &Host) -> Error {
    let macs: Vec<_> = interfaces(host).map(|interface| interface.mac_address.as_str()).collect();
    Error::Failed(format!(
        "A host that is not in `hosts` has registered\nIt is {} ({}), with the MAC addresses {}. Installing would \
         overwrite its disk too, so nothing was started. List it in `hosts`, or switch it off and remove it from the \
         cluster in the Assisted Installer.",
        host.requested_hostname,
        host.id,
        macs.join(", ")
    ))
}

const NOT_BEGUN: &str = "Check that each machine has booted the ISO and reaches the service, and mend what fails. Then \
    apply again; timeouts.hosts allows more time.";
const GOES_ON: &str = "The installation goes on. Apply again to wait for it.";
const AGAIN: &str = "Remove the cause, and apply again to start another attempt.";
const ANEW: &str = "To start anew, use -replace on the slipway_openshift_assisted_cluster, and boot the machines from \
    the new ISO with empty disks.";
