//! The provider block.

use std::{collections::BTreeMap, fmt::Display, str::FromStr, sync::Arc};

use super::{
    connection::{Clusters, Connection},
    openshift::AssistedBlock,
    scalars::{LibvirtUri, word},
    ssh::Ssh,
};
use crate::{
    clients::{self, downloads, route53::Route53},
    plugin::{self, Attr, Attributes, Diagnostic, Provider},
    types::FilePath,
};

word!(
    /// The start of URLs.
    UrlPrefix,
    "an http, https or file URL",
    |text| url::Url::parse(text).is_ok_and(|url| ["http", "https", "file"].contains(&url.scheme()))
);

/// Slipway builds Kubernetes clusters on libvirt or on existing machines, and keeps them in their declared shape.
///
/// Every argument is optional. Where one is not set, its environment variable is read.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// The hypervisor of clusters that name none themselves.
    #[attribute(optional)]
    libvirt: Attr<Libvirt>,
    /// The cluster of resources that name none themselves, and of imports. Variables: `KUBE_CONFIG_PATH` or
    /// `SLIPWAY_KUBECONFIG` (the text), and `KUBE_CTX`. `~/.kube/config` is never read unless it is named.
    #[attribute(optional)]
    kubernetes: Attr<Connection>,
    /// The login for imports, and the defaults for the `ssh` of resources. Its key is always offered, so it also serves
    /// when the one in the state no longer works. Variables: `SLIPWAY_SSH_USER`, `SLIPWAY_SSH_PORT` and
    /// `SLIPWAY_SSH_PRIVATE_KEY`.
    #[attribute(optional)]
    ssh: Attr<Ssh>,
    /// How Route 53 is reached. Credentials come from where the AWS CLI finds them.
    #[attribute(optional)]
    aws: Attr<Aws>,
    /// The Assisted Installer that installs OpenShift.
    #[attribute(optional)]
    assisted: Attr<AssistedBlock>,
    /// Where programs and images are fetched from, and kept.
    #[attribute(optional)]
    downloads: Attr<Downloads>,
    /// Lets a destroy go on without the machines and clusters that do not answer, with a warning of what stays behind.
    /// Variable: `SLIPWAY_FORGET_UNREACHABLE=1`.
    #[attribute(optional)]
    forget_unreachable: Attr<bool>,
    /// A file to which each step is appended as it happens, for `tail -f`. Its directory has to exist. Variable:
    /// `SLIPWAY_PROGRESS_FILE`.
    #[attribute(optional)]
    progress_file: Attr<FilePath>,
}

/// A hypervisor.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Libvirt {
    /// Its URI. Variables: `SLIPWAY_LIBVIRT_URI`, then `LIBVIRT_DEFAULT_URI`. The default is `qemu:///system`.
    #[attribute(optional)]
    uri: Attr<LibvirtUri>,
}

/// Settings for AWS.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Aws {
    /// A profile of `~/.aws/config`. Variable: `AWS_PROFILE`.
    #[attribute(optional)]
    profile: Attr<String>,
    /// The URL of Route 53, if not AWS's own. Variables: `AWS_ENDPOINT_URL_ROUTE_53`, then `AWS_ENDPOINT_URL`.
    #[attribute(optional)]
    endpoint: Attr<UrlPrefix>,
}

/// The download cache.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
struct Downloads {
    /// Its directory. Variable: `SLIPWAY_CACHE_DIR`. The default is `slipway` in the user's cache directory.
    #[attribute(optional)]
    cache_dir: Attr<FilePath>,
    /// Starts of URLs, and what to put in their place; `file://` works too. Variable: `SLIPWAY_MIRRORS`, as
    /// `from=to,from=to`.
    #[attribute(optional)]
    mirrors: Attr<BTreeMap<UrlPrefix, UrlPrefix>>,
}

/// The configured provider.
pub struct Slipway {
    pub(super) libvirt_uri: String,
    pub(super) kubernetes: Attr<Connection>,
    pub(super) clusters: Clusters,
    pub(super) ssh: Ssh,
    /// None while its block holds an unknown.
    pub(super) assisted: Option<Arc<clients::assisted::Service>>,
    pub(super) connections: clients::ssh::Ssh,
    pub(super) downloads: downloads::Downloads,
    /// None while `aws` is not known.
    pub(super) route53: Option<Route53>,
    pub(super) forget_unreachable: bool,
    /// False while planning with values that other resources have yet to give. They must not be taken as unset.
    pub(super) is_known: bool,
}

impl Provider for Slipway {
    type Config = Config;

