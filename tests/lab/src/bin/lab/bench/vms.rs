//! Times KubeVirt VMs beside hashicorp/kubernetes, on an API server that has upstream's definition and no controller.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use slipway_lab::{ApiServer, Cli, Workspace};

use super::table::{Figure, Limit, Row};
use super::{PEER, apply_watched, median, plan_memory, time};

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

pub fn run(provider: &Path, rounds: NonZeroUsize) -> Result<Vec<Row>> {
    if !Path::new(DEFINITION).exists() {
        eprintln!("SKIP (no ../shared/upstream) KubeVirt VMs");
        return Ok(Vec::new());
    }
    eprintln!("KubeVirt VMs, on a fresh API server each time: medians of {rounds}, and one run of the peer");
    let (mut create, mut plan, mut create_peak, mut plan_peak) = (Vec::new(), Vec::new(), 0, 0);
    for _ in 0..rounds.get() {
        let (_api, workspace) = ours(provider, 100)?;
        create.push(time(|| apply_watched(&workspace, &mut create_peak))?);
        plan.push(time(|| workspace.assert_empty_plan())?);
        plan_peak = plan_memory(&workspace)?.max(plan_peak);
    }
    let (large_plan, memory) = time_a_thousand(provider, rounds)?;

    let api = cluster()?;
    let peer = Workspace::peer(Cli::Tofu, &api.kubeconfig())?;
    peer.write_file("main.tf", THEIRS)?;
    let (peer_create, peer_plan) = (time(|| peer.apply().succeeds())?, time(|| peer.assert_empty_plan())?);

    let plan = Figure::Time(median(plan));
    Ok(vec![
        Row {
            measure: "Creating 100 VMs",
            ours: Figure::Time(median(create)),
            beside: (PEER, Figure::Time(peer_create)),
            limit: Limit::TimesAsFast(20.0),
            memory: Some(create_peak),
        },
        Row {
            measure: "A plan of 100 VMs",
            ours: plan,
            beside: (PEER, Figure::Time(peer_plan)),
            limit: Limit::TimesAsFast(50.0),
            memory: Some(plan_peak),
        },
        Row {
            measure: "A plan of 1,000 VMs",
            ours: Figure::Time(large_plan),
            beside: ("100 VMs", plan),
            limit: Limit::TimesAsLong(12.0),
            memory: Some(memory),
        },
        Row {
            measure: "The provider during it",
            ours: Figure::Bytes(memory),
            beside: ("100 VMs", Figure::Bytes(plan_peak)),
            limit: Limit::Bytes(100_000_000),
            memory: None,
        },
    ])
}

/// The time of a plan, and the provider's peak memory during one.
fn time_a_thousand(provider: &Path, rounds: NonZeroUsize) -> Result<(Duration, u64)> {
    let (_api, workspace) = ours(provider, 1000)?;
    workspace.apply().succeeds()?;
    let plans = (0..rounds.get()).map(|_| time(|| workspace.assert_empty_plan())).collect::<Result<_>>()?;
    Ok((median(plans), plan_memory(&workspace)?))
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
