//! `slipway_addon` with manifests.

use std::fs;

use anyhow::Result;
use serde_json::json;
use slipway_lab::{Cli, hcl};
use slipway_stand_ins::PodNetwork;

use crate::{
    releases::definition,
    stage::{LONG, Stage, resource},
};

const ADDON: &str = "slipway_addon.it";
const APP: &str = include_str!("fixtures/app.yaml");
const URL: &str = "https://github.com/app/definitions.yaml";

fn app(more: &str) -> String {
    let sources = format!(r#"manifests = [{{ path = "app.yaml" }}, {{ url = "{URL}" }}]"#);
    resource("addon", &format!("name = \"app\"\nnamespace = \"app\"\n{sources}\n{more}"))
}

fn stage(cli: Cli) -> Result<Stage> {
    let stage = Stage::new(cli, 1, PodNetwork::Present)?;
    fs::write(stage.mirrored(URL)?, definition("app.example", "Widget", "widgets"))?;
    stage.write_file("app.yaml", APP)?;
    Ok(stage)
}

#[test]
fn manifests_apply_in_order_heal_only_what_drifted_prune_and_spare_what_is_not_theirs() -> Result<()> {
    let stage = stage(Cli::Terraform)?;
    let secret = "manifests_wo = \"{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hunter2}}\"";
    let lenient = format!("{secret}\nignore_edits = [{{ kind = \"Deployment\" }}]");

    stage.kubectl("create namespace elsewhere")?;
    stage.kubectl("-n elsewhere create configmap theirs --from-literal=colour=red")?;
    let theirs =
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: elsewhere}, data: {size: big}}";
    stage.write_file("app.yaml", format!("{APP}{theirs}"))?;
    stage.write(&app(&lenient))?;
    stage.apply().fails_with("These exist already, and were left alone: ConfigMap elsewhere/theirs")?;
    assert!(!stage.has("namespace/app")?);
    stage.converge(&app(&format!("{lenient}\nadopt = true")))?;
    assert_eq!(stage.get("-n app job/setup")?["status"]["succeeded"], 1);
    assert_eq!(stage.get("-n app secret/key")?["data"]["key"], "aHVudGVyMg==");
    assert!(!stage.state()?.to_string().contains("hunter2"));

    stage.patch(
        "-n app configmap/settings",
        json!({ "metadata": { "labels": { "a": "b" } }, "data": { "added": "x" } }),
    )?;
    stage.kubectl("-n app scale deployment/web --replicas=2")?;
    stage.write_file("app.yaml", format!("{APP}{theirs}").replace('\n', "\r\n"))?;
    stage.assert_empty_plan_offline()?;

    stage.patch("-n app secret/login", json!({ "stringData": { "user": "other" } }))?;
    stage.patch("widget/own", json!({ "spec": { "sizes": [] } }))?;
    let healed =
        stage.apply().succeeds()?.and_says("Secret app/login was edited")?.and_says("Widget own was edited")?;
    assert!(!healed.says("app/settings"));
    assert_eq!(stage.get("-n app secret/login")?["data"]["user"], "b3Bz");
    assert_eq!(stage.get("-n app deployment/web")?["spec"]["replicas"], 2);

    stage.write_file("app.yaml", APP.replace("setup:1", "setup:2"))?;
    let published = fs::read_to_string(stage.mirrored(URL)?)?;
    fs::write(stage.mirrored(URL)?, format!("{published}# moved on"))?;
    stage.apply().fails_with("app.yaml has changed on disk")?.and_says("has changed since it was applied")?;
    fs::write(stage.mirrored(URL)?, published)?;

    let wanted = r#"wait_for = [{ api_version = "app.example/v1", kind = "Widget", name = "own", field = "status.phase", value = "Spun" }]"#;
    stage.write(&app(wanted))?;
    stage.interrupt_at("Widget own has no /status/phase yet")?;
    stage.patch("widget/own --subresource=status", json!({ "status": { "phase": "Spun" } }))?;
    stage.converge(&app(wanted))?;
    assert!(!stage.has("-n elsewhere configmap/theirs")? && !stage.has("-n app secret/key")?);
    assert_eq!(
        stage.get("-n app job/setup")?["spec"]["template"]["spec"]["containers"][0]["image"],
        "registry.test/setup:2"
    );

    stage.api.apply("{apiVersion: app.example/v1, kind: Widget, metadata: {name: foreign}}")?;
    stage.kubectl("-n app create configmap notes")?;
    let destroyed = stage.destroy().succeeds()?.and_says("did not make: Widget foreign")?;
    destroyed.and_says("Namespace app stays")?.and_says("did not make: ConfigMap app/notes")?;
    assert!(stage.has("widget/foreign")? && !stage.has("widget/own")? && !stage.has("-n app deployment/web")?);
    stage.assert_clean(&["app", "elsewhere", "notes", "widgets.app.example"])
}

