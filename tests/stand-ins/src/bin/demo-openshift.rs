//! `make demo-openshift`: takes a compact cluster through apply, plan and destroy. It uses the provider that was built
//! beside this executable.

use std::{env, fs};

use anyhow::Result;
use serde_json::json;
use slipway_lab::{Cli, Moto, Run};
use slipway_stand_ins::{Contract, OpenShiftSite};

const CAST: &str = "\
This demo installs no OpenShift and boots no VM.

  Real:       OpenTofu, the provider, the module examples/modules/openshift-on-kubevirt,
              and a Kubernetes API server with etcd and its garbage collector
  Simulated:  the Assisted Installer, Red Hat's sign-on, the discovery ISO and its agent,
              KubeVirt, CDI and the load balancer (stand-ins in tests/stand-ins); Route 53 (moto)

The kubeconfig that comes out leads to that same API server, and the console's URL to nothing.";

const VERDICTS: [&str; 4] = ["  # slipway_", "Apply complete", "No changes", "Destroy complete"];

fn main() -> Result<()> {
    println!("{CAST}");
    if Contract::upstream()?.is_some() {
        println!("Every request to the Assisted Installer, and every reply, is checked against its API description.");
    }
    let moto = Moto::start()?;
    let site = OpenShiftSite::start(&moto.url())?;
    let variables = json!({ "name": "demo", "topology": "compact", "output_directory": "auth" });
    let mut workspace =
        site.workspace(Cli::Tofu, env::current_exe()?.with_file_name("terraform-provider-slipway"), variables)?;
    let progress = workspace.home().join("progress");
    workspace.env("SLIPWAY_PROGRESS_FILE", &progress);
    let tofu = |title: &str, args: &[&str]| {
        let printed = workspace.command(args).run()?;
        // The attributes of the plans would fill a thousand lines.
        let verdicts = printed.lines().filter(|line| VERDICTS.iter().any(|start| line.starts_with(start)));
        show(&format!("{title}: tofu {}", args.join(" ")), verdicts.map(|line| line.trim_start_matches([' ', '#'])));
        anyhow::Ok(())
    };

    tofu("From nothing to a kubeconfig", &["apply", "-auto-approve"])?;
    let steps = fs::read_to_string(&progress)?;
    let installation = steps.lines().filter_map(|line| line.split_once(" slipway_openshift_installation"));
    show("The installation, from the progress file", installation.map(|(_, step)| step.trim_start_matches([':', ' '])));
    show("In the cluster", site.objects()?);
    show("In Route 53", site.records()?.iter().filter(|record| !record.contains(" TXT ")));
    let files = fs::read_dir(workspace.dir().join("auth"))?.map(|entry| Ok(entry?.file_name().display().to_string()));
    show("In the output directory", files.collect::<Result<std::collections::BTreeSet<_>>>()?);

    tofu("Nothing is left to do", &["plan", "-detailed-exitcode"])?;
    tofu("Back to nothing", &["destroy", "-auto-approve"])?;
    site.assert_clean()?;
    println!("\n==> Done. No VM, disk, Service, network, record, cluster or infra-env is left.\n\n{CAST}");
    Ok(())
}

fn show(title: &str, lines: impl IntoIterator<Item: std::fmt::Display>) {
    println!("\n==> {title}");
    lines.into_iter().for_each(|line| println!("  {line}"));
}
