//! Real hosts, hypervisors and CLIs for the provider's tests, demo and benchmarks.
//!
//! A [`Workspace`] drives OpenTofu or Terraform, and needs no privileges. Everything else lives in a [`Lab`], which needs
//! root and has no route to the outside. `docs/guides/lab.md` describes the parts and what stands in for what.

mod api_server;
mod artefact;
mod cli;
mod coredns;
mod host;
mod hypervisor;
mod key;
mod kubectl;
mod lab;
mod mirror;
mod moto;
mod namespace;
mod openssl;
mod outside;
mod plain_cluster;
mod process;
mod remote;
mod secrets;
mod settings;
mod wait;

pub use api_server::ApiServer;
pub use artefact::{blank_image, cloud_image, helm, peer_provider, virtualization};
pub use cli::{Checked, Cli, Outcome, Running, Workspace, idle_provider_memory, peak_provider_memory};
pub use coredns::CoreDns;
pub use host::{CommandTrace, Host, HostOptions};
pub use hypervisor::Hypervisor;
pub use key::KeyPair;
pub use kubectl::Kubectl;
pub use lab::Lab;
pub use mirror::{Fault, Mirror, ReleaseVersions};
pub use moto::Moto;
pub use namespace::Namespace;
pub use outside::Outside;
pub use plain_cluster::plain_cluster;
pub use process::Run;
pub use remote::RemoteHypervisor;
pub use secrets::Secrets;
pub use settings::{Settings, hcl};
pub use wait::wait_until;

/// The Kubernetes version that hosts and the cloud image have by default.
pub const KUBERNETES: &str = "1.34.3";
/// The version before it, for upgrades. Container hosts have the images of both.
pub const OLDER_KUBERNETES: &str = "1.33.4";
/// A busybox image that every node has, with `httpd`, `wget` and `nslookup`.
pub const TEST_IMAGE: &str = "registry.test/busybox:lab";
