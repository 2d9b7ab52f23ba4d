//! Address records in Route 53. A record cannot carry an owner mark, so a TXT record beside it does.

mod changes;
mod name;

use std::collections::BTreeSet;

use changes::Standing;
pub use changes::{Held, Right};
pub use name::RecordName;

use crate::{
    clients::route53::{self, Change, Route53, Zone},
    owner::{Mark, sha256},
    types::{Host, choice},
    wait::Deadline,
};

choice!(
    /// The type of a record.
    RecordType { A = "A", Aaaa = "AAAA", Cname = "CNAME" }
);

/// Why a record could not be written or removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A record of this type is in the way, and is somebody else's.
    #[error("The {1} record {0} already exists")]
    Taken(RecordName, String),
    /// The zone is not there, or is not the only one.
    #[error("{0}")]
    Zone(String),
    /// A request failed.
    #[error(transparent)]
    Route53(#[from] route53::Error),
}

/// A record.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its name.
    pub name: RecordName,
    /// Its type.
    pub kind: RecordType,
    /// For how many seconds it may be cached.
    pub ttl: u32,
    /// Its addresses, or its target.
    pub values: BTreeSet<Host>,
}

impl RecordType {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::A, Self::Aaaa, Self::Cname];

    /// The one that can hold this value.
    pub fn of(value: &Host) -> Self {
        match value {
            Host::Ip(address) if address.is_ipv4() => Self::A,
            Host::Ip(_) => Self::Aaaa,
            Host::Name(_) => Self::Cname,
        }
    }
}

impl Record {
    /// A digest of it for its owner mark.
    pub fn fingerprint(&self) -> String {
        sha256(serde_json::json!([self.name.to_string(), self.kind, self.ttl, self.values]).to_string())
    }
}

/// The one zone that has this name, or else this id.
pub async fn find_zone(
    client: &Route53,
    (name, id): (Option<&str>, Option<&str>),
    is_private: Option<bool>,
    deadline: &Deadline,
) -> Result<Zone, Error> {
    let mut zones = match (id, name) {
        (Some(id), _) => Vec::from_iter(client.zone(id, deadline).await?),
        (None, name) => client.zones_named(name.unwrap_or_default(), deadline).await?,
    };
    zones.retain(|zone| is_private.is_none_or(|it| it == zone.is_private) && name.is_none_or(|it| it == zone.name));
    let visibility = is_private.map_or("", |is_private| if is_private { "private " } else { "public " });
    let wanted = format!("{visibility}zone {}", name.into_iter().chain(id).collect::<Vec<_>>().join(" with the id "));
    match &zones[..] {
        [zone] => Ok(zone.clone()),
        [] => Err(Error::Zone(format!(
            "Route 53 has no {wanted}\nCheck it, and that the credentials are for its account."
        ))),
        _ => {
            let line = |it: &Zone| format!("\n  {} ({})", it.id, if it.is_private { "private" } else { "public" });
            let lines: String = zones.iter().map(line).collect();
            Err(Error::Zone(format!(
                "Route 53 has more than one {wanted}\nChoose with private_zone or zone_id:{lines}"
            )))
        }
    }
}

/// One zone, for one piece of work.
pub struct Records<'a> {
    /// The client.
    pub client: &'a Route53,
    /// The zone's id.
    pub zone_id: String,
    /// The deadline of the work.
    pub deadline: Deadline,
}

impl Records<'_> {
    /// The record of this name and type with its mark, whoever's they are. A zone that is gone has neither.
    pub async fn find(&self, name: &RecordName, kind: RecordType) -> Result<Held, Error> {
        match self.standing(name, &[kind]).await {
            Err(Error::Route53(error)) if error.is("NoSuchHostedZone") => Ok(Held::default()),
            standing => Ok(standing?.held(kind)),
        }
    }

    /// The same for a resource's record. An update that was cut short may have left it with another type.
    pub async fn locate(&self, record: &Record, id: &str) -> Result<(RecordType, Held), Error> {
        let is_marked = |held: &Held| held.mark.as_ref().is_some_and(|mark| mark.id == id);
        let held = self.find(&record.name, record.kind).await?;
        if !is_marked(&held) {
            for kind in RecordType::ALL.into_iter().filter(|kind| *kind != record.kind) {
                let other = self.find(&record.name, kind).await?;
                if is_marked(&other) {
                    return Ok((kind, other));
                }
            }
        }
        Ok((record.kind, held))
    }

    /// Writes `record` and its mark in one batch, in place of `prior`. Gives the change to wait on.
    pub async fn write(&self, record: &Record, mark: &Mark, right: &Right<'_>) -> Result<String, Error> {
        tracing::info!("writing the {} record {}", record.kind, record.name);
        let changes = |standing: Standing| standing.to_write(record, mark, right);
        Ok(self.converge(&record.name, &RecordType::ALL, changes).await?.unwrap_or_default())
    }

    /// Records that the creation of `record` has succeeded.
    pub async fn complete(&self, record: &Record, mark: &Mark) -> Result<(), Error> {
        let changes = |standing: Standing| Ok(standing.to_complete(record, mark));
        self.converge(&record.name, &[record.kind], changes).await.map(drop)
    }

    /// Deletes a record and its mark, if they are ours. Gives the change to wait on, if there is one.
    pub async fn remove(&self, record: &Record, id: &str, is_imported: bool) -> Result<Option<String>, Error> {
        tracing::info!("deleting the {} record {}", record.kind, record.name);
        let changes = |standing: Standing| Ok(standing.to_remove(record, id, is_imported));
        match self.converge(&record.name, &RecordType::ALL, changes).await {
            Err(Error::Route53(error)) if error.is("NoSuchHostedZone") => Ok(None),
            outcome => outcome,
        }
    }

    /// Waits until all of Route 53's servers have a change.
    pub async fn await_sync(&self, change: &str) -> Result<(), Error> {
        Ok(self.client.await_sync(change, &self.deadline).await?)
    }

    /// A batch is refused if the zone has moved since it was read, as after a lost reply. It is then worked out again.
    async fn converge(
        &self,
        name: &RecordName,
        kinds: &[RecordType],
        changes: impl Fn(Standing) -> Result<Vec<Change>, Error>,
    ) -> Result<Option<String>, Error> {
        let mut refused = None;
        loop {
            let batch = changes(self.standing(name, kinds).await?)?;
            if batch.is_empty() {
                return Ok(None);
            }
            match self.client.change(&self.zone_id, &batch, &self.deadline).await {
                Err(error) if error.is(route53::REFUSED_BATCH) && refused.as_ref() != Some(&batch) => {
                    refused = Some(batch)
                }
                outcome => return Ok(Some(outcome?)),
            }
        }
    }

    /// The records at `name`, and the marks for these types.
    async fn standing(&self, name: &RecordName, kinds: &[RecordType]) -> Result<Standing, Error> {
        let sets = self.client.records(&self.zone_id, &name.to_string(), &self.deadline).await?;
        let mut marks = Vec::new();
        for kind in kinds {
            let found = self.client.records(&self.zone_id, &name.of_mark(*kind), &self.deadline).await?;
            marks.extend(found.into_iter().find(|set| set.kind() == "TXT").map(|set| (*kind, set)));
        }
        Ok(Standing { sets, marks: marks.into_iter().collect() })
    }
}
