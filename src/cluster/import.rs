//! Finds out what a running cluster is, so that a resource can take it over. It changes nothing.

use std::{collections::BTreeMap, net::Ipv4Addr, str::FromStr};

use k8s_openapi::api::{
    core::v1::{ConfigMap, Node as NodeObject, Secret},
    rbac::v1::ClusterRoleBinding,
};
use kube::{Api, ResourceExt, api::ListParams};
use serde_json::Value;

use super::{
    Backing, ClusterTask, Credential, Document, Error, Inherited, Login, Node, Observed, PoolName, Spec, Ssh, Step,
    Taint, Task,
    access::{Door, PATIENT},
    labels::{CONTROL_PLANE, POOL},
    marks::{ADMIN_BINDING, Notes, OwnerFile, SECRET},
    observe::{kubeadm_document, node_marking, secret_text, survey},
};
use crate::{
    clients::{
        downloads::Downloads,
        libvirt::Libvirt,
        ssh::{self, Target},
    },
    hypervisor::{Marked, Site},
    node::{Aspect, Machine},
    owner::{Phase, new_id},
    pki::Subject,
    types::{DnsLabel, DnsName, Endpoint, Host, Invalid, Version},
    wait::Deadline,
};

/// Where to find a cluster.
#[derive(Clone, Debug, PartialEq)]
pub enum ImportId {
    /// `libvirt:<name>`: on the provider's hypervisor.
    Libvirt(DnsLabel),
    /// `ssh:<host>`: on this control plane.
    Ssh(Host),
}

impl FromStr for ImportId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().split_once(':') {
            Some(("libvirt", name)) => name.parse().map(Self::Libvirt),
            Some(("ssh", host)) => host.trim_start_matches("//").parse().map(Self::Ssh),
            _ => Err(Invalid(format!(
                "{text:?} is neither \"ssh:<address of a control plane>\" nor \"libvirt:<cluster name>\""
            ))),
        }
    }
}

/// What was found.
#[derive(Debug)]
pub enum Discovery {
    /// A cluster that Slipway built, with the arguments that were last applied.
    Ours {
        /// As they were [declared](super::Cluster::declare).
        arguments: String,
        /// What is known so far.
        state: super::State,
    },
    /// A cluster that something else built.
    Foreign(Foreign, super::State),
    /// VMs of Slipway's that cannot be asked what they are. Enough is known to destroy them.
    Remains {
        /// The cluster's name.
        name: DnsLabel,
        /// What the hypervisor remembers.
        marked: Marked,
        /// The version that they were made for.
        version: Option<Version>,
        /// Why nothing more is known.
        reason: Error,
    },
}

/// A cluster that something else built with kubeadm.
#[derive(Debug)]
pub struct Foreign {
    /// Its ClusterConfiguration.
    pub configuration: Value,
    /// Its nodes' pools and addresses.
    pub nodes: BTreeMap<DnsName, (PoolName, Host)>,
    /// Whether its control planes run ordinary pods.
    pub schedulable: bool,
    /// Whether it has kube-proxy.
    pub has_kube_proxy: bool,
    /// Its endpoint, unless that is its only control plane.
    pub load_balancer: Option<Endpoint>,
}

impl Discovery {
    /// Asks the control plane at `login`.
    pub async fn over_ssh(login: &Login, ssh: &Ssh, connections: &ssh::Ssh) -> Result<Self, Error> {
        Self::through(&ssh.target(login, None, None), connections).await
    }

