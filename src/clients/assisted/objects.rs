//! What the service sends, as far as it is used. The fields are named as in its API description.
//!
//! False, zero and empty values are often left out, and states are kept as text because new ones keep appearing.
#![expect(missing_docs, reason = "the API description documents the fields")]

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};

use super::{Id, request::parse};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub id: Id,
    pub kind: String,
    pub name: String,
    pub base_dns_domain: String,
    pub openshift_version: String,
    pub cpu_architecture: String,
    pub high_availability_mode: String,
    pub control_plane_count: u8,
    pub schedulable_masters: bool,
    pub user_managed_networking: bool,
    pub machine_networks: Vec<Network>,
    pub cluster_networks: Vec<Network>,
    pub service_networks: Vec<Network>,
    pub api_vips: Vec<Vip>,
    pub ingress_vips: Vec<Vip>,
    pub api_vip_dns_name: String,
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
    pub additional_ntp_source: String,
    pub ssh_public_key: String,
    pub monitored_operators: Vec<Operator>,
    /// JSON, in which a null or an empty list means something.
    pub install_config_overrides: String,
    pub tags: String,
    pub imported: bool,
    pub openshift_cluster_id: Option<Id>,
    pub status: String,
    pub status_info: String,
    pub progress: ClusterProgress,
    #[serde(rename = "last-installation-preparation")]
    pub last_preparation: Preparation,
    #[serde(deserialize_with = "embedded")]
    pub validations_info: Validations,
    pub hosts: Vec<Host>,
}

impl Cluster {
    /// Its tags.
    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tags.split(',').filter(|tag| !tag.is_empty())
    }

    /// Whether hosts that register now are added to a running cluster.
    pub fn takes_added_hosts(&self) -> bool {
        self.kind == "AddHostsCluster"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Network {
    pub cidr: String,
    pub host_prefix: u8,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Vip {
    pub ip: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Operator {
    pub name: String,
    pub operator_type: String,
    pub dependency_only: bool,
    pub status: String,
    pub status_info: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterProgress {
    pub total_percentage: i64,
    pub finalizing_stage: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Preparation {
    pub status: String,
    pub reason: String,
}

/// The checks of a cluster or a host, by category.
pub type Validations = BTreeMap<String, Vec<Validation>>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Validation {
    pub id: String,
    pub status: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Host {
    pub id: Id,
    pub kind: String,
    pub infra_env_id: Id,
    pub created_at: Timestamp,
    /// The name that was set, or else the one in the inventory, or else the id.
    pub requested_hostname: String,
    pub role: String,
    pub installation_disk_id: String,
    pub status: String,
    pub status_info: String,
    pub progress: HostProgress,
    #[serde(deserialize_with = "embedded")]
    pub validations_info: Validations,
    #[serde(deserialize_with = "embedded")]
    pub inventory: Option<Inventory>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HostProgress {
    pub current_stage: String,
    pub progress_info: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Inventory {
    pub hostname: String,
    pub interfaces: Vec<Interface>,
    pub disks: Vec<Disk>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Interface {
    pub mac_address: String,
    pub ipv4_addresses: Vec<String>,
    pub ipv6_addresses: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Disk {
    pub id: String,
    pub name: String,
    pub by_id: String,
    pub by_path: String,
    pub size_bytes: u64,
    pub installation_eligibility: Eligibility,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Eligibility {
    pub eligible: bool,
    pub not_eligible_reasons: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct InfraEnv {
    pub id: Id,
    pub name: String,
    pub cluster_id: Option<Id>,
    #[serde(rename = "type")]
    pub image_type: String,
    pub ssh_authorized_key: String,
    pub proxy: InfraEnvProxy,
    pub additional_ntp_sources: String,
    pub additional_trust_bundle: String,
    #[serde(deserialize_with = "embedded")]
    pub static_network_config: Vec<HostNetwork>,
    #[serde(deserialize_with = "embedded")]
    pub kernel_arguments: Vec<KernelArgument>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct InfraEnvProxy {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct HostNetwork {
    pub network_yaml: String,
    pub mac_interface_map: Vec<NamedMac>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct NamedMac {
    pub mac_address: String,
    pub logical_nic_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct KernelArgument {
    pub value: String,
}

/// It has no `Debug`: whoever has the URL gets the ISO, and the pull secret in it.
#[derive(Deserialize)]
pub struct SignedUrl {
    pub url: String,
    /// The year 1 stands for never.
    pub expires_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    pub password: String,
    pub console_url: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Manifest {
    pub folder: String,
    pub file_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub event_time: Timestamp,
    pub severity: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub display_name: String,
    pub support_level: String,
    pub default: bool,
    pub cpu_architectures: Vec<String>,
}

/// A string that holds JSON, or nothing.
fn embedded<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(deserializer: D) -> Result<T, D::Error> {
    match String::deserialize(deserializer)?.trim() {
        "" | "null" => Ok(T::default()),
        text => parse("a field", text.as_bytes()).map_err(serde::de::Error::custom),
    }
}
