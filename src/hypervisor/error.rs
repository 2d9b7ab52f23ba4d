//! Why an operation on a hypervisor failed.

use std::net::Ipv4Addr;

use crate::{
    clients::{
        downloads,
        libvirt::{self, Kind, Object},
    },
    owner::Mark,
    types::{Cidr, DnsName, Invalid, Quantity},
    wait::GaveUp,
};

/// Why an operation on a hypervisor failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "The hypervisor already has a {object}\n{}, so it was left alone.\n\
         Choose another name, or remove it if it is no longer needed.",
        owner(mark.as_ref())
    )]
    NotOurs { object: Object, mark: Option<Mark> },

    #[error(
        "The hypervisor has no {kind} named {name:?}\nCheck the name and the URI. If it was removed by hand, plan again."
    )]
    Missing { kind: Kind, name: String },

    #[error(
        "The subnet {cidr} is in use on the hypervisor\nNetwork {network:?} has {theirs}.\n\
         Choose another cidr, or use that network."
    )]
    SubnetTaken { cidr: Cidr, network: String, theirs: Cidr },

    #[error(
        "The network is on another hypervisor\nIt was made on {made_on}, but the URI now leads to {found}.\n\
         Put the URI right. If that hypervisor is gone for good, destroy with SLIPWAY_FORGET_UNREACHABLE=1."
    )]
    OtherHypervisor { made_on: String, found: String },

    #[error("Network {network:?} is in use\nThese domains are plugged into it: {users}.\nRemove them first.")]
    NetworkInUse { network: String, users: String },

    #[error("The address {address} is taken on network {network:?}\nIt belongs to {holder}.\nChoose another address.")]
    AddressTaken { address: Ipv4Addr, network: String, holder: String },

    #[error(
        "Network {network:?} cannot lease the address {address}\n{seen}\n\
         Choose an address that libvirt serves there, or set it statically with a gateway."
    )]
    CannotLease { address: Ipv4Addr, network: String, seen: String },

    #[error(
        "Pool {name:?} cannot hold copy-on-write disks\nIts type is {kind:?}.\n\
         Choose a pool of type \"dir\", \"fs\" or \"netfs\", or let Slipway make its own."
    )]
    UnsuitablePool { name: String, kind: String },

    #[error(
        "The hypervisor has no KVM\nlibvirt on {hostname} offers only emulation.\n\
         Enable virtualization in its firmware and load the kvm module, \
         or set libvirt.virtualization = \"emulation\", which is many times slower."
    )]
    NoKvm { hostname: String },

    #[error("The hypervisor cannot run these VMs\n{0}")]
    Unsupported(String),

    #[error(
        "{image} is not a usable disk image\n{seen}\nGive an uncompressed qcow2 or raw cloud image that stands alone."
    )]
    UnusableImage { image: String, seen: String },

    #[error(
        "The disk of {vm} is smaller than its image\nThe disk is {disk}, and the image needs {image}.\nMake it at least that large."
    )]
    DiskTooSmall { vm: DnsName, disk: Quantity, image: Quantity },

    #[error(
        "A disk of {vm} is used by another domain\nDomain {user:?} uses {path}.\nDetach it there, or remove that domain."
    )]
    DiskInUse { vm: DnsName, user: String, path: String },

    #[error("The VM's disks cannot be made as asked\n{0}")]
    Invalid(#[from] Invalid),

    #[error("Could not build the cloud-init seed of {vm}\n{cause}")]
    Seed { vm: DnsName, cause: std::io::Error },

    #[error("libvirt's description of {what} cannot be read\n{cause}")]
    Unreadable { what: String, cause: String },

    #[error(transparent)]
    Libvirt(#[from] libvirt::Error),

    #[error(transparent)]
    Download(#[from] downloads::Error),

    #[error(transparent)]
    GaveUp(#[from] GaveUp),
}

impl Error {
    /// Whether the hypervisor gave no answer, so that nothing is known about what it holds.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Libvirt(error) if error.is_unreachable())
    }

    /// Whether libvirt answered a call, and said no.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Libvirt(libvirt::Error::Refused { .. }))
    }
}

/// Turns a refusal into `None`, for work that has a way on without the answer.
pub(super) fn unless_refused<T>(result: Result<T, impl Into<Error>>) -> Result<Option<T>, Error> {
    match result.map_err(Into::into) {
        Err(error) if error.is_refusal() => {
            tracing::info!("{error}");
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn owner(mark: Option<&Mark>) -> String {
    match mark {
        Some(mark) => format!("It belongs to another Slipway resource, with id {}", mark.id),
        None => "It carries no mark of this resource".into(),
    }
}
