//! Compares the cluster with the inventory. It needs no manifest, chart or program.

use serde_json::Value;

use super::{
    Error, Installation, Inventory, concurrently,
    inventory::{Entry, Watch},
    record::{Record, record_key},
    seal::Seal,
};
use crate::owner::UNFINISHED_APPLY;

/// How an object of the inventory is doing.
pub(super) enum Standing {
    Missing,
    Intact(Value),
    Edited(Value),
    Dying(Value),
    /// Its name is held by an object that is not the add-on's.
    Foreign(Value),
}

impl Standing {
    /// What an apply would have to put right.
    pub fn complaint(&self, entry: &Entry) -> Option<String> {
        let what = match self {
            _ if entry.watch == Watch::Nothing => return None,
            Self::Intact(_) => return None,
            Self::Missing => "is missing",
            Self::Edited(_) => "was edited",
            Self::Dying(_) => "is being deleted",
            Self::Foreign(_) => "was replaced by somebody else's",
        };
        Some(format!("{} {what}", entry.key))
    }
}

impl Installation {
    /// What an apply would put right, in words for the plan. None if nothing is left of the add-on.
    pub async fn drift(&self) -> Result<Option<Vec<String>>, Error> {
        let (remembered, mut drift) = (self.inventory(), Vec::new());
        let record = self.record().await?;
        let is_recorded = record.is_some();
        match record {
            Some(record) if !record.has_id(&self.id) => return Ok(None),
            Some(Record { inventory, .. }) => {
                if inventory.unfinished {
                    drift.push(UNFINISHED_APPLY.into());
                } else if inventory != remembered && remembered != Inventory::default() {
                    drift.push("an apply has run that this state does not know of".into());
                }
                self.progress().inventory = inventory;
            }
            None if remembered.imported => {}
            None => drift.push(format!("{} is missing", record_key(&self.name))),
        }

        let inventory = self.inventory();
        let standings = concurrently(inventory.entries.iter().map(|entry| self.standing(entry)).collect()).await?;
        if !is_recorded && standings.iter().all(|it| matches!(it, Standing::Missing | Standing::Foreign(_))) {
            return Ok(None);
        }
        drift.extend(self.release_drift().await?);
        drift
            .extend(standings.iter().zip(&inventory.entries).filter_map(|(standing, entry)| standing.complaint(entry)));
        drift.extend(inventory.sources.changed_files().map(|path| format!("{} has changed on disk", path.display())));
        Ok(Some(drift))
    }

    pub(super) async fn standing(&self, entry: &Entry) -> Result<Standing, Error> {
        let seal = entry.seal.as_ref().filter(|_| entry.watch == Watch::Fields);
        let objects = if seal.is_some_and(Seal::needs_whole_object) { self.objects() } else { &self.metadata };
        Ok(match objects.get(&entry.key).await? {
            None => Standing::Missing,
            Some(found) if !self.owns(entry, &found) => Standing::Foreign(found),
            Some(found) if !found["metadata"]["deletionTimestamp"].is_null() => Standing::Dying(found),
            Some(found) if seal.is_none_or(|seal| seal.holds(&found)) => Standing::Intact(found),
            Some(found) => Standing::Edited(found),
        })
    }
}
