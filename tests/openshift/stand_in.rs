//! The stand-in is as strict as the tests rely on.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::{Cli, wait_until};
use slipway_stand_ins::AssistedService;

use crate::stage::{LONG, Stage};

fn cluster(more: Value) -> Value {
    let mut fields =
        json!({ "name": "raw", "openshift_version": "4.18", "pull_secret": AssistedService::pull_secret("x") });
    json_patch::merge(&mut fields, &more);
    fields
}

#[test]
fn it_refuses_what_the_service_refuses_and_only_a_valid_iso_gives_a_host() -> Result<()> {
    let stage = Stage::new(Cli::Tofu, json!({}))?;
    let assisted = &stage.site.assisted;
    let status = |method, path: &str, body| Ok::<_, anyhow::Error>(assisted.by_hand(method, path, body)?.0);
    for wrong in [json!({ "api_vip": "10.0.0.2" }), json!({ "openshift_version": "4" }), json!({ "pull_secret": "{}" })]
    {
        assert_eq!(status("POST", "clusters", cluster(wrong))?, 400);
    }
    let id = assisted.by_hand("POST", "clusters", cluster(json!({})))?.1["id"].take();
    let path = format!("clusters/{}", id.as_str().unwrap_or_default());
    assert_eq!(status("POST", &format!("{path}/actions/install"), Value::Null)?, 409);
    assert_eq!(status("GET", &format!("{path}/downloads/credentials?file_name=kubeconfig"), Value::Null)?, 409);

    let fields = json!({ "name": "raw", "cluster_id": id, "pull_secret": AssistedService::pull_secret("x") });
    let infra_env = assisted.by_hand("POST", "infra-envs", fields)?.1;
    let path = format!("infra-envs/{}", infra_env["id"].as_str().unwrap_or_default());
    assisted.let_pass(Duration::from_secs(5 * 3600));
    let stale = assisted.by_hand("GET", &path, Value::Null)?.1["download_url"].take();
    let fresh = assisted.by_hand("GET", &format!("{path}/downloads/image-url"), Value::Null)?.1["url"].take();
    let vm = |name: &str, url: &Value, more: &str| {
        format!(
            r#"resource "slipway_kubevirt_vm" "{name}" {{
              name       = "{name}"
              memory     = "1Gi"
              disks      = [{{ name = "iso", size = "1Gi", cdrom = true, boot_order = 1, url = {url} }}]
              interfaces = [{{ name = "pod", mac = "02:00:00:00:00:0{}" }}]
              {more}
            }}
            "#,
            name.len()
        )
    };
    let mut tofu = slipway_lab::Workspace::new(Cli::Tofu, crate::stage::PROVIDER)?;
    tofu.env("KUBE_CONFIG_PATH", stage.dir().join("kubeconfig"));
    tofu.write(&(vm("expired", &stale, "") + &vm("valid", &fresh, "depends_on = [slipway_kubevirt_vm.expired]")))?;
    tofu.apply().succeeds()?;
    let inventory = wait_until("a host", LONG, || {
        Ok(serde_json::from_value::<String>(stage.cluster()?["hosts"][0]["inventory"].clone())?)
    })?;
    assert!(inventory.contains("\"valid\"") && inventory.contains("02:00:00:00:00:05"), "{inventory}");
    assert_eq!(stage.cluster()?["hosts"].as_array().map(Vec::len), Some(1));
    assert_eq!(status("DELETE", &path, Value::Null)?, 400);
    Ok(())
}

mod conformance {
    use anyhow::Context;
    use slipway::clients::assisted::{Cluster, Host, InfraEnv};
    use slipway_stand_ins::Contract;

    use super::*;

    #[test]
    fn upstreams_description_has_teeth() -> Result<()> {
        let contract = Contract::upstream()?.context("no description")?;
        let post = |more| contract.check_request("POST", "clusters", &Default::default(), &cluster(more));
        post(json!({}))?;
        let nested = json!({ "api_vips": [{ "address": "10.0.0.2" }] });
        for wrong in
            [json!({ "api_vip": "" }), json!({ "name": null }), json!({ "high_availability_mode": "Half" }), nested]
        {
            assert!(post(wrong.clone()).is_err(), "{wrong}");
        }
        assert!(contract.check_request("GET", "clusters/lab", &Default::default(), &Value::Null).is_err());
        assert!(contract.allows("cluster", "preparing-for-installation", "ready"));
        assert!(!contract.allows("cluster", "ready", "installing"));
        Ok(())
    }

    #[test]
    fn the_client_reads_upstreams_own_samples() -> Result<()> {
        let sample = |name: &str| {
            let text = std::fs::read(format!("{}/samples/{name}.json", Contract::UPSTREAM))?;
            Ok::<_, anyhow::Error>(slipway::json::compact(serde_json::from_slice(&text)?))
        };
        let cluster: Cluster = serde_json::from_value(sample("cluster")?)?;
        assert!(cluster.validations_info.contains_key("hosts-data"));
        assert_eq!(serde_json::from_value::<InfraEnv>(sample("infra_env")?)?.image_type, "full-iso");
        let hosts: Vec<Host> = serde_json::from_value(sample("hosts")?)?;
        let inventory = hosts[0].inventory.as_ref().context("no inventory")?;
        assert!(inventory.disks.iter().any(|disk| disk.installation_eligibility.eligible));
        assert_eq!(inventory.interfaces[0].mac_address.len(), 17);
        Ok(())
    }
}
