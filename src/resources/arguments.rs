//! Checks of arguments that many types make.

use std::fmt::Display;

use crate::plugin::{Attr, Diagnostic, Diagnostics, Path};

/// The error for a value that parses but cannot be used.
pub fn invalid(at: Path, detail: impl Display) -> Diagnostic {
    Diagnostic::error(format!("Invalid value for {at}")).detail(detail.to_string()).at(at)
}

/// Whichever is set of an argument and its write-only form, and its path.
pub fn either<'a, T>(name: &str, stored: &'a Attr<T>, write_only: &'a Attr<T>) -> (&'a Attr<T>, Path) {
    if write_only.is_null() { (stored, Path::root(name)) } else { (write_only, Path::root(format!("{name}_wo"))) }
}

/// Refuses an argument together with its write-only form.
pub fn only_one<T>(name: &str, stored: &Attr<T>, write_only: &Attr<T>, diagnostics: &mut Diagnostics) {
    if stored.is_known() && write_only.is_known() {
        diagnostics.push(Diagnostic::error(format!("Set only one of {name} and {name}_wo")).at(Path::root(name)));
    }
}
