//! Networks, pools, base images and VMs on a libvirt hypervisor.
//!
//! A [`Site`] is everything that one owner has on one hypervisor, and its methods are the interface. Each of them can
//! be repeated, can be resumed after it was cut at any point, and leaves alone what does not carry the owner's id.

mod create;
mod definition;
mod disks;
mod domain;
mod error;
mod evidence;
mod identity;
mod image;
mod leases;
mod marks;
mod names;
mod network;
mod observe;
mod platform;
mod pool;
mod power;
mod record;
mod removal;
mod seed;
mod shared;
mod site;
mod vm;
mod xml;

pub use error::Error;
pub use identity::Identity;
pub use image::{BaseImage, Image};
pub use marks::Marked;
pub use observe::{FoundSite, FoundVm, Power, Presence};
pub use shared::{Forwarding, NetworkRecord, SharedNetwork, Subnet};
pub use site::{Network, Pool, Site};
pub use vm::{Addressing, Firmware, Shape, Virtualization, Vm};

/// The result of an operation on a hypervisor.
pub type Result<T, E = Error> = std::result::Result<T, E>;
