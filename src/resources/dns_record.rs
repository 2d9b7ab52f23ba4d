//! `slipway_dns_record`.

use std::collections::BTreeSet;

use super::{
    Slipway,
    advice::{forget, kept, tainted},
    arguments::invalid,
    drift::has,
    failure,
    scalars::{is_made_of, word},
    timeouts::Timeouts,
};
use crate::{
    clients::route53::{self, Route53},
    dns::{self, Error, Held, Record, RecordName, RecordType, Records, Right},
    owner::{Mark, Phase, UNFINISHED_CREATION, new_id},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource, text_scalar},
    types::{DnsName, Host},
    wait::Deadline,
};

text_scalar!(RecordName, RecordType);
word!(
    /// The id of a hosted zone.
    ZoneId,
    "the id of a hosted zone, such as \"Z0123456789ABCDEFGHIJ\"",
    |text| is_made_of(text, "")
);

/// An A, AAAA or CNAME record in Route 53.
///
/// Its owner mark is a TXT record beside it, such as `_slipway-a.<name>`, which is written and deleted in the same batch.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The name of the hosted zone. Set this or `zone_id`.
    #[attribute(optional, computed, stable, replace)]
    zone: Attr<DnsName>,
    /// The id of the hosted zone.
    #[attribute(optional, computed, stable, replace)]
    zone_id: Attr<ZoneId>,
    /// Whether the zone is private, to choose between zones that share a name.
    #[attribute(optional, computed, stable, replace)]
    private_zone: Attr<bool>,
    /// The record's whole name, which may start with `*.`.
    #[attribute(required, replace)]
    name: Attr<RecordName>,
    /// `A`, `AAAA` or `CNAME`. The default is what the values suggest. A change is one batch, so the name always resolves.
    #[attribute(optional, computed, name = "type")]
    kind: Attr<RecordType>,
    /// IPv4 addresses, IPv6 addresses, or one host name.
    #[attribute(required)]
    values: Attr<BTreeSet<Host>>,
    /// For how many seconds resolvers may cache it.
    #[attribute(default = 300)]
    ttl: Attr<u32>,
    /// Whether to take over a record that is in the way. A destroy then deletes it, and does not bring back the old one.
    #[attribute(default = false)]
    allow_overwrite: Attr<bool>,
    /// Whether to wait until all of Route 53's servers have a change. Resolvers may cache the old answer for longer.
    #[attribute(default = true)]
    wait: Attr<bool>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// What the last refresh found wrong that no argument shows. Apply puts it right, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

impl Model {
    fn parsed(&self) -> Result<Record, Diagnostic> {
        let values = self.values.or_default();
        let known = self.name.cloned().zip(self.kind.cloned().or(values.first().map(RecordType::of)));
        let (name, kind) = known.ok_or_else(|| failure("The record has no values\nSet at least one."))?;
        Ok(Record { name, kind, ttl: self.ttl.or_default(), values })
    }

