//! `slipway_addon`.

pub mod model;
pub mod scalars;
mod validate;
pub mod work;

use self::{model::Model, work::Work};
use super::{
    Slipway,
    connection::{Cluster, Connection},
    drift::{has_drift, unfinished},
    failure,
    timeouts::Timeouts,
};
use crate::{
    addon::{Byproducts, Error, Installation, Inventory},
    plugin::{Attr, Call, Diagnostic, Diagnostics, Plan, Resource},
    types::DnsLabel,
};

pub struct Addon;

impl Resource for Addon {
    type Provider = Slipway;
    type Model = Model;
    type Private = Inventory;

    const NAME: &'static str = "slipway_addon";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        work::plan_repair(plan, |model| (&mut model.drift, &mut model.object_count));
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let cluster = call.cluster(&planned.kubernetes, &Attr::Null, &deadline).await?;
        converge(call, cluster, None, planned).await
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let (deadline, state) = (call.deadline(&state.timeouts, |timeouts| timeouts.read), &state);
        let look = |cluster| async move { work(call, cluster, state).installation.drift().await };
        Ok(match call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await? {
            Some(found) => found.map(|drift| Model { drift: drift.into(), ..state.clone() }),
            None => Some(state.clone()),
        })
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        let cluster = call.cluster(&planned.kubernetes, &prior.cluster_uid, &deadline).await?;
        if planned.contents() == prior.contents() && !has_drift(&prior.drift) {
            return Ok(Model { object_count: prior.object_count, ..planned });
        }
        converge(call, cluster, Some(prior), planned).await
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        let (deadline, state) = (call.deadline(&state.timeouts, |timeouts| timeouts.delete), &state);
        let remove =
            |cluster| async move { work(call, cluster, state).installation.remove(&Byproducts::default()).await };
        let what = format!("The add-on {}", state.name.spelled().unwrap_or_default());
        call.remove(&state.kubernetes, &state.cluster_uid, &deadline, what, remove).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let label =
            |text: &str| text.parse::<DnsLabel>().map_err(|_| Diagnostic::error("Invalid import id").detail(IMPORT));
        let (namespace, name) = id.split_once('/').map_or((None, id), |(namespace, name)| (Some(namespace), name));
        let (namespace, name) = (namespace.map(label).transpose()?, label(name)?);
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let cluster = call.cluster(&Attr::Null, &Attr::Null, &deadline).await?;
        let model = Model { name: name.clone().into(), cluster_uid: cluster.uid.clone().into(), ..Model::default() };

        let mut work = work(call, cluster, &model);
        let mut is_found = work.installation.import_record().await.map_err(failure)?;
        if let Some(namespace) = namespace.filter(|_| !is_found) {
            is_found =
                work.installation.import_release(namespace.as_str(), name.as_str()).await.map_err(failure)?.is_some();
        }
        if !is_found {
            return Err(Diagnostic::error(format!("The cluster has no add-on or Helm release {id}")).detail(IMPORT));
        }
        let ((id, object_count), namespace) = (work.keep(), label(work.installation.inventory().namespace())?);
        Ok(Model { id, object_count, namespace: namespace.into(), ..model })
    }
}

const IMPORT: &str = "The id is NAME for an add-on that Slipway installed, and NAMESPACE/NAME for a Helm release. To take \
    over other objects, list their manifests and set adopt = true.";

fn work<'a>(call: &'a Call<Addon>, cluster: Cluster, model: &Model) -> Work<'a, Addon> {
    Work::new(call, cluster, model.name.spelled().unwrap_or_default(), &model.id)
}

async fn converge(
    call: &Call<Addon>,
    cluster: Cluster,
    prior: Option<Model>,
    planned: Model,
) -> Result<Model, Diagnostic> {
    let (cluster_uid, is_creation) = (cluster.uid.clone().into(), prior.is_none());
    let work = work(call, cluster, &planned);
    let Err(error) = install(&work.installation, &planned).await else {
        let (id, object_count) = work.keep();
        return Ok(Model { id, cluster_uid, object_count, ..planned });
    };
    let (namespace, name) =
        (planned.namespace.spelled().unwrap_or_default(), planned.name.spelled().unwrap_or_default());
    if work.installation.has_begun() {
        // Until the work is done the previous arguments stand, so that the next plan still has it to do.
        let ((id, object_count), Model { kubernetes, timeouts, .. }) = (work.keep(), planned.clone());
        let standing = prior.unwrap_or(planned);
        call.checkpoint(Model { id, cluster_uid, object_count, kubernetes, timeouts, drift: unfinished(), ..standing });
    }
    let takeover = match &error {
        Error::NameTaken(_) => format!("Choose another name, or import it with the id \"{name}\"."),
        _ => format!("Set adopt = true to take them over. A Helm release can also be imported, as {namespace}/{name}."),
    };
    Err(work.failure(&error, is_creation, &takeover))
}

async fn install(installation: &Installation, planned: &Model) -> Result<(), Error> {
    let mut addon = planned.addon();
    addon.objects = installation.load(&planned.sources()).await?;
    planned.patches.each().iter().try_for_each(|patch| patch.parsed().apply(&mut addon.objects))?;
    installation.converge(&addon).await
}
