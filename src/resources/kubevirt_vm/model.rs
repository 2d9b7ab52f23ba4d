//! The attributes of `slipway_kubevirt_vm`.

use std::{collections::BTreeMap, fmt, net::IpAddr, str::FromStr};

use crate::{
    kubevirt::vm::{AccessMode, Binding, Bus, Eviction, Firmware, RunStrategy, VolumeMode},
    plugin::{Attr, Attributes, text_scalar},
    resources::{
        connection::Connection,
        scalars::{YamlObject, is_made_of, word},
        timeouts::Timeouts,
    },
    types::{Cidr, DnsLabel, DnsName, LabelKey, LabelValue, MacAddress, Quantity, TextFile, choice},
};

choice!(
    /// What a taint does.
    Effect { NoSchedule = "NoSchedule", PreferNoSchedule = "PreferNoSchedule", NoExecute = "NoExecute" }
);
text_scalar!(AccessMode, Binding, Bus, Effect, Eviction, Firmware, Image, RunStrategy, VolumeMode, WebUrl);
word!(
    /// A word that KubeVirt passes on to QEMU.
    QemuName,
    "a name such as \"q35\" or \"e1000e\"",
    |text| is_made_of(text, "._-")
);
word!(
    /// The name of an attachment.
    NetworkReference,
    "the name of a network attachment, or \"<namespace>/<name>\"",
    |text| text.splitn(2, '/').all(|part| part.parse::<DnsName>().is_ok_and(|name| name.as_str() == part))
);

/// A container image, with or without `docker://` before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Image(pub String);

impl FromStr for Image {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().trim_start_matches("docker://") {
            name if is_made_of(name, "./:@_-") && !name.contains("://") => Ok(Self(name.into())),
            _ => Err(format!("{text:?} is not a container image such as \"registry.example/disks/debian:13\"")),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A URL that CDI can import, spelled exactly as it was signed.
#[derive(Clone, PartialEq)]
pub struct WebUrl(pub String);

impl FromStr for WebUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = url::Url::parse(text.trim()).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        is_valid.then(|| Self(text.trim().into())).ok_or("It must be a URL that starts with https:// or http://.")
    }
}

impl fmt::Display for WebUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for WebUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(a URL)")
    }
}

