//! The logins to the registries that OpenShift comes from.

use std::{fmt, str::FromStr};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::types::{Invalid, plain_text};

/// A pull secret. Neither `Debug` nor any complaint about it shows a login.
#[derive(Clone, PartialEq)]
pub struct PullSecret(Value);

impl PullSecret {
    /// The JSON text.
    pub fn expose(&self) -> String {
        self.0.to_string()
    }
}

impl FromStr for PullSecret {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let refuse = |problem: String| {
            Invalid(format!("{problem}. Give the text from https://console.redhat.com/openshift/install/pull-secret."))
        };
        let secret: Value = serde_json::from_str(&plain_text(text)).map_err(|error| {
            refuse(format!("The pull secret is not JSON (line {}, column {})", error.line(), error.column()))
        })?;
        let registries = secret["auths"].as_object().filter(|registries| !registries.is_empty());
        for (registry, login) in registries.ok_or_else(|| refuse("The pull secret has no `auths` object".into()))? {
            let decoded = login["auth"].as_str().and_then(|auth| BASE64_STANDARD.decode(auth).ok());
            let is_valid =
                login.is_object() && (login["auth"].is_null() || decoded.is_some_and(|pair| pair.contains(&b':')));
            if !is_valid {
                return Err(refuse(format!("The `auth` of {registry:?} is not the base64 of user:password")));
            }
        }
        Ok(Self(secret))
    }
}

impl fmt::Debug for PullSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(pull secret)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_and_line_ends_mean_nothing() {
        let compact: PullSecret = r#"{"auths":{"quay.io":{"auth":"YTpi"}}}"#.parse().unwrap();
        assert_eq!("\u{feff}{\r\n \"auths\": {\"quay.io\": {\"auth\": \"YTpi\"}}\r\n}\r\n".parse(), Ok(compact));
    }

    #[test]
    fn a_complaint_does_not_quote_the_secret() {
        for text in ["hunter2", r#""hunter2""#, r#"{"auths":{}}"#, r#"{"auths":{"quay.io":{"auth":"hunter2"}}}"#] {
            assert!(!text.parse::<PullSecret>().unwrap_err().0.contains("hunter2"), "{text}");
        }
    }
}
