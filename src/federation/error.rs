//! Why work on a federation failed.

use crate::{
    addon,
    clients::kubernetes::{self, Failure},
    wait::GaveUp,
};

/// Why work on a federation failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked for does not fit what is there.
    #[error("{0}")]
    Refused(String),

    /// A load balancer's name gave no address, which says nothing of the service.
    #[error("The load balancer's name {0} could not be resolved\n{1}")]
    Unresolved(String, std::io::Error),

    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] kubernetes::Error),

    /// The add-on engine failed.
    #[error(transparent)]
    Addon(#[from] addon::Error),
}

impl From<GaveUp> for Error {
    fn from(gave_up: GaveUp) -> Self {
        Self::Cluster(gave_up.into())
    }
}

impl Failure for Error {
    fn request(&self) -> Option<&kubernetes::Error> {
        match self {
            Self::Cluster(error) => Some(error),
            Self::Addon(error) => error.request(),
            Self::Refused(_) | Self::Unresolved(..) => None,
        }
    }

    fn is_loss_of_contact(&self) -> bool {
        matches!(self, Self::Unresolved(..)) || self.request().is_some_and(Failure::is_loss_of_contact)
    }
}
