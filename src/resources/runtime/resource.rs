//! `slipway_container_runtime`.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Arguments, ImageName, NoProxy, Password, Proxy, Runtime};
use crate::{
    node::{self, Engine, Preparation, RegistryName, Standalone, digest},
    owner::{Mark, Phase},
    plugin::{self, Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource},
    resources::{
        Slipway,
        advice::tainted,
        failure,
        host::{Host, Identity, OnHost, Visit},
        ssh::Ssh,
        timeouts::Timeouts,
        warning,
    },
    types::Version,
    wait::Deadline,
};

/// containerd or CRI-O on a machine that is reached over SSH, ready for a kubelet.
///
/// It takes over a runtime that the machine has, and destroy puts back the files that it found. The nodes of a
/// `slipway_k8s_cluster` get their runtime from that resource instead.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The machine.
    #[attribute(required)]
    pub host: Attr<Host>,
    /// How to log in to it. What is not set here is taken from the provider's `ssh`.
    #[attribute(optional)]
    pub ssh: Attr<Ssh>,
    /// The runtime. The default is containerd from upstream's archive, unless the machine has one.
    #[attribute(optional)]
    pub runtime: Attr<Runtime>,
    /// The image that holds a pod's namespaces open. A change restarts the runtime.
    #[attribute(default = "registry.k8s.io/pause:3.10.2")]
    pub pause_image: Attr<ImageName>,
    /// The proxy that the machine fetches images and packages through. The provider's own downloads follow
    /// `HTTPS_PROXY` instead. A change restarts the runtime.
    #[attribute(optional)]
    pub proxy: Attr<Proxy>,
    /// The cluster that the machine is for. Its networks and names are kept away from the proxy, as is the machine's
    /// own network. Without a proxy it has no effect.
    #[attribute(optional)]
    pub cluster: Attr<NoProxy>,
    /// `proxy.password`, kept out of the state.
    #[attribute(optional, sensitive, write_only)]
    pub proxy_password_wo: Attr<Password>,
    /// Passwords for the users in `runtime.registries`, under the same keys, kept out of the state.
    #[attribute(optional, sensitive, write_only)]
    pub registry_passwords_wo: Attr<BTreeMap<RegistryName, Password>>,
    /// Any text, needed with write-only passwords. A new value sends them again, and restarts the runtime if they differ.
    #[attribute(optional)]
    pub passwords_wo_version: Attr<String>,
    /// How long each operation may take, as in `90s` or `1h30m`.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The id in the owner mark on the machine.
    #[attribute(computed, stable)]
    pub id: Attr<String>,
    /// What tells the machine from any other.
    #[attribute(computed, stable)]
    pub machine: Attr<Identity>,
    /// The version that the machine has.
    #[attribute(computed)]
    pub installed_version: Attr<Version>,
    /// Where the runtime listens, for the kubelet and kubeadm.
    #[attribute(computed)]
    pub cri_socket: Attr<String>,
    /// What the last refresh found wrong. Apply puts it right, and empties the list.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

pub struct ContainerRuntime;

impl Resource for ContainerRuntime {
    type Provider = Slipway;
    type Model = Model;
    type Private = ();

    const NAME: &'static str = "slipway_container_runtime";

    fn label(model: &Model) -> Option<String> {
        Host::label(model)
    }

    fn validate(config: &Model, diagnostics: &mut Diagnostics) {
        Host::validate(config, diagnostics);
        config.arguments().validate(diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        let (config, engine) = (plan.config, plan.config.engine());
        plan.planned.machine = Host::plan(plan);
        plan.planned.cri_socket = engine.map(|engine| engine.socket().to_owned());
        plan.planned.drift = Vec::new().into();
        if let Some(prior) = plan.prior.filter(|prior| !prior.has_work_for(&plan.planned)) {
            plan.planned.installed_version = prior.installed_version;
            return;
        }
        plan.planned.installed_version = match config.runtime.known().map(|runtime| runtime.version) {
            Some(Attr::Known(version)) => version.into(),
            _ => Attr::Unknown,
        };
        let Some(prior) = plan.prior else { return };
        if engine.is_known() && engine != prior.engine() {
            plan.replace(Path::root("runtime"));
        }
        if plan.replacements().is_empty() {
            let warning = Diagnostic::warning(format!("This plan may restart {}", prior.name()));
            plan.diagnostics
                .push(warning.detail("It does so if what it reads at its start changes. Containers keep running."));
        } else {
            Self::plan_destroy(prior, plan.diagnostics);
        }
    }

    fn plan_destroy(prior: &Model, diagnostics: &mut Diagnostics) {
        diagnostics.push(Diagnostic::warning(format!("This plan stops or restarts {}", prior.name())).detail(
            "If Slipway installed it, it is removed, and containers that still run are left without a runtime. \
             Otherwise it restarts with the files that were found. Images stay.",
        ));
    }

    async fn create(call: &Call<Self>, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.create);
        let visit = call.visit(&planned, &deadline).await?;
        converge(call, visit, planned, &deadline).await
    }

