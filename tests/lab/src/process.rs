//! Running programs: briefly for their output, or in the background.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::iter;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::wait_until;

/// Runs a command to its end.
pub trait Run {
    /// Gives its output without the final newline. If it fails, the error holds all that it printed.
    fn run(&mut self) -> Result<String>;

    /// The same, with `input` as its standard input.
    fn run_with_input(&mut self, input: &str) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<String> {
        let output = self.output().with_context(|| format!("could not start `{}`", describe(self)))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{}` ended with {}\n{stdout}{stderr}", describe(self), output.status);
        Ok(stdout.trim_end_matches('\n').to_owned())
    }

    fn run_with_input(&mut self, input: &str) -> Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        self.stdin(file).run()
    }
}

fn describe(command: &Command) -> String {
    let words = iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// A background program that logs to a file. It ends with the namespace that it runs in.
#[derive(Debug)]
pub(crate) struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub(crate) fn start(command: &mut Command, log: PathBuf) -> Result<Self> {
        let file = File::options().create(true).append(true).open(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).process_group(0);
        let child = command.spawn().with_context(|| format!("could not start `{}`", describe(command)))?;
        Ok(Self { child, log })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until `probe` succeeds, and gives up at once if the program ends.
    pub(crate) fn wait_ready<T>(&mut self, what: &str, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
        let ready = wait_until(what, Duration::from_secs(120), || match self.child.try_wait()? {
            Some(status) => Ok(Err(status)),
            None => probe().map(Ok),
        });
        let log = || fs::read_to_string(&self.log).unwrap_or_default();
        match ready {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(status)) => bail!("while waiting for {what}, it ended with {status}. Its log:\n{}", log()),
            Err(error) => bail!("{error:#}\nIts log:\n{}", log()),
        }
    }

    /// Ends it at once, unless it has ended.
    pub(crate) fn kill(&mut self) {
        if self.child.kill().is_ok() {
            self.child.wait().ok();
        }
    }

    pub(crate) fn wait_ended(&mut self, what: &str) -> Result<()> {
        wait_until(what, Duration::from_secs(180), || self.child.try_wait()?.map(drop).context("it is still running"))
    }
}
