//! All that the service holds.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Contract, Edition, Mishap, agents::Agents, files::Kubeconfigs};

/// The states of a cluster before its installation.
pub const OPEN: [&str; 3] = ["insufficient", "ready", "pending-for-input"];

/// A status and the service's reason for it.
pub struct Refusal(pub u16, pub String);

/// What a handler gives.
pub type Answer<T = Reply> = Result<T, Refusal>;

pub enum Reply {
    Json(u16, Value),
    File(Vec<u8>),
    Empty(u16),
}

pub fn refuse<T>(status: u16, reason: impl Into<String>) -> Answer<T> {
    Err(Refusal(status, reason.into()))
}

pub fn require(holds: bool, status: u16, reason: impl Into<String>) -> Answer<()> {
    if holds { Ok(()) } else { refuse(status, reason) }
}

#[derive(Default)]
pub struct Cluster {
    pub fields: Value,
    /// Contents by folder and name.
    pub manifests: BTreeMap<(String, String), Vec<u8>>,
}

pub struct Host {
    pub fields: Value,
    pub inventory: Value,
    /// The UID of the VirtualMachineInstance whose agent reports for it.
    pub instance: String,
    /// The UID of the DataVolume that an installation would write to.
    pub root_disk: String,
}

pub struct World {
    pub edition: Edition,
    pub origin: String,
    pub contract: Option<Contract>,
    pub kubeconfigs: Kubeconfigs,
    pub clusters: BTreeMap<String, Cluster>,
    pub infra_envs: BTreeMap<String, Value>,
    pub hosts: BTreeMap<String, Host>,
    pub events: Vec<Value>,
    pub agents: Agents,
    /// The API VIP of each cluster that was installed, by its domain. It outlives what the service knows.
    pub running: BTreeMap<String, String>,
    /// When each access token expires.
    pub tokens: BTreeMap<String, Timestamp>,
    /// The infra-env behind each ISO URL, and when that expires.
    pub urls: BTreeMap<String, (String, Timestamp)>,
    pub skipped: Duration,
    pub held_at: Option<&'static str>,
    pub mishap: Option<Mishap>,
    pub cut_off: Option<String>,
    pub writes: Vec<String>,
    pub malformed: Vec<String>,
    /// Changes of state that upstream's state machines do not have.
    strays: Vec<String>,
}

impl World {
    pub fn new(edition: Edition, kubeconfigs: Kubeconfigs, contract: Option<Contract>) -> Self {
        Self {
            edition,
            origin: String::new(),
            contract,
            kubeconfigs,
            clusters: BTreeMap::new(),
            infra_envs: BTreeMap::new(),
            hosts: BTreeMap::new(),
            events: Vec::new(),
            agents: Agents::default(),
            running: BTreeMap::new(),
            tokens: BTreeMap::new(),
            urls: BTreeMap::new(),
            skipped: Duration::ZERO,
            held_at: None,
            mishap: None,
            cut_off: None,
            writes: Vec::new(),
            malformed: Vec::new(),
            strays: Vec::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::now() + self.skipped
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.strays.is_empty(), "upstream's state machines do not have {:?}", self.strays);
        Ok(())
    }

    pub fn cluster(&mut self, id: &str) -> Answer<&mut Cluster> {
        self.clusters.get_mut(id).ok_or_else(not_found)
    }

    pub fn infra_env(&mut self, id: &str) -> Answer<&mut Value> {
        self.infra_envs.get_mut(id).ok_or_else(not_found)
    }

    /// The ids of the hosts whose `field` is `id`.
    pub fn hosts_with(&self, field: &str, id: &str) -> Vec<String> {
        self.hosts.iter().filter(|(_, host)| host.fields[field] == id).map(|(id, _)| id.clone()).collect()
    }

    pub fn move_cluster(&mut self, id: &str, status: &str, info: &str) {
        self.shift("cluster", id, status, info);
    }

    pub fn move_host(&mut self, id: &str, status: &str, info: &str) {
        self.shift("host", id, status, info);
    }

    fn shift(&mut self, kind: &str, id: &str, status: &str, info: &str) {
        let now = self.now();
        let fields = match kind {
            "host" => self.hosts.get_mut(id).map(|host| &mut host.fields),
            _ => self.clusters.get_mut(id).map(|cluster| &mut cluster.fields),
        };
        let Some(fields) = fields else { return };
        let from = text(&fields["status"]).to_owned();
        (fields["status"], fields["status_info"]) = (status.into(), info.into());
        if from == status {
            return;
        }
        if self.contract.as_ref().is_some_and(|contract| !contract.allows(kind, &from, status)) {
            self.strays.push(format!("a {kind} going from {from} to {status}"));
        }
        self.events.push(json!({
            "cluster_id": if kind == "host" { text(&fields["cluster_id"]) } else { id },
            "name": format!("{kind}_status_updated"),
            "severity": if status == "error" { "error" } else { "info" },
            "message": format!("Updated status of the {kind} from {from} to {status} ({info})"),
            "event_time": now,
        }));
    }
}

/// Somebody else's object gets the same answer.
fn not_found() -> Refusal {
    Refusal(404, "Object Not Found".into())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value in a string that holds JSON.
pub fn embedded(value: &Value) -> Value {
    serde_json::from_str(text(value)).unwrap_or_default()
}

pub fn uuid() -> String {
    let digits = |count| std::iter::repeat_with(|| fastrand::digit(16)).take(count).collect::<String>();
    format!("{}-{}-4{}-8{}-{}", digits(8), digits(4), digits(3), digits(3), digits(12))
}

/// Refuses fields other than those in `known`, which has spaces between them.
pub fn only_fields(body: &Value, known: &str) -> Answer<()> {
    match body.as_object().into_iter().flat_map(|body| body.keys()).find(|name| !known.split(' ').any(|it| it == *name))
    {
        Some(name) => refuse(400, format!("json: unknown field {name:?}")),
        None => require(body.is_object(), 400, "json: the body is no object"),
    }
}
