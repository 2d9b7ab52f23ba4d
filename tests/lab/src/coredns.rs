//! A real CoreDNS as a plain process, and a client that asks it.

use std::fs;
use std::net::{IpAddr, UdpSocket};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::artefact::artefact;
use crate::process::Daemon;

/// A CoreDNS that ends when it is dropped. It takes the ports of its Corefile, so start it inside a lab's namespace.
pub struct CoreDns {
    daemon: Daemon,
    port: u16,
    dir: TempDir,
}

impl CoreDns {
    /// Starts it with `args` in a directory that has these files, and waits until it answers on `port`.
    pub fn start(files: &[(&str, &str)], args: &[&str], port: u16) -> Result<Self> {
        let dir = TempDir::new()?;
        files.iter().try_for_each(|(name, text)| write(&dir, name, text))?;
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(artefact("addons")?.join("coredns")).args(args).current_dir(&dir);
        let mut daemon = Daemon::start(&mut command, dir.path().join("coredns.log"))?;
        daemon.wait_ready("CoreDNS", || ask(port, "ready.invalid", 1))?;
        Ok(Self { daemon, port, dir })
    }

    /// Replaces a file at once, as the kubelet does.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        write(&self.dir, name, text)
    }

    /// The addresses of a name in order, after a `CNAME` for each alias on the way; or `NXDOMAIN` or `rcode N`.
    pub fn lookup(&self, name: &str) -> Result<String> {
        let mut answers = ask(self.port, name, 1)?;
        answers.extend(ask(self.port, name, 28)?.into_iter().filter(|answer| answer.contains(':')));
        answers.sort_by_key(|answer| answer.parse::<IpAddr>().ok());
        Ok(answers.join(" "))
    }
}

impl Drop for CoreDns {
    fn drop(&mut self) {
        self.daemon.kill();
    }
}

fn write(dir: &TempDir, name: &str, text: &str) -> Result<()> {
    let (path, new) = (dir.path().join(name), dir.path().join("new"));
    fs::create_dir_all(path.with_file_name(""))?;
    fs::write(&new, text)?;
    Ok(fs::rename(new, path)?)
}

fn ask(port: u16, name: &str, kind: u8) -> Result<Vec<String>> {
    let mut query = vec![0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in name.split('.') {
        query.push(label.len().try_into()?);
        query.extend(label.bytes());
    }
    query.extend([0, 0, kind, 0, 1]);
    let (socket, mut reply) = (UdpSocket::bind("127.0.0.1:0")?, [0; 512]);
    socket.connect(("127.0.0.1", port))?;
    socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    socket.send(&query)?;
    socket.recv(&mut reply).with_context(|| format!("no answer for {name}"))?;
    match reply[3] & 15 {
        0 => {}
        3 => return Ok(vec!["NXDOMAIN".into()]),
        code => return Ok(vec![format!("rcode {code}")]),
    }
    let (mut at, mut answers) = (query.len(), Vec::new());
    for _ in 0..reply[7] {
        // A name ends with an empty label, or with a pointer to an earlier name.
        while (1..64).contains(&reply[at]) {
            at += 1 + usize::from(reply[at]);
        }
        at += if reply[at] == 0 { 1 } else { 2 };
        let data = &reply[at + 10..][..usize::from(reply[at + 9])];
        answers.push(match reply[at + 1] {
            1 => IpAddr::from(<[u8; 4]>::try_from(data)?).to_string(),
            28 => IpAddr::from(<[u8; 16]>::try_from(data)?).to_string(),
            5 => "CNAME".into(),
            other => bail!("{name} has a record of type {other}"),
        });
        at += 10 + data.len();
    }
    Ok(answers)
}
