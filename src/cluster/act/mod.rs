//! Takes the steps of a plan.

mod control_plane;
mod credentials;
mod machines;
mod membership;
mod objects;
mod publication;
mod vms;
mod waits;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use futures::future::join_all;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{Cluster, ClusterTask, Error, Plan, State, Step, Task, plan::Batch, script};
use crate::{hypervisor::BaseImage, node::Aspect, types::DnsName, wait::Deadline};

/// How often in a row a batch may be taken without the world's showing its effect.
const MOST_REPEATS: usize = 3;
/// How many broken connections a run outlives. After one it looks again and carries on, as the next apply would.
const MOST_CUTS: usize = 3;
/// For gathering evidence, which is wanted just when time is up.
const AFTERTHOUGHT: Duration = Duration::from_secs(20);

/// One pass of bringing a cluster to its desired state.
struct Run<'a> {
    cluster: &'a Cluster,
    deadline: &'a Deadline,
    checkpoint: &'a (dyn Fn(&State) + Sync),
    base_image: OnceCell<BaseImage>,
    /// Whether nodes can become Ready. It stays set while they restart.
    has_pod_network: AtomicBool,
    cuts: AtomicUsize,
}

impl std::ops::Deref for Run<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl Cluster {
    /// Observes and acts until the cluster is as it should be.
    ///
    /// If a plan was `announced`, it stops before any step that this would not lead the user to expect.
    /// `checkpoint` is told the state whenever something has been made, or is about to be.
    pub async fn converge(
        &self,
        announced: Option<&Plan>,
        checkpoint: &(dyn Fn(&State) + Sync),
        deadline: &Deadline,
    ) -> Result<(), Error> {
        let run = Run {
            cluster: self,
            deadline,
            checkpoint,
            base_image: OnceCell::new(),
            has_pod_network: AtomicBool::new(self.spec.builtin_network),
            cuts: AtomicUsize::new(0),
        };
        let outcome = run.converge(announced).await;
        run.save();
        outcome
    }
}

