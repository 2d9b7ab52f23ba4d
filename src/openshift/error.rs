//! What can go wrong.

use crate::{
    clients::{
        assisted::{self, Id},
        kubernetes,
    },
    wait::GaveUp,
};

/// Why work on an OpenShift cluster failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request to the Assisted Installer failed.
    #[error(transparent)]
    Service(#[from] assisted::Error),

    /// A request to the installed cluster failed.
    #[error(transparent)]
    Kubernetes(#[from] kubernetes::Error),

    /// The deadline passed, or the user interrupted.
    #[error(transparent)]
    GaveUp(#[from] GaveUp),

    /// Something of that name exists.
    #[error("The Assisted Installer already has {what}\nChoose another name, or import it with the id \"{id}\".")]
    Taken {
        /// What it is, with its name.
        what: String,
        /// Its id.
        id: Id,
    },

    /// The service does not know the cluster.
    #[error(
        "The Assisted Installer does not know the cluster {0}\n\
         It was deleted, or forgotten after some weeks, or it belongs to another account."
    )]
    Unknown(Id),

    /// Anything else, with its summary on the first line.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the service could not be asked.
    pub fn is_loss_of_contact(&self) -> bool {
        matches!(self, Self::Service(error) if error.is_loss_of_contact())
    }

    /// Whether a wait ended before its goal was reached or missed.
    pub(super) fn is_cut_short(&self) -> bool {
        matches!(self, Self::GaveUp(_)) || self.is_loss_of_contact()
    }

    /// The same error with a paragraph below it.
    pub(super) fn and(self, paragraph: impl AsRef<str>) -> Self {
        match paragraph.as_ref() {
            "" => self,
            paragraph => Self::Failed(format!("{self}\n\n{paragraph}")),
        }
    }
}