    fn records<'a>(&self, call: &'a Call<Self>, deadline: Deadline) -> Result<Records<'a>, Diagnostic> {
        Ok(Records { client: client(call)?, zone_id: self.zone_id.spelled().unwrap_or_default(), deadline })
    }

    fn in_zone(self, zone: route53::Zone) -> Self {
        Self {
            zone: Attr::parse(Some(zone.name)),
            zone_id: ZoneId(zone.id).into(),
            private_zone: zone.is_private.into(),
            ..self
        }
    }

    /// A write brings the mark. Without one, what a failed creation finds is somebody else's, whatever its values.
    fn was_never_written(&self, held: &Held) -> bool {
        held.mark.is_none() && has(&self.drift, UNFINISHED_CREATION)
    }

    /// Writes the record and waits. From the write on, a failure leaves it in the state.
    async fn write(
        self,
        call: &Call<Self>,
        records: &Records<'_>,
        prior: Option<&Self>,
        mark: Mark,
    ) -> Result<Self, Diagnostic> {
        let (record, old) = (self.parsed()?, prior.map(Self::parsed).transpose()?);
        let right = Right {
            prior: old.as_ref(),
            is_imported: call.private(),
            may_overwrite: self.allow_overwrite.or_default(),
        };
        let written = Self { id: mark.id.clone().into(), kind: record.kind.into(), ..self };
        let unfinished = Self { drift: vec![UNFINISHED_CREATION.to_owned()].into(), ..written.clone() };
        let change = records.write(&record, &mark, &right).await.map_err(|error| match error {
            Error::Taken(ref name, ref kind) => failure(&error).detail(format!(
                "It was left alone. Import it with the id \"{}/{name}/{kind}\", or set allow_overwrite = true.",
                records.zone_id
            )),
            Error::Route53(route53::Error::GaveUp(_) | route53::Error::NoContact(_)) if prior.is_none() => {
                call.checkpoint(unfinished.clone());
                failure(error)
            }
            error => failure(error),
        })?;
        call.set_private(false);
        call.checkpoint(unfinished);
        let finishing = async {
            if written.wait.or_default() {
                records.await_sync(&change).await?;
            }
            if mark.phase == Phase::Creating { records.complete(&record, &mark).await } else { Ok(()) }
        };
        let advice =
            if prior.is_none() { tainted("The record", "deletes it first") } else { "The record is written.".into() };
        finishing.await.map_err(|error| failure(error).detail(advice))?;
        Ok(written)
    }
}

fn client(call: &Call<Model>) -> Result<&Route53, Diagnostic> {
    call.provider().route53.as_ref().ok_or_else(|| failure("The provider's `aws` argument is not known until apply"))
}

