//! Sends requests, and repeats those that are safe to repeat.

use std::time::Duration;

use http::{Method, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;

use super::{Assisted, Error};
use crate::{json, types::Secret, wait::Look};

/// How long an object may take to appear after the answer to its creation was lost.
const SETTLING: Duration = Duration::from_secs(30);

impl Assisted {
    /// The full URL of a path of the API.
    pub(super) fn url(&self, path: &str) -> String {
        format!("{}/v2/{path}", self.address())
    }

    /// Sends a request once, or twice if the first one met an access token that had lapsed.
    pub(super) async fn once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Vec<u8>, Error> {
        let token = self.service.access_token(None).await?;
        match self.exchange(&method, path, body, token.as_ref()).await {
            Err(Error::Rejected(_)) if token.is_some() => {
                let renewed = self.service.access_token(token.as_ref()).await?;
                self.exchange(&method, path, body, renewed.as_ref()).await
            }
            answer => answer,
        }
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        body: Option<&Value>,
        token: Option<&Secret>,
    ) -> Result<Vec<u8>, Error> {
        let mut request = self.service.http().await?.request(method.clone(), self.url(path));
        if let Some(token) = token {
            request = request.bearer_auth(token.expose());
        }
        if let Some(body) = body {
            request = request.header(header::CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let answer = request.send().await.map_err(Error::of_transport)?;
        let (status, bytes) = (answer.status(), answer.bytes().await.map_err(Error::of_transport)?);
        tracing::trace!("{method} /v2/{path}: {status}");
        if !status.is_success() {
            return Err(Error::of_answer(format!("{method} /v2/{path}"), status, &bytes));
        }
        Ok(bytes.into())
    }

    /// Sends a request that does no harm if it arrives twice.
    pub(super) async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Vec<u8>, Error> {
        let started = Instant::now();
        let attempt = || async {
            match self.once(method.clone(), path, body).await {
                Err(error) if error.is_transient() && started.elapsed() < self.patience => {
                    Ok(Look::NotYet(error.to_string()))
                }
                answer => answer.map(Look::Done),
            }
        };
        self.deadline.until("the Assisted Installer", attempt).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        parse(path, &self.send(Method::GET, path, None).await?)
    }

    /// Makes an object. The service would make a second one for a second request, so after a lost answer this only
    /// looks for it, with `find`. An interrupt lets a request that is under way finish, so that the id is not lost.
    pub(super) async fn create<T, F>(&self, path: &str, body: &Value, find: impl Fn() -> F) -> Result<T, Error>
    where
        T: DeserializeOwned,
        F: Future<Output = Result<Option<T>, Error>>,
    {
        let started = Instant::now();
        let lost = loop {
            match self.once(Method::POST, path, Some(body)).await {
                Ok(answer) => return parse(path, &answer),
                Err(error) if error.is_uncertain() => break error,
                Err(error) if error.is_transient() && started.elapsed() < self.patience => {
                    self.deadline.bound("the Assisted Installer", tokio::time::sleep(Duration::from_secs(2))).await?;
                }
                Err(error) => return Err(error),
            }
        };
        let look = || async { Ok(find().await?.map_or_else(|| Look::NotYet("it is not there".into()), Look::Done)) };
        match self.deadline.within(SETTLING).until("the object whose creation went unanswered", look).await {
            Err(Error::GaveUp(_)) => Err(lost),
            found => found,
        }
    }
}

/// The service writes an empty list as `null`, or leaves it out. Without the nulls, one default serves for both.
pub(super) fn parse<T: DeserializeOwned>(what: &str, text: &[u8]) -> Result<T, Error> {
    let typed = serde_json::from_slice(text).and_then(|value: Value| {
        serde_json::from_value(if value.is_null() { Value::Array(Vec::new()) } else { json::compact(value) })
    });
    // The error's own words may quote a secret of the answer.
    typed.map_err(|error| Error::Unexpected(format!("{what} could not be read ({:?} error).", error.classify())))
}

/// None for the refusal with this status.
pub(super) fn unless<T>(status: StatusCode, answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(error) if error.is(status) => Ok(None),
        answer => answer.map(Some),
    }
}
