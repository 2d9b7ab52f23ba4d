//! `slipway_openshift_infra_env`.

mod network;

use self::network::HostNetwork;
use super::{
    cluster::Architecture,
    items, listed,
    reach::PATIENT,
    reference::Reference,
    scalars::{KernelArgument, Name},
    site::{Proxy, Secrets, Site},
};
use crate::{
    clients::{
        assisted::{Address, Assisted, Id},
        ssh::PublicKey,
    },
    openshift::{ImageSettings, PullSecret, cluster, growth, infra_env},
    plugin::{self, Attr, Attributes, Call, Diagnostic, Diagnostics, Path, Plan, Resource, text_scalar},
    resources::{Slipway, arguments::invalid, failure, scalars::TrustBundle, timeouts::Timeouts},
    types::{Host, choice},
};

choice!(
    /// How much an ISO holds.
    ImageType { Minimal = "minimal-iso", Full = "full-iso" }
);
text_scalar!(ImageType);

/// The discovery ISO of a cluster. Machines that boot it register as that cluster's hosts.
///
/// Its URL expires, so it comes from the ephemeral `slipway_openshift_iso`. A change reaches only machines that fetch the
/// ISO afterwards. Creating it for an installed cluster, or adding a host to `static_network`, opens that cluster for new
/// workers. Destroying it removes its hosts from the service, and cancels an installation that they are part of.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct InfraEnv {
    /// Its name, which no other infra-env of the cluster has.
    #[attribute(required, replace)]
    name: Attr<Name>,
    /// The `reference` of a `slipway_openshift_assisted_cluster`.
    #[attribute(required)]
    cluster: Attr<Reference>,
    /// The pull secret, as JSON. It is built into the ISO.
    #[attribute(optional, sensitive)]
    pull_secret: Attr<PullSecret>,
    /// The same, kept out of the state.
    #[attribute(optional, sensitive, write_only)]
    pull_secret_wo: Attr<PullSecret>,
    /// Change it to send a new `pull_secret_wo`, which a plan cannot see.
    #[attribute(optional)]
    pull_secret_wo_version: Attr<String>,
    /// `minimal-iso`, which fetches its root file system when it boots, or `full-iso`, which is over 1 GB.
    #[attribute(default = "minimal-iso")]
    image_type: Attr<ImageType>,
    /// The public keys that may log in as `core` while a machine runs the ISO.
    #[attribute(optional)]
    ssh_authorized_keys: Attr<Vec<PublicKey>>,
    /// Network settings, one entry for each host. They carry over to the installed node.
    #[attribute(optional)]
    static_network: Attr<Vec<HostNetwork>>,
    /// The proxy of machines that run the ISO.
    #[attribute(optional)]
    proxy: Attr<Proxy>,
    /// Time servers, besides those that DHCP gives.
    #[attribute(optional)]
    ntp_servers: Attr<Vec<Host>>,
    /// Authorities that the hosts and the cluster trust besides the usual ones, in PEM form.
    #[attribute(optional)]
    ca_certificate: Attr<TrustBundle>,
    /// What to append to the command line of the ISO's kernel.
    #[attribute(optional)]
    kernel_arguments: Attr<Vec<KernelArgument>>,
    /// How long each operation may take.
    #[attribute(optional)]
    timeouts: Attr<Timeouts>,

    /// Its id in the service. It changes when a host is added after the service has forgotten the cluster.
    #[attribute(computed, stable)]
    id: Attr<Id>,
    /// Whether the service no longer knows it, or its cluster.
    #[attribute(computed, stable)]
    forgotten: Attr<bool>,
    /// The service that holds it.
    #[attribute(computed, stable)]
    service_url: Attr<Address>,
}

