//! What exists in a backend, as seen without the provider, and what is wrong with it.

use std::collections::BTreeMap;

/// One object, file, record or process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thing {
    name: String,
    /// What tells it from a successor of the same name, where the backend has that.
    identity: String,
    content: String,
}

impl Thing {
    /// Long hexadecimal parts of the name are random, so two runs agree without them.
    pub fn new(name: &str, identity: impl ToString, content: impl ToString) -> Self {
        let is_random = |part: &str| part.len() >= 8 && part.chars().all(|it| it.is_ascii_hexdigit());
        let words = name.split_inclusive(|it: char| !it.is_ascii_alphanumeric());
        let name = words.map(|word| {
            let part = word.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
            if is_random(part) { word.replacen(part, "#", 1) } else { word.to_owned() }
        });
        Self { name: name.collect(), identity: identity.to_string(), content: content.to_string() }
    }

    /// From a line of `NAME`, or of `NAME`, a tab and its content.
    pub fn of_line(line: &str) -> Self {
        let (name, content) = line.split_once('\t').unwrap_or((line, ""));
        Self::new(name, "", content)
    }
}

/// All things at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct World(Vec<Thing>);

impl FromIterator<Thing> for World {
    fn from_iter<I: IntoIterator<Item = Thing>>(things: I) -> Self {
        let mut things = Vec::from_iter(things);
        things.sort();
        Self(things)
    }
}

impl World {
    /// The things of both.
    pub fn and(self, other: Self) -> Self {
        self.0.into_iter().chain(other.0).collect()
    }

    /// The names that it has more often than `other`.
    pub fn beyond(&self, other: &Self) -> Vec<String> {
        let mut counts = BTreeMap::<&str, isize>::new();
        for (world, step) in [(self, 1), (other, -1)] {
            world.0.iter().for_each(|thing| *counts.entry(&thing.name).or_default() += step);
        }
        counts.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name.to_owned()).collect()
    }

    /// The names of its things that are changed, replaced or gone in `later`.
    pub fn touched_in(&self, later: &Self) -> Vec<String> {
        self.0.iter().filter(|thing| !later.0.contains(thing)).map(|thing| thing.name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn world(lines: &[&str]) -> World {
        lines.iter().copied().map(Thing::of_line).collect()
    }

    #[test]
    fn a_second_thing_under_another_random_name_is_a_duplicate() {
        let (once, again) = (world(&["token-0123abcd", "web"]), world(&["token-ffff0000", "web"]));
        assert_eq!(again.beyond(&once), [""; 0]);
        assert_eq!(again.and(world(&["token-12345678"])).beyond(&once), ["token-#"]);
    }

    #[test]
    fn a_changed_replaced_or_deleted_thing_is_touched() {
        let of = |identity| World::from_iter([Thing::new("replaced", identity, "")]);
        let before = world(&["changed\t1", "deleted", "left\t1"]).and(of(1));
        let after = world(&["changed\t2", "left\t1", "new"]).and(of(2));
        assert_eq!(before.touched_in(&after), ["changed", "deleted", "replaced"]);
    }
}
