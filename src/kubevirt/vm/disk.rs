//! A disk, and the three entries that it has in a VirtualMachine: a device, a volume and perhaps a DataVolume template.

use serde_json::{Value, json};

use crate::{
    json::{items, name_of, text},
    kubevirt::{number, parsed},
    types::{Quantity, Secret, choice},
};

choice!(
    /// How a disk is attached.
    Bus { Virtio = "virtio", Sata = "sata", Scsi = "scsi", Usb = "usb" }
);
choice!(
    /// Which nodes can use a volume at a time.
    AccessMode { Once = "ReadWriteOnce", Many = "ReadWriteMany" }
);
choice!(
    /// Whether a volume is a device, or holds an image file.
    VolumeMode { Block = "Block", Filesystem = "Filesystem" }
);

/// A disk.
#[derive(Clone, Debug, PartialEq)]
pub struct Disk {
    /// Its name in the VM.
    pub name: String,
    /// What holds its data.
    pub storage: Storage,
    /// Whether the guest sees a CD-ROM.
    pub is_cdrom: bool,
    /// How it is attached.
    pub bus: Option<Bus>,
    /// Its place in the boot order.
    pub boot_order: Option<u16>,
}

/// What holds a disk's data.
#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// A container image. Writes are lost when the VM stops.
    Container(String),
    /// Somebody else's claim.
    Claim(String),
    /// A DataVolume that the VM owns.
    Own {
        /// The name of the DataVolume and its claim.
        volume: String,
        /// What it is filled from, once.
        source: Source,
        /// Its size, which a clone can take from its source.
        size: Option<Quantity>,
        /// Its storage class.
        class: Option<String>,
        /// Its access mode.
        access_mode: Option<AccessMode>,
        /// Its volume mode.
        volume_mode: Option<VolumeMode>,
        /// Whether it outlives the VM.
        is_kept: bool,
    },
}

/// What a new volume is filled from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Nothing.
    Blank,
    /// A download, whose URL may be signed.
    Url(Secret),
    /// A container image.
    Registry(String),
    /// A claim, by namespace and name.
    Claim(String, String),
    /// A DataSource, by namespace and name.
    DataSource(String, String),
}

impl Source {
    /// `source` and `sourceRef` of a DataVolume.
    pub(super) fn document(&self) -> (Value, Value) {
        let source = match self {
            Self::Blank => json!({ "blank": {} }),
            Self::Url(url) => json!({ "http": { "url": url.expose() } }),
            Self::Registry(image) => json!({ "registry": { "url": format!("docker://{image}") } }),
            Self::Claim(namespace, name) => json!({ "pvc": { "namespace": namespace, "name": name } }),
            Self::DataSource(namespace, name) => {
                return (Value::Null, json!({ "kind": "DataSource", "namespace": namespace, "name": name }));
            }
        };
        (source, Value::Null)
    }

    /// One of any other kind reads as blank, which is harmless: a source matters only to a volume that is made anew.
    fn of(spec: &Value, namespace: &str) -> Self {
        let place = |it: &Value| Some((parsed(&it["namespace"]).unwrap_or(namespace.into()), parsed(&it["name"])?));
        let (source, image) = (&spec["source"], text(spec, "/source/registry/url").strip_prefix("docker://"));
        (parsed(&source["http"]["url"]).map(Self::Url))
            .or_else(|| image.map(|image| Self::Registry(image.into())))
            .or_else(|| place(&source["pvc"]).map(|(namespace, name)| Self::Claim(namespace, name)))
            .or_else(|| place(&spec["sourceRef"]).map(|(namespace, name)| Self::DataSource(namespace, name)))
            .unwrap_or(Self::Blank)
    }
}

impl Disk {
    /// The name of its DataVolume, if the VM owns one for it.
    pub fn own_volume(&self) -> Option<&str> {
        match &self.storage {
            Storage::Own { volume, .. } => Some(volume),
            Storage::Container(_) | Storage::Claim(_) => None,
        }
    }

