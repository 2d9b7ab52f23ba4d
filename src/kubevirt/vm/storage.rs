//! The DataVolumes and claims behind a VM's own disks.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use serde_json::{Value, json};

use super::{Disk, Source, Vm, is_controlled_by};
use crate::{
    clients::kubernetes::{self, Key, Kind, Objects, condition, uid_of},
    json::{items, name_of, text},
    kubevirt::{Error, parsed, require},
    types::Quantity,
    wait::Look,
};

const DATA_VOLUME: Kind = Kind::new("cdi.kubevirt.io/v1beta1", "DataVolume", "datavolumes");
const CLAIM: Kind = Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");

/// On a disk that was kept, the name of its VM.
const KEPT_FROM: &str = "slipway/kept-from";

impl Vm {
    /// The own disks of this VM whose volumes `other` does not own.
    pub fn volumes_beyond<'a>(&'a self, other: Option<&'a Self>) -> impl Iterator<Item = &'a Disk> {
        let is_shared = move |disk: &Disk| other.is_some_and(|other| other.twin(disk).is_some());
        self.disks.iter().filter(move |disk| disk.own_volume().is_some() && !is_shared(disk))
    }

    /// The disk of this VM that has the same own volume as `disk`.
    pub fn twin(&self, disk: &Disk) -> Option<&Disk> {
        self.disks.iter().find(|it| it.own_volume().is_some() && it.own_volume() == disk.own_volume())
    }

    /// Whether a disk that is no longer this VM's own stays: because it is to be kept, or is still in use as a claim.
    pub fn spares(&self, disk: &Disk) -> bool {
        let names_it =
            |it: &Disk| matches!(&it.storage, super::Storage::Claim(claim) if Some(&**claim) == disk.own_volume());
        disk.is_kept() || self.disks.iter().any(names_it)
    }

    /// The DataVolume and the claim of a disk. CDI may have removed the first after it did its work.
    pub(super) fn volume_keys(&self, disk: &Disk) -> [Key; 2] {
        [DATA_VOLUME, CLAIM].map(|kind| kind.at(&self.namespace, disk.own_volume().unwrap_or_default()))
    }

    /// Refuses new disks whose volumes exist: KubeVirt would adopt those, and delete them with the VM.
    pub(super) async fn check_new_volumes(&self, objects: &Objects, prior: Option<&Self>) -> Result<(), Error> {
        if self.volumes_beyond(prior).next().is_some() {
            require(objects, &super::KIND, "KubeVirt").await?;
            require(objects, &DATA_VOLUME, "CDI").await?;
        }
        for disk in self.volumes_beyond(prior) {
            for key in self.volume_keys(disk) {
                let Some(found) = objects.get(&key).await? else { continue };
                let was_kept = disk.is_kept() && found["metadata"]["annotations"][KEPT_FROM] == self.name;
                if self.controls(&found) || was_kept {
                    break;
                }
                return Err(Error::Refused(format!(
                    "{key} already exists\nThe disk {} would take it over. To attach it as it is, name it in `claim`; to \
                     have a new one, set another `volume_name`. A disk that this VM left behind is taken back if it has \
                     keep = true.",
                    disk.name
                )));
            }
        }
        Ok(())
    }

    /// Asks for more room for each disk that is larger than in `prior`.
    pub(super) async fn grow_volumes(&self, objects: &Objects, prior: &Self) -> Result<(), Error> {
        for disk in &self.disks {
            let Some(size) = disk.size().filter(|_| prior.twin(disk).is_some_and(|it| it.size() < disk.size())) else {
                continue;
            };
            let [_, key] = self.volume_keys(disk);
            let refuse = |reason: &str| {
                Error::Refused(format!(
                    "The disk {} cannot grow to {size}\n{reason}\nIts claim must be bound, and its storage class must \
                     have allowVolumeExpansion.",
                    disk.name
                ))
            };
            let claim = objects.get(&key).await?.ok_or_else(|| refuse(&format!("{key} does not exist yet.")))?;
            if parsed::<Quantity>(&claim["spec"]["resources"]["requests"]["storage"]) < Some(size) {
                tracing::info!("growing {key} to {size}");
                let larger = json!({ "spec": { "resources": { "requests": { "storage": size } } } });
                match objects.patch(&key, &larger).await {
                    Err(kubernetes::Error::Api(status)) if status.code < 500 => return Err(refuse(&status.message)),
                    outcome => outcome?,
                };
            }
        }
        Ok(())
    }

