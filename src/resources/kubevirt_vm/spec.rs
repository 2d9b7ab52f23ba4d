//! From the model to the domain's VM, and back.

use serde_json::{Value, json};

use super::model::{CloudInit, Cpu, Disk, Interface, Matcher, Model, Origin, Toleration};
use crate::{
    json::compact,
    kubevirt::vm::{self, Data, KIND, RunStrategy, Source, Status, Storage, Vm},
    plugin::Attr,
    resources::{
        object::{Handle, labels, labels_argument},
        scalars::YamlObject,
    },
    types::TextFile,
};

impl Model {
    pub fn handle(&self) -> Handle<'_> {
        let key = KIND.at(self.namespace.spelled().unwrap_or_default(), self.name.spelled().unwrap_or_default());
        let Self { id, kubernetes, cluster_uid, timeouts, .. } = self;
        Handle { key, id, kubernetes, cluster_uid, timeouts }
    }

    /// What is unknown counts as not set.
    pub fn parsed(&self) -> Vm {
        let (namespace, name) = (self.namespace.spelled().unwrap_or_default(), self.name.spelled().unwrap_or_default());
        let cpu = |cpu: &Cpu| {
            let [sockets, cores, threads] = [cpu.sockets, cpu.cores, cpu.threads].map(|count| count.or_default());
            vm::Cpu { sockets, cores, threads }
        };
        let matcher = |it: &Matcher| vm::Matcher {
            name: it.name.spelled().unwrap_or_default(),
            is_namespaced: it.namespaced.or_default(),
        };
        Vm {
            labels: labels(&self.labels),
            annotations: labels(&self.annotations),
            run_strategy: self.run_strategy.cloned().unwrap_or(RunStrategy::Always),
            cpu: self.cpu.known().map(cpu),
            memory: self.memory.cloned(),
            instance_type: self.instance_type.known().map(matcher),
            preference: self.preference.known().map(matcher),
            firmware: self.firmware.cloned(),
            machine_type: self.machine_type.spelled(),
            node_selector: labels(&self.node_selector),
            tolerations: self.tolerations.each().iter().map(Toleration::parsed).collect(),
            apart_from: labels(&self.apart_from),
            eviction: self.eviction_strategy.cloned(),
            disks: self.disks.each().iter().map(|disk| disk.parsed(&namespace, &name)).collect(),
            interfaces: match self.interfaces.known() {
                Some(interfaces) => interfaces.iter().map(Interface::parsed).collect(),
                None => vec![vm::Interface::usual()],
            },
            cloud_init: self.cloud_init.known().map(CloudInit::parsed).unwrap_or_default(),
            patch: self.patch.cloned().map(|patch| patch.0),
            namespace,
            name,
        }
    }

    /// The arguments that give `vm`.
    pub fn of(vm: &Vm) -> Self {
        let cpu = |it: vm::Cpu| Cpu { sockets: it.sockets.into(), cores: it.cores.into(), threads: it.threads.into() };
        let matcher =
            |it: &vm::Matcher| Matcher { name: Attr::parse(Some(&it.name)), namespaced: it.is_namespaced.into() };
        let interfaces =
            (vm.interfaces != [vm::Interface::usual()]).then(|| vm.interfaces.iter().map(Interface::of).collect());
        Self {
            name: Attr::parse(Some(&vm.name)),
            namespace: Attr::parse(Some(&vm.namespace)),
            run_strategy: vm.run_strategy.into(),
            cpu: Attr::from_option(vm.cpu.map(cpu)),
            memory: Attr::from_option(vm.memory),
            instance_type: Attr::from_option(vm.instance_type.as_ref().map(matcher)),
            preference: Attr::from_option(vm.preference.as_ref().map(matcher)),
            firmware: Attr::from_option(vm.firmware),
            machine_type: Attr::parse(vm.machine_type.as_ref()),
            disks: Attr::unless_empty(vm.disks.iter().map(|disk| Disk::of(disk, vm)).collect()),
            interfaces: Attr::from_option(interfaces),
            cloud_init: Attr::unless_empty(CloudInit::of(&vm.cloud_init)),
            labels: labels_argument(&vm.labels),
            annotations: labels_argument(&vm.annotations),
            node_selector: labels_argument(&vm.node_selector),
            tolerations: Attr::unless_empty(vm.tolerations.iter().map(Toleration::of).collect()),
            apart_from: labels_argument(&vm.apart_from),
            eviction_strategy: Attr::from_option(vm.eviction),
            patch: Attr::from_option(vm.patch.clone().map(YamlObject)),
            ..Self::default()
        }
    }

    /// Leaves open all that says how the VM is doing, other than its identity.
    pub fn forget_status(&mut self) {
        (self.running, self.ready, self.restart_required) = (Attr::Unknown, Attr::Unknown, Attr::Unknown);
        (self.address, self.addresses, self.mac_addresses) = (Attr::Unknown, Attr::Unknown, Attr::Unknown);
    }

    /// Fills in what is open of that.
    pub fn decided(mut self, status: Status) -> Self {
        self.running.decide(status.is_running.into());
        self.ready.decide(status.is_ready.into());
        self.restart_required.decide(status.is_restart_required.into());
        self.address.decide(Attr::from_option(status.addresses.first().map(|(_, address)| *address)));
        self.addresses.decide(Attr::Known(status.addresses.into_iter().collect()));
        self.mac_addresses.decide(status.macs.into());
        self.firmware_uuid.decide(Attr::from_option(status.firmware_uuid));
        self
    }
}

