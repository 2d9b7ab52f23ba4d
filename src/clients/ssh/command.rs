//! A script with its arguments and streams, and the command line that carries it to a machine.

use std::{fmt, path::Path};

/// Printed on both streams just before the script starts. What precedes it came from the login shell or from
/// sudo, and without it the script never ran.
pub(super) const STARTED: &str = "--slipway-started--\n";

const ENVIRONMENT: &str = "export LC_ALL=C PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A POSIX shell script to run as root: directly if the user is root, else through `sudo -n`.
///
/// The script and its arguments show in the machine's process list, so secrets belong on stdin only.
/// A run that is cut short looks like the end of input to the script, so check an upload before using it.
#[derive(Clone)]
pub struct Command<'a> {
    script: &'a str,
    pub(super) args: Vec<String>,
    pub(super) input: Input<'a>,
}

#[derive(Clone)]
pub(super) enum Input<'a> {
    Bytes(Vec<u8>),
    File(&'a Path),
}

/// How a script ended.
#[derive(Clone, PartialEq, Eq)]
pub struct Output {
    /// Its exit status; 128 plus the number if a signal ended it.
    pub status: u32,
    /// What it printed.
    pub stdout: Vec<u8>,
    /// What it printed as errors.
    pub stderr: String,
}

impl<'a> Command<'a> {
    /// Runs `text` with `sh -c`, with no arguments and empty input.
    pub fn script(text: &'a str) -> Self {
        Self { script: text, args: Vec::new(), input: Input::Bytes(Vec::new()) }
    }

    /// Adds arguments, which the script finds unchanged in `$1` and onwards.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Gives the script these bytes as input.
    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { input: Input::Bytes(bytes.as_ref().to_vec()), ..self }
    }

    /// Streams a local file to the script as input.
    pub fn stdin_file(self, path: &'a Path) -> Self {
        Self { input: Input::File(path), ..self }
    }

    /// The line for `user`'s login shell. It fails if the script or an argument holds a NUL.
    pub(super) fn line(&self, user: &str) -> Result<String, shlex::QuoteError> {
        let marker = STARTED.trim_end();
        // sudo resets the environment, so it is set again behind it.
        let launcher = format!("{ENVIRONMENT}; echo {marker}; echo {marker} >&2; exec sh -c \"$@\"");
        let sudo = if user == "root" { &[][..] } else { &["sudo", "-n", "--"] };
        let shell = ["sh", "-c", &launcher, "slipway", self.script, "slipway"];
        let words = sudo.iter().copied().chain(shell).chain(self.args.iter().map(String::as_str));
        Ok(for_any_shell(&format!("{ENVIRONMENT}; exec {}", shlex::try_join(words)?)))
    }
}

/// Hands a line of POSIX shell to `sh`. csh and fish treat newlines, `!` and backslashes differently even
/// inside single quotes, so those travel as octal escapes.
fn for_any_shell(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for character in line.chars() {
        match character {
            '\'' | '\\' | '!' | '\0'..='\x1f' => escaped.push_str(&format!("\\0{:03o}", u32::from(character))),
            _ => escaped.push(character),
        }
    }
    format!("exec /bin/sh -c 'eval \"$(printf %b \"$1\")\"' slipway '{escaped}'")
}

impl Output {
    /// Whether the status is zero.
    pub fn success(&self) -> bool {
        self.status == 0
    }

    /// What the script printed, as text, with its final newline.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("status", &self.status).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AWKWARD: &str = "([\u{1}-~]|[\n'\"\\\\$`!%0c]|\\PC){0,24}";

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn any_argument_arrives_unchanged(args in prop::collection::vec(AWKWARD, 1..5)) {
            let line = Command::script("printf '%s\\0' \"$@\"").args(&args).line("root").unwrap();
            let printed = std::process::Command::new("sh").args(["-c", &line]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(printed).unwrap(), format!("{STARTED}{}\0", args.join("\0")));
        }
    }

    #[test]
    fn a_nul_is_refused_rather_than_cutting_the_argument_short() {
        assert!(Command::script("true").args(["a\0b"]).line("root").is_err());
    }
}
