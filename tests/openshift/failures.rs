//! Installations that are held up, go wrong, or are left and taken up again.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use slipway_lab::{Cli, wait_until};
use slipway_stand_ins::{Fault, FaultProxy, Mishap};

use crate::stage::{CLUSTER, INSTALLATION, LONG, Stage, hosts, timeouts};

#[test]
fn nothing_is_installed_while_a_host_is_missing_or_too_small_or_not_listed() -> Result<()> {
    let stage = Stage::new(Cli::Tofu, json!({ "workers": 1, "worker_size": { "memory": "4Gi" } }))?;
    let assisted = &stage.site.assisted;

    assisted.cut_off(Some("lab-worker-0"));
    stage.interrupt_at("the cluster lab is ready")?;
    stage.vary(json!({ "timeouts": { "hosts": "2s" } }))?;
    let waited = stage.apply().fails_with("Waited 2s for the hosts to be ready")?;
    waited.and_says("lab-worker-0: no host with the MAC address")?.and_says("Recent events")?;

    assisted.cut_off(None);
    let small = "has-memory-for-role: Require at least 8 GiB RAM for role worker, found only 4 GiB";
    stage.apply().fails_with("lab-worker-0 is insufficient")?.and_says(small)?;

    // Here a running machine is left out of `hosts`.
    let control_planes = r#"{ for name, node in local.nodes : name => { role = node.role } if node.role != "worker" }"#;
    stage.write_file(
        "override.tf",
        format!("resource \"slipway_openshift_installation\" \"this\" {{\nhosts = {control_planes}\n}}"),
    )?;
    stage.apply().fails_with("A host that is not in `hosts` has registered")?.and_says("It is lab-worker-0")?;
    assert_eq!(stage.installations(), 0);

    // The rebuilt VM registers as a second host, and is known here by the name that it boots with.
    let renamed = r#"{ for name, node in local.nodes : replace(name, "lab-", "") => { role = node.role, discovered_name = name } }"#;
    stage.write_file(
        "override.tf",
        format!("resource \"slipway_openshift_installation\" \"this\" {{\nhosts = {renamed}\n}}"),
    )?;
    stage.vary(json!({ "worker_size": null, "timeouts": timeouts() }))?;
    stage.run(&["apply", "-auto-approve", r#"-replace=slipway_kubevirt_vm.node["lab-worker-0"]"#]).succeeds()?;
    assert_eq!(
        hosts(&stage.cluster()?)[2..],
        ["control-plane-2 master /dev/vda installed", "worker-0 worker /dev/vda installed"]
    );
    stage.destroy_all().map(drop)
}

#[test]
fn an_installation_outlasts_a_failed_preparation_an_interrupt_a_timeout_an_outage_and_its_token() -> Result<()> {
    let mut stage = Stage::new(Cli::Terraform, json!({ "topology": "single-node" }))?;
    let proxy = FaultProxy::start(&stage.site.assisted.url(), None)?;
    stage.tofu.env("SLIPWAY_ASSISTED_URL", proxy.url());
    let assisted = &stage.site.assisted;

    assisted.arrange(Mishap::PreparationFails);
    stage.apply().fails_with("The preparation of lab failed")?.and_says("the release image could not be pulled")?;
    assert_eq!((stage.installations(), &stage.cluster()?["status"]), (1, &json!("ready")));
    let machines = stage.machines()?;

    assisted.hold_at(Some("installing"));
    proxy.inflict(|request| request.uri().path().ends_with("actions/install").then_some(Fault::ReplyLost));
    stage.interrupt_at("the cluster lab is installing")?.and_says("The installation goes on")?;
    assert_eq!(proxy.inflicted(), [Fault::ReplyLost]);
    stage.vary(json!({ "timeouts": { "create": "1s" } }))?;
    stage
        .apply()
        .fails_with("Waited 1s for OpenShift to be installed")?
        .and_says("lab-control-plane-0 is installing")?;
    stage.vary(json!({ "timeouts": timeouts() }))?;

    let resumed = stage.apply_until("the cluster lab is installing")?;
    let logins = assisted.logins();
    let mut faults =
        [Fault::Refused(503), Fault::RequestLost, Fault::Refused(429), Fault::Misreported(502)].into_iter();
    proxy.inflict(move |_| faults.next());
    assisted.let_pass(Duration::from_secs(16 * 60));
    wait_until("a new access token", LONG, || {
        ensure!(assisted.logins() == logins + 1 && proxy.inflicted().len() == 4, "{:?}", proxy.inflicted());
        Ok(())
    })?;
    assisted.arrange(Mishap::Degraded);
    assisted.hold_at(None);
    resumed
        .finish(LONG)?
        .succeeds()?
        .and_says("1 added, 0 changed, 0 destroyed")?
        .and_says("installed but degraded")?;

    // Replacing the resource that only waits costs the cluster nothing either.
    stage.run(&["apply", "-auto-approve", "-replace", INSTALLATION]).succeeds()?;
    assert_eq!((stage.installations(), stage.machines()?), (1, machines));
    stage.destroy_all().map(drop)
}

#[test]
fn a_failed_installation_is_explained_and_rebuilt_from_a_saved_plan_and_a_running_one_is_destroyed() -> Result<()> {
    let stage = Stage::new(Cli::Tofu, json!({ "topology": "single-node" }))?;
    let assisted = &stage.site.assisted;

    assisted.arrange(Mishap::InstallationFails);
    let failed = stage.apply().fails_with("The installation of lab failed")?.and_says("No space left on device")?;
    failed.and_says("Recent events")?.and_says("from installing to error")?.and_says("use -replace")?;

    assisted.hold_at(Some("installing"));
    stage
        .run(&["apply", "-auto-approve", "-replace", CLUSTER, "-target", "slipway_openshift_infra_env.this"])
        .succeeds()?;
    stage.run(&["plan", "-out=later", r#"-replace=slipway_kubevirt_vm.node["lab-control-plane-0"]"#]).succeeds()?;
    // By then every URL that was signed so far has expired.
    assisted.let_pass(Duration::from_secs(5 * 3600));
    let applying = stage.spawn(&["apply", "later"])?;
    wait_until("the installation", LONG, || {
        ensure!(stage.cluster()?["status"] == "installing");
        Ok(())
    })?;
    applying.interrupt()?;
    applying.finish(LONG)?.fails_with("Interrupted")?;

    assisted.take_writes();
    stage.destroy_all()?.and_says("The installation of lab will be cancelled")?;
    assert_eq!(assisted.take_writes()[0], "POST clusters/{}/actions/cancel");
    Ok(())
}

#[test]
fn replacing_an_installed_cluster_rebuilds_its_machines() -> Result<()> {
    let stage = Stage::new(Cli::Terraform, json!({ "topology": "single-node" }))?;
    stage.apply().succeeds()?;
    let (first, machines) = (stage.output("kubernetes")?["id"].take(), stage.machines()?);
    assert_eq!(first, stage.cluster()?["id"]);

    // Without a refresh, the state still says that the installation has not begun.
    stage.vary(json!({ "openshift_version": "4.18" }))?;
    let unrefreshed = stage.run(&["apply", "-auto-approve", "-refresh=false"]).succeeds()?;
    unrefreshed.and_says("0 added, 1 changed, 0 destroyed")?.and_says("The change of version has no effect on lab")?;

    stage.run(&["apply", "-auto-approve", "-replace", CLUSTER]).succeeds()?;
    assert_eq!(stage.cluster()?["openshift_version"], "4.18.21");
    assert_ne!(stage.output("kubernetes")?["id"], first);
    assert!(stage.machines()?.iter().all(|uid| !machines.contains(uid)));
    stage.destroy_all().map(drop)
}
