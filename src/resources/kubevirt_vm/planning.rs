//! What a change means for a VM that exists. The plan's warnings and the apply both come from here.

use super::{KubevirtVm, model::Model};
use crate::{
    kubevirt::vm::{Disk, RunStrategy, Source, Storage, Vm},
    owner::UNFINISHED_CREATION,
    plugin::{self, Attr, Diagnostic, Plan},
    resources::{arguments::invalid, connection::Connection, drift::has, object::DYING, path},
};

/// The drift of a protected VM that is gone.
pub const DELETED: &str = "it was deleted";

/// The difference between a state and a plan.
pub struct Change {
    /// The VM is gone, and has to be made anew.
    pub is_rebirth: bool,
    /// The VirtualMachine, or what belongs to it, has to be written.
    pub is_edit: bool,
    /// A running guest may have to start again to take it up.
    pub is_held_back: bool,
    /// It is restarted if so.
    pub may_restart: bool,
    /// Its cloud-init Secret or its pod's labels change, for which KubeVirt asks for no restart.
    pub is_unnoticed: bool,
    /// It may be doing otherwise afterwards.
    pub is_disturbing: bool,
}

impl Model {
    /// The arguments that describe the VM itself, without write-only ones.
    fn machine(&self) -> Self {
        let mut machine = Self { kubernetes: Attr::Null, timeouts: Attr::Null, ..self.clone() };
        (machine.id, machine.cluster_uid, machine.firmware_uuid, machine.drift) = Default::default();
        (machine.running, machine.ready, machine.restart_required) = Default::default();
        (machine.address, machine.addresses, machine.mac_addresses) = Default::default();
        machine.disks.known_mut().into_iter().flatten().for_each(|disk| disk.url_wo = Attr::Null);
        machine.cloud_init.known_mut().into_iter().for_each(|it| it.user_data_wo = Attr::Null);
        machine
    }

    /// Whether a destroy is refused.
    pub fn is_protected(&self) -> bool {
        self.deletion_protection.or_default() && !has(&self.drift, UNFINISHED_CREATION) && !has(&self.drift, DELETED)
    }
}

impl Change {
    pub fn between(prior: &Model, planned: &Model) -> Self {
        let (old, new, is_open) = (prior.parsed(), planned.machine().parsed(), !plugin::is_known(&planned.machine()));
        let version =
            |model: &Model| model.cloud_init.known().map(|it| it.user_data_wo_version.clone()).unwrap_or_default();
        let is_unnoticed = new.has_other_secret(&old) || version(prior) != version(planned) || new.labels != old.labels;
        let is_rebirth = has(&prior.drift, DELETED) || has(&prior.drift, DYING);
        let is_unfinished = has(&prior.drift, UNFINISHED_CREATION);
        let has_drifted = prior.drift.each().iter().any(|entry| entry != UNFINISHED_CREATION);

        let goes_on = prior.running.or_default() && !is_rebirth && new.run_strategy != RunStrategy::Halted;
        let is_held_back = goes_on && (is_open || has_drifted || is_unnoticed || new.differs_at_start(&old));
        let is_due = is_held_back || (goes_on && prior.restart_required.or_default());
        let is_allowed = planned.restart_on_change != Attr::Known(false) && new.run_strategy != RunStrategy::Once;
        let may_restart = is_due && is_allowed;
        let waits_more = (prior.wait, prior.wait_for_address) != (planned.wait, planned.wait_for_address)
            && planned.wait != Attr::Known(false);
        let is_edit = is_open || has_drifted || is_unfinished || is_unnoticed || new.document() != old.document();
        // An edit may be what lets a VM start that could not before.
        let may_start = is_edit && !prior.ready.or_default();
        let is_switched = is_open || new.run_strategy != old.run_strategy;
        let is_disturbing = is_rebirth || is_unfinished || may_restart || is_switched || waits_more || may_start;
        Self { is_rebirth, is_edit, is_held_back, may_restart, is_unnoticed, is_disturbing }
    }
}

