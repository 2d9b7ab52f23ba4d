//! What `make dist` wrote, installed and used as by somebody who has nothing else. `make test-dist` runs these.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use slipway_lab::{
    Cli, Host, HostOptions, Lab, Run, Settings, Workspace, cloud_image, hcl, virtualization, wait_until,
};
use tempfile::TempDir;

use crate::{
    cni,
    scene::{LONG, Scene, assert_reset},
};

const NAME: &str = "terraform-provider-slipway";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn released(suffix: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("dist/{NAME}_{VERSION}_{suffix}"))
}

fn zip() -> PathBuf {
    released("linux_amd64.zip")
}

/// A working directory whose only source of providers is a mirror that holds the zip.
fn mirrored(lab: &Lab, cli: Cli) -> Result<Workspace> {
    let mut workspace = lab.workspace(cli, lab.dir().join("no-provider/here"))?;
    let (mirror, settings) = (workspace.home().join("mirror"), workspace.home().join("mirror.tfrc"));
    for registry in ["registry.opentofu.org", "registry.terraform.io"] {
        let directory = mirror.join(registry).join("slipway/slipway");
        fs::create_dir_all(&directory)?;
        fs::copy(zip(), directory.join(zip().file_name().context("no file name")?))?;
    }
    let path = hcl(mirror.to_string_lossy());
    fs::write(&settings, format!("provider_installation {{\n  filesystem_mirror {{\n    path = {path}\n  }}\n}}\n"))?;
    workspace.env("TF_CLI_CONFIG_FILE", settings);
    Ok(workspace)
}

/// Writes a lock file, and then installs by it as a fresh checkout would.
fn init(workspace: &Workspace) -> Result<()> {
    workspace.run(&["init"]).succeeds()?.and_says(&format!("Installed slipway/slipway v{VERSION}"))?;
    let lock = fs::read_to_string(workspace.dir().join(".terraform.lock.hcl"))?;
    assert!(lock.contains(VERSION) && lock.contains("\"h1:"), "{lock}");
    fs::remove_dir_all(workspace.dir().join(".terraform"))?;
    workspace.run(&["init", "-lockfile=readonly"]).succeeds()?.and_says("dependency lock file").map(drop)
}

#[test]
#[ignore = "needs make dist"]
fn the_files_are_those_that_the_registries_require_and_a_key_signs_them() -> Result<()> {
    let listing = Command::new("unzip").arg("-Z1").arg(zip()).run()?;
    assert_eq!(listing, format!("LICENSE\nLICENSE.LGPL-2.1\nNOTICE\nslipway-libvirt\n{NAME}_v{VERSION}"));
    let manifest: Value = serde_json::from_slice(&fs::read(released("manifest.json"))?)?;
    assert_eq!(manifest, json!({ "version": 1, "metadata": { "protocol_versions": ["6.0"] } }));
    let mut check = Command::new("sha256sum");
    let checked = check.arg("--check").arg(released("SHA256SUMS")).current_dir(zip().with_file_name("")).run()?;
    assert_eq!(checked, format!("{NAME}_{VERSION}_linux_amd64.zip: OK\n{NAME}_{VERSION}_manifest.json: OK"));

    // The lab ends the agent that gpg starts.
    let (lab, copy) = (Lab::new()?, TempDir::new()?);
    let gpg = |program: &str| {
        let mut command = lab.command(program);
        command.env("GNUPGHOME", lab.dir()).env("GPG_PASSPHRASE", "open sesame").current_dir(copy.path());
        command
    };
    let unattended = ["--batch", "--pinentry-mode", "loopback", "--passphrase", "open sesame"];
    gpg("gpg").args(unattended).args(["--quick-generate-key", "owner@example.com", "rsa2048", "sign"]).run()?;
    fs::copy(zip(), copy.path().join(zip().file_name().context("no file name")?))?;
    let seal = concat!(env!("CARGO_MANIFEST_DIR"), "/release/seal.sh");
    gpg(seal).args([".", "owner@example.com"]).run()?;

    let signature = copy.path().join(format!("{NAME}_{VERSION}_SHA256SUMS.sig"));
    assert!(!fs::read(&signature)?.starts_with(b"-----"), "the signature is armoured");
    gpg("gpg").arg("--verify").arg(&signature).arg(released("SHA256SUMS")).run()?;
    assert!(gpg(seal).args([".", "stranger@example.com"]).run().is_err());
    assert!(!signature.exists(), "a failed signing left the old signature");
    Ok(())
}

fn builds_a_cluster_with_a_cni(cli: Cli) -> Result<()> {
    let lab = Lab::new()?;
    let [control_plane, worker] = lab.hosts(&["cp-1", "worker-1"])?;
    let mut scene = Scene::new(lab.namespace(), mirrored(&lab, cli)?, Settings::container_hosts())?;
    scene.set("ssh", json!({ "user": Host::USER, "private_key": lab.key().private()? }))?;
    scene.nodes(&[&control_plane], &[&worker])?;
    cni::add_flannel(&mut scene, cni::STAND_IN, &[&control_plane, &worker])?;
    init(&scene)?;

    scene.converge()?.and_says("3 added")?;
    let kubectl = scene.kubectl()?;
    assert_eq!(kubectl.ready_nodes()?, ["cp-1", "worker-1"]);
    kubectl.check_pod_network("worker-1", "cp-1")?;
    scene.destroy().succeeds()?.and_says("3 destroyed")?;
    [&control_plane, &worker].into_iter().try_for_each(assert_reset)
}

