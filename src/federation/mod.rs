//! Joins clusters to a federation, gives their services names, and lets them leave.
//!
//! The host cluster holds the registry of members, the zone and its name server. Karmada, if there is one, moves
//! workloads. Nothing here runs between applies.

mod account;
mod error;
mod forwarding;
mod host;
pub mod karmada;
mod member;
mod parts;
pub mod records;
mod registry;
pub mod shard;
mod zone;

pub use self::{
    account::Token,
    error::Error,
    host::{DnsServer, Exposure},
    member::{Member, Standing},
    registry::{Listed, Login},
    zone::Service,
};
use crate::{
    owner::sha256,
    types::{DnsLabel, DnsName},
};

/// On the objects of a federation: its name.
const LABEL: &str = "slipway/federation";

/// What identifies a federation. Methods that take a `host` act on its host cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Federation {
    /// The id in its owner mark.
    pub id: String,
    /// Its name, which is part of every service's.
    pub name: DnsLabel,
    /// Its namespace on the host.
    pub namespace: DnsLabel,
    /// The zone that it serves.
    pub zone: DnsName,
}

impl Federation {
    /// Its name in a member, which may belong to a namesake on another host too.
    fn tag(&self) -> String {
        format!("{}-{}", self.name, &sha256(&self.id)[..8])
    }
}
