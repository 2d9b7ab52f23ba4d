//! The three states of an attribute.

use std::str::FromStr;

use super::{Decoder, Typed};
use crate::plugin::{Type, Value};

/// The value of an attribute.
///
/// A collection with an unknown element is unknown as a whole, unless its elements are `Attr`s themselves.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Attr<T> {
    /// Not set.
    #[default]
    Null,
    /// Not known until apply. In validation, also a value that has been reported as invalid.
    Unknown,
    /// Set and parsed.
    Known(T),
}

impl<T> Attr<T> {
    /// Known if there is a value, otherwise null.
    pub fn from_option(value: Option<T>) -> Self {
        value.map_or(Self::Null, Self::Known)
    }

    /// The value, if it is known.
    pub fn known(&self) -> Option<&T> {
        self.as_ref().into_known()
    }

    /// The value to edit, if it is known.
    pub fn known_mut(&mut self) -> Option<&mut T> {
        match self {
            Self::Known(value) => Some(value),
            Self::Null | Self::Unknown => None,
        }
    }

    /// The value itself, if it is known.
    pub fn into_known(self) -> Option<T> {
        match self {
            Self::Known(value) => Some(value),
            Self::Null | Self::Unknown => None,
        }
    }

    /// A copy of the value, if it is known.
    pub fn cloned(&self) -> Option<T>
    where
        T: Clone,
    {
        self.known().cloned()
    }

    /// Whether it is not set.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it is not known yet.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown)
    }

    /// Whether it has a value.
    pub fn is_known(&self) -> bool {
        matches!(self, Self::Known(_))
    }

    /// Sets it if the plan left it open.
    pub fn decide(&mut self, value: Self) {
        if self.is_unknown() {
            *self = value;
        }
    }

    /// Borrows the value.
    pub fn as_ref(&self) -> Attr<&T> {
        match self {
            Self::Null => Attr::Null,
            Self::Unknown => Attr::Unknown,
            Self::Known(value) => Attr::Known(value),
        }
    }

    /// Converts a known value. Null stays null, and unknown stays unknown.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Attr<U> {
        self.and_then(|value| Attr::Known(convert(value)))
    }

    /// Goes on from a known value, typically to an attribute of it.
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Attr<U>) -> Attr<U> {
        match self {
            Self::Null => Attr::Null,
            Self::Unknown => Attr::Unknown,
            Self::Known(value) => next(value),
        }
    }
}

impl<T: Clone + Default> Attr<T> {
    /// A copy of the value, or else the empty one: for a flag, whether it is true.
    pub fn or_default(&self) -> T {
        self.cloned().unwrap_or_default()
    }
}

impl<T: Default + PartialEq> Attr<T> {
    /// Null for the empty value, as in a configuration that leaves the argument out.
    pub fn unless_empty(value: T) -> Self {
        if value == T::default() { Self::Null } else { Self::Known(value) }
    }
}

impl<T: ToString> Attr<T> {
    /// The usual spelling of the value, if it is known.
    pub fn spelled(&self) -> Option<String> {
        self.known().map(T::to_string)
    }
}

impl<T: FromStr> Attr<T> {
    /// Known if there is a text and it parses, otherwise null.
    pub fn parse(text: Option<impl AsRef<str>>) -> Self {
        Self::from_option(text.and_then(|text| text.as_ref().parse().ok()))
    }
}

impl<T> Attr<Vec<T>> {
    /// The elements, of which there are none unless the list is known.
    pub fn each(&self) -> &[T] {
        self.known().map_or(&[], Vec::as_slice)
    }
}

impl<T> From<T> for Attr<T> {
    fn from(value: T) -> Self {
        Self::Known(value)
    }
}

impl<T: Typed> Typed for Attr<T> {
    fn ty() -> Type {
        T::ty()
    }

    fn decode(value: &Value, decoder: &mut Decoder) -> Option<Self> {
        T::decode(value, decoder).map(Self::Known)
    }

    fn absent(value: &Value) -> Option<Self> {
        Some(if value.is_null() { Self::Null } else { Self::Unknown })
    }

    fn encode(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Unknown => Value::Unknown,
            Self::Known(value) => value.encode(),
        }
    }
}
