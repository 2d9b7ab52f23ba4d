//! What the provider costs before it does anything, beside hashicorp/kubernetes.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use slipway_lab::{Cli, Run, Workspace, idle_provider_memory, peak_provider_memory, peer_provider};
use tempfile::TempDir;

use super::table::{Figure, Limit, Row};
use super::{PEER, median, time};

const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../release/package.sh");
const RUNS: usize = 11;

const OURS: &str = r#"resource "slipway_addon" "it" {
  name      = "note"
  manifests = [{ content = "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}" }]
}"#;
const THEIRS: &str = r#"resource "kubernetes_config_map_v1" "it" {
  metadata { name = "note" }
}"#;

pub fn run(provider: &Path) -> Result<Vec<Row>> {
    eprintln!("Start-up: medians of {RUNS}");
    let (ours, theirs) = (Workspace::new(Cli::Tofu, provider)?, Workspace::peer(Cli::Tofu, "")?);
    ours.write(OURS)?;
    theirs.write_file("main.tf", THEIRS)?;
    let runs = (0..RUNS).map(|_| Ok((time(|| ours.validate().succeeds())?, time(|| theirs.validate().succeeds())?)));
    let (our_times, their_times) = runs.collect::<Result<(Vec<_>, Vec<_>)>>()?;
    // A provider that lives so briefly can pass unseen.
    let memory = (0..RUNS).filter_map(|_| peak_provider_memory(ours.command(&["validate"])).ok()).max();

    let (peer, zips) = (peer_provider()?, TempDir::new()?);
    let built = provider.parent().context("the provider has no directory")?;
    let (our_zip, their_zip) = (Command::new(PACKAGE).arg(built).arg(zips.path()).run()?, zips.path().join("peer.zip"));
    Command::new("zip").args(["-9", "-j"]).arg(&their_zip).arg(&peer).run()?;

    Ok(vec![
        Row {
            measure: "Validating one resource",
            ours: Figure::Time(median(our_times)),
            beside: (PEER, Figure::Time(median(their_times))),
            limit: Limit::TimesAsFast(4.0),
            memory,
        },
        Row {
            measure: "The idle provider",
            ours: Figure::Bytes(idle_provider_memory(provider)?),
            beside: (PEER, Figure::Bytes(idle_provider_memory(&peer)?)),
            limit: Limit::Bytes(30_000_000),
            memory: None,
        },
        Row {
            measure: "The zip",
            ours: Figure::Bytes(fs::metadata(our_zip)?.len()),
            beside: (PEER, Figure::Bytes(fs::metadata(their_zip)?.len())),
            limit: Limit::Bytes(20_000_000),
            memory: None,
        },
    ])
}
