//! The `kubernetes` object, which says how to reach a cluster.

mod reach;

pub use self::reach::{Cluster, Clusters};
use super::{
    scalars::LibvirtUri,
    ssh::{Ssh, UserName},
};
use crate::{
    clients::{
        kubernetes::{self, Kubeconfig, Source},
        ssh::{PrivateKey, PublicKey, Target},
    },
    plugin::{Attr, Attributes, Diagnostic, Diagnostics, Path, Plan, Resource},
    types::{FilePath, Host},
};

/// How to reach a cluster.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Connection {
    /// Changes only when the cluster is replaced, and then replaces the resource that it is given to.
    #[attribute(optional)]
    pub id: Attr<String>,
    /// The text of a kubeconfig.
    #[attribute(optional, sensitive)]
    pub kubeconfig: Attr<Kubeconfig>,
    /// The path of a kubeconfig, instead of its text.
    #[attribute(optional)]
    pub config_path: Attr<FilePath>,
    /// The context to use, if not the current one.
    #[attribute(optional)]
    pub context: Attr<String>,
    /// An SSH tunnel to the API server, if it cannot be reached directly.
    #[attribute(optional)]
    pub tunnel: Attr<Tunnel>,
}

/// A machine that connects to the API server for us.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Tunnel {
    /// A `qemu+ssh://` URI, to go through that hypervisor with the login that libvirt uses, instead of `host`.
    #[attribute(optional)]
    pub libvirt_uri: Attr<LibvirtUri>,
    /// The machine's name or address.
    #[attribute(optional)]
    pub host: Attr<Host>,
    /// The port of its sshd.
    #[attribute(optional)]
    pub port: Attr<u16>,
    /// The account on it.
    #[attribute(optional)]
    pub user: Attr<UserName>,
    /// The key for it. Without one, the provider's key or the agent is used.
    #[attribute(optional, sensitive)]
    pub private_key: Attr<PrivateKey>,
    /// The public key that it must present.
    #[attribute(optional)]
    pub host_key: Attr<PublicKey>,
}

impl Connection {
    /// Checks the `kubernetes` argument of a resource.
    pub fn validate(argument: &Attr<Self>, diagnostics: &mut Diagnostics) {
        Self::validate_at(argument, &Path::root("kubernetes"), diagnostics);
    }

    /// Checks a connection that is anywhere else.
    pub fn validate_at(argument: &Attr<Self>, at: &Path, diagnostics: &mut Diagnostics) {
        let Some(connection) = argument.known() else { return };
        let mut refuse = |summary: &str| diagnostics.push(Diagnostic::error(summary).at(at.clone()));
        match (&connection.kubeconfig, &connection.config_path) {
            (Attr::Known(_), Attr::Known(_)) => refuse("Set only one of kubeconfig and config_path"),
            (Attr::Null, Attr::Null) if connection.id.is_null() => refuse("Set kubeconfig or config_path"),
            _ => {}
        }
        match connection.tunnel.known().map(|tunnel| (&tunnel.host, &tunnel.libvirt_uri)) {
            Some((Attr::Known(_), Attr::Known(_))) => refuse("Set only one of tunnel.host and tunnel.libvirt_uri"),
            Some((Attr::Null, Attr::Null)) => refuse("Set tunnel.host or tunnel.libvirt_uri"),
            _ => {}
        }
    }

    /// Replaces a resource whose cluster is being replaced. Any other change of connection is made in place.
    pub fn plan<R: Resource>(plan: &mut Plan<'_, R>, argument: fn(&R::Model) -> &Attr<Self>) {
        let Some((prior, config)) = plan.prior.zip(argument(plan.config).known()) else { return };
        let is_another = match (argument(prior).known().and_then(|prior| prior.id.known()), &config.id) {
            (_, Attr::Unknown) => true,
            (Some(old), Attr::Known(new)) => old != new,
            _ => false,
        };
        if is_another {
            plan.replace(Path::root("kubernetes").attribute("id"));
        }
    }

    fn parsed(&self, ssh: &Ssh) -> Result<kubernetes::Connection, String> {
        let source = match (self.kubeconfig.cloned(), self.config_path.known()) {
            (Some(text), _) => Source::Text(text),
            (None, Some(path)) => Source::File(path.expanded()),
            (None, None) => return Err("The connection has no kubeconfig\nIts cluster has not been built yet.".into()),
        };
        let tunnel = self.tunnel.known().map(|tunnel| tunnel.parsed(ssh)).transpose()?.flatten();
        Ok(kubernetes::Connection { source, context: self.context.cloned(), tunnel })
    }
}

impl Tunnel {
    fn parsed(&self, ssh: &Ssh) -> Result<Option<Target>, String> {
        if let Some(uri) = self.libvirt_uri.known() {
            return Target::from_libvirt_uri(&uri.0).map_err(|error| error.to_string());
        }
        let own = Ssh { private_key: self.private_key.clone(), ..Ssh::default() };
        let direct = Ssh { bastion: Attr::Null, ..ssh.clone() };
        let login = self.host.cloned().map(|host| ssh.login(host, &self.port, &self.user));
        Ok(login.map(|login| own.parsed(&direct).target(&login, self.host_key.cloned(), None)))
    }
}
