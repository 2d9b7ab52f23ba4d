//! Issues and checks access tokens.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use serde_json::json;

use super::{
    AssistedService, Edition,
    world::{Answer, World, require, uuid},
};
use crate::{Request, Response, respond};

pub const PATH: &str = "/auth/realms/redhat-external/protocol/openid-connect/token";
const LIFETIME: Duration = Duration::from_secs(900);

impl World {
    pub fn issue_token(&mut self, request: &Request) -> Result<Option<Response>> {
        let form: BTreeMap<_, _> = url::form_urlencoded::parse(request.body()).collect();
        let field = |name: &str| form.get(name).map_or("", |value| value.as_ref());
        let is_form =
            request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/x-www-form-urlencoded");
        let refusal = match field("grant_type") {
            _ if !is_form || request.method() != "POST" => Some((400, "invalid_request", "Missing form parameter")),
            "refresh_token" => ((field("client_id"), field("refresh_token"))
                != ("cloud-services", AssistedService::OFFLINE_TOKEN))
                .then_some((400, "invalid_grant", "Invalid refresh token")),
            "client_credentials" => ((field("client_id"), field("client_secret")) != AssistedService::SERVICE_ACCOUNT)
                .then_some((401, "unauthorized_client", "Invalid client or Invalid client credentials")),
            _ => Some((400, "unsupported_grant_type", "Unsupported grant_type")),
        };
        if let Some((status, error, description)) = refusal {
            return respond(
                status,
                "application/json",
                json!({ "error": error, "error_description": description }).to_string(),
            );
        }
        let token = format!("stand-in-access-token-{}", uuid());
        self.tokens.insert(token.clone(), self.now() + LIFETIME);
        respond(200, "application/json", json!({ "access_token": token, "expires_in": LIFETIME.as_secs() }).to_string())
    }

    pub fn authenticate(&self, request: &Request) -> Answer<()> {
        let token =
            request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        let is_valid = token.and_then(|token| self.tokens.get(token)).is_some_and(|end| self.now() < *end);
        require(is_valid || self.edition == Edition::OnPremises, 401, "Error parsing token or token is invalid")
    }
}
