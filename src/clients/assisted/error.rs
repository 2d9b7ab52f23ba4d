//! Sorts the failures of a request by what the caller can do about them.

use http::StatusCode;
use serde_json::Value;

use crate::{
    clients::{causes, explain},
    wait::GaveUp,
};

/// Why a request to the service failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request was not delivered.
    #[error("Could not reach the Assisted Installer\n{0}\nCheck `assisted` in the provider, and the way there.")]
    Unreachable(String),

    /// The request may have been carried out, but the service's own answer did not arrive.
    #[error("The Assisted Installer did not answer\n{0}")]
    Unanswered(String),

    /// A server's certificate failed its check.
    #[error(
        "The certificate of the Assisted Installer is not trusted\n{0}\n\
         Put its authority into assisted.ca_certificate in the provider."
    )]
    Untrusted(String),

    /// There are no credentials, or they were refused.
    #[error(
        "Could not log in to the Assisted Installer\n{0}\n\
         Check assisted.offline_token, or client_id and client_secret, in the provider. An offline token lapses when \
         it is not used; https://console.redhat.com/openshift/token gives a new one."
    )]
    Rejected(String),

    /// The service refused the request.
    #[error("The Assisted Installer answered with error {}\n{request}: {reason}", status.as_u16())]
    Refused {
        /// The method and path.
        request: String,
        /// The status of the answer.
        status: StatusCode,
        /// The service's words.
        reason: String,
    },

    /// The answer is not what the API describes.
    #[error("The answer is not that of an Assisted Installer\n{0}\nCheck assisted.url in the provider.")]
    Unexpected(String),

    /// The deadline passed, or the user interrupted.
    #[error(transparent)]
    GaveUp(#[from] GaveUp),
}

impl Error {
    pub(super) fn of_transport(error: reqwest::Error) -> Self {
        let is_untrusted =
            causes(&error).any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))));
        match explain(&error) {
            reason if is_untrusted => Self::Untrusted(reason),
            reason if error.is_connect() => Self::Unreachable(reason),
            reason => Self::Unanswered(reason),
        }
    }

    /// Handlers give a `reason`, the layers in front of them a `message`, and gateways anything at all.
    pub(super) fn of_answer(request: String, status: StatusCode, body: &[u8]) -> Self {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        match (status.as_u16(), body["reason"].as_str().or(body["message"].as_str())) {
            (401, reason) => Self::Rejected(format!("{request}: {}", reason.unwrap_or("401 Unauthorized"))),
            (429, _) => Self::Unreachable(format!("{request}: {status}")),
            (408 | 502.., _) | (500.., None) => Self::Unanswered(format!("{request}: {status}")),
            // That an address serves no such path says nothing of any cluster.
            (404, Some(reason)) if reason.starts_with("path ") => Self::Unexpected(format!("{request}: {reason}")),
            (_, Some(reason)) => Self::Refused { request, status, reason: reason.to_owned() },
            (_, None) => Self::Unexpected(format!("{request}: {status}")),
        }
    }

    /// Whether the service refused with this status.
    pub fn is(&self, expected: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == expected)
    }

    /// Whether the request may have had its effect all the same.
    pub fn is_uncertain(&self) -> bool {
        matches!(self, Self::Unanswered(_)) || self.is(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_)) || self.is_uncertain()
    }

    /// Whether the service could not be asked, which says nothing of what it holds.
    pub fn is_loss_of_contact(&self) -> bool {
        match self {
            Self::Refused { .. } => self.is_transient() || self.is(StatusCode::FORBIDDEN),
            Self::GaveUp(gave_up) => gave_up.stop != crate::wait::Stop::Interrupted,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, body: &str) -> Error {
        Error::of_answer("GET /v2/clusters/1".into(), status.try_into().unwrap(), body.as_bytes())
    }

    #[test]
    fn only_the_services_own_404_says_that_an_object_is_missing() {
        assert!(answer(404, r#"{"code":"404","reason":"record not found"}"#).is(StatusCode::NOT_FOUND));
        assert!(answer(404, r#"{"code":404,"message":"Object Not Found"}"#).is(StatusCode::NOT_FOUND));
        assert!(!answer(404, r#"{"code":404,"message":"path /v2/x was not found"}"#).is(StatusCode::NOT_FOUND));
        assert!(!answer(404, "<html>no route</html>").is(StatusCode::NOT_FOUND));
    }

    #[test]
    fn a_gateways_error_leaves_open_whether_the_request_was_carried_out() {
        assert!(answer(504, "<html>").is_uncertain());
        assert!(answer(429, "").is_transient() && !answer(429, "").is_uncertain());
        assert!(!answer(409, r#"{"reason":"not ready"}"#).is_transient());
    }
}
