//! The steps of leaving: Karmada, the registry, and only then the member's own cluster.

use std::time::Duration;

use super::{FederationMember, model::Model};
use crate::{
    federation::{Error, Member},
    plugin::{Call, Diagnostic},
    resources::{advice::forget, connection::Cluster, drift::has, failure, federation::reference::Reference, warning},
    wait::Deadline,
};

/// How long Karmada gets for a member that we cannot reach. It may have a way there that we lack.
const LAST_CHANCE: Duration = Duration::from_secs(10);

pub async fn leave(call: &Call<FederationMember>, state: &Model, deadline: &Deadline) -> Result<(), Diagnostic> {
    if call.private().is_imported {
        if !call.provider().forget_unreachable {
            let error =
                failure("The way to this member is not known yet\nApply once after the import, then destroy it.");
            return Err(error.detail(forget("cluster")));
        }
        call.warn(warning("If the member is registered with Karmada, it stays so\nUnjoin it with karmadactl."));
    }
    // A killed apply may have registered it with Karmada without the state knowing.
    let join_karmada = state.join_karmada.or_default() || has(&state.drift, Member::LEFT_FROM_KARMADA);
    let state = &Model { join_karmada: join_karmada.into(), ..state.clone() };
    let (member, host) = (&state.parsed()?, Reference::open(&state.federation)?.0);
    let (accounts, mut answers) = (format!("The federation's access to {}", member.name), false);
    // Asked first, so that a member which is only down for a moment stays a member.
    let greet = |_| {
        answers = true;
        async { Ok::<_, Error>(()) }
    };
    call.remove(&state.kubernetes, &state.cluster_uid, deadline, &accounts, greet).await?;

    let force_after = state.force_after().or((!answers).then_some(LAST_CHANCE));
    leave_karmada(call, state, force_after, deadline).await?;
    let deregister = |host: Cluster| async move { member.deregister(&host.objects).await };
    let profile = format!("The ClusterProfile of {}", member.name);
    call.remove(&host.kubernetes, &host.cluster_uid, deadline, profile, deregister).await?;
    if !answers {
        return Ok(());
    }
    let revoke = |own: Cluster| async move { member.revoke(&own.objects).await };
    call.remove(&state.kubernetes, &state.cluster_uid, deadline, &accounts, revoke).await
}

/// Leaves the Karmada that `state` is registered with, if there is one.
pub async fn leave_karmada(
    call: &Call<FederationMember>,
    state: &Model,
    force_after: Option<Duration>,
    deadline: &Deadline,
) -> Result<(), Diagnostic> {
    let member = &state.parsed()?;
    if !member.is_in_karmada {
        return Ok(());
    }
    let leave = |karmada: Cluster| async move {
        if member.leave_karmada(&karmada.objects, force_after).await? {
            let name = &member.name;
            call.warn(warning(format!(
                "{name} left Karmada without being cleared\nIt was forced out, or was not Ready. What Karmada had propagated to it \
                 may still run there."
            )));
        }
        Ok::<_, Error>(())
    };
    call.remove(&state.karmada(), &state.karmada_uid, deadline, format!("Karmada's Cluster {}", member.name), leave)
        .await
}
