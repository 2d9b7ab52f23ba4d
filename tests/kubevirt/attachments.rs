//! `slipway_network_attachment`.

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::Cli;

use crate::stage::*;

fn lan(arguments: &str) -> String {
    resource("network_attachment", &format!("name = \"lan\"\n{arguments}"))
}

#[test]
fn an_attachment_is_compared_as_json_and_heals() -> Result<()> {
    let stage = Stage::new(Cli::Terraform)?;
    let config = || -> Result<Value> {
        Ok(serde_json::from_str(stage.get(ATTACHMENTS, "lan")?["spec"]["config"].as_str().unwrap_or_default())?)
    };
    converge(&stage, &lan("type = \"layer2\"\nsubnets = [\"10.1.0.0/24\", \"FD00::/64\"]\npersistent_ips = true"))?;
    let layer2 = json!({
        "cniVersion": "0.3.1", "name": "default.lan", "type": "ovn-k8s-cni-overlay", "topology": "layer2",
        "netAttachDefName": "default/lan", "subnets": "10.1.0.0/24,fd00::/64", "allowPersistentIPs": true,
    });
    assert_eq!(config()?, layer2);
    stage.patch(ATTACHMENTS, "lan", json!({ "spec": { "config": format!("{layer2:#}") } }))?;
    stage.assert_empty_plan()?;
    for edit in [layer2.to_string().replace("10.1.", "10.2."), "not JSON".into()] {
        stage.patch(ATTACHMENTS, "lan", json!({ "spec": { "config": edit } }))?;
        repair(&stage)?.and_says("1 to change")?;
        assert_eq!(config()?, layer2);
    }

    converge(&stage, &lan("type = \"bridge\"\nbridge = \"br1\"\nvlan = 7"))?.and_says("until they next start")?;
    let bridge = json!({ "cniVersion": "0.3.1", "name": "default.lan", "type": "bridge", "bridge": "br1", "vlan": 7 });
    assert_eq!(config()?, bridge);
    let raw = lan(&format!("config = jsonencode({bridge})\ntimeouts = {{ delete = \"2s\" }}"));
    converge(&stage, &raw)?;

    let colleague = stage.colleague(Cli::Tofu)?;
    colleague.write(&raw)?;
    colleague
        .apply()
        .fails_with("NetworkAttachmentDefinition default/lan already exists")?
        .and_says(r#""default/lan""#)?;
    stage.delete(ATTACHMENTS, "lan")?;
    repair(&stage)?.and_says("1 to add")?;

    stage.patch(ATTACHMENTS, "lan", json!({ "metadata": { "finalizers": ["example.com/hold"] } }))?;
    stage
        .destroy()
        .fails_with("Waited 2s for NetworkAttachmentDefinition default/lan")?
        .and_says("example.com/hold")?;
    stage.patch(ATTACHMENTS, "lan", json!({ "metadata": { "finalizers": null } }))?;
    stage.destroy().succeeds()?;
    stage.assert_clean()
}
