//! `slipway_openshift_assisted_cluster`.

mod model;
mod validate;

pub use self::model::Architecture;
use self::model::{Model, Topology};
use super::{reach::PATIENT, reference::Reference};
use crate::{
    clients::assisted::{Assisted, Id},
    openshift::{
        ClusterSettings, Error, Stage,
        cluster::{self, Contents},
    },
    plugin::{self, Attr, Call, Diagnostic, Diagnostics, Path, Plan, Resource},
    resources::{Slipway, advice::tainted, failure, timeouts::Timeouts},
};

/// The resource.
pub struct AssistedCluster;

impl Resource for AssistedCluster {
    type Provider = Slipway;
    type Model = Model;
    /// Whether a refresh has seen, since the last apply, that the installation has not begun. The status that an apply
    /// records is older than the installation that follows in the same run, so it never justifies a replacement.
    type Private = bool;

    const NAME: &'static str = "slipway_openshift_assisted_cluster";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        let (config, Some(prior)) = (plan.config, plan.prior) else { return };
        if !plan.changed() {
            return;
        }
        plan.planned.reference = prior.reference.clone();
        if prior.is_sealed() {
            plan.diagnostics.extend(without_effect(prior, config));
            return;
        }
        if *plan.private {
            unchangeable(prior, config).for_each(|name| plan.replace(Path::root(name)));
        }
        if let Some(reference) = plan.planned.reference.known_mut() {
            let domain =
                config.name.as_ref().and_then(|name| config.base_domain.as_ref().map(|base| format!("{name}.{base}")));
            reference.domain = domain.and_then(|domain| Attr::from_option(domain.parse().ok()));
            reference.api_vip = config.api_vips.as_ref().and_then(|vips| Attr::from_option(vips.first().copied()));
        }
    }

    fn plan_destroy(prior: &Model, diagnostics: &mut Diagnostics) {
        if prior.status.known().is_some_and(|status| Stage::of(status) == Stage::Installing) {
            diagnostics
                .push(Diagnostic::warning(format!("The installation of {} will be cancelled", prior.settings().name)));
        }
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let service = call.assisted(call.deadline(&planned.timeouts, |timeouts| timeouts.create), PATIENT)?;
        let (wanted, secret) = (planned.contents(), planned.secrets().given()?);
        let version = planned.version.known().ok_or_else(|| failure("Set version"))?;
        let architecture = planned.cpu_architecture.spelled().unwrap_or_default();
        let found =
            cluster::register(&service, &wanted.settings, (version, &architecture), secret).await.map_err(failure)?;
        call.checkpoint(planned.clone().seeing(&found, service.address().clone()));

        let finished = async {
            cluster::converge(&service, &found, (&wanted.settings, &wanted), None).await?;
            cluster::complete(&service, &found).await?;
            cluster::require(&service, &found.id).await
        };
        let found =
            finished.await.map_err(|error| failure(error).detail(tainted("The cluster", "registers it anew")))?;
        Ok(planned.seeing(&found, service.address().clone()))
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let (id, asked) = (&id_of(&state), state.settings());
        let look = |service: Assisted| async move {
            let Some(found) = service.cluster(id).await? else { return Ok(None) };
            let is_open = Stage::of(&found.status) == Stage::Open;
            let contents = if is_open { Some(Contents::of(&service, &found).await?) } else { None };
            Ok::<_, Error>(Some((found, contents)))
        };
        call.set_private(false);
        Ok(Some(match call.ask_assisted(call.deadline(&state.timeouts, |timeouts| timeouts.read), look).await? {
            None => state,
            Some((None, address)) => {
                call.warn_forgotten(format_args!("the cluster {} ({id})", asked.name), &state.service_url, &address);
                Model { forgotten: true.into(), ..state }
            }
            // Nothing could put a difference right, so the arguments stay as they were last applied.
            Some((Some((found, None)), address)) => state.seeing(&found, address),
            Some((Some((found, Some(contents))), address)) => {
                call.set_private(true);
                let settings = contents.settings.as_far_as_asked(&asked);
                state.holding(Contents { settings, ..contents }).seeing(&found, address)
            }
        }))
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        call.set_private(false);
        if prior.is_sealed() {
            return Ok(Model { status: prior.status, ..planned });
        }
        let service = call.assisted(call.deadline(&planned.timeouts, |timeouts| timeouts.update), PATIENT)?;
        let found = service.cluster(&id_of(&prior)).await.map_err(failure)?;
        let status = found.as_ref().map_or(prior.status.clone(), |found| found.status.clone().into());
        match found.filter(|found| Stage::of(&found.status) == Stage::Open) {
            None => without_effect(&prior, &planned).into_iter().for_each(|warning| call.warn(warning)),
            Some(found) => {
                if let Some(name) = unchangeable(&prior, &planned).next() {
                    let error = Diagnostic::error(format!("The {name} of a cluster cannot be changed"));
                    return Err(error
                        .detail("Make a new plan, with a refresh. It replaces the cluster.")
                        .at(Path::root(name)));
                }
                let secret =
                    planned.secrets().differs_from(prior.secrets()).then(|| planned.secrets().given()).transpose()?;
                cluster::converge(&service, &found, (&prior.settings(), &planned.contents()), secret)
                    .await
                    .map_err(failure)?;
                cluster::complete(&service, &found).await.map_err(failure)?;
            }
        }
        Ok(Model { status, ..planned })
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        let (service, id) = (call.assisted(deadline, call.patience_unless_forgetting())?, id_of(&state));
        let exists = async { Ok(service.cluster(&id).await?.is_some()) };
        let what = (format!("The cluster {id}"), &state.service_url);
        call.remove_from_assisted(what, &service, exists, cluster::remove(&service, &id)).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let id: Id =
            id.parse().map_err(|_| failure("Invalid import id\nWrite the cluster's id in the service, a UUID."))?;
        let service = call.assisted(call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read), PATIENT)?;
        let found = cluster::require(&service, &id).await.map_err(failure)?;
        let mut contents = Contents::of(&service, &found).await.map_err(failure)?;
        if !found.api_vips.is_empty() && found.machine_networks.len() < 2 {
            contents.settings.machine_networks.clear();
        }
        let topology = match contents.settings {
            ClusterSettings { control_planes: 1, .. } => Topology::SingleNode,
            ClusterSettings { schedulable_control_plane: true, .. } => Topology::Compact,
            _ => Topology::Full,
        };
        let Reference { version, cpu_architecture, .. } = Reference::to(&found);
        let model = Model { version, cpu_architecture, topology: topology.into(), ..Model::default() };
        Ok(model.holding(contents).seeing(&found, service.address().clone()))
    }
}

