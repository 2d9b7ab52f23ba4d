//! The checks of `slipway_cni_plugin` that need no cluster: of a configuration, and of an edit to one.

use super::model::{Model, or_defaults};
use crate::{
    addon::cni::Type,
    plugin::{Attr, Diagnostic, Diagnostics},
    resources::{connection::Connection, path},
    types::Version,
};

pub(super) fn validate(config: &Model, diagnostics: &mut Diagnostics) {
    Connection::validate(&config.kubernetes, diagnostics);
    let mut refuse = |at: &str, summary: &str, detail: &str| {
        diagnostics.push(Diagnostic::error(summary).detail(detail).at(path(at)))
    };
    if config.mtu.known().is_some_and(|mtu| *mtu < 576) {
        refuse("mtu", "The MTU is too small", "IPv4 needs at least 576.");
    }
    if let Some(&kind) = config.kind.known() {
        let options = [
            (Type::Calico, config.calico.is_known()),
            (Type::Cilium, config.cilium.is_known()),
            (Type::Flannel, config.flannel.is_known()),
        ];
        for (other, _) in options.into_iter().filter(|(other, is_set)| *is_set && *other != kind) {
            refuse(&other.to_string(), &format!("These options are not for {kind}"), "Leave them out, or change type.");
        }
        let (oldest, usual) = (kind.oldest_version(), kind.default_version());
        if config.version.known().is_some_and(|version| *version < oldest || version.major != usual.major) {
            let detail = format!("Use one from {oldest} on, such as {usual}.");
            refuse("version", &format!("Slipway cannot install this version of {kind}"), &detail);
        }
        if kind == Type::Cilium && !config.patches.each().is_empty() {
            refuse("patches", "Cilium comes from a chart, which cannot be patched", "Use cilium.values instead.");
        }
    }
    if let Some(calico) = config.calico.known() {
        if calico.block_size.known().is_some_and(|size| !(20..=32).contains(size)) {
            refuse("calico.block_size", "Calico has no blocks of this size", "Use a prefix length from 20 to 32.");
        }
        if calico.bgp == Attr::Known(false) && calico.encapsulation.known().is_some_and(|it| it.needs_bgp()) {
            refuse("calico.bgp", "This encapsulation needs BGP", "Use VXLAN or VXLANCrossSubnet, or leave bgp out.");
        }
        if calico.flow_logs == Attr::Known(true)
            && config.version.known().is_some_and(|it| *it < Version::new(3, 30, 0))
        {
            refuse("calico.flow_logs", "This version of Calico has no flow logs", "They came with 3.30.");
        }
    }
    if let Some(cilium) = config.cilium.known() {
        if cilium.operator_replicas == Attr::Known(0) {
            refuse("cilium.operator_replicas", "Cilium does not start without an operator", "Use 1 or more.");
        }
        if cilium.hubble == Attr::Known(false) && [cilium.hubble_relay, cilium.hubble_ui].contains(&Attr::Known(true)) {
            refuse("cilium.hubble", "Hubble's relay and web page need Hubble", "Leave hubble out, or them.");
        }
    }
}

/// Refuses what a running CNI cannot change, and says what the rest disturbs.
pub(super) fn check_edit(prior: &Model, planned: &Model, diagnostics: &mut Diagnostics) {
    let Some(kind) = prior.kind.cloned() else { return };
    let mut fixed = |at: &str, old: Attr<String>, new: Attr<String>| {
        if let (Attr::Known(old), Attr::Known(new)) = (old, new)
            && old != new
        {
            let detail =
                format!("Pods have their addresses by it. Set it back to {old}, or destroy this resource first.");
            diagnostics.push(Diagnostic::error(format!("{at} cannot be changed")).detail(detail).at(path(at)));
        }
    };
    let [old, new] = [prior, planned].map(|model| model.pod_cidr.map(|cidr| cidr.to_string()));
    fixed("pod_cidr", old, new);
    let [old, new] =
        [prior, planned].map(|it| or_defaults(&it.calico).and_then(|it| it.block_size).map(|it| it.to_string()));
    fixed("calico.block_size", old, new);
    let [old, new] = [prior, planned].map(|it| or_defaults(&it.cilium).and_then(|it| it.ipam).map(|it| it.to_string()));
    fixed("cilium.ipam", old, new);

    if prior.contents() != planned.contents() {
        let warning = Diagnostic::warning(format!("This plan may restart the pods of {kind} on every node"));
        diagnostics.push(warning.detail("They roll over a few nodes at a time. Other pods keep running."));
    }
    if let (Type::Cilium, Some(old), Some(new)) = (kind, prior.version.known(), planned.version.known())
        && old.minor.abs_diff(new.minor) > 1
    {
        let warning = Diagnostic::warning("Cilium is tested to move one minor version at a time");
        diagnostics.push(warning.detail(format!("This plan goes from {old} to {new}.")).at(path("version")));
    }
}
