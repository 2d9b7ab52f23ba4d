//! Plays the Assisted Installer, Red Hat's single sign-on, and the agent on the discovery ISO. Nothing is installed.
//!
//! A host registers only when a VM on the real API server runs with a disk that was imported from a valid ISO URL.

mod agents;
mod checks;
mod clusters;
mod contract;
mod files;
mod hosts;
mod infra_envs;
mod kubelets;
mod monitor;
mod routes;
mod sso;
mod world;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use slipway_lab::{ApiServer, Workspace};

use self::world::World;
pub use self::{contract::Contract, monitor::Mishap};
use crate::{Controller, Server};

/// How a service is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    /// As Red Hat runs it: with access tokens, and ISO URLs that last four hours.
    Hosted,
    /// As users run it: with no login and lasting URLs, and here with TLS from an authority of its own.
    OnPremises,
}

/// An Assisted Installer on loopback. Every cluster that it installs is played by the API server that has the VMs.
pub struct AssistedService {
    server: Server,
    world: Arc<Mutex<World>>,
    _controller: Controller,
}

impl AssistedService {
    /// The one offline token that is valid.
    pub const OFFLINE_TOKEN: &str = "stand-in-offline-token";
    /// The id and secret of the one service account.
    pub const SERVICE_ACCOUNT: (&str, &str) = ("stand-in-robot", "stand-in-client-secret");

    /// Where there is a [`Contract`], every request, reply and change of state is held to upstream's description.
    pub fn start(edition: Edition, api: &ApiServer) -> Result<Self> {
        let controller = Controller::new("the Assisted Installer", &api.kubeconfig())?;
        let world =
            Arc::new(Mutex::new(World::new(edition, files::Kubeconfigs::for_server(api)?, Contract::upstream()?)));
        let served = world.clone();
        let server = Server::start(&controller, edition == Edition::OnPremises, move |request| {
            std::future::ready(routes::serve(&mut served.lock().unwrap(), &request))
        })?;
        world.lock().unwrap().origin = server.url();

        let (watched, kubeconfig) = (world.clone(), api.kubeconfig());
        controller.poll(move |api| {
            let (world, kubeconfig) = (watched.clone(), kubeconfig.clone());
            async move {
                let seen = agents::Seen::on(&api).await?;
                let joining = {
                    let mut world = world.lock().unwrap();
                    world.run_agents(&seen);
                    world.monitor();
                    world.check()?;
                    world.joining()
                };
                for worker in joining {
                    if worker.join(&api, &kubeconfig).await? {
                        world.lock().unwrap().has_joined(&worker.id);
                    }
                }
                Ok(())
            }
        });
        Ok(Self { server, world, _controller: controller })
    }

    /// Its address, without the path of the API.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Has the provider of a workspace use this service, with the offline token or the authority.
    pub fn configure(&self, workspace: &mut Workspace) {
        workspace.env("SLIPWAY_ASSISTED_URL", self.url()).env("SLIPWAY_ASSISTED_TOKEN_URL", self.url() + sso::PATH);
        match &self.server.ca_pem {
            Some(authority) => workspace.env("SLIPWAY_ASSISTED_CA_CERTIFICATE", authority),
            None => workspace.env("SLIPWAY_ASSISTED_OFFLINE_TOKEN", Self::OFFLINE_TOKEN),
        };
    }

    /// A pull secret that it takes, with this password.
    pub fn pull_secret(password: &str) -> String {
        let login = json!({ "auth": BASE64_STANDARD.encode(format!("someone:{password}")) });
        json!({ "auths": { "cloud.openshift.com": login, "quay.io": login } }).to_string()
    }

    /// Its clusters, as it would send them, with their hosts.
    pub fn clusters(&self) -> Vec<Value> {
        let world = self.world();
        world.clusters.keys().map(|id| world.cluster_reply(id, true)).collect()
    }

    /// Its infra-envs.
    pub fn infra_envs(&self) -> Vec<Value> {
        self.world().infra_envs.values().cloned().collect()
    }

    /// The requests since the last call, other than reads: `PATCH clusters/{} name,tags`, with the fields that they had.
    pub fn take_writes(&self) -> Vec<String> {
        std::mem::take(&mut self.world().writes)
    }

    /// Makes a request as somebody who uses the service's console, and gives the status and the reply.
    pub fn by_hand(&self, method: &str, path: &str, body: Value) -> Result<(u16, Value)> {
        routes::by_hand(&mut self.world(), method, path, &body)
    }

    /// Keeps installations in this state of a cluster, or lets them go on.
    pub fn hold_at(&self, status: Option<&'static str>) {
        self.world().held_at = status;
    }

    /// Has this go wrong at the next chance.
    pub fn arrange(&self, mishap: Mishap) {
        self.world().mishap = Some(mishap);
    }

    /// Keeps the VM of this name from reaching the service, or lets all through.
    pub fn cut_off(&self, vm: Option<&str>) {
        self.world().cut_off = vm.map(str::to_owned);
    }

    /// Moves its clock on, by which access tokens and ISO URLs expire.
    pub fn let_pass(&self, time: Duration) {
        self.world().skipped += time;
    }

    /// How many access tokens it has issued.
    pub fn logins(&self) -> usize {
        self.world().tokens.len()
    }

    /// Forgets every cluster, as happens after 20 days. Infra-envs go some time after their clusters.
    pub fn forget(&self, infra_envs_too: bool) {
        let mut world = self.world();
        world.clusters.clear();
        world.hosts.clear();
        world.infra_envs.retain(|_, _| !infra_envs_too);
    }

    /// Fails if it still holds anything, or if a client ever sent what the API does not describe.
    pub fn assert_clean(&self) -> Result<()> {
        let world = self.world();
        ensure!(world.malformed.is_empty(), "these requests were malformed: {:#?}", world.malformed);
        let left = [world.clusters.len(), world.infra_envs.len(), world.hosts.len()];
        ensure!(left == [0; 3], "so many clusters, infra-envs and hosts are left: {left:?}");
        Ok(())
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}