    /// The size of that volume.
    pub fn size(&self) -> Option<Quantity> {
        if let Storage::Own { size, .. } = self.storage { size } else { None }
    }

    /// What that volume is filled from.
    pub fn source(&self) -> Option<&Source> {
        if let Storage::Own { source, .. } = &self.storage { Some(source) } else { None }
    }

    /// Whether that volume outlives the VM.
    pub fn is_kept(&self) -> bool {
        matches!(self.storage, Storage::Own { is_kept: true, .. })
    }

    pub(super) fn device(&self, has_preference: bool) -> Value {
        let (kind, usual) = if self.is_cdrom { ("cdrom", Bus::Sata) } else { ("disk", Bus::Virtio) };
        let bus = self.bus.or((!has_preference).then_some(usual));
        json!({ "name": self.name, kind: { "bus": bus }, "bootOrder": self.boot_order })
    }

    pub(super) fn volume(&self) -> Value {
        match &self.storage {
            Storage::Container(image) => json!({ "name": self.name, "containerDisk": { "image": image } }),
            Storage::Claim(claim) => json!({ "name": self.name, "persistentVolumeClaim": { "claimName": claim } }),
            Storage::Own { volume, .. } => json!({ "name": self.name, "dataVolume": { "name": volume } }),
        }
    }

    pub(super) fn template(&self) -> Option<Value> {
        let Storage::Own { volume, source, size, class, access_mode, volume_mode, .. } = &self.storage else {
            return None;
        };
        let (source, reference) = source.document();
        let storage = json!({
            "resources": size.map(|size| json!({ "requests": { "storage": size } })),
            "storageClassName": class,
            "accessModes": Vec::from_iter(*access_mode),
            "volumeMode": volume_mode,
        });
        Some(json!({
            "metadata": { "name": volume },
            "spec": { "source": source, "sourceRef": reference, "storage": storage },
        }))
    }

    /// The disks of a VirtualMachine that are of a kind known here.
    pub(super) fn all_of(vm: &Value, namespace: &str) -> Vec<Self> {
        let named = |pointer, name: &str| items(vm, pointer).iter().find(|item| name_of(item) == Some(name));
        let disk = |device: &Value| {
            let volume = named("/spec/template/spec/volumes", name_of(device)?)?;
            let data_volume = volume["dataVolume"]["name"].as_str();
            let storage = match data_volume.and_then(|name| named("/spec/dataVolumeTemplates", name)) {
                Some(template) => own(template, namespace)?,
                None => (parsed(&volume["containerDisk"]["image"]).map(Storage::Container)).or_else(|| {
                    let claim = data_volume.or(volume["persistentVolumeClaim"]["claimName"].as_str());
                    claim.map(|claim| Storage::Claim(claim.into()))
                })?,
            };
            let is_cdrom = device["cdrom"].is_object();
            let bus = parsed(&device[if is_cdrom { "cdrom" } else { "disk" }]["bus"]);
            let (name, boot_order) = (name_of(device)?.into(), number(&device["bootOrder"]));
            device["lun"].is_null().then_some(Self { name, storage, is_cdrom, bus, boot_order })
        };
        items(vm, "/spec/template/spec/domain/devices/disks").iter().filter_map(disk).collect()
    }
}

fn own(template: &Value, namespace: &str) -> Option<Storage> {
    let spec = &template["spec"];
    let storage = spec.get("pvc").unwrap_or(&spec["storage"]);
    Some(Storage::Own {
        volume: name_of(template)?.into(),
        source: Source::of(spec, namespace),
        size: parsed(&storage["resources"]["requests"]["storage"]),
        class: parsed(&storage["storageClassName"]),
        access_mode: parsed(&storage["accessModes"][0]),
        volume_mode: parsed(&storage["volumeMode"]),
        is_kept: false,
    })
}
