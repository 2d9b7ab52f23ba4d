//! Values that users write, parsed at the edge. Two spellings of one value compare equal.

mod bytes;
mod choice;
mod duration;
mod names;
mod network;
mod proxy;
mod secret;
mod text;
mod version;

pub use bytes::Quantity;
pub(crate) use choice::choice;
pub use duration::Span;
pub use names::{DnsLabel, DnsName, Host, LabelKey, LabelValue};
pub use network::{Cidr, Endpoint, MacAddress};
pub use proxy::ProxyUrl;
pub use secret::Secret;
pub use text::{FilePath, TextFile, plain_text};
pub use version::Version;

/// Text that is not a valid value; the message says what would be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Stores types as the text that they parse from.
macro_rules! stored_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

stored_as_text!(Cidr, DnsLabel, DnsName, Endpoint, Host, LabelKey, LabelValue, MacAddress, Quantity, Version);
