//! The types that make a federation: its host, members and services.

mod host;
mod member;
mod members;
mod reference;
mod service;

pub use self::{host::Federation, member::FederationMember, members::Members, service::FederatedService};
use super::{
    Slipway,
    connection::{Connection, Tunnel},
    failure,
};
use crate::{
    plugin::{Attr, Diagnostic},
    types::DnsLabel,
};

/// The labels of an import id, which has the `form` that the error shows.
fn import_id<const N: usize>(id: &str, form: &str) -> Result<[DnsLabel; N], Diagnostic> {
    let labels = id.split('/').map(|part| part.parse().ok()).collect::<Option<Vec<_>>>();
    labels.and_then(|labels| labels.try_into().ok()).ok_or_else(|| failure(format!("Invalid import id\nWrite {form}.")))
}

/// The tunnel of a resource's `kubernetes` argument, or of the provider's if it has none.
fn tunnel_of(kubernetes: &Attr<Connection>, provider: &Slipway) -> Attr<Tunnel> {
    let chosen = if kubernetes.is_null() { &provider.kubernetes } else { kubernetes };
    chosen.as_ref().and_then(|connection| connection.tunnel.clone())
}