#[test]
#[ignore = "needs make dist"]
fn opentofu_installs_the_zip_and_builds_a_cluster_with_a_cni() -> Result<()> {
    builds_a_cluster_with_a_cni(Cli::Tofu)
}

#[test]
#[ignore = "needs make dist"]
fn terraform_installs_the_zip_and_builds_a_cluster_with_a_cni() -> Result<()> {
    builds_a_cluster_with_a_cni(Cli::Terraform)
}

/// Stops when the guest has let the provider in: under emulation, the rest of a cluster takes minutes more.
#[test]
#[ignore = "needs make dist"]
fn the_packaged_companion_boots_a_vm() -> Result<()> {
    let lab = Lab::new()?;
    let hypervisor = lab.hypervisor()?;
    let mut workspace = mirrored(&lab, Cli::Terraform)?;
    let log = workspace.home().join("provider.log");
    workspace.env("TF_LOG_PROVIDER", "INFO").env("TF_LOG_PATH", &log);
    let mut scene = Scene::new(lab.namespace(), workspace, Settings::emulated_vms())?;
    scene.set("libvirt", json!({ "uri": hypervisor.uri(), "image": cloud_image()? }))?;
    scene.set("libvirt.virtualization", virtualization()?)?.set("control_plane.disk", "10Gi")?;
    init(&scene)?;

    let running = scene.spawn_apply()?;
    wait_until("a login on the VM", LONG, || {
        let log = fs::read_to_string(&log)?;
        ensure!(log.contains("s to reach it-cp-1 on SSH"), "{log}");
        Ok(())
    })?;
    assert_eq!(hypervisor.virsh(&["domstate", "it-cp-1"])?, "running");
    running.interrupt()?;
    running.finish(LONG)?.fails_with("Interrupted")?;
    scene.destroy().succeeds()?;
    assert_eq!(hypervisor.leftovers()?, [""; 0]);
    Ok(())
}

/// Applies and plans with a provider whose root holds only itself, a directory for its socket, the random devices and
/// these files of `/etc`. Its user has no name and no home. One host name is in `/etc/hosts`, and one in DNS.
fn resolves_names_in_a_root_with(etc: &[(&str, &str)]) -> Result<()> {
    let lab = Lab::new()?;
    let [host] = lab.hosts_with(&[HostOptions::new("host").without_kubernetes()])?;
    lab.command("dnsmasq")
        .args(["--conf-file=/dev/null", "--pid-file", "--no-resolv", "--no-hosts", "--local=/test/"])
        .arg(format!("--host-record=served.lab.test,{}", host.address()))
        .run()?;

    let root = lab.dir().join("root");
    Command::new("unzip").arg(zip()).arg(format!("{NAME}_v{VERSION}")).arg("-d").arg(&root).run()?;
    // The CLI, which is outside, has to find the socket under the same path.
    let alias = root.join(root.strip_prefix("/")?);
    for directory in [root.join("dev"), root.join("etc"), root.join("tmp"), alias.with_file_name("")] {
        fs::create_dir_all(directory)?;
    }
    symlink("/", alias)?;
    // In a static executable the getrandom crate cannot look up the system call's wrapper, and reads these.
    for (device, minor) in [("dev/random", "8"), ("dev/urandom", "9")] {
        Command::new("mknod").arg(root.join(device)).args(["c", "1", minor]).run()?;
    }
    let (hosts, resolver) = (format!("{} listed.lab.test", host.address()), format!("nameserver {}", Lab::GATEWAY));
    for (name, text) in etc.iter().chain(&[("hosts", hosts.as_str()), ("resolv.conf", resolver.as_str())]) {
        fs::write(root.join("etc").join(name), format!("{text}\n"))?;
    }
    Command::new("chown").args(["-hR", "4242"]).arg(&root).run()?;

    let wrapper = lab.dir().join("wrapper").join(NAME);
    fs::create_dir(wrapper.with_file_name(""))?;
    let enter = format!(r#"env -u HOME TMPDIR="$ROOT/tmp" chroot --userspec 4242:4242 "$ROOT" /{NAME}_v{VERSION}"#);
    fs::write(&wrapper, format!("#!/bin/sh\nexec {enter}\n"))?;
    fs::set_permissions(&wrapper, Permissions::from_mode(0o755))?;

    let mut workspace = lab.workspace(Cli::Tofu, wrapper)?;
    workspace.env("ROOT", &root).write(&format!(
        r#"provider "slipway" {{
             {}
           }}
           resource "slipway_node_file" "it" {{
             for_each = toset(["listed", "served"])
             host     = {{ address = "${{each.key}}.lab.test" }}
             path     = "/srv/${{each.key}}"
             content  = each.key
             timeouts = {{ create = "20s" }}
           }}"#,
        lab.ssh_hcl()
    ))?;
    workspace.apply().succeeds()?;
    assert_eq!(host.run("cat /srv/listed /srv/served && rm /srv/listed /srv/served")?, "listedserved");
    // A plan that could not find the host would warn, and be empty.
    workspace
        .plan_detailed()
        .exits_with(2)?
        .and_says(r#"it["listed"] will"#)?
        .and_says(r#"it["served"] will"#)
        .map(drop)
}

#[test]
#[ignore = "needs make dist"]
fn the_provider_resolves_names_in_an_empty_root() -> Result<()> {
    resolves_names_in_a_root_with(&[])
}

#[test]
#[ignore = "needs make dist"]
fn the_provider_asks_for_no_name_service_module() -> Result<()> {
    resolves_names_in_a_root_with(&[("nsswitch.conf", "passwd: systemd\nhosts: myhostname")])
}
