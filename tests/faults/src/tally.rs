//! What was done, and what came of it.

use std::{collections::BTreeMap, fmt};

/// What a run does to the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

/// How a run is interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Sigint,
    Kill,
    Cut,
}

/// What can be wrong after the next apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// More exists after a create or an update than after an undisturbed one.
    Duplicate,
    /// The same after a delete.
    Orphan,
    /// Something that was there before is changed or gone.
    Foreign,
    /// The apply fails, the plan is not empty, or something is missing.
    Unsettled,
}

impl Verb {
    pub const ALL: [Self; 3] = [Self::Create, Self::Update, Self::Delete];
}

impl Fault {
    pub const ALL: [Self; 3] = [Self::Sigint, Self::Kill, Self::Cut];
}

/// The counts for one subject, or for several.
#[derive(Default)]
pub struct Tally {
    pub interruptions: BTreeMap<(Verb, Fault), usize>,
    /// How often the next apply named what was left, with an import id that worked.
    pub named: usize,
    pub harms: Vec<Harm>,
}

impl Tally {
    pub const COLUMNS: [&str; 12] = [
        "all",
        "create",
        "update",
        "delete",
        "SIGINT",
        "kill -9",
        "cut",
        "named",
        "duplicates",
        "orphans",
        "foreign",
        "unsettled",
    ];

    pub fn add(&mut self, other: &Self) {
        other.interruptions.iter().for_each(|(kind, count)| *self.interruptions.entry(*kind).or_default() += count);
        self.named += other.named;
        self.harms.extend(&other.harms);
    }

    fn count(&self, is_counted: impl Fn(Verb, Fault) -> bool) -> usize {
        self.interruptions.iter().filter(|((verb, fault), _)| is_counted(*verb, *fault)).map(|(_, count)| count).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let harms = [Harm::Duplicate, Harm::Orphan, Harm::Foreign, Harm::Unsettled];
        let counts = [self.count(|_, _| true)]
            .into_iter()
            .chain(Verb::ALL.map(|it| self.count(|verb, _| verb == it)))
            .chain(Fault::ALL.map(|it| self.count(|_, fault| fault == it)))
            .chain([self.named])
            .chain(harms.map(|it| self.harms.iter().filter(|harm| **harm == it).count()));
        counts.zip(Self::COLUMNS).try_for_each(|(count, column)| write!(f, "  {count:>0$}", column.len()))
    }
}
