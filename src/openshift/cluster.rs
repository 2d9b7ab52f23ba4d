//! Registers a cluster with the service, changes it while that is possible, and removes it.

use std::{collections::BTreeMap, net::IpAddr};

use http::StatusCode;
use serde_json::{Map, Value, json};

use super::{ClusterSettings, Error, PullSecret, Release, Stage, growth, infra_env};
use crate::{
    clients::assisted::{Assisted, Cluster, Id, Manifest},
    owner::{Mark, Phase, sha256},
    types::plain_text,
    wait::Look,
};

/// What others need to know of a cluster, also after the service has forgotten it.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Its id in the service.
    pub id: Id,
    /// `<name>.<base domain>`.
    pub domain: String,
    /// The release that it was installed with.
    pub version: Option<Release>,
    /// The architecture of its hosts.
    pub architecture: String,
    /// The floating address of its API.
    pub api_vip: Option<IpAddr>,
}

/// What a cluster is made from, and can be changed to until its installation begins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// The fields of the cluster itself.
    pub settings: ClusterSettings,
    /// What is merged into `install-config.yaml`.
    pub overrides: Map<String, Value>,
    /// The manifests to install with it.
    pub manifests: BTreeMap<Manifest, String>,
}

impl Contents {
    /// What the service holds.
    pub async fn of(service: &Assisted, cluster: &Cluster) -> Result<Self, Error> {
        Ok(Self {
            settings: ClusterSettings::of(cluster),
            overrides: serde_json::from_str(&cluster.install_config_overrides).unwrap_or_default(),
            manifests: service.manifests(&cluster.id).await?,
        })
    }
}

/// The cluster, which has to be known.
pub async fn require(service: &Assisted, id: &Id) -> Result<Cluster, Error> {
    service.cluster(id).await?.ok_or_else(|| Error::Unknown(id.clone()))
}

/// Registers a cluster, or takes over the one that a killed run left. [`converge`] and [`complete`] follow.
pub async fn register(
    service: &Assisted,
    settings: &ClusterSettings,
    (version, architecture): (&Release, &str),
    pull_secret: &PullSecret,
) -> Result<Cluster, Error> {
    let mut fields = Value::from(settings.initial());
    (fields["openshift_version"], fields["cpu_architecture"]) = (version.to_string().into(), architecture.into());
    let domain = format!("{}.{}", settings.name, settings.base_domain);
    let unchangeable = json!([domain, version.to_string(), architecture, settings.control_planes]);
    let mark = Mark::new(sha256(unchangeable.to_string())[..16].to_owned());

    let is_namesake = |other: &Cluster| {
        !other.imported && (&other.name, &other.base_dns_domain) == (&settings.name, &settings.base_domain)
    };
    if let Some(namesake) = service.clusters().await?.into_iter().find(is_namesake) {
        if mark_of(&namesake).is_some_and(|its| its.is_unfinished(&mark.fingerprint)) {
            service.update_cluster(&namesake.id, &json!({ "pull_secret": pull_secret.expose() })).await?;
            return Ok(namesake);
        }
        return Err(Error::Taken { what: format!("the cluster {domain}"), id: namesake.id });
    }
    (fields["pull_secret"], fields["tags"]) = (pull_secret.expose().into(), tag(&mark).into());
    match service.register_cluster(&fields, &tag(&mark)).await {
        Err(error) if error.is_uncertain() => {
            Err(Error::from(error).and("No cluster has appeared. If one still does, the next apply takes it over."))
        }
        registered => Ok(registered?),
    }
}

