//! `slipway_network_attachment`.

use std::collections::BTreeMap;

use super::{
    Slipway,
    arguments::invalid,
    connection::Connection,
    object::{self, Handle, Imported, labels, labels_argument, refreshed},
    scalars::{Subnet, YamlObject, is_made_of, word},
    timeouts::Timeouts,
};
use crate::{
    kubevirt::attachment::{self, Attachment, Config, KIND, Network, Topology},
    owner::{Mark, sha256},
    plugin::{Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource, text_scalar},
    types::{DnsLabel, DnsName, LabelKey, LabelValue},
};

text_scalar!(Topology);
word!(
    /// The name of a network or a bridge.
    NetworkName,
    "a name of letters, digits, dots, dashes and underscores",
    |text| is_made_of(text, "._-")
);

/// A secondary network that VMs and pods can join: a NetworkAttachmentDefinition of Multus.
///
/// Set `type` or `config`. A change reaches a VM when it next starts.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Its name.
    #[attribute(required, replace)]
    name: Attr<DnsName>,
    /// Its namespace, which must exist.
    #[attribute(default = "default", replace)]
    namespace: Attr<DnsLabel>,
    /// `layer2`, an OVN switch across all nodes with no route out; `localnet`, one that is joined to a physical network;
    /// or `bridge`, a Linux bridge on each node.
    #[attribute(optional, name = "type")]
    topology: Attr<Topology>,
    /// The network's name in the whole cluster. Attachments that share it are one network. The default is
    /// `<namespace>.<name>`.
    #[attribute(optional)]
    network_name: Attr<NetworkName>,
    /// For OVN, the networks that it gives addresses from. Without any, guests choose their own.
    #[attribute(optional)]
    subnets: Attr<Vec<Subnet>>,
    /// The parts of `subnets` that it leaves alone.
    #[attribute(optional)]
    exclude_subnets: Attr<Vec<Subnet>>,
    /// Whether a VM keeps its address from `subnets` when it restarts or migrates.
    #[attribute(default = false)]
    persistent_ips: Attr<bool>,
    /// For `localnet`, the name in the nodes' bridge mappings. The default is `network_name`.
    #[attribute(optional)]
    physical_network: Attr<NetworkName>,
    /// For `bridge`, the name of the bridge, which is required.
    #[attribute(optional)]
    bridge: Attr<NetworkName>,
    /// For `localnet` and `bridge`, the VLAN. Without one, traffic is not tagged.
    #[attribute(optional)]
    vlan: Attr<u16>,
    /// The MTU, if not the plugin's default.
    #[attribute(optional)]
    mtu: Attr<u16>,
    /// Any other CNI configuration, as JSON. White space and the order of members mean nothing.
    #[attribute(optional)]
    config: Attr<YamlObject>,
    /// Its labels. Those that others add are left alone.
    #[attribute(optional)]
    labels: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// Its annotations. Those that others add are left alone.
    #[attribute(optional)]
    annotations: Attr<BTreeMap<LabelKey, String>>,
    /// The cluster, if not the provider's.
    #[attribute(optional)]
    kubernetes: Attr<Connection>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// The id in its owner mark, or its UID if it was imported without one.
    #[attribute(computed, stable)]
    id: Attr<String>,
    /// `<namespace>/<name>`, for the `network` of a VM's interface.
    #[attribute(computed, stable)]
    reference: Attr<String>,
    /// The UID of the cluster's `kube-system`.
    #[attribute(computed, stable)]
    cluster_uid: Attr<String>,
    /// What the last refresh found wrong that no argument shows. Apply puts it right, and empties the list.
    #[attribute(computed)]
    drift: Attr<Vec<String>>,
}

impl Model {
    fn handle(&self) -> Handle<'_> {
        let key = KIND.at(self.namespace.spelled().unwrap_or_default(), self.name.spelled().unwrap_or_default());
        let Self { id, kubernetes, cluster_uid, timeouts, .. } = self;
        Handle { key, id, kubernetes, cluster_uid, timeouts }
    }

    fn parsed(&self) -> Attachment {
        let config = match (self.topology.cloned(), self.config.cloned()) {
            (Some(topology), _) => Config::Typed(Network {
                topology,
                name: self.network_name.spelled(),
                subnets: self.subnets.each().iter().map(|it| it.0).collect(),
                excluded_subnets: self.exclude_subnets.each().iter().map(|it| it.0).collect(),
                has_persistent_ips: self.persistent_ips.or_default(),
                mtu: self.mtu.cloned(),
                vlan: self.vlan.cloned(),
                physical_network: self.physical_network.spelled(),
                bridge: self.bridge.spelled(),
            }),
            (None, raw) => raw.map_or(Config::Missing, |raw| Config::Raw(raw.0)),
        };
        Attachment {
            key: self.handle().key,
            labels: labels(&self.labels),
            annotations: labels(&self.annotations),
            config,
        }
    }

    fn of(attachment: &Attachment) -> Self {
        let common = Self {
            name: Attr::parse(Some(&attachment.key.name)),
            namespace: Attr::parse(attachment.key.namespace.as_ref()),
            labels: labels_argument(&attachment.labels),
            annotations: labels_argument(&attachment.annotations),
            reference: attachment::reference(&attachment.key).into(),
            ..Self::default()
        };
        match attachment.config.clone() {
            Config::Typed(network) => Self {
                topology: network.topology.into(),
                network_name: Attr::parse(network.name),
                subnets: Attr::unless_empty(network.subnets.into_iter().map(Subnet).collect()),
                exclude_subnets: Attr::unless_empty(network.excluded_subnets.into_iter().map(Subnet).collect()),
                persistent_ips: network.has_persistent_ips.into(),
                physical_network: Attr::parse(network.physical_network),
                bridge: Attr::parse(network.bridge),
                vlan: Attr::from_option(network.vlan),
                mtu: Attr::from_option(network.mtu),
                ..common
            },
            Config::Raw(config) => Self { config: YamlObject(config).into(), ..common },
            Config::Missing => common,
        }
    }

    /// Nothing follows the one request that makes the object, so its mark is complete from the start.
    fn mark(&self) -> Mark {
        let mark = Mark::new(sha256(self.parsed().document().to_string())).completed();
        Mark { id: self.id.cloned().unwrap_or(mark.id), ..mark }
    }
}

