//! `slipway_federation_member`.

mod join;
mod leave;
mod model;

use self::model::{Model, Private};
use super::{
    import_id,
    reference::Reference,
    tunnels::{stored_tunnel, tunnel_of},
};
use crate::{
    clients::kubernetes::Route,
    federation::{Error, Login},
    owner::UNFINISHED_APPLY,
    plugin::{Attr, Call, Diagnostic, Diagnostics, Plan, Resource},
    resources::{
        Slipway,
        connection::{Cluster, Connection},
        drift::{has, has_drift},
        failure,
        timeouts::Timeouts,
        warning,
    },
    types::Secret,
};

pub struct FederationMember;

impl Resource for FederationMember {
    type Provider = Slipway;
    type Model = Model;
    type Private = Private;

    const NAME: &'static str = "slipway_federation_member";

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        config.validate(diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        Reference::plan(plan, |model| &model.federation);
        let (config, karmada) = (plan.config, plan.config.karmada());
        let kept = (plan.prior).filter(|prior| {
            prior.token.is_known() && !plan.private.is_revoked && prior.token_version == config.token_version
        });
        let kubeconfig =
            kept.filter(|prior| prior.kubernetes == config.kubernetes).map_or(Attr::Unknown, Model::kubeconfig);
        let registered = plan.prior.filter(|prior| prior.karmada_uid.is_known());
        let karmada_uid =
            karmada.as_ref().and_then(|_| registered.map_or(Attr::Unknown, |prior| prior.karmada_uid.clone()));
        let token = kept.map_or(Attr::Unknown, |prior| prior.token.clone());
        let planned = Model { token, karmada_uid, drift: Vec::new().into(), ..plan.planned.clone() };
        plan.planned = planned.referenced(kubeconfig, plan.provider);

        match registered {
            Some(prior) if karmada.is_null() || !plan.replacements().is_empty() => {
                Self::plan_destroy(prior, plan.diagnostics)
            }
            Some(prior) if prior.token_version != config.token_version => plan.diagnostics.push(warning(
                "Karmada's token for this member will be revoked\nKarmada 1.18 may go on using it until \
                 karmada-controller-manager is restarted.",
            )),
            _ => {}
        }
    }

    fn plan_destroy(prior: &Model, diagnostics: &mut Diagnostics) {
        if let Some(name) = prior.name.known().filter(|_| prior.karmada_uid.is_known()) {
            diagnostics.push(warning(format!(
                "Leaving Karmada removes the propagated workloads from {name}\nKarmada deletes all that it put in that \
                 cluster, except under policies with preserveResourcesOnDeletion."
            )));
        }
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        join::join(call, None, planned, &deadline).await
    }

    async fn read(call: &Call<Self>, mut state: Model) -> Result<Option<Model>, Diagnostic> {
        let (deadline, member) = (call.deadline(&state.timeouts, |timeouts| timeouts.read), &state.parsed()?);
        if call.private().is_imported {
            return Ok(Some(state));
        }
        let look = |own: Cluster| async move {
            Ok::<_, Error>((
                member.observe(&own.objects).await?,
                Route::of(&own.connection, own.objects.api().described())?,
            ))
        };
        let own = call.refresh(&state.kubernetes, &state.cluster_uid, &deadline, look).await?;
        let login = own.as_ref().zip(state.token.known()).map(|((_, route), token)| login(call, &state, route, token));

        let (host, login) = (Reference::open(&state.federation)?.0, login.as_ref());
        let look = |host: Cluster| async move { member.observe_registry(&host.objects, login).await };
        let mut sightings = vec![call.refresh(&host.kubernetes, &host.cluster_uid, &deadline, look).await?];
        if member.is_in_karmada {
            let (route, tokens) = (own.as_ref().map(|own| &own.1), own.as_ref().and_then(|own| own.0.karmada.as_ref()));
            let look = |karmada: Cluster| async move { member.observe_karmada(&karmada.objects, route, tokens).await };
            sightings.push(call.refresh(&state.karmada(), &state.karmada_uid, &deadline, look).await?);
        }
        sightings.push(own.map(|(standing, _)| {
            let (mut drift, held) = (standing.drift, standing.token.map(|held| held.token));
            let is_revoked = held.is_none() || held.as_ref() != state.token.known();
            drift.extend(is_revoked.then(|| "the token in the state does not stand".to_owned()));
            call.set_private(Private { is_revoked, is_imported: false });
            (standing.exists, drift)
        }));

        if sightings.iter().all(|sighting| matches!(sighting, Some((false, _)))) {
            return Ok(None);
        }
        let mut drift: Vec<_> = sightings.into_iter().flatten().flat_map(|(_, drift)| drift).collect();
        // Only the state knows of an update that stopped halfway.
        if has(&state.drift, UNFINISHED_APPLY) && !drift.iter().any(|it| it == UNFINISHED_APPLY) {
            drift.push(UNFINISHED_APPLY.into());
        }
        state.drift = drift.into();
        let kubeconfig =
            login.map_or(state.kubeconfig(), |it| it.route.with_token(member.name.as_str(), &it.token).into());
        Ok(Some(state.referenced(kubeconfig, call.provider())))
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        // A member that is out of reach, or stuck in leaving, must still get the settings with which it leaves.
        let Model { force_leave_after, timeouts, drift, .. } = planned.clone();
        let is_for_leaving = planned == Model { force_leave_after, timeouts, drift, ..prior.clone() };
        if is_for_leaving && !has_drift(&prior.drift) {
            return Ok(planned);
        }
        if is_for_leaving && force_leave_after.is_known() && force_leave_after != prior.force_leave_after {
            call.warn(warning(
                "Only force_leave_after was applied\nDestroy the member now, or apply again to mend it.",
            ));
            return Ok(planned);
        }
        join::join(call, Some(prior), planned, &deadline).await
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        leave::leave(call, &state, &call.deadline(&state.timeouts, |timeouts| timeouts.delete)).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let [federation, name] = import_id(id, "FEDERATION/MEMBER")?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let (reference, host) = Reference::find(call, &federation, &deadline).await?;
        let reference = reference.into();
        let members = Reference::open(&reference)?.1.members(&host.objects).await.map_err(failure)?;
        let found = members.into_iter().find(|member| member.name == name.as_str());
        let found = found.ok_or_else(|| failure(format!("Federation {federation} has no member named {name}")))?;
        let labels = found.labels.iter().filter_map(|(key, value)| key.parse().ok().zip(value.parse().ok()));
        call.set_private(Private { is_revoked: true, is_imported: true });
        Ok(Model {
            federation: reference,
            name: name.into(),
            region: Attr::from_option(found.region),
            zone: Attr::from_option(found.zone),
            labels: Attr::unless_empty(labels.collect()),
            id: Attr::from_option(found.mark.map(|mark| mark.id)),
            cluster_uid: found.uid.into(),
            drift: vec!["it was imported, and the next apply checks its cluster".to_owned()].into(),
            ..Model::default()
        })
    }
}

fn login(call: &Call<FederationMember>, model: &Model, route: &Route, token: &Secret) -> Login {
    let tunnel = tunnel_of(&model.kubernetes, call.provider()).known().map(stored_tunnel);
    Login { route: route.clone(), tunnel, token: token.clone() }
}
