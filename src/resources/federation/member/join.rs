//! The steps of a join. An update, a repair and the resumption of a killed join take the same ones.

use std::time::Duration;

use super::{
    FederationMember,
    leave::leave_karmada,
    login,
    model::{Model, Private},
};
use crate::{
    clients::kubernetes::{self, Kubeconfig, Kubernetes, Objects, Route, Source},
    federation::{Error, Member},
    plugin::{Attr, Call, Diagnostic},
    resources::{
        advice::tainted, connection::Cluster, drift::unfinished, failure, federation::reference::Reference, warning,
    },
    wait::Deadline,
};

/// The clusters that a join writes to.
struct Parties {
    own: Cluster,
    host: Objects,
    karmada: Option<Objects>,
}

pub async fn join(
    call: &Call<FederationMember>,
    prior: Option<Model>,
    mut model: Model,
    deadline: &Deadline,
) -> Result<Model, Diagnostic> {
    let host = Reference::open(&model.federation)?.0.host(call, deadline).await?.objects;
    let own = call.cluster(&model.kubernetes, &model.cluster_uid, deadline).await?;
    let karmada = match model.karmada() {
        Attr::Null => None,
        connection => Some(call.cluster(&connection, &model.karmada_uid, deadline).await?),
    };
    model.cluster_uid = own.uid.clone().into();
    model.karmada_uid = Attr::from_option(karmada.as_ref().map(|karmada| karmada.uid.clone()));
    let (parties, mut member) =
        (Parties { own, host, karmada: karmada.map(|karmada| karmada.objects) }, model.parsed()?);
    check(call, &parties, &mut member).await.map_err(failure)?;
    model.id = member.mark.id.clone().into();

    let is_known_in_karmada = prior.as_ref().is_some_and(|prior| prior.karmada().is_known());
    if parties.karmada.is_none() && !is_known_in_karmada {
        member.check_outside_karmada(&parties.host).await.map_err(failure)?;
    }
    if let Some(prior) = prior.as_ref().filter(|_| parties.karmada.is_none()) {
        leave_karmada(call, prior, model.force_after(), deadline).await?;
    }
    let enrolled = member.enrol(&parties.host).await;
    if let Err(refusal @ Error::Refused(_)) = enrolled {
        return Err(failure(refusal));
    }
    let kubeconfig = model.kubeconfig();
    call.checkpoint(Model { drift: unfinished(), ..model.clone() }.referenced(kubeconfig, call.provider()));
    call.set_private(Private { is_imported: false, ..call.private() });
    let outcome = match enrolled {
        Ok(()) => carry_out(call, &parties, &member, model).await,
        Err(error) => Err(error),
    };
    outcome.map_err(|error| {
        if prior.is_none() {
            failure(error).detail(tainted("The member", "makes it leave first"))
        } else {
            failure(error)
        }
    })
}

/// Finds what is in the way before anything is written.
async fn check(call: &Call<FederationMember>, parties: &Parties, member: &mut Member) -> Result<(), Error> {
    member.check_registry(&parties.host).await?;
    if let Some(karmada) = &parties.karmada {
        member.check_karmada(karmada).await?;
    }
    member.check_forwarding(&parties.own.objects).await?.into_iter().for_each(|text| call.warn(warning(text)));
    Ok(())
}

async fn carry_out(
    call: &Call<FederationMember>,
    parties: &Parties,
    member: &Member,
    model: Model,
) -> Result<Model, Error> {
    let Parties { own, host, karmada } = parties;
    let (route, token) =
        (Route::of(&own.connection, own.objects.api().described())?, member.grant(&own.objects).await?);
    if model.token.known().is_some_and(|planned| *planned != token) {
        return Err(Error::Refused("The member's token was revoked after the plan was made\nPlan again.".into()));
    }
    let kubeconfig = route.with_token(member.name.as_str(), &token);
    let version = prove(call, own, member, kubeconfig.clone()).await?;
    member.register(host, &login(call, &model, &route, &token), &version).await?;

    if let Some(karmada) = karmada {
        let tokens = member.grant_karmada(&own.objects).await?;
        prove(call, own, member, route.with_token("karmada", &tokens.controller.token)).await?;
        member.join_karmada(karmada, &route, &tokens, model.force_after()).await?;
    }
    member.settle(&own.objects).await?;
    if let Some(karmada) = karmada.as_ref().filter(|_| model.wait.or_default()) {
        member.await_ready(karmada).await?;
    }
    member.complete(host).await?;

    call.set_private(Private::default());
    let kubeconfig = model.kubeconfig().into_known().unwrap_or(kubeconfig).into();
    Ok(Model { token: token.into(), ..model }.referenced(kubeconfig, call.provider()))
}

/// Logs in with a new token, by the way that the user's own connection takes.
async fn prove(
    call: &Call<FederationMember>,
    own: &Cluster,
    member: &Member,
    kubeconfig: Kubeconfig,
) -> Result<String, Error> {
    let connection =
        kubernetes::Connection { source: Source::Text(kubeconfig), context: None, ..own.connection.clone() };
    let api = Kubernetes::connect(&connection, &call.provider().connections).await?;
    member.prove(&Objects::new(api, own.objects.deadline().clone(), Duration::MAX)).await
}
