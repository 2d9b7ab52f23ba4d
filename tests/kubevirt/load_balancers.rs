//! `slipway_load_balancer_service`.

use anyhow::Result;
use serde_json::json;
use slipway_lab::Cli;

use crate::stage::*;

const KIND: &str = "load_balancer_service";

fn web(ports: &str, more: &str) -> String {
    resource(KIND, &format!("name = \"web\"\nselector = {{ app = \"web\" }}\nports = [{ports}]\n{more}"))
}

#[test]
fn a_load_balancer_waits_for_either_kind_of_address_and_heals() -> Result<()> {
    let stage = Stage::new(Cli::Tofu)?;
    stage.balancers.assign(|_| None);
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": { "name": "web.1" }, "type": "Warning", "reason": "AllocationFailed",
        "message": "no available IPs", "involvedObject": { "kind": "Service", "name": "web", "namespace": "default" },
    });
    stage.api.apply(&event.to_string())?;
    stage.write(&web("{ port = 443 }", "timeouts = { create = \"3s\" }"))?;
    stage.apply().fails_with("Waited 3s for an address of Service default/web")?.and_says("no available IPs")?;
    stage.untaint("slipway_load_balancer_service.it").succeeds()?;
    stage.balancers.assign(|_| Some("192.0.2.7".into()));
    converge(&stage, &web("{ port = 443 }", ""))?;
    let made = stage.get(SERVICES, "web")?;
    assert_eq!(attributes(&stage, KIND)?["address"], "192.0.2.7");

    let two = web(
        r#"{ port = 53, protocol = "udp", target_port = "dns" }, { name = "https", port = 443, target_port = 443 }"#,
        "",
    );
    assert!(!converge(&stage, &two)?.says("known after apply"));
    let ports = stage.get(SERVICES, "web")?["spec"]["ports"].take();
    assert_eq!((&ports[0]["name"], &ports[1]["nodePort"]), (&json!("udp-53"), &made["spec"]["ports"][0]["nodePort"]));

    let spec = json!({ "type": "ClusterIP", "selector": { "tier": "x" }, "ports": [{ "port": 80 }] });
    stage.patch(SERVICES, "web", json!({ "metadata": { "labels": { "theirs": "yes" } }, "spec": spec }))?;
    repair(&stage)?.and_says("its type is no longer LoadBalancer")?;
    let healed = stage.get(SERVICES, "web")?;
    assert_eq!(
        (&healed["spec"]["selector"], &healed["metadata"]["labels"]),
        (&json!({ "app": "web" }), &json!({ "theirs": "yes" }))
    );
    assert_eq!(
        (&healed["metadata"]["uid"], &healed["spec"]["ports"][0]["targetPort"]),
        (&made["metadata"]["uid"], &json!("dns"))
    );

    let colleague = stage.colleague(Cli::Terraform)?;
    colleague.write(&two)?;
    colleague.apply().fails_with("Service default/web already exists")?.and_says(r#""default/web""#)?;

    stage.delete(SERVICES, "web")?;
    stage.balancers.assign(|_| Some("lb-1.elb.test".into()));
    repair(&stage)?.and_says("1 to add")?;
    assert_eq!(attributes(&stage, KIND)?["addresses"], json!(["lb-1.elb.test"]));
    stage.destroy().succeeds()?;
    stage.assert_clean()
}