impl Resource for Model {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_network_attachment";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        use Topology::{Bridge, Layer2, Localnet};
        Connection::validate(&config.kubernetes, diagnostics);
        let mut refuse = |name: &str, detail: &str| diagnostics.push(invalid(Path::root(name), detail));
        match (&config.topology, &config.config) {
            (Attr::Known(_), Attr::Known(_)) => refuse("config", "Set only one of type and config."),
            (Attr::Null, Attr::Null) => refuse("type", "Set type, or give the whole configuration in config."),
            (Attr::Known(Bridge), _) if config.bridge.is_null() => refuse("bridge", "The type bridge needs it."),
            _ => {}
        }
        let has_persistent_ips = config.persistent_ips.or_default();
        let fitting: [(&str, bool, &[Topology]); 8] = [
            ("network_name", config.network_name.is_known(), &[Layer2, Localnet, Bridge]),
            ("mtu", config.mtu.is_known(), &[Layer2, Localnet, Bridge]),
            ("subnets", config.subnets.is_known(), &[Layer2, Localnet]),
            ("exclude_subnets", config.exclude_subnets.is_known(), &[Layer2, Localnet]),
            ("persistent_ips", has_persistent_ips, &[Layer2, Localnet]),
            ("vlan", config.vlan.is_known(), &[Localnet, Bridge]),
            ("physical_network", config.physical_network.is_known(), &[Localnet]),
            ("bridge", config.bridge.is_known(), &[Bridge]),
        ];
        for (name, is_set, types) in fitting {
            if is_set && !config.topology.is_unknown() && !config.topology.known().is_some_and(|it| types.contains(it))
            {
                let types: Vec<_> = types.iter().map(|it| it.as_str()).collect();
                refuse(name, &format!("It is only for the type {}.", types.join(" or ")));
            }
        }
        if has_persistent_ips && config.subnets.is_null() {
            refuse("persistent_ips", "Without subnets, OVN gives no addresses to keep.");
        }
        if config.vlan.known().is_some_and(|vlan| !(1..=4094).contains(vlan)) {
            refuse("vlan", "It must be from 1 to 4094.");
        }
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        Connection::plan(plan, |model| &model.kubernetes);
        plan.planned.drift = Vec::new().into();
        if plan.config.name.is_known() && plan.config.namespace.is_known() {
            plan.planned.reference = attachment::reference(&plan.config.handle().key).into();
        }
        let is_changed = |prior: &Self| prior.parsed().config() != plan.config.parsed().config();
        if plan.replacements().is_empty() && plan.prior.is_some_and(is_changed) {
            let warning = Diagnostic::warning(format!("This plan changes {}", plan.config.handle().key));
            plan.diagnostics.push(warning.detail("VMs and pods on it keep its old settings until they next start."));
        }
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let (cluster, mark) = (call.cluster_to_create(&planned.handle()).await?, planned.mark());
        let made = Self { id: mark.id.clone().into(), cluster_uid: cluster.uid.into(), ..planned };
        match made.parsed().create(&cluster.objects, &mark).await {
            Ok(()) => Ok(made),
            Err(error) if error.is_refusal() => Err(made.handle().explained(error)),
            Err(error) => {
                call.checkpoint(made.clone());
                Err(made.handle().tainted(error))
            }
        }
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let Some(found) = call.read_object(&state.handle()).await? else { return Ok(Some(state)) };
        Ok(found.map(|found| {
            let (ours, state) = (state.parsed(), Self { drift: object::drift_of(&found).into(), ..state });
            refreshed!(
                state,
                Self::of(&ours),
                Self::of(&ours.seen(&found)),
                [
                    topology,
                    network_name,
                    subnets,
                    exclude_subnets,
                    persistent_ips,
                    physical_network,
                    bridge,
                    vlan,
                    mtu,
                    config,
                    labels,
                    annotations
                ]
            )
        }))
    }

    async fn update(call: &Call<Self>, prior: Self, planned: Self) -> Result<Self, Diagnostic> {
        let (handle, old, new) = (planned.handle(), prior.parsed(), planned.parsed());
        let objects = call.objects_to_update(&handle).await?;
        let updating = async {
            match handle.edit(&objects, &prior.drift, &|found| new.revise(found, &old)).await? {
                Some(_) => Ok(()),
                None => new.create(&objects, &planned.mark()).await,
            }
        };
        updating.await.map_err(|error| handle.explained(error))?;
        Ok(planned)
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        call.delete_object(&state.handle()).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let Imported { cluster, key, id, object } = call.import_object(&KIND, id).await?;
        Ok(Self { id: id.into(), cluster_uid: cluster.uid.into(), ..Self::of(&Attachment::of(key, &object)) })
    }
}
