//! Sorts the failures of a request by what the caller can do about them.

use kube::{
    client::{AuthError, UpgradeConnectionError},
    core::Status,
};
use rustls::AlertDescription;
use tower::BoxError;

use super::{Key, kubeconfig::complaint};
use crate::{
    clients::{causes, explain, ssh},
    wait::GaveUp,
};

/// Why a request to a cluster failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No answer came.
    #[error(
        "Could not reach the Kubernetes API server\n{0}\n\
         Check that the control plane is up and can be reached from here."
    )]
    Unreachable(String),

    /// The answer was 401, 403 or a TLS alert about our certificate.
    #[error(
        "The Kubernetes API server rejected the credentials\n{0}\n\
         Check that they are for this cluster, have not expired and have the rights that are needed."
    )]
    Rejected(String),

    /// The server's certificate failed its check.
    #[error(
        "The certificate of the Kubernetes API server is not trusted\n{0}\n\
         It has expired, or does not name this address, or the kubeconfig is for another cluster."
    )]
    Untrusted(String),

    /// The tunnel failed in a way that waiting will not mend.
    #[error("Could not open the SSH tunnel to the Kubernetes API server\n{0}")]
    Tunnel(String),

    /// The kubeconfig is unreadable or incomplete.
    #[error("The kubeconfig cannot be used\n{0}")]
    Kubeconfig(String),

    /// An exec plugin or a token file failed.
    #[error(
        "Could not get credentials for the Kubernetes API server\n{0}\nCheck that kubectl works with this kubeconfig."
    )]
    Credentials(String),

    /// Any other error that the server answered with.
    #[error("The Kubernetes API server answered with error {}\n{}", .0.code, .0.message)]
    Api(Box<Status>),

    /// The name of an object belongs to somebody else.
    #[error("{0} already exists")]
    Taken(Box<Key>),

    /// A request could not be built, or its answer not understood.
    #[error("A request to the Kubernetes API server failed\n{0}")]
    Unexpected(String),

    /// Pods were still on a node at the deadline.
    #[error("{0}\nNo pod was forced out. Make room on other nodes, relax the disruption budget, or allow more time.")]
    NotDrained(GaveUp),

    /// The deadline passed, or the user interrupted.
    #[error(transparent)]
    GaveUp(#[from] GaveUp),
}

/// An error that may come of a request to a cluster.
pub trait Failure: std::fmt::Display {
    /// The failed request behind it, if there is one.
    fn request(&self) -> Option<&Error>;

    /// Whether the cluster could not be asked, which says nothing of what it holds.
    fn is_loss_of_contact(&self) -> bool {
        self.request().is_some_and(|error| match error {
            Error::Kubeconfig(_) | Error::Credentials(_) => true,
            // The server also answers 500 for a request that it cannot make sense of.
            Error::Api(status) => matches!(status.code, 408 | 429 | 502..) || status.message.contains("etcdserver"),
            _ => error.is_unreachable() || error.is_rejected(),
        })
    }
}

impl Failure for Error {
    fn request(&self) -> Option<&Error> {
        Some(self)
    }
}

impl Error {
    /// Whether no answer came from the API server.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable(_))
    }

    /// Whether the stored credentials no longer work: the API server or the tunnel's machine refused ours,
    /// or we refused theirs. This says nothing of what the cluster holds.
    pub fn is_rejected(&self) -> bool {
        matches!(self, Self::Rejected(_) | Self::Untrusted(_) | Self::Tunnel(_))
    }

    /// Whether the server said that the object does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Api(status) if status.code == 404)
    }

    /// Whether the object was not the version, or not the one, that the request was meant for.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Api(status) if status.code == 409)
    }

    /// Whether the same request may succeed later, once it is rebuilt from a fresh read.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            // A name that is taken and a field that another manager owns are 409 too, and stay so.
            Self::Api(status) if status.code == 409 => {
                let mut causes = status.details.iter().flat_map(|details| &details.causes);
                status.reason == "Conflict" && !causes.any(|cause| cause.reason == "FieldManagerConflict")
            }
            // Server-side apply answers 500 for an object that does not fit its schema.
            Self::Api(status) if status.message.starts_with("failed to create typed patch object") => false,
            Self::Api(status) => matches!(status.code, 408 | 429 | 500..),
            _ => false,
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 401 || is_lack_of_rights(&status) => {
                Self::Rejected(status.message)
            }
            kube::Error::Api(status) => Self::Api(status),
            kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(code)) => {
                let status = Status::failure(&format!("No stream was opened: {code}."), "").with_code(code.as_u16());
                kube::Error::Api(status.boxed()).into()
            }
            kube::Error::Service(error) => of_transport(&*error),
            kube::Error::HyperError(error) => of_transport(&error),
            kube::Error::ReadEvents(error) => of_transport(&error),
            kube::Error::Auth(error) => of_credentials(&error),
            kube::Error::InferKubeconfig(error) => Self::Kubeconfig(complaint(&error)),
            kube::Error::RustlsTls(error) => Self::Kubeconfig(explain(&error)),
            other => Self::Unexpected(explain(&other)),
        }
    }
}

