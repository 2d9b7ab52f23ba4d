//! Where an object is in the API.

use std::{borrow::Cow, fmt};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const NOT_IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// A type of object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind {
    /// `v1`, or a group and version such as `apps/v1`.
    pub api_version: Cow<'static, str>,
    /// As in a manifest: `Deployment`.
    pub name: Cow<'static, str>,
    /// As in a URL: `deployments`.
    pub plural: Cow<'static, str>,
}

impl Kind {
    /// A ClusterRole.
    pub const CLUSTER_ROLE: Self = Self::new("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
    /// A ClusterRoleBinding.
    pub const CLUSTER_ROLE_BINDING: Self =
        Self::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings");
    /// A ConfigMap.
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    /// A CustomResourceDefinition.
    pub const DEFINITION: Self =
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
    /// A Deployment.
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment", "deployments");
    /// An EndpointSlice.
    pub const ENDPOINT_SLICE: Self = Self::new("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    /// A Namespace.
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    /// A Node.
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    /// A Secret.
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    /// A Service.
    pub const SERVICE: Self = Self::new("v1", "Service", "services");
    /// A ServiceAccount.
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts");
    /// A CertificateSigningRequest.
    pub const SIGNING_REQUEST: Self =
        Self::new("certificates.k8s.io/v1", "CertificateSigningRequest", "certificatesigningrequests");

    /// A kind that is known without asking the server.
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), name: Cow::Borrowed(name), plural: Cow::Borrowed(plural) }
    }

    /// Its API group, which is empty for the core kinds.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// An object of this kind that is in no namespace.
    pub fn named(&self, name: impl fmt::Display) -> Key {
        Key { kind: self.clone(), namespace: None, name: name.to_string() }
    }

    /// An object of this kind in a namespace.
    pub fn at(&self, namespace: impl fmt::Display, name: impl fmt::Display) -> Key {
        Key { namespace: Some(namespace.to_string()), ..self.named(name) }
    }

    /// The path of all objects of this kind, or of those in one namespace.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let namespace = namespace.map(|name| format!("/namespaces/{}", segment(name))).unwrap_or_default();
        format!("/{root}/{}{namespace}/{}", self.api_version, self.plural)
    }
}

/// The address of one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// Its type.
    pub kind: Kind,
    /// Its namespace, if its kind has them.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

impl Key {
    /// Its path on the API server.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.path(self.namespace.as_deref()), segment(&self.name))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        write!(f, "{} {namespace}{}", self.kind.name, self.name)
    }
}

pub(super) fn segment(text: &str) -> impl fmt::Display {
    utf8_percent_encode(text, NOT_IN_A_SEGMENT)
}