    async fn read(call: &Call<Self>, state: Model) -> Result<Option<Model>, Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.read);
        let look = |visit: Visit| async move { Ok((Standalone::observe(&visit.machine).await?, visit.identity)) };
        let Some((found, identity)) = call.refresh_host(&state, &deadline, look).await? else { return Ok(Some(state)) };
        if !found.belongs_to(state.id.known().map_or("", String::as_str)) {
            return Ok(None);
        }
        let (runtime, settings) = state.wanted()?;
        Ok(Some(Model {
            machine: identity.into(),
            installed_version: Attr::from_option(found.inventory.version(runtime.engine.service())),
            cri_socket: runtime.engine.socket().to_owned().into(),
            drift: found.drift(runtime.engine, &settings).into(),
            ..state
        }))
    }

    async fn update(call: &Call<Self>, prior: Model, planned: Model) -> Result<Model, Diagnostic> {
        let deadline = call.deadline(&planned.timeouts, |timeouts| timeouts.update);
        if prior.has_work_for(&planned) {
            return converge(call, call.visit(&planned, &deadline).await?, planned, &deadline).await;
        }
        if (&prior.host, &prior.ssh) != (&planned.host, &planned.ssh) {
            call.visit(&planned, &deadline).await?;
        }
        Ok(planned)
    }

    async fn delete(call: &Call<Self>, state: Model) -> Result<(), Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        let id = state.id.cloned().unwrap_or_default();
        let release = |visit: Visit| async move { visit.machine.release_runtime(&id).await };
        call.remove_from_host(&state, &deadline, state.name(), release).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Model, Diagnostic> {
        let model = Model { host: Host::imported(id)?.into(), ..Model::default() };
        let deadline = call.deadline(&model.timeouts, |timeouts| timeouts.read);
        let found = observe(&call.visit(&model, &deadline).await?, &deadline).await?;
        let mark = found.mark.ok_or_else(|| {
            Diagnostic::error(format!("No {} has been made on {id}", Self::NAME))
                .detail("Apply the resource instead: it takes over a runtime that the machine has.")
        })?;
        let is_cri_o = found.inventory.sealed_runtime.as_deref() == Some(Engine::CriO.service());
        let runtime = is_cri_o.then(|| Runtime { kind: Engine::CriO.into(), ..Runtime::default() });
        let pause_image = plugin::from_json::<Model>("{}")?.pause_image;
        Ok(Model { id: mark.id.into(), runtime: Attr::from_option(runtime), pause_image, ..model })
    }
}

async fn observe(visit: &Visit, deadline: &Deadline) -> Result<Standalone, Diagnostic> {
    deadline
        .bound("the machine to say what it has", Standalone::observe(&visit.machine))
        .await
        .map_err(failure)?
        .map_err(failure)
}

