//! `slipway_load_balancer_service`.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde_json::Value;

use super::{
    Slipway,
    arguments::invalid,
    connection::Connection,
    failure,
    object::{self, Handle, Imported, labels, labels_argument, refreshed},
    scalars::{Subnet, is_made_of, word},
    timeouts::Timeouts,
};
use crate::{
    clients::kubernetes::{Kind, Objects},
    kubevirt::{
        Error,
        load_balancer::{self, LoadBalancer, Protocol, TrafficPolicy},
    },
    owner::{Mark, UNFINISHED_CREATION, sha256},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource, text_scalar},
    types::{DnsLabel, Host, LabelKey, LabelValue},
};

text_scalar!(Protocol, TrafficPolicy);
word!(
    /// A port of a pod.
    TargetPort,
    "the number or name of a port",
    |text| text.parse::<u16>().map_or(is_made_of(text, "-") && text.contains(char::is_alphabetic), |port| port > 0)
);

/// A Service of the type LoadBalancer, which leads from outside the cluster to VMs or pods.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Its name.
    #[attribute(required, replace)]
    name: Attr<DnsLabel>,
    /// Its namespace, which must exist.
    #[attribute(default = "default", replace)]
    namespace: Attr<DnsLabel>,
    /// The labels of the VMs or pods that it leads to.
    #[attribute(required)]
    selector: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// Its ports.
    #[attribute(required)]
    ports: Attr<Vec<Port>>,
    /// The controller that is to serve it, if not the cluster's default.
    #[attribute(optional, replace)]
    load_balancer_class: Attr<LabelKey>,
    /// `Local` keeps the client's address, and uses only the nodes that run a target.
    #[attribute(default = "Cluster")]
    external_traffic_policy: Attr<TrafficPolicy>,
    /// The networks that may connect. Without any, all may.
    #[attribute(optional)]
    source_ranges: Attr<Vec<Subnet>>,
    /// Its labels. Those that others add are left alone.
    #[attribute(optional)]
    labels: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// Its annotations, with which a controller is asked for a pool or an address. Those that others add are left alone.
    #[attribute(optional)]
    annotations: Attr<BTreeMap<LabelKey, String>>,
    /// Whether to wait until it has an address.
    #[attribute(default = true)]
    wait: Attr<bool>,
    /// The cluster, if not the provider's.
    #[attribute(optional)]
    kubernetes: Attr<Connection>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark, or its UID if it was imported without one.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// The first of `addresses`, or null.
    #[attribute(computed)]
    address: Attr<Host>,
    /// Its IP addresses or host names, whichever the controller gives. They fit the `values` of a `slipway_dns_record`.
    #[attribute(computed)]
    addresses: Attr<Vec<Host>>,
    /// The UID of the cluster's `kube-system`.
    #[attribute(computed, stable)]
    cluster_uid: Attr<String>,
    /// What the last refresh found wrong that no argument shows. Apply puts it right, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

/// A port.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Port {
    /// Its number.
    #[attribute(required)]
    port: Attr<u16>,
    /// Its name. The default is made of its protocol and number, as in `tcp-443`.
    #[attribute(optional)]
    name: Attr<DnsLabel>,
    /// The number or name of the port that traffic goes to, if not the same number.
    #[attribute(optional)]
    target_port: Attr<TargetPort>,
    /// `TCP`, `UDP` or `SCTP`.
    #[attribute(default = "TCP")]
    protocol: Attr<Protocol>,
}

