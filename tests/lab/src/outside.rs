//! A registry and package repositories that hosts reach only through a proxy.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::artefact::{artefact, script};
use crate::process::Daemon;
use crate::{Host, Lab, Mirror, Namespace, Run};

const NAMES: [&str; 2] = ["registry.outside.test", "downloads.outside.test"];

/// Two proxies on the lab's gateway, which alone resolve the names under `outside.test`, and the servers behind them.
#[derive(Debug)]
pub struct Outside {
    namespace: Namespace,
    dir: PathBuf,
    mirror: Mirror,
    ca: String,
}

impl Outside {
    /// Squid, which refuses to go anywhere but outside. It is here because tinyproxy cannot take a password with `@`.
    pub const SQUID: &str = "172.30.0.1:3128";
    /// The password of the user `ops` on Squid.
    pub const SQUID_PASSWORD: &str = "pr%xy@pass:w0rd";
    /// tinyproxy.
    pub const TINYPROXY: &str = "172.30.0.1:8888";
    /// The password of the user `ops` on tinyproxy.
    pub const TINYPROXY_PASSWORD: &str = "tiny-proxy.password";
    /// The registry, with TLS.
    pub const REGISTRY: &str = "registry.outside.test:5000";
    /// The same registry in the usual networks of nodes, pods and services, where no proxy is needed.
    pub const INSIDE: [&str; 3] = ["172.30.0.1:5000", "10.244.200.1:5000", "10.96.200.1:5000"];
    /// The password of the user `robot` on the registry.
    pub const REGISTRY_PASSWORD: &str = "reg\"is\\try%P@ss";

    /// Starts the servers, which run until the lab ends.
    pub fn start(lab: &Lab) -> Result<Self> {
        let (namespace, dir) = (lab.namespace().clone(), lab.namespace().new_dir("outside-")?);
        let addresses = Self::INSIDE.map(|registry| registry.trim_end_matches(":5000"));
        addresses[1..].iter().try_for_each(|address| namespace.ip(&format!("address add {address}/32 dev lo")))?;

        let (own, root, data) = (dir.join("own"), dir.join("root"), dir.join("data"));
        for directory in [own.join("etc"), own.join("data"), own.join("dev"), root.clone(), data.clone()] {
            fs::create_dir_all(directory)?;
        }
        // Squid gives up root before it opens its logs.
        fs::set_permissions(&data, fs::Permissions::from_mode(0o777))?;
        fs::write(own.join("etc/hosts"), format!("127.0.0.1 localhost {}\n", NAMES.join(" ")))?;
        let ca = certify(&own.join("etc"), addresses.into_iter().chain(NAMES).map(str::to_owned).collect())?;
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("settings/outside"))? {
            let entry = entry?;
            fs::write(own.join("etc").join(entry.file_name()), fs::read(entry.path())?)?;
        }

        let layers = format!("lowerdir={}:{}", own.display(), artefact("outside-tree")?.join("root").display());
        let view = namespace
            .with_mount("overlay", &layers, Path::new("overlay"), &root)
            .with_mount("none", "rbind", Path::new("/dev"), &root.join("dev"))
            .with_mount("tmpfs", "mode=1777", Path::new("tmpfs"), &root.join("dev/shm"))
            .with_mount("none", "bind", &data, &root.join("data"));
        for (name, address, command) in [
            ("registry", Self::INSIDE[0], "/usr/bin/docker-registry serve /etc/registry.yaml"),
            ("squid", Self::SQUID, "/usr/sbin/squid -N -f /etc/squid.conf"),
            ("tinyproxy", Self::TINYPROXY, "/usr/bin/tinyproxy -d -c /etc/tinyproxy.conf"),
        ] {
            let log = data.join(format!("{name}.log"));
            let mut daemon = Daemon::start(view.command("chroot").arg(&root).args(command.split(' ')), log)?;
            daemon.wait_ready(name, || namespace.enter(|| Ok(TcpStream::connect(address)?)))?;
        }
        Ok(Self { mirror: lab.mirror()?, namespace, dir, ca })
    }

    /// The authority of the registry's certificate, in PEM.
    pub fn ca(&self) -> &str {
        &self.ca
    }

    /// The mirror that serves the repositories, which the provider reaches directly.
    pub fn mirror(&self) -> &Mirror {
        &self.mirror
    }

    /// The URL by which hosts reach a path of that mirror, such as `packages.test/debian`.
    pub fn url(&self, path: &str) -> String {
        self.mirror.url(path).replace("127.0.0.1", NAMES[1])
    }

    /// Leaves a host without containerd, and with Debian's packages behind the proxies as its only repository.
    pub fn strip(&self, host: &Host) -> Result<()> {
        let repository = self.url("packages.test/debian");
        host.run(&format!(
            "dpkg --purge containerd runc; ! command -v containerd
             rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] {repository} ./' >/etc/apt/sources.list"
        ))?;
        Ok(())
    }

    /// Gives the registry an image `lab/busybox` for each tag, whose file `/tag` holds that tag.
    pub fn push(&self, tags: &[&str]) -> Result<()> {
        let mut push = self.namespace.command(script("push-images.sh"));
        push.arg(artefact("image-parts")?.join("base.tar")).arg(format!("https://{}/v2/lab/busybox", Self::INSIDE[0]));
        push.arg(format!("robot:{}", Self::REGISTRY_PASSWORD)).args(tags).run().map(drop)
    }

    /// What `tinyproxy`, `squid-requests`, `squid-messages` or `registry` has logged.
    pub fn log(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(format!("data/{name}.log"))).unwrap_or_default()
    }
}

/// Writes the registry's key and certificate, and gives the certificate of their authority.
fn certify(directory: &Path, names: Vec<String>) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "outside");
    let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
    fs::write(directory.join("registry.crt"), CertificateParams::new(names)?.signed_by(&key, &authority)?.pem())?;
    fs::write(directory.join("registry.key"), key.serialize_pem())?;
    Ok(authority.pem())
}