impl Run<'_> {
    async fn converge(&self, announced: Option<&Plan>) -> Result<(), Error> {
        let mut taken: Vec<Batch> = Vec::new();
        let mut unsettled = BTreeSet::new();
        loop {
            let plan = self.replan(announced).await?;
            let Some(batch) = plan.batches.first() else {
                if unsettled.is_empty() {
                    self.declare().await;
                    return Ok(());
                }
                self.settle(std::mem::take(&mut unsettled)).await?;
                continue;
            };
            // No node is taken out of service until those before it are back.
            let disrupted = disrupted_members(batch, &plan);
            let waiting: BTreeSet<_> = unsettled.difference(&disrupted).cloned().collect();
            if !disrupted.is_empty() && !waiting.is_empty() && plan.start.api.answers {
                unsettled.retain(|name| !waiting.contains(name));
                self.settle(waiting).await?;
                continue;
            }
            check_progress(batch, &taken)?;
            self.take(batch).await?;
            if batch.contains(&Step::Cluster(ClusterTask::Finish)) {
                unsettled.clear();
            }
            unsettled.extend(batch.iter().filter(|step| unsettles(step)).filter_map(Step::node).cloned());
            taken.push(batch.clone());
        }
    }

    async fn replan(&self, announced: Option<&Plan>) -> Result<Plan, Error> {
        self.note_pod_network();
        let silence = self.observe_patiently(self.deadline).await?;
        self.note_pod_network();
        let plan = self.plan();
        if let Some(error) = silence.hypervisor.filter(|_| !plan.is_empty()) {
            return Err(error);
        }
        if let Some(obstacle) = plan.obstacle {
            return Err(obstacle.into());
        }
        let surprises = announced.map(|announced| announced.surprises(&plan)).unwrap_or_default();
        if !surprises.is_empty() {
            return Err(Error::Surprised(surprises.iter().map(ToString::to_string).collect()));
        }
        Ok(plan)
    }

    fn note_pod_network(&self) {
        let nodes = self.observed().nodes;
        let any_is_ready = nodes.values().any(|node| node.registration.as_ref().is_some_and(|found| found.ready));
        self.has_pod_network.fetch_or(any_is_ready, Ordering::Relaxed);
    }

    /// Runs each node's steps in order, and the nodes at once. A failure lets the others finish.
    async fn take(&self, batch: &Batch) -> Result<(), Error> {
        let mut lanes: BTreeMap<Option<&DnsName>, Vec<&Step>> = BTreeMap::new();
        batch.iter().for_each(|step| lanes.entry(step.node()).or_default().push(step));
        let lanes = lanes.into_values().map(async |steps| {
            for step in steps {
                let span = tracing::info_span!("step", node = step.node().map(tracing::field::display));
                match self.take_step(step).instrument(span).await {
                    Ok(()) => {}
                    Err(error) if error.is_cut() && self.cuts.fetch_add(1, Ordering::Relaxed) < MOST_CUTS => {
                        tracing::warn!(cluster = %self.spec.name, "could not yet {step}: {}", error.brief());
                        break;
                    }
                    Err(error) => return Err(self.explained(step, error).await),
                }
            }
            Ok(())
        });
        all_or_every_error(join_all(lanes.collect::<Vec<_>>()).await)
    }

    async fn take_step(&self, step: &Step) -> Result<(), Error> {
        tracing::info!(cluster = %self.spec.name, "starting to {step}");
        let started = Instant::now();
        let work = async {
            match step {
                Step::Cluster(task) => self.for_cluster(*task).await,
                Step::Node(name, task) => self.for_node(name, *task).await,
            }
        };
        // A step's own waits end first, as they have more to say than that time is up.
        let late = async {
            let stop = self.deadline.stopped().await;
            tokio::time::sleep(Duration::from_millis(200)).await;
            crate::wait::GaveUp { goal: "this step".into(), stop, last_seen: None }
        };
        tokio::select! { biased; outcome = Box::pin(work) => outcome?, gave_up = late => return Err(gave_up.into()) };
        tracing::info!(cluster = %self.spec.name, "took {:.1?} to {step}", started.elapsed());
        self.commit(|state| state.observed.expect(&self.spec, step));
        Ok(())
    }

    async fn for_cluster(&self, task: ClusterTask) -> Result<(), Error> {
        match task {
            ClusterTask::PrepareHypervisor => self.prepare_hypervisor().await,
            ClusterTask::AwaitApi => self.await_api().await,
            ClusterTask::IssueCredential => self.issue_credential().await,
            ClusterTask::Publish => self.publish().await,
            ClusterTask::SetCorefile => self.set_corefile().await,
            ClusterTask::RotateSshKey => self.rotate_ssh_key().await,
            ClusterTask::Finish => self.finish().await,
        }
    }

    async fn for_node(&self, name: &DnsName, task: Task) -> Result<(), Error> {
        match task {
            Task::CreateVm | Task::RestoreVm => self.create_vm(name, task == Task::CreateVm).await,
            Task::StartVm => self.start_vm(name).await,
            Task::RestartVm => self.restart_vm(name).await,
            Task::ResizeDisks => self.resize_disks(name).await,
            Task::SetAutostart => self.set_autostart(name).await,
            Task::DiscardVm | Task::DeleteVm => self.delete_vm(name, task == Task::DiscardVm).await,
            Task::Reach => self.reach(name).await,
            Task::AwaitHealthy => self.await_healthy(name).await,
            Task::Claim => self.claim(name, self.mark()).await,
            Task::Apply(aspect) => self.apply(name, aspect).await,
            Task::Install => self.install(name).await,
            Task::StartServices => self.start_services(name).await,
            Task::UpgradeKubelet => self.upgrade_kubelet(name).await,
            Task::RenewKubelet => self.renew_kubelet(name).await,
            Task::RenewCertificates => self.renew_certificates(name).await,
            Task::UpgradeControlPlane => self.upgrade_control_plane(name).await,
            Task::Init => self.init(name).await,
            Task::Join => self.join(name).await,
            Task::RemoveSeat => self.remove_seat(name).await,
            Task::Leave => self.run(name, script!("leave"), &[], &[]).await,
            Task::Release => self.release(name).await,
            Task::Abandon => {
                self.abandon(name);
                Ok(())
            }
            Task::Register => self.register(name).await,
            Task::Label => self.label(name).await,
            Task::Drain => self.drain(name).await,
            Task::Uncordon => self.uncordon(name).await,
            Task::DeleteNode => self.delete_node(name).await,
        }
    }

    /// The failure of a step, with what the node and its hypervisor have to say about it.
    async fn explained(&self, step: &Step, error: Error) -> Error {
        let deadline = Deadline::new(AFTERTHOUGHT, CancellationToken::new());
        let was_cut = matches!(error, Error::GaveUp(_));
        let evidence = async {
            match step {
                Step::Node(name, Task::Reach | Task::RestartVm)
                    if self.node(name).is_ok_and(|node| node.vm().is_some()) =>
                {
                    Some(self.site().ok()?.evidence(name, &deadline).await)
                }
                Step::Node(name, Task::Init | Task::Join | Task::UpgradeControlPlane) => {
                    self.evidence(name, was_cut).await
                }
                Step::Node(
                    name,
                    Task::AwaitHealthy
                    | Task::Uncordon
                    | Task::RenewCertificates
                    | Task::Apply(Aspect::ControlPlane | Aspect::Etcd),
                ) => self.evidence(name, false).await,
                Step::Cluster(ClusterTask::AwaitApi) => self.evidence(&self.best_door(None).ok()?.0, false).await,
                _ => None,
            }
        };
        let evidence = deadline.bound("evidence", evidence).await.ok().flatten().unwrap_or_default();
        Error::Failed(format!("Could not {step}\n{error}\n{evidence}").trim_end().to_owned())
    }

    async fn evidence(&self, name: &DnsName, of_kubeadm: bool) -> Option<String> {
        let arguments: &[&str] = if of_kubeadm { &["kubeadm"] } else { &[] };
        self.machine(name).await.ok()?.run(script!("evidence"), arguments, &[]).await.ok()
    }

    /// Runs a script on a node.
    async fn run(
        &self,
        name: &DnsName,
        script: &str,
        arguments: &[&str],
        files: &[crate::node::File],
    ) -> Result<(), Error> {
        self.machine(name).await?.run(script, arguments, files).await?;
        Ok(())
    }

    /// Records a change and tells the caller, before anything else can fail.
    fn commit<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = self.record(change);
        self.save();
        result
    }

    fn save(&self) {
        // Held throughout, so that an older state never overwrites a newer one.
        self.record(|state| {
            if state.observed.site.in_use || state.observed.nodes.values().any(|node| node.claimed) {
                (self.checkpoint)(state);
            }
        });
    }
}

