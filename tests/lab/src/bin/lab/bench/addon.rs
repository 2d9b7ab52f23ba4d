//! Times Calico's operator and definitions as an add-on, beside kubectl and hashicorp/kubernetes.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use slipway_lab::{ApiServer, Cli, Workspace, hcl};

use super::table::{Figure, Limit, Row};
use super::{PEER, apply_watched, median, plan_memory, time};

const CALICO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/upstream/cni/calico/v3.32.1");

pub fn run(provider: &Path, rounds: NonZeroUsize) -> Result<Vec<Row>> {
    let files = ["operator-crds.yaml", "tigera-operator.yaml"].map(|name| format!("{CALICO}/{name}"));
    if !Path::new(CALICO).exists() {
        eprintln!("SKIP (no ../shared/upstream) Calico's operator and definitions as an add-on");
        return Ok(Vec::new());
    }
    eprintln!("Calico's operator and definitions, on a fresh API server each time: medians of {rounds}");
    let (mut apply_peak, mut plan_peak) = (0, 0);
    let (mut kubectl, mut apply, mut plan, mut state) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for _ in 0..rounds.get() {
        let api = ApiServer::start()?;
        kubectl.push(time(|| api.kubectl(&["apply", "--server-side", "-f", &files[0], "-f", &files[1]]))?);
        drop(api);

        let (api, workspace) = (ApiServer::start()?, Workspace::new(Cli::Tofu, provider)?);
        workspace.write_file("kubeconfig", api.kubeconfig())?;
        workspace.write(&format!(
            r#"resource "slipway_addon" "calico" {{
                 kubernetes = {{ config_path = "kubeconfig" }}
                 name       = "calico"
                 manifests  = {}
                 wait       = false
               }}"#,
            hcl(json!([{ "url": format!("file://{}", files[0]) }, { "url": format!("file://{}", files[1]) }]))
        ))?;
        apply.push(time(|| apply_watched(&workspace, &mut apply_peak))?);
        plan.push(time(|| workspace.assert_empty_plan())?);
        plan_peak = plan_memory(&workspace)?.max(plan_peak);
        state = fs::metadata(workspace.dir().join("terraform.tfstate"))?.len();
    }
    let (peer_plan, peer_state) = time_peer(&files, rounds)?;

    Ok(vec![
        Row {
            measure: "Applying Calico's operator and definitions",
            ours: Figure::Time(median(apply)),
            beside: ("kubectl", Figure::Time(median(kubectl))),
            limit: Limit::TimesAsLong(1.5),
            memory: Some(apply_peak),
        },
        Row {
            measure: "A plan of those",
            ours: Figure::Time(median(plan)),
            beside: (PEER, Figure::Time(median(peer_plan))),
            limit: Limit::TimesAsFast(20.0),
            memory: Some(plan_peak),
        },
        Row {
            measure: "Their state",
            ours: Figure::Bytes(state),
            beside: (PEER, Figure::Bytes(peer_state)),
            limit: Limit::Bytes(50_000),
            memory: None,
        },
    ])
}

/// The times of the peer's plans, and the size of its state.
fn time_peer(files: &[String; 2], rounds: NonZeroUsize) -> Result<(Vec<Duration>, u64)> {
    let api = ApiServer::start()?;
    let workspace = Workspace::peer(Cli::Tofu, &api.kubeconfig())?;
    // It applies all objects at once, so the namespace has to come by other means. It refuses a manifest's status.
    api.kubectl(&["create", "namespace", "tigera-operator"])?;
    let configuration = format!(
        r#"locals {{
             documents = flatten([for path in {} : split("\n---\n", file(path))])
             objects   = [for text in local.documents : yamldecode(text) if strcontains(text, "apiVersion:")]
           }}
           resource "kubernetes_manifest" "calico" {{
             for_each = {{ for it in local.objects : "${{it.kind}}/${{it.metadata.name}}" => it if it.kind != "Namespace" }}
             manifest = {{ for name, value in each.value : name => value if name != "status" }}
           }}"#,
        hcl(json!(files))
    );
    workspace.write_file("main.tf", configuration)?;
    let applied = workspace.apply();
    if applied.code != Some(0) {
        applied.fails_with("inconsistent result")?;
        eprintln!("  {PEER} ends its apply with \"inconsistent result\"; its plans are timed all the same.");
    }
    let plans = (0..rounds.get()).map(|_| time(|| workspace.plan().succeeds())).collect::<Result<_>>()?;
    Ok((plans, fs::metadata(workspace.dir().join("terraform.tfstate"))?.len()))
}
