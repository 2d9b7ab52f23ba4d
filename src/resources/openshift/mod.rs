//! The types that install OpenShift through the Assisted Installer.

mod block;
mod cluster;
mod credentials;
mod infra_env;
mod installation;
mod iso;
mod reach;
mod reference;
mod scalars;
mod site;
mod versions;

pub use self::{
    block::AssistedBlock, cluster::AssistedCluster, credentials::Credentials, infra_env::InfraEnv,
    installation::Installation, iso::Iso, versions::Versions,
};
use crate::plugin::Attr;

/// The elements of a list, of which a null has none.
fn items<T: Clone, C: Clone + Default + IntoIterator<Item = T>>(list: &Attr<C>) -> impl Iterator<Item = T> + use<T, C> {
    list.or_default().into_iter()
}

/// What was found, as the value of an optional argument. Where it is what leaving the argument out means, the state
/// keeps its own way of saying so.
fn observed<T: PartialEq + Clone>(stored: &Attr<T>, found: T, unset: &T) -> Attr<T> {
    match stored.known() {
        None if found == *unset => Attr::Null,
        _ => found.into(),
    }
}

/// [`observed`], for an argument whose absence means "none".
fn listed<T: PartialEq + Clone + Default>(stored: &Attr<T>, found: T) -> Attr<T> {
    observed(stored, found, &T::default())
}

/// The first value that is there twice.
fn repeated<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = Vec::new();
    for value in values {
        if seen.contains(&value) {
            return Some(value);
        }
        seen.push(value);
    }
    None
}
