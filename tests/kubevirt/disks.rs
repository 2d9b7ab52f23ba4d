//! No change of a VM costs data unless its plan says so.

use anyhow::Result;
use serde_json::json;
use slipway_lab::Cli;
use slipway_stand_ins::Trouble;

use crate::stage::*;

fn vm(disks: &[&str], more: &str) -> String {
    resource(
        "kubevirt_vm",
        &format!("name = \"db\"\nmemory = \"1Gi\"\ndisks = [{{ {} }}]\n{more}", disks.join(" }, { ")),
    )
}

fn iso(token: &str) -> String {
    format!(r#"name = "iso", size = "1Gi", cdrom = true, url_wo = "https://images.test/bytoken/{token}/a.iso""#)
}

#[test]
fn disks_grow_outlast_their_urls_and_are_kept_on_request() -> Result<()> {
    let stage = Stage::new(Cli::Tofu)?;
    let (data, kept) =
        (r#"name = "data", size = "10Gi""#, r#"name = "kept", size = "1Gi", keep = true, storage_class = "rigid""#);
    let secret = |version| {
        format!("cloud_init = {{ user_data_wo = \"password: hunter{version}\", user_data_wo_version = {version} }}")
    };

    stage.kubevirt.set_trouble(Trouble { dead_url: Some("expired".into()), ..Trouble::default() });
    stage.write(&vm(&[&iso("expired"), data, kept], &format!("{}\ntimeouts = {{ create = \"6s\" }}", secret(1))))?;
    let failed =
        stage.apply().fails_with("it is DataVolumeError")?.and_says("Unable to connect to http data source")?;
    assert!(!failed.says("expired/"), "{}", failed.text());
    let first_data = stage.uid(CLAIMS, "db-data")?;
    stage.untaint("slipway_kubevirt_vm.it").succeeds()?;
    converge(&stage, &vm(&[&iso("fresh"), data, kept], &secret(1)))?;
    let uids =
        || ["db-iso", "db-data", "db-kept"].into_iter().map(|name| stage.uid(CLAIMS, name)).collect::<Result<Vec<_>>>();
    let (before, state) = (uids()?, stage.state()?.to_string());
    assert_eq!(before[1], first_data);
    assert!(
        !state.contains("fresh") && !state.contains("hunter") && !stage.get(VMS, "db")?.to_string().contains("hunter")
    );

    stage.write(&vm(&[&iso("another"), data, kept], &secret(1)))?;
    stage.assert_empty_plan()?;
    let larger = r#"name = "data", size = "20Gi", url = "https://images.test/b.img""#;
    converge(&stage, &vm(&[&iso("another"), larger, kept], &secret(2)))?.and_says("needs a restart")?;
    assert_eq!(uids()?, before);
    assert_eq!(stage.get(CLAIMS, "db-data")?["spec"]["resources"]["requests"]["storage"], "20Gi");
    assert_eq!(stage.get(SECRETS, "db-cloud-init")?["data"], json!({ "userdata": "cGFzc3dvcmQ6IGh1bnRlcjI=" }));

    stage.write(&vm(&[&iso("another"), data, kept], ""))?;
    stage.plan().fails_with("A disk cannot shrink. Keep 20Gi")?;
    stage.write(&vm(&[&iso("another"), larger, &kept.replace("1Gi", "2Gi")], ""))?;
    stage.apply().fails_with("The disk kept cannot grow to 2Gi")?;

    converge(&stage, &vm(&[larger, kept], ""))?
        .and_says("This plan deletes the disk iso of VirtualMachine default/db")?;
    assert_eq!(
        (stage.names(VOLUMES)?, stage.names(SECRETS)?),
        (vec!["db-data".to_owned(), "db-kept".to_owned()], vec![])
    );

    stage.destroy().succeeds()?;
    assert_eq!((stage.names(CLAIMS)?, stage.uid(CLAIMS, "db-kept")?), (vec!["db-kept".to_owned()], before[2].clone()));
    stage.write(&vm(&[r#"name = "kept", size = "1Gi""#], ""))?;
    stage.apply().fails_with("DataVolume default/db-kept already exists")?;
    converge(&stage, &vm(&[kept], ""))?;
    converge(&stage, &vm(&[r#"name = "kept", claim = "db-kept""#], ""))?;
    stage.destroy().succeeds()?;
    assert_eq!(stage.uid(CLAIMS, "db-kept")?, before[2]);
    assert_eq!(stage.get(VOLUMES, "db-kept")?["metadata"]["ownerReferences"], json!(null));
    Ok(())
}