impl Disk {
    /// Whether the VM owns a volume for it.
    pub fn is_own(&self) -> bool {
        !self.size.is_null() || !self.origin.is_null()
    }

    fn parsed(&self, namespace: &str, vm: &str) -> vm::Disk {
        let name = self.name.spelled().unwrap_or_default();
        let origin = |origin: &Origin| {
            let namespace = origin.namespace.spelled().unwrap_or(namespace.to_owned());
            match origin.claim.spelled() {
                Some(claim) => Source::Claim(namespace, claim),
                None => Source::DataSource(namespace, origin.data_source.spelled().unwrap_or_default()),
            }
        };
        let source = (self.url.spelled().or(self.url_wo.spelled()).map(|url| Source::Url(url.into())))
            .or_else(|| self.image.spelled().map(Source::Registry))
            .or_else(|| self.origin.known().map(origin));
        let storage = match self.image.spelled() {
            _ if self.is_own() => Storage::Own {
                volume: self.volume_name.spelled().unwrap_or_else(|| format!("{vm}-{name}")),
                source: source.unwrap_or(Source::Blank),
                size: self.size.cloned(),
                class: self.storage_class.spelled(),
                access_mode: self.access_mode.cloned(),
                volume_mode: self.volume_mode.cloned(),
                is_kept: self.keep.or_default(),
            },
            Some(image) => Storage::Container(image),
            None => Storage::Claim(self.claim.spelled().unwrap_or_default()),
        };
        vm::Disk {
            name,
            storage,
            is_cdrom: self.cdrom.or_default(),
            bus: self.bus.cloned(),
            boot_order: self.boot_order.cloned(),
        }
    }

