//! A stand-in for KubeVirt and CDI on a real API server: their webhooks, controllers and restart API. No guest runs.

mod admission;
mod definitions;
mod machines;
mod subresources;
mod volumes;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::ApiServer;

pub use self::definitions::Definitions;
use crate::{Controller, Server};

const MACHINES: &str = "/apis/kubevirt.io/v1/virtualmachines";
const VOLUMES: &str = "/apis/cdi.kubevirt.io/v1beta1/datavolumes";

/// What goes wrong in the cluster.
#[derive(Clone, Debug, Default)]
pub struct Trouble {
    /// No node has room for a VM that is starting.
    pub is_full: bool,
    /// Guests report no addresses.
    pub has_silent_guests: bool,
    /// Imports fail from the URLs that hold this text.
    pub dead_url: Option<String>,
    /// Guests do not shut down.
    pub has_stubborn_guests: bool,
}

/// KubeVirt, CDI and a pool of MACs, with the storage classes `standard`, whose volumes can grow, and `rigid`.
pub struct KubeVirt {
    controller: Controller,
    trouble: Arc<Mutex<Trouble>>,
}

impl KubeVirt {
    /// Starts an API server with the definitions, that of network attachments among them, and this stand-in. Of the real
    /// controllers it has the garbage collector, that which protects claims, and `others`.
    pub fn cluster(definitions: Definitions, others: &[&str]) -> Result<(ApiServer, Self)> {
        let mut api = ApiServer::start_for_external_names()?;
        let kubevirt = Self::start(&api, definitions)?;
        // Started any earlier, the garbage collector would be slow to find the new kinds.
        api.start_controllers(&[&["garbagecollector", "pvc-protection"], others].concat())?;
        Ok((api, kubevirt))
    }

    fn start(api: &ApiServer, definitions: Definitions) -> Result<Self> {
        definitions.install(api)?;
        let (controller, trouble) = (Controller::new("KubeVirt", &api.kubeconfig())?, Arc::<Mutex<Trouble>>::default());
        let client = controller.api().clone();
        let server = Server::start(&controller, true, move |request| {
            let client = client.clone();
            async move {
                match request.uri().path() {
                    "/admit" => admission::review(request.body()),
                    _ => subresources::answer(&client, &request).await,
                }
            }
        })?;
        let items =
            [admission::registration(&server), subresources::registration(&server), volumes::classes()].concat();
        api.apply(&json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string())?;

        let (for_machines, for_volumes) = (trouble.clone(), trouble.clone());
        controller.watch(MACHINES, move |api, path, vm| {
            machines::reconcile(api, path, vm, for_machines.lock().unwrap().clone())
        });
        controller.watch(VOLUMES, move |api, path, volume| {
            volumes::reconcile(api, path, volume, for_volumes.lock().unwrap().clone())
        });
        admission::await_registration(api)?;
        Ok(Self { controller, trouble })
    }

    /// Changes what goes wrong.
    pub fn set_trouble(&self, trouble: Trouble) {
        *self.trouble.lock().unwrap() = trouble;
        self.controller.resync();
    }
}

/// The array at a JSON pointer, or an empty one.
fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The collection of a kind in the namespace of `object`.
fn beside(object: &Value, group: &str, plural: &str) -> String {
    format!("{group}/namespaces/{}/{plural}", object["metadata"]["namespace"].as_str().unwrap_or_default())
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The `ownerReferences` of what `owner` controls.
fn controlled_by(owner: &Value) -> Value {
    let (version, kind, uid) = (&owner["apiVersion"], &owner["kind"], &owner["metadata"]["uid"]);
    json!([{ "apiVersion": version, "kind": kind, "name": name(owner), "uid": uid, "controller": true }])
}

fn random_mac() -> String {
    format!("02:{}", [(); 5].map(|()| format!("{:02x}", fastrand::u8(..))).join(":"))
}
