//! The attributes of an installation.

use std::collections::BTreeMap;

use crate::{
    clients::{assisted::Id, kubernetes::Kubeconfig},
    openshift::{Machine, Machines, Role, credentials::Access},
    plugin::{Attr, Attributes, Diagnostics, Path, text_scalar},
    resources::{
        arguments::invalid,
        connection::Connection,
        openshift::{
            items,
            reference::Reference,
            repeated,
            scalars::{DiskName, flaw_of_host_name},
        },
    },
    types::{DnsName, FilePath, MacAddress, Secret, Span},
};

text_scalar!(Role);

/// Waits for the hosts of a cluster, installs OpenShift on them, and holds its credentials.
///
/// A timeout or Ctrl-C leaves the installation running, and the next apply waits for it again. Destroying this resource
/// touches nothing: destroying the infra-env or the cluster is what cancels. A worker that is added to `hosts` later is
/// installed too, and its certificate requests are approved.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The `reference` of a `slipway_openshift_assisted_cluster`.
    #[attribute(required)]
    pub cluster: Attr<Reference>,
    /// The machines that boot the ISO, by the names that their nodes get. A host that is not listed stops the
    /// installation from starting. Afterwards a host that is removed stays a node, and a change to one has no effect.
    #[attribute(required)]
    pub hosts: Attr<BTreeMap<DnsName, Host>>,
    /// A directory for `kubeconfig`, `kubeadmin-password`, the ignition files and the rest. It is made with mode 0700,
    /// the files get 0600, and a destroy leaves them.
    #[attribute(optional)]
    pub output_directory: Attr<FilePath>,
    /// How to reach the cluster to approve added workers, if `kubeconfig` does not work from here.
    #[attribute(optional)]
    pub approve_with: Attr<Connection>,
    /// How long each operation may take.
    #[attribute(optional)]
    pub timeouts: Attr<Timeouts>,

    /// The cluster's id in the service.
    #[attribute(computed, stable)]
    pub id: Attr<Id>,
    /// The URL of the API server.
    #[attribute(computed, stable)]
    pub api_url: Attr<String>,
    /// The URL of the web console, if the cluster has one.
    #[attribute(computed)]
    pub console_url: Attr<String>,
    /// The password of `kubeadmin`.
    #[attribute(computed, stable, sensitive)]
    pub kubeadmin_password: Attr<Secret>,
    /// The administrator's kubeconfig.
    #[attribute(computed, stable, sensitive)]
    pub kubeconfig: Attr<Kubeconfig>,
    /// What the `kubernetes` argument of other resources takes.
    #[attribute(computed, stable)]
    pub kubernetes: Attr<Connection>,
    /// The SHA-256 of each file in `output_directory`, by its name.
    #[attribute(computed)]
    pub files: Attr<BTreeMap<String, String>>,
    /// What the last refresh found wrong with those files. Apply puts it right, and empties the list.
    #[attribute(computed)]
    pub drift: Attr<Vec<String>>,
}

/// A machine.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Host {
    /// `control-plane` or `worker`.
    #[attribute(required)]
    role: Attr<Role>,
    /// The MAC address of any of its interfaces. Without it, the machine is known by its host name.
    #[attribute(optional)]
    mac: Attr<MacAddress>,
    /// The host name that it boots with, if that is not the name that it is to get.
    #[attribute(optional)]
    discovered_name: Attr<DnsName>,
    /// The disk to overwrite, such as `/dev/vda` or a path under `/dev/disk`. Without it the service chooses, and prefers
    /// the smallest that will do.
    #[attribute(optional)]
    installation_disk: Attr<DiskName>,
}

/// Deadlines.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Timeouts {
    /// For the hosts to register and pass the service's checks. It is a part of `create` and `update`.
    #[attribute(default = "30m")]
    pub hosts: Attr<Span>,
    /// For the whole installation.
    #[attribute(default = "3h")]
    pub create: Attr<Span>,
    /// For adding workers.
    #[attribute(default = "90m")]
    pub update: Attr<Span>,
}

impl Host {
    pub fn of(machine: &Machine) -> Self {
        Self { role: machine.role.into(), mac: Attr::from_option(machine.mac), ..Self::default() }
    }

    fn parsed(self) -> Machine {
        Machine {
            role: self.role.into_known().unwrap_or(Role::Worker),
            mac: self.mac.into_known(),
            discovered_name: self.discovered_name.spelled(),
            disk: self.installation_disk.into_known().map(|disk| disk.0),
        }
    }
}

impl Model {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        Connection::validate_at(&self.approve_with, &Path::root("approve_with"), diagnostics);

        let (at, Some(hosts)) = (Path::root("hosts"), self.hosts.known()) else { return };
        for (name, host) in hosts {
            let both = (host.mac.is_known() && host.discovered_name.is_known())
                .then_some("Set only one of mac and discovered_name.");
            diagnostics.extend(flaw_of_host_name(name).or(both).map(|detail| invalid(at.key(name), detail)));
        }
        if let Some(mac) = repeated(hosts.values().filter_map(|host| host.mac.known())) {
            diagnostics.push(invalid(at.clone(), format!("Two of them have the MAC address {mac}.")));
        }
        if hosts.values().all(|host| host.role == Role::Worker.into()) {
            diagnostics.push(invalid(at, "None of them is a control plane."));
        }
    }

    pub fn machines(&self) -> Machines {
        items(&self.hosts).map(|(name, host)| (name.to_string(), host.parsed())).collect()
    }

    /// The credentials that the state holds.
    pub fn access(&self) -> Option<Access> {
        let (kubeconfig, password) = (self.kubeconfig.cloned()?, self.kubeadmin_password.cloned()?);
        Some(Access { kubeconfig, password, console_url: self.console_url.cloned() })
    }

    /// The connection for other resources. Its id is the cluster's, so they stay when only this resource is replaced.
    pub fn connection(&self) -> Connection {
        let id = self.cluster.as_ref().and_then(|cluster| cluster.id.as_ref().map(ToString::to_string));
        Connection { id, kubeconfig: self.kubeconfig.clone(), ..Connection::default() }
    }

    pub fn holding(self, Access { kubeconfig, password, console_url }: Access) -> Self {
        let model = Self {
            id: self.cluster.as_ref().and_then(|cluster| cluster.id.clone()),
            api_url: Attr::from_option(kubeconfig.server().map(str::to_owned)),
            console_url: Attr::from_option(console_url),
            kubeadmin_password: password.into(),
            kubeconfig: kubeconfig.into(),
            files: BTreeMap::new().into(),
            drift: Vec::new().into(),
            ..self
        };
        Self { kubernetes: model.connection().into(), ..model }
    }
}
