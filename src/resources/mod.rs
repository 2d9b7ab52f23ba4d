//! The provider as HCL shows it: a file or folder for each type, and for each argument that types share.

mod addon;
mod advice;
mod arguments;
mod authorities;
mod bootstrap_token;
mod client_certificate;
mod cluster_pki;
mod cni_plugin;
mod connection;
mod credentials;
mod dns_record;
mod drift;
mod federation;
mod host;
mod k8s_cluster;
mod kubeconfig;
mod kubevirt_vm;
mod libvirt_network;
mod load_balancer_service;
mod mac_address;
mod network_attachment;
mod node_file;
mod object;
mod openshift;
mod provider;
mod runtime;
mod scalars;
mod service_account_token;
mod ssh;
mod timeouts;

use std::fmt::Display;

pub use provider::Slipway;

use crate::plugin::{Catalog, Diagnostic, Path};

/// Everything that the provider offers.
pub fn catalog() -> Catalog<Slipway> {
    Catalog::new("slipway/slipway")
        .resource::<k8s_cluster::K8sCluster>()
        .resource::<runtime::ContainerRuntime>()
        .function::<runtime::NoProxy>()
        .resource::<openshift::AssistedCluster>()
        .resource::<openshift::InfraEnv>()
        .resource::<openshift::Installation>()
        .ephemeral::<openshift::Iso>()
        .ephemeral::<openshift::Credentials>()
        .data_source::<openshift::Versions>()
        .resource::<cluster_pki::Model>()
        .resource::<client_certificate::Model>()
        .resource::<bootstrap_token::Model>()
        .resource::<service_account_token::Model>()
        .resource::<node_file::Model>()
        .ephemeral::<kubeconfig::Model>()
        .resource::<addon::Addon>()
        .resource::<cni_plugin::CniPlugin>()
        .resource::<kubevirt_vm::KubevirtVm>()
        .resource::<network_attachment::Model>()
        .resource::<load_balancer_service::Model>()
        .resource::<dns_record::Model>()
        .function::<mac_address::Arguments>()
        .resource::<libvirt_network::Model>()
        .resource::<federation::Federation>()
        .resource::<federation::FederationMember>()
        .resource::<federation::FederatedService>()
        .data_source::<federation::Members>()
}

/// A path such as `libvirt.network.cidr`.
fn path(dotted: &str) -> Path {
    dotted.split('.').fold(Path::default(), |path, name| path.attribute(name))
}

/// An error whose first line is its summary.
fn failure(message: impl Display) -> Diagnostic {
    split(Diagnostic::error, &message.to_string())
}

/// A warning whose first line is its summary.
fn warning(message: impl Display) -> Diagnostic {
    split(Diagnostic::warning, &message.to_string())
}

fn split(make: fn(String) -> Diagnostic, message: &str) -> Diagnostic {
    match message.split_once('\n') {
        Some((summary, detail)) => make(summary.to_owned()).detail(detail),
        None => make(message.to_owned()),
    }
}
