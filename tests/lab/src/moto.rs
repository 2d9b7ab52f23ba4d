//! moto, which emulates Route 53, as a plain process on loopback.

use std::net::TcpStream;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::api_server::free_ports;
use crate::artefact::artefact;
use crate::process::Daemon;

/// A moto with no zones. It ends when this is dropped, or when the thread that started it ends in any other way.
pub struct Moto {
    port: u16,
    daemon: Daemon,
    _dir: TempDir,
}

impl Moto {
    /// Starts it, and waits until it listens.
    pub fn start() -> Result<Self> {
        let ([port], dir) = (free_ports()?, TempDir::new()?);
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(artefact("moto")?.join("python/bin/python"));
        command.args(["-m", "moto.server", "--host=127.0.0.1", &format!("--port={port}")]).env_clear();
        command.env("PATH", crate::namespace::search_path()).env("AWS_EC2_METADATA_DISABLED", "true");
        let mut daemon = Daemon::start(&mut command, dir.path().join("moto.log"))?;
        daemon.wait_ready("moto", || Ok(TcpStream::connect(("127.0.0.1", port))?))?;
        Ok(Self { port, daemon, _dir: dir })
    }

    /// Its address.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.daemon.kill();
    }
}
