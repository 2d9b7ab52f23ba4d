//! Restarts a VM, waits until it is as its run strategy says, and explains why it is not.

use std::{sync::Mutex, time::Duration};

use http::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{RunStrategy, Source, Status, Vm, observe::has_ended};
use crate::{
    clients::{
        downloads::shown,
        kubernetes::{Objects, uid_of},
    },
    json::{items, text},
    kubevirt::Error,
    wait::Look,
};

/// KubeVirt never gives up on a VM in one of these, but they seldom pass.
const HOPELESS: [&str; 4] = ["DataVolumeError", "CrashLoopBackOff", "ErrImagePull", "ImagePullBackOff"];
/// How long one of those may last.
const GRACE: Duration = Duration::from_secs(120);

/// What an apply waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Nothing.
    Nothing,
    /// That the VM is ready, or has stopped, as its run strategy says.
    Settled,
    /// That, and an address if it runs.
    Addressed,
}

impl Vm {
    /// Waits for `goal`, and says how the VM is doing then.
    pub async fn settle(&self, objects: &Objects, goal: Goal) -> Result<Status, Error> {
        let aim = match (self.run_strategy, goal) {
            (RunStrategy::Halted, _) => format!("{} to stop", self.key()),
            (_, Goal::Addressed) => format!("{} to be ready and have an address", self.key()),
            _ => format!("{} to be ready", self.key()),
        };
        if goal != Goal::Nothing {
            tracing::info!("waiting for {aim}");
        }
        let hopeless_since = Mutex::new(None);
        let look = || async {
            let found = self.current(objects).await?;
            let instance = objects.get(&self.instance_key()).await?.unwrap_or_default();
            let (status, said) = (Status::of(&found, &instance), text(&found, "/status/printableStatus"));
            let is_there = match self.run_strategy {
                _ if goal == Goal::Nothing => true,
                RunStrategy::Halted => instance.is_null(),
                RunStrategy::Manual if !status.is_running => true,
                RunStrategy::Once | RunStrategy::RerunOnFailure if instance["status"]["phase"] == "Succeeded" => true,
                RunStrategy::Once if has_ended(&instance) => {
                    return Err(Error::Failed(format!("{} failed", self.key())));
                }
                // A guest that has shut itself down is not started again, and its instance may be cleared away.
                RunStrategy::RerunOnFailure if has_rested(&found, &instance) => true,
                _ => status.is_ready && (goal == Goal::Settled || !status.addresses.is_empty()),
            };
            let mut since = hopeless_since.lock().expect("no look panics");
            *since = HOPELESS.contains(&said).then(|| since.unwrap_or_else(Instant::now));
            match *since {
                _ if is_there => Ok(Look::Done(status)),
                Some(since) if since.elapsed() > GRACE => {
                    Err(Error::Failed(format!("{} is stuck in {said}", self.key())))
                }
                _ if status.is_ready && self.run_strategy != RunStrategy::Halted => Ok(Look::NotYet(NO_ADDRESS.into())),
                _ => Ok(Look::NotYet(format!("it is {}", if said.is_empty() { "without a status" } else { said }))),
            }
        };
        match objects.deadline().until(&aim, look).await {
            Err(error) if !error.is_refusal() => {
                Err(Error::Failed(format!("{error}\n{}", self.evidence(&objects.for_evidence()).await)))
            }
            outcome => outcome,
        }
    }

    /// Waits until KubeVirt has judged the last edit of a running VM, and says whether that takes a restart.
    pub async fn needs_restart(&self, objects: &Objects) -> Result<bool, Error> {
        let look = || async {
            let found = self.current(objects).await?;
            let status = Status::of(&found, &self.instance(objects, &found).await?);
            let judged = found["status"]["desiredGeneration"].as_u64();
            let is_behind = status.is_running && judged.is_some() && judged < found["metadata"]["generation"].as_u64();
            Ok(if is_behind { Look::NotYet("it has not".into()) } else { Look::Done(status.is_restart_required) })
        };
        objects.deadline().until(&format!("KubeVirt to see the change of {}", self.key()), look).await
    }

    /// Restarts the VM if it runs, and waits until the old instance is gone.
    pub async fn restart(&self, objects: &Objects) -> Result<(), Error> {
        let Some(instance) = objects.get(&self.instance_key()).await?.filter(|it| !has_ended(it)) else {
            return Ok(());
        };
        tracing::info!("restarting {}", self.key());
        let path = format!("{}/restart", self.key().path().replacen("kubevirt.io", "subresources.kubevirt.io", 1));
        match objects.request(Method::PUT, &path, Some(&json!({}))).await {
            // One is under way already, perhaps from a request whose reply was lost.
            Err(error) if error.is_conflict() => {}
            outcome => drop(outcome?),
        }
        objects.await_gone(&self.instance_key(), uid_of(&instance)).await?;
        let look = || async {
            let has_begun = objects.get(&self.instance_key()).await?.is_some()
                || items(&self.current(objects).await?, "/status/stateChangeRequests").is_empty();
            Ok(if has_begun { Look::Done(()) } else { Look::NotYet("it has no new instance".into()) })
        };
        objects.deadline().until(&format!("{} to start again", self.key()), look).await
    }

    async fn current(&self, objects: &Objects) -> Result<Value, Error> {
        objects.get(&self.key()).await?.ok_or_else(|| Error::vanished(&self.key()))
    }

    /// The conditions of the VM, its instance and its DataVolumes. CDI quotes URLs, which may be signed.
    async fn evidence(&self, objects: &Objects) -> String {
        let volumes = self.volumes_beyond(None).map(|disk| self.volume_keys(disk)[0].clone());
        let mut lines = Vec::new();
        for key in [self.key(), self.instance_key()].into_iter().chain(volumes).collect::<Vec<_>>() {
            let Ok(Some(found)) = objects.get(&key).await else { continue };
            let state = ["/status/printableStatus", "/status/phase", "/status/progress"].map(|it| text(&found, it));
            lines.push(format!("{key}: {}", joined(&state, ", ")));
            for it in items(&found, "/status/conditions") {
                let why = joined(&[text(it, "/reason"), text(it, "/message")], ": ");
                lines.push(format!("  {} is {}. {why}", text(it, "/type"), text(it, "/status")).trim_end().to_owned());
            }
            let url = text(&found, "/spec/source/http/url");
            lines = lines.iter().map(|line| self.without_urls(line, url)).collect();
        }
        lines.join("\n")
    }

    fn without_urls(&self, line: &str, imported: &str) -> String {
        let own = self.disks.iter().filter_map(|disk| match disk.source() {
            Some(Source::Url(url)) => Some(url.expose()),
            _ => None,
        });
        own.chain([imported]).fold(line.to_owned(), |line, url| match url::Url::parse(url) {
            Ok(parsed) => line.replace(url, &format!("{}…", shown(&parsed.join("/").unwrap_or(parsed)))),
            Err(_) => line,
        })
    }
}

const NO_ADDRESS: &str =
    "it is ready, and reports no address. On a network attachment, only a guest agent can report one.";

/// Whether the controller has acted on the current spec, which has been run before, and has started nothing.
fn has_rested(vm: &Value, instance: &Value) -> bool {
    let status = &vm["status"];
    instance.is_null()
        && status["printableStatus"] == "Stopped"
        && status["runStrategy"] == RunStrategy::RerunOnFailure.as_str()
        && status["observedGeneration"].as_u64().is_some_and(|generation| generation > 0)
        && items(vm, "/status/stateChangeRequests").is_empty()
}

fn joined(parts: &[&str], separator: &str) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}
