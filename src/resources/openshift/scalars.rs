//! The leaf types that only OpenShift's attributes have.

use std::{fmt, str::FromStr};

use ipnet::IpNet;

use crate::{
    clients::assisted::{Address, Id, Manifest},
    openshift::{PullSecret, Release},
    plugin::text_scalar,
    resources::scalars::{is_made_of, word},
    types::DnsName,
};

text_scalar!(Address, Id, Release, ManifestName, PullSecret => PullSecret::expose);

word!(
    /// The token endpoint of a single sign-on.
    TokenUrl,
    "an http or https URL",
    |text| url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
);
word!(
    /// The name of an infra-env or an operator.
    Name,
    "a name of letters, digits, dots, dashes and underscores",
    |text| is_made_of(text, ".-_")
);
word!(
    /// The name of a network interface.
    InterfaceName,
    "the name of an interface, such as \"enp1s0\"",
    |text| text.len() < 16 && is_made_of(text, ".-_")
);
word!(
    /// A disk of a host.
    DiskName,
    "a disk such as \"/dev/vda\" or \"/dev/disk/by-path/pci-0000:00:05.0\"",
    |text| !text.is_empty() && !text.contains(char::is_whitespace)
);
word!(
    /// What a proxy is not asked for.
    Direct,
    "\"*\", an address, a network, or a DNS name that may start with a dot",
    |text| text == "*"
        || text.parse::<IpNet>().is_ok()
        || text.strip_prefix('.').unwrap_or(text).parse::<crate::types::Host>().is_ok()
);
word!(
    /// One word of the kernel's command line.
    KernelArgument,
    "one kernel argument, with any spaces in it between double quotes",
    |text| !text.is_empty()
        && text.matches('"').count() % 2 == 0
        && !text.split('"').step_by(2).any(|bare| bare.contains(char::is_whitespace))
);

/// `<folder>/<file>`, or a file in the folder `manifests`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ManifestName(pub Manifest);

impl FromStr for ManifestName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (folder, file) = text.split_once('/').unwrap_or(("manifests", text));
        let is_yaml = |name: &str| name.ends_with(".yaml") || name.ends_with(".yml");
        let is_patch = file.rsplit_once(".patch").is_some_and(|(name, tail)| {
            is_yaml(name) && tail.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        });
        let is_plain = !file.starts_with('.') && !file.contains(['/', ' ']);
        if matches!(folder, "manifests" | "openshift")
            && is_plain
            && (is_yaml(file) || file.ends_with(".json") || is_patch)
        {
            return Ok(Self(Manifest { folder: folder.into(), file_name: file.into() }));
        }
        Err(format!("{text:?} is not a .yaml, .yml, .json or .yaml.patch file, alone or in manifests/ or openshift/"))
    }
}

impl fmt::Display for ManifestName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0.folder, self.0.file_name)
    }
}

/// Why the service would refuse this as the name of a host.
pub fn flaw_of_host_name(name: &DnsName) -> Option<&'static str> {
    let first = name.as_str().split('.').next().unwrap_or_default();
    match name.as_str().len() {
        64.. => Some("A host's name has at most 63 characters."),
        _ => matches!(first, "localhost" | "localhost4" | "localhost6").then_some("A host cannot have this name."),
    }
}
