//! The figures, their limits, and the one table that shows them.

use std::fmt;
use std::time::Duration;

/// A time or a size. Less is better.
#[derive(Clone, Copy, Debug)]
pub enum Figure {
    Time(Duration),
    Bytes(u64),
}

/// What a figure has to keep to.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Seconds(f64),
    Bytes(u64),
    /// At most this multiple of the figure beside it.
    TimesAsLong(f64),
    /// At most the figure beside it, divided by this.
    TimesAsFast(f64),
}

/// One measure of the provider.
#[derive(Debug)]
pub struct Row {
    pub measure: &'static str,
    pub ours: Figure,
    /// A peer or a floor from the same run.
    pub beside: (&'static str, Figure),
    pub limit: Limit,
    /// The most bytes that the provider had resident, if it ran.
    pub memory: Option<u64>,
}

impl Figure {
    fn amount(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(f, "{:.2} s", time.as_secs_f64()),
            Self::Bytes(bytes @ ..1_000_000) => write!(f, "{} KB", bytes / 1000),
            Self::Bytes(bytes) => write!(f, "{:.1} MB", bytes as f64 / 1e6),
        }
    }
}

impl Row {
    pub fn is_within(&self) -> bool {
        let (ours, theirs) = (self.ours.amount(), self.beside.1.amount());
        match self.limit {
            Limit::Seconds(most) => ours <= most,
            Limit::Bytes(most) => ours < most as f64,
            Limit::TimesAsLong(ratio) => ours <= theirs * ratio,
            Limit::TimesAsFast(ratio) => ours * ratio <= theirs,
        }
    }

    fn cells(&self) -> [String; 6] {
        let ratio = self.ours.amount() / self.beside.1.amount();
        let limit = match self.limit {
            Limit::Seconds(most) => format!("{most} s"),
            Limit::Bytes(most) => Figure::Bytes(most).to_string(),
            Limit::TimesAsLong(most) => format!("{most} times as long (is {ratio:.2})"),
            Limit::TimesAsFast(least) => format!("{least} times as fast (is {:.1})", ratio.recip()),
        };
        [
            self.measure.to_owned(),
            self.ours.to_string(),
            format!("{}, {}", self.beside.1, self.beside.0),
            self.memory.map(|bytes| Figure::Bytes(bytes).to_string()).unwrap_or_default(),
            limit,
            if self.is_within() { "yes" } else { "NO" }.to_owned(),
        ]
    }
}

/// The rows in Markdown, with aligned columns.
pub fn render(rows: &[Row]) -> String {
    let mut lines = vec![["Measure", "Slipway", "Beside it", "Peak memory", "Limit", "Met"].map(String::from)];
    lines.extend(rows.iter().map(Row::cells));
    let widths: [usize; 6] = std::array::from_fn(|column| lines.iter().map(|it| it[column].len()).fold(0, usize::max));
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    let padded = |cells: &[String; 6]| {
        let cells: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    lines.iter().map(padded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(ours: Figure, limit: Limit) -> Row {
        let beside = ("a peer", Figure::Time(Duration::from_secs(8)));
        Row { measure: "A plan", ours, beside, limit, memory: Some(12_340_000) }
    }

    #[test]
    fn each_kind_of_limit_is_met_on_one_side_only() {
        let time = Figure::Time(Duration::from_secs(2));
        for (ours, met, missed) in [
            (time, Limit::Seconds(2.0), Limit::Seconds(1.9)),
            (time, Limit::TimesAsFast(4.0), Limit::TimesAsFast(4.1)),
            (time, Limit::TimesAsLong(0.25), Limit::TimesAsLong(0.24)),
            (Figure::Bytes(10), Limit::Bytes(11), Limit::Bytes(10)),
        ] {
            assert!(row(ours, met).is_within() && !row(ours, missed).is_within(), "{met:?}");
        }
    }

    #[test]
    fn a_missed_limit_stands_out() {
        let table = render(&[row(Figure::Time(Duration::from_secs(4)), Limit::TimesAsFast(4.0))]);
        let expected = "| A plan  | 4.00 s  | 8.00 s, a peer | 12.3 MB     | 4 times as fast (is 2.0) | NO  |";
        assert_eq!(table.lines().nth(2), Some(expected), "{table}");
    }
}
