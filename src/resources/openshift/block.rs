//! The provider's `assisted` block.

use std::sync::Arc;

use super::scalars::TokenUrl;
use crate::{
    clients::assisted::{Address, Login, Service},
    plugin::{self, Attr, Attributes, Diagnostic},
    resources::{provider::or_variable, scalars::TrustBundle},
    types::Secret,
};

/// An Assisted Installer. Set `offline_token`, or `client_id` and `client_secret`, or neither for a service that takes no
/// login.
#[derive(Attributes, Clone, Debug, Default, PartialEq)]
pub struct AssistedBlock {
    /// Its address, such as `http://installer.example:8090`. Variable: `SLIPWAY_ASSISTED_URL`. The default is Red Hat's
    /// hosted service.
    #[attribute(optional)]
    url: Attr<Address>,
    /// Where access tokens are issued. Variable: `SLIPWAY_ASSISTED_TOKEN_URL`. The default is Red Hat's single sign-on.
    #[attribute(optional)]
    token_url: Attr<TokenUrl>,
    /// A person's offline token. Variable: `SLIPWAY_ASSISTED_OFFLINE_TOKEN`.
    #[attribute(optional, sensitive)]
    offline_token: Attr<Secret>,
    /// The id of a service account. With `offline_token`, the client that issued it, if not the one that the token names.
    /// Variable: `SLIPWAY_ASSISTED_CLIENT_ID`.
    #[attribute(optional)]
    client_id: Attr<String>,
    /// The secret of that service account. Variable: `SLIPWAY_ASSISTED_CLIENT_SECRET`.
    #[attribute(optional, sensitive)]
    client_secret: Attr<Secret>,
    /// Authorities to trust besides the system's, in PEM form. Variable: `SLIPWAY_ASSISTED_CA_CERTIFICATE`.
    #[attribute(optional)]
    ca_certificate: Attr<TrustBundle>,
}

impl AssistedBlock {
    /// The service, completed from the environment. There is none while a part of the block is unknown.
    pub fn service(block: Attr<Self>) -> Result<Option<Arc<Service>>, Diagnostic> {
        if !plugin::is_known(&block) {
            return Ok(None);
        }
        let block = block.into_known().unwrap_or_default();
        let (mut token, mut id) = (block.offline_token.into_known(), block.client_id.into_known());
        let mut secret = block.client_secret.into_known();
        // The environment's way to log in is not mixed into the block's.
        if token.is_none() {
            id = or_variable(id, "SLIPWAY_ASSISTED_CLIENT_ID")?;
            if secret.is_none() {
                token = or_variable(None, "SLIPWAY_ASSISTED_OFFLINE_TOKEN")?;
                secret = or_variable(None, "SLIPWAY_ASSISTED_CLIENT_SECRET")?;
            }
        }
        let token_url = or_variable(block.token_url.into_known(), "SLIPWAY_ASSISTED_TOKEN_URL")?;
        let token_url = token_url.and_then(|url| url.0.parse().ok());
        let login = match (token, id, secret) {
            (None, None, None) => None,
            (Some(token), id, None) => Some(Login::offline(token_url, id, &token)),
            (None, Some(id), Some(secret)) => Some(Login::service_account(token_url, id, &secret)),
            _ => {
                let error = Diagnostic::error("Set assisted.offline_token, or both client_id and client_secret");
                return Err(error.detail("The variables that start with SLIPWAY_ASSISTED_ count too."));
            }
        };
        let address = or_variable(block.url.into_known(), "SLIPWAY_ASSISTED_URL")?.unwrap_or_default();
        let ca = or_variable(block.ca_certificate.into_known(), "SLIPWAY_ASSISTED_CA_CERTIFICATE")?;
        Ok(Some(Arc::new(Service::new(address, login, ca.map(|ca| ca.to_string())))))
    }
}
