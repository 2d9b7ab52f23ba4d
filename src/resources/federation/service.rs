//! `slipway_federated_service`.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use futures::future::try_join_all;

use super::{
    import_id,
    reference::{MemberReference, Reference},
};
use crate::{
    federation::{
        Error, Federation, Service,
        records::{Answer, Entry, Shard, answers},
        shard::{Health, health},
    },
    owner::{Mark, new_id, sha256},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource},
    resources::{
        Slipway, advice::tainted, arguments::invalid, connection::Cluster, drift::has_drift, failure,
        timeouts::Timeouts, warning,
    },
    types::{DnsLabel, DnsName},
    wait::{Deadline, Look},
};

const NO_WAIT: &str = "To publish it as it is, set wait = false.";
const GRACE: Duration = Duration::from_secs(1);

/// Publishes a Service of several members under names in the federation's zone.
///
/// The names are `<name>.<namespace>.<federation>.svc[.<zone>][.<region>].<dns_zone>`. Each has the load-balancer
/// addresses of the members there with a ready endpoint; with none, a zone's name leads to its region's, and a region's
/// to the global one. Records follow health only on apply. See [Federation](../guides/federation.md).
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct FederatedService {
    /// The `reference` of the federation.
    #[attribute(required)]
    federation: Attr<Reference>,
    /// The name of the Service, which is of type LoadBalancer. This resource does not make it.
    #[attribute(required, replace)]
    name: Attr<DnsLabel>,
    /// Its namespace.
    #[attribute(default = "default", replace)]
    namespace: Attr<DnsLabel>,
    /// The `reference` of each member to look in. One that lacks the Service still gives names to its region and zone.
    #[attribute(required)]
    members: Attr<Vec<MemberReference>>,
    /// How long the records may be cached, in seconds.
    #[attribute(default = 30)]
    ttl: Attr<u32>,
    /// Whether apply waits until each new member that has the Service has an address and a ready endpoint. A creation
    /// also waits until at least one has it.
    #[attribute(default = true)]
    wait: Attr<bool>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// The global name.
    #[attribute(computed)]
    fqdn: Attr<DnsName>,
    /// For each name, its addresses or the name that it leads to.
    #[attribute(computed)]
    records: Attr<BTreeMap<DnsName, Vec<String>>>,
    /// The members whose addresses or health differ from what is published. Apply publishes what it then finds.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

impl MemberReference {
    fn shard(&self, addresses: BTreeSet<IpAddr>) -> Shard {
        Shard { region: self.region.cloned(), zone: self.zone.cloned(), addresses }
    }
}

impl FederatedService {
    fn service(&self) -> Option<Service> {
        Some(Service { namespace: self.namespace.cloned()?, name: self.name.cloned()? })
    }

    fn open(&self) -> Result<(&Reference, Federation, Service), Diagnostic> {
        let (reference, federation) = Reference::open(&self.federation)?;
        Ok((reference, federation, self.service().ok_or_else(|| Diagnostic::error("The service has no name"))?))
    }

    fn members(&self) -> impl Iterator<Item = (&DnsLabel, &MemberReference)> {
        self.members.each().iter().filter_map(|member| Some((member.name.known()?, member)))
    }

    /// The prefix and the zone of its names, which are known before the federation exists.
    fn naming(&self) -> Option<(String, &DnsName)> {
        let federation = self.federation.known()?;
        Some((self.service()?.prefix(federation.name.known()?), federation.dns_zone.known()?))
    }

    fn global_name(&self) -> Attr<DnsName> {
        self.naming()
            .and_then(|(prefix, zone)| format!("{prefix}.{zone}").parse().ok())
            .map_or(Attr::Unknown, Attr::Known)
    }

    /// With the attributes that say what is published.
    fn published(self, entry: &Entry) -> Self {
        let texts = |answer| match answer {
            Answer::Addresses(addresses) => addresses.iter().map(ToString::to_string).collect(),
            Answer::Alias(name) => vec![name.to_string()],
        };
        let answers = self.naming().and_then(|(prefix, zone)| answers(&prefix, zone, entry.shards.values()).ok());
        let records: BTreeMap<_, _> =
            answers.into_iter().flatten().map(|(name, answer)| (name, texts(answer))).collect();
        Self { id: entry.mark.id.clone().into(), fqdn: self.global_name(), records: records.into(), ..self }
    }

    /// Asks each member. One that is published already is not waited for, and keeps its addresses if it is silent.
    async fn survey(
        &self,
        call: &Call<Self>,
        published: Option<&Entry>,
        wait: bool,
        deadline: &Deadline,
    ) -> Result<BTreeMap<DnsLabel, (Shard, Option<Health>)>, Diagnostic> {
        let (service, mut looks) = (&self.open()?.2, Vec::new());
        for (name, member) in self.members() {
            looks.push(async move {
                let old = published.and_then(|entry| entry.shards.get(name));
                let seen = if old.is_some() || !wait {
                    let look = |own: Cluster| async move { health(&own.objects, service).await };
                    call.refresh(&member.kubernetes, &member.cluster_uid, deadline, look).await?
                } else {
                    let own = call.cluster(&member.kubernetes, &member.cluster_uid, deadline).await?.objects;
                    let look = || async {
                        Ok::<_, Error>(match health(&own, service).await {
                            // A cloud's load balancer has its host name before that resolves.
                            Err(error @ Error::Unresolved(..)) => Look::NotYet(error.to_string()),
                            Ok(Health::Unfit(reason)) => Look::NotYet(format!("{name} {reason}. {NO_WAIT}")),
                            health => Look::Done(health?),
                        })
                    };
                    Some(deadline.until(&format!("Service {}", service.name), look).await.map_err(failure)?)
                };
                let addresses = seen.as_ref().map(Health::addresses).or(old.map(|old| old.addresses.clone()));
                Ok::<_, Diagnostic>((name.clone(), (member.shard(addresses.unwrap_or_default()), seen)))
            });
        }
        Ok(try_join_all(looks).await?.into_iter().collect())
    }

    async fn publish(self, call: &Call<Self>, deadline: &Deadline) -> Result<Self, Diagnostic> {
        let (reference, federation, service) = self.open()?;
        let host = reference.host(call, deadline).await?.objects;
        let fingerprint = sha256(service.prefix(&federation.name));
        let mark = Mark::resumed(self.id.cloned().unwrap_or_else(new_id), fingerprint);
        let old = federation.entry(&host, &service).await.map_err(failure)?;
        if old.as_ref().is_some_and(|old| old.mark.id != mark.id) {
            return Err(failure(federation.is_published(&service)));
        }

        let (wait, has_looked) = (self.wait.or_default(), AtomicBool::new(false));
        let absent = || Look::NotYet(format!("no member has it. {NO_WAIT}"));
        let look = || async {
            let found = match self.survey(call, old.as_ref(), wait, deadline).await {
                Ok(found) => found,
                // That the time ran out in the middle of one more look says less than the looks before it.
                Err(_) if has_looked.load(Relaxed) && deadline.remaining().is_zero() => return Ok(absent()),
                Err(error) => return Ok(Look::Done(Err(error))),
            };
            has_looked.store(true, Relaxed);
            let is_served = found.values().any(|(shard, _)| !shard.addresses.is_empty());
            Ok::<_, Error>(if is_served || old.is_some() || !wait {
                Look::Done(Ok((found, is_served)))
            } else {
                absent()
            })
        };
        // The waits for single members end first, since they can say more.
        let (goal, later) = (format!("Service {}/{}", service.namespace, service.name), deadline.remaining() + GRACE);
        let (found, is_served) =
            Deadline::new(later, call.cancellation().clone()).until(&goal, look).await.map_err(failure)??;
        if !is_served {
            call.warn(warning(format!(
                "No member serves {goal}\nIts names do not resolve until one does, and an apply has run."
            )));
        }

        let shards = found.into_iter().map(|(name, (shard, _))| (name, shard)).collect();
        let entry = Entry { mark, ttl: self.ttl.or_default(), shards };
        let done = if self.records.is_unknown() { self.clone().published(&entry) } else { self.clone() };
        match federation.publish(&host, &service, &entry).await {
            Ok(()) => Ok(done),
            Err(error) => {
                // The write may have arrived although its answer did not.
                if old.is_none() && !matches!(error, Error::Refused(_)) {
                    call.checkpoint(done);
                    return Err(failure(error).detail(tainted("The service", "withdraws its names first")));
                }
                Err(failure(error))
            }
        }
    }
}

impl Resource for FederatedService {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_federated_service";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        let (mut names, at) = (BTreeSet::new(), Path::root("members"));
        if config.members.known().is_some_and(Vec::is_empty) {
            diagnostics.push(invalid(at.clone(), "List at least one member."));
        }
        for (name, _) in config.members().filter(|(name, _)| !names.insert(*name)) {
            diagnostics.push(invalid(at.clone(), format!("{name} is listed twice.")));
        }
        if config.ttl.known().is_some_and(|ttl| i32::try_from(*ttl).is_err()) {
            diagnostics.push(invalid(Path::root("ttl"), format!("It may be at most {}.", i32::MAX)));
        }
        let places: Vec<_> = config.members().map(|(_, member)| member.shard(BTreeSet::new())).collect();
        if let Some(Err(reason)) = config.naming().map(|(prefix, zone)| answers(&prefix, zone, &places)) {
            diagnostics.push(invalid(Path::root("name"), format!("{reason}.")));
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Reference::plan(plan, |model| &model.federation);
        if plan.prior.is_some_and(|prior| has_drift(&prior.drift)) {
            plan.planned.records = Attr::Unknown;
        }
        (plan.planned.fqdn, plan.planned.drift) = (plan.config.global_name(), Vec::new().into());
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        planned.publish(call, &deadline).await
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let (deadline, (host, federation, service)) =
            (call.deadline(&state.timeouts, |timeouts| timeouts.read), state.open()?);
        let look = |host: Cluster| async move { federation.entry(&host.objects, &service).await };
        let Some(entry) = call.refresh(&host.kubernetes, &host.cluster_uid, &deadline, look).await? else {
            return Ok(Some(state));
        };
        let Some(entry) = entry.filter(|entry| state.id.known() == Some(&entry.mark.id)) else { return Ok(None) };
        let found = state.survey(call, Some(&entry), false, &deadline).await?;
        let changed = found.iter().filter(|(name, (shard, _))| entry.shards.get(*name) != Some(shard));
        let mut drift: Vec<_> = changed
            .map(|(name, (_, seen))| {
                format!("{name} {}", seen.as_ref().map_or("is not published".into(), Health::describe))
            })
            .collect();
        drift.extend(
            entry
                .shards
                .keys()
                .filter(|name| !found.contains_key(*name))
                .map(|name| format!("{name} is published too")),
        );
        Ok(Some(Self { drift: drift.into(), ttl: entry.ttl.into(), ..state }.published(&entry)))
    }

    async fn update(call: &Call<Self>, _: Self, planned: Self) -> Result<Self, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        planned.publish(call, &deadline).await
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let (deadline, (host, federation, service)) =
            (call.deadline(&state.timeouts, |timeouts| timeouts.delete), state.open()?);
        let (id, what) = (state.id.or_default(), format!("The name {}", service.prefix(&federation.name)));
        let withdraw = |host: Cluster| async move { federation.withdraw(&host.objects, &service, &id).await };
        call.remove(&host.kubernetes, &host.cluster_uid, &deadline, what, withdraw).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let [federation, namespace, name] = import_id(id, "FEDERATION/NAMESPACE/NAME")?;
        let deadline = call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read);
        let (reference, host) = Reference::find(call, &federation, &deadline).await?;
        let model =
            Self { federation: reference.into(), namespace: namespace.into(), name: name.into(), ..Self::default() };
        let (_, federation, service) = model.open()?;
        let entry = federation.entry(&host.objects, &service).await.map_err(failure)?;
        Ok(model.published(&entry.ok_or_else(|| failure(format!("No service {id} is published")))?))
    }
}
