//! Certificate authorities, the certificates that they issue, and tokens.

mod account_token;
mod authority;
mod bootstrap_token;
mod certificate;
mod cluster;
mod invitation;
mod key;
mod lifetime;
mod names;
mod signing_request;

pub use account_token::{AccountToken, Expiry, Granted, Standing};
pub use authority::{Authority, Issued, Subject};
pub use bootstrap_token::BootstrapToken;
pub use certificate::Certificate;
pub use cluster::{ClusterPki, GivenPki};
pub use invitation::Invitation;
pub use key::{Key, KeyAlgorithm};
pub use lifetime::Lifetime;
pub use signing_request::{SHORTEST_VALIDITY, issue_in_cluster};

use crate::{
    clients::kubernetes::{self, Failure},
    wait::GaveUp,
};

/// A key, certificate or token that cannot be read or made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text holds no certificate.
    #[error("Expected the text of a certificate in PEM form.")]
    NotACertificate,
    /// The key cannot be read or used.
    #[error("cannot use the key: {0}")]
    Key(#[from] rcgen::Error),
    /// An object that is needed is not there.
    #[error("{0} does not exist")]
    Missing(Box<kubernetes::Key>),
    /// A message of its own.
    #[error("{0}")]
    Failed(String),
    /// A request to the cluster failed.
    #[error(transparent)]
    Kubernetes(#[from] kubernetes::Error),
}

impl From<GaveUp> for Error {
    fn from(gave_up: GaveUp) -> Self {
        Self::Kubernetes(gave_up.into())
    }
}

impl Failure for Error {
    fn request(&self) -> Option<&kubernetes::Error> {
        match self {
            Self::Kubernetes(error) => Some(error),
            _ => None,
        }
    }
}
