//! From a [`Vm`] to a VirtualMachine, and back.

use serde_json::{Value, json};

use super::{CloudInit, Cpu, Disk, Firmware, Interface, Matcher, RunStrategy, Source, Storage, Vm, cloud_init};
use crate::{
    json::{carry_over, compact, items, merge, name_of, strings},
    kubevirt::{Labels, number, parsed},
};

const AVOIDED: &str = "/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution";

impl Vm {
    /// The VirtualMachine.
    pub fn document(&self) -> Value {
        let (seed_device, seed_volume) = self.cloud_init.entries(&self.secret_key().name).unzip();
        let disks = self.disks.iter().map(|disk| disk.device(self.preference.is_some())).chain(seed_device);
        let bootloader = self.firmware.map(|firmware| match firmware {
            Firmware::Bios => json!({ "bios": {} }),
            uefi => json!({ "efi": { "secureBoot": uefi == Firmware::SecureUefi } }),
        });
        let domain = json!({
            "cpu": self.cpu.map(|cpu| json!({ "sockets": cpu.sockets, "cores": cpu.cores, "threads": cpu.threads })),
            "memory": self.memory.map(|memory| json!({ "guest": memory })),
            "machine": self.machine_type.as_ref().map(|name| json!({ "type": name })),
            "firmware": bootloader.map(|bootloader| json!({ "bootloader": bootloader })),
            "features": (self.firmware == Some(Firmware::SecureUefi)).then(|| json!({ "smm": { "enabled": true } })),
            "devices": {
                "disks": disks.collect::<Value>(),
                "interfaces": self.interfaces.iter().map(Interface::device).collect::<Value>(),
                "autoattachPodInterface": self.interfaces.is_empty().then_some(false),
            },
        });
        let instance = json!({
            "domain": domain,
            "volumes": self.disks.iter().map(Disk::volume).chain(seed_volume).collect::<Value>(),
            "networks": self.interfaces.iter().map(Interface::network).collect::<Value>(),
            "nodeSelector": unless_empty(&self.node_selector),
            "tolerations": self.tolerations,
            "affinity": unless_empty(&self.apart_from).map(avoiding),
            "evictionStrategy": self.eviction,
        });
        let labels = unless_empty(&self.labels);
        let mut document = compact(json!({
            "metadata": { "labels": labels, "annotations": unless_empty(&self.annotations) },
            "spec": {
                "runStrategy": self.run_strategy,
                "instancetype": self.instance_type.as_ref().map(|it| it.document("Instancetype")),
                "preference": self.preference.as_ref().map(|it| it.document("Preference")),
                "dataVolumeTemplates": self.disks.iter().filter_map(Disk::template).collect::<Value>(),
                "template": { "metadata": { "labels": labels }, "spec": instance },
            },
        }));
        self.patch.iter().for_each(|patch| merge(&mut document, patch, name_of));
        document
    }

    /// What a VirtualMachine says, as far as a `Vm` can. Its labels are those that its pod has too.
    pub fn of(namespace: &str, name: &str, found: &Value) -> Self {
        let (spec, template) = (&found["spec"], &found["spec"]["template"]);
        let (instance, domain) = (&template["spec"], &template["spec"]["domain"]);
        let mut labels = strings(&found["metadata"]["labels"]);
        labels.retain(|key, value| template["metadata"]["labels"][key] == *value);
        let counts = ["sockets", "cores", "threads"].map(|name| number(&domain["cpu"][name]).filter(|it| *it > 0));
        let [sockets, cores, threads] = counts.map(|count| count.unwrap_or(1));
        let bootloader = &domain["firmware"]["bootloader"];
        let firmware = match &bootloader["efi"] {
            Value::Null => bootloader["bios"].is_object().then_some(Firmware::Bios),
            efi if efi["secureBoot"] == false => Some(Firmware::Uefi),
            _ => Some(Firmware::SecureUefi),
        };
        let apart_from = strings(
            &items(instance, AVOIDED).first().unwrap_or(&Value::Null)["podAffinityTerm"]["labelSelector"]["matchLabels"],
        );
        let is_ours = json!({ "affinity": avoiding(&apart_from) }).pointer(AVOIDED) == instance.pointer(AVOIDED);
        let by_old_field = if spec["running"] == true { RunStrategy::Always } else { RunStrategy::Halted };
        Self {
            namespace: namespace.into(),
            name: name.into(),
            labels,
            annotations: strings(&found["metadata"]["annotations"]),
            run_strategy: parsed(&spec["runStrategy"]).unwrap_or(by_old_field),
            cpu: counts.iter().any(Option::is_some).then_some(Cpu { sockets, cores, threads }),
            memory: parsed(&domain["memory"]["guest"]).or_else(|| parsed(&domain["resources"]["requests"]["memory"])),
            instance_type: Matcher::of(&spec["instancetype"]),
            preference: Matcher::of(&spec["preference"]),
            firmware,
            machine_type: parsed(&domain["machine"]["type"]),
            node_selector: strings(&instance["nodeSelector"]),
            tolerations: items(instance, "/tolerations").iter().cloned().map(with_operator).collect(),
            apart_from: if is_ours { apart_from } else { Labels::new() },
            eviction: parsed(&instance["evictionStrategy"]),
            disks: Disk::all_of(found, namespace),
            interfaces: Interface::all_of(found),
            cloud_init: CloudInit::of(found),
            patch: None,
        }
    }

    /// Without what the cluster fills in or is the default anyway, which a configuration seldom spells out, and without
    /// URLs that look signed. None of that is changed for being left out.
    pub fn for_import(mut self) -> Self {
        (self.annotations, self.machine_type) = (Labels::new(), None);
        let has_preference = self.preference.is_some();
        for disk in &mut self.disks {
            if disk.device(has_preference) == (Disk { bus: None, ..disk.clone() }).device(has_preference) {
                disk.bus = None;
            }
            if let Storage::Own { source, .. } = &mut disk.storage
                && matches!(source, Source::Url(url) if looks_signed(url.expose()))
            {
                *source = Source::Blank;
            }
        }
        self
    }

