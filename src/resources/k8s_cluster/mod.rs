//! `slipway_k8s_cluster`.

mod edits;
mod import;
mod model;
mod pki;
mod planning;
mod spec;
mod state;
mod validate;

use self::{
    model::{Model, Timeouts},
    state::Memory,
};
use super::{Slipway, advice::tainted, failure, warning};
use crate::{
    cluster::{self, Cluster, Observed, Spec, State},
    owner::new_id,
    plugin::{Attr, Call, Diagnostic, Diagnostics, Plan, Resource},
};

pub struct K8sCluster;

impl Resource for K8sCluster {
    type Provider = Slipway;
    type Model = Model;
    type Private = Memory;

    const NAME: &'static str = "slipway_k8s_cluster";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
        pki::validate(config, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        pki::plan(plan.prior, plan.config, plan.diagnostics);
        planning::plan(plan);
    }

    fn plan_destroy(prior: &Model, diagnostics: &mut Diagnostics) {
        match Fate::of(prior) {
            Fate::Protected => diagnostics.push(protected(prior)),
            Fate::Forgotten => diagnostics.push(forgotten(prior)),
            Fate::Destroyed => diagnostics.push(destroyed(prior)),
        }
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let spec = known_spec(&planned, call.provider())?;
        let observed = Observed {
            ssh_key_token: spec.requests.ssh_key.clone(),
            ..Observed::unseen(new_id(), spec.initial_endpoint())
        };
        let work = Work::new(call, spec, State { observed, ssh_key: None, credential: None });
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);

        work.cluster.clear_remains(&deadline).await.map_err(failure)?;
        let checkpoint = |state: &State| call.checkpoint(describe(call, &planned, work.cluster.spec(), state));
        work.cluster.converge(None, &checkpoint, &deadline).await.map_err(|error| {
            if work.cluster.state().observed.is_gone() {
                failure(error)
            } else {
                failure(error).detail(tainted("What was made", "starts over, and `destroy` removes it all"))
            }
        })?;
        Ok(work.finish(planned))
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let Some(spec) = state.spec(call.provider()) else { return Ok(Some(state)) };
        let work = Work::new(call, spec.clone(), state.recall(&call.private(), &spec));
        work.cluster.refresh(&call.deadline(&state.timeouts, |timeouts| timeouts.read)).await.map_err(failure)?;

        let found = work.cluster.state();
        if found.observed.is_gone() {
            call.warn(warning(format!(
                "Nothing is left of cluster {}\nIts data is gone. An apply builds a new, empty cluster.",
                spec.name
            )));
            return Ok(None);
        }
        Ok(Some(describe(call, &state, &spec, &found)))
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        import::only_to_be_destroyed(&prior).map_or(Ok(()), |refusal| Err(failure(refusal)))?;
        let (old, new) = (known_spec(&prior, call.provider())?, known_spec(&planned, call.provider())?);
        let work = Work::new(call, new, prior.recall(&call.private(), &old));
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);

        // Until the work is done the previous arguments stand, so that the next plan still has it to do.
        let unfinished = Model {
            deletion_protection: planned.deletion_protection,
            destroy_imported: planned.destroy_imported,
            timeouts: planned.timeouts.clone(),
            libvirt: if prior.libvirt.is_null() { planned.libvirt.clone() } else { prior.libvirt.clone() },
            ..prior
        };
        let checkpoint = |state: &State| call.checkpoint(describe(call, &unfinished, &old, state));
        work.cluster.converge(Some(&work.cluster.plan()), &checkpoint, &deadline).await.map_err(failure)?;
        Ok(work.finish(planned))
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        match Fate::of(&state) {
            Fate::Protected => return Err(protected(&state)),
            Fate::Forgotten => {
                call.warn(forgotten(&state));
                return Ok(());
            }
            Fate::Destroyed => {}
        }
        let spec = known_spec(&state, call.provider())?;
        let work = Work::new(call, spec.clone(), state.recall(&call.private(), &spec));
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        work.cluster.destroy(call.provider().forget_unreachable, &deadline).await.map_err(|error| {
            call.checkpoint(describe(call, &state, &spec, &work.cluster.state()));
            failure(error)
        })
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let (model, spec, state) = import::discover(call, id, &deadline).await?;
        let has_credential = state.credential.is_some();
        let work = Work::new(call, spec, state);
        // The credential is kept in `kubeconfig`, which cannot be written until the nodes' addresses are known.
        if has_credential {
            work.cluster.refresh(&deadline).await.map_err(failure)?;
        }
        Ok(describe(call, &model, work.cluster.spec(), &work.cluster.state()))
    }
}

