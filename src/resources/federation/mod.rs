//! The types that make a federation: its host, members and services.

mod host;
mod member;
mod members;
mod reference;
mod service;
mod tunnels;

pub use self::{host::Federation, member::FederationMember, members::Members, service::FederatedService};
use super::failure;
use crate::{plugin::Diagnostic, types::DnsLabel};

/// The labels of an import id, which has the `form` that the error shows.
fn import_id<const N: usize>(id: &str, form: &str) -> Result<[DnsLabel; N], Diagnostic> {
    let labels = id.split('/').map(|part| part.parse().ok()).collect::<Option<Vec<_>>>();
    labels.and_then(|labels| labels.try_into().ok()).ok_or_else(|| failure(format!("Invalid import id\nWrite {form}.")))
}
