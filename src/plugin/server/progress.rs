//! The progress file: what the provider logs at INFO and above, as plain lines for `tail -f`.
//!
//! The protocol has no way to report progress, and the CLI's log needs a variable and is full of other things.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::{Mutex, PoisonError},
};

use jiff::Timestamp;
use tracing::Level;

use super::logging::Fields;

static FILE: Mutex<Option<File>> = Mutex::new(None);

/// Appends progress to this file from now on, or to none.
///
/// It is never emptied, since one command of the CLI starts several processes.
pub fn write_progress_to(path: Option<&Path>) -> io::Result<()> {
    let file = path.map(|path| File::options().create(true).append(true).mode(0o600).open(path)).transpose()?;
    *FILE.lock().unwrap_or_else(PoisonError::into_inner) = file;
    Ok(())
}

pub fn report(level: Level, fields: &Fields) {
    if let Some(file) = &mut *FILE.lock().unwrap_or_else(PoisonError::into_inner) {
        // One write keeps the lines of several processes apart. A full disk is no reason to fail an apply.
        let _ = file.write_all(line(Timestamp::now(), level, fields).as_bytes());
    }
}

fn line(now: Timestamp, level: Level, fields: &Fields) -> String {
    let subject: Vec<_> = ["name", "object", "node"].into_iter().filter_map(|name| fields.get(name)).collect();
    let subject = if subject.is_empty() { "provider".to_owned() } else { subject.join(" ") };
    let warning = if level < Level::INFO { "warning: " } else { "" };
    let (elapsed, message) = (fields.get("elapsed").unwrap_or_default(), fields.get("message").unwrap_or_default());
    let cause = fields.get("error").map(|error| format!(": {error}")).unwrap_or_default();
    // Messages quote what servers said, which must neither break the line nor steer the terminal.
    format!("{now:.0} {elapsed:>7} {subject}: {warning}{message}{cause}").replace(char::is_control, " ") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(level: Level, pairs: &[(&str, &str)]) -> String {
        let mut fields = Fields::default();
        pairs.iter().for_each(|(name, text)| fields.set(name, (*text).to_owned()));
        line("2026-01-02T03:04:05.678Z".parse().unwrap(), level, &fields)
    }

    #[test]
    fn a_line_says_when_how_long_what_and_where() {
        let fields = [("name", "a_cluster"), ("object", "lab"), ("node", "cp-1"), ("elapsed", "1m05s")];
        let line = written(Level::INFO, &[&fields[..], &[("message", "joining"), ("rpc", "apply")]].concat());
        assert_eq!(line, "2026-01-02T03:04:05Z   1m05s a_cluster lab cp-1: joining\n");
    }

    #[test]
    fn a_warning_is_marked_and_stays_on_its_line() {
        let line = written(Level::WARN, &[("message", "refused\na\u{1b}client"), ("error", "no key")]);
        assert_eq!(line, "2026-01-02T03:04:05Z         provider: warning: refused a client: no key\n");
    }
}
