//! Turns an offline token or a service account into access tokens, which last far less long than an installation.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::Value;
use url::Url;

use super::{Address, Error, Service};
use crate::types::Secret;

const RED_HAT_SSO: &str = "https://sso.redhat.com/auth/realms/redhat-external/protocol/openid-connect/token";

/// How to get an access token.
pub struct Login {
    token_url: Url,
    client_id: String,
    grant: Grant,
}

enum Grant {
    OfflineToken(Secret),
    ClientSecret(Secret),
}

pub(super) struct Token {
    value: Secret,
    /// By the wall clock, which goes on while a laptop sleeps.
    renew_at: Timestamp,
}

impl Login {
    /// With an offline token. Only the client that it was issued to may use it, and the token names that client.
    pub fn offline(token_url: Option<Url>, client_id: Option<String>, token: &Secret) -> Self {
        let token = clean(token);
        let client_id = client_id.or_else(|| issued_to(&token)).unwrap_or_else(|| "cloud-services".into());
        Self::new(token_url, client_id, Grant::OfflineToken(token))
    }

    /// With a service account.
    pub fn service_account(token_url: Option<Url>, client_id: String, secret: &Secret) -> Self {
        Self::new(token_url, client_id, Grant::ClientSecret(clean(secret)))
    }

    fn new(token_url: Option<Url>, client_id: String, grant: Grant) -> Self {
        let token_url = token_url.unwrap_or_else(|| RED_HAT_SSO.parse().expect("it is a URL"));
        Self { token_url, client_id, grant }
    }

    pub(super) fn token_url(&self) -> &Url {
        &self.token_url
    }

    fn form(&self) -> Vec<(&str, &str)> {
        let mut form = match &self.grant {
            Grant::OfflineToken(token) => vec![("grant_type", "refresh_token"), ("refresh_token", token.expose())],
            Grant::ClientSecret(secret) => {
                vec![("grant_type", "client_credentials"), ("client_secret", secret.expose()), ("scope", "openid")]
            }
        };
        form.push(("client_id", &self.client_id));
        form
    }
}

/// As `file()` reads it, a secret ends in a newline.
fn clean(secret: &Secret) -> Secret {
    secret.expose().trim_start_matches('\u{feff}').trim().to_owned().into()
}

fn issued_to(token: &Secret) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.expose().split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["azp"].as_str()?.to_owned())
}

impl Service {
    /// An access token other than `refused`, or none if the service takes no login.
    pub(super) async fn access_token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Error> {
        let Some(login) = &self.login else {
            let none = || Error::Rejected("Red Hat's hosted service needs credentials, and none are set.".into());
            return if self.address == Address::default() { Err(none()) } else { Ok(None) };
        };
        let mut held = self.token.lock().await;
        let is_good = |token: &Token| Timestamp::now() < token.renew_at && Some(&token.value) != refused;
        if !held.as_ref().is_some_and(is_good) {
            *held = Some(self.log_in(login).await?);
        }
        Ok(held.as_ref().map(|token| token.value.clone()))
    }

    async fn log_in(&self, login: &Login) -> Result<Token, Error> {
        // Whatever goes wrong here, the request that the token is for has not been sent.
        let undelivered = |error| match Error::of_transport(error) {
            Error::Unanswered(reason) => Error::Unreachable(reason),
            error => error,
        };
        let (url, asked_at) = (&login.token_url, Timestamp::now());
        let answer = self.http().await?.post(url.clone()).form(&login.form()).send().await.map_err(undelivered)?;
        let status = answer.status();
        let body: Value = serde_json::from_slice(&answer.bytes().await.map_err(undelivered)?).unwrap_or_default();
        if let Some(value) = body["access_token"].as_str().filter(|_| status.is_success()) {
            let lifetime = Duration::from_secs(body["expires_in"].as_u64().unwrap_or(300).min(86_400));
            return Ok(Token { value: value.to_owned().into(), renew_at: asked_at + lifetime * 4 / 5 });
        }
        let words: Vec<_> = ["error", "error_description"].iter().filter_map(|field| body[field].as_str()).collect();
        let reason = format!("{url} answered {status} to the client {:?}. {}", login.client_id, words.join(": "));
        let is_passing = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        Err(if is_passing { Error::Unreachable(reason) } else { Error::Rejected(reason) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offline_token_is_sent_as_the_client_that_it_names() {
        let token = format!("e30.{}.c2ln\r\n", BASE64_URL_SAFE_NO_PAD.encode(r#"{"azp":"rhsm-api"}"#));
        let login = Login::offline(None, None, &token.clone().into());
        assert_eq!(login.form()[1..], [("refresh_token", token.trim()), ("client_id", "rhsm-api")]);
        assert_eq!(Login::offline(None, None, &"opaque".to_owned().into()).client_id, "cloud-services");
    }
}
