//! Changes to manifests that somebody else wrote.

use std::fmt;

use serde_json::Value;

use super::{Error, manifest, text};
use crate::json::merge;

/// Picks objects by what a manifest says of them. What is left out matches anything.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    /// Their kind, in any case.
    pub kind: String,
    /// Their name.
    pub name: Option<String>,
    /// Their namespace.
    pub namespace: Option<String>,
}

impl Selector {
    /// Every object of a kind.
    pub fn all(kind: &str) -> Self {
        Self { kind: kind.to_owned(), name: None, namespace: None }
    }

    /// The objects of a kind that have this name.
    pub fn named(kind: &str, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..Self::all(kind) }
    }

    pub(super) fn picks(&self, kind: &str, namespace: &str, name: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
            && self.name.as_ref().is_none_or(|wanted| wanted == name)
            && self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        self.picks(text(object, "/kind"), text(object, "/metadata/namespace"), text(object, "/metadata/name"))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

/// A change to some of the objects.
#[derive(Clone)]
pub struct Patch {
    /// Which.
    pub target: Selector,
    /// A mapping to merge, in which null removes and lists of named items merge by name; or a JSON patch.
    pub change: Value,
}

impl Patch {
    /// Changes the objects that it is for, of which there must be one.
    pub fn apply(&self, objects: &mut [Value]) -> Result<(), Error> {
        let refuse =
            |problem: String| Error::Refused(format!("The patch for {} does not apply\n{problem}", self.target));
        if !objects.iter().any(|object| self.target.matches(object)) {
            let kin = objects.iter().filter(|object| Selector::all(&self.target.kind).matches(object));
            let names: Vec<_> = kin.map(|object| text(object, "/metadata/name")).collect();
            return Err(refuse(format!("The manifests have no such object. Those of that kind are {names:?}.")));
        }
        for object in objects.iter_mut().filter(|object| self.target.matches(object)) {
            if self.change.is_array() {
                let steps: json_patch::Patch =
                    serde_json::from_value(self.change.clone()).map_err(|error| refuse(error.to_string()))?;
                json_patch::patch(object, &steps).map_err(|error| refuse(error.to_string()))?;
            } else {
                merge(object, &self.change, |item| item["name"].as_str());
            }
            manifest::check(object).map_err(|problem| refuse(format!("The result {problem}.")))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(name: &str, change: Value) -> Result<Value, String> {
        let containers = json!([{ "name": "a", "image": "a:1", "args": ["-x"] }, { "name": "b", "image": "b:1" }]);
        let spec = json!({ "hostNetwork": true, "containers": containers });
        let mut objects = [json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "web" }, "spec": spec })];
        Patch { target: Selector::named("pod", name), change }
            .apply(&mut objects)
            .map_err(|error| error.to_string())?;
        Ok(objects[0]["spec"].take())
    }

    #[test]
    fn named_items_merge_and_other_lists_are_replaced() {
        let change = json!({ "hostNetwork": null, "containers": [{ "name": "a", "args": ["-y"] }, { "name": "c" }] });
        let containers =
            json!([{ "name": "a", "image": "a:1", "args": ["-y"] }, { "name": "b", "image": "b:1" }, { "name": "c" }]);
        assert_eq!(patched("web", json!({ "spec": change })), Ok(json!({ "containers": containers })));
    }

    #[test]
    fn a_list_is_a_json_patch() {
        let spec =
            patched("web", json!([{ "op": "add", "path": "/spec/containers/0/args/-", "value": "-y" }])).unwrap();
        assert_eq!(spec["containers"][0]["args"], json!(["-x", "-y"]));
    }

    #[test]
    fn a_patch_that_misses_or_breaks_its_object_is_an_error() {
        assert!(patched("wbe", json!({})).unwrap_err().contains(r#"of that kind are ["web"]"#));
        assert!(patched("web", json!([{ "op": "remove", "path": "/spec/nope" }])).unwrap_err().contains("/spec/nope"));
        assert!(patched("web", json!({ "metadata": 1 })).unwrap_err().contains("has no metadata.name"));
    }
}
