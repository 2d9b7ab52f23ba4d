//! Installs OpenShift through the Assisted Installer, and adds workers to it.
//!
//! The service forgets a cluster some weeks after its last change, while the cluster itself runs on. So nothing here
//! takes a 404 to mean that anything is gone.

pub mod cluster;
pub mod credentials;
mod error;
pub mod growth;
mod hosts;
pub mod infra_env;
pub mod installation;
mod node_certificates;
mod pull_secret;
mod release;
mod report;
mod settings;
mod stage;
mod static_network;

pub use self::{
    error::Error,
    hosts::{Machine, Machines, Role},
    pull_secret::PullSecret,
    release::Release,
    settings::{ClusterSettings, ImageSettings, PodNetwork, Proxy, Surroundings},
    stage::Stage,
    static_network::{Layout, Link, StaticNetwork},
};