    /// Asks the hypervisor for the cluster's control planes, and then those.
    pub async fn on_hypervisor(
        uri: &str,
        name: &DnsLabel,
        ssh: &Ssh,
        connections: &ssh::Ssh,
        downloads: &Downloads,
        deadline: &Deadline,
    ) -> Result<Self, Error> {
        let libvirt = Libvirt::new(uri);
        let missing = || Error::Failed(format!("The hypervisor has no cluster named {name}"));
        let marked = Site::marks(&libvirt, name, deadline).await?.ok_or_else(missing)?;
        let Marked { mark, network, pool } = marked.clone();
        let site = Site { libvirt, downloads: downloads.clone(), name: name.clone(), mark, network, pool };

        let (mut version, mut reason) = (None, Error::Failed("It has no control plane among its VMs.".into()));
        for vm in site.observe(&[].into(), deadline).await?.vms.into_values() {
            let Some((notes, address)) = Notes::read(&vm.notes).zip(vm.address) else { continue };
            version = Some(notes.version);
            if notes.pool == PoolName::ControlPlane {
                let login = Login { host: Host::Ip(address.into()), port: 22, user: notes.user };
                let mut target = ssh.target(&login, vm.host_public_key.and_then(|key| key.parse().ok()), None);
                target.via = target.via.or(Target::from_libvirt_uri(uri)?.map(Box::new));
                match Self::through(&target, connections).await {
                    Ok(found @ Self::Ours { .. }) => return Ok(found),
                    Ok(_) => reason = Error::Failed("Its creation did not finish.".into()),
                    Err(error) => reason = error,
                }
            }
        }
        Ok(Self::Remains { name: name.clone(), marked, version, reason })
    }

    async fn through(target: &Target, connections: &ssh::Ssh) -> Result<Self, Error> {
        let machine = Machine::new(connections.connect(target, PATIENT).await?);
        let report = survey(&machine, "", PATIENT).await?;
        let not_a_control_plane =
            || Error::Failed(format!("{} is not a control plane\nIt has no /etc/kubernetes/admin.conf.", target.host));
        let door = Door::open(connections, target, &machine, &report).await.ok_or_else(not_a_control_plane)?;
        let client = door.api.client();
        let uid = door.api.uid().await?;

        let maps = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
        let mut documents = BTreeMap::new();
        for (kind, map, key) in [
            (Document::Cluster, "kubeadm-config", "ClusterConfiguration"),
            (Document::Kubelet, "kubelet-config", "kubelet"),
            (Document::KubeProxy, "kube-proxy", "config.conf"),
        ] {
            documents.extend(
                maps.get_opt(map).await?.and_then(|map| kubeadm_document(&map, key)).map(|document| (kind, document)),
            );
        }
        let not_kubeadm =
            || Error::Failed("The cluster was not built by kubeadm\nIt has no ConfigMap kubeadm-config.".into());
        let configuration = documents.get(&Document::Cluster).cloned().ok_or_else(not_kubeadm)?;
        let entry: Host = target.host.parse().map_err(|Invalid(reason)| Error::Failed(reason))?;
        let endpoint = configuration["controlPlaneEndpoint"].as_str().and_then(|text| text.parse().ok());
        let endpoint = endpoint.or_else(|| {
            report.attachment("admin")?.parse::<crate::clients::kubernetes::Kubeconfig>().ok()?.server()?.parse().ok()
        });

        let secret = Api::<Secret>::namespaced(client.clone(), "kube-system").get_opt(SECRET).await?;
        let stored = |key| secret_text(secret.as_ref()?, key);
        let owner = report.attachment("owner").and_then(|text| serde_json::from_str::<OwnerFile>(&text).ok());
        let id = stored("id").or(owner.as_ref().map(|owner| owner.mark.id.clone())).unwrap_or_else(new_id);
        let mut observed = Observed::unseen(id, endpoint.unwrap_or_else(|| Endpoint::api(entry.clone())));
        observed.complete = owner.as_ref().is_none_or(|owner| owner.mark.phase == Phase::Complete);
        observed.uid = Some(uid);

        let binding = Api::<ClusterRoleBinding>::all(client.clone()).get_opt(ADMIN_BINDING).await?;
        let credential = match binding.and_then(|binding| binding.subjects?.pop()) {
            Some(admin) => Credential::issue(&machine, Subject::new(&admin.name, &[]), None).await?,
            None => door.admin.clone(),
        };
        if let Some(arguments) = stored("arguments") {
            return Ok(Self::Ours {
                arguments,
                state: super::State { observed, ssh_key: None, credential: Some(credential) },
            });
        }

        if owner.is_some_and(|owner| !owner.imported) {
            return Err(Error::Failed(
                "The cluster does not hold its arguments\nIts creation did not finish, or its Secret was deleted. Apply the \
                 configuration that was being created, or wipe each machine by running slipway-reset on it."
                    .into(),
            ));
        }

        let objects = Api::<NodeObject>::all(client).list(&ListParams::default()).await?.items;
        let inventory = crate::node::Inventory::read(&report);
        let mut nodes = BTreeMap::new();
        for object in &objects {
            let unusable = || Error::Failed(format!("Node {} has no internal IPv4 address", object.name_any()));
            let address = internal_address(object).ok_or_else(unusable)?;
            // The machine that the user named may be reached by another address than the cluster knows.
            let host =
                if inventory.interface_with(address).is_some() { entry.clone() } else { Host::Ip(address.into()) };
            let name: DnsName = object.name_any().parse().map_err(|Invalid(reason)| Error::Failed(reason))?;
            let login = Login { host: host.clone(), port: target.port, user: target.user.clone() };
            let node =
                Node { claimed: true, address: Some(address), ..Node::unseen(pool(object), Backing::Host(login)) };
            observed.nodes.insert(name.clone(), node);
            nodes.insert(name, (pool(object), host));
        }
        let is_a_node = |endpoint: &Endpoint| {
            endpoint.port == 6443
                && (endpoint.host == entry
                    || objects
                        .iter()
                        .any(|object| internal_address(object).is_some_and(|it| endpoint.host.ipv4() == Some(it))))
        };
        let is_alone = nodes.values().filter(|(pool, _)| *pool == PoolName::ControlPlane).count() == 1;
        let foreign = Foreign {
            configuration,
            nodes,
            schedulable: objects.iter().all(|object| !node_marking(object).0.taints.contains(&Taint::control_plane())),
            has_kube_proxy: documents.contains_key(&Document::KubeProxy),
            load_balancer: Some(observed.endpoint.clone()).filter(|endpoint| !is_alone || !is_a_node(endpoint)),
        };
        observed.inherited = Some(Inherited { documents, settings: None });
        Ok(Self::Foreign(foreign, super::State { observed, ssh_key: None, credential: Some(credential) }))
    }
}

