//! Objects that something else made are imported whole, and changed without losing what Slipway cannot say.

use anyhow::Result;
use serde_json::json;
use slipway_lab::Cli;

use crate::stage::*;

#[test]
fn a_generated_configuration_plans_empty_and_an_edit_keeps_the_rest() -> Result<()> {
    let stage = Stage::new(Cli::Terraform)?;
    stage.api.apply(include_str!("fixtures/by-hand.yaml"))?;
    stage.await_that(VMS, "old", |vm| vm["status"]["ready"] == true)?;
    stage.await_that(SERVICES, "old", |service| service["status"]["loadBalancer"]["ingress"].is_array())?;
    let imports = [
        ("slipway_kubevirt_vm.old", "default/old"),
        ("slipway_network_attachment.typed", "default/typed"),
        ("slipway_network_attachment.raw", "default/raw"),
        ("slipway_load_balancer_service.old", "default/old"),
    ];
    import_all(&stage.colleague(Cli::Tofu)?, &imports)?;
    let generated = import_all(&stage, &imports)?;
    assert!(
        generated.contains("\"localnet\"") && generated.contains("macvlan") && !generated.contains("signature"),
        "{generated}"
    );

    let (before, service) = (stage.get(VMS, "old")?["spec"].take(), stage.get(SERVICES, "old")?["spec"].take());
    let edits =
        [("\"2Gi\"", "\"3Gi\""), ("\"10Gi\"", "\"12Gi\""), ("hostname: old", "hostname: new"), ("\"8022\"", "\"22\"")];
    converge(&stage, &edits.iter().fold(generated, |text, (from, to)| text.replace(from, to)))?;
    let (mut expected, after) = (before, stage.get(VMS, "old")?["spec"].take());
    let memory = json!({ "memory": { "guest": "3Gi" }, "resources": { "requests": { "memory": null } } });
    json_patch::merge(
        &mut expected,
        &json!({ "running": null, "runStrategy": "Always", "template": { "spec": { "domain": memory } } }),
    );
    expected["dataVolumeTemplates"][0]["spec"]["pvc"]["resources"]["requests"]["storage"] = json!("12Gi");
    let (volumes, disks) = ("/template/spec/volumes", "/template/spec/domain/devices/disks");
    expected.pointer_mut(volumes).unwrap()[1]["cloudInitNoCloud"] =
        json!({ "userData": "#cloud-config\nhostname: new\n" });
    assert_eq!(after.pointer(disks), expected.pointer(disks));
    assert_eq!(after, expected);
    assert_eq!(stage.get(SERVICES, "old")?["spec"]["ports"][0]["nodePort"], service["ports"][0]["nodePort"]);

    stage.destroy().succeeds()?;
    stage.assert_clean()
}