/// A KubeVirt virtual machine with its disks.
///
/// Everything but its name and namespace changes in place. A running guest gets new hardware, placement or cloud-init
/// data when it next starts: the plan says so, and restarts it only with `restart_on_change`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// Its name, and the guest's host name.
    #[attribute(required, replace)]
    pub name: Attr<DnsName>,
    /// Its namespace, which must exist.
    #[attribute(default = "default", replace)]
    pub namespace: Attr<DnsLabel>,
    /// `Always` runs it and `Halted` stops it. `RerunOnFailure` lets the guest shut itself down, `Once` never starts it
    /// again, and `Manual` leaves starting and stopping to `virtctl`.
    #[attribute(default = "Always")]
    pub run_strategy: Attr<RunStrategy>,
    /// Its processors. The default is one.
    #[attribute(optional)]
    pub cpu: Attr<Cpu>,
    /// The memory that the guest sees. It is required unless there is an `instance_type`.
    #[attribute(optional)]
    pub memory: Attr<Quantity>,
    /// An instance type, instead of `cpu` and `memory`.
    #[attribute(optional)]
    pub instance_type: Attr<Matcher>,
    /// A preference, which sets the defaults of its devices.
    #[attribute(optional)]
    pub preference: Attr<Matcher>,
    /// `bios`, `uefi`, or `uefi-secure` for secure boot. The default is the preference's, or else BIOS.
    #[attribute(optional)]
    pub firmware: Attr<Firmware>,
    /// QEMU's machine type, if not the cluster's default.
    #[attribute(optional)]
    pub machine_type: Attr<QemuName>,
    /// Its disks. Removing one that the VM owns deletes its data, unless it has `keep`.
    #[attribute(optional)]
    pub disks: Attr<Vec<Disk>>,
    /// Its network interfaces. The default is one named `default` on the pod network.
    #[attribute(optional)]
    pub interfaces: Attr<Vec<Interface>>,
    /// What cloud-init is given, on a disk after the others.
    #[attribute(optional)]
    pub cloud_init: Attr<CloudInit>,
    /// The labels of the VM and of its pod, which is what a Service selects. Those that others add are left alone.
    #[attribute(optional)]
    pub labels: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// The annotations of the VM. Those that others add are left alone.
    #[attribute(optional)]
    pub annotations: Attr<BTreeMap<LabelKey, String>>,
    /// The labels that its node must have.
    #[attribute(optional)]
    pub node_selector: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// The taints that its node may have.
    #[attribute(optional)]
    pub tolerations: Attr<Vec<Toleration>>,
    /// Where it can, it keeps off nodes that run a VM or pod of its namespace with all of these labels.
    #[attribute(optional)]
    pub apart_from: Attr<BTreeMap<LabelKey, LabelValue>>,
    /// What happens when its node is drained: `LiveMigrate`, `LiveMigrateIfPossible`, `External` or `None`. The default
    /// is the cluster's.
    #[attribute(optional)]
    pub eviction_strategy: Attr<Eviction>,
    /// YAML or JSON to merge into the VirtualMachine, for anything else. Null removes a field, and lists of named items
    /// merge by name.
    #[attribute(optional)]
    pub patch: Attr<YamlObject>,
    /// Whether an apply restarts a running guest that needs it to take up a change.
    #[attribute(default = false)]
    pub restart_on_change: Attr<bool>,
    /// Refuses to destroy or replace the VM, to delete one of its disks, and to make it anew if it is deleted by hand.
    /// It starts once the creation has succeeded.
    #[attribute(default = false)]
    pub deletion_protection: Attr<bool>,
    /// Whether to wait until it is ready, or has stopped.
    #[attribute(default = true)]
    pub wait: Attr<bool>,
    /// Whether to wait until it also has an address.
    #[attribute(default = false)]
    pub wait_for_address: Attr<bool>,
    /// The cluster, if not the provider's.
    #[attribute(optional)]
    pub kubernetes: Attr<Connection>,
    /// How long each operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The id in its owner mark, or its UID if it was imported without one.
    #[attribute(computed, stable)]
    pub id: Attr<String>,
    /// Whether it has been started and has not ended.
    #[attribute(computed)]
    pub running: Attr<bool>,
    /// Whether KubeVirt calls it ready.
    #[attribute(computed)]
    pub ready: Attr<bool>,
    /// Whether a change is waiting for the guest's next start.
    #[attribute(computed)]
    pub restart_required: Attr<bool>,
    /// The address of the first interface that reports one, or null.
    #[attribute(computed)]
    pub address: Attr<IpAddr>,
    /// The address of each interface that reports one. On the pod network it is the pod's.
    #[attribute(computed)]
    pub addresses: Attr<BTreeMap<String, IpAddr>>,
    /// The MAC of each interface, where it is fixed or the VM runs.
    #[attribute(computed)]
    pub mac_addresses: Attr<BTreeMap<String, MacAddress>>,
    /// The UUID by which the guest knows its machine. No update changes it.
    #[attribute(computed)]
    pub firmware_uuid: Attr<String>,
    /// The UID of the cluster's `kube-system`.
    #[attribute(computed, stable)]
    pub cluster_uid: Attr<String>,
    /// What the last refresh found wrong that no argument shows. Apply puts it right, and empties the list.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

/// A topology of processors.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Cpu {
    /// Sockets.
    #[attribute(default = 1)]
    pub sockets: Attr<u16>,
    /// Cores in each socket.
    #[attribute(default = 1)]
    pub cores: Attr<u16>,
    /// Threads in each core.
    #[attribute(default = 1)]
    pub threads: Attr<u16>,
}

/// An instance type or a preference.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Matcher {
    /// Its name.
    #[attribute(required)]
    pub name: Attr<DnsName>,
    /// Whether it is one of the VM's namespace, and not one of the whole cluster.
    #[attribute(default = false)]
    pub namespaced: Attr<bool>,
}

