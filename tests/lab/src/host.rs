//! Container hosts: systemd, sshd and containerd under systemd-nspawn.

use std::fs;
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::artefact::{artefact, script};
use crate::lab::BRIDGE;
use crate::process::Daemon;
use crate::{KUBERNETES, KeyPair, Lab, Namespace, Run};

const USER_ID: u32 = 1000;

/// What a host has when it first boots.
#[derive(Clone, Debug)]
pub struct HostOptions {
    name: String,
    kubernetes: Option<String>,
}

impl HostOptions {
    /// A host with this hostname, [`KUBERNETES`] in `/usr/local/bin` and the CNI plugins in `/opt/cni/bin`.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), kubernetes: Some(KUBERNETES.to_owned()) }
    }

    /// Installs another version's programs.
    pub fn kubernetes(self, version: &str) -> Self {
        Self { kubernetes: Some(version.to_owned()), ..self }
    }

    /// Installs neither Kubernetes nor the CNI plugins. The container images are still there.
    pub fn without_kubernetes(self) -> Self {
        Self { kubernetes: None, ..self }
    }
}

/// A Debian 12 machine on the lab's bridge. It runs until it is killed or the lab ends.
#[derive(Debug)]
pub struct Host {
    name: String,
    number: u8,
    host_key: KeyPair,
    dir: PathBuf,
    layers: String,
    lab: Namespace,
    namespace: Namespace,
    running: Option<Booted>,
}

#[derive(Debug)]
struct Booted {
    nspawn: Daemon,
    systemd_pid: String,
}

/// The programs that logins have started on a host.
#[derive(Debug)]
pub struct CommandTrace {
    file: PathBuf,
    _strace: Daemon,
}

impl CommandTrace {
    /// Each with its whole command line and environment, as strace writes them.
    pub fn read(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.file)?)
    }
}

impl Host {
    /// The login user, who has passwordless sudo.
    pub const USER: &str = "ops";

    pub(crate) fn create(lab: &Lab, options: &HostOptions, number: u8) -> Result<Self> {
        let dir = lab.dir().join(format!("host-{number}"));
        let host_key = write_identity(&dir.join("upper"), &options.name, lab.key())?;
        fs::create_dir(dir.join("work"))?;
        fs::create_dir(dir.join("root"))?;
        copy_image_store(&dir.join("containerd"))?;

        let mut layers = artefact("host-tree")?.display().to_string();
        if let Some(version) = &options.kubernetes {
            layers = format!("{}:{layers}", artefact(&format!("node-binaries@{version}"))?.display());
        }
        let namespace = Namespace::named(lab.dir(), &format!("host-{number}"));
        let name = options.name.clone();
        let mut host =
            Self { name, number, host_key, dir, layers, lab: lab.namespace().clone(), namespace, running: None };
        host.start()?;
        Ok(host)
    }

    /// Its hostname.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its address, on `eth0`.
    pub fn address(&self) -> Ipv4Addr {
        let [a, b, c, _] = Lab::GATEWAY.octets();
        Ipv4Addr::new(a, b, c, self.number)
    }

    /// Its network namespace.
    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    /// Its public SSH host key, as `ssh-ed25519 AAAA...`.
    pub fn host_key(&self) -> &str {
        &self.host_key.public
    }

    /// Runs a bash script as root, stopping at the first failure, and gives its output. This needs no network.
    pub fn run(&self, script: &str) -> Result<String> {
        let booted = self.running.as_ref().with_context(|| format!("{} is off", self.name))?;
        run_beside(&booted.systemd_pid, script).with_context(|| format!("on {}", self.name))
    }

    /// Records every program that a login over SSH starts from now on, however briefly it runs.
    pub fn trace_commands(&self) -> Result<CommandTrace> {
        let booted = self.running.as_ref().with_context(|| format!("{} is off", self.name))?;
        let sshd = Command::new("pgrep").args(["--parent", &booted.systemd_pid, "--exact", "sshd"]).run()?;
        let (mut command, file) = (self.lab.command("strace"), self.dir.join("commands"));
        command
            .args(["-fqqv", "--trace=execve", "--signal=none", "--string-limit=1000000", "-p", &sshd, "-o"])
            .arg(&file);
        let mut strace = Daemon::start(&mut command, self.dir.join("strace.log"))?;
        strace.wait_ready("strace to attach", || {
            ensure!(!fs::read_to_string(format!("/proc/{sshd}/status"))?.contains("TracerPid:\t0\n"), "not yet");
            Ok(())
        })?;
        Ok(CommandTrace { file, _strace: strace })
    }

    /// Gives its containerd the image archives of an artefact.
    pub fn import_images(&self, artefact_name: &str) -> Result<()> {
        Command::new("cp").arg("-R").arg(artefact(artefact_name)?).arg(self.dir.join("containerd/archives")).run()?;
        self.run("cd /var/lib/containerd; for file in archives/*; do ctr -n k8s.io images import $file; done; rm -r archives")
            .map(drop)
    }