/// Creates, updates, repairs and resumes.
async fn converge(
    call: &Call<ContainerRuntime>,
    visit: Visit,
    planned: Model,
    deadline: &Deadline,
) -> Result<Model, Diagnostic> {
    let (machine, (mut runtime, settings)) = (&visit.machine, planned.wanted()?);
    machine.await_boot(deadline).await.map_err(failure)?;
    let found = observe(&visit, deadline).await?;
    let faults = found.faults(&runtime);
    if !faults.is_empty() {
        return Err(Diagnostic::error(format!("{} cannot be set up", planned.name())).detail(faults.join("\n")));
    }
    let mark = planned.mark(found.mark, &settings)?;
    let is_new = !planned.id.is_known();
    let planned = Model { id: mark.id.clone().into(), machine: visit.identity.clone().into(), ..planned };

    if let Some((proxy, uplink)) = runtime.proxy.as_mut().zip(found.inventory.interfaces.first()) {
        proxy.bypass([uplink.address.trunc().to_string()]);
    }
    let (service, downloads) = (runtime.engine.service(), &call.provider().downloads);
    let pause_image = planned.pause_image.known().map_or("", |image| &image.0);
    let work = async {
        if is_new {
            call.checkpoint(planned.clone());
        }
        machine.claim_runtime(&mark).await?;
        let preparation = Preparation { machine, inventory: found.inventory, runtime, downloads, deadline };
        preparation.run(&settings, pause_image).await?.into_iter().for_each(|message| call.warn(warning(message)));
        if mark.phase == Phase::Creating {
            machine.claim_runtime(&mark.completed()).await?;
        }
        Standalone::observe(machine).await
    };
    let outcome = deadline.bound("the runtime to be set up", work).await;
    let done = outcome.map_err(node::Error::from).flatten().map_err(|error| {
        let error = Diagnostic::error(format!("Could not set up {}", planned.name())).detail(error.to_string());
        if is_new { error.detail(tainted("The runtime", "puts back what was found, and starts over")) } else { error }
    })?;
    let version = planned.installed_version.cloned().or(done.inventory.version(service));
    Ok(Model { installed_version: Attr::from_option(version), ..planned })
}

impl OnHost for Model {
    fn place(&self) -> (&Attr<Host>, &Attr<Ssh>, &Attr<Identity>) {
        (&self.host, &self.ssh, &self.machine)
    }
}

impl Model {
    fn arguments(&self) -> Arguments<'_> {
        Arguments {
            runtime: &self.runtime,
            proxy: &self.proxy,
            proxy_password_wo: &self.proxy_password_wo,
            registry_passwords_wo: &self.registry_passwords_wo,
            passwords_wo_version: &self.passwords_wo_version,
        }
    }

    fn engine(&self) -> Attr<Engine> {
        if self.runtime.is_null() { Engine::default().into() } else { self.runtime.as_ref().and_then(|it| it.kind) }
    }

    /// The runtime, and the digest that its seal should hold.
    fn wanted(&self) -> Result<(node::Runtime, String), Diagnostic> {
        let runtime = self.arguments().parsed(&self.cluster.cloned().unwrap_or_else(plugin::defaults).parsed()?);
        let pause_image = self.pause_image.known().map(|image| &image.0);
        let settings = digest(&json!({ "runtime": runtime.settings(), "pause": pause_image }));
        Ok((runtime, settings))
    }

    /// Whether getting from this state to `planned` may touch the runtime.
    fn has_work_for(&self, planned: &Self) -> bool {
        let is_known = plugin::is_known(&planned.runtime)
            && plugin::is_known(&planned.proxy)
            && plugin::is_known(&planned.cluster)
            && !planned.passwords_wo_version.is_unknown();
        let settings = |model: &Self| model.wanted().ok().map(|(_, settings)| settings);
        let is_sound = self.drift.known().is_some_and(Vec::is_empty) && planned.machine.is_known();
        !(is_known && is_sound && settings(self) == settings(planned))
    }

    /// The mark to go on with, given the one on the machine.
    fn mark(&self, found: Option<Mark>, settings: &str) -> Result<Mark, Diagnostic> {
        match (found, self.id.cloned()) {
            (None, None) => Ok(Mark::new(settings.to_owned())),
            (None, Some(id)) => Ok(Mark { id, fingerprint: settings.to_owned(), phase: Phase::Complete }),
            (Some(found), None) if found.is_unfinished(settings) => Ok(found),
            (Some(found), Some(id)) if found.id == id => Ok(found),
            (Some(found), _) => {
                Err(Diagnostic::error(format!("{} belongs to another resource", self.name())).detail(format!(
                    "Its owner mark has the id {}. If no state holds that any more, import it with the id \"{}\".",
                    found.id,
                    self.address()
                )))
            }
        }
    }

    fn address(&self) -> String {
        self.host.known().and_then(|host| host.address.known()).map(ToString::to_string).unwrap_or_default()
    }

    /// As in "containerd on 192.0.2.7".
    fn name(&self) -> String {
        format!("{} on {}", self.engine().into_known().unwrap_or_default().title(), self.address())
    }
}
