//! A CLI that is still running, and may be interrupted.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;

use super::Outcome;
use crate::wait_until;

/// A CLI in a process group of its own, as under a shell. Dropping it kills the group.
#[derive(Debug)]
pub struct Running {
    description: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub(super) fn start(description: String, mut command: Command) -> Result<Self> {
        // Files rather than pipes: they can be read at any time, and a provider that outlives the CLI blocks nothing.
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).process_group(0);
        let child = command.spawn().with_context(|| format!("could not start `{description}`"))?;
        Ok(Self { description, child, stdout, stderr })
    }

    /// Waits until the CLI has printed `message`. Fails at once if it ends without doing so.
    pub fn wait_for(&mut self, message: &str, limit: Duration) -> Result<()> {
        let seen = wait_until(&format!("the message {message:?}"), limit, || {
            let status = self.child.try_wait()?;
            let seen = self.outcome(status.and_then(|status| status.code()))?;
            ensure!(status.is_some() || seen.says(message), "so far:\n{}{}", seen.stdout, seen.stderr);
            Ok(seen)
        })?;
        ensure!(seen.says(message), "expected the message {message:?}, but {seen}");
        Ok(())
    }

    /// Whether the CLI has ended.
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Presses Ctrl-C: the CLI, the provider and its children all get SIGINT.
    pub fn interrupt(&self) -> Result<()> {
        self.signal(Signal::INT)
    }

    /// Sends `kill -9` to the CLI, the provider and its children.
    pub fn kill(self) -> Result<Outcome> {
        self.signal(Signal::KILL)?;
        self.finish(Duration::from_secs(30))
    }

    /// Sends `kill -9` to the CLI alone, and leaves the provider to notice.
    pub fn kill_cli(&mut self) -> Result<()> {
        Ok(self.child.kill()?)
    }

    /// Waits for the CLI to end.
    pub fn finish(mut self, limit: Duration) -> Result<Outcome> {
        wait_until(&format!("`{}` to end", self.description), limit, || {
            let status = self.child.try_wait()?;
            let seen = self.outcome(status.and_then(|status| status.code()))?;
            ensure!(status.is_some(), "so far:\n{}{}", seen.stdout, seen.stderr);
            Ok(seen)
        })
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process_group(Pid::from_child(&self.child), signal)?)
    }

    fn outcome(&self, code: Option<i32>) -> Result<Outcome> {
        let read = |file: &NamedTempFile| fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Outcome {
            command: self.description.clone(),
            code,
            stdout: read(&self.stdout)?,
            stderr: read(&self.stderr)?,
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once the CLI has been reaped, its id may be another process's.
        if matches!(self.child.try_wait(), Ok(None)) && self.signal(Signal::KILL).is_ok() {
            let _ = self.child.wait();
        }
    }
}
