//! What certificates and tokens share: who signs them, how long they last, and the server that they are for.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{arguments::invalid, authorities::Ca, connection::Cluster, failure, scalars::word, timeouts::duration};
use crate::{
    clients::kubernetes::Server,
    pki::{self, Authority, Issued, Lifetime, SHORTEST_VALIDITY, Subject},
    plugin::{Attr, Diagnostic, Diagnostics, Path},
    types::{Endpoint, Span},
};

word!(
    /// The name of a user, a group or an audience.
    Principal,
    "a name on one line",
    |text| !text.is_empty() && !text.contains(char::is_control)
);

/// The lifetime that the arguments `validity` and `renew_before` give.
pub fn lifetime(validity: &Attr<Span>, renew_before: &Attr<Span>) -> Lifetime {
    Lifetime::new(duration(validity), renew_before.known().map(|span| span.0))
}

/// Refuses a credential that would be due as soon as it is issued.
pub fn validate_renewal(validity: &Attr<Span>, renew_before: &Attr<Span>, diagnostics: &mut Diagnostics) {
    if let Some((validity, _)) = validity.known().zip(renew_before.known()).filter(|(all, ahead)| ahead >= all) {
        let detail = format!("It must be less than validity, which is {validity}, or every plan would renew.");
        diagnostics.push(invalid(Path::root("renew_before"), detail));
    }
}

/// Refuses less time than a cluster issues anything for.
pub fn validate_for_cluster(validity: &Attr<Span>, diagnostics: &mut Diagnostics) {
    if validity.known().is_some_and(|span| span.0 < SHORTEST_VALIDITY) {
        diagnostics.push(invalid(Path::root("validity"), "A cluster issues nothing for less than 10m."));
    }
}

/// Checks what a certificate is asked for against who would sign it.
pub fn validate_signing(
    (ca, at): (&Attr<Ca>, Path),
    groups: &Attr<BTreeSet<Principal>>,
    validity: &Attr<Span>,
    diagnostics: &mut Diagnostics,
) {
    Ca::validate(ca, &at, diagnostics);
    if !ca.is_null() {
        return;
    }
    validate_for_cluster(validity, diagnostics);
    if texts(groups).iter().any(|group| group == "system:masters") {
        let detail = "A cluster signs nothing for system:masters, whose rights cannot be taken away. Use \
            kubeadm:cluster-admins, or sign with `ca`.";
        diagnostics.push(invalid(Path::root("groups"), detail));
    }
}

/// The entry for `drift`, once the time to renew has come.
pub fn due(renew_at: &Attr<Timestamp>) -> Option<String> {
    renew_at
        .known()
        .filter(|moment| **moment <= Timestamp::now())
        .map(|moment| format!("renewal is due since {moment}"))
}

/// An attribute of the prior state if that stands, and otherwise unknown.
pub fn kept<M, T: Clone>(prior: Option<&M>, attribute: fn(&M) -> &Attr<T>) -> Attr<T> {
    prior.map_or(Attr::Unknown, |prior| attribute(prior).clone())
}

/// The members of a set, as text.
pub fn texts<T: ToString>(set: &Attr<BTreeSet<T>>) -> Vec<String> {
    set.known().into_iter().flatten().map(T::to_string).collect()
}

/// The server for a kubeconfig: that of the connection, or the one at `address`.
pub fn server(cluster: &Cluster, address: &Attr<Endpoint>) -> Server {
    let own = cluster.objects.api().described().clone();
    match address.known() {
        Some(address) => Server { url: address.url(), tls_server_name: None, ..own },
        None => own,
    }
}

/// Who signs a certificate, and for which cluster.
pub enum Signer {
    /// An authority, without any cluster being asked.
    Alone(Authority),
    /// An authority, for the cluster behind a connection.
    For(Authority, Cluster),
    /// The cluster itself.
    Cluster(Cluster),
}

impl Signer {
    /// `cluster` is awaited only if there is no authority, or if it `is_wanted` all the same.
    pub async fn new(
        ca: &Attr<Ca>,
        is_wanted: bool,
        cluster: impl Future<Output = Result<Cluster, Diagnostic>>,
    ) -> Result<Self, Diagnostic> {
        Ok(match ca.known().and_then(Ca::parsed) {
            Some(authority) if is_wanted => Self::For(authority, cluster.await?),
            Some(authority) => Self::Alone(authority),
            None => Self::Cluster(cluster.await?),
        })
    }

    pub fn authority(&self) -> Option<&Authority> {
        match self {
            Self::Alone(authority) | Self::For(authority, _) => Some(authority),
            Self::Cluster(_) => None,
        }
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        match self {
            Self::For(_, cluster) | Self::Cluster(cluster) => Some(cluster),
            Self::Alone(_) => None,
        }
    }

    /// The server for a kubeconfig, if there is a cluster or an `address`.
    pub fn server(&self, address: &Attr<Endpoint>) -> Option<Server> {
        match self {
            Self::For(_, cluster) | Self::Cluster(cluster) => Some(server(cluster, address)),
            Self::Alone(authority) => address.known().map(|address| Server {
                url: address.url(),
                tls_server_name: None,
                ca_pem: Some(authority.certificate.pem_alone()),
            }),
        }
    }

    /// A certificate, which does not outlast its authority.
    pub async fn issue(&self, subject: &Subject, validity: &Attr<Span>) -> Result<Issued, Diagnostic> {
        tracing::info!("issuing a certificate for {}", subject.user);
        match self {
            Self::Alone(authority) | Self::For(authority, _) => {
                authority.issue(subject, authority.vouches_until(duration(validity)).map_err(failure)?).await
            }
            Self::Cluster(cluster) => pki::issue_in_cluster(&cluster.objects, subject, duration(validity)).await,
        }
        .map_err(failure)
    }
}