/// A disk. With `size` or `clone` the VM owns a volume for it, which is filled once: a later change of its source, class or
/// modes leaves it as it is.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Disk {
    /// Its name in the VM.
    #[attribute(required)]
    pub name: Attr<DnsLabel>,
    /// Its size, which can grow and cannot shrink. Without a source, the disk starts blank.
    #[attribute(optional)]
    pub size: Attr<Quantity>,
    /// A URL to import an image from.
    #[attribute(optional)]
    pub url: Attr<WebUrl>,
    /// Instead of `url`, for one that is signed or expires. A new one restarts only an import that is failing.
    #[attribute(optional, sensitive, write_only)]
    pub url_wo: Attr<WebUrl>,
    /// A container image that holds a disk. With `size` it is imported. Without, the VM runs from the image, and what
    /// the guest writes is lost when it stops.
    #[attribute(optional)]
    pub image: Attr<Image>,
    /// A volume to copy.
    #[attribute(optional, name = "clone")]
    pub origin: Attr<Origin>,
    /// A claim that exists, to attach as it is. It is never changed or deleted.
    #[attribute(optional)]
    pub claim: Attr<DnsName>,
    /// The name of the disk's DataVolume and claim. The default is `<VM's name>-<disk's name>`. Another name is another disk.
    #[attribute(optional)]
    pub volume_name: Attr<DnsName>,
    /// Its storage class, if not the cluster's default.
    #[attribute(optional)]
    pub storage_class: Attr<DnsName>,
    /// `ReadWriteOnce`, or `ReadWriteMany`, which live migration needs. The default is the storage profile's.
    #[attribute(optional)]
    pub access_mode: Attr<AccessMode>,
    /// `Block` or `Filesystem`. The default is the storage profile's.
    #[attribute(optional)]
    pub volume_mode: Attr<VolumeMode>,
    /// Whether its volume stays when the disk is removed or the VM is destroyed. A later VM of the same name with the same
    /// disk takes it back.
    #[attribute(default = false)]
    pub keep: Attr<bool>,
    /// Whether the guest sees a CD-ROM.
    #[attribute(default = false)]
    pub cdrom: Attr<bool>,
    /// `virtio`, `sata`, `scsi` or `usb`. The default is the preference's, or else `virtio`, and `sata` for a CD-ROM.
    #[attribute(optional)]
    pub bus: Attr<Bus>,
    /// Its place in the boot order, from 1. If no device has one, the first disk boots.
    #[attribute(optional)]
    pub boot_order: Attr<u16>,
}

/// A volume to copy. Set `claim` or `data_source`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The name of a claim.
    #[attribute(optional)]
    pub claim: Attr<DnsName>,
    /// The name of a DataSource, such as one of the cluster's boot sources.
    #[attribute(optional)]
    pub data_source: Attr<DnsName>,
    /// Its namespace, if not the VM's.
    #[attribute(optional)]
    pub namespace: Attr<DnsLabel>,
}

/// A network interface.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Interface {
    /// Its name in the VM.
    #[attribute(required)]
    pub name: Attr<DnsLabel>,
    /// The network attachment that it joins, as `<name>` or `<namespace>/<name>`. Without one it is on the pod network.
    #[attribute(optional)]
    pub network: Attr<NetworkReference>,
    /// `masquerade`, `bridge` or `sriov`. The default is `masquerade` on the pod network, and `bridge` on an attachment.
    #[attribute(optional)]
    pub binding: Attr<Binding>,
    /// Its address, if the cluster is not to choose one.
    #[attribute(optional)]
    pub mac: Attr<MacAddress>,
    /// With `masquerade`, the network that the guest sees. KubeVirt's default is `10.0.2.0/24`, the same for every guest.
    #[attribute(optional)]
    pub guest_cidr: Attr<Cidr>,
    /// The card that the guest sees, such as `e1000e`. KubeVirt's default is `virtio`.
    #[attribute(optional)]
    pub model: Attr<QemuName>,
    /// Its place in the boot order, from 1.
    #[attribute(optional)]
    pub boot_order: Attr<u16>,
}

/// Data for cloud-init, of any size. What is over 2048 bytes goes in the Secret `<name>-cloud-init`.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct CloudInit {
    /// The user data. Anybody who can see the VM may read it.
    #[attribute(optional)]
    pub user_data: Attr<TextFile>,
    /// User data with secrets in it, which always goes in the Secret. This needs `user_data_wo_version`.
    #[attribute(optional, sensitive, write_only)]
    pub user_data_wo: Attr<TextFile>,
    /// Any text. Change it to send a new `user_data_wo`, which a plan cannot see.
    #[attribute(optional)]
    pub user_data_wo_version: Attr<String>,
    /// A Secret of yours that has the user data under `userdata`.
    #[attribute(optional)]
    pub user_data_secret: Attr<DnsName>,
    /// The network configuration.
    #[attribute(optional)]
    pub network_data: Attr<TextFile>,
    /// A Secret of yours that has it under `networkdata`.
    #[attribute(optional)]
    pub network_data_secret: Attr<DnsName>,
}

/// Taints that a node may have. What is left out matches anything.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Toleration {
    /// Their key.
    #[attribute(optional)]
    pub key: Attr<LabelKey>,
    /// Their value.
    #[attribute(optional)]
    pub value: Attr<LabelValue>,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    #[attribute(optional)]
    pub effect: Attr<Effect>,
    /// With `NoExecute`, for how many seconds.
    #[attribute(optional)]
    pub seconds: Attr<u32>,
}
