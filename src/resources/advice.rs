//! What every resource says when a creation fails or its backend is out of reach.

use std::fmt::Display;

use crate::plugin::Diagnostic;

/// For a creation that has left `what` in the state. `otherwise` is what an apply does to it without `untaint`.
pub fn tainted(what: impl Display, otherwise: &str) -> String {
    format!(
        "{what} is in the state, marked as tainted. Run `untaint` on the resource and apply to carry on from here. \
         Applying without that {otherwise}."
    )
}

/// The way out when a `backend`, such as "cluster", cannot be reached.
pub fn forget(backend: &str) -> String {
    format!(
        "If that {backend} is gone for good, destroy or replace the resource with SLIPWAY_FORGET_UNREACHABLE=1, or with \
         forget_unreachable in the provider."
    )
}

/// The warning of a refresh that could not ask `backend`, such as "The cluster".
pub fn kept(backend: &str, reason: impl Display) -> Diagnostic {
    Diagnostic::warning(format!("{backend} could not be asked, so the state is kept as it is"))
        .detail(reason.to_string())
}
