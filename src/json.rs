//! Reading and changing JSON documents that others write to as well.

use std::{collections::BTreeMap, mem};

use serde_json::Value;

use crate::types::Quantity;

/// What tells the items of a list apart.
pub type Naming = fn(&Value) -> Option<&str>;

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The members of an object that are strings, such as labels.
pub fn strings(object: &Value) -> BTreeMap<String, String> {
    let members = object.as_object().into_iter().flatten();
    members.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect()
}

/// `value` without the members that are null or empty lists, at any depth.
pub fn compact(value: Value) -> Value {
    let is_set = |value: &Value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty());
    match value {
        Value::Object(members) => {
            members.into_iter().filter(|(_, value)| is_set(value)).map(|(name, value)| (name, compact(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(compact).collect(),
        leaf => leaf,
    }
}

/// The `name` of an item, or that in its `metadata`.
pub fn name_of(item: &Value) -> Option<&str> {
    item["name"].as_str().or_else(|| item["metadata"]["name"].as_str())
}

/// A merge patch, except that two lists of named items merge by name.
pub fn merge(target: &mut Value, change: &Value, name: Naming) {
    match (&mut *target, change) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (field, change) in changes {
                if change.is_null() {
                    fields.remove(field);
                } else {
                    merge(fields.entry(field).or_insert(Value::Null), change, name);
                }
            }
        }
        (Value::Array(items), Value::Array(changes)) if are_named(items, name) && are_named(changes, name) => {
            for change in changes {
                match items.iter_mut().find(|item| name(item) == name(change)) {
                    Some(item) => merge(item, change, name),
                    None => items.push(change.clone()),
                }
            }
        }
        _ => json_patch::merge(target, change),
    }
}

fn are_named(items: &[Value], name: Naming) -> bool {
    !items.is_empty() && items.iter().all(|item| name(item).is_some())
}

/// Makes in `live` the change from `before` to `after`, and no other. What others have added stays, even inside the
/// items of a list, which server-side apply would replace whole.
pub fn carry_over(live: &mut Value, before: &Value, after: &Value) {
    carry(live, before, after, false);
}

/// Inside an item, a member that goes is one of several alternatives, and must go with all that was added to it.
fn carry(live: &mut Value, before: &Value, after: &Value, is_in_item: bool) {
    if before == after {
        return;
    }
    let (old, new) = (items(before, ""), items(after, ""));
    match live {
        Value::Array(found) if are_named(old, name_of) || are_named(new, name_of) => {
            let (places, mut others) = (found.clone(), mem::take(found));
            for item in new {
                let is_it = |other: &Value| name_of(other) == name_of(item);
                found.push(others.iter().position(is_it).map_or_else(
                    || item.clone(),
                    |index| {
                        let mut kept = others.remove(index);
                        carry(&mut kept, old.iter().find(|it| is_it(it)).unwrap_or(&Value::Null), item, true);
                        kept
                    },
                ));
            }
            // Others' items keep their places, since the order of a VM's disks decides which one boots.
            for other in others.into_iter().filter(|other| old.iter().all(|ours| name_of(ours) != name_of(other))) {
                let place = places.iter().position(|it| *it == other).unwrap_or(usize::MAX);
                found.insert(place.min(found.len()), other);
            }
            if found.is_empty() {
                live.clone_from(after);
            }
        }
        Value::Object(found) if after.is_object() || (after.is_null() && !is_in_item) => {
            for name in [before, after].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys()) {
                let mut member = found.remove(name).unwrap_or_default();
                carry(&mut member, &before[name], &after[name], is_in_item);
                found.extend((!member.is_null()).then(|| (name.clone(), member)));
            }
            if found.is_empty() {
                live.clone_from(after);
            }
        }
        _ => live.clone_from(after),
    }
}

/// The paths at which `found` is not as [`merge`] would leave it. A server may respell an amount, drop a zero and add
/// to the items of a list.
pub fn mismatches(found: &Value, change: &Value) -> Vec<String> {
    let below = |step: &str, found: &Value, change: &Value| -> Vec<String> {
        let joined = |rest: String| if rest.is_empty() { step.to_owned() } else { format!("{step}.{rest}") };
        mismatches(found, change).into_iter().map(joined).collect()
    };
    let present = items(found, "");
    match change {
        Value::Object(changes) if found.is_object() || !changes.is_empty() => {
            changes.iter().flat_map(|(name, change)| below(name, &found[name], change)).collect()
        }
        Value::Array(changes) if are_named(changes, name_of) => {
            let twin = |change| present.iter().find(|item| name_of(item) == name_of(change)).unwrap_or(&Value::Null);
            changes.iter().flat_map(|it| below(name_of(it).unwrap_or_default(), twin(it), it)).collect()
        }
        Value::Array(changes) if changes.len() == present.len() => {
            let pairs = present.iter().zip(changes).enumerate();
            pairs.flat_map(|(index, (found, change))| below(&index.to_string(), found, change)).collect()
        }
        _ if found == change || amount(found).is_some_and(|found| amount(change) == Some(found)) => Vec::new(),
        _ if found.is_null() && (change == false || change == 0 || change == "") => Vec::new(),
        _ => vec![String::new()],
    }
}

/// A Kubernetes quantity, in thousandths.
fn amount(value: &Value) -> Option<u128> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let thousandths = text.strip_suffix('m').and_then(|number| number.parse().ok());
    let plain = || text.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|it| (it * 1000.0).round() as u128);
    thousandths.or_else(plain).or_else(|| Some(u128::from(text.parse::<Quantity>().ok()?.bytes()) * 1000))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_changed_is_carried_over_and_others_items_keep_their_places() {
        let before = json!({ "boot": { "efi": {} }, "cpu": 1, "nics": [{ "name": "a", "nat": {} }, { "name": "b" }] });
        let after = json!({ "cpu": 1, "nics": [{ "name": "c" }, { "name": "a", "bridge": {} }] });
        let nics = json!([{ "name": "a", "nat": { "x": 1 }, "mac": "m" }, { "name": "theirs" }, { "name": "b" }]);
        let mut live = json!({ "boot": { "efi": {}, "uuid": "u" }, "cpu": 8, "nics": nics });
        let nics = json!([{ "name": "c" }, { "name": "theirs" }, { "name": "a", "bridge": {}, "mac": "m" }]);
        for _ in 0..2 {
            carry_over(&mut live, &before, &after);
            assert_eq!(live, json!({ "boot": { "uuid": "u" }, "cpu": 8, "nics": nics }));
        }
    }

    #[test]
    fn respelling_and_additions_are_no_mismatch() {
        let change = json!({ "memory": "2048Mi", "cpu": 0.5, "off": false, "gone": null, "disks": [{ "name": "b" }] });
        let mut found = json!({ "memory": "2Gi", "cpu": "500m", "disks": [{ "name": "a" }, { "name": "b", "x": 1 }] });
        assert_eq!(mismatches(&found, &change), [""; 0]);
        (found["memory"], found["gone"], found["disks"]) = (json!("1Gi"), json!(1), json!([]));
        let mut paths = mismatches(&found, &change);
        paths.sort();
        assert_eq!(paths, ["disks.b.name", "gone", "memory"]);
    }
}