impl InfraEnv {
    fn secrets(&self) -> Secrets<'_> {
        Secrets(&self.pull_secret, &self.pull_secret_wo, &self.pull_secret_wo_version)
    }

    fn site(&self) -> Site {
        Site(self.proxy.clone(), self.ntp_servers.clone(), self.ssh_authorized_keys.clone())
    }

    fn id(&self) -> Id {
        self.id.or_default()
    }

    fn settings(&self) -> ImageSettings {
        ImageSettings {
            image_type: self.image_type.spelled().unwrap_or_default(),
            static_networks: items(&self.static_network).map(|host| host.parsed()).collect(),
            trust_bundle: self.ca_certificate.spelled().unwrap_or_default(),
            kernel_arguments: items(&self.kernel_arguments).map(|argument| argument.0).collect(),
            surroundings: self.site().parsed(),
        }
    }

    /// With the arguments that say what was found.
    fn holding(self, found: ImageSettings, service: Address) -> Self {
        let Site(proxy, ntp_servers, ssh_authorized_keys) = self.site().observing(found.surroundings);
        let arguments = found.kernel_arguments.into_iter().map(KernelArgument).collect();
        Self {
            image_type: Attr::from_option(found.image_type.parse().ok()),
            static_network: HostNetwork::observing(&self.static_network, found.static_networks),
            ca_certificate: Attr::from_option(found.trust_bundle.parse().ok()),
            kernel_arguments: listed(&self.kernel_arguments, arguments),
            proxy,
            ntp_servers,
            ssh_authorized_keys,
            forgotten: false.into(),
            service_url: service.into(),
            ..self
        }
    }

    async fn register(self, service: &Assisted) -> Result<Self, Diagnostic> {
        let (cluster, name) = (Reference::parsed(&self.cluster), self.name.known().map_or("", |name| &name.0));
        let made = infra_env::register(service, &cluster, name, &self.settings(), self.secrets().given()?).await;
        let id = made.map_err(failure)?.id.into();
        Ok(Self { id, forgotten: false.into(), service_url: service.address().clone().into(), ..self })
    }
}

impl Resource for InfraEnv {
    type Provider = Slipway;
    type Model = Self;
    type Private = ();

    const NAME: &'static str = "slipway_openshift_infra_env";

    fn validate(config: &Self, diagnostics: &mut Diagnostics) {
        config.secrets().validate(diagnostics);
        config.site().validate(diagnostics);
        let is_mainframe = config.cluster.known().is_some_and(|it| it.cpu_architecture == Architecture::Z.into());
        if is_mainframe && config.image_type == ImageType::Minimal.into() {
            diagnostics.push(invalid(Path::root("image_type"), "For s390x it has to be \"full-iso\"."));
        }
        if is_mainframe && !config.kernel_arguments.each().is_empty() {
            diagnostics.push(invalid(Path::root("kernel_arguments"), "An ISO for s390x takes none."));
        }
        HostNetwork::validate(config.static_network.each(), diagnostics);
    }

    fn plan(plan: &mut Plan<'_, Self>) {
        let (config, Some(prior)) = (plan.config, plan.prior.filter(|_| plan.changed())) else { return };
        let (old, new) = (prior.settings(), config.settings());
        if !prior.forgotten.or_default() {
            let has_no_keys = new.surroundings.ssh_keys.is_empty() && !config.ssh_authorized_keys.is_unknown();
            if has_no_keys && !old.surroundings.ssh_keys.is_empty() {
                let warning = Diagnostic::warning("The SSH keys stay in the ISO").at(Path::root("ssh_authorized_keys"));
                plan.diagnostics.push(warning.detail("The service cannot remove the last key. Use -replace for that."));
            }
        } else if !plugin::is_known(&config.static_network) || new.has_new_host(&old) {
            let planned = &mut plan.planned;
            (planned.id, planned.forgotten, planned.service_url) = (Attr::Unknown, Attr::Unknown, Attr::Unknown);
        } else if old != new || config.secrets().differs_from(prior.secrets()) {
            plan.diagnostics.push(without_effect());
        }
    }

    async fn create(call: &Call<Self>, planned: Self) -> Result<Self, Diagnostic> {
        let service = call.assisted(call.deadline(&planned.timeouts, |timeouts| timeouts.create), PATIENT)?;
        planned.register(&service).await
    }

