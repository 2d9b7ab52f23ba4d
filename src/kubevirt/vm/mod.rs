//! A VirtualMachine: what is wanted of it, and the work that gets it there.
//!
//! An update writes only what differs between two [`Vm`]s. So what KubeVirt's webhooks have filled in, such as the
//! firmware's identity and MACs, stays, as does all of an imported VM that a [`Vm`] cannot say.

mod cloud_init;
mod disk;
mod document;
mod interface;
mod lifecycle;
mod observe;
mod power;
mod storage;

use serde_json::Value;

pub use self::{
    cloud_init::{CloudInit, Data, INLINE_LIMIT},
    disk::{AccessMode, Bus, Disk, Source, Storage, VolumeMode},
    interface::{Binding, Interface},
    observe::{Sight, Status},
    power::Goal,
};
use super::Labels;
use crate::{
    clients::kubernetes::{Key, Kind},
    types::{Quantity, choice},
};

/// The kind.
pub const KIND: Kind = Kind::new("kubevirt.io/v1", "VirtualMachine", "virtualmachines");
const INSTANCE: Kind = Kind::new("kubevirt.io/v1", "VirtualMachineInstance", "virtualmachineinstances");

choice!(
    /// When a VM runs.
    RunStrategy { Always = "Always", Halted = "Halted", RerunOnFailure = "RerunOnFailure", Manual = "Manual", Once = "Once" }
);
choice!(
    /// What boots a VM.
    Firmware { Bios = "bios", Uefi = "uefi", SecureUefi = "uefi-secure" }
);
choice!(
    /// What happens to a VM when its node is drained.
    Eviction {
        LiveMigrate = "LiveMigrate", LiveMigrateIfPossible = "LiveMigrateIfPossible", External = "External", None = "None"
    }
);

/// A VM. Where a field is none, the cluster or the preference decides.
#[derive(Clone, Debug, PartialEq)]
pub struct Vm {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its labels, and its pod's.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// When it runs.
    pub run_strategy: RunStrategy,
    /// Its processors.
    pub cpu: Option<Cpu>,
    /// The memory that the guest sees.
    pub memory: Option<Quantity>,
    /// What sets its processors and memory instead.
    pub instance_type: Option<Matcher>,
    /// What sets the defaults of its devices.
    pub preference: Option<Matcher>,
    /// What boots it.
    pub firmware: Option<Firmware>,
    /// QEMU's machine type.
    pub machine_type: Option<String>,
    /// The labels that its node must have.
    pub node_selector: Labels,
    /// The taints that its node may have, as Kubernetes writes them.
    pub tolerations: Vec<Value>,
    /// The labels of pods whose nodes it avoids.
    pub apart_from: Labels,
    /// What happens when its node is drained.
    pub eviction: Option<Eviction>,
    /// Its disks, in order.
    pub disks: Vec<Disk>,
    /// Its interfaces, in order.
    pub interfaces: Vec<Interface>,
    /// What cloud-init is given.
    pub cloud_init: CloudInit,
    /// A change to the object that all of these give.
    pub patch: Option<Value>,
}

/// A topology of processors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    /// Sockets.
    pub sockets: u16,
    /// Cores in each.
    pub cores: u16,
    /// Threads in each of those.
    pub threads: u16,
}

/// The name of an instance type or a preference.
#[derive(Clone, Debug, PartialEq)]
pub struct Matcher {
    /// Its name.
    pub name: String,
    /// Whether it is in the VM's namespace, and not in the whole cluster.
    pub is_namespaced: bool,
}

impl Vm {
    /// Its address.
    pub fn key(&self) -> Key {
        KIND.at(&self.namespace, &self.name)
    }

    fn instance_key(&self) -> Key {
        INSTANCE.at(&self.namespace, &self.name)
    }

    /// Whether it controls `object`. That includes an earlier VM of the same name.
    fn controls(&self, object: &Value) -> bool {
        is_controlled_by(object, &self.key())
    }
}

fn is_controlled_by(object: &Value, owner: &Key) -> bool {
    let mut owners = crate::json::items(object, "/metadata/ownerReferences").iter();
    owners.any(|it| it["kind"] == *owner.kind.name && it["name"] == owner.name)
}
