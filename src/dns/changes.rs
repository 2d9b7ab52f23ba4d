//! Whose the records at a name are, and the batch that gets from them to what is wanted.

use std::collections::{BTreeMap, BTreeSet};

use super::{Error, Record, RecordType};
use crate::{
    clients::route53::{Change, RecordSet},
    owner::{Mark, Phase},
    types::Host,
};

/// What a write may replace.
pub struct Right<'a> {
    /// The record that the state holds.
    pub prior: Option<&'a Record>,
    /// Whether that was imported, and so may have no mark.
    pub is_imported: bool,
    /// Whether records of others may go too.
    pub may_overwrite: bool,
}

/// What a zone has for one name and type.
#[derive(Clone, Debug, Default)]
pub struct Held {
    /// The TTL and values of the record, if there is one. An alias has no TTL.
    pub contents: Option<(Option<u32>, BTreeSet<Host>)>,
    /// Its mark.
    pub mark: Option<Mark>,
}

impl Held {
    /// Whether it is that of the resource `id`. Without a mark, only an import or the very values of `ours` say so.
    pub fn is_owned(&self, id: &str, ours: &Record, is_imported: bool) -> bool {
        match &self.mark {
            Some(mark) => mark.id == id,
            None => is_imported || self.contents.as_ref().is_some_and(|(_, values)| *values == ours.values),
        }
    }
}

/// What a zone has for one name.
pub(super) struct Standing {
    pub sets: Vec<RecordSet>,
    pub marks: BTreeMap<RecordType, RecordSet>,
}

impl Standing {
    pub fn held(&self, kind: RecordType) -> Held {
        let contents =
            |set: &RecordSet| (set.ttl(), set.values().into_iter().filter_map(|it| it.parse().ok()).collect());
        Held { contents: self.of_kind(kind).next().map(contents), mark: self.marks.get(&kind).and_then(mark_in) }
    }

    fn of_kind(&self, kind: RecordType) -> impl Iterator<Item = &RecordSet> {
        self.sets.iter().filter(move |set| set.kind() == kind.as_str())
    }

    fn deletion(&self, kind: RecordType) -> impl Iterator<Item = Change> {
        self.of_kind(kind).chain(self.marks.get(&kind)).cloned().map(Change::Delete)
    }

    pub fn to_write(&self, record: &Record, mark: &Mark, right: &Right<'_>) -> Result<Vec<Change>, Error> {
        let set = RecordSet::new(
            &record.name.to_string(),
            record.kind.as_str(),
            record.ttl,
            record.values.iter().map(Host::to_string),
        );
        let mut batch = Vec::new();
        for kind in RecordType::ALL {
            let held = self.held(kind);
            let is_ours = held.mark.as_ref().is_some_and(|it| it.id == mark.id || it.is_unfinished(&mark.fingerprint))
                || right
                    .prior
                    .is_some_and(|prior| prior.kind == kind && held.is_owned(&mark.id, prior, right.is_imported));
            let is_in_the_way =
                held.contents.is_some() && (kind == record.kind || [kind, record.kind].contains(&RecordType::Cname));
            if is_in_the_way && !is_ours && !right.may_overwrite {
                return Err(Error::Taken(record.name.clone(), kind.to_string()));
            }
            if kind == record.kind {
                batch.extend(self.of_kind(kind).filter(|set| !set.is_plain()).cloned().map(Change::Delete));
            } else if is_ours || is_in_the_way {
                batch.extend(self.deletion(kind));
            }
        }
        // Of two resources that find the name free, only one can create the mark, and the other's whole batch fails.
        let claim = if self.marks.contains_key(&record.kind) { Change::Upsert } else { Change::Create };
        batch.extend([Change::Upsert(set), claim(mark_set(record, mark))]);
        Ok(batch)
    }

    pub fn to_complete(&self, record: &Record, mark: &Mark) -> Vec<Change> {
        let is_due = self.held(record.kind).mark.is_some_and(|it| it.id == mark.id && it.phase == Phase::Creating);
        Vec::from_iter(is_due.then(|| Change::Upsert(mark_set(record, &mark.completed()))))
    }

    /// An update that was cut short may have left it with another type.
    pub fn to_remove(&self, record: &Record, id: &str, is_imported: bool) -> Vec<Change> {
        let is_ours = |kind: &RecordType| {
            let held = self.held(*kind);
            (*kind == record.kind || held.mark.is_some()) && held.is_owned(id, record, is_imported)
        };
        RecordType::ALL.into_iter().filter(is_ours).flat_map(|kind| self.deletion(kind)).collect()
    }
}

fn mark_set(record: &Record, mark: &Mark) -> RecordSet {
    let phase = if mark.phase == Phase::Creating { "creating" } else { "complete" };
    let text = format!("\"id={} fingerprint={} phase={phase}\"", mark.id, mark.fingerprint);
    RecordSet::new(&record.name.of_mark(record.kind), "TXT", 300, [text])
}

fn mark_in(set: &RecordSet) -> Option<Mark> {
    let fields = set.values().first()?.trim_matches('"').split(' ').filter_map(|field| field.split_once('='));
    serde_json::from_value(fields.collect()).ok()
}
