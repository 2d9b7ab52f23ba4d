//! Refuses before an apply what KubeVirt would refuse during it.

use std::collections::BTreeSet;

use super::model::{CloudInit, Disk, Interface, Model};
use crate::{
    kubevirt::vm::{self, Binding, Bus},
    plugin::{Attr, Diagnostics, Path},
    resources::{arguments::invalid, connection::Connection, path},
};

/// A rule that is broken if its flag is set, the attribute that it is about, and what to do.
type Rule<'a> = (bool, &'a str, &'a str);

fn check<const N: usize>(within: &Path, rules: [Rule<'_>; N], diagnostics: &mut Diagnostics) {
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    diagnostics.extend(broken.map(|(_, name, detail)| invalid(within.attribute(name), detail)));
}

fn count<const N: usize>(flags: [bool; N]) -> usize {
    flags.into_iter().filter(|flag| *flag).count()
}

pub fn validate(config: &Model, diagnostics: &mut Diagnostics) {
    Connection::validate(&config.kubernetes, diagnostics);
    let is_typed = config.instance_type.is_known();
    let patch = config.patch.known().map(|patch| &patch.0).unwrap_or(&serde_json::Value::Null);
    let has_no_memory = config.memory.is_null() && config.instance_type.is_null() && config.patch.is_null();
    let is_identity = |name: &&str| !patch["metadata"][name].is_null();
    let rules = [
        (config.name.known().is_some_and(|it| it.as_str().len() > 63), "name", "It can have at most 63 characters."),
        (has_no_memory, "memory", "Set memory, or an instance_type."),
        (config.memory.known().is_some_and(|it| it.bytes() < 1 << 20), "memory", "Give it a unit, as in \"4Gi\"."),
        (is_typed && config.memory.is_known(), "memory", "The instance_type sets it."),
        (is_typed && config.cpu.is_known(), "cpu", "The instance_type sets it."),
        (
            config.wait_for_address.or_default() && config.wait == Attr::Known(false),
            "wait_for_address",
            "It needs wait.",
        ),
        (["name", "namespace"].iter().any(is_identity), "patch", "It cannot change the VM's name or namespace."),
        (!patch["spec"]["running"].is_null(), "patch", "Use run_strategy instead of spec.running."),
    ];
    check(&Path::default(), rules, diagnostics);
    if let Some(cpu) = config.cpu.known() {
        let counts = [("sockets", cpu.sockets), ("cores", cpu.cores), ("threads", cpu.threads)];
        check(
            &path("cpu"),
            counts.map(|(name, it)| (it == Attr::Known(0), name, "It must be at least 1.")),
            diagnostics,
        );
    }
    for (index, it) in config.tolerations.each().iter().enumerate() {
        let rules = [(it.key.is_null() && it.value.is_known(), "value", "It needs a key.")];
        check(&path("tolerations").index(index), rules, diagnostics);
    }
    config.cloud_init.known().into_iter().for_each(|it| cloud_init(it, diagnostics));
    devices(config, diagnostics);
}

fn devices(config: &Model, diagnostics: &mut Diagnostics) {
    const TAKEN: &str = "Another device has the same.";
    let mut orders = BTreeSet::from([0]);
    let mut order = |order: Attr<u16>| -> Rule<'static> {
        (
            order.known().is_some_and(|it| !orders.insert(*it)),
            "boot_order",
            "It must be 1 or more, and no other device's.",
        )
    };
    let (mut names, mut volumes) = (BTreeSet::from([vm::CloudInit::default().volume]), BTreeSet::new());
    for (index, (it, parsed)) in config.disks.each().iter().zip(config.parsed().disks).enumerate() {
        let at = path("disks").index(index);
        let volume = parsed.own_volume().filter(|_| it.name.is_known() && !it.volume_name.is_unknown());
        let rules = [
            (
                it.name.spelled().is_some_and(|name| !names.insert(name)),
                "name",
                "Another disk has it, or cloud-init's.",
            ),
            (
                volume.is_some_and(|it| !volumes.insert(it.to_owned())) && it.volume_name.is_known(),
                "volume_name",
                TAKEN,
            ),
            order(it.boot_order),
        ];
        check(&at, rules, diagnostics);
        disk(it, &at, diagnostics);
    }
    let (mut names, mut macs, mut on_pod_network) = (BTreeSet::new(), BTreeSet::new(), 0);
    for (index, it) in config.interfaces.each().iter().enumerate() {
        let at = path("interfaces").index(index);
        on_pod_network += usize::from(it.network.is_null());
        let rules = [
            (it.name.known().is_some_and(|name| !names.insert(name)), "name", TAKEN),
            (it.mac.known().is_some_and(|mac| !macs.insert(mac)), "mac", TAKEN),
            (
                it.network.is_null() && on_pod_network > 1,
                "name",
                "Only one interface can be on the pod network. Set network.",
            ),
            order(it.boot_order),
        ];
        check(&at, rules, diagnostics);
        interface(it, &at, diagnostics);
    }
}

