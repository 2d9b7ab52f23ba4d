//! Versions of OpenShift, as users ask for them and as the service resolves them.

use std::{fmt, str::FromStr};

use crate::types::Invalid;

const MULTI: &str = "-multi";

/// A series such as `4.18`, or a release such as `4.18.3` or `4.19.0-rc.1`. Either may end in `-multi`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    series: (u64, u64),
    exact: Option<semver::Version>,
    is_for_one_architecture: bool,
}

impl Release {
    /// The series, by which the service names the images that hosts boot.
    pub fn series(&self) -> String {
        format!("{}.{}", self.series.0, self.series.1)
    }

    /// Whether asking for this may have given `resolved`.
    pub fn covers(&self, resolved: &Self) -> bool {
        self.series == resolved.series
            && (self.exact.is_none() || self.exact == resolved.exact)
            && (self.is_for_one_architecture || !resolved.is_for_one_architecture)
    }
}

impl FromStr for Release {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let whole = text.trim().trim_start_matches(['v', 'V']);
        let number = whole.strip_suffix(MULTI).unwrap_or(whole);
        let exact = semver::Version::parse(number).ok();
        let short = || number.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let series = exact.as_ref().map(|exact| (exact.major, exact.minor)).or_else(short).ok_or_else(|| {
            Invalid(format!("{text:?} is not a version of OpenShift such as \"4.20\" or \"4.20.3\", in quotes"))
        })?;
        Ok(Self { series, exact, is_for_one_architecture: number == whole })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.exact.as_ref().map_or_else(|| self.series(), ToString::to_string);
        write!(f, "{number}{}", if self.is_for_one_architecture { "" } else { MULTI })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(text: &str) -> Release {
        text.parse().unwrap()
    }

    #[test]
    fn a_series_covers_its_own_releases_only() {
        assert!(release("v4.18").covers(&release("4.18.3")) && release("4.18").covers(&release("4.18.3-multi")));
        assert!(!release("4.1").covers(&release("4.18.3")) && !release("4.18.2").covers(&release("4.18.3")));
        assert!(!release("4.18-multi").covers(&release("4.18.3")));
        assert!("4".parse::<Release>().is_err());
    }

    #[test]
    fn releases_are_ordered_by_number() {
        let ordered = ["4.9.12", "4.10.0-rc.1", "4.10.0", "4.10.2", "4.10.11-multi"];
        assert!(ordered.map(release).is_sorted());
        assert_eq!(ordered.map(|text| release(text).to_string()), ordered);
    }
}