fn internal_address(object: &NodeObject) -> Option<Ipv4Addr> {
    let addresses = object.status.as_ref()?.addresses.as_ref()?;
    addresses.iter().filter(|address| address.type_ == "InternalIP").find_map(|address| address.address.parse().ok())
}

fn pool(object: &NodeObject) -> PoolName {
    let name = match object.labels().get(POOL) {
        _ if object.labels().contains_key(CONTROL_PLANE) => return PoolName::ControlPlane,
        Some(pool) => pool,
        None => "workers",
    };
    PoolName::Workers(name.parse().or("workers".parse()).expect("the default is a label"))
}

impl Observed {
    /// For nodes that are known to be members but have not been seen: takes them as well until they are.
    /// Otherwise one that is silent would count as having lost its data.
    pub fn presume_members(&mut self, spec: &Spec) {
        let aspects = [Aspect::System, Aspect::Runtime, Aspect::Access, Aspect::Disk].map(Task::Apply);
        for name in self.nodes.keys().cloned().collect::<Vec<_>>() {
            for task in [Task::Claim, Task::Install, Task::Join, Task::Label].into_iter().chain(aspects) {
                self.expect(spec, &Step::Node(name.clone(), task));
            }
        }
        self.nodes.values_mut().for_each(Node::fall_silent);
        self.api.settings = self.inherited.is_none().then(|| spec.published_settings(self));
        self.expect(spec, &Step::Cluster(ClusterTask::SetCorefile));
    }

    /// Takes the hosts of `spec`, which was made from what was found, as the cluster's. If Slipway did not build
    /// them, their settings count as the ones in `spec` until that changes.
    pub fn adopt(&mut self, spec: &Spec) {
        self.aim_at(spec);
        self.nodes.retain(|_, node| node.vm().is_none());
        self.nodes.values_mut().for_each(|node| node.claimed = true);
        self.ssh_key_token.clone_from(&spec.requests.ssh_key);
        self.presume_members(spec);
        if self.inherited.is_none() {
            return;
        }
        let found = self.clone();
        for (name, node) in &mut self.nodes {
            let aspects = [Aspect::System, Aspect::Runtime, Aspect::Kubelet, Aspect::ControlPlane, Aspect::Etcd];
            let digests =
                aspects.into_iter().filter_map(|aspect| Some((aspect, spec.settings(aspect, &found, name, node)?)));
            node.baseline = Some(digests.collect());
        }
        self.inherited.iter_mut().for_each(|inherited| inherited.settings = Some(spec.published_settings(&found)));
    }
}
