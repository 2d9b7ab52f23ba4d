//! Why a machine could not be used.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::wait::GaveUp;

/// Why a machine could not be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The connection failed before the login.
    #[error(
        "Could not reach {target} over SSH\n{cause}\nCheck that the machine is up and that sshd listens on that port."
    )]
    Unreachable {
        /// The login.
        target: String,
        /// What went wrong.
        cause: String,
    },

    /// The time to connect and log in ran out.
    #[error(
        "{target} did not answer on SSH within {}\nCheck that the machine is up and that no firewall is in the way.",
        humantime::format_duration(*timeout)
    )]
    Silent {
        /// The login.
        target: String,
        /// The time allowed.
        timeout: Duration,
    },

    /// An open connection ended. A running script may or may not have finished.
    #[error("The SSH connection to {target} was lost\n{cause}\nThe machine may have restarted or left the network.")]
    Lost {
        /// The login.
        target: String,
        /// What went wrong.
        cause: String,
    },

    /// A tunnel's destination did not answer.
    #[error(
        "{target} could not connect to {destination}\nCheck that the destination is up and can be reached from there."
    )]
    NoRoute {
        /// The login.
        target: String,
        /// The host and port asked for.
        destination: String,
    },

    /// sshd forbids the tunnel.
    #[error(
        "{target} does not allow a tunnel to {destination}\n\
         Check AllowTcpForwarding and PermitOpen in its sshd_config, and the key's options in authorized_keys."
    )]
    ForwardingRefused {
        /// The login.
        target: String,
        /// The host and port asked for.
        destination: String,
    },

    /// sshd keeps refusing a channel for a command.
    #[error("{target} allows no more commands on this connection\nCheck MaxSessions in its sshd_config.")]
    Busy {
        /// The login.
        target: String,
    },

    /// The two sides share no algorithm.
    #[error("Could not agree on encryption with {target}\n{cause}\nCheck the algorithms that its sshd_config allows.")]
    Incompatible {
        /// The login.
        target: String,
        /// What went wrong.
        cause: String,
    },

    /// The machine showed another key than the one on record.
    #[error(
        "The host key of {target} is not the expected one\nExpected {expected}\nFound    {found}\n\
         Another machine has this address, or this one was reinstalled. If you trust the new key, record it instead."
    )]
    HostKeyMismatch {
        /// The login.
        target: String,
        /// What was expected.
        expected: String,
        /// What was found.
        found: String,
    },

    /// No `known_hosts` file lists the machine.
    #[error(
        "The host key of {target} is not known\nIt showed {found}, and has no entry in {files}.\n\
         Log in once with ssh to check and record the key."
    )]
    UnknownHost {
        /// The login.
        target: String,
        /// What was found.
        found: String,
        /// The files that were searched.
        files: String,
    },

    /// The machine showed a revoked key.
    #[error(
        "The host key of {target} is revoked\nIt showed {found}, which known_hosts marks @revoked.\n\
         Give the machine a new key."
    )]
    RevokedHostKey {
        /// The login.
        target: String,
        /// What was found.
        found: String,
    },

    /// The machine accepted none of our keys.
    #[error(
        "{target} refused the login\n{seen}\nCheck the user name, and that the key is in that user's authorized_keys."
    )]
    LoginRefused {
        /// The login.
        target: String,
        /// What was tried or printed.
        seen: String,
    },

    /// sudo is missing or did not start the script.
    #[error(
        "{target} cannot become root through sudo without a password\n{seen}\n\
         Log in as root, or install sudo and add \"{user} ALL=(ALL) NOPASSWD: ALL\" to its sudoers."
    )]
    SudoRefused {
        /// The login.
        target: String,
        /// The account.
        user: String,
        /// What was tried or printed.
        seen: String,
    },

    /// The login shell did not start the script.
    #[error(
        "{target} accepts the login but runs no commands\n{seen}\n\
         Use an account that has a shell and no forced command."
    )]
    NoShell {
        /// The login.
        target: String,
        /// What was tried or printed.
        seen: String,
    },

    /// The command cannot be put on a command line.
    #[error("A command cannot be sent over SSH\nIts script or one of its arguments holds a NUL character.")]
    Nul,

    /// The local file for a command's input or output failed.
    #[error("Could not use the file {}\n{cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },

    /// A libvirt URI or OpenSSH's configuration cannot be followed.
    #[error("Could not work out the SSH login for the libvirt URI\n{0}")]
    Settings(String),

    /// The deadline passed, or the user interrupted.
    #[error(transparent)]
    GaveUp(#[from] GaveUp),
}

impl Error {
    /// Whether the machine or the way to it is down, so that trying again may help.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Silent { .. }
                | Self::Lost { .. }
                | Self::NoRoute { .. }
                | Self::Busy { .. }
        )
    }

    pub(super) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }
}
