//! What has become of a VM.

use std::{collections::BTreeMap, net::IpAddr};

use serde_json::Value;

use super::{CloudInit, Disk, Interface, Storage, Vm};
use crate::{
    clients::kubernetes::{Objects, condition, is_dying},
    json::{items, mismatches, name_of, text},
    kubevirt::{Error, parsed, tracked},
    types::MacAddress,
};

/// What a look at a VM found.
#[derive(Clone, Debug)]
pub struct Sight {
    /// The VM, with what was changed by hand in place of what was asked for.
    pub vm: Vm,
    /// The changes that no field of that shows.
    pub drift: Vec<String>,
    /// How it is doing.
    pub status: Status,
}

/// How a VM is doing.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// Whether it has been started, and has not ended.
    pub is_running: bool,
    /// Whether KubeVirt calls it ready.
    pub is_ready: bool,
    /// Whether KubeVirt holds back an edit until the next start.
    pub is_restart_required: bool,
    /// The UUID that the guest's firmware reports.
    pub firmware_uuid: Option<String>,
    /// The addresses of its interfaces, in their order.
    pub addresses: Vec<(String, IpAddr)>,
    /// Their MACs.
    pub macs: BTreeMap<String, MacAddress>,
}

impl Status {
    /// Of a VirtualMachine and its instance, which is null if there is none.
    pub fn of(vm: &Value, instance: &Value) -> Self {
        let reported =
            items(instance, "/status/interfaces").iter().filter_map(|it| Some((name_of(it)?.to_owned(), it)));
        let fixed = Interface::all_of(vm).into_iter().filter_map(|it| Some((it.name, it.mac?)));
        let is_running = !instance.is_null() && !has_ended(instance);
        Self {
            is_running,
            is_ready: is_running && !is_dying(instance) && holds(instance, "Ready") && vm["status"]["ready"] == true,
            is_restart_required: is_running && holds(vm, "RestartRequired"),
            firmware_uuid: parsed(&vm["spec"]["template"]["spec"]["domain"]["firmware"]["uuid"]),
            addresses: reported.clone().filter_map(|(name, it)| Some((name, parsed(&it["ipAddress"])?))).collect(),
            macs: reported.filter_map(|(name, it)| Some((name, parsed(&it["mac"])?))).chain(fixed).collect(),
        }
    }
}

pub(super) fn has_ended(instance: &Value) -> bool {
    matches!(text(instance, "/status/phase"), "Succeeded" | "Failed")
}

fn holds(object: &Value, name: &str) -> bool {
    condition(object, name).is_some_and(|condition| condition["status"] == "True")
}

/// Keeps `ours` unless the object has changed from what that gives, since a patch may override it.
fn seen<T: Clone + PartialEq>(ours: &T, expected: &T, actual: &T) -> T {
    if expected == actual { ours } else { actual }.clone()
}

/// The same for what the cluster fills in where we leave it open.
fn seen_if_set<T: Clone + PartialEq>(ours: &Option<T>, expected: &Option<T>, actual: &Option<T>) -> Option<T> {
    ours.as_ref().and_then(|_| seen(ours, expected, actual))
}

impl Vm {
    /// Compares with `found`, the VirtualMachine as the server has it.
    pub async fn observe(&self, objects: &Objects, found: &Value) -> Result<Sight, Error> {
        let (actual, expected) = (Self::of(&self.namespace, &self.name, found), self.expected());
        let displaced = expected.displaced_disks(&actual).into_iter();
        let mut drift: Vec<_> = displaced.map(|name| format!("the disk {name} was detached or exchanged")).collect();
        let is_ours = !self.cloud_init.is_like(&CloudInit::default());
        if is_ours && !(actual.cloud_init.is_like(&expected.cloud_init) && self.is_secret_intact(objects).await?) {
            drift.push("the cloud-init data was changed".into());
        }
        // A write-only URL makes no difference in a plan, so this is what lets a fresh one be tried.
        if found["status"]["printableStatus"] == "DataVolumeError" {
            drift.push("the import of a disk is failing".into());
        }
        let unpatched = self.patch.iter().flat_map(|patch| mismatches(found, patch));
        drift.extend(unpatched.map(|path| format!("{path} is not as the patch says")));
        let status = Status::of(found, &self.instance(objects, found).await?);
        Ok(Sight { vm: self.seen(&expected, &actual), drift, status })
    }

