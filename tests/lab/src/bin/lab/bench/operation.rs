//! Times plans of a cluster with three control planes and two workers, and the move of its virtual IP.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use slipway_lab::{Cli, Lab, Workspace, wait_until};

use super::table::{Figure, Limit, Row};
use super::{configure, median, plan_memory, time};

const PLANS: usize = 5;

pub fn run(provider: &Path) -> Result<Vec<Row>> {
    eprintln!("Operating three control planes and two workers: plans are medians of {PLANS}");
    let lab = Lab::new()?;
    let [mut first, mut second, mut third, worker, other] =
        lab.hosts(&["cp-1", "cp-2", "cp-3", "worker-1", "worker-2"])?;
    let workspace = configure(&lab, provider, &[&first, &second, &third], &[&worker, &other])?;
    workspace.apply().succeeds()?;

    let floor = lab.workspace(Cli::Tofu, provider)?;
    floor.write_file("main.tf", r#"resource "terraform_data" "it" {}"#)?;
    floor.apply().succeeds()?;
    let floor = time_plans(&floor)?;

    let (whole, whole_memory) = (time_plans(&workspace)?, plan_memory(&workspace)?);
    worker.cut_network()?;
    workspace.plan().succeeds()?.and_says("cannot be reached")?;
    let (with_silent_node, silent_memory) = (time_plans(&workspace)?, plan_memory(&workspace)?);
    worker.restore_network()?;

    let kubectl = lab.kubectl(&workspace.output_text("kubeconfig")?)?;
    let holds = format!("ip -o address | grep -F ' {}/'", Lab::VIRTUAL_IP);
    let holder = [&mut first, &mut second, &mut third].into_iter().find(|host| host.run(&holds).is_ok());
    let holder = holder.context("no control plane holds the virtual IP")?;
    let ask = || kubectl.run(&["get", "--raw", "/api/v1/namespaces/default", "--request-timeout=1s"]);
    let request = time(ask)?;
    let started = Instant::now();
    holder.kill()?;
    wait_until("the API to answer", Duration::from_secs(120), ask)?;

    Ok(vec![
        Row {
            measure: "A plan of five nodes",
            ours: Figure::Time(whole),
            beside: ("the CLI with no provider", Figure::Time(floor)),
            limit: Limit::Seconds(1.5),
            memory: Some(whole_memory),
        },
        Row {
            measure: "Added to it by one unreachable node",
            ours: Figure::Time(with_silent_node.saturating_sub(whole)),
            beside: ("that plan", Figure::Time(whole)),
            limit: Limit::Seconds(5.0),
            memory: Some(silent_memory),
        },
        Row {
            measure: "The API answers after its holder is killed",
            ours: Figure::Time(started.elapsed()),
            beside: ("a request before", Figure::Time(request)),
            limit: Limit::Seconds(15.0),
            memory: None,
        },
    ])
}

fn time_plans(workspace: &Workspace) -> Result<Duration> {
    (0..PLANS).map(|_| time(|| workspace.assert_empty_plan())).collect::<Result<_>>().map(median)
}
