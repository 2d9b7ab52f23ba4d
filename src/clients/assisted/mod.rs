//! Talks to the Assisted Installer: Red Hat's hosted service, or one on the user's premises.

mod clusters;
mod error;
mod infra_envs;
mod login;
mod objects;
mod request;

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

use reqwest::{Certificate, Client};
use tokio::sync::{Mutex, MutexGuard, OnceCell};
use url::Url;

pub use self::{error::Error, login::Login, objects::*};
use super::explain;
use crate::{types::Invalid, wait::Deadline};

const HOSTED: &str = "https://api.openshift.com";
const API_PATH: &str = "/api/assisted-install";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Starting an installation is slow, since the service first refreshes every host.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);

/// Where a service is. It may be written with or without `/api/assisted-install` and `/v2`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Url);

impl Default for Address {
    fn default() -> Self {
        HOSTED.parse().expect("the hosted service has a valid address")
    }
}

impl FromStr for Address {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_bare = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let parsed =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url));
        let expected = "expected a URL such as \"http://installer.example:8090\", with no user or query in it";
        let mut url = parsed.ok_or_else(|| Invalid(expected.into()))?;
        let path = url.path().trim_end_matches('/').trim_end_matches("/v2").to_owned();
        url.set_path(if path.is_empty() { API_PATH } else { &path });
        url.set_fragment(None);
        Ok(Self(url))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One service and the login to it. All resources share it, and so its access token.
pub struct Service {
    address: Address,
    login: Option<Login>,
    ca_pem: Option<String>,
    http: OnceCell<Client>,
    token: Mutex<Option<login::Token>>,
    turn: Mutex<()>,
}

impl Service {
    /// `ca_pem` is trusted besides the system's authorities. Nothing is sent until the first request.
    pub fn new(address: Address, login: Option<Login>, ca_pem: Option<String>) -> Self {
        Self { address, login, ca_pem, http: OnceCell::new(), token: Mutex::default(), turn: Mutex::default() }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    async fn http(&self) -> Result<&Client, Error> {
        let build = || async {
            let roots = Certificate::from_pem_bundle(self.ca_pem.as_deref().unwrap_or_default().as_bytes())?;
            let builder = Client::builder()
                .user_agent(concat!("slipway/", env!("CARGO_PKG_VERSION")))
                // A redirect would turn a POST into a GET, or carry a pull secret to another host.
                .redirect(reqwest::redirect::Policy::none())
                .tls_certs_merge(roots)
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(ANSWER_TIMEOUT);
            let mut servers = self.login.iter().map(Login::token_url).chain([&self.address.0]);
            if servers.all(super::is_this_machine) { builder.no_proxy() } else { builder }.build()
        };
        self.http.get_or_try_init(build).await.map_err(|error: reqwest::Error| Error::Untrusted(explain(&error)))
    }
}

/// A service, for one piece of work.
#[derive(Clone)]
pub struct Assisted {
    service: Arc<Service>,
    deadline: Deadline,
    patience: Duration,
}

impl Assisted {
    /// A request that keeps failing is repeated for `patience`, after which its error is returned.
    pub fn new(service: Arc<Service>, deadline: Deadline, patience: Duration) -> Self {
        Self { service, deadline, patience }
    }

    /// The deadline of the work.
    pub fn deadline(&self) -> &Deadline {
        &self.deadline
    }

    /// Keeps the rest of this run waiting, between a look for an object and its creation.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.service.turn.lock().await
    }

    /// The same service under another deadline.
    pub fn until(&self, deadline: Deadline) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Where the service is.
    pub fn address(&self) -> &Address {
        &self.service.address
    }
}

/// The id of a cluster, an infra-env or a host.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Id(String);

impl FromStr for Id {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let id = text.trim().to_ascii_lowercase();
        let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && id.chars().all(|digit| digit == '-' || digit.is_ascii_hexdigit());
        is_uuid.then_some(Self(id)).ok_or_else(|| Invalid(format!("{text:?} is not a UUID")))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_means_the_same_with_or_without_the_path_of_the_api() {
        for text in ["http://AI.example:8090", "http://ai.example:8090/api/assisted-install/v2/\n"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), "http://ai.example:8090/api/assisted-install");
        }
        assert!(!"https://me:hunter2@ai.example".parse::<Address>().unwrap_err().0.contains("hunter2"));
    }

    #[test]
    fn an_id_cannot_lead_to_another_path() {
        assert!("948B8BA9-798f-4310-bb08-67a6b56ebdcc".parse::<Id>().is_ok());
        assert!("../../..-798f-4310-bb08-67a6b56ebdcc".parse::<Id>().is_err());
    }
}