    /// Has KubeVirt start again each import that is failing and now has another URL. Such a volume has never held data.
    pub(super) async fn retry_imports(&self, objects: &Objects) -> Result<(), Error> {
        for disk in &self.disks {
            let Some(Source::Url(url)) = disk.source() else { continue };
            let [key, _] = self.volume_keys(disk);
            let is_stuck = |found: &Value| {
                let is_failing = condition(found, "Running").is_some_and(|it| it["reason"] == "Error");
                let is_importing = matches!(text(found, "/status/phase"), "ImportScheduled" | "ImportInProgress");
                self.controls(found)
                    && is_failing
                    && is_importing
                    && text(found, "/spec/source/http/url") != url.expose()
            };
            if let Some(found) = objects.get(&key).await?.filter(is_stuck) {
                tracing::info!("importing {key} again, from its new URL");
                objects.delete(&key, uid_of(&found)).await?;
                objects.await_gone(&key, uid_of(&found)).await?;
            }
        }
        Ok(())
    }

    /// Takes the templates of the kept disks out of the VM, whose controller would otherwise adopt the volumes again.
    pub(super) async fn drop_kept_templates(&self, objects: &Objects, uid: &str) -> Result<(), Error> {
        let is_kept =
            |template: &Value| self.disks.iter().any(|it| it.is_kept() && it.own_volume() == name_of(template));
        let drop_them = |found: &mut Value| {
            if uid_of(found) == uid && items(found, "/spec/dataVolumeTemplates").iter().any(is_kept) {
                let others = items(found, "/spec/dataVolumeTemplates").iter().filter(|it| !is_kept(it));
                found["spec"]["dataVolumeTemplates"] = others.cloned().collect();
            }
            Ok::<_, Error>(())
        };
        objects.edit(&self.key(), &drop_them).await.map(drop)
    }

    /// Cuts a disk loose from the VM, so that it outlives that. A controller that has yet to see its template go adopts
    /// it again, so it only counts once it has stayed loose for a moment.
    pub(super) async fn release_volume(&self, objects: &Objects, disk: &Disk) -> Result<(), Error> {
        let was_held = AtomicBool::new(false);
        let release = |found: &mut Value| {
            if self.controls(found) {
                let others =
                    items(found, "/metadata/ownerReferences").iter().filter(|it| it["kind"] != *super::KIND.name);
                found["metadata"]["ownerReferences"] = others.cloned().collect();
                found["metadata"]["annotations"][KEPT_FROM] = json!(self.name);
                was_held.store(true, Ordering::Relaxed);
            }
            Ok::<_, Error>(())
        };
        let look = || async {
            for key in self.volume_keys(disk) {
                objects.edit(&key, &release).await?;
            }
            if !was_held.swap(false, Ordering::Relaxed) {
                return Ok(Look::Done(()));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(Look::NotYet("the VM still owned it".into()))
        };
        objects.deadline().until(&format!("the disk {} to be let go", disk.name), look).await
    }

    /// Starts the deletion of a disk's objects, if they are the VM's, and gives them with their UIDs.
    pub(super) async fn delete_volume(&self, objects: &Objects, disk: &Disk) -> Result<Vec<(Key, String)>, Error> {
        let ([volume, claim], mut dying) = (self.volume_keys(disk), Vec::new());
        for key in [&volume, &claim] {
            let Some(found) = objects.get(key).await? else { continue };
            if !self.controls(&found) && !is_controlled_by(&found, &volume) {
                break;
            }
            tracing::info!("deleting {key}");
            objects.delete(key, uid_of(&found)).await?;
            dying.push((key.clone(), uid_of(&found).to_owned()));
        }
        Ok(dying)
    }
}
