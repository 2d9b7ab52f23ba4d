//! Removes a cluster, and clears what a killed creation left.

use futures::future::join_all;

use super::{Cluster, Error, Node, Owner, access::PATIENT, act::all_or_every_error, marks::OwnerFile, observe::survey};
use crate::{hypervisor::Site, wait::Deadline};

impl Cluster {
    /// Resets the hosts and deletes all that is on the hypervisor. Unless told to `forget_unreachable`, it starts
    /// only if every part answers. The state keeps what could not be removed.
    pub async fn destroy(&self, forget_unreachable: bool, deadline: &Deadline) -> Result<(), Error> {
        let is_host = |node: &Node| node.vm().is_none() && node.claimed;
        let hypervisor = self.observe_vms(PATIENT, deadline).await?;
        let silent = deadline.bound("the hosts to answer", self.observe_machines(PATIENT, is_host)).await??;
        let mut unreachable: Vec<_> =
            hypervisor.iter().map(|error| format!("The hypervisor: {}", error.brief())).collect();
        unreachable.extend(silent.iter().map(|(name, error)| format!("{name}: {}", error.brief())));
        if !unreachable.is_empty() && !forget_unreachable {
            return Err(Error::OutOfReach(unreachable));
        }

        // Hosts go first, as the way to them may lead over the hypervisor's network.
        let nodes = self.observed().nodes;
        let releases = nodes.iter().filter(|(_, node)| is_host(node)).map(async |(name, node)| {
            if node.answers && node.system.as_ref().is_some_and(|system| !matches!(system.owner, Owner::Other(_))) {
                tracing::info!(node = %name, "resetting the machine");
                let released =
                    deadline.bound("the reset", self.release(name)).await.unwrap_or_else(|late| Err(late.into()));
                released.map_err(|error| Error::Failed(format!("Could not reset {name}\n{error}")))?;
            } else {
                self.abandon(name);
            }
            self.record(|state| state.observed.nodes.remove(name));
            Ok(())
        });
        all_or_every_error(join_all(releases.collect::<Vec<_>>()).await)?;

        if hypervisor.is_some() {
            let name = &self.spec.name;
            self.warn(format!(
                "Cluster {name} was left on its hypervisor\nIt could not be reached. Its VMs, network and pool stay \
                 there, and can be imported with the id \"libvirt:{name}\"."
            ));
        } else if self.spec.libvirt.is_some() {
            tracing::info!("deleting the VMs, their disks and their network");
            self.site()?.destroy(deadline).await?.into_iter().for_each(|warning| self.warn(warning));
        }
        Ok(())
    }

    /// Before a creation: removes what a killed run of the same configuration left.
    ///
    /// Carrying on under its id would be unsafe. The key to its VMs is lost, and with `create_before_destroy` a tainted
    /// resource that still has that id is deleted afterwards.
    pub async fn clear_remains(&self, deadline: &Deadline) -> Result<(), Error> {
        let on_hypervisor = match &self.hypervisor {
            Some(hypervisor) => Site::marks(hypervisor, &self.spec.name, deadline).await?.map(|marked| marked.mark),
            None => None,
        };
        let nodes = self.observed().nodes;
        let on_hosts = nodes.iter().filter(|(_, node)| node.vm().is_none()).map(async |(name, _)| {
            let report = survey(&self.machine(name).await.ok()?, "", PATIENT).await.ok()?;
            serde_json::from_str::<OwnerFile>(&report.attachment("owner")?).ok().map(|owner| owner.mark)
        });
        let on_hosts = deadline.bound("the hosts to answer", join_all(on_hosts.collect::<Vec<_>>())).await?;
        let marks: Vec<_> = on_hypervisor.iter().chain(on_hosts.iter().flatten()).collect();

        let fingerprint = self.spec.fingerprint();
        let Some(first) = marks.first() else { return Ok(()) };
        if !marks.iter().all(|mark| mark.id == first.id && mark.is_unfinished(&fingerprint)) {
            return Ok(());
        }
        tracing::info!("removing the unfinished cluster {}", first.id);
        let fresh = self.state();
        self.record(|state| state.observed.id.clone_from(&first.id));
        self.observe_machines(PATIENT, |node| node.vm().is_none()).await?;
        self.destroy(false, deadline).await?;
        self.record(|state| *state = fresh);
        Ok(())
    }
}
