//! Registers, changes and removes the infra-env behind a discovery ISO.

use serde_json::Value;

use super::{Error, ImageSettings, PullSecret, Release, Stage, cluster::Identity, growth};
use crate::{
    clients::assisted::{Assisted, Cluster, Id, InfraEnv},
    wait::Look,
};

/// The infra-env, unless the service has forgotten it or its cluster. Without its cluster it can register no host.
pub async fn find(service: &Assisted, id: &Id) -> Result<Option<InfraEnv>, Error> {
    let Some(found) = service.infra_env(id).await? else { return Ok(None) };
    let Some(cluster) = &found.cluster_id else { return Ok(Some(found)) };
    Ok(service.cluster(cluster).await?.is_some().then_some(found))
}

/// Registers an infra-env whose hosts join the cluster: as its first nodes, or as workers if it is installed.
pub async fn register(
    service: &Assisted,
    cluster: &Identity,
    name: &str,
    settings: &ImageSettings,
    pull_secret: &PullSecret,
) -> Result<InfraEnv, Error> {
    let owner = growth::admit_hosts(service, cluster).await?;
    if let Some(namesake) = service.infra_env_named(&owner, name).await? {
        return Err(Error::Taken { what: format!("an infra-env {name} for {}", cluster.domain), id: namesake.id });
    }
    let mut fields = settings.initial();
    // Left out, the version is the newest that the service has, and not the cluster's.
    fields
        .extend(cluster.version.iter().map(Release::series).map(|series| ("openshift_version".into(), series.into())));
    fields.insert("cpu_architecture".into(), cluster.architecture.as_str().into());
    fields.insert("pull_secret".into(), pull_secret.expose().into());
    Ok(service.register_infra_env(&owner, name, fields.into()).await?)
}

/// Sends what differs. `earlier` is what was asked for before, so that what is no longer asked for is taken back.
pub async fn converge(
    service: &Assisted,
    infra_env: &InfraEnv,
    (earlier, wanted): (&ImageSettings, &ImageSettings),
    pull_secret: Option<&PullSecret>,
) -> Result<(), Error> {
    let mut changes = wanted.changes(&ImageSettings::of(infra_env).as_far_as_asked(earlier));
    changes.extend(pull_secret.map(|secret| ("pull_secret".to_owned(), secret.expose().into())));
    if !changes.is_empty() {
        service.update_infra_env(&infra_env.id, &Value::from(changes)).await?;
    }
    Ok(())
}

/// Removes the infra-env and its hosts from the service. An installation that they are part of is cancelled first.
pub async fn remove(service: &Assisted, id: &Id) -> Result<(), Error> {
    let attempt = || async {
        let Some(infra_env) = service.infra_env(id).await? else { return Ok(Look::Done(())) };
        let hosts = service.hosts(id).await?;
        if let Some(cluster) = infra_env.cluster_id.filter(|_| !hosts.is_empty())
            && let Some(cluster) = service.cluster(&cluster).await?
            && Stage::of(&cluster.status) == Stage::Installing
        {
            cancel(service, &cluster).await?;
        }
        for host in &hosts {
            match service.delete_host(host).await {
                Err(error) if error.is_transient() => return Ok(Look::NotYet(error.to_string())),
                deleted => deleted?,
            }
        }
        match service.delete_infra_env(id).await {
            // A machine that still runs the ISO has registered in between.
            Err(error) if !service.hosts(id).await?.is_empty() => Ok(Look::NotYet(error.to_string())),
            deleted => deleted.map(Look::Done).map_err(Error::from),
        }
    };
    service.deadline().until("the infra-env to be deleted", attempt).await
}

pub(super) async fn cancel(service: &Assisted, cluster: &Cluster) -> Result<(), Error> {
    tracing::warn!("cancelling the installation of {}, which is {}", cluster.name, cluster.status);
    Ok(service.cancel(&cluster.id).await?)
}
