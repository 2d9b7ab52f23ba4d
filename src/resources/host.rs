//! The `host` argument, which names one machine, and what it means when that machine does not answer.
//!
//! A resource on a machine has the attributes `host` (required), `ssh` (optional) and `machine` (`computed, stable`),
//! and implements [`OnHost`].

use std::{fmt::Display, time::Duration};

use super::{
    Slipway,
    advice::{forget, kept},
    failure,
    scalars::LibvirtUri,
    ssh::{Ssh, UserName},
};
use crate::{
    clients::ssh::{self, PublicKey, Target},
    node::{self, Machine},
    plugin::{Attr, Attributes, Context, Diagnostic, Diagnostics, Path, Plan, Resource},
    types::{self, Endpoint},
    wait::{Deadline, Look},
};

/// For a login during a refresh, so that a machine which is down does not hold up the plan.
const BRIEF: Duration = Duration::from_secs(10);
/// For one during an apply, which may have to wait for a machine that has just been made.
const PATIENT: Duration = Duration::from_secs(300);

/// A machine with sshd.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Host {
    /// The name or address to log in to. A new address must lead to the same machine. If `host_key` changes with it,
    /// the resource is replaced instead.
    #[attribute(required)]
    pub address: Attr<types::Host>,
    /// The port of its sshd, if not `ssh.port`.
    #[attribute(optional)]
    pub port: Attr<u16>,
    /// The account on it, if not `ssh.user`.
    #[attribute(optional)]
    pub user: Attr<UserName>,
    /// The public key that it must present. Without this, the one that it first presents is recorded and required.
    /// Another key says that the machine was reinstalled, and the resource is set up on it again.
    #[attribute(optional)]
    pub host_key: Attr<PublicKey>,
    /// The URI of its hypervisor. With `qemu+ssh://`, the machine is reached through that instead of `ssh.bastion`.
    #[attribute(optional)]
    pub libvirt_uri: Attr<LibvirtUri>,
}

/// How a machine is told from any other.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// What its `/etc/machine-id` holds.
    #[attribute(computed)]
    pub id: Attr<String>,
    /// The public key that it presents.
    #[attribute(computed)]
    pub host_key: Attr<PublicKey>,
    /// The `host:port` of the bastion that it is reached through.
    #[attribute(computed)]
    pub bastion: Attr<Endpoint>,
    /// The public key that the bastion presents.
    #[attribute(computed)]
    pub bastion_host_key: Attr<PublicKey>,
}

/// The model of a resource that lives on one machine.
pub trait OnHost {
    /// Its `host`, `ssh` and `machine`.
    fn place(&self) -> (&Attr<Host>, &Attr<Ssh>, &Attr<Identity>);
}

/// A machine that has let us in.
#[derive(Clone)]
pub struct Visit {
    pub machine: Machine,
    /// For the resource's `machine`. Outside a refresh, it is the planned one if that is known.
    pub identity: Identity,
}

impl Host {
    /// The machine that an import id names, as `[user@]address[:port]`.
    pub fn imported(id: &str) -> Result<Self, Diagnostic> {
        let (user, place) = id.trim().rsplit_once('@').map_or((None, id.trim()), |(user, place)| (Some(user), place));
        let with_port = || place.parse().ok().map(|it: Endpoint| (it.host, Some(it.port)));
        let place = place.parse().ok().map(|address| (address, None)).or_else(with_port);
        let (Some((address, port)), Ok(user)) = (place, user.map(str::parse).transpose()) else {
            let error = Diagnostic::error(format!("{id:?} does not name a machine"));
            return Err(error.detail("Write [user@]address[:port]. The key is that of the provider's `ssh`."));
        };
        let (port, user) = (Attr::from_option(port), Attr::from_option(user));
        Ok(Self { address: Attr::Known(address), port, user, ..Self::default() })
    }

    /// The address, by which logs name the resource.
    pub fn label(model: &impl OnHost) -> Option<String> {
        model.place().0.known()?.address.known().map(ToString::to_string)
    }

    /// Refuses what only a cluster's `ssh` can do.
    pub fn validate(config: &impl OnHost, diagnostics: &mut Diagnostics) {
        if config.place().1.known().is_some_and(|ssh| !ssh.authorized_keys.is_null()) {
            let error = Diagnostic::error("Only the VMs of a cluster are given keys").detail("Leave it out here.");
            diagnostics.push(error.at(Path::root("ssh").attribute("authorized_keys")));
        }
    }

    /// The `machine` to plan. It is unknown where the machine may be a new one, on which an update starts afresh.
    pub fn plan<R: Resource<Model: OnHost>>(plan: &mut Plan<'_, R>) -> Attr<Identity> {
        let Some((before, _, recorded)) = plan.prior.map(OnHost::place) else { return Attr::Unknown };
        let Some(host) = plan.config.place().0.known() else { return Attr::Unknown };
        if host.host_key.is_null() || recorded.known().is_some_and(|recorded| recorded.host_key == host.host_key) {
            return recorded.clone();
        }
        if before.known().is_some_and(|before| before.address != host.address) {
            plan.replace(Path::root("host").attribute("address"));
        }
        Attr::Unknown
    }

    fn target(&self, ssh: &Ssh, provider: &Ssh, recorded: &Identity) -> Result<(Target, Option<Endpoint>), Miss> {
        let address = self.address.cloned().ok_or_else(|| Miss::NoContact("The host has no address".into()))?;
        let (login, ssh) = (ssh.or(provider).login(address, &self.port, &self.user), ssh.parsed(provider));
        let bastion = ssh.bastion.as_ref().map(|it| Endpoint { host: it.login.host.clone(), port: it.login.port });
        let bastion_key = recorded.bastion_host_key.cloned().filter(|_| recorded.bastion.known() == bastion.as_ref());
        let target = ssh.target(&login, self.host_key.cloned().or(recorded.host_key.cloned()), bastion_key);
        let hypervisor = self.libvirt_uri.known().map(|uri| Target::from_libvirt_uri(&uri.0)).transpose()?.flatten();
        Ok(match hypervisor {
            Some(hypervisor) => (Target { via: Some(Box::new(hypervisor)), ..target }, None),
            None => (target, bastion),
        })
    }
}