    async fn read(call: &Call<Self>, state: Self) -> Result<Option<Self>, Diagnostic> {
        let id = &state.id();
        let look = |service: Assisted| async move { infra_env::find(&service, id).await };
        Ok(Some(match call.ask_assisted(call.deadline(&state.timeouts, |timeouts| timeouts.read), look).await? {
            None => state,
            Some((None, address)) => {
                call.warn_forgotten(format_args!("the infra-env {id}, or its cluster"), &state.service_url, &address);
                Self { forgotten: true.into(), ..state }
            }
            Some((Some(found), address)) => {
                let settings = ImageSettings::of(&found).as_far_as_asked(&state.settings());
                state.holding(settings, address)
            }
        }))
    }

    async fn update(call: &Call<Self>, prior: Self, planned: Self) -> Result<Self, Diagnostic> {
        let service = call.assisted(call.deadline(&planned.timeouts, |timeouts| timeouts.update), PATIENT)?;
        let (old, new) = (prior.settings(), planned.settings());
        match (infra_env::find(&service, &prior.id()).await.map_err(failure)?, new.has_new_host(&old)) {
            (Some(found), has_new_host) => {
                if has_new_host {
                    growth::admit_hosts(&service, &Reference::parsed(&planned.cluster)).await.map_err(failure)?;
                }
                let secret =
                    planned.secrets().differs_from(prior.secrets()).then(|| planned.secrets().given()).transpose()?;
                infra_env::converge(&service, &found, (&old, &new), secret).await.map_err(failure)?;
            }
            (None, true) if planned.id.is_unknown() => {
                infra_env::remove(&service, &prior.id()).await.map_err(failure)?;
                return planned.register(&service).await;
            }
            (None, true) => {
                let advice = "Make a new plan, with a refresh. It registers the cluster again for the new host.";
                return Err(Diagnostic::error("The Assisted Installer has forgotten the cluster").detail(advice));
            }
            (None, false) if !prior.forgotten.or_default() => call.warn(without_effect()),
            (None, false) => {}
        }
        Ok(Self { id: prior.id, forgotten: prior.forgotten, service_url: prior.service_url, ..planned })
    }

    async fn delete(call: &Call<Self>, state: Self) -> Result<(), Diagnostic> {
        let deadline = call.deadline(&state.timeouts, |timeouts| timeouts.delete);
        let (service, id) = (call.assisted(deadline, call.patience_unless_forgetting())?, state.id());
        let exists = async { Ok(service.infra_env(&id).await?.is_some()) };
        let what = (format!("The infra-env {id}"), &state.service_url);
        call.remove_from_assisted(what, &service, exists, infra_env::remove(&service, &id)).await
    }

    async fn import(call: &Call<Self>, id: &str) -> Result<Self, Diagnostic> {
        let id: Id =
            id.parse().map_err(|_| failure("Invalid import id\nWrite the infra-env's id in the service, a UUID."))?;
        let service = call.assisted(call.deadline(&Attr::Null, |timeouts: Timeouts| timeouts.read), PATIENT)?;
        let found = service.infra_env(&id).await.map_err(failure)?;
        let found = found.ok_or_else(|| failure(format!("The Assisted Installer does not know the infra-env {id}")))?;
        let owner = found.cluster_id.as_ref().ok_or_else(|| failure("This infra-env belongs to no cluster"))?;
        let owner = cluster::require(&service, owner).await.map_err(failure)?;
        let mut reference = Reference::to(&owner);
        if let Some(forgotten) = owner.openshift_cluster_id.filter(|_| owner.imported) {
            reference.id = forgotten.into();
        }
        let name = Attr::from_option(found.name.parse().ok());
        let model = Self { id: id.into(), name, cluster: reference.into(), ..Self::default() };
        Ok(model.holding(ImageSettings::of(&found), service.address().clone()))
    }
}

fn without_effect() -> Diagnostic {
    Diagnostic::warning("The change has no effect, since the Assisted Installer has forgotten this ISO")
        .detail("It is recorded, and goes into the ISO that is made when a host is added to static_network.")
}