fn id_of(state: &Model) -> Id {
    state.id.or_default()
}

/// The arguments that ask for something other than what was registered, and that the service cannot change.
fn unchangeable(prior: &Model, wanted: &Model) -> impl Iterator<Item = &'static str> + use<> {
    let is_covered =
        wanted.version.known().zip(prior.resolved_version.known()).is_some_and(|(new, old)| new.covers(old));
    let differences = [
        ("version", wanted.version != prior.version && !is_covered),
        ("cpu_architecture", wanted.cpu_architecture != prior.cpu_architecture),
        ("topology", wanted.topology.is_unknown() || wanted.is_single_node() != prior.is_single_node()),
    ];
    differences.into_iter().filter_map(|(name, differs)| differs.then_some(name))
}

/// A warning of the arguments that change after the installation has begun.
fn without_effect(prior: &Model, wanted: &Model) -> Option<Diagnostic> {
    let is_fixed = |name: &str| unchangeable(prior, wanted).any(|it| it == name);
    let arguments = |model: &Model| {
        let Model { id, resolved_version, reference, status, forgotten, service_url, timeouts, .. } = Model::default();
        let mut model =
            Model { id, resolved_version, reference, status, forgotten, service_url, timeouts, ..model.clone() };
        (model.pull_secret_wo, model.version) = (Attr::Null, Attr::Null);
        // An import has no pull secret to compare with.
        if prior.pull_secret.is_null() && prior.pull_secret_wo_version.is_null() {
            (model.pull_secret, model.pull_secret_wo_version) = (Attr::Null, Attr::Null);
        }
        serde_json::from_value::<serde_json::Map<_, _>>(plugin::to_json(&model)).unwrap_or_default()
    };
    let (old, new) = (arguments(prior), arguments(wanted));
    let changed = old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).map(String::as_str);
    let names: std::collections::BTreeSet<_> = changed.chain(is_fixed("version").then_some("version")).collect();
    let (first, list) = (names.first()?, Vec::from_iter(names.iter().copied()).join(", "));
    let warning = Diagnostic::warning(format!("The change of {list} has no effect on {}", prior.settings().name));
    Some(warning.detail(SEALED).at(Path::root(*first)))
}

const SEALED: &str = "The Assisted Installer changes nothing once the installation has begun, so the new value is only \
    recorded. Make the change in the running cluster. To build a new cluster with it, use -replace.";