fn disk(it: &Disk, at: &Path, diagnostics: &mut Diagnostics) {
    const NOT_OWN: &str = "It is only for a disk that the VM owns: one with a size, or a clone.";
    let is_download = it.url.is_known() || it.url_wo.is_known();
    let sources =
        [it.url.is_known(), it.url_wo.is_known(), it.image.is_known(), it.origin.is_known(), it.claim.is_known()];
    let is_nothing = !it.is_own() && it.image.is_null() && it.claim.is_null();
    let rules = [
        (count(sources) > 1, "name", "A disk has only one of url, url_wo, image, clone and claim."),
        (is_nothing && !is_download, "name", "Give the disk a size, an image, a clone or a claim."),
        (is_download && it.size.is_null(), "size", "An import needs a size that holds the image."),
        (it.claim.is_known() && it.size.is_known(), "size", "A claim is attached as it is."),
        (it.size.known().is_some_and(|size| size.bytes() < 1 << 20), "size", "Give it a unit, as in \"100Gi\"."),
        (!it.is_own() && it.volume_name.is_known(), "volume_name", NOT_OWN),
        (!it.is_own() && it.storage_class.is_known(), "storage_class", NOT_OWN),
        (!it.is_own() && it.access_mode.is_known(), "access_mode", NOT_OWN),
        (!it.is_own() && it.volume_mode.is_known(), "volume_mode", NOT_OWN),
        (!it.is_own() && it.keep.or_default(), "keep", NOT_OWN),
        (it.cdrom.or_default() && it.bus == Attr::Known(Bus::Virtio), "bus", "A CD-ROM cannot be on virtio."),
        (
            it.origin.known().is_some_and(|it| {
                (it.claim.is_null() && it.data_source.is_null()) || (it.claim.is_known() && it.data_source.is_known())
            }),
            "clone",
            "Set one of claim and data_source.",
        ),
    ];
    check(at, rules, diagnostics);
}

fn interface(it: &Interface, at: &Path, diagnostics: &mut Diagnostics) {
    let is = |binding| it.binding == Attr::Known(binding);
    let is_masqueraded = !it.network.is_known() && !is(Binding::Bridge);
    let rules = [
        (it.network.is_known() && is(Binding::Masquerade), "binding", "Only the pod network can be masqueraded."),
        (it.network.is_null() && is(Binding::Sriov), "binding", "SR-IOV needs a network."),
        (it.guest_cidr.is_known() && !is_masqueraded, "guest_cidr", "It is only for a masqueraded pod network."),
        (
            it.guest_cidr.known().is_some_and(|it| it.prefix() > 30),
            "guest_cidr",
            "It needs room for a guest and a gateway.",
        ),
        (
            it.mac.known().is_some_and(|mac| mac.0[0] & 1 == 1),
            "mac",
            "It is a multicast address: its first byte is odd.",
        ),
    ];
    check(at, rules, diagnostics);
}

fn cloud_init(it: &CloudInit, diagnostics: &mut Diagnostics) {
    let user = [it.user_data.is_known(), it.user_data_wo.is_known(), it.user_data_secret.is_known()];
    let rules = [
        (count(user) > 1, "user_data", "Set only one of user_data, user_data_wo and user_data_secret."),
        (
            it.network_data.is_known() && it.network_data_secret.is_known(),
            "network_data",
            "It excludes network_data_secret.",
        ),
        (
            it.user_data_wo.is_known() && it.user_data_wo_version.is_null(),
            "user_data_wo",
            "Set user_data_wo_version too.",
        ),
        (
            it.user_data_wo.is_null() && it.user_data_wo_version.is_known(),
            "user_data_wo_version",
            "It needs user_data_wo.",
        ),
    ];
    check(&path("cloud_init"), rules, diagnostics);
}
