//! The arguments that a cluster and an infra-env share: pull secret, proxy, time servers and SSH keys.

use super::{items, listed, repeated, scalars::Direct};
use crate::{
    clients::ssh::PublicKey,
    openshift::{self, PullSecret, Surroundings},
    plugin::{Attr, Attributes, Diagnostic, Diagnostics},
    resources::{
        arguments::{either, invalid, only_one},
        path,
    },
    types::{Host, ProxyUrl},
};

/// The proxy that hosts reach the service and the registries through.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Proxy {
    /// The proxy for plain HTTP.
    #[attribute(optional, sensitive)]
    http: Attr<ProxyUrl>,
    /// The proxy for HTTPS.
    #[attribute(optional, sensitive)]
    https: Attr<ProxyUrl>,
    /// What to reach directly: names, `.domains`, addresses and networks.
    #[attribute(optional)]
    no_proxy: Attr<Vec<Direct>>,
}

/// A resource's `proxy`, `ntp_servers` and `ssh_authorized_keys`.
pub struct Site(pub Attr<Proxy>, pub Attr<Vec<Host>>, pub Attr<Vec<PublicKey>>);

impl Site {
    pub fn validate(&self, diagnostics: &mut Diagnostics) {
        let Some(proxy) = self.0.known() else { return };
        if proxy.http.known().is_some_and(|url| !url.expose().starts_with("http:")) {
            diagnostics.push(invalid(path("proxy.http"), "OpenShift takes only an http:// URL here."));
        }
        let direct: Vec<_> = items(&proxy.no_proxy).map(|entry| entry.0).collect();
        if let Some(twice) = repeated(&direct) {
            diagnostics.push(invalid(path("proxy.no_proxy"), format!("It has {twice:?} twice.")));
        } else if direct.len() > 1 && direct.iter().any(|entry| entry == "*") {
            diagnostics.push(invalid(path("proxy.no_proxy"), "\"*\" has to be the only entry."));
        }
    }

    pub fn parsed(&self) -> Surroundings {
        let proxy = self.0.or_default();
        let no_proxy = items(&proxy.no_proxy).map(|entry| entry.0).collect();
        Surroundings {
            proxy: openshift::Proxy { http: proxy.http.into_known(), https: proxy.https.into_known(), no_proxy },
            ntp_servers: items(&self.1).map(|server| server.to_string()).collect(),
            ssh_keys: items(&self.2).collect(),
        }
    }

    /// The arguments that say what was found.
    pub fn observing(&self, found: Surroundings) -> Self {
        let stored = self.0.or_default();
        let proxy = Proxy {
            http: Attr::from_option(found.proxy.http),
            https: Attr::from_option(found.proxy.https),
            no_proxy: listed(&stored.no_proxy, found.proxy.no_proxy.into_iter().map(Direct).collect()),
        };
        let servers = found.ntp_servers.iter().filter_map(|server| server.parse().ok()).collect();
        Self(listed(&self.0, proxy), listed(&self.1, servers), listed(&self.2, found.ssh_keys))
    }
}

/// A resource's `pull_secret`, `pull_secret_wo` and `pull_secret_wo_version`.
#[derive(Clone, Copy)]
pub struct Secrets<'a>(pub &'a Attr<PullSecret>, pub &'a Attr<PullSecret>, pub &'a Attr<String>);

impl<'a> Secrets<'a> {
    pub fn validate(self, diagnostics: &mut Diagnostics) {
        only_one("pull_secret", self.0, self.1, diagnostics);
        diagnostics.extend(self.given().err().filter(|_| self.0.is_null() && self.1.is_null()));
    }

    /// The secret, in whichever form it was given.
    pub fn given(self) -> Result<&'a PullSecret, Diagnostic> {
        let (secret, at) = either("pull_secret", self.0, self.1);
        secret.known().ok_or_else(|| invalid(at, "Set it, or pull_secret_wo."))
    }

    /// Whether it has to be sent again.
    pub fn differs_from(self, prior: Self) -> bool {
        (self.0, self.2) != (prior.0, prior.2)
    }
}
