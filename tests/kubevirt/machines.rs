//! The life of a `slipway_kubevirt_vm`.

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::{ApiServer, Cli};
use slipway_stand_ins::{Definitions, Trouble};

use crate::stage::*;

const KIND: &str = "kubevirt_vm";

fn domain(vm: &Value) -> &Value {
    &vm["spec"]["template"]["spec"]["domain"]
}

fn db(memory: &str, more: &str) -> String {
    let arguments = format!(
        r##"name = "db"
        memory = "{memory}"
        cpu = {{ cores = 2 }}
        labels = {{ app = "db" }}
        disks = [{{ name = "os", image = "registry.test/os:1" }}, {{ name = "data", size = "10240Mi" }}]
        cloud_init = {{ user_data = "#cloud-config\n" }}
        patch = yamlencode({{ spec = {{ template = {{ spec = {{ domain = {{ resources = {{ limits = {{ cpu = "2000m" }} }} }} }} }} }} }})
        wait_for_address = true
        {more}"##
    );
    resource(KIND, &arguments)
}

#[test]
fn a_vm_changes_in_place_restarts_only_when_allowed_and_heals() -> Result<()> {
    let stage = Stage::new(Cli::Tofu)?;
    converge(&stage, &db("4096Mi", ""))?;
    let (made, first_start) = (stage.get(VMS, "db")?, stage.uid(INSTANCES, "db")?);
    let (instance, state) = (stage.get(INSTANCES, "db")?, attributes(&stage, KIND)?);
    assert_eq!(instance["metadata"]["labels"]["app"], "db");
    assert_eq!(state["address"], instance["status"]["interfaces"][0]["ipAddress"]);
    assert_eq!(state["firmware_uuid"], domain(&made)["firmware"]["uuid"]);
    stage.write(&db("4Gi", ""))?;
    stage.assert_empty_plan()?;
    stage.write(&db("4Gi", "").replace(r#"app = "db""#, r#"app = "other""#))?;
    stage.plan().succeeds()?.and_says("needs a restart of VirtualMachine default/db")?;

    converge(&stage, &db("8Gi", "firmware = \"uefi-secure\""))?
        .and_says("needs a restart of VirtualMachine default/db")?;
    assert_eq!(
        (stage.uid(INSTANCES, "db")?, &attributes(&stage, KIND)?["restart_required"]),
        (first_start.clone(), &json!(true))
    );
    converge(&stage, &db("8Gi", "restart_on_change = true"))?
        .and_says("This plan restarts VirtualMachine default/db")?;
    assert_ne!(stage.uid(INSTANCES, "db")?, first_start);
    let restarted = stage.get(INSTANCES, "db")?["spec"]["domain"].take();
    assert_eq!(restarted["memory"]["guest"], "8Gi");
    assert_eq!(
        (&restarted["firmware"], &restarted["devices"]),
        (&domain(&made)["firmware"], &domain(&made)["devices"])
    );

    let edited = json!({ "cpu": { "cores": 8 }, "resources": { "limits": { "cpu": "9" } }, "devices": { "disks": null, "rng": {} } });
    let template = json!({ "spec": { "domain": edited, "volumes": null } });
    let spec = json!({ "runStrategy": "Halted", "template": template, "dataVolumeTemplates": null });
    let data = stage.uid(CLAIMS, "db-data")?;
    stage.patch(VMS, "db", json!({ "metadata": { "labels": { "app": null, "theirs": "yes" } }, "spec": spec }))?;
    stage.await_that(INSTANCES, "db", Value::is_null)?;
    let repaired = repair(&stage)?.and_says("cores = 8 -> 2")?.and_says(r#""Halted" -> "Always""#)?;
    repaired
        .and_says("the disk data was detached")?
        .and_says("cloud-init data was changed")?
        .and_says("limits.cpu is not as")?;
    let healed = stage.get(VMS, "db")?;
    assert_eq!(healed["metadata"]["labels"], json!({ "app": "db", "theirs": "yes" }));
    assert_eq!(domain(&healed)["devices"]["disks"], domain(&made)["devices"]["disks"]);
    assert!(domain(&healed)["devices"]["rng"].is_object());
    assert_eq!(stage.uid(CLAIMS, "db-data")?, data);

    let colleague = stage.colleague(Cli::Terraform)?;
    colleague.write(&db("8Gi", ""))?;
    colleague.apply().fails_with("VirtualMachine default/db already exists")?.and_says(r#"the id "default/db""#)?;
    assert!(attributes(&colleague, KIND).unwrap_or_default().is_null());

    stage.delete(VMS, "db")?;
    stage.await_that(CLAIMS, "db-data", Value::is_null)?;
    converge(&stage, &db("8Gi", "deletion_protection = true"))?.and_says("1 to add")?;
    stage.destroy().fails_with("Deletion protection is on for VirtualMachine default/db")?;
    stage
        .run(&["apply", "-auto-approve", "-replace=slipway_kubevirt_vm.it"])
        .fails_with("Deletion protection is on")?;
    stage.delete(VMS, "db")?;
    stage.await_that(CLAIMS, "db-data", Value::is_null)?;
    stage.apply().fails_with("a new VM would have blank disks")?;
    assert!(stage.get(VMS, "db")?.is_null());
    converge(&stage, &db("8Gi", ""))?.and_says("This plan makes VirtualMachine default/db anew")?;

    converge(&stage, &db("8Gi", "run_strategy = \"halted\""))?.and_says("This plan stops")?;
    assert!(stage.get(INSTANCES, "db")?.is_null());
    stage.destroy().succeeds()?.and_says("and the disk data, with all data")?;
    stage.assert_clean()
}

#[test]
fn a_wait_that_fails_or_is_killed_says_why_and_is_taken_up_again() -> Result<()> {
    let stage = Stage::with(Cli::Terraform, Definitions::Own)?;
    let (impatient, patient) = (r#"timeouts = { create = "6s", update = "6s", delete = "3s" }"#, "");
    let protected = |timeouts| db("1Gi", &format!("deletion_protection = true\n{timeouts}"));
    stage.kubevirt.set_trouble(Trouble { is_full: true, ..Trouble::default() });
    stage.write(&protected(patient))?;
    let applying = stage.spawn_apply()?;
    stage.await_that(VMS, "db", |vm| vm["status"]["printableStatus"] == "ErrorUnschedulable")?;
    applying.kill()?.exits_with(0).unwrap_err();
    let first = stage.uid(VMS, "db")?;

    stage.write(&protected(impatient))?;
    let failed = stage.apply().fails_with("Waited 6s for VirtualMachine default/db to be ready")?;
    failed
        .and_says("3 Insufficient memory")?
        .and_says("DataVolume default/db-data: Succeeded")?
        .and_says("`untaint`")?;
    stage.plan().succeeds()?.and_says("is tainted, so must be replaced")?;
    stage.untaint("slipway_kubevirt_vm.it").succeeds()?;
    stage.kubevirt.set_trouble(Trouble { has_silent_guests: true, ..Trouble::default() });
    stage.apply().fails_with("it is ready, and reports no address")?;
    stage.kubevirt.set_trouble(Trouble::default());
    converge(&stage, &db("1Gi", impatient))?;
    assert_eq!(stage.uid(VMS, "db")?, first);

    stage.kubevirt.set_trouble(Trouble { has_stubborn_guests: true, ..Trouble::default() });
    stage.destroy().fails_with("held by the finalizers")?;
    stage.plan().succeeds()?.and_says("it is being deleted")?;
    stage.kubevirt.set_trouble(Trouble::default());
    stage.await_that(CLAIMS, "db-data", Value::is_null)?;
    stage.destroy().succeeds()?;
    stage.assert_clean()
}

#[test]
fn a_cluster_without_kubevirt_or_multus_says_so() -> Result<()> {
    let api = ApiServer::start()?;
    let workspace = workspace(Cli::Tofu, &api.kubeconfig())?;
    let vm = resource(KIND, "name = \"db\"\nmemory = \"1Gi\"");
    workspace.write(&(vm + &resource("network_attachment", "name = \"lan\"\ntype = \"layer2\"")))?;
    workspace.apply().fails_with("The cluster has no KubeVirt")?.and_says("The cluster has no Multus")?;
    assert!(attributes(&workspace, KIND).unwrap_or_default().is_null());
    Ok(())
}

mod conformance {
    use super::*;

    const EVERYTHING: &str = r##"
        name = "all"
        instance_type = { name = "u1.small" }
        preference = { name = "mine", namespaced = true }
        firmware = "uefi"
        machine_type = "pc-q35-rhel9.6.0"
        run_strategy = "RerunOnFailure"
        eviction_strategy = "LiveMigrate"
        labels = { role = "control-plane" }
        annotations = { "example.com/note" = "any: text" }
        node_selector = { tier = "metal" }
        tolerations = [{ key = "virt", effect = "NoExecute", seconds = 30 }, { key = "tier", value = "metal" }]
        apart_from = { role = "control-plane" }
        disks = [
          { name = "root", size = "100Gi", boot_order = 1, storage_class = "standard", access_mode = "ReadWriteMany", volume_mode = "Block" },
          { name = "iso", size = "2Gi", url = "https://images.test/a.iso", cdrom = true, boot_order = 2 },
          { name = "pulled", size = "5Gi", image = "docker://registry.test/os:1", bus = "scsi", volume_name = "pulled" },
          { name = "copy", clone = { claim = "golden", namespace = "images" } },
          { name = "source", size = "30Gi", clone = { data_source = "debian" } },
        ]
        interfaces = [
          { name = "pod", guest_cidr = "192.168.7.0/24" },
          { name = "lan", network = slipway_network_attachment.it.reference, mac = provider::slipway::mac_address("all/lan"), model = "e1000e", boot_order = 3 },
        ]
        cloud_init = { user_data = "#cloud-config\n# ${join("", [for n in range(1000) : "long"])}\n", network_data = "version: 2\n" }"##;

    #[test]
    fn every_argument_fits_upstreams_definitions_and_comes_back_in_an_import() -> Result<()> {
        let stage = Stage::with(Cli::Terraform, Definitions::Upstream)?;
        let lan = resource("network_attachment", "name = \"lan\"\ntype = \"layer2\"");
        converge(&stage, &(resource(KIND, EVERYTHING) + &lan))?;
        assert_eq!(attributes(&stage, KIND)?["mac_addresses"]["lan"], "06:01:1d:36:cd:d5");

        let colleague = stage.colleague(Cli::Tofu)?;
        import_all(&colleague, &[("slipway_kubevirt_vm.it", "default/all")])?;
        let (ours, imported) = (attributes(&stage, KIND)?, attributes(&colleague, KIND)?);
        for name in
            ["instance_type", "preference", "firmware", "tolerations", "apart_from", "cloud_init", "labels", "id"]
        {
            assert_eq!(ours[name], imported[name], "{name}");
        }

        stage.write(&(resource(KIND, &format!("{EVERYTHING}\npatch = \"spec: {{ runStrategi: Once }}\"")) + &lan))?;
        stage.apply().fails_with(r#"unknown field "spec.runStrategi""#)?;
        stage.destroy().succeeds()?;
        stage.assert_clean()
    }
}
