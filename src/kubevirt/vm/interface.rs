//! An interface, and the two entries that it has in a VirtualMachine: a device and a network.

use serde_json::{Value, json};

use crate::{
    json::{items, name_of},
    kubevirt::{number, parsed},
    types::{Cidr, MacAddress, choice},
};

choice!(
    /// How a guest is connected to its pod's interface.
    Binding { Masquerade = "masquerade", Bridge = "bridge", Sriov = "sriov" }
);

/// A network interface.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interface {
    /// Its name in the VM.
    pub name: String,
    /// The attachment that it joins, if not the pod network.
    pub network: Option<String>,
    /// Its binding, if not the usual one for its network.
    pub binding: Option<Binding>,
    /// Its address.
    pub mac: Option<MacAddress>,
    /// The network behind the masquerade.
    pub guest_cidr: Option<Cidr>,
    /// The card that the guest sees.
    pub model: Option<String>,
    /// Its place in the boot order.
    pub boot_order: Option<u16>,
}

impl Interface {
    /// The one that a VM has unless it is told otherwise.
    pub fn usual() -> Self {
        Self { name: "default".into(), ..Self::default() }
    }

    fn usual_binding(&self) -> Binding {
        if self.network.is_some() { Binding::Bridge } else { Binding::Masquerade }
    }

    pub(super) fn device(&self) -> Value {
        let binding = self.binding.unwrap_or(self.usual_binding()).as_str();
        json!({ "name": self.name, binding: {}, "macAddress": self.mac, "model": self.model, "bootOrder": self.boot_order })
    }

    pub(super) fn network(&self) -> Value {
        match &self.network {
            Some(network) => json!({ "name": self.name, "multus": { "networkName": network } }),
            None => json!({ "name": self.name, "pod": { "vmNetworkCIDR": self.guest_cidr } }),
        }
    }

    /// The interfaces of a VirtualMachine, among them the one that KubeVirt adds to a VM that lists none.
    pub(super) fn all_of(vm: &Value) -> Vec<Self> {
        let spec = &vm["spec"]["template"]["spec"];
        let interface = |device: &Value| {
            let network = items(spec, "/networks").iter().find(|network| name_of(network) == name_of(device))?;
            let unbound = Self {
                name: name_of(device)?.into(),
                network: parsed(&network["multus"]["networkName"]),
                binding: None,
                mac: parsed(&device["macAddress"]),
                guest_cidr: parsed(&network["pod"]["vmNetworkCIDR"]),
                model: parsed(&device["model"]),
                boot_order: number(&device["bootOrder"]),
            };
            let binding = device.as_object()?.keys().find_map(|member| member.parse().ok());
            Some(Self { binding: binding.filter(|binding| *binding != unbound.usual_binding()), ..unbound })
        };
        let devices = &spec["domain"]["devices"];
        match items(devices, "/interfaces") {
            [] if devices["autoattachPodInterface"] != false => vec![Self::usual()],
            listed => listed.iter().filter_map(interface).collect(),
        }
    }
}
