use std::{fmt, path::PathBuf, str::FromStr};

use super::Invalid;

/// `text` without a byte order mark, and with Unix line ends.
pub fn plain_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// A path on the machine that runs the CLI, which may start with `~`.
#[derive(Clone, Debug, Eq)]
pub struct FilePath(String);

impl FilePath {
    /// The path with `~` replaced by the home directory.
    pub fn expanded(&self) -> PathBuf {
        let path = PathBuf::from(&self.0);
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path,
        }
    }
}

impl PartialEq for FilePath {
    fn eq(&self, other: &Self) -> bool {
        self.expanded() == other.expanded()
    }
}

impl FromStr for FilePath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim() {
            "" => Err(Invalid("a path cannot be empty".into())),
            path => Ok(Self(path.to_owned())),
        }
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The contents of a file, in which a byte order mark, the kind of line end and white space at the end mean nothing.
#[derive(Clone, Debug, Eq)]
pub struct TextFile(String);

impl TextFile {
    /// The text, with Unix line ends.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for TextFile {
    fn eq(&self, other: &Self) -> bool {
        self.0.trim_end() == other.0.trim_end()
    }
}

impl FromStr for TextFile {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = Some(plain_text(text)).filter(|text| !text.trim().is_empty());
        text.map(Self).ok_or_else(|| Invalid("It is empty. Leave the argument out instead.".into()))
    }
}

impl fmt::Display for TextFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