impl Model {
    fn handle(&self) -> Handle<'_> {
        let key =
            Kind::SERVICE.at(self.namespace.spelled().unwrap_or_default(), self.name.spelled().unwrap_or_default());
        let Self { id, kubernetes, cluster_uid, timeouts, .. } = self;
        Handle { key, id, kubernetes, cluster_uid, timeouts }
    }

    fn parsed(&self) -> LoadBalancer {
        let port = |port: &Port| load_balancer::Port {
            name: port.name.spelled(),
            port: port.port.or_default(),
            target: port.target_port.spelled(),
            protocol: port.protocol.cloned().unwrap_or(Protocol::Tcp),
        };
        LoadBalancer {
            key: self.handle().key,
            labels: labels(&self.labels),
            annotations: labels(&self.annotations),
            selector: labels(&self.selector),
            ports: self.ports.each().iter().map(port).collect(),
            class: self.load_balancer_class.spelled(),
            traffic_policy: self.external_traffic_policy.cloned().unwrap_or(TrafficPolicy::Cluster),
            source_ranges: self.source_ranges.each().iter().map(Subnet::to_string).collect(),
        }
    }

    fn of(balancer: &LoadBalancer) -> Self {
        let port = |port: &load_balancer::Port| Port {
            port: port.port.into(),
            name: Attr::parse(port.name.as_ref()),
            target_port: Attr::parse(port.target.as_ref()),
            protocol: port.protocol.into(),
        };
        let ranges = balancer
            .source_ranges
            .iter()
            .filter_map(|range| range.trim().parse().ok())
            .map(|it: IpNet| Subnet(it.trunc()));
        Self {
            name: Attr::parse(Some(&balancer.key.name)),
            namespace: Attr::parse(balancer.key.namespace.as_ref()),
            selector: labels_argument(&balancer.selector).or_default().into(),
            ports: balancer.ports.iter().map(port).collect::<Vec<_>>().into(),
            load_balancer_class: Attr::parse(balancer.class.as_ref()),
            external_traffic_policy: balancer.traffic_policy.into(),
            source_ranges: Attr::unless_empty(ranges.collect()),
            labels: labels_argument(&balancer.labels),
            annotations: labels_argument(&balancer.annotations),
            ..Self::default()
        }
    }

    fn addressed(self, service: &Value) -> Self {
        let addresses = load_balancer::addresses(service);
        Self { address: Attr::from_option(addresses.first().cloned()), addresses: addresses.into(), ..self }
    }

    fn mark(&self) -> Mark {
        let mark = Mark::new(sha256(self.parsed().document().to_string()));
        Mark { id: self.id.cloned().unwrap_or(mark.id), ..mark }
    }

    /// Decides the addresses if the plan left them open, and completes the creation.
    async fn finish(self, objects: &Objects, mut service: Value) -> Result<Self, Error> {
        if self.addresses.is_unknown() && self.wait.or_default() {
            service = self.parsed().await_address(objects).await?;
        }
        objects.complete(&self.handle().key, &service).await?;
        Ok(if self.addresses.is_unknown() { self.addressed(&service) } else { self })
    }
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_load_balancer_service";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        Connection::validate(&config.kubernetes, diagnostics);
        if config.name.known().is_some_and(|name| !name.as_str().starts_with(char::is_alphabetic)) {
            diagnostics.push(invalid(Path::root("name"), "The name of a Service starts with a letter."));
        }
        if config.ports.known().is_some_and(Vec::is_empty) {
            diagnostics.push(invalid(Path::root("ports"), "List at least one."));
        }
        let (mut numbers, mut names) = (BTreeSet::new(), BTreeSet::new());
        for (index, port) in config.ports.each().iter().enumerate() {
            let mut refuse =
                |name, detail| diagnostics.push(invalid(Path::root("ports").index(index).attribute(name), detail));
            if port.port == Attr::Known(0) {
                refuse("port", "It must be from 1 to 65535.");
            }
            if port.port.known().zip(port.protocol.known()).is_some_and(|number| !numbers.insert(number)) {
                refuse("port", "Another port has this number and protocol.");
            }
            if port.name.known().is_some_and(|name| !names.insert(name)) {
                refuse("name", "Another port has this name.");
            }
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        let config = plan.config;
        // Controllers take the address from annotations, so a change of those may move it.
        let keeps_address = |prior: &&Self| {
            let is_awaited = prior.addresses.each().is_empty() && config.wait != prior.wait;
            prior.drift.each().is_empty() && !is_awaited && labels(&prior.annotations) == labels(&config.annotations)
        };
        let kept = plan.prior.filter(keeps_address).filter(|_| !config.annotations.is_unknown());
        plan.planned.address = kept.map_or(Attr::Unknown, |prior| prior.address.clone());
        plan.planned.addresses = kept.map_or(Attr::Unknown, |prior| prior.addresses.clone());
        plan.planned.drift = Vec::new().into();
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let (cluster, mark) = (call.cluster_to_create(&planned.handle()).await?, planned.mark());
        let begun = Self { id: mark.id.clone().into(), cluster_uid: cluster.uid.into(), ..planned };
        let outcome = match begun.parsed().create(&cluster.objects, &mark).await {
            Err(error) if error.is_refusal() => return Err(begun.handle().explained(error)),
            Err(error) => Err(error),
            Ok(service) => begun.clone().finish(&cluster.objects, service).await,
        };
        call.checkpoint(Self { drift: vec![UNFINISHED_CREATION.to_owned()].into(), ..begun.clone() });
        outcome.map_err(|error| begun.handle().tainted(error))
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let Some(found) = call.read_object(&state.handle()).await? else { return Ok(Some(state)) };
        Ok(found.map(|found| {
            let mut drift = object::drift_of(&found);
            if !load_balancer::is_balanced(&found) {
                drift.push("its type is no longer LoadBalancer".into());
            } else if drift.is_empty() && state.wait.or_default() && load_balancer::addresses(&found).is_empty() {
                drift.push("it has no address".into());
            }
            let (ours, state) = (state.parsed(), Self { drift: drift.into(), ..state.addressed(&found) });
            refreshed!(
                state,
                Self::of(&ours),
                Self::of(&ours.seen(&found)),
                [selector, ports, external_traffic_policy, source_ranges, labels, annotations]
            )
        }))
    }

    async fn update(call: &Call<Self>, prior: Self, planned: Self) -> Result<Self, Diagnostic> {
        let (handle, old, new) = (planned.handle(), prior.parsed(), planned.parsed());
        let objects = call.objects_to_update(&handle).await?;
        let updating = async {
            let service = match handle.edit(&objects, &prior.drift, &|found| new.revise(found, &old)).await? {
                Some(service) => service,
                None => new.create(&objects, &planned.mark()).await?,
            };
            call.checkpoint(Self { drift: prior.drift.clone(), ..planned.clone().addressed(&service) });
            planned.clone().finish(&objects, service).await
        };
        updating.await.map_err(|error| handle.explained(error))
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        call.delete_object(&state.handle()).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let Imported { cluster, key, id, object } = call.import_object(&Kind::SERVICE, id).await?;
        if !load_balancer::is_balanced(&object) {
            return Err(failure(format!("{key} is not of the type LoadBalancer")));
        }
        Ok(Self { id: id.into(), cluster_uid: cluster.uid.into(), ..Self::of(&LoadBalancer::of(key, &object)) })
    }
}
