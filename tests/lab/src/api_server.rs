//! A real etcd and kube-apiserver as plain processes on loopback. There is no kubelet, so pods never run.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::artefact::artefact;
use crate::process::Daemon;
use crate::{KUBERNETES, Run};

/// A control plane without nodes, which needs no privileges.
///
/// Its processes end when this is dropped, or when the thread that started them ends in any other way.
pub struct ApiServer {
    port: u16,
    authority: CertifiedIssuer<'static, KeyPair>,
    daemons: Vec<Daemon>,
    dir: TempDir,
}

impl ApiServer {
    /// A bearer token of an administrator.
    pub const TOKEN: &str = "lab-administrator-token";

    /// Starts an empty cluster and waits until it is ready.
    pub fn start() -> Result<Self> {
        // A webhook's Service then fails for lack of endpoints. Otherwise its address is dialled, off this machine.
        Self::start_with(&["--enable-aggregator-routing"])
    }

    /// The same for an aggregated API on loopback, which only a Service of the type ExternalName can lead to.
    /// No webhook or API may then be registered with any other type of Service.
    pub fn start_for_external_names() -> Result<Self> {
        Self::start_with(&[])
    }

    fn start_with(flags: &[&str]) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let [port, etcd_port, peer_port] = free_ports()?;
        let mut server = Self { port, authority, daemons: Vec::new(), dir: TempDir::new()? };
        server.write_credentials()?;

        let (etcd, peer) = (format!("http://127.0.0.1:{etcd_port}"), format!("http://127.0.0.1:{peer_port}"));
        let mut command = server.daemon_command("image-parts", "etcd")?;
        command.args(["--unsafe-no-fsync", "--listen-client-urls", &etcd, "--advertise-client-urls", &etcd]);
        command.args(["--listen-peer-urls", &peer]);
        server.daemons.push(Daemon::start(&mut command, server.dir.path().join("etcd.log"))?);

        let mut command = server.daemon_command(&format!("kubernetes@{KUBERNETES}"), "kube-apiserver")?;
        command.args([format!("--etcd-servers={etcd}"), format!("--secure-port={port}")]).args(flags).args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            // Without the controller manager, no namespace has the account that this would insist on.
            "--disable-admission-plugins=ServiceAccount",
            "--client-ca-file=ca.crt",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--enable-bootstrap-token-auth",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
        ]);
        let mut daemon = Daemon::start(&mut command, server.dir.path().join("kube-apiserver.log"))?;
        let ready = daemon.wait_ready("kube-apiserver", || {
            server.kubectl(&["get", "--raw=/readyz"])?;
            server.kubectl(&["get", "namespace", "default", "kube-system"])
        });
        server.daemons.push(daemon);
        ready.map(|_| server)
    }

    /// Starts the controller manager with the named controllers, such as `disruption`, or with `*`.
    pub fn start_controllers(&mut self, names: &[&str]) -> Result<()> {
        let mut command = self.daemon_command(&format!("kubernetes@{KUBERNETES}"), "kube-controller-manager")?;
        command.arg(format!("--controllers={}", names.join(","))).args([
            "--kubeconfig=admin.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=ca.crt",
            "--cluster-signing-cert-file=ca.crt",
            "--cluster-signing-key-file=ca.key",
            "--service-account-private-key-file=accounts.key",
        ]);
        self.daemons.push(Daemon::start(&mut command, self.dir.path().join("kube-controller-manager.log"))?);
        Ok(())
    }

    /// Stops the controller manager in its tracks, or lets it go on, so that no status follows a change meanwhile.
    pub fn pause_controllers(&self, is_paused: bool) -> Result<()> {
        let signal = if is_paused { Signal::STOP } else { Signal::CONT };
        let mut ids = self.daemons.iter().skip(2).filter_map(|daemon| Pid::from_raw(daemon.id().cast_signed()));
        Ok(ids.try_for_each(|id| kill_process(id, signal))?)
    }

    /// Its address. Its certificate names `127.0.0.1` and `kubernetes`.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The certificate of its authority.
    pub fn ca_pem(&self) -> String {
        self.authority.pem()
    }

    /// The key of its authority.
    pub fn ca_key_pem(&self) -> String {
        self.authority.key().serialize_pem()
    }

    /// A certificate and key, in PEM, for `user` in `group`.
    pub fn client_certificate(&self, user: &str, group: &str) -> Result<(String, String)> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.issue(&params)
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> String {
        let cluster =
            json!({ "server": self.url(), "certificate-authority-data": BASE64_STANDARD.encode(self.ca_pem()) });
        let document = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": "lab", "cluster": cluster }],
            "users": [{ "name": "admin", "user": { "token": Self::TOKEN } }],
            "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": "admin" } }],
            "current-context": "lab",
        });
        format!("{document:#}")
    }

    /// Runs kubectl as an administrator and gives its output.
    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.kubectl_command()?.args(args).run()
    }

    /// Applies a manifest in YAML or JSON.
    pub fn apply(&self, manifest: &str) -> Result<String> {
        self.kubectl_command()?.args(["apply", "--server-side", "--validate=false", "-f", "-"]).run_with_input(manifest)
    }

    /// Asks whether a manifest would be accepted, and changes nothing.
    pub fn try_apply(&self, manifest: &str) -> Result<String> {
        let arguments = ["apply", "--server-side", "--validate=false", "--dry-run=server", "-f", "-"];
        self.kubectl_command()?.args(arguments).run_with_input(manifest)
    }

    fn kubectl_command(&self) -> Result<Command> {
        let mut command = Command::new(artefact(&format!("kubernetes@{KUBERNETES}"))?.join("kubectl"));
        command.arg("--kubeconfig").arg(self.dir.path().join("admin.kubeconfig")).env("HOME", self.dir.path());
        Ok(command)
    }

    fn daemon_command(&self, artefact_name: &str, program: &str) -> Result<Command> {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]).arg(artefact(artefact_name)?.join(program)).current_dir(self.dir.path());
        Ok(command)
    }

    fn issue(&self, params: &CertificateParams) -> Result<(String, String)> {
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &self.authority)?.pem(), key.serialize_pem()))
    }

    fn write_credentials(&self) -> Result<()> {
        let mut params = CertificateParams::new(["127.0.0.1".into(), "kubernetes".into()])?;
        params.distinguished_name.push(DnType::CommonName, "kube-apiserver");
        let (certificate, key) = self.issue(&params)?;
        let accounts = KeyPair::generate()?;
        let files = [
            ("ca.crt", self.ca_pem()),
            ("ca.key", self.ca_key_pem()),
            ("server.crt", certificate),
            ("server.key", key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("tokens.csv", format!("{},admin,admin,system:masters\n", Self::TOKEN)),
            ("admin.kubeconfig", self.kubeconfig()),
        ];
        files.iter().try_for_each(|(name, text)| Ok(fs::write(self.dir.path().join(name), text)?))
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        self.daemons.iter_mut().for_each(Daemon::kill);
    }
}

/// Distinct ports that were free a moment ago. These servers cannot be handed a socket.
pub(crate) fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let listeners = (0..N).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
    let ports =
        listeners.iter().map(|it| it.local_addr().map(|address| address.port())).collect::<Result<Vec<_>, _>>()?;
    Ok(ports.try_into().expect("there is one for each"))
}
