//! The `drift` list, in which a refresh records what no argument shows.

use crate::{owner::UNFINISHED_APPLY, plugin::Attr};

/// The drift of a resource whose apply has just failed.
pub fn unfinished() -> Attr<Vec<String>> {
    vec![UNFINISHED_APPLY.to_owned()].into()
}

/// Whether the last refresh found anything.
pub fn has_drift(drift: &Attr<Vec<String>>) -> bool {
    !drift.each().is_empty()
}

/// Whether a drift list has this entry.
pub fn has(drift: &Attr<Vec<String>>, entry: &str) -> bool {
    drift.each().iter().any(|it| it == entry)
}
