//! The address of a proxy.

use std::str::FromStr;

use url::Url;

use super::Invalid;

/// The address of an HTTP proxy, which may hold a password.
#[derive(Clone, PartialEq)]
pub struct ProxyUrl(Url);

impl ProxyUrl {
    /// The URL, with its credentials.
    pub fn expose(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    /// The same, parsed.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// Whether it names a user.
    pub fn has_user(&self) -> bool {
        !self.0.username().is_empty()
    }
}

impl FromStr for ProxyUrl {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_bare = |url: &Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        match Url::parse(text.trim()) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) && is_bare(&url) => Ok(Self(url)),
            _ if text.contains('@') => {
                Err(Invalid("this is no URL of a proxy; a password with /, ? or # in it belongs in `password`".into()))
            }
            _ => Err(Invalid("a proxy is a URL such as \"http://proxy.example:3128\"".into())),
        }
    }
}

impl std::fmt::Debug for ProxyUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ProxyUrl").field(&self.0.host_str()).finish()
    }
}
