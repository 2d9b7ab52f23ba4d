//! The authorities that a cluster is given. Its first control plane starts with them, and hands them on to the others.

use super::model::Model;
use crate::{
    cluster::Credential,
    plugin::{Attr, Diagnostic, Diagnostics, Path},
    resources::{
        arguments::{either, only_one},
        authorities::{Ca, Pki, certificate},
    },
};

impl Model {
    /// `pki` or `pki_wo`, and its path.
    pub(super) fn given_pki(&self) -> (&Attr<Pki>, Path) {
        either("pki", &self.pki, &self.pki_wo)
    }
}

pub(super) fn validate(config: &Model, diagnostics: &mut Diagnostics) {
    only_one("pki", &config.pki, &config.pki_wo, diagnostics);
    if let (Attr::Known(pki), at) = config.given_pki() {
        pki.validate(&at, diagnostics);
    }
}

/// Refuses an expired authority for a new cluster, and another authority for one that exists.
pub(super) fn plan(prior: Option<&Model>, config: &Model, diagnostics: &mut Diagnostics) {
    let (Attr::Known(new), at) = config.given_pki() else { return };
    let Some(prior) = prior else {
        return new
            .authorities()
            .into_iter()
            .for_each(|(name, ca)| Ca::check_period(ca, &at.attribute(name), diagnostics));
    };
    let mut old = prior.pki.cloned().unwrap_or_default();
    // The state knows this one even if it was generated on a node, imported or write-only.
    if let Some(credential) = prior.kubeconfig.known().and_then(Credential::within) {
        old.kubernetes_ca = Ca { certificate: credential.authority.into(), private_key: Attr::Null }.into();
    }
    let identities = |pki: &Pki| {
        let authorities = pki.authorities().map(|(name, ca)| (name, certificate(ca).map(|it| it.fingerprint.clone())));
        authorities
            .into_iter()
            .chain([("service_account_key", pki.service_account_key.as_ref().map(|key| key.public_pem()))])
    };
    let mut is_open = false;
    for ((name, old), (_, new)) in identities(&old).zip(identities(new)).filter(|((_, old), _)| old.is_known()) {
        is_open |= new.is_unknown();
        if new.is_known() && new != old {
            let at = at.attribute(name);
            diagnostics.push(Diagnostic::error(format!("{at} cannot be changed")).detail(WAY_OUT).at(at));
        }
    }
    if is_open {
        let warning = Diagnostic::warning(format!("{at} is not known until apply, and cannot be changed")).at(at);
        diagnostics.push(warning.detail("If it turns out to be another, the apply stops there.").detail(WAY_OUT));
    }
}

const WAY_OUT: &str = "The cluster keeps the authorities that it was built with. Put them back, or leave the argument \
    out. To build a new, empty cluster with these instead, `taint` the resource and apply.";