    fn of(disk: &vm::Disk, vm: &Vm) -> Self {
        let attached = Self {
            name: Attr::parse(Some(&disk.name)),
            cdrom: disk.is_cdrom.into(),
            bus: Attr::from_option(disk.bus),
            boot_order: Attr::from_option(disk.boot_order),
            keep: disk.is_kept().into(),
            ..Self::default()
        };
        let (source, own) = match disk.storage.clone() {
            Storage::Container(image) => return Self { image: Attr::parse(Some(image)), ..attached },
            Storage::Claim(claim) => return Self { claim: Attr::parse(Some(claim)), ..attached },
            Storage::Own { volume, source, size, class, access_mode, volume_mode, .. } => {
                let own = Self {
                    volume_name: Attr::parse(Some(volume).filter(|it| *it != format!("{}-{}", vm.name, disk.name))),
                    size: Attr::from_option(size),
                    storage_class: Attr::parse(class),
                    access_mode: Attr::from_option(access_mode),
                    volume_mode: Attr::from_option(volume_mode),
                    ..attached
                };
                (source, own)
            }
        };
        let within = |namespace: String| Origin {
            namespace: Attr::parse(Some(namespace).filter(|it| *it != vm.namespace)),
            ..Origin::default()
        };
        match source {
            Source::Blank => own,
            Source::Url(url) => Self { url: Attr::parse(Some(url.expose())), ..own },
            Source::Registry(image) => Self { image: Attr::parse(Some(image)), ..own },
            Source::Claim(namespace, name) => {
                Self { origin: Origin { claim: Attr::parse(Some(name)), ..within(namespace) }.into(), ..own }
            }
            Source::DataSource(namespace, name) => {
                Self { origin: Origin { data_source: Attr::parse(Some(name)), ..within(namespace) }.into(), ..own }
            }
        }
    }
}

impl Interface {
    fn parsed(&self) -> vm::Interface {
        vm::Interface {
            name: self.name.spelled().unwrap_or_default(),
            network: self.network.spelled(),
            binding: self.binding.cloned(),
            mac: self.mac.cloned(),
            guest_cidr: self.guest_cidr.cloned(),
            model: self.model.spelled(),
            boot_order: self.boot_order.cloned(),
        }
    }

    fn of(interface: &vm::Interface) -> Self {
        Self {
            name: Attr::parse(Some(&interface.name)),
            network: Attr::parse(interface.network.as_ref()),
            binding: Attr::from_option(interface.binding),
            mac: Attr::from_option(interface.mac),
            guest_cidr: Attr::from_option(interface.guest_cidr),
            model: Attr::parse(interface.model.as_ref()),
            boot_order: Attr::from_option(interface.boot_order),
        }
    }
}

impl CloudInit {
    fn parsed(&self) -> vm::CloudInit {
        let private =
            self.user_data_wo_version.known().map(|_| Data::Private(self.user_data_wo.spelled().map(Into::into)));
        let data = |text: &Attr<TextFile>, secret: Option<String>| {
            text.cloned().map(Data::Text).or(secret.map(Data::InSecret))
        };
        vm::CloudInit {
            user: private.or(data(&self.user_data, self.user_data_secret.spelled())),
            network: data(&self.network_data, self.network_data_secret.spelled()),
            ..vm::CloudInit::default()
        }
    }

    fn of(cloud_init: &vm::CloudInit) -> Self {
        let [(user_data, user_data_secret), (network_data, network_data_secret)] =
            [&cloud_init.user, &cloud_init.network].map(|data| match data {
                Some(Data::Text(text)) => (text.clone().into(), Attr::Null),
                Some(Data::InSecret(name)) => (Attr::Null, Attr::parse(Some(name))),
                Some(Data::Private(_)) | None => (Attr::Null, Attr::Null),
            });
        Self { user_data, user_data_secret, network_data, network_data_secret, ..Self::default() }
    }
}

impl Toleration {
    fn parsed(&self) -> Value {
        compact(json!({
            "key": self.key.known(),
            "operator": if self.value.is_known() { "Equal" } else { "Exists" },
            "value": self.value.spelled().filter(|value| !value.is_empty()),
            "effect": self.effect.known(),
            "tolerationSeconds": self.seconds.known(),
        }))
    }

    fn of(found: &Value) -> Self {
        Self {
            key: Attr::parse(found["key"].as_str()),
            value: Attr::parse((found["operator"] == "Equal").then(|| found["value"].as_str().unwrap_or_default())),
            effect: Attr::parse(found["effect"].as_str()),
            seconds: Attr::from_option(found["tolerationSeconds"].as_u64().and_then(|it| it.try_into().ok())),
        }
    }
}
