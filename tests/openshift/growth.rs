//! What happens to a cluster after its installation: changes, new workers, import, and being forgotten.

use std::fs;

use anyhow::Result;
use serde_json::json;
use slipway_lab::{Cli, Workspace};
use slipway_stand_ins::{AssistedService, Mishap};

use crate::stage::{PROVIDER, Stage, hosts};

/// Fails unless the worker is a node, and both of its certificate requests were approved by the provider.
fn assert_joined(stage: &Stage, worker: &str, approvals: usize) -> Result<()> {
    let kubectl = |args: &[&str]| stage.site.api.kubectl(args);
    assert_eq!(kubectl(&["get", "node", worker, "-o=jsonpath={.status.conditions[0].status}"])?.trim(), "True");
    let reasons = kubectl(&["get", "csr", "-o=jsonpath={.items[*].status.conditions[*].reason}"])?;
    assert_eq!(reasons.split_whitespace().collect::<Vec<_>>(), vec!["Slipway"; approvals]);
    assert!(hosts(&stage.cluster()?).contains(&format!("{worker} worker /dev/vda added-to-existing-cluster")));
    Ok(())
}

#[test]
fn a_cluster_that_is_forgotten_after_one_apply_stays_and_takes_a_worker() -> Result<()> {
    let stage = Stage::new(Cli::Tofu, json!({ "output_directory": "auth" }))?;
    stage.apply().succeeds()?;
    let (machines, kubeconfig) = (stage.machines()?, stage.output_text("kubeconfig")?);

    stage.site.assisted.forget(true);
    stage.plan_detailed().succeeds()?.and_says("The Assisted Installer does not know the cluster lab")?;
    stage.site.assisted.take_writes();
    stage.vary(json!({ "openshift_version": "4.18", "pull_secret_version": "2" }))?;
    fs::remove_dir_all(stage.dir().join("auth"))?;
    let changed = stage.apply().succeeds()?.and_says("0 added, 3 changed, 0 destroyed")?;
    changed
        .and_says("The change of pull_secret_wo_version, version has no effect on lab")?
        .and_says("Only kubeconfig and")?;
    assert_eq!(stage.site.assisted.take_writes(), [""; 0]);
    assert_eq!(fs::read_to_string(stage.dir().join("auth/kubeconfig"))?, kubeconfig);

    stage.vary(json!({ "workers": 1 }))?;
    stage.apply().succeeds()?.and_says("1 added, 2 changed, 0 destroyed")?;
    assert_joined(&stage, "lab-worker-0", 2)?;
    assert_eq!(stage.cluster()?["imported"], true);
    stage.assert_empty_plan()?;

    // This time the infra-env outlives its cluster.
    stage.site.assisted.forget(false);
    stage.vary(json!({ "workers": 2 }))?;
    stage.site.assisted.arrange(Mishap::InstallationFails);
    stage.apply().fails_with("Could not add lab-worker-1")?.and_says("Boot it from the ISO again")?;
    stage.run(&["apply", "-auto-approve", r#"-replace=slipway_kubevirt_vm.node["lab-worker-1"]"#]).succeeds()?;
    assert_joined(&stage, "lab-worker-1", 4)?;
    let now = stage.machines()?;
    assert!(machines.iter().all(|uid| now.contains(uid)));
    stage.destroy_all().map(drop)
}

#[test]
fn an_installed_cluster_ignores_a_new_pull_secret_takes_a_worker_and_is_imported() -> Result<()> {
    let stage = Stage::new(Cli::Terraform, json!({}))?;
    stage.apply().succeeds()?;
    stage.site.assisted.take_writes();

    stage.vary(
        json!({ "pull_secret": AssistedService::pull_secret("rotated"), "pull_secret_version": "2", "workers": 1 }),
    )?;
    let grown = stage.apply().succeeds()?.and_says("1 added, 3 changed, 0 destroyed")?;
    grown.and_says("The change of pull_secret_wo_version has no effect on lab")?;
    assert_joined(&stage, "lab-worker-0", 2)?;
    let opening = [
        "POST clusters/{}/actions/allow-add-hosts",
        "PATCH clusters/{} api_vip_dns_name",
        "PATCH infra-envs/{} pull_secret,static_network_config",
        "POST infra-envs/{}/hosts/{}/actions/install",
    ];
    assert_eq!(stage.site.assisted.take_writes(), opening);
    stage.assert_empty_plan()?;

    is_imported(&stage)?;

    stage.vary(json!({ "workers": 0 }))?;
    stage.apply().succeeds()?.and_says("lab-worker-0 stays a node of the cluster")?;
    assert_eq!(hosts(&stage.cluster()?).len(), 3);
    stage.destroy_all().map(drop)
}

/// Imports all three into another state, and uses the ephemeral credentials there.
fn is_imported(stage: &Stage) -> Result<()> {
    let mut colleague = Workspace::new(Cli::Tofu, PROVIDER)?;
    stage.site.assisted.configure(&mut colleague);
    let (cluster, infra_env) = (stage.cluster()?["id"].take(), stage.site.assisted.infra_envs()[0]["id"].take());
    let node = |index: u8, role: &str, number: u8| {
        let mac = |network: &str| format!(r#"provider::slipway::mac_address("default/lab-{role}-{index}/{network}")"#);
        let machines =
            format!(r#"addresses = ["10.10.10.{}/24"], gateway = "10.10.10.1", metric = 200"#, number + index);
        (
            format!(
                r#"{{ interfaces = [{{ name = "enp1s0", mac = {} }}, {{ name = "enp2s0", mac = {}, {machines} }}] }}"#,
                mac("pod"),
                mac("machines")
            ),
            format!(r#"lab-{role}-{index} = {{ role = "{role}", mac = {} }}"#, mac("machines")),
        )
    };
    let nodes = [
        node(0, "control-plane", 10),
        node(1, "control-plane", 10),
        node(2, "control-plane", 10),
        node(0, "worker", 20),
    ];
    let (networks, hosts): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
    let secret = json!(AssistedService::pull_secret("rotated"));
    colleague.write(&format!(
        r#"
        import {{
          to = slipway_openshift_assisted_cluster.it
          id = {cluster}
        }}
        import {{
          to = slipway_openshift_infra_env.it
          id = {infra_env}
        }}
        import {{
          to = slipway_openshift_installation.it
          id = {cluster}
        }}
        resource "slipway_openshift_assisted_cluster" "it" {{
          name             = "lab"
          base_domain      = "example.com"
          version          = "4.20"
          topology         = "compact"
          pull_secret_wo   = {secret}
          api_vips         = ["10.10.10.2"]
          ingress_vips     = ["10.10.10.3"]
          cluster_networks = [{{ cidr = "10.132.0.0/14" }}]
          service_networks = ["172.31.0.0/16"]
        }}
        resource "slipway_openshift_infra_env" "it" {{
          name           = "lab"
          cluster        = slipway_openshift_assisted_cluster.it.reference
          pull_secret_wo = {secret}
          static_network = [{}]
        }}
        resource "slipway_openshift_installation" "it" {{
          cluster = slipway_openshift_assisted_cluster.it.reference
          hosts   = {{ {} }}
        }}
        ephemeral "slipway_openshift_credentials" "it" {{
          cluster_id = {cluster}
          lifecycle {{
            postcondition {{
              condition = (
                self.kubeconfig == slipway_openshift_installation.it.kubeconfig &&
                self.kubeadmin_password == slipway_openshift_installation.it.kubeadmin_password &&
                strcontains(self.client_key, "PRIVATE KEY")
              )
              error_message = "The credentials differ."
            }}
          }}
        }}
        resource "slipway_service_account_token" "it" {{
          kubernetes = slipway_openshift_installation.it.kubernetes
          name       = "imported"
          validity   = "1h"
        }}
        output "kubeconfig" {{
          value     = slipway_openshift_installation.it.kubeconfig
          sensitive = true
        }}"#,
        networks.join(", "),
        hosts.join(", ")
    ))?;
    colleague.apply().succeeds()?.and_says("3 imported, 1 added, 1 changed, 0 destroyed")?.and_says("Open complete")?;
    colleague.assert_empty_plan()?;
    assert_eq!(colleague.output("kubeconfig")?, stage.output("kubeconfig")?);
    assert_eq!(stage.site.assisted.take_writes(), [""; 0]);
    colleague.run(&["destroy", "-auto-approve", "-target=slipway_service_account_token.it"]).succeeds().map(drop)
}
