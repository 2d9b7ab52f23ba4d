//! The arguments that carry certificate authorities.

use jiff::Timestamp;

use super::arguments::invalid;
use crate::{
    pki::{Authority, Certificate, GivenPki, Key, KeyAlgorithm},
    plugin::{Attr, Attributes, Diagnostic, Diagnostics, Path, text_scalar},
};

text_scalar!(Certificate => Certificate::pem, Key => Key::expose, KeyAlgorithm);

/// A certificate authority.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Ca {
    /// Its certificate, in PEM form. That of an intermediate may be followed by its chain, which is not used.
    #[attribute(required)]
    pub certificate: Attr<Certificate>,
    /// Its key, in PEM form and not encrypted: RSA of 2048 bits or more, or ECDSA.
    #[attribute(required, sensitive)]
    pub private_key: Attr<Key>,
}

/// What the control planes of a cluster share.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Pki {
    /// The authority of the API server and its clients.
    #[attribute(optional)]
    pub kubernetes_ca: Attr<Ca>,
    /// The authority of etcd's members and clients.
    #[attribute(optional)]
    pub etcd_ca: Attr<Ca>,
    /// The authority that vouches for the API server towards aggregated APIs.
    #[attribute(optional)]
    pub front_proxy_ca: Attr<Ca>,
    /// The key that signs the tokens of service accounts.
    #[attribute(optional, sensitive)]
    pub service_account_key: Attr<Key>,
}

impl Ca {
    /// The authority, once both parts are known.
    pub fn parsed(&self) -> Option<Authority> {
        Some(Authority { certificate: self.certificate.cloned()?, key: self.private_key.cloned()? })
    }

    /// Checks the argument at `at`.
    pub fn validate(argument: &Attr<Self>, at: &Path, diagnostics: &mut Diagnostics) {
        let Some((ca, certificate)) = argument.known().and_then(|ca| Some((ca, ca.certificate.known()?))) else {
            return;
        };
        if certificate.pem().contains("PRIVATE KEY") {
            let detail = "It holds a private key too, which plans would show. Give the certificate alone.";
            diagnostics.push(invalid(at.attribute("certificate"), detail));
        }
        if let Err(flaw) = certificate.check_authority() {
            diagnostics.push(invalid(at.attribute("certificate"), flaw));
        }
        if ca.private_key.known().is_some_and(|key| !certificate.is_for(key)) {
            let detail = "It is not the key of the certificate. In a chain, the authority's own must come first.";
            diagnostics.push(invalid(at.attribute("private_key"), detail));
        }
    }

    /// Refuses an authority that is not valid now. This needs the clock, so it is only for one that is being taken
    /// into use: an error about one that expired later would block the plans that replace or destroy it.
    pub fn check_period(argument: &Attr<Self>, at: &Path, diagnostics: &mut Diagnostics) {
        if let Some(Err(flaw)) = certificate(argument).known().map(|it| it.check_period(Timestamp::now())) {
            diagnostics.push(invalid(at.attribute("certificate"), flaw));
        }
    }
}

impl From<Authority> for Ca {
    fn from(authority: Authority) -> Self {
        Self { certificate: authority.certificate.into(), private_key: authority.key.into() }
    }
}

/// The certificate of an authority, as far as it is known.
pub fn certificate(ca: &Attr<Ca>) -> Attr<&Certificate> {
    ca.as_ref().and_then(|ca| ca.certificate.as_ref())
}

impl Pki {
    /// The authorities by their names in HCL.
    pub fn authorities(&self) -> [(&'static str, &Attr<Ca>); 3] {
        [("kubernetes_ca", &self.kubernetes_ca), ("etcd_ca", &self.etcd_ca), ("front_proxy_ca", &self.front_proxy_ca)]
    }

    /// The parts that are known.
    pub fn parsed(&self) -> GivenPki {
        let [kubernetes, etcd, front_proxy] = self.authorities().map(|(_, ca)| ca.known().and_then(Ca::parsed));
        GivenPki { kubernetes, etcd, front_proxy, service_account_key: self.service_account_key.cloned() }
    }

    /// Checks the parts, which are attributes of the object at `at`.
    pub fn validate(&self, at: &Path, diagnostics: &mut Diagnostics) {
        for (name, ca) in self.authorities() {
            Ca::validate(ca, &at.attribute(name), diagnostics);
        }
        let [(_, main), others @ ..] =
            self.authorities().map(|(name, ca)| (name, certificate(ca).map(Certificate::pin)));
        for (name, _) in others.into_iter().filter(|(_, pin)| pin.is_known() && *pin == main) {
            let warning = Diagnostic::warning(format!("{name} is the same as kubernetes_ca")).at(at.attribute(name));
            diagnostics.push(warning.detail("Every client certificate of the cluster is then accepted there too."));
        }
    }
}