/// Why work on a machine failed.
enum Miss {
    /// Nothing could be learnt of it.
    NoContact(String),
    /// Another machine answered.
    Other(Diagnostic),
    Failed(Diagnostic),
}

impl From<ssh::Error> for Miss {
    fn from(error: ssh::Error) -> Self {
        match error {
            ssh::Error::HostKeyMismatch { .. } => Self::NoContact(format!("{error} It goes in host.host_key.")),
            _ => Self::NoContact(error.to_string()),
        }
    }
}

impl From<node::Error> for Miss {
    fn from(error: node::Error) -> Self {
        match error {
            node::Error::Ssh(error) => error.into(),
            _ => Self::Failed(failure(error)),
        }
    }
}

impl From<Miss> for Diagnostic {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::NoContact(reason) => failure(reason),
            Miss::Other(error) | Miss::Failed(error) => error,
        }
    }
}

impl Context<Slipway> {
    /// The machine for a create, update or import. One that is still booting is waited for.
    pub(super) async fn visit(&self, model: &impl OnHost, deadline: &Deadline) -> Result<Visit, Diagnostic> {
        let visit = self.log_in(model, deadline, true).await?;
        Ok(Visit { identity: model.place().2.cloned().unwrap_or(visit.identity), ..visit })
    }

    /// Looks at the machine for a refresh. Gives none, with a warning, if the state has to stand as it is.
    pub(super) async fn refresh_host<T, F: Future<Output = Result<T, node::Error>>>(
        &self,
        model: &impl OnHost,
        deadline: &Deadline,
        look: impl FnOnce(Visit) -> F,
    ) -> Result<Option<T>, Diagnostic> {
        let reason = match self.on_host(model, deadline, look).await {
            Ok(seen) => return Ok(Some(seen)),
            Err(Miss::NoContact(reason)) => reason,
            Err(Miss::Other(error)) if self.provider().forget_unreachable => error.to_string(),
            Err(miss) => return Err(miss.into()),
        };
        self.warn(kept("The machine", reason));
        Ok(None)
    }

    /// Takes `what` off the machine, or leaves it with a warning if the user lets an unreachable one go.
    pub(super) async fn remove_from_host<F: Future<Output = Result<(), node::Error>>>(
        &self,
        model: &impl OnHost,
        deadline: &Deadline,
        what: impl Display,
        delete: impl FnOnce(Visit) -> F,
    ) -> Result<(), Diagnostic> {
        match self.on_host(model, deadline, delete).await {
            Err(miss @ (Miss::NoContact(_) | Miss::Other(_))) if self.provider().forget_unreachable => {
                let left = Diagnostic::warning(format!("{what} stays behind, if its machine still exists"));
                self.warn(left.detail(Diagnostic::from(miss).to_string()));
                Ok(())
            }
            Err(miss @ Miss::NoContact(_)) => Err(Diagnostic::from(miss).detail(forget("machine"))),
            outcome => Ok(outcome?),
        }
    }

    async fn on_host<T, F: Future<Output = Result<T, node::Error>>>(
        &self,
        model: &impl OnHost,
        deadline: &Deadline,
        work: impl FnOnce(Visit) -> F,
    ) -> Result<T, Miss> {
        let visit = self.log_in(model, deadline, false).await?;
        let outcome = deadline.bound("the machine's commands to end", work(visit)).await;
        Ok(outcome.map_err(ssh::Error::from)??)
    }

    async fn log_in(&self, model: &impl OnHost, deadline: &Deadline, waits: bool) -> Result<Visit, Miss> {
        let (provider, (host, ssh, recorded)) = (self.provider(), model.place());
        let Some(host) = host.known().filter(|_| provider.is_known) else {
            return Err(Miss::NoContact("The provider's `ssh` argument is not known until apply".into()));
        };
        let recorded = recorded.cloned().unwrap_or_default();
        let (target, bastion) = host.target(&ssh.cloned().unwrap_or_default(), &provider.ssh, &recorded)?;

        let connect = || async {
            match provider.connections.connect(&target, BRIEF).await {
                Err(error) if waits && error.is_transient() => Ok(Look::NotYet(error.to_string())),
                outcome => outcome.map(Look::Done),
            }
        };
        let machine = Machine::new(deadline.within(PATIENT).until(&format!("{target} to answer"), connect).await?);
        let id = deadline.bound("its first command", machine.run("cat /etc/machine-id || true", &[], &[])).await;
        let id = id.map_err(ssh::Error::from)??.trim().to_owned();

        if let Some(expected) = recorded.id.known().filter(|expected| **expected != id) {
            let error = Diagnostic::error("The address leads to another machine").detail(format!(
                "The resource is on the machine with the id {expected}, but {target} has {id}. Nothing was changed. \
                 Point `host` back at that machine."
            ));
            return Err(Miss::Other(error.detail(forget("machine"))));
        }
        let session = machine.session();
        let identity = Identity {
            id: id.into(),
            host_key: session.host_key().clone().into(),
            bastion_host_key: Attr::from_option(session.jump_host_key().filter(|_| bastion.is_some()).cloned()),
            bastion: Attr::from_option(bastion),
        };
        Ok(Visit { machine, identity })
    }
}
