//! The progress file, for a resource that needs no server. `tests/acceptance/progress.rs` follows one on a machine.

use std::{fs, os::unix::fs::PermissionsExt};

use anyhow::Result;
use slipway_lab::Cli;

use crate::workspace::workspace;

const CERTIFICATE: &str = r#"
    resource "slipway_cluster_pki" "it" {}
    resource "slipway_client_certificate" "it" {
      ca_wo = slipway_cluster_pki.it.etcd_ca
      name  = "backup"
    }"#;

#[test]
fn each_step_is_appended_to_the_file_that_the_variable_names() -> Result<()> {
    for cli in Cli::BOTH {
        let mut workspace = workspace(cli)?;
        workspace.env("SLIPWAY_PROGRESS_FILE", "~/progress").write(CERTIFICATE)?;
        workspace.apply().succeeds()?;
        workspace.destroy().succeeds()?;

        let file = workspace.home().join("progress");
        let text = fs::read_to_string(&file)?;
        let steps: Vec<_> = text.lines().filter_map(|line| line.split_once("s slipway_")).map(|it| it.1).collect();
        let expected = [
            "cluster_pki: creating",
            "cluster_pki: done",
            "client_certificate backup: creating",
            "client_certificate backup: issuing a certificate for backup",
            "client_certificate backup: done",
            "client_certificate backup: deleting",
            "client_certificate backup: done",
            "cluster_pki: deleting",
            "cluster_pki: done",
        ];
        assert_eq!(steps, expected, "{text}");
        assert_eq!(fs::metadata(file)?.permissions().mode() & 0o777, 0o600);
    }
    Ok(())
}

#[test]
fn the_argument_wins_and_a_file_that_cannot_be_written_stops_the_plan() -> Result<()> {
    let mut workspace = workspace(Cli::Tofu)?;
    let log = workspace.env("SLIPWAY_PROGRESS_FILE", "missing/progress").log_at("WARN");
    workspace.write(CERTIFICATE)?;
    workspace.plan().fails_with("Cannot write the progress file")?.and_says("missing/progress")?;

    workspace.write_file("provider.tf", "provider \"slipway\" {\n  progress_file = \"steps\"\n}\n")?;
    workspace.apply().succeeds()?;
    assert!(fs::read_to_string(workspace.dir().join("steps"))?.contains("issuing a certificate"));
    assert!(!fs::read_to_string(log)?.contains("issuing a certificate"));
    Ok(())
}
