//! Puts into words how a cluster and its hosts are doing.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use crate::{
    clients::assisted::{Assisted, Cluster, Host, Id, Validations},
    wait::{Deadline, Look},
};

const EVENTS: usize = 10;
/// For fetching the events, after the time for the work itself may have run out.
const AFTERMATH: Duration = Duration::from_secs(10);

/// Logs each state of a wait once.
#[derive(Default)]
pub struct Progress(Mutex<String>);

impl Progress {
    /// The wait goes on, having seen these lines.
    pub fn saw<T>(&self, lines: impl IntoIterator<Item = String>) -> Look<T> {
        let seen = lines.into_iter().collect::<Vec<_>>().join("\n");
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        seen.lines().filter(|line| !last.lines().any(|old| old == *line)).for_each(|line| tracing::info!("{line}"));
        last.clone_from(&seen);
        Look::NotYet(seen)
    }
}

/// The cluster's state, and the checks that it fails.
pub fn cluster(cluster: &Cluster) -> String {
    let progress = match (cluster.progress.total_percentage, cluster.progress.finalizing_stage.as_str()) {
        (0, _) => String::new(),
        (percent, "") => format!(" ({percent}%)"),
        (percent, stage) => format!(" ({percent}%, {stage})"),
    };
    let failed = cluster.monitored_operators.iter().filter(|operator| operator.status == "failed");
    let operators: String = failed.map(|it| format!("\n  operator {}: {}", it.name, it.status_info)).collect();
    let Cluster { name, status, status_info, validations_info, .. } = cluster;
    format!("the cluster {name} is {status}{progress}: {status_info}{}{operators}", failing(validations_info))
}

/// A host's state, and the checks that it fails.
pub fn host(host: &Host) -> String {
    let checks = failing(&host.validations_info);
    let stage = match (host.progress.current_stage.as_str(), host.progress.progress_info.as_str()) {
        ("", _) => String::new(),
        (stage, "") => format!(" ({stage})"),
        (stage, info) => format!(" ({stage}: {info})"),
    };
    // While checks fail, the service's summary only repeats them.
    let summary = if host.status == "insufficient" && !checks.is_empty() { "" } else { &host.status_info };
    format!("{} is {}{stage}: {summary}{checks}", host.requested_hostname, host.status)
}

/// The cluster and all of its hosts.
pub fn whole(found: &Cluster) -> Vec<String> {
    let mut hosts: Vec<_> = found.hosts.iter().map(host).collect();
    hosts.sort();
    [vec![cluster(found)], hosts].concat()
}

/// Checks that wait for others are shown only if none has failed.
fn failing(validations: &Validations) -> String {
    let with = |statuses: &[&str]| -> String {
        let checks = validations.values().flatten().filter(|check| statuses.contains(&check.status.as_str()));
        checks.map(|check| format!("\n  {}: {}", check.id, check.message)).collect()
    };
    Some(with(&["failure", "error"])).filter(|failed| !failed.is_empty()).unwrap_or_else(|| with(&["pending"]))
}

/// A paragraph with the latest events, or nothing if they cannot be had or the user is waiting for the run to end.
pub async fn events(service: &Assisted, cluster: &Id) -> String {
    if service.deadline().is_interrupted() {
        return String::new();
    }
    let service = service.until(Deadline::new(AFTERMATH, CancellationToken::new()));
    let events = service.events(cluster, EVENTS).await.unwrap_or_default();
    let lines =
        events.iter().map(|it| format!("\n  {} {}: {}", it.event_time.strftime("%F %T"), it.severity, it.message));
    if events.is_empty() { String::new() } else { format!("Recent events (UTC):{}", lines.collect::<String>()) }
}