/// Sends what differs. `earlier` is what was asked for before, so that what is no longer asked for is taken back.
pub async fn converge(
    service: &Assisted,
    cluster: &Cluster,
    (earlier, wanted): (&ClusterSettings, &Contents),
    pull_secret: Option<&PullSecret>,
) -> Result<(), Error> {
    let (id, actual) = (&cluster.id, Contents::of(service, cluster).await?);
    let mut changes = wanted.settings.changes(&actual.settings.as_far_as_asked(earlier));
    changes.extend(pull_secret.map(|secret| ("pull_secret".to_owned(), secret.expose().into())));
    if !changes.is_empty() {
        tracing::info!("changing {:?} of the cluster {}", changes.keys().collect::<Vec<_>>(), cluster.name);
        let moves_vips = changes.contains_key("api_vips");
        service.update_cluster(id, &changes.into()).await.map_err(|error| {
            let advice = if moves_vips && error.is(StatusCode::BAD_REQUEST) { VIPS_NEED_A_HOST } else { "" };
            Error::from(error).and(advice)
        })?;
    }
    if actual.overrides != wanted.overrides {
        service.override_install_config(id, &wanted.overrides.clone().into()).await.map_err(|error| {
            let is_unsettled = cluster.hosts.iter().any(|host| host.status != "known");
            let advice = if is_unsettled && error.is(StatusCode::BAD_REQUEST) { OVERRIDES_NEED_HOSTS } else { "" };
            Error::from(error).and(advice)
        })?;
    }
    // A name cannot be in both folders, so one that moves has to go first.
    for surplus in actual.manifests.keys().filter(|name| !wanted.manifests.contains_key(name)) {
        service.delete_manifest(id, surplus).await?;
    }
    for (name, content) in &wanted.manifests {
        if actual.manifests.get(name).is_none_or(|stored| plain_text(stored).trim_end() != content.trim_end()) {
            service.put_manifest(id, name, content).await?;
        }
    }
    Ok(())
}

/// Records that some state holds the cluster, so that no other creation takes it over.
pub async fn complete(service: &Assisted, cluster: &Cluster) -> Result<(), Error> {
    let Some(mark) = mark_of(cluster).filter(|mark| mark.phase == Phase::Creating) else { return Ok(()) };
    let tags = cluster.tags.replace(&tag(&mark), &tag(&mark.completed()));
    Ok(service.update_cluster(&cluster.id, &json!({ "tags": tags })).await?)
}

/// Cancels a running installation, and removes the cluster and what was registered to add workers to it.
pub async fn remove(service: &Assisted, id: &Id) -> Result<(), Error> {
    if let Some(successor) = growth::successor(service, id).await? {
        delete(service, &successor.id).await?;
    }
    delete(service, id).await
}

async fn delete(service: &Assisted, id: &Id) -> Result<(), Error> {
    let attempt = || async {
        let Some(cluster) = service.cluster(id).await? else { return Ok(Look::Done(())) };
        if Stage::of(&cluster.status) == Stage::Installing {
            infra_env::cancel(service, &cluster).await?;
        }
        match service.delete_cluster(id).await {
            // The installation began in between, or the deletion failed. The next look tells.
            Err(error) if error.is(StatusCode::CONFLICT) || error.is(StatusCode::NOT_FOUND) => {
                Ok(Look::NotYet(error.to_string()))
            }
            deleted => deleted.map(Look::Done).map_err(Error::from),
        }
    };
    service.deadline().until("the cluster to be deleted", attempt).await
}

/// A tag is words with spaces between them.
fn tag(mark: &Mark) -> String {
    let phase = if mark.phase == Phase::Creating { "creating" } else { "complete" };
    format!("slipway {} {} {phase}", mark.id, mark.fingerprint)
}

fn mark_of(cluster: &Cluster) -> Option<Mark> {
    cluster.tags().find_map(|tag| match tag.split(' ').collect::<Vec<_>>()[..] {
        ["slipway", id, fingerprint, phase] => Some(Mark {
            id: id.into(),
            fingerprint: fingerprint.into(),
            phase: if phase == "creating" { Phase::Creating } else { Phase::Complete },
        }),
        _ => None,
    })
}

const VIPS_NEED_A_HOST: &str = "The service takes new VIPs only once a host in their network has registered. Boot one \
    and apply again, or use -replace on the cluster.";
const OVERRIDES_NEED_HOSTS: &str = "The cause may be a host and not the overrides: the service refuses any while a host \
    has not reported yet, or has no address in the machine network. Apply again once the hosts are ready.";
