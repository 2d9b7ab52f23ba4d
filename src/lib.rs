//! Slipway builds Kubernetes clusters and keeps them in their declared shape.
//!
//! Imports point one way: `resources` -> domains -> `clients`, and `resources` -> `plugin`.
//! Every layer may use [`types`], [`json`], [`corefile`], [`owner`] and [`wait`].
//!
//! An error's first line is its summary, and the lines after it say what was seen and what to do.

// Lets derives name this crate from inside it as they do from outside.
extern crate self as slipway;

pub mod addon;
pub mod clients;
pub mod cluster;
pub mod corefile;
pub mod dns;
pub mod federation;
#[cfg(test)]
mod fuzz;
pub mod hypervisor;
pub mod json;
pub mod kubevirt;
pub mod node;
pub mod openshift;
pub mod owner;
pub mod pki;
pub mod plugin;
pub mod resources;
pub mod types;
pub mod wait;
