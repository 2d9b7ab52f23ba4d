//! A shared network on a real libvirtd.

use std::path::Path;

use anyhow::Result;
use slipway_lab::{Cli, Lab};

use crate::{
    trial::{Campaign, TIMEOUTS, Trial},
    wire::Wire,
    world::Thing,
};

pub fn network(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let (lab, wire) = (Lab::new()?, Wire::default());
    let (hypervisor, socket) = (lab.hypervisor()?, lab.dir().join("wire"));
    wire.between_sockets(&socket, hypervisor.path("/run/libvirt/libvirt-sock"))?;
    let mut workspace = lab.workspace(Cli::Terraform, provider)?;
    workspace.env("SLIPWAY_LIBVIRT_URI", format!("qemu+unix:///system?socket={}", socket.display()));
    let look = || {
        let names = hypervisor.virsh(&["net-list", "--all", "--name"])?;
        let thing = |name: &str| {
            // One that goes between the two calls has no description.
            let described = ["net-info", "net-dumpxml"].map(|verb| hypervisor.virsh(&[verb, name]).unwrap_or_default());
            Thing::new(name, "", described.concat())
        };
        Ok(names.split_whitespace().map(thing).collect())
    };
    campaign.run(&Trial {
        workspace: &workspace,
        wire: &wire,
        look: &look,
        base: "resource \"slipway_libvirt_network\" \"theirs\" {\nname = \"it-2\"\ncidr = \"192.168.211.0/24\"\n}"
            .into(),
        kind: "libvirt_network",
        arguments: ["nat", "routed"]
            .map(|mode| format!("name = \"it\"\ncidr = \"192.168.210.0/24\"\nmode = {mode:?}\n{TIMEOUTS}")),
        is_one_way: false,
    })
}
