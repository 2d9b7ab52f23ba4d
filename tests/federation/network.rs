//! A libvirt network that clusters share. Their VMs have no system.

use std::collections::BTreeSet;

use anyhow::Result;
use slipway_lab::{Cli, Lab, blank_image};

use crate::fleet::{Fleet, PROVIDER};

fn network(arguments: &str) -> String {
    format!(
        "resource \"slipway_libvirt_network\" \"it\" {{\nname = \"fleet\"\ncidr = \"192.168.210.0/24\"\n{arguments}\n}}\n"
    )
}

#[test]
fn clusters_made_at_once_on_one_network_get_different_addresses_and_keep_them_when_it_changes() -> Result<()> {
    let lab = Lab::new()?;
    let (hypervisor, other) = (lab.hypervisor()?, lab.hypervisor()?);
    let mut fleet = Fleet(lab.workspace(Cli::Tofu, PROVIDER)?);
    fleet.0.env("SLIPWAY_LIBVIRT_URI", hypervisor.uri());
    let virsh = |line: &str| hypervisor.virsh(&line.split(' ').collect::<Vec<_>>());
    let clusters = &format!(
        r#"resource "slipway_k8s_cluster" "it" {{
             for_each           = toset(["a", "b", "c"])
             name               = each.key
             kubernetes_version = "1.34.3"
             libvirt            = {{ image = {:?}, virtualization = "emulation", network = slipway_libvirt_network.it.reference }}
             control_plane      = {{ memory = "2Gi" }}
             timeouts           = {{ boot = "1s" }}
           }}"#,
        blank_image()?
    );
    fleet.configure(&[&network(""), clusters])?.apply().fails_with("Could not reach a-cp-1")?;
    let leases = || -> Result<BTreeSet<String>> {
        let xml = virsh("net-dumpxml fleet")?;
        Ok(xml.split("ip='192.168.210.").skip(1).filter_map(|rest| Some(rest.split_once('\'')?.0.into())).collect())
    };
    let three = BTreeSet::from(["64", "65", "66"].map(String::from));
    assert_eq!(leases()?, three);
    let links = || -> Result<usize> {
        Ok(hypervisor
            .command("ip")
            .args(["-o", "link", "show", "master", "virbr0"])
            .output()?
            .stdout
            .split(|it| *it == b'\n')
            .count()
            - 1)
    };
    assert_eq!(links()?, 3);

    let apply = ["apply", "-auto-approve", "-target=slipway_libvirt_network.it"];
    virsh("net-destroy fleet")?;
    virsh("net-autostart --disable fleet")?;
    fleet.run(&apply).succeeds()?.and_says("it is stopped")?.and_says("would not start with the hypervisor")?;
    for (mode, is_routed) in [("routed", true), ("isolated", false)] {
        fleet.configure(&[&network(&format!("mode = {mode:?}")), clusters])?;
        fleet.run(&apply).succeeds()?.and_says("Network fleet will be restarted")?;
        let xml = virsh("net-dumpxml fleet")?;
        assert_eq!((xml.contains("<forward mode='route'"), xml.contains("<forward")), (is_routed, is_routed), "{xml}");
        assert_eq!((leases()?, links()?), (three.clone(), 3));
    }

    let mut colleague = Fleet(lab.workspace(Cli::Terraform, PROVIDER)?);
    colleague.0.env("SLIPWAY_LIBVIRT_URI", hypervisor.uri());
    colleague
        .configure(&[&network("").replace("\"fleet\"", "\"twin\"")])?
        .apply()
        .fails_with("is in use on the hypervisor")?;
    colleague.configure(&[&network("mode = \"Isolated\"")])?.apply().fails_with("import it with the id \"fleet\"")?;
    colleague.import("slipway_libvirt_network.it", "fleet").succeeds()?;
    colleague.assert_empty_plan()?;
    colleague.destroy().fails_with("a-cp-1")?;
    colleague.0.env("SLIPWAY_LIBVIRT_URI", other.uri()).plan().fails_with("The network is on another hypervisor")?;

    fleet.destroy().succeeds()?;
    assert_eq!(hypervisor.leftovers()?, [""; 0]);
    Ok(())
}