/// A cluster for the length of one request. Its warnings reach the user however the request ends.
struct Work<'a> {
    call: &'a Call<K8sCluster>,
    cluster: Cluster,
}

impl<'a> Work<'a> {
    fn new(call: &'a Call<K8sCluster>, spec: Spec, state: State) -> Self {
        let provider = call.provider();
        Self { call, cluster: Cluster::new(spec, state, provider.connections.clone(), provider.downloads.clone()) }
    }

    /// The state after a successful apply.
    fn finish(&self, planned: Model) -> Model {
        let done = describe(self.call, &planned, self.cluster.spec(), &self.cluster.state());
        // These can move on their own between plan and apply; the next refresh shows that.
        let hypervisor = planned.hypervisor.into_known().map_or(done.hypervisor, Attr::Known);
        let certificates_expire_at =
            planned.certificates_expire_at.into_known().map_or(done.certificates_expire_at, Attr::Known);
        Model { hypervisor, certificates_expire_at, drift: Vec::new().into(), ..done }
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        self.cluster.take_warnings().into_iter().for_each(|message| self.call.warn(warning(message)));
    }
}

/// The resource's state for these arguments and this knowledge, whose private part is set too.
fn describe(call: &Call<K8sCluster>, arguments: &Model, spec: &Spec, state: &State) -> Model {
    let mut aimed = state.observed.clone();
    aimed.aim_at(spec);
    call.set_private(serde_json::json!(state.observed));
    arguments.describing(spec, state, cluster::Plan::new(spec, &aimed).drift(spec))
}

fn known_spec(model: &Model, provider: &Slipway) -> Result<Spec, Diagnostic> {
    model
        .spec(provider)
        .ok_or_else(|| Diagnostic::error("The cluster's arguments, or the provider's, are not all known yet"))
}

/// What a destroy does.
enum Fate {
    Protected,
    Forgotten,
    Destroyed,
}

impl Fate {
    fn of(state: &Model) -> Self {
        let is_set = |flag: Attr<bool>| flag == Attr::Known(true);
        match () {
            () if is_set(state.deletion_protection) && is_set(state.complete) => Self::Protected,
            () if is_set(state.imported) && !is_set(state.destroy_imported) => Self::Forgotten,
            () => Self::Destroyed,
        }
    }
}

fn protected(state: &Model) -> Diagnostic {
    Diagnostic::error(format!("Deletion protection is on for {}", planning::name(state))).detail(
        "Set deletion_protection to false and apply that first. If the resource is tainted, `untaint` it before.",
    )
}

fn forgotten(state: &Model) -> Diagnostic {
    Diagnostic::warning(format!("The imported {} keeps running", planning::name(state)))
        .detail("Slipway did not build it, so it only leaves the state. To reset its machines, apply destroy_imported = true first.")
}

fn destroyed(state: &Model) -> Diagnostic {
    let line = |(name, node): (&crate::types::DnsName, &model::Node)| match node.machine.known().map(String::as_str) {
        Some("vm") => format!("  {name}: VM and all its disks deleted"),
        _ => format!("  {name}: reset"),
    };
    let nodes: Vec<_> = state.nodes.known().into_iter().flatten().map(line).collect();
    Diagnostic::warning(format!("This plan destroys {} with its data", planning::name(state))).detail(nodes.join("\n"))
}