    /// What [`of`](Self::of) gives for an untouched VirtualMachine of this `Vm`.
    pub(super) fn expected(&self) -> Self {
        Self::of(&self.namespace, &self.name, &self.document())
    }

    /// Whether a running guest would have to start again to get from `prior` to this.
    pub fn differs_at_start(&self, prior: &Self) -> bool {
        let at_start = |vm: &Self| {
            let document = vm.document();
            ["/spec/template/spec", "/spec/instancetype", "/spec/preference"].map(|it| document.pointer(it).cloned())
        };
        at_start(self) != at_start(prior)
    }

    /// Changes in `found` what differs from `prior`, and puts back what is missing of the disks, cloud-init and patch.
    pub(super) fn revise(&self, found: &mut Value, prior: &Self) {
        let (actual, expected) = (Self::of(&self.namespace, &self.name, found), prior.expected());
        let (mut before, mut after) = (prior.clone(), self.clone());
        if !actual.cloud_init.is_like(&expected.cloud_init) && !prior.cloud_init.is_like(&CloudInit::default()) {
            before.cloud_init = actual.cloud_init.clone();
        }
        before.cloud_init.volume.clone_from(&actual.cloud_init.volume);
        after.cloud_init.volume.clone_from(&actual.cloud_init.volume);
        let displaced = expected.displaced_disks(&actual);
        let in_its_place = |disk: Disk| match displaced.contains(&disk.name) {
            true => actual.disks.iter().find(|it| it.name == disk.name).cloned(),
            false => Some(disk),
        };
        before.disks = before.disks.into_iter().filter_map(in_its_place).collect();

        let with_claims = rename_in_templates(found, "pvc", "storage", |_| true);
        carry_over(found, &before.document(), &after.document());
        rename_in_templates(found, "storage", "pvc", |name| with_claims.iter().any(|it| it == name));
        self.clear_superseded(found, &before);
        self.patch.iter().for_each(|patch| merge(found, patch, name_of));
    }

    /// Removes the other ways of saying what has just been written, which KubeVirt would refuse beside it.
    fn clear_superseded(&self, found: &mut Value, prior: &Self) {
        let mut remove = |is_due: bool, pointer: &str, name: &str| {
            found.pointer_mut(pointer).and_then(Value::as_object_mut).filter(|_| is_due).map(|it| it.remove(name));
        };
        remove(true, "/spec", "running");
        remove(self.instance_type != prior.instance_type, "/spec/instancetype", "revisionName");
        remove(self.preference != prior.preference, "/spec/preference", "revisionName");
        remove(self.instance_type.is_none() && prior.instance_type.is_some(), "/spec", "instancetype");
        remove(self.preference.is_none() && prior.preference.is_some(), "/spec", "preference");
        remove(self.memory != prior.memory, "/spec/template/spec/domain/resources/requests", "memory");
        found["spec"]["runStrategy"] = json!(self.run_strategy);
        cloud_init::drop_superseded(found);

        let templates = found["spec"].get_mut("dataVolumeTemplates").and_then(Value::as_array_mut);
        for template in templates.into_iter().flatten() {
            let source =
                |vm: &Self| vm.disks.iter().find(|disk| disk.own_volume() == name_of(template))?.source().cloned();
            if let Some(new) = source(self).filter(|new| source(prior).as_ref() != Some(new)) {
                (template["spec"]["source"], template["spec"]["sourceRef"]) = new.document();
                *template = compact(template.take());
            }
        }
    }
}

/// Renames a member in the spec of the chosen DataVolume templates, and gives the names of those that had it.
fn rename_in_templates(vm: &mut Value, from: &str, to: &str, is_chosen: impl Fn(&str) -> bool) -> Vec<String> {
    let templates = vm["spec"].get_mut("dataVolumeTemplates").and_then(Value::as_array_mut);
    let rename = |template: &mut Value| {
        let name = name_of(template).filter(|name| is_chosen(name))?.to_owned();
        template["spec"][to] = template["spec"].as_object_mut()?.remove(from)?;
        Some(name)
    };
    templates.into_iter().flatten().filter_map(rename).collect()
}

impl Matcher {
    fn document(&self, kind: &str) -> Value {
        let scope = if self.is_namespaced { "" } else { "Cluster" };
        json!({ "name": self.name, "kind": format!("VirtualMachine{scope}{kind}") })
    }

    fn of(found: &Value) -> Option<Self> {
        let is_namespaced = found["kind"].as_str().is_some_and(|kind| !kind.to_lowercase().contains("cluster"));
        Some(Self { name: parsed(&found["name"])?, is_namespaced })
    }
}

/// Whether a URL has a login, a query, or a token in its path as the Assisted Installer's do.
fn looks_signed(url: &str) -> bool {
    ["?", "@", "/bytoken/", "/byapikey/"].iter().any(|sign| url.contains(sign))
}

fn avoiding(labels: &Labels) -> Value {
    let term = json!({ "labelSelector": { "matchLabels": labels }, "topologyKey": "kubernetes.io/hostname" });
    let preferred = json!([{ "weight": 100, "podAffinityTerm": term }]);
    json!({ "podAntiAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": preferred } })
}

fn with_operator(mut toleration: Value) -> Value {
    if toleration["operator"].is_null() {
        toleration["operator"] = "Equal".into();
    }
    toleration
}

fn unless_empty(labels: &Labels) -> Option<&Labels> {
    (!labels.is_empty()).then_some(labels)
}
