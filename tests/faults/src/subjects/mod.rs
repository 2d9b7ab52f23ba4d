//! Each resource type, with what it is run against. `slipway_cluster_pki` is missing because it touches nothing.

mod addons;
mod credentials;
mod dns;
mod federation;
mod hosts;
mod kubernetes;
mod kubevirt;
mod libvirt;
mod openshift;

use std::path::Path;

use anyhow::Result;

use crate::trial::Campaign;

/// What a subject runs on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    /// API servers and stand-ins on loopback.
    Servers,
    /// A container host or a hypervisor.
    Machine,
    /// A cluster that kubeadm built on container hosts.
    Cluster,
}

/// A row of the campaign.
pub struct Subject {
    pub name: &'static str,
    pub ground: Ground,
    pub run: fn(&mut Campaign, &Path) -> Result<()>,
}

const fn subject(name: &'static str, ground: Ground, run: fn(&mut Campaign, &Path) -> Result<()>) -> Subject {
    Subject { name, ground, run }
}

pub const SUBJECTS: &[Subject] = &[
    subject("openshift_installation", Ground::Servers, openshift::installation),
    subject("openshift_assisted_cluster", Ground::Servers, openshift::cluster),
    subject("openshift_infra_env", Ground::Servers, openshift::infra_env),
    subject("addon", Ground::Servers, addons::manifests),
    subject("addon-chart", Ground::Servers, addons::chart),
    subject("cni_plugin", Ground::Servers, addons::cni),
    subject("federation", Ground::Servers, federation::host),
    subject("federation_member", Ground::Servers, federation::member),
    subject("federated_service", Ground::Servers, federation::service),
    subject("kubevirt_vm", Ground::Servers, kubevirt::vm),
    subject("network_attachment", Ground::Servers, kubevirt::attachment),
    subject("load_balancer_service", Ground::Servers, kubevirt::load_balancer),
    subject("dns_record", Ground::Servers, dns::record),
    subject("bootstrap_token", Ground::Servers, credentials::bootstrap_token),
    subject("service_account_token", Ground::Servers, credentials::account_token),
    subject("client_certificate", Ground::Servers, credentials::certificate),
    subject("libvirt_network", Ground::Machine, libvirt::network),
    subject("node_file", Ground::Machine, hosts::file),
    subject("container_runtime", Ground::Machine, hosts::runtime),
    subject("k8s_cluster", Ground::Cluster, hosts::cluster),
    subject("k8s_cluster-worker", Ground::Cluster, hosts::worker),
];