/// A quota, an admission rule and a namespace that is being deleted are 403 too, and name no user.
fn is_lack_of_rights(status: &Status) -> bool {
    let is_a_rule = ["is forbidden: ", "denied the request"].iter().any(|words| status.message.contains(words));
    status.code == 403 && (!is_a_rule || status.message.contains("User \""))
}

/// A failure of the transport, with the address that kube's own errors leave out.
#[derive(Debug, thiserror::Error)]
#[error("{server}")]
struct Located {
    server: String,
    source: BoxError,
}

pub(super) fn locate(source: BoxError, server: &str) -> BoxError {
    Box::new(Located { server: server.to_owned(), source })
}

fn of_transport(error: &(dyn std::error::Error + 'static)) -> Error {
    let particular = causes(error).find_map(|cause| {
        if let Some(credentials) = cause.downcast_ref() {
            return Some(of_credentials(credentials));
        }
        if let Some(tunnel) = cause.downcast_ref::<ssh::Error>() {
            let sort = if tunnel.is_transient() { Error::Unreachable } else { Error::Tunnel };
            return Some(sort(tunnel.to_string()));
        }
        match cause.downcast_ref()? {
            rustls::Error::InvalidCertificate(_) => Some(Error::Untrusted(explain(error))),
            rustls::Error::AlertReceived(alert) if is_about_our_certificate(*alert) => {
                Some(Error::Rejected(explain(error)))
            }
            _ => None,
        }
    });
    particular.unwrap_or_else(|| Error::Unreachable(explain(error)))
}

fn is_about_our_certificate(alert: AlertDescription) -> bool {
    [
        AlertDescription::AccessDenied,
        AlertDescription::BadCertificate,
        AlertDescription::CertificateExpired,
        AlertDescription::CertificateRequired,
        AlertDescription::CertificateRevoked,
        AlertDescription::CertificateUnknown,
        AlertDescription::UnknownCA,
        AlertDescription::UnsupportedCertificate,
    ]
    .contains(&alert)
}

/// kube's messages quote a plugin's environment and output, which hold secrets.
fn of_credentials(error: &AuthError) -> Error {
    Error::Credentials(match error {
        AuthError::AuthExecRun { out, .. } => {
            format!("The exec plugin failed ({}): {}", out.status, String::from_utf8_lossy(&out.stderr).trim())
        }
        AuthError::AuthExecParse(_) => "The exec plugin did not print an ExecCredential.".into(),
        other => explain(other),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_answers_that_can_change_by_themselves_are_transient() {
        let owned_by_another = json!({ "causes": [{ "reason": "FieldManagerConflict" }] });
        for (status, is_transient) in [
            (json!({ "code": 500, "message": "etcdserver: leader changed" }), true),
            (json!({ "code": 429 }), true),
            (json!({ "code": 409, "reason": "Conflict" }), true),
            (json!({ "code": 409, "reason": "Conflict", "details": owned_by_another }), false),
            (json!({ "code": 409, "reason": "AlreadyExists" }), false),
            (json!({ "code": 422 }), false),
            (json!({ "code": 403 }), false),
        ] {
            let error = Error::from(kube::Error::Api(serde_json::from_value(status.clone()).unwrap()));
            assert_eq!(error.is_transient(), is_transient, "{status}");
        }
    }

    #[test]
    fn a_tls_alert_is_a_rejection_only_if_it_is_about_our_certificate() {
        let after = |alert| {
            let wrapped = std::io::Error::other(std::io::Error::other(rustls::Error::AlertReceived(alert)));
            Error::from(kube::Error::Service(locate(wrapped.into(), "https://api")))
        };
        assert!(after(AlertDescription::CertificateExpired).is_rejected());
        assert!(after(AlertDescription::InternalError).is_unreachable());
    }
}
