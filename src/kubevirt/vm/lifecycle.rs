//! Makes, changes and deletes a VM. Each can be repeated after a stop at any point.

use serde_json::Value;

use super::{CloudInit, Data, Source, Storage, Vm};
use crate::{
    clients::kubernetes::{Objects, is_dying, is_owned, mark_of, marked, uid_of},
    kubevirt::{Error, make},
    owner::{Mark, Phase, sha256},
};

impl Vm {
    /// A digest of the VM for its owner mark. URLs are left out, since a signed one is another at each apply.
    pub fn fingerprint(&self) -> String {
        sha256(self.with_blank_imports().document().to_string())
    }

    fn with_blank_imports(&self) -> Self {
        let mut stable = self.clone();
        for disk in &mut stable.disks {
            if let Storage::Own { source: source @ Source::Url(_), .. } = &mut disk.storage {
                *source = Source::Blank;
            }
        }
        stable
    }

    /// Makes the VirtualMachine, or takes over that of a killed run, and gives it.
    pub async fn create(&self, objects: &Objects, mark: &Mark) -> Result<Value, Error> {
        self.check_new_volumes(objects, None).await?;
        self.check_secret(objects).await?;
        tracing::info!("creating {}", self.key());
        if mark.phase == Phase::Creating
            && let Some(found) = self.take_over(objects, mark).await?
        {
            return Ok(found);
        }
        make(objects, &self.key(), self.document(), mark, "KubeVirt").await
    }

    /// Applying the whole document again would take away the MACs that a running guest has been given.
    async fn take_over(&self, objects: &Objects, mark: &Mark) -> Result<Option<Value>, Error> {
        let change = |found: &mut Value| {
            if !is_dying(found) && mark_of(found).is_some_and(|old| old.is_unfinished(&mark.fingerprint)) {
                self.revise(found, &self.with_blank_imports());
                *found = marked(found.take(), mark);
            }
            Ok::<_, Error>(())
        };
        Ok(objects.edit(&self.key(), &change).await?.filter(|found| is_owned(found, &mark.id) && !is_dying(found)))
    }

    /// Gives the VirtualMachine `found` what it needs beside itself.
    pub async fn furnish(&self, objects: &Objects, found: &Value, mark: &Mark) -> Result<(), Error> {
        self.write_secret(objects, found, mark).await?;
        self.retry_imports(objects).await
    }

    /// Whether there is anything to do between making the VirtualMachine and waiting for it.
    pub fn needs_furnishing(&self) -> bool {
        self.cloud_init.needs_secret()
    }

    /// Changes the VM of the resource `id` from `prior` to this, and gives the VirtualMachine.
    pub async fn update(&self, objects: &Objects, prior: &Self, id: &str) -> Result<Value, Error> {
        let vanished = || Error::vanished(&self.key());
        objects.owned(&self.key(), id).await?.filter(|found| !is_dying(found)).ok_or_else(vanished)?;
        self.check_new_volumes(objects, Some(prior)).await?;
        self.check_secret(objects).await?;
        self.grow_volumes(objects, prior).await?;

        tracing::info!("changing {}", self.key());
        let revise = |found: &mut Value| is_owned(found, id).then(|| self.revise(found, prior)).ok_or_else(vanished);
        let found = objects.edit(&self.key(), &revise).await?.ok_or_else(vanished)?;
        for disk in prior.volumes_beyond(Some(self)) {
            if self.spares(disk) {
                self.release_volume(objects, disk).await?;
            } else {
                // A running guest holds on to the claim until its next start, so there is nothing to wait for.
                self.delete_volume(objects, disk).await?;
            }
        }
        if prior.uses_secret() && !self.uses_secret() {
            self.remove_secret(objects).await?;
        }
        Ok(found)
    }

    /// Whether the data in the VM's own Secret differs from `prior`'s, which KubeVirt does not notice.
    pub fn has_other_secret(&self, prior: &Self) -> bool {
        let public = |vm: &Self| {
            let user = vm.cloud_init.user.clone().filter(|data| !matches!(data, Data::Private(_)));
            CloudInit { user, ..vm.cloud_init.clone() }
        };
        self.cloud_init.needs_secret() && !public(self).is_like(&public(prior))
    }

    /// Deletes the VM of the resource `id` with the disks that are not to be kept, and waits until all are gone.
    pub async fn delete(&self, objects: &Objects, id: &str) -> Result<(), Error> {
        let (key, mut dying) = (self.key(), Vec::new());
        match objects.get(&key).await? {
            Some(found) if !is_owned(&found, id) => return Ok(()),
            Some(found) => {
                if self.disks.iter().any(super::Disk::is_kept) {
                    self.drop_kept_templates(objects, uid_of(&found)).await?;
                }
                for disk in self.disks.iter().filter(|disk| disk.is_kept()) {
                    self.release_volume(objects, disk).await?;
                }
                tracing::info!("deleting {key}");
                objects.delete(&key, uid_of(&found)).await?;
                objects.await_gone(&key, uid_of(&found)).await?;
            }
            None => {}
        }
        for disk in self.volumes_beyond(None).filter(|disk| !disk.is_kept()).collect::<Vec<_>>() {
            dying.extend(self.delete_volume(objects, disk).await?);
        }
        if self.uses_secret() {
            self.remove_secret(objects).await?;
        }
        for (key, uid) in &dying {
            objects.await_gone(key, uid).await?;
        }
        Ok(())
    }
}
