//! What a machine has to be told, besides a token, to join a cluster with kubeadm.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Certificate, Error};
use crate::{
    clients::kubernetes::{Kind, Objects},
    types::{Endpoint, Host, Secret},
};

/// Where a cluster is, and how to recognise it.
#[derive(Clone, Debug, PartialEq)]
pub struct Invitation {
    /// Where nodes reach its API.
    pub endpoint: Endpoint,
    /// The hash of its authority's public key.
    pub pin: String,
    /// An address behind the endpoint, if that is a name which only the cluster's own nodes may know.
    pub address: Option<IpAddr>,
}

impl Invitation {
    /// Reads what the cluster tells joining machines. One that tells them nothing is described as we reach it.
    pub async fn read(objects: &Objects) -> Result<Self, Error> {
        let info = objects.get(&Kind::CONFIG_MAP.at("kube-public", "cluster-info")).await?.unwrap_or_default();
        let text = info["data"]["kubeconfig"].as_str().unwrap_or_default();
        let published = serde_saphyr::from_str::<Value>(text).unwrap_or_default();
        let (published, own) = (&published["clusters"][0]["cluster"], objects.api().described());

        let url = published["server"].as_str().unwrap_or(&own.url);
        let endpoint: Endpoint =
            url.parse().map_err(|error| Error::Failed(format!("The cluster's server: {error}")))?;
        let bundle = published["certificate-authority-data"].as_str().and_then(|it| BASE64_STANDARD.decode(it).ok());
        let bundle = bundle.and_then(|bytes| String::from_utf8(bytes).ok()).or(own.ca_pem.clone());
        let authority = bundle.and_then(|pem| pem.parse::<Certificate>().ok()).ok_or_else(|| {
            Error::Failed("Neither the ConfigMap cluster-info nor the kubeconfig names the cluster's authority".into())
        })?;

        let mut address = None;
        if matches!(&endpoint.host, Host::Name(name) if name.as_str().ends_with(".internal")) {
            let servers = objects.get(&Kind::ENDPOINT_SLICE.at("default", "kubernetes")).await?.unwrap_or_default();
            let servers = servers["endpoints"].as_array().into_iter().flatten();
            address = servers.filter_map(|server| server["addresses"][0].as_str()?.parse().ok()).min();
        }
        Ok(Self { endpoint, pin: authority.pin(), address })
    }

    /// The line for `/etc/hosts`, if the endpoint may need one.
    pub fn hosts_entry(&self) -> Option<String> {
        self.address.map(|address| format!("{address} {}", self.endpoint.host))
    }

    /// One command, which can follow `sudo` and be followed by more of kubeadm's flags.
    pub fn command(&self, token: &Secret) -> Secret {
        let Self { endpoint, pin, .. } = self;
        let name = &endpoint.host;
        let naming = self.hosts_entry().map(|entry| {
            format!(r#"sh -c 'getent hosts {name} >/dev/null || echo "{entry}" >>/etc/hosts && exec "$@"' - "#)
        });
        let (naming, token) = (naming.unwrap_or_default(), token.expose());
        format!("{naming}kubeadm join {endpoint} --token {token} --discovery-token-ca-cert-hash {pin}").into()
    }

    /// The file for `kubeadm join --config`, which keeps the token off the command line.
    pub fn configuration(&self, token: &Secret) -> Secret {
        let document = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "JoinConfiguration",
            "discovery": { "bootstrapToken": {
                "apiServerEndpoint": self.endpoint,
                "token": token.expose(),
                "caCertHashes": [self.pin],
            } },
        });
        format!("{document:#}\n").into()
    }
}