/// The members that `batch` takes out of service.
fn disrupted_members(batch: &Batch, plan: &Plan) -> BTreeSet<DnsName> {
    let disrupts =
        |step: &&Step| matches!(step, Step::Node(name, task) if task.disrupts() && plan.start.nodes[name].is_joined());
    batch.iter().filter(disrupts).filter_map(Step::node).cloned().collect()
}

/// Whether a node needs a while after this step before it is Ready.
fn unsettles(step: &Step) -> bool {
    use Task::{Apply, Init, Join, Register, RenewCertificates, RenewKubelet, RestoreVm, StartServices, StartVm};
    let is_restart = |task: &Task| matches!(task, Apply(_)) && task.disrupts();
    matches!(step, Step::Node(_, task) if is_restart(task)
        || [Init, Join, Register, RenewCertificates, RenewKubelet, RestoreVm, StartServices, StartVm].contains(task))
}

/// Refuses to go round in circles, above all where each round restarts something.
fn check_progress(batch: &Batch, taken: &[Batch]) -> Result<(), Error> {
    let repeats = taken.iter().rev().take_while(|earlier| *earlier == batch).count();
    let times = |step: &Step| taken.iter().flatten().filter(|earlier| *earlier == step).count();
    let is_spent = |step: &&Step| matches!(step, Step::Node(_, task) if task.disrupts()) && times(step) >= 2;
    match batch.iter().find(is_spent).or(batch.first().filter(|_| repeats >= MOST_REPEATS)) {
        Some(step) => Err(Error::Failed(format!(
            "Could not {step}\nThe step succeeded, but its effect did not last. Something else may be undoing it."
        ))),
        None => Ok(()),
    }
}

/// The first error, followed by any others.
pub(super) fn all_or_every_error(outcomes: Vec<Result<(), Error>>) -> Result<(), Error> {
    let mut errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    match errors.len() {
        0 | 1 => errors.pop().map_or(Ok(()), Err),
        _ => Err(Error::Failed(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"))),
    }
}
