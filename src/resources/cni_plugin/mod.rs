//! `slipway_cni_plugin`.

mod model;
mod validate;

use self::model::Model;
use super::{
    Slipway,
    addon::work::{self, Work},
    connection::{Cluster, Connection},
    drift::{has_drift, unfinished},
    failure,
    timeouts::Timeouts,
};
use crate::{
    addon::{
        Inventory,
        cni::{Cni, Type},
    },
    plugin::{Attr, Call, Diagnostic, Diagnostics, Plan, Resource},
};

pub struct CniPlugin;

impl Resource for CniPlugin {
    type Provider = Slipway;
    type Model = Model;
    type Private = Inventory;

    const NAME: &'static str = "slipway_cni_plugin";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        // A creation that failed did not get to record it.
        if has_drift(&plan.planned.drift) && plan.planned.pod_cidr.is_null() {
            plan.planned.pod_cidr = Attr::Unknown;
        }
        work::plan_repair(plan, |model| (&mut model.drift, &mut model.object_count));
        match plan.prior {
            None => plan.planned.version = plan.config.kind.map(Type::default_version),
            Some(prior) if plan.replacements().is_empty() => {
                validate::check_edit(prior, &plan.planned, plan.diagnostics)
            }
            Some(prior) if prior.kind != plan.config.kind => Self::plan_destroy(prior, plan.diagnostics),
            Some(_) => {}
        }
    }

    fn plan_destroy(_: &Model, diagnostics: &mut Diagnostics) {
        diagnostics.push(Diagnostic::warning("This plan removes the network of the cluster's pods").detail(
            "The CNI's files, interfaces and rules stay on the nodes. Before another CNI can work there, delete them \
             from /etc/cni/net.d and reboot each node.",
        ));
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let cluster = call.cluster(&planned.kubernetes, &Attr::Null, &deadline).await?;
        converge(call, cluster, None, planned).await
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let (deadline, kind, id) = (call.deadline(&state.timeouts, |timeouts| timeouts.read), kind(&state)?, &state.id);
        let look = |cluster| async move { Work::new(call, cluster, kind.addon_name(), id).installation.drift().await };
        Ok(match call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await? {
            Some(found) => found.map(|drift| Model { drift: drift.into(), ..state }),
            None => Some(state),
        })
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        let cluster = call.cluster(&planned.kubernetes, &prior.cluster_uid, &deadline).await?;
        if planned.contents() == prior.contents() && planned.wait == prior.wait && !has_drift(&prior.drift) {
            return Ok(Model { object_count: prior.object_count, ..planned });
        }
        converge(call, cluster, Some(prior), planned).await
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        let (deadline, kind, id) =
            (call.deadline(&state.timeouts, |timeouts| timeouts.delete), kind(&state)?, &state.id);
        let remove = |cluster| async move {
            Work::new(call, cluster, kind.addon_name(), id).installation.remove(&kind.byproducts()).await
        };
        call.remove(&state.kubernetes, &state.cluster_uid, &deadline, format!("The CNI {kind}"), remove).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let kind = id.parse::<Type>().map_err(|error| Diagnostic::error("Invalid import id").detail(error.0))?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let cluster = call.cluster(&Attr::Null, &Attr::Null, &deadline).await?;
        let cluster_uid = cluster.uid.clone().into();
        let mut work = Work::new(call, cluster, kind.addon_name(), &Attr::Null);
        let cni = Cni::import(kind, &mut work.installation).await.map_err(failure)?;
        let (id, object_count) = work.keep();
        Ok(Model { id, cluster_uid, object_count, ..Model::describing(cni) })
    }
}

fn kind(state: &Model) -> Result<Type, Diagnostic> {
    state.kind.cloned().ok_or_else(|| Diagnostic::error("The state does not say which CNI this is"))
}

async fn converge(
    call: &Call<CniPlugin>,
    cluster: Cluster,
    prior: Option<Model>,
    planned: Model,
) -> Result<Model, Diagnostic> {
    let cni = planned.cni().ok_or_else(|| Diagnostic::error("The CNI's arguments are not all known yet"))?;
    let (cluster_uid, is_creation) = (cluster.uid.clone().into(), prior.is_none());
    let planned = Model { version: cni.version.into(), cluster_uid, ..planned };
    let work = Work::new(call, cluster, cni.kind().addon_name(), &planned.id);
    match cni.converge(&work.installation, prior.as_ref().and_then(|prior| prior.pod_cidr.cloned())).await {
        Ok(found) => {
            let pod_cidr = if planned.pod_cidr.is_unknown() { Attr::from_option(found) } else { planned.pod_cidr };
            let (id, object_count) = work.keep();
            Ok(Model { id, object_count, pod_cidr, ..planned })
        }
        Err(error) => {
            if work.installation.has_begun() {
                // Until the work is done the previous arguments stand, so that the next plan still has it to do.
                let ((id, object_count), Model { kubernetes, timeouts, .. }) = (work.keep(), planned.clone());
                let standing = prior.unwrap_or(planned);
                call.checkpoint(Model { id, object_count, kubernetes, timeouts, drift: unfinished(), ..standing });
            }
            Err(work.failure(
                &error,
                is_creation,
                &format!("To manage it here, import it with the id \"{}\".", cni.kind()),
            ))
        }
    }
}
