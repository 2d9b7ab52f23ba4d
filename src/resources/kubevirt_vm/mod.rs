//! `slipway_kubevirt_vm`.

mod model;
mod planning;
mod spec;
mod validate;

use serde_json::Value;

use self::{
    model::Model,
    planning::{Change, DELETED, REBIRTH},
};
use super::{
    Slipway,
    connection::Cluster,
    drift::has,
    failure,
    object::{self, Imported, refreshed},
};
use crate::{
    clients::kubernetes::Objects,
    kubevirt::{
        Error,
        vm::{Goal, KIND, Sight, Status, Vm},
    },
    owner::{Mark, UNFINISHED_CREATION},
    plugin::{Attr, Call, Diagnostic, Diagnostics, Plan, Resource},
};

pub struct KubevirtVm;

impl Resource for KubevirtVm {
    type Provider = Slipway;
    type Model = Model;
    type Private = ();

    const NAME: &'static str = "slipway_kubevirt_vm";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        validate::validate(config, diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        planning::plan(plan);
    }

    fn plan_destroy(prior: &Model, diagnostics: &mut Diagnostics) {
        diagnostics.extend(planning::destruction(prior));
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let (cluster, vm) = (call.cluster_to_create(&planned.handle()).await?, planned.parsed());
        let mut mark = Mark::new(vm.fingerprint());
        let begun = Model { id: mark.id.clone().into(), cluster_uid: cluster.uid.into(), ..planned };
        // Where one request is all there is to do, a second one to complete the mark would gain nothing.
        let is_one_step = goal(&begun) == Goal::Nothing && !vm.needs_furnishing();
        if is_one_step {
            mark = mark.completed();
        }
        let outcome = match vm.create(&cluster.objects, &mark).await {
            Err(error) if error.is_refusal() => return Err(begun.handle().explained(error)),
            Err(error) => Err(error),
            Ok(found) if is_one_step => Ok(Status::of(&found, &Value::Null)),
            Ok(found) => start(&cluster.objects, &vm, &found, &mark, goal(&begun)).await,
        };
        match outcome {
            Ok(status) => Ok(begun.decided(status)),
            Err(error) => {
                call.checkpoint(Model { drift: vec![UNFINISHED_CREATION.to_owned()].into(), ..begun.clone() });
                Err(begun.handle().tainted(error))
            }
        }
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let (deadline, vm, id) =
            (call.deadline(&state.timeouts, |it| it.read), &state.parsed(), &state.id.or_default());
        let look = |Cluster { objects, .. }| async move {
            let Some(found) = objects.owned(&vm.key(), id).await? else { return Ok(None) };
            Ok::<_, Error>(Some((object::drift_of(&found), vm.observe(&objects, &found).await?)))
        };
        Ok(match call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await? {
            None => Some(state),
            Some(Some((drift, sight))) => Some(seen(state, vm, drift, sight)),
            Some(None) if state.deletion_protection.or_default() && !has(&state.drift, UNFINISHED_CREATION) => {
                Some(Model { drift: vec![DELETED.to_owned()].into(), ..doing(state, Status::default()) })
            }
            Some(None) => None,
        })
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        let (handle, change) = (planned.handle(), Change::between(&prior, &planned));
        if change.is_rebirth && planned.deletion_protection.or_default() {
            return Err(Diagnostic::error(format!("{} was deleted", handle.key)).detail(REBIRTH));
        }
        let objects = call.objects_to_update(&handle).await?;
        let status =
            revise(call, &objects, &prior, &planned, &change).await.map_err(|error| handle.explained(error))?;
        Ok(planned.decided(status))
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        // A replacement gets here without having been through `plan_destroy`.
        if let Some(refusal) = planning::destruction(&state).filter(Diagnostic::is_error) {
            return Err(refusal);
        }
        let (deadline, vm, id) =
            (call.deadline(&state.timeouts, |it| it.delete), &state.parsed(), &state.id.or_default());
        let delete = |cluster: Cluster| async move { vm.delete(&cluster.objects, id).await };
        call.remove(&state.kubernetes, &state.cluster_uid, &deadline, vm.key(), delete).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let Imported { cluster, key, id, object } = call.import_object(&KIND, id).await?;
        let mut vm = Vm::of(key.namespace.as_deref().unwrap_or_default(), &key.name, &object).for_import();
        vm.look_up_cloud_init(&cluster.objects).await.map_err(failure)?;
        Ok(Model { id: id.into(), cluster_uid: cluster.uid.into(), ..Model::of(&vm) })
    }
}

fn goal(model: &Model) -> Goal {
    match (model.wait.or_default(), model.wait_for_address.or_default()) {
        (false, _) => Goal::Nothing,
        (true, false) => Goal::Settled,
        (true, true) => Goal::Addressed,
    }
}

/// All of a creation that follows the making of the VirtualMachine.
async fn start(objects: &Objects, vm: &Vm, found: &Value, mark: &Mark, goal: Goal) -> Result<Status, Error> {
    vm.furnish(objects, found, mark).await?;
    let status = vm.settle(objects, goal).await?;
    objects.complete(&vm.key(), found).await?;
    Ok(status)
}

async fn revise(
    call: &Call<KubevirtVm>,
    objects: &Objects,
    prior: &Model,
    planned: &Model,
    change: &Change,
) -> Result<Status, Error> {
    let (vm, id) = (planned.parsed(), planned.id.or_default());
    let mark = Mark { id, ..Mark::new(vm.fingerprint()) };
    let unsettled = |drift| call.checkpoint(Model { drift, running: prior.running, ..planned.clone() });
    if change.is_rebirth {
        let found = vm.create(objects, &mark).await?;
        unsettled(vec![UNFINISHED_CREATION.to_owned()].into());
        return start(objects, &vm, &found, &mark, goal(planned)).await;
    }
    let mut found = Value::Null;
    if change.is_edit {
        found = vm.update(objects, &prior.parsed(), &mark.id).await?;
        vm.furnish(objects, &found, &mark).await?;
        // Only the state knows that this restart is due, so it keeps the old arguments until then.
        if !(change.may_restart && change.is_unnoticed) {
            unsettled(object::drift_of(&found).into());
        }
    }
    if change.is_held_back || change.may_restart {
        let is_needed = vm.needs_restart(objects).await? || change.is_unnoticed;
        if is_needed && change.may_restart {
            vm.restart(objects).await?;
            unsettled(object::drift_of(&found).into());
        }
    }
    let status = vm.settle(objects, if change.is_disturbing { goal(planned) } else { Goal::Nothing }).await?;
    objects.complete(&vm.key(), &found).await?;
    Ok(status)
}

fn doing(mut state: Model, status: Status) -> Model {
    state.forget_status();
    Model { firmware_uuid: Attr::Unknown, ..state }.decided(status)
}

fn seen(state: Model, ours: &Vm, drift: Vec<String>, sight: Sight) -> Model {
    let state = Model { drift: [drift, sight.drift].concat().into(), ..doing(state, sight.status) };
    refreshed!(
        state,
        Model::of(ours),
        Model::of(&sight.vm),
        [
            run_strategy,
            cpu,
            memory,
            instance_type,
            preference,
            firmware,
            machine_type,
            disks,
            interfaces,
            labels,
            annotations,
            node_selector,
            tolerations,
            apart_from,
            eviction_strategy
        ]
    )
}
