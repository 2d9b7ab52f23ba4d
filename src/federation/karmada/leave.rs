//! Leaving Karmada. It needs its token to remove what it has propagated, so that is revoked last.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{CLUSTER, NAMESPACE};
use crate::{
    clients::kubernetes::{Key, Kind, Objects, condition, mark_of, uid_of},
    federation::{Error, Member},
    json::{items, text},
    wait::Look,
};

const WORK: Kind = Kind::new("work.karmada.io/v1alpha1", "Work", "works");
const WORK_FINALIZER: &str = "karmada.io/execution-controller";
const CLUSTER_FINALIZER: &str = "karmada.io/cluster-controller";

impl Member {
    /// Deletes the member's Cluster and waits for Karmada to let it go. After `force_after`, takes off Karmada's
    /// finalizers instead. Gives whether workloads may have stayed behind.
    pub async fn leave_karmada(&self, karmada: &Objects, force_after: Option<Duration>) -> Result<bool, Error> {
        let (key, space) = (CLUSTER.named(&self.name), format!("karmada-es-{}", self.name));
        let (started, mut may_have_left_some) = (Instant::now(), false);
        if let Some(cluster) = karmada.owned(&key, &self.mark.id).await? {
            tracing::info!("waiting for Karmada to remove its workloads from {}", self.name);
            // Karmada does not try to clear a member that is not Ready.
            let is_ready = condition(&cluster, "Ready").is_some_and(|it| it["status"] == "True");
            karmada.delete(&key, uid_of(&cluster)).await?;
            let goal = format!("Karmada to let {} go", self.name);
            let look = |may_force: bool| {
                let (key, space, uid) = (&key, &space, uid_of(&cluster));
                async move {
                    let Some(found) = karmada.get(key).await?.filter(|found| uid_of(found) == uid) else {
                        return Ok::<_, Error>(Look::Done(false));
                    };
                    if may_force && force_after.is_some_and(|patience| started.elapsed() >= patience) {
                        return Ok(Look::Done(true));
                    }
                    let works = karmada.metadata_only().list(&WORK, Some(space), "").await?.len();
                    Ok(Look::NotYet(format!(
                        "{key} is held by {}, with {works} Works in {space}. If Karmada cannot clear the member, apply \
                         force_leave_after and try again.",
                        found["metadata"]["finalizers"]
                    )))
                }
            };
            let was_forced = karmada.deadline().until(&goal, || look(true)).await?;
            may_have_left_some = was_forced || !is_ready;
            if was_forced {
                tracing::warn!("taking off Karmada's finalizers of {}", self.name);
                force(karmada, &key, &space).await?;
                karmada.deadline().until(&goal, || look(false)).await?;
            }
        }
        for secret in self.karmada_secrets() {
            karmada.remove(&secret, &self.mark.id).await?;
        }
        Ok(may_have_left_some)
    }

    /// Deletes Karmada's accounts in the member, and their namespace if it is ours and nobody else has used it.
    pub(in crate::federation) async fn revoke_karmada(&self, member: &Objects) -> Result<(), Error> {
        for account in self.karmada_accounts() {
            account.revoke(member, &self.mark.id).await?;
        }
        let key = Kind::NAMESPACE.named(NAMESPACE);
        // After a forgotten membership it has that one's id.
        let mark = member.get(&key).await?.as_ref().and_then(mark_of);
        let Some(mark) = mark.filter(|mark| mark.fingerprint == self.mark.fingerprint) else { return Ok(()) };
        for served in member.stored_kinds().await?.iter().filter(|it| it.is_namespaced && it.kind.name != "Event") {
            let is_stock = |object: &Value| {
                let found = (&*served.kind.name, text(object, "/metadata/name"));
                matches!(found, ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
            };
            if !member.metadata_only().list(&served.kind, Some(NAMESPACE), "").await?.iter().all(is_stock) {
                return Ok(());
            }
        }
        Ok(member.remove(&key, &mark.id).await?)
    }
}

/// The namespace keeps Kubernetes's own finalizer, so that its Works are deleted and not orphaned.
async fn force(karmada: &Objects, cluster: &Key, space: &str) -> Result<(), Error> {
    let namespace = Kind::NAMESPACE.named(space);
    if let Some(found) = karmada.get(&namespace).await? {
        karmada.delete(&namespace, uid_of(&found)).await?;
    }
    for work in karmada.metadata_only().list(&WORK, Some(space), "").await? {
        let key = WORK.at(space, text(&work, "/metadata/name"));
        karmada.delete(&key, uid_of(&work)).await?;
        release(karmada, &key, WORK_FINALIZER).await?;
    }
    release(karmada, cluster, CLUSTER_FINALIZER).await
}

async fn release(karmada: &Objects, key: &Key, finalizer: &str) -> Result<(), Error> {
    let strip = |object: &mut Value| {
        let others: Vec<_> = items(object, "/metadata/finalizers").iter().filter(|it| *it != finalizer).collect();
        object["metadata"]["finalizers"] = json!(others);
        Ok(())
    };
    karmada.edit(key, &strip).await.map(drop)
}
