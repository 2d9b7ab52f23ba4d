//! The leaf types that attributes are parsed into.

use std::{fmt, str::FromStr};

use ipnet::IpNet;
use serde_json::Value;

use crate::{
    clients::{
        downloads::Digest,
        kubernetes::Kubeconfig,
        ssh::{PrivateKey, PublicKey},
    },
    hypervisor::{Firmware, Image, Virtualization},
    node::{ConfigPatch, Source},
    pki::Certificate,
    plugin::text_scalar,
    types::*,
};

text_scalar!(
    Cidr, DnsLabel, DnsName, Endpoint, FilePath, Host, LabelKey, LabelValue, MacAddress, Quantity, Span, Version
);
text_scalar!(IpNet, Subnet, TextFile, TrustBundle);
text_scalar!(Digest, Firmware, Image, PublicKey, Source, Virtualization, jiff::Timestamp);
text_scalar!(Secret => Secret::expose, PrivateKey => PrivateKey::expose, Kubeconfig => Kubeconfig::expose);
text_scalar!(ConfigPatch => ConfigPatch::expose, ProxyUrl => ProxyUrl::expose, YamlObject, Text, San);

/// Declares a string type that is checked and trimmed. `valid` sees the trimmed text, and `expected` follows "is not".
macro_rules! word {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub String);

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let valid: fn(&str) -> bool = $valid;
                valid(text.trim()).then(|| Self(text.trim().to_owned())).ok_or_else(|| format!("{text:?} is not {}", $expected))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        $crate::plugin::text_scalar!($name);
    };
}
pub(super) use word;

/// Whether `text` is made of letters, digits and `others`, and does not start with a dash.
pub fn is_made_of(text: &str, others: &str) -> bool {
    !text.is_empty() && !text.starts_with('-') && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

word!(
    /// The address of a libvirt.
    LibvirtUri,
    "a libvirt URI such as \"qemu:///system\" or \"qemu+ssh://user@host/system\"",
    |text| url::Url::parse(text).is_ok_and(|uri| uri.scheme().starts_with("qemu"))
);

/// A name or address in a certificate, which may start with `*.`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct San(pub String);

impl FromStr for San {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim().strip_prefix("*.") {
            Some(domain) => domain.parse().map(|domain: DnsName| Self(format!("*.{domain}"))),
            None => text.parse().map(|host: Host| Self(host.to_string())),
        }
    }
}

impl fmt::Display for San {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Lines of text, in which a byte order mark, the kind of line end and white space at the ends mean nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Text(pub String);

impl FromStr for Text {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match plain_text(text).trim() {
            "" => Err("It is empty. Leave the argument out instead.".into()),
            text => Ok(Self(format!("{text}\n"))),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One YAML or JSON mapping.
#[derive(Clone, Debug, PartialEq)]
pub struct YamlObject(pub Value);

impl FromStr for YamlObject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match serde_saphyr::from_multiple::<Value>(&plain_text(text)).as_deref() {
            Ok([object @ Value::Object(_)]) => Ok(Self(object.clone())),
            Ok(_) => Err("It must be one YAML mapping, such as yamlencode() makes of an object.".into()),
            Err(error) => Err(format!("It is not valid YAML: {error}")),
        }
    }
}

impl fmt::Display for YamlObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An IPv4 or IPv6 network.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subnet(pub IpNet);

impl FromStr for Subnet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let example = "such as \"10.10.10.0/24\" or \"fd00:10::/64\"";
        let network: IpNet = text.trim().parse().map_err(|_| format!("{text:?} is not a network {example}"))?;
        let meant = network.trunc();
        (network == meant).then_some(Self(meant)).ok_or_else(|| format!("{text:?} is an address in \"{meant}\""))
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Certificates in PEM form. Comments between them mean nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct TrustBundle(String);

impl FromStr for TrustBundle {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let certificates: Vec<_> = Certificate::each(&plain_text(text)).iter().map(Certificate::pem_alone).collect();
        if certificates.is_empty() || certificates.len() != text.matches("-----BEGIN").count() {
            return Err("It must be certificates in PEM form, and no keys. Read a file with file().");
        }
        Ok(Self(certificates.concat().trim().to_owned()))
    }
}

impl fmt::Display for TrustBundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