#[test]
fn a_killed_apply_is_finished_and_a_name_is_never_shared_and_a_dead_cluster_can_be_forgotten() -> Result<()> {
    let mut stage = stage(Cli::Tofu)?;
    let with_id = |id: &str, file: &str| app(&format!("kubernetes = {{ id = \"{id}\", config_path = \"{file}\" }}"));
    stage.kubelet.lack_image(Some("web"));
    stage.write(&with_id("first", "kubeconfig"))?;
    let applying = stage.spawn_apply()?;
    stage.await_object("widget/own")?;
    applying.kill()?.exits_with(0).unwrap_err();
    let uid = stage.get("-n app deployment/web")?["metadata"]["uid"].take();
    stage.kubelet.lack_image(None);
    stage.converge(&with_id("first", "kubeconfig"))?;

    let colleague = stage.colleague()?;
    colleague.write_file("app.yaml", APP)?;
    colleague.write(&app(""))?;
    colleague.apply().fails_with("already has an add-on named app")?.and_says("import it with the id \"app\"")?;
    colleague.import(ADDON, "app").succeeds()?;
    colleague.apply().succeeds()?.and_says("0 added, 1 changed, 0 destroyed")?;

    stage.write_file("renewed", stage.api.kubeconfig())?;
    stage.converge(&with_id("first", "renewed"))?.and_says("0 added, 1 changed, 0 destroyed")?;
    assert_eq!(stage.get("-n app deployment/web")?["metadata"]["uid"], uid);
    stage.write(&with_id("second", "renewed"))?;
    stage.plan().succeeds()?.and_says("must be replaced")?;

    stage.write(&with_id("first", "renewed"))?;
    stage.write_file("renewed", stage.api.kubeconfig().replace(&stage.api.url(), &dead_address()?))?;
    stage.plan_detailed().succeeds()?.and_says("The cluster could not be asked")?;
    stage.tofu.env("SLIPWAY_FORGET_UNREACHABLE", "1");
    stage.destroy().succeeds()?.and_says("The add-on app stays behind")?;
    Ok(())
}

/// A port that was ours a moment ago, and is closed now.
fn dead_address() -> Result<String> {
    Ok(format!("https://{}", std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?))
}

mod slow {
    use super::*;

    #[test]
    fn a_kind_that_an_operator_defines_is_awaited_and_a_misspelt_one_or_a_wrong_checksum_is_refused() -> Result<()> {
        let stage = stage(Cli::Tofu)?;
        let only = |source: &str| resource("addon", &format!("name = \"app\"\nmanifests = [{{ {source} }}]"));
        stage.write(&only(&format!("content = {}", hcl(APP.replace("Deployment", "Deploymnt")))))?;
        stage.apply().fails_with("The cluster has no kind Deploymnt in apps/v1")?;
        stage.write(&only(&format!("url = \"{URL}\", checksum = \"{}\"", "0".repeat(64))))?;
        stage.apply().fails_with("has the wrong checksum")?;
        stage.assert_clean(&[])?;

        stage.write(&only("path = \"app.yaml\""))?;
        let applying = stage.spawn_apply()?;
        stage.await_object("deployment/web")?;
        stage.api.apply(&definition("app.example", "Widget", "widgets"))?;
        applying.finish(LONG)?.succeeds()?;
        stage.assert_empty_plan()?;
        stage.destroy().succeeds()?;
        assert!(!stage.has("widget/own")?);
        stage.assert_clean(&["widgets.app.example"])
    }
}

mod conformance {
    use super::*;
    use crate::stage::UPSTREAM;

    /// Its webhook has no pod to answer here, so the pool has to wait until the test lets it pass.
    #[test]
    fn the_metallb_module_installs_and_its_pool_outlasts_the_webhook() -> Result<()> {
        let stage = Stage::new(Cli::Tofu, 2, PodNetwork::Present)?;
        let url = "https://raw.githubusercontent.com/metallb/metallb/v0.16.1/config/manifests/metallb-native.yaml";
        fs::copy(format!("{UPSTREAM}/metallb/v0.16.1/metallb-native.yaml"), stage.mirrored(url)?)?;
        stage.copy_example(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/modules/metallb"))?;
        stage.write_file("terraform.tfvars", "addresses = [\"192.0.2.10-192.0.2.20\"]")?;

        let (applying, webhook) =
            (stage.spawn_apply()?, "validatingwebhookconfiguration/metallb-webhook-configuration");
        stage.await_object(webhook)?;
        // Adding fields is no drift, unlike changing the failure policy.
        let mut hooks = stage.get(webhook)?["webhooks"].take();
        for hook in hooks.as_array_mut().into_iter().flatten() {
            hook["matchConditions"] = json!([{ "name": "never", "expression": "false" }]);
        }
        stage.patch(webhook, json!({ "webhooks": hooks }))?;
        applying.finish(LONG)?.succeeds()?;
        stage.assert_empty_plan()?;
        let pool = stage.get("-n metallb-system ipaddresspool/default")?;
        assert_eq!(pool["spec"]["addresses"], json!(["192.0.2.10-192.0.2.20"]));
        assert_eq!(stage.get("-n metallb-system daemonset/speaker")?["status"]["numberAvailable"], 2);
        stage.destroy().succeeds()?;
        stage.assert_clean(&[])
    }
}
