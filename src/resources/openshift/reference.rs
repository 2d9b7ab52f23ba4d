//! The object by which an infra-env and an installation name their cluster.

use std::net::IpAddr;

use super::cluster::Architecture;
use crate::{
    clients::assisted::{Cluster, Id},
    openshift::{Release, cluster::Identity},
    plugin::{Attr, Attributes},
    types::DnsName,
};

/// A cluster in the Assisted Installer, with all that is needed to add workers after the service has forgotten it.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Reference {
    /// Its id.
    #[attribute(required, replace)]
    pub id: Attr<Id>,
    /// Its name and base domain, with a dot between them.
    #[attribute(required)]
    pub domain: Attr<DnsName>,
    /// The release that it is installed with.
    #[attribute(optional)]
    pub version: Attr<Release>,
    /// The architecture of its hosts.
    #[attribute(optional)]
    pub cpu_architecture: Attr<Architecture>,
    /// The floating address of its API, if it has one.
    #[attribute(optional)]
    pub api_vip: Attr<IpAddr>,
}

impl Reference {
    /// The reference to what the service holds.
    pub fn to(cluster: &Cluster) -> Self {
        let domain = format!("{}.{}", cluster.name, cluster.base_dns_domain);
        Self {
            id: cluster.id.clone().into(),
            domain: Attr::from_option(domain.parse().ok()),
            version: Attr::from_option(cluster.openshift_version.parse().ok()),
            cpu_architecture: Architecture::named(&cluster.cpu_architecture).into(),
            api_vip: Attr::from_option(cluster.api_vips.first().and_then(|vip| vip.ip.parse().ok())),
        }
    }

    /// The cluster that the `cluster` argument of a resource names.
    pub fn parsed(argument: &Attr<Self>) -> Identity {
        let reference = argument.or_default();
        Identity {
            id: reference.id.into_known().unwrap_or_default(),
            domain: reference.domain.spelled().unwrap_or_default(),
            version: reference.version.into_known(),
            architecture: reference.cpu_architecture.into_known().unwrap_or(Architecture::X86).to_string(),
            api_vip: reference.api_vip.into_known(),
        }
    }
}
