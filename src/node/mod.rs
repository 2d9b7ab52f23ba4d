//! One Linux machine, reached over SSH: what it has, and how it is prepared to run containers.
//!
//! Settings are applied an [`Aspect`] at a time. Each leaves a seal on the machine, holding a digest of the
//! settings and of the files that carry them, so a changed setting and a hand edit are both cheap to see.

mod delivery;
mod distribution;
mod environment_file;
mod files;
mod machine;
mod packages;
mod programs;
mod proxy;
mod runtime;
mod seal;
mod survey;
mod system;

pub use delivery::{Delivered, Delivery, Receipt};
pub use distribution::{Distribution, OsRelease};
pub use files::File;
pub use machine::Machine;
pub use programs::{Architecture, Program};
pub use proxy::{ClusterNetworks, Proxy};
pub use runtime::{
    CaBundle, Class, ConfigPatch, Engine, Mirror, Preparation, Registry, RegistryName, RepositoryUrl, Runtime,
    SigningKey, Source, Standalone, Unstored,
};
pub use seal::{Aspect, Seal, digest};
pub use survey::{Interface, Inventory, Report};

use crate::{
    clients::{downloads, ssh},
    wait::GaveUp,
};

/// A script from `node/scripts`, preceded by their library.
macro_rules! script {
    ($name:literal) => {
        concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/node/scripts/library.sh")),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/node/scripts/", $name, ".sh")),
        )
    };
}
use script;

/// The library of shell functions, for other domains' scripts to build on.
pub const LIBRARY: &str = include_str!("scripts/library.sh");

/// The script whose output [`Inventory`] is read from. It needs [`LIBRARY`].
pub const SURVEY: &str = include_str!("scripts/survey.sh");

/// Why a machine could not be examined or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The connection failed.
    #[error(transparent)]
    Ssh(#[from] ssh::Error),
    /// A program could not be fetched.
    #[error(transparent)]
    Download(#[from] downloads::Error),
    /// The deadline passed, or the user interrupted.
    #[error(transparent)]
    GaveUp(#[from] GaveUp),
    /// A script failed, and said this.
    #[error("{0}")]
    Script(String),
    /// The machine cannot be used as asked.
    #[error("{0}")]
    Unfit(String),
}
