//! The provider's `assisted` block, and what it means for a resource when the service fails it.

use std::{fmt::Display, sync::Arc, time::Duration};

use super::scalars::{TokenUrl, TrustBundle};
use crate::{
    clients::assisted::{Address, Assisted, Login, Service},
    openshift::Error,
    plugin::{self, Attr, Attributes, Context, Diagnostic},
    resources::{Slipway, failure, provider::or_variable},
    types::Secret,
    wait::Deadline,
};

/// For a request that keeps failing during a refresh, so that a service which is down does not hold up the plan.
pub const BRIEF: Duration = Duration::from_secs(3);
/// For one during an apply.
pub const PATIENT: Duration = Duration::from_secs(120);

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

impl Context<Slipway> {
    /// The service for one piece of work.
    pub(super) fn assisted(&self, deadline: Deadline, patience: Duration) -> Result<Assisted, Diagnostic> {
        let service = self.provider().assisted.clone();
        let service = service.ok_or_else(|| failure("The provider's `assisted` argument is not known until apply"))?;
        Ok(Assisted::new(service, deadline, patience))
    }

    /// Looks at the service for a refresh. Gives none, with a warning, if the state has to stand as it is.
    pub(super) async fn ask_assisted<T, F: Future<Output = Result<T, Error>>>(
        &self,
        deadline: Deadline,
        look: impl FnOnce(Assisted) -> F,
    ) -> Result<Option<(T, Address)>, Diagnostic> {
        let reason = match self.assisted(deadline, BRIEF) {
            Err(unknown) => unknown.to_string(),
            Ok(service) => match look(service.clone()).await {
                Ok(seen) => return Ok(Some((seen, service.address().clone()))),
                Err(error) if error.is_loss_of_contact() => error.to_string(),
                Err(error) => return Err(failure(error)),
            },
        };
        let summary = "The Assisted Installer could not be asked, so the state is kept as it is";
        self.warn(Diagnostic::warning(summary).detail(reason));
        Ok(None)
    }

    /// Says that the service at `asked` does not know `what`, which the one at `home` held.
    pub(super) fn warn_forgotten(&self, what: impl Display, home: &Attr<Address>, asked: &Address) {
        let reason = match home.known().filter(|home| *home != asked) {
            Some(home) => format!("It was registered at {home}, but the provider now points at {asked}."),
            None => "The service forgets clusters some weeks after their last change, while they run on. It gives the \
                same answer for one that was deleted, or that belongs to another account."
                .into(),
        };
        let warning = Diagnostic::warning(format!("The Assisted Installer does not know {what}")).detail(reason);
        self.warn(warning.detail("The state is kept as it is. Only -replace registers it anew."));
    }

    /// Deletes `what` from the service at `home`, or leaves it with a warning if the user lets an unreachable one go.
    ///
    /// `exists` tells a service that has moved from another one, whose 404 would say nothing.
    pub(super) async fn remove_from_assisted(
        &self,
        (what, home): (impl Display, &Attr<Address>),
        service: &Assisted,
        exists: impl Future<Output = Result<bool, Error>>,
        delete: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Diagnostic> {
        let other = home.known().filter(|home| *home != service.address());
        let attempt = async { if other.is_some() && !exists.await? { Ok(false) } else { delete.await.map(|()| true) } };
        let error = match (attempt.await, other) {
            (Err(error), _) if error.is_loss_of_contact() => failure(error),
            (Err(error), _) => return Err(failure(error)),
            (Ok(false), Some(home)) => Diagnostic::error("The provider points at another Assisted Installer")
                .detail(format!("It was registered at {home}, and {} does not know it.", service.address())),
            (Ok(_), _) => return Ok(()),
        };
        if !self.provider().forget_unreachable {
            return Err(error.detail("If that service is gone for good, destroy with SLIPWAY_FORGET_UNREACHABLE=1."));
        }
        self.warn(
            Diagnostic::warning(format!("{what} stays registered, if its service exists")).detail(error.to_string()),
        );
        Ok(())
    }

    /// Short where the user lets an unreachable service go.
    pub(super) fn patience_unless_forgetting(&self) -> Duration {
        if self.provider().forget_unreachable { BRIEF } else { PATIENT }
    }
}
