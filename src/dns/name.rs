//! The name of a record.

use std::{fmt, str::FromStr};

use super::RecordType;
use crate::types::Invalid;

/// The room that the name of a mark needs beyond that of its record.
const ROOM_FOR_MARK: usize = "_slipway-cname-wildcard".len();

/// A whole DNS name, which may start with `*.` and have underscores. It is in lower case, without the trailing dot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordName(String);

impl RecordName {
    /// Whether it is the zone's own name, or below that.
    pub fn is_in(&self, zone: &str) -> bool {
        self.0.strip_suffix(zone).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// The name of the TXT record that holds the owner mark for a record of this type. It is never beside a CNAME.
    pub fn of_mark(&self, kind: RecordType) -> String {
        let kind = kind.as_str().to_lowercase();
        match self.0.strip_prefix("*.") {
            Some(parent) => format!("_slipway-{kind}-wildcard.{parent}"),
            None => format!("_slipway-{kind}.{}", self.0),
        }
    }
}

impl FromStr for RecordName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.trim().replace("\\052", "*").to_ascii_lowercase();
        let name = name.strip_suffix('.').unwrap_or(&name);
        let is_label = |label: &str| {
            (1..=63).contains(&label.len()) && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_valid =
            name.len() + ROOM_FOR_MARK <= 253 && name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label);
        is_valid.then(|| Self(name.to_owned())).ok_or_else(|| {
            Invalid(format!("{text:?} is not a name such as \"api.example.com\" or \"*.apps.example.com\", of at most 230 characters"))
        })
    }
}

impl fmt::Display for RecordName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