    /// Cuts the power.
    pub fn kill(&mut self) -> Result<()> {
        let mut booted = self.running.take().with_context(|| format!("{} is already off", self.name))?;
        self.lab.ip(&format!("link delete {}", self.port()))?;
        self.namespace.destroy()?;
        booted.nspawn.wait_ended("the host to end")
    }

    /// Boots from the same disk. As on a real machine, routes, firewall rules and network sysctls start afresh.
    pub fn start(&mut self) -> Result<()> {
        ensure!(self.running.is_none(), "{} is already on", self.name);
        self.plug_in()?;
        let mut command = self.namespace.command("unshare");
        command.arg("--mount").arg(script("boot-host.sh")).arg(self.namespace.name()).arg(&self.dir).arg(&self.layers);
        let mut nspawn = Daemon::start(&mut command, self.dir.join("console.log"))?;
        let parent = nspawn.id().to_string();
        let systemd_pid = nspawn.wait_ready(&format!("{} to boot", self.name), || {
            self.lab.enter(|| Ok(TcpStream::connect_timeout(&(self.address(), 22).into(), Duration::from_secs(1))?))?;
            let pid = Command::new("pgrep").args(["--parent", &parent, "--exact", "systemd"]).run()?;
            // Logins are refused until late in the boot. A unit that a test has broken is no reason to wait.
            run_beside(&pid, "[[ $(systemctl is-system-running) =~ running|degraded ]]")?;
            Ok(pid)
        })?;
        self.running = Some(Booted { nspawn, systemd_pid });
        Ok(())
    }

    /// Shuts down in good order and boots again.
    pub fn reboot(&mut self) -> Result<()> {
        let booted = self.running.as_mut().with_context(|| format!("{} is off", self.name))?;
        // systemd's signal for "power off". A `systemctl` inside could be killed before it returned.
        Command::new("kill").args(["-s", "RTMIN+4", &booted.systemd_pid]).run()?;
        booted.nspawn.wait_ended("the host to shut down")?;
        self.kill()?;
        self.start()
    }

    /// Silently drops all traffic to and from the host, which keeps running.
    pub fn cut_network(&self) -> Result<()> {
        self.lab.ip(&format!("link set {} nomaster", self.port()))
    }

    /// Undoes [`Host::cut_network`].
    pub fn restore_network(&self) -> Result<()> {
        self.lab.ip(&format!("link set {} master {BRIDGE}\nneighbour flush to {}", self.port(), self.address()))
    }

    fn port(&self) -> String {
        format!("host{}", self.number)
    }

    fn plug_in(&self) -> Result<()> {
        self.namespace.create()?;
        let (port, mac, namespace) =
            (self.port(), format!("02:00:00:00:00:{:02x}", self.number), self.namespace.name());
        self.lab.ip(&format!("link add {port} up type veth peer name eth0 address {mac} netns {namespace}"))?;
        self.restore_network()?;
        // kubeadm wants a default route. This one ends at the lab.
        self.namespace.ip(&format!(
            "address add {}/24 dev eth0\nlink set eth0 up\nroute add default via {}",
            self.address(),
            Lab::GATEWAY
        ))
    }
}

fn run_beside(pid: &str, script: &str) -> Result<String> {
    let path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin";
    Command::new("nsenter")
        .args(["--all", "--target", pid, "env", "-i", path, "HOME=/root", "bash", "-euo", "pipefail", "-c", script])
        .run()
}

/// Writes what sets one host apart from the others into its overlay, and gives its host key.
fn write_identity(root: &Path, name: &str, login: &KeyPair) -> Result<KeyPair> {
    let home = root.join("home").join(Host::USER);
    for dir in [root.join("etc/ssh"), root.join("usr/local/sbin"), home.join(".ssh")] {
        fs::create_dir_all(dir)?;
    }
    fs::copy(script("host-init.sh"), root.join("usr/local/sbin/lab-init"))?;
    fs::write(root.join("etc/hostname"), format!("{name}\n"))?;
    fs::write(root.join("etc/hosts"), format!("127.0.0.1 localhost\n127.0.1.1 {name}\n"))?;
    fs::write(root.join("etc/machine-id"), fs::read_to_string("/proc/sys/kernel/random/uuid")?.replace('-', ""))?;
    fs::write(home.join(".ssh/authorized_keys"), format!("{}\n", login.public))?;
    for path in ["", ".ssh", ".ssh/authorized_keys"] {
        chown(home.join(path), Some(USER_ID), Some(USER_ID))?;
    }
    KeyPair::generate(root.join("etc/ssh/ssh_host_ed25519_key"))
}

/// containerd never changes a blob or an unpacked layer, so hosts share those as hard links. Its databases are copied.
fn copy_image_store(target: &Path) -> Result<()> {
    let store = artefact("host-images")?.join("containerd");
    Command::new("cp").args(["--archive", "--link"]).arg(&store).arg(target).run()?;
    for database in ["io.containerd.metadata.v1.bolt/meta.db", "io.containerd.snapshotter.v1.overlayfs/metadata.db"] {
        fs::remove_file(target.join(database))?;
        fs::copy(store.join(database), target.join(database))?;
    }
    Ok(())
}