    /// The instance of `found`, or null.
    pub(super) async fn instance(&self, objects: &Objects, found: &Value) -> Result<Value, Error> {
        let instance = if found["status"]["created"] == true { objects.get(&self.instance_key()).await? } else { None };
        Ok(instance.unwrap_or_default())
    }

    /// The names of the disks that `actual` lacks, or has with other storage.
    pub(super) fn displaced_disks(&self, actual: &Self) -> Vec<String> {
        let is_in_place = |disk: &Disk| {
            actual.disks.iter().any(|it| match disk.storage {
                Storage::Own { .. } => it.name == disk.name && it.own_volume() == disk.own_volume(),
                _ => it.name == disk.name && it.storage == disk.storage,
            })
        };
        self.disks.iter().filter(|disk| !is_in_place(disk)).map(|disk| disk.name.clone()).collect()
    }

    /// No disk ever leaves the result, so that a destroy still knows which to keep. Devices that others add are theirs.
    fn seen(&self, expected: &Self, actual: &Self) -> Self {
        let disk = |ours: &Disk| {
            let [expected, actual] = [expected, actual].map(|vm| vm.disks.iter().find(|it| it.name == ours.name));
            let Some((expected, actual)) = expected.zip(actual) else { return ours.clone() };
            Disk {
                is_cdrom: seen(&ours.is_cdrom, &expected.is_cdrom, &actual.is_cdrom),
                bus: seen(&ours.bus, &expected.bus, &actual.bus.or(expected.bus)),
                boot_order: seen(&ours.boot_order, &expected.boot_order, &actual.boot_order),
                ..ours.clone()
            }
        };
        let interface = |ours: &Interface| {
            let [expected, actual] = [expected, actual].map(|vm| vm.interfaces.iter().find(|it| it.name == ours.name));
            let Some(expected) = expected else { return Some(ours.clone()) };
            actual.map(|actual| Interface {
                name: ours.name.clone(),
                network: seen(&ours.network, &expected.network, &actual.network),
                binding: seen(&ours.binding, &expected.binding, &actual.binding),
                mac: seen_if_set(&ours.mac, &expected.mac, &actual.mac),
                guest_cidr: seen(&ours.guest_cidr, &expected.guest_cidr, &actual.guest_cidr),
                model: seen_if_set(&ours.model, &expected.model, &actual.model),
                boot_order: seen(&ours.boot_order, &expected.boot_order, &actual.boot_order),
            })
        };
        let labels = |of: fn(&Self) -> &crate::kubevirt::Labels| {
            seen(of(self), &tracked(of(self), of(expected)), &tracked(of(self), of(actual)))
        };
        Self {
            labels: labels(|vm| &vm.labels),
            annotations: labels(|vm| &vm.annotations),
            run_strategy: seen(&self.run_strategy, &expected.run_strategy, &actual.run_strategy),
            cpu: seen(&self.cpu, &expected.cpu, &actual.cpu),
            memory: seen(&self.memory, &expected.memory, &actual.memory),
            instance_type: seen(&self.instance_type, &expected.instance_type, &actual.instance_type),
            preference: seen(&self.preference, &expected.preference, &actual.preference),
            firmware: seen(&self.firmware, &expected.firmware, &actual.firmware),
            machine_type: seen_if_set(&self.machine_type, &expected.machine_type, &actual.machine_type),
            node_selector: seen(&self.node_selector, &expected.node_selector, &actual.node_selector),
            tolerations: seen(&self.tolerations, &expected.tolerations, &actual.tolerations),
            apart_from: seen(&self.apart_from, &expected.apart_from, &actual.apart_from),
            eviction: seen_if_set(&self.eviction, &expected.eviction, &actual.eviction),
            disks: self.disks.iter().map(disk).collect(),
            interfaces: self.interfaces.iter().filter_map(interface).collect(),
            ..self.clone()
        }
    }
}
