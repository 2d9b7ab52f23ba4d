//! The way to an API server without any login, in a form that can be stored and used with another one.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Connection, Error, Kubeconfig, Server, connection::document, kubeconfig::cluster_of};
use crate::types::Secret;

/// A kubeconfig's `cluster`, which names no file and no program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Route {
    /// The server's URL.
    pub server: String,
    /// The name in its certificate, if not that in its URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls_server_name: Option<String>,
    /// Its authorities, in PEM under base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_authority_data: Option<String>,
    /// Whether its certificate goes unchecked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The proxy that leads to it, which may hold a password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
}

impl Route {
    /// The route by which `connection` has reached `server`.
    pub fn of(connection: &Connection, server: &Server) -> Result<Self, Error> {
        let document = document(connection)?;
        let cluster = document.current_context.as_ref().and_then(|context| cluster_of(&document, context));
        Ok(Self {
            server: server.url.clone(),
            tls_server_name: server.tls_server_name.clone(),
            certificate_authority_data: server.ca_pem.as_ref().map(|pem| BASE64_STANDARD.encode(pem)),
            insecure_skip_tls_verify: cluster.and_then(|cluster| cluster.insecure_skip_tls_verify),
            proxy_url: cluster.and_then(|cluster| cluster.proxy_url.clone()),
        })
    }

    /// A kubeconfig that takes this route and logs in with a bearer token.
    pub fn with_token(&self, name: &str, token: &Secret) -> Kubeconfig {
        let document = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": name, "cluster": self }],
            "users": [{ "name": name, "user": { "token": token.expose() } }],
            "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
            "current-context": name,
        });
        format!("{document:#}").parse().expect("the document has the shape of a kubeconfig")
    }
}