fn outside(name: &RecordName, zone: &str) -> Option<Diagnostic> {
    (!name.is_in(zone)).then(|| invalid(Path::root("name"), format!("It must be a whole name that ends in {zone}.")))
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    /// Whether the record was imported without a mark, and has not been written since.
    type Private = bool;

    const NAME: &'static str = "slipway_dns_record";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        let place = config.name.known().zip(config.zone.known());
        diagnostics.extend(place.and_then(|(name, zone)| outside(name, zone.as_str())));
        let mut refuse = |name: &str, detail: &str| diagnostics.push(invalid(Path::root(name), detail));
        if config.zone.is_null() && config.zone_id.is_null() {
            refuse("zone", "Set zone or zone_id.");
        }
        if config.ttl.known().is_some_and(|ttl| i32::try_from(*ttl).is_err()) {
            refuse("ttl", "It can be at most 2147483647.");
        }
        let Some(values) = config.values.known() else { return };
        let kinds: BTreeSet<_> = values.iter().map(RecordType::of).chain(config.kind.cloned()).collect();
        let is_cname = kinds.contains(&RecordType::Cname);
        match () {
            () if values.is_empty() => refuse("values", "List at least one."),
            () if kinds.len() > 1 => {
                refuse("values", "An A record has IPv4 addresses, an AAAA record IPv6 ones, and a CNAME a name.")
            }
            () if is_cname && values.len() > 1 => refuse("values", "A CNAME has one value."),
            () if is_cname && place.is_some_and(|(name, zone)| name.to_string() == zone.as_str()) => {
                refuse("values", "The zone's own name cannot be a CNAME.");
            }
            () => {}
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        let suggested = plan.config.values.known().and_then(BTreeSet::first).map(RecordType::of);
        plan.planned.kind = suggested.map_or(Attr::Unknown, Attr::Known);
        plan.planned.drift = Vec::new().into();
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let (deadline, record) = (call.deadline(&planned.timeouts, |it| it.create), planned.parsed()?);
        let wanted = (planned.zone.known().map(DnsName::as_str), planned.zone_id.known().map(|id| id.0.as_str()));
        let zone =
            dns::find_zone(client(call)?, wanted, planned.private_zone.cloned(), &deadline).await.map_err(failure)?;
        outside(&record.name, &zone.name).map_or(Ok(()), Err)?;
        let planned = planned.in_zone(zone);
        let records = planned.records(call, deadline)?;
        planned.write(call, &records, None, Mark::new(record.fingerprint())).await
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let (record, id) = (state.parsed()?, state.id.or_default());
        let looking = async {
            let records = state.records(call, call.deadline(&state.timeouts, |it| it.read))?;
            records.locate(&record, &id).await.map_err(failure)
        };
        let (kind, held) = match looking.await {
            Ok(located) => located,
            Err(reason) => {
                call.warn(kept("Route 53", reason));
                return Ok(Some(state));
            }
        };
        let is_owned = held.is_owned(&id, &record, call.private()) && !state.was_never_written(&held);
        let Some((ttl, values)) = held.contents.filter(|_| is_owned) else {
            if is_owned && held.mark.is_some() {
                let left = Diagnostic::warning(format!("The record {} was deleted, and its mark was not", record.name));
                let mark = record.name.of_mark(record.kind);
                call.warn(
                    left.detail(format!(
                        "Making the record again reuses the TXT record {mark}. Otherwise delete that."
                    )),
                );
            }
            return Ok(None);
        };
        let drift = match held.mark.map(|mark| mark.phase) {
            Some(Phase::Creating) => Some(UNFINISHED_CREATION),
            None if !call.private() => Some("its owner mark was deleted"),
            _ => has(&state.drift, UNFINISHED_CREATION).then_some(UNFINISHED_CREATION),
        };
        let drift = Vec::from_iter(drift.map(str::to_owned)).into();
        Ok(Some(Self { kind: kind.into(), ttl: ttl.unwrap_or_default().into(), values: values.into(), drift, ..state }))
    }

    async fn update(call: &Call<Self>, prior: Self, planned: Self) -> Result<Self, Diagnostic> {
        let record = planned.parsed()?;
        if record == prior.parsed()? && prior.drift.each().is_empty() {
            return Ok(planned);
        }
        let records = planned.records(call, call.deadline(&planned.timeouts, |it| it.update))?;
        let mark = Mark::resumed(planned.id.or_default(), record.fingerprint());
        planned.write(call, &records, Some(&prior), mark).await
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let (record, records) = (state.parsed()?, state.records(call, call.deadline(&state.timeouts, |it| it.delete))?);
        let id = state.id.or_default();
        let removal = async {
            if state.was_never_written(&records.locate(&record, &id).await?.1) {
                return Ok(None);
            }
            records.remove(&record, &id, call.private()).await
        };
        match removal.await {
            Ok(Some(change)) if state.wait.or_default() => records.await_sync(&change).await.map_err(failure),
            Err(error @ Error::Route53(route53::Error::NoContact(_))) if call.provider().forget_unreachable => {
                call.warn(
                    Diagnostic::warning(format!("The record {} stays behind", record.name)).detail(error.to_string()),
                );
                Ok(())
            }
            Err(error @ Error::Route53(route53::Error::NoContact(_))) => Err(failure(error).detail(forget("zone"))),
            outcome => outcome.map(drop).map_err(failure),
        }
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let malformed = || failure("Invalid import id\nWrite ZONE/NAME/TYPE, where ZONE is the zone's name or id.");
        let [zone, name, kind] = id.split('/').collect::<Vec<_>>()[..] else { return Err(malformed()) };
        let (name, kind): (RecordName, RecordType) = name.parse().ok().zip(kind.parse().ok()).ok_or_else(malformed)?;
        let zone_name = zone.parse::<DnsName>().ok().filter(|it| name.is_in(it.as_str()));
        let wanted = zone_name.as_ref().map_or((None, Some(zone)), |it| (Some(it.as_str()), None));
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let found =
            Self::default().in_zone(dns::find_zone(client(call)?, wanted, None, &deadline).await.map_err(failure)?);
        let held = found.records(call, deadline)?.find(&name, kind).await.map_err(failure)?;
        let Some((Some(_), values)) = held.contents else {
            return Err(failure(format!("The zone has no {kind} record {name}\nAn alias cannot be imported.")));
        };
        call.set_private(held.mark.is_none());
        let id = held.mark.map_or_else(new_id, |mark| mark.id);
        Ok(Self { id: id.into(), name: name.into(), kind: kind.into(), values: values.into(), ..found })
    }
}
