//! A hosted zone, and the rules of a batch.

use anyhow::Result;
use roxmltree::{Document, Node};

pub struct Zone {
    pub id: String,
    pub name: String,
    pub is_private: bool,
    /// In the order of a listing.
    pub sets: Vec<Set>,
}

#[derive(Clone, PartialEq)]
pub struct Set {
    pub name: String,
    pub kind: String,
    pub ttl: String,
    pub values: Vec<String>,
}

/// A name as Route 53 gives it back.
pub fn stored(name: &str) -> String {
    format!("{}.", name.trim_end_matches('.').to_lowercase().replace('*', "\\052"))
}

/// Listings are sorted by the labels in reverse.
pub fn order(name: &str) -> String {
    name.replace("\\052", "*").rsplit('.').map(|label| format!("{label}.")).collect()
}

/// The text of the first element below `node` that has this name.
pub fn child<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    node.descendants().find(|it| it.has_tag_name(name)).and_then(|it| it.text()).unwrap_or_default().trim()
}

impl Set {
    pub fn of(node: Node<'_, '_>) -> Self {
        let mut values: Vec<_> =
            node.descendants().filter(|it| it.has_tag_name("Value")).map(|it| child(it, "Value").into()).collect();
        values.sort();
        Self {
            name: stored(child(node, "Name")),
            kind: child(node, "Type").into(),
            ttl: child(node, "TTL").into(),
            values,
        }
    }

    pub fn xml(&self) -> String {
        let Self { name, kind, ttl, values } = self;
        let records: String =
            values.iter().map(|it| format!("<ResourceRecord><Value>{it}</Value></ResourceRecord>")).collect();
        format!(
            "<ResourceRecordSet><Name>{name}</Name><Type>{kind}</Type><TTL>{ttl}</TTL>\
             <ResourceRecords>{records}</ResourceRecords></ResourceRecordSet>"
        )
    }
}

impl Zone {
    pub fn xml(&self) -> String {
        let Self { id, name, is_private, .. } = self;
        format!(
            "<HostedZone><Id>/hostedzone/{id}</Id><Name>{name}</Name><CallerReference>{id}</CallerReference>\
             <Config><PrivateZone>{is_private}</PrivateZone></Config></HostedZone>"
        )
    }

    /// Makes all changes of a batch, or none and says why.
    pub fn change(&mut self, batch: &str) -> Result<Result<(), String>> {
        let mut sets = self.sets.clone();
        for change in Document::parse(batch)?.descendants().filter(|node| node.has_tag_name("Change")) {
            let (set, action) = (Set::of(change), child(change, "Action"));
            let found =
                sets.iter().position(|it| (&it.name, &it.kind) == (&set.name, &set.kind)).map(|at| sets.remove(at));
            let clashes =
                sets.iter().any(|it| it.name == set.name && [&it.kind, &set.kind].iter().any(|kind| *kind == "CNAME"));
            let refusal = match (action, found) {
                _ if !format!(".{}", set.name).ends_with(&format!(".{}", self.name)) => "is not permitted in this zone",
                ("DELETE", None) => "was not found",
                ("DELETE", Some(found)) if found != set => "cannot be deleted, as the values provided do not match",
                ("DELETE", Some(_)) => continue,
                ("CREATE", Some(_)) => "already exists",
                _ if clashes => "conflicts with a record of the same name, since one is a CNAME",
                _ if set.values.is_empty() || set.ttl.is_empty() => "needs a TTL and values",
                _ => {
                    sets.push(set);
                    continue;
                }
            };
            return Ok(Err(format!("The {} record {} {refusal}", set.kind, set.name)));
        }
        sets.sort_by_key(|set| (order(&set.name), set.kind.clone()));
        self.sets = sets;
        Ok(Ok(()))
    }
}