    fn configure(config: Config) -> Result<Self, Diagnostic> {
        open_progress_file(config.progress_file)?;
        let is_known = plugin::is_known(&config.libvirt) && plugin::is_known(&config.ssh);
        let uri = config.libvirt.and_then(|libvirt| libvirt.uri).into_known();
        let uri = or_variable(uri, "SLIPWAY_LIBVIRT_URI")?;
        // That variable is libvirt's own, and may name a driver that is of no use here.
        let uri = or_variable(uri, "LIBVIRT_DEFAULT_URI").unwrap_or_default();

        let mut ssh = config.ssh.into_known().unwrap_or_default();
        ssh.user = Attr::from_option(or_variable(ssh.user.into_known(), "SLIPWAY_SSH_USER")?);
        ssh.port = Attr::from_option(or_variable(ssh.port.into_known(), "SLIPWAY_SSH_PORT")?);
        ssh.private_key = Attr::from_option(or_variable(ssh.private_key.into_known(), "SLIPWAY_SSH_PRIVATE_KEY")?);

        let downloads = config.downloads.into_known().unwrap_or_default();
        let cache_dir = or_variable(downloads.cache_dir.into_known(), "SLIPWAY_CACHE_DIR")?;
        let Mirrors(mirrors) =
            or_variable(downloads.mirrors.into_known().map(Mirrors), "SLIPWAY_MIRRORS")?.unwrap_or_default();
        let mirrors = mirrors.into_iter().map(|(from, to)| (from.0, to.0)).collect();

        let aws = plugin::is_known(&config.aws).then(|| config.aws.or_default());
        let forget = or_variable(config.forget_unreachable.into_known().map(Flag), "SLIPWAY_FORGET_UNREACHABLE")?;
        Ok(Self {
            libvirt_uri: uri.map_or_else(|| "qemu:///system".into(), |uri| uri.0),
            kubernetes: or_variables(config.kubernetes)?,
            clusters: Clusters::default(),
            ssh,
            assisted: AssistedBlock::service(config.assisted)?,
            connections: clients::ssh::Ssh::default(),
            downloads: downloads::Downloads::new(cache_dir.map(|path| path.expanded()), mirrors),
            route53: aws.map(|aws| Route53::new(aws.profile.into_known(), aws.endpoint.spelled())),
            forget_unreachable: forget.is_some_and(|Flag(forget)| forget),
            is_known,
        })
    }
}

fn open_progress_file(configured: Attr<FilePath>) -> Result<(), Diagnostic> {
    let path = match configured {
        Attr::Unknown => None,
        _ => or_variable(configured.into_known(), "SLIPWAY_PROGRESS_FILE")?.map(|path| path.expanded()),
    };
    plugin::write_progress_to(path.as_deref()).map_err(|error| {
        let detail = format!("{}: {error}", path.unwrap_or_default().display());
        Diagnostic::error("Cannot write the progress file").detail(detail).at(super::path("progress_file"))
    })
}

/// The provider's connection, completed from the environment. That of a cluster of ours is complete as it is.
fn or_variables(configured: Attr<Connection>) -> Result<Attr<Connection>, Diagnostic> {
    let mut connection = configured.cloned().unwrap_or_default();
    if !plugin::is_known(&configured) || connection.id.is_known() {
        return Ok(configured);
    }
    if connection.kubeconfig.is_known() && connection.config_path.is_known() {
        return Err(Diagnostic::error("Set only one of kubernetes.kubeconfig and kubernetes.config_path"));
    }
    // A context that the environment chose for one kubeconfig is not meant for another that the block names.
    if connection.kubeconfig.is_null() && connection.config_path.is_null() {
        connection.kubeconfig = Attr::from_option(or_variable(None, "SLIPWAY_KUBECONFIG")?);
        connection.config_path = Attr::from_option(or_variable(None, "KUBE_CONFIG_PATH")?);
        connection.context = Attr::from_option(or_variable(connection.context.into_known(), "KUBE_CTX")?);
    }
    let is_named = connection.kubeconfig.is_known() || connection.config_path.is_known();
    Ok(Attr::from_option(is_named.then_some(connection)))
}

pub(super) fn or_variable<T: FromStr<Err: Display>>(
    configured: Option<T>,
    name: &str,
) -> Result<Option<T>, Diagnostic> {
    let invalid = |error: T::Err| Diagnostic::error(format!("Invalid value in {name}")).detail(error.to_string());
    match std::env::var(name) {
        Ok(text) if configured.is_none() && !text.is_empty() => text.parse().map(Some).map_err(invalid),
        _ => Ok(configured),
    }
}

#[derive(Default)]
struct Mirrors(BTreeMap<UrlPrefix, UrlPrefix>);

impl FromStr for Mirrors {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pair = |pair: &str| pair.split_once('=').and_then(|(from, to)| from.parse().ok().zip(to.parse().ok()));
        text.split(',')
            .map(pair)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or("Expected pairs of URLs, as in from=to,from=to.")
    }
}

struct Flag(bool);

impl FromStr for Flag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(Self(true)),
            "0" | "false" => Ok(Self(false)),
            _ => Err("Expected 1, 0, true or false."),
        }
    }
}
