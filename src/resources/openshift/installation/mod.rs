//! `slipway_openshift_installation`.

mod model;

use std::time::Duration;

use self::model::{Host, Model, Timeouts};
use super::{items, reach::PATIENT, reference::Reference};
use crate::{
    clients::assisted::{Assisted, Id},
    openshift::{
        Error, Machine, Machines, Role, cluster,
        credentials::{self, Access, Digests},
        growth, installation,
    },
    plugin::{self, Attr, Call, Diagnostic, Diagnostics, Path, Plan, Resource},
    resources::{Slipway, failure, timeouts::duration, warning},
};

/// How long the service may be out in the middle of a wait.
const OUTAGE: Duration = Duration::from_secs(15 * 60);

/// The resource.
pub struct Installation;

impl Resource for Installation {
    type Provider = Slipway;
    type Model = Model;
    type Private = ();

    const NAME: &'static str = "slipway_openshift_installation";

    fn label(model: &Model) -> Option<String> {
        model.cluster.known()?.domain.spelled()
    }

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        config.validate(diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        plan.planned.drift = Vec::new().into();
        let (config, Some(prior)) = (plan.config, plan.prior) else {
            plan.planned.kubernetes = plan.planned.connection().into();
            return;
        };
        let is_written = prior.output_directory == config.output_directory && items(&prior.drift).next().is_none();
        plan.planned.files = if is_written { prior.files.clone() } else { Attr::Unknown };
        plan.planned.console_url = prior.console_url.clone();
        if plan.replacements().is_empty() && plugin::is_known(&config.hosts) {
            plan.diagnostics.extend(without_effect(&prior.machines(), &config.machines()));
        }
    }

    // Nothing is recorded before the end, so that a failure leaves nothing tainted and the next apply joins in.
    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let service = call.assisted(call.deadline(&planned.timeouts, |timeouts| timeouts.create), OUTAGE)?;
        let (id, machines) = (Reference::parsed(&planned.cluster).id, planned.machines());
        if let Some(directory) = planned.output_directory.known() {
            credentials::prepare(&directory.expanded()).map_err(failure)?;
        }
        let installed = installation::install(&service, &id, &machines, patience_with_hosts(&planned)).await;
        let installed = installed.map_err(failure)?;
        if let Some(shortcomings) = installation::shortcomings(&installed) {
            call.warn(warning(shortcomings));
        }
        let done = planned.holding(Access::fetch(&service, &installed).await.map_err(failure)?);
        let files = save(call, &service, &done).await.map_err(failure)?.into();
        add_workers(call, &service, &done, &growth::latecomers(&installed, &machines)).await?;
        Ok(Model { files, ..done })
    }

    // The service does not follow a cluster once it is installed, so there is nothing to ask it.
    async fn read(_: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let flaw = |(name, digest): (String, String)| {
            let directory = state.output_directory.known()?;
            Some(format!("{directory}/{name} {}", credentials::flaw(&directory.expanded(), &name, &digest)?))
        };
        let drift: Vec<_> = items(&state.files).filter_map(flaw).collect();
        Ok(Some(Model { drift: drift.into(), ..state }))
    }

    async fn update(call: &Call<Self>, prior: Model, mut planned: Model) -> Result<Model, Diagnostic> {
        let service = call.assisted(call.deadline(&planned.timeouts, |timeouts| timeouts.update), OUTAGE)?;
        let (old, new) = (prior.machines(), planned.machines());
        let (removed, added) = (workers_only_in(&old, &new), workers_only_in(&new, &old));
        if !removed.is_empty() {
            growth::release(&service, &Reference::parsed(&planned.cluster).id, &removed).await.map_err(failure)?;
        }
        add_workers(call, &service, &planned, &added).await?;
        if planned.files.is_unknown() {
            planned.files = save(call, &service, &planned).await.map_err(failure)?.into();
        }
        Ok(planned)
    }

    async fn delete(_: &Call<Self>, _: Model) -> Result<(), Diagnostic> {
        Ok(())
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let id: Id =
            id.parse().map_err(|_| failure("Invalid import id\nWrite the id of the installed cluster, a UUID."))?;
        let service = call.assisted(call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.hosts), PATIENT)?;
        let found = cluster::require(&service, &id).await.map_err(failure)?;
        let access = Access::fetch(&service, &found).await.map_err(failure)?;
        let machines = Machine::all_of(&found);
        let hosts = machines.iter().filter_map(|(name, machine)| Some((name.parse().ok()?, Host::of(machine))));
        let model =
            Model { cluster: Reference::to(&found).into(), hosts: Attr::Known(hosts.collect()), ..Model::default() };
        Ok(model.holding(access))
    }
}

fn patience_with_hosts(model: &Model) -> Duration {
    duration(&model.timeouts.cloned().unwrap_or_else(plugin::defaults).hosts)
}

fn workers_only_in(these: &Machines, others: &Machines) -> Machines {
    let mut workers = these.clone();
    workers.retain(|name, machine| machine.role == Role::Worker && !others.contains_key(name));
    workers
}

async fn add_workers(
    call: &Call<Installation>,
    service: &Assisted,
    model: &Model,
    workers: &Machines,
) -> Result<(), Diagnostic> {
    if workers.is_empty() {
        return Ok(());
    }
    let connection = if model.approve_with.is_null() { &model.kubernetes } else { &model.approve_with };
    let reached = call.cluster(connection, &Attr::Null, service.deadline()).await;
    let advice = "New workers are approved through the cluster's API. approve_with gives another way to it.";
    let objects = reached.map_err(|error| error.detail(advice))?.objects;
    let cluster = Reference::parsed(&model.cluster);
    growth::add(service, &objects, &cluster, workers, patience_with_hosts(model)).await.map_err(failure)
}

/// Fills the output directory, if there is one.
async fn save(call: &Call<Installation>, service: &Assisted, model: &Model) -> Result<Digests, Error> {
    let Some((directory, access)) = model.output_directory.known().zip(model.access()) else {
        return Ok(Digests::new());
    };
    let (directory, id) = (directory.expanded(), Reference::parsed(&model.cluster).id);
    credentials::prepare(&directory)?;
    let mut digests = access.save(&directory)?;
    if service.cluster(&id).await?.is_some() {
        digests.extend(credentials::save_others(service, &id, &directory).await?);
    } else {
        let detail = "The Assisted Installer has forgotten the cluster, and with it the other files.";
        call.warn(Diagnostic::warning("Only kubeconfig and kubeadmin-password were written").detail(detail));
    }
    Ok(digests)
}

/// Warnings of the changes of `hosts` that an installed cluster does not follow.
fn without_effect(old: &Machines, new: &Machines) -> Vec<Diagnostic> {
    // What an import cannot know is no change.
    let is_same = |old: &Machine, new: &Machine| {
        old.role == new.role
            && (old.mac.is_none() || old.mac == new.mac)
            && (old.disk.is_none() || old.disk == new.disk)
    };
    let names: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let warn = |name: &String| {
        let (summary, detail) = match (old.get(name), new.get(name)) {
            (Some(_), None) => ("stays a node of the cluster", "Drain it and delete the node yourself."),
            (None, Some(new)) if new.role == Role::ControlPlane => {
                ("will not be installed", "Only workers can be added to an installed cluster.")
            }
            (Some(old), Some(new)) if !is_same(old, new) => (
                "is installed already",
                "The change has no effect. To install a worker anew, remove it and add it again.",
            ),
            _ => return None,
        };
        Some(Diagnostic::warning(format!("{name} {summary}")).detail(detail).at(Path::root("hosts")))
    };
    names.into_iter().filter_map(warn).collect()
}