pub fn plan(plan: &mut Plan<'_, KubevirtVm>) {
    Connection::plan(plan, |model| &model.kubernetes);
    plan.planned.drift = Vec::new().into();
    let Some(prior) = plan.prior else { return };
    if !plan.replacements().is_empty() {
        return plan.diagnostics.extend(destruction(prior));
    }
    let (config, change, key) = (plan.config, Change::between(prior, &plan.planned), prior.handle().key);
    let planned = &mut plan.planned;
    (planned.running, planned.ready, planned.restart_required) = (prior.running, prior.ready, prior.restart_required);
    (planned.address, planned.addresses) = (prior.address, prior.addresses.clone());
    planned.mac_addresses =
        if planned.interfaces == prior.interfaces { prior.mac_addresses.clone() } else { Attr::Unknown };
    planned.firmware_uuid = if change.is_rebirth { Attr::Unknown } else { prior.firmware_uuid.clone() };
    if change.is_disturbing {
        planned.forget_status();
    } else if change.is_held_back {
        planned.restart_required = Attr::Unknown;
    }

    let mut warn = |summary: String, detail: &str| plan.diagnostics.push(Diagnostic::warning(summary).detail(detail));
    if change.is_rebirth && config.deletion_protection != Attr::Known(false) {
        warn(format!("{key} was deleted, and apply will refuse to make it anew"), REBIRTH);
    } else if change.is_rebirth {
        warn(format!("This plan makes {key} anew"), "It was deleted. Its disks start from their sources again.");
    } else if change.may_restart {
        warn(format!("This plan restarts {key}"), "It is left running only if KubeVirt can make the change live.");
    } else if change.is_held_back {
        let detail = "Unless KubeVirt can make it live, the guest gets it at its next start. Restart the VM when that \
            suits, or set restart_on_change = true.";
        warn(format!("This change needs a restart of {key}"), detail);
    } else if prior.running.or_default() && config.run_strategy == Attr::Known(RunStrategy::Halted) {
        warn(format!("This plan stops {key}"), "Its disks stay, except for what was written to a container disk.");
    }
    let are_named = config.disks.each().iter().all(|it| it.name.is_known() && !it.volume_name.is_unknown());
    if are_named && !config.disks.is_unknown() && !change.is_rebirth {
        plan.diagnostics.extend(disk_changes(prior, &config.machine().parsed()));
    }
}

/// What to do about a protected VM that is gone.
pub const REBIRTH: &str = "It has deletion_protection, and a new VM would have blank disks. Restore it from a backup, \
    remove it from the state and import it; or set deletion_protection = false to start afresh.";

fn disk_changes(prior: &Model, new: &Vm) -> Vec<Diagnostic> {
    let (old, mut found) = (prior.parsed(), Vec::new());
    let lost: Vec<_> = old.volumes_beyond(Some(new)).filter(|disk| !new.spares(disk)).collect();
    if !lost.is_empty() && prior.is_protected() {
        let detail = format!(
            "This would delete {}. Apply keep = true on it first, or deletion_protection = false.",
            names(&lost)
        );
        found.push(
            Diagnostic::error(format!("Deletion protection is on for {}", old.key())).detail(detail).at(path("disks")),
        );
    } else if !lost.is_empty() {
        found.push(Diagnostic::warning(format!("This plan deletes {} of {}, with all data", names(&lost), old.key())));
    }
    for (index, (disk, was)) in new.disks.iter().enumerate().filter_map(|(at, it)| Some((at, (it, old.twin(it)?)))) {
        if let Some((_, size)) = disk.size().zip(was.size()).filter(|(new, old)| new < old) {
            let detail =
                format!("A disk cannot shrink. Keep {size}, or give it another name to get a new, smaller one.");
            found.push(invalid(path("disks").index(index).attribute("size"), detail));
        }
        if filling(disk) != filling(was) {
            let warning = Diagnostic::warning(format!("The disk {} of {} stays as it is", disk.name, old.key()));
            found.push(
                warning.detail("Its source, class and modes count only when it is made. Rename it to get a new one."),
            );
        }
    }
    found
}

/// What counts only when a volume is made. A URL is expected to change, and is left out.
fn filling(disk: &Disk) -> Storage {
    let mut storage = disk.storage.clone();
    if let Storage::Own { source, size, is_kept, .. } = &mut storage {
        (*size, *is_kept) = (None, false);
        if matches!(source, Source::Url(_)) {
            *source = Source::Blank;
        }
    }
    storage
}

fn names(disks: &[&Disk]) -> String {
    let names: Vec<_> = disks.iter().map(|disk| disk.name.as_str()).collect();
    format!("the disk{} {}", if names.len() > 1 { "s" } else { "" }, names.join(", "))
}

/// The refusal of a destroy, or the warning of what it loses.
pub fn destruction(prior: &Model) -> Option<Diagnostic> {
    let vm = prior.parsed();
    if prior.is_protected() {
        let detail =
            "Set deletion_protection to false and apply that first. If the resource is tainted, `untaint` it before.";
        return Some(Diagnostic::error(format!("Deletion protection is on for {}", vm.key())).detail(detail));
    }
    let lost: Vec<_> = vm.volumes_beyond(None).filter(|disk| !disk.is_kept()).collect();
    let is_lossy = !lost.is_empty() && !has(&prior.drift, DELETED);
    is_lossy.then(|| Diagnostic::warning(format!("This plan deletes {} and {}, with all data", vm.key(), names(&lost))))
}
