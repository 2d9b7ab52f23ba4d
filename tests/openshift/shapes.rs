//! The module's three shapes, side by side in one namespace.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use slipway_lab::{Cli, Moto, Secrets, Workspace};
use slipway_stand_ins::{AssistedService, OpenShiftSite};

use crate::stage::{PROVIDER, hosts, timeouts};

/// The Service's ports, and the VMs that it selects.
fn reach(site: &OpenShiftSite, service: &str) -> Result<String> {
    let spec: Value =
        serde_json::from_str(&site.api.kubectl(&["get", "service", service, "--output=jsonpath={.spec}"])?)?;
    let labels = spec["selector"].as_object().context("no selector")?;
    let selector: Vec<_> =
        labels.iter().map(|(name, value)| format!("{name}={}", value.as_str().unwrap_or(""))).collect();
    let vms = site.api.kubectl(&[
        "get",
        "virtualmachineinstances",
        "-l",
        &selector.join(","),
        "-o=jsonpath={.items[*].metadata.name}",
    ])?;
    let ports: Vec<_> = spec["ports"].as_array().into_iter().flatten().map(|port| port["port"].to_string()).collect();
    Ok(format!("{} to {}", ports.join(" "), vms.trim()))
}

fn assert_points_at(site: &OpenShiftSite, name: &str, service: &str) -> Result<()> {
    let address = site.api.kubectl(&["get", "service", service, "-o=jsonpath={.status.loadBalancer.ingress[0].ip}"])?;
    let records = site.records()?;
    assert!(records.contains(&format!("{name}.example.com A 30 {}", address.trim())), "{records:?}");
    Ok(())
}

#[test]
fn each_shape_takes_one_apply_and_one_destroy_and_none_mixes_with_another() -> Result<()> {
    let moto = Moto::start()?;
    let site = OpenShiftSite::start(&moto.url())?;
    let workspace = |cli, mut variables: Value| {
        variables["timeouts"] = timeouts();
        site.workspace(cli, PROVIDER, variables)
    };
    let mut single =
        workspace(Cli::Tofu, json!({ "name": "one", "topology": "single-node", "output_directory": "~/auth" }))?;
    // The service would choose the smaller disk.
    let compact = json!({ "name": "three", "operators": ["odf"], "control_plane_size": { "data_disks": ["100Gi"] } });
    let compact = workspace(Cli::Terraform, compact)?;
    let full =
        workspace(Cli::Tofu, json!({ "name": "five", "topology": "full", "workers": 2, "openshift_version": "4.18" }))?;

    let log = single.log_at("TRACE");
    let applied = single.apply().succeeds()?;
    compact.apply().succeeds()?;
    full.apply().succeeds()?;
    [&single, &compact, &full].into_iter().try_for_each(Workspace::assert_empty_plan)?;

    let cluster = |name: &str| site.assisted.clusters().into_iter().find(|it| it["name"] == name).unwrap_or_default();
    let installed = |name: &str, role: &str| format!("{name} {role} /dev/vda installed");
    let masters =
        |name: &str| [0, 1, 2].map(|index| installed(&format!("{name}-control-plane-{index}"), "master")).to_vec();
    assert_eq!(hosts(&cluster("one")), masters("one")[..1]);
    assert_eq!(hosts(&cluster("three")), masters("three"));
    let workers = vec![installed("five-worker-0", "worker"), installed("five-worker-1", "worker")];
    assert_eq!(hosts(&cluster("five")), [masters("five"), workers].concat());
    assert_eq!([cluster("three"), cluster("five")].map(|it| it["schedulable_masters"] == true), [true, false]);
    assert_eq!(full.output_text("openshift_version")?, "4.18.21");
    assert!(site.assisted.infra_envs().iter().any(|it| it["name"] == "five" && it["openshift_version"] == "4.18"));

    assert_eq!(reach(&site, "one-control-plane")?, "6443 443 80 to one-control-plane-0");
    assert_eq!(reach(&site, "five-worker")?, "443 80 to five-worker-0 five-worker-1");
    for (name, ports) in [("three", "6443 443 80"), ("five", "6443")] {
        let vms = [0, 1, 2].map(|index| format!("{name}-control-plane-{index}")).join(" ");
        assert_eq!(reach(&site, &format!("{name}-control-plane"))?, format!("{ports} to {vms}"));
        assert_points_at(&site, &format!("api.{name}"), &format!("{name}-control-plane"))?;
    }
    assert_points_at(&site, "*.apps.three", "three-control-plane")?;
    assert_points_at(&site, "*.apps.five", "five-worker")?;

    keeps_its_files(&site, &single)?;
    let mut secrets = Secrets::default();
    secrets.add("the pull secret", OpenShiftSite::REGISTRY_PASSWORD);
    secrets.add("the offline token", AssistedService::OFFLINE_TOKEN);
    secrets.add("an access token", "stand-in-access-token");
    secrets.add("the ISO's URL", "assisted-images/bytoken");
    secrets.assert_absent("the state", &single.state()?.to_string())?;
    secrets.add("the password", &single.output_text("kubeadmin_password")?);
    secrets.assert_absent("the output", &applied.text())?;
    secrets.assert_absent("the log", &fs::read_to_string(log)?)?;

    let others = |site: &OpenShiftSite| {
        Ok::<_, anyhow::Error>(site.objects()?.into_iter().filter(|it| !it.contains("/three-")).count())
    };
    let before = others(&site)?;
    compact.destroy().succeeds()?;
    assert_eq!((site.objects()?.len(), site.assisted.clusters().len()), (before, 2));
    single.destroy().succeeds()?;
    full.destroy().succeeds()?;
    site.assert_clean()
}

fn keeps_its_files(site: &OpenShiftSite, single: &Workspace) -> Result<()> {
    let directory = single.home().join("auth");
    let mode = |name: &str| Ok::<_, anyhow::Error>(fs::metadata(directory.join(name))?.permissions().mode() & 0o777);
    let mut names: Vec<_> =
        fs::read_dir(&directory)?.flatten().map(|entry| entry.file_name().display().to_string()).collect();
    names.sort();
    let expected = "bootstrap.ign install-config.yaml kubeadmin-password kubeconfig kubeconfig-noingress master.ign \
        metadata.json worker.ign";
    assert_eq!(names.join(" "), expected);
    assert!(names.iter().all(|name| mode(name).ok() == Some(0o600)) && mode("")? == 0o700);

    let (kubeconfig, path) = (single.output_text("kubeconfig")?, directory.join("kubeconfig"));
    assert_ne!(kubeconfig, fs::read_to_string(directory.join("kubeconfig-noingress"))?);
    assert_eq!(single.output_text("console_url")?, "https://console-openshift-console.apps.one.example.com");
    assert!(site.api.kubectl(&["--kubeconfig", &path.to_string_lossy(), "auth", "whoami"])?.contains("system:admin"));

    fs::write(&path, "edited")?;
    fs::remove_file(directory.join("worker.ign"))?;
    let mended = single.apply().succeeds()?.and_says("0 added, 1 changed, 0 destroyed")?;
    mended.and_says("~/auth/kubeconfig was changed")?.and_says("~/auth/worker.ign is missing")?;
    assert_eq!((fs::read_to_string(path)?, mode("worker.ign")?), (kubeconfig, 0o600));
    Ok(())
}
