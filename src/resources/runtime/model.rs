//! The `runtime` and `proxy` arguments.

use std::{collections::BTreeMap, str::FromStr};

use crate::{
    node::{CaBundle, ConfigPatch, Engine, Mirror, RegistryName, RepositoryUrl, SigningKey, Source},
    plugin::{Attr, Attributes, text_scalar},
    resources::scalars::{is_made_of, word},
    types::{DnsLabel, ProxyUrl, Secret, Version},
};

/// The container runtime. It is restarted when a change needs that, and containers keep running.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Runtime {
    /// `containerd` or `cri-o`. A change replaces a `slipway_container_runtime`, and is refused for a cluster.
    #[attribute(default = "containerd", name = "type")]
    pub kind: Attr<Engine>,
    /// Where it comes from. For containerd: `archive` (upstream's release, the default), `distro` (the distribution's
    /// package) or `docker` (Docker's package). For CRI-O: `upstream` (the project's package, the default). For both,
    /// `installed` insists on the one that the machine has. A package is pinned against upgrades.
    #[attribute(optional)]
    pub source: Attr<Source>,
    /// A mirror that machines use instead of `https://download.docker.com/linux`, or for CRI-O instead of
    /// `https://download.opensuse.org/repositories/isv:/cri-o:/stable:`.
    #[attribute(optional)]
    pub repository_url: Attr<RepositoryUrl>,
    /// The armoured key that signs that repository. Without it, the provider fetches the key from the repository.
    #[attribute(optional)]
    pub repository_key: Attr<SigningKey>,
    /// Its version; a change restarts it. Without this, a machine keeps the one that it has, and one that has none gets
    /// the archive 2.3.4 or the newest package. CRI-O's `upstream` needs it, and its minor should be that of Kubernetes.
    #[attribute(optional)]
    pub version: Attr<Version>,
    /// The version of runc, for containerd. Without it, a machine keeps the one that it has, and one that has none gets
    /// 1.4.3.
    #[attribute(optional)]
    pub runc_version: Attr<Version>,
    /// The version of the reference CNI plugins for a machine that has none. The default is 1.9.1.
    #[attribute(optional)]
    pub cni_plugins_version: Attr<Version>,
    /// The version of crictl. Without it, a machine keeps the one that it has. One that has none gets that of the
    /// cluster's minor version, or 1.36.0 outside a cluster, unless `source` is `installed`.
    #[attribute(optional)]
    pub crictl_version: Attr<Version>,
    /// How registries are reached, by their name in images, such as `docker.io` or `registry.example:5000`. With
    /// containerd 1.7 or later, the mirrors of `*` serve all registries that have no mirrors or TLS settings here.
    #[attribute(optional)]
    pub registries: Attr<BTreeMap<RegistryName, Registry>>,
    /// Further ways to run pods, by the name that a RuntimeClass gives as its `handler`. Their programs are not
    /// installed. A change restarts the runtime.
    #[attribute(optional)]
    pub classes: Attr<BTreeMap<DnsLabel, Class>>,
    /// TOML that is merged over the generated configuration; a change restarts the runtime. For containerd that is
    /// `config.toml`: format 2 for containerd 1, and format 3 for containerd 2, unless the patch sets `version` itself.
    /// For CRI-O it is a drop-in of `crio.conf`.
    #[attribute(optional)]
    pub config_patch: Attr<ConfigPatch>,
}

/// A registry. New credentials restart containerd, and the rest takes effect without that.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Registry {
    /// URLs of registries to ask first, in this order. A path goes before the names of repositories, unless it holds
    /// `/v2` itself. A mirror's CA and credentials go in an entry under its own name.
    #[attribute(optional)]
    pub mirrors: Attr<Vec<Mirror>>,
    /// The PEM text of authorities to trust for it, besides the system's.
    #[attribute(optional)]
    pub ca_certificate: Attr<CaBundle>,
    /// Accepts any certificate from it.
    #[attribute(default = false)]
    pub skip_verify: Attr<bool>,
    /// Reaches it without TLS.
    #[attribute(default = false)]
    pub plain_http: Attr<bool>,
    /// The user for pulls that bring no credentials of their own.
    #[attribute(optional)]
    pub username: Attr<LoginName>,
    /// That user's password or token. `registry_passwords_wo` keeps it out of the state.
    #[attribute(optional, sensitive)]
    pub password: Attr<Password>,
}

/// A way to run pods.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Class {
    /// The shim, such as `io.containerd.kata.v2` or `io.containerd.runsc.v1`. Leave it out for a runtime that is
    /// called as runc is, such as crun.
    #[attribute(optional)]
    pub shim: Attr<Shim>,
    /// The program on the machine: the shim's if there is one, and otherwise the runtime's. Only containerd can find a
    /// shim without it.
    #[attribute(optional)]
    pub path: Attr<MachinePath>,
    /// The shim's own configuration file on the machine.
    #[attribute(optional)]
    pub config_path: Attr<MachinePath>,
}

/// The proxy that images and packages are fetched through. A change restarts the runtime.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Proxy {
    /// The proxy for plain HTTP.
    #[attribute(optional, sensitive)]
    pub http: Attr<ProxyUrl>,
    /// The proxy for HTTPS.
    #[attribute(optional, sensitive)]
    pub https: Attr<ProxyUrl>,
    /// The user for both, instead of one in their URLs.
    #[attribute(optional)]
    pub username: Attr<LoginName>,
    /// That user's password, as it is: nothing in it needs escaping. `proxy_password_wo` keeps it out of the state.
    #[attribute(optional, sensitive)]
    pub password: Attr<Password>,
    /// What to reach directly, besides the cluster's own networks and names.
    #[attribute(optional)]
    pub no_proxy: Attr<Vec<Bypass>>,
    /// Whether apt or dnf uses the proxy too, which it does unless this is false.
    #[attribute(optional)]
    pub packages: Attr<bool>,
}

word!(
    /// An entry of `NO_PROXY`.
    Bypass,
    "one name, domain, address or network",
    |text| is_made_of(text, ".-_*:/[]")
);
word!(
    /// The name of an image, or a part of it.
    ImageName,
    "the name or tag of an image, without a scheme or a final slash",
    |text| is_made_of(text, "._-/:@") && !text.contains("://") && !text.ends_with('/')
);
word!(
    /// A user of a proxy or a registry.
    LoginName,
    "a user name, which holds no colon",
    |text| !text.is_empty() && !text.contains(|c: char| c == ':' || c.is_control())
);
word!(
    /// The type of a shim.
    Shim,
    "the name of a shim, such as \"io.containerd.kata.v2\"",
    |text| is_made_of(text, "._-") && text.contains('.')
);
word!(
    /// A file on the machine.
    MachinePath,
    "an absolute path",
    |text| text.starts_with('/') && !text.contains(char::is_control)
);

/// A password. The line end and byte order mark that a file leaves on it are no part of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Password(pub(super) Secret);

impl FromStr for Password {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
            "" => Err("It is empty. Leave the argument out instead."),
            text => Ok(Self(text.to_owned().into())),
        }
    }
}

text_scalar!(CaBundle, Engine, Mirror, RegistryName, RepositoryUrl, SigningKey);
text_scalar!(Password => |password: &Password| password.0.expose().to_owned());
