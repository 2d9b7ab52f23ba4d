//! The provider protocol, and the rules that every resource shares. Knows nothing of clusters.
//!
//! A type derives [`Attributes`] for its model, implements [`Resource`], [`DataSource`], [`EphemeralResource`] or
//! [`Function`], and is listed in the [`Catalog`] that [`serve`] runs. `CONTRIBUTING.md` has an example.

mod catalog;
mod codec;
mod diagnostic;
mod document;
mod kinds;
mod model;
mod outline;
mod panic;
mod path;
mod reference;
mod rules;
mod schema;
mod server;
mod value;

pub use slipway_macros::Attributes;

pub use self::{
    catalog::Catalog,
    diagnostic::{Diagnostic, Diagnostics, Severity},
    document::{defaults, from_json, is_known, to_json},
    kinds::{Call, Context, DataSource, EphemeralResource, Function, Plan, Provider, Resource},
    model::{Attr, Attributes, Decoder, Scalar, Typed},
    path::Path,
    reference::MissingExample,
    schema::{Attribute, Leaf, Presence, Primitive, Type},
    server::{serve, write_progress_to},
    value::{InvalidNumber, Number, Value},
};
pub use crate::text_scalar;
