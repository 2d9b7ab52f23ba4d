//! Times KubeVirt VMs beside hashicorp/kubernetes, on an API server that has upstream's definition and no controller.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use slipway_lab::{ApiServer, Cli, Workspace, peak_provider_memory};

use super::{median, time};

const DEFINITION: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/upstream/openshift/crds/kubevirt.io_virtualmachines.yaml");

const OURS: &str = r##"resource "slipway_kubevirt_vm" "it" {
  count        = COUNT
  name         = "vm-${count.index}"
  run_strategy = "Halted"
  cpu          = { cores = 2 }
  memory       = "4Gi"
  disks        = [{ name = "os", image = "registry.test/os:1" }]
  cloud_init   = { user_data = "#cloud-config\n" }
  wait         = false
}"##;

/// The same VirtualMachine as [`OURS`] gives.
const THEIRS: &str = r##"resource "kubernetes_manifest" "it" {
  count = 100
  manifest = {
    apiVersion = "kubevirt.io/v1"
    kind       = "VirtualMachine"
    metadata   = { name = "vm-${count.index}", namespace = "default" }
    spec = {
      runStrategy = "Halted"
      template = { spec = {
        domain = {
          cpu    = { sockets = 1, cores = 2, threads = 1 }
          memory = { guest = "4Gi" }
          devices = {
            disks      = [{ name = "os", disk = { bus = "virtio" } }, { name = "cloud-init", disk = { bus = "virtio" } }]
            interfaces = [{ name = "default", masquerade = {} }]
          }
        }
        networks = [{ name = "default", pod = {} }]
        volumes = [
          { name = "os", containerDisk = { image = "registry.test/os:1" } },
          { name = "cloud-init", cloudInitNoCloud = { userData = "#cloud-config\n" } },
        ]
      } }
    }
  }
}"##;

/// Whether the provider is within every limit.
pub fn run(provider: &Path, rounds: NonZeroUsize) -> Result<bool> {
    if !Path::new(DEFINITION).exists() {
        println!("\nSKIP (no ../shared/upstream) KubeVirt VMs");
        return Ok(true);
    }
    println!("\nKubeVirt VMs, on a fresh API server each time; medians of {rounds}, and one run of the peer\n");
    let (mut create, mut plan) = (Vec::new(), Vec::new());
    for _ in 0..rounds.get() {
        let (_api, workspace) = ours(provider, 100)?;
        create.push(time(|| workspace.apply().succeeds())?);
        plan.push(time(|| workspace.assert_empty_plan())?);
    }
    let (large_plan, memory) = time_a_thousand(provider, rounds)?;

    let api = cluster()?;
    let peer = Workspace::peer(Cli::Tofu, &api.kubeconfig())?;
    peer.write_file("main.tf", THEIRS)?;
    let (peer_create, peer_plan) = (time(|| peer.apply().succeeds())?, time(|| peer.assert_empty_plan())?);

    let [create, plan, large_plan, peer_create, peer_plan] =
        [median(create), median(plan), large_plan, peer_create, peer_plan].map(|time| time.as_secs_f64());
    for (what, ours, theirs, limit) in
        [("Creating 100", create, peer_create, 20), ("A plan of 100", plan, peer_plan, 50)]
    {
        let ratio = theirs / ours;
        println!(
            "{what:<28}{ours:>7.2} s   hashicorp/kubernetes {theirs:.2} s   {ratio:.0} times as fast, at least {limit}"
        );
    }
    println!("{:<28}{large_plan:>7.2} s   {:.1} times as long as 100, limit 12", "A plan of 1,000", large_plan / plan);
    println!("{:<28}{:>7} MB  limit 100 MB", "The provider during it", memory / 1_000_000);
    Ok(20.0 * create <= peer_create && 50.0 * plan <= peer_plan && large_plan <= 12.0 * plan && memory < 100_000_000)
}

/// The time of a plan, and the provider's peak memory during one.
fn time_a_thousand(provider: &Path, rounds: NonZeroUsize) -> Result<(Duration, u64)> {
    let (_api, workspace) = ours(provider, 1000)?;
    workspace.apply().succeeds()?;
    let plans = (0..rounds.get()).map(|_| time(|| workspace.assert_empty_plan())).collect::<Result<_>>()?;
    Ok((median(plans), peak_provider_memory(workspace.command(&["plan"]))?))
}

fn ours(provider: &Path, count: usize) -> Result<(ApiServer, Workspace)> {
    let (api, mut workspace) = (cluster()?, Workspace::new(Cli::Tofu, provider)?);
    workspace.env("KUBE_CONFIG_PATH", "kubeconfig").write_file("kubeconfig", api.kubeconfig())?;
    workspace.write(&OURS.replace("COUNT", &count.to_string()))?;
    Ok((api, workspace))
}

fn cluster() -> Result<ApiServer> {
    let api = ApiServer::start()?;
    api.apply(&fs::read_to_string(DEFINITION)?)?;
    api.kubectl(&["wait", "--for=condition=Established", "crd", "--all"])?;
    // The server builds a kind's handlers at the first request, which is not either provider's work.
    api.kubectl(&["get", "virtualmachines"])?;
    Ok(api)
}
