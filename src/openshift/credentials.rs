//! Fetches the logins and files of an installed cluster, and keeps the files in a private directory.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

use super::{Error, Stage};
use crate::{
    clients::{
        assisted::{Assisted, Cluster, Id},
        kubernetes::Kubeconfig,
    },
    owner::sha256,
    types::Secret,
};

const KUBECONFIG: &str = "kubeconfig";
const PASSWORD: &str = "kubeadmin-password";
/// The files that only the service has. Not every cluster has all of them.
const OTHER_FILES: [&str; 8] = [
    "kubeconfig-noingress",
    "bootstrap.ign",
    "master.ign",
    "worker.ign",
    "metadata.json",
    "install-config.yaml",
    "custom_manifests.json",
    "custom_manifests.yaml",
];

/// The SHA-256 of each file, by its name.
pub type Digests = BTreeMap<String, String>;

/// The ways into an installed cluster.
pub struct Access {
    /// The administrator's kubeconfig.
    pub kubeconfig: Kubeconfig,
    /// The password of `kubeadmin`.
    pub password: Secret,
    /// The web console, if the cluster has one.
    pub console_url: Option<String>,
}

impl Access {
    /// Asks the service, which gives an incomplete kubeconfig without a word until the cluster is installed.
    pub async fn fetch(service: &Assisted, cluster: &Cluster) -> Result<Self, Error> {
        let Cluster { id, name, status, .. } = cluster;
        if Stage::of(status) != Stage::Installed {
            let advice = "Its credentials are complete only then. Depend on its slipway_openshift_installation.";
            return Err(Error::Failed(format!("The cluster {name} is not installed, but {status}\n{advice}")));
        }
        let text = async |file: &str| match service.file(id, file).await? {
            Some(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            None => Err(Error::Failed(format!("The Assisted Installer has no {file} for {name}"))),
        };
        let unusable = |problem| Error::Failed(format!("The kubeconfig of {name} cannot be used\n{problem}"));
        Ok(Self {
            kubeconfig: text(KUBECONFIG).await?.parse().map_err(unusable)?,
            password: text(PASSWORD).await?.trim().to_owned().into(),
            console_url: service.credentials(id).await?.map(|login| login.console_url).filter(|url| !url.is_empty()),
        })
    }

    /// Writes the two files that need no service.
    pub fn save(&self, directory: &Path) -> Result<Digests, Error> {
        let files = [(KUBECONFIG, self.kubeconfig.expose()), (PASSWORD, self.password.expose())];
        files.into_iter().map(|(name, text)| write(directory, name, text.as_bytes())).collect()
    }
}

/// Writes the other files that the service has.
pub async fn save_others(service: &Assisted, id: &Id, directory: &Path) -> Result<Digests, Error> {
    let mut digests = Digests::new();
    for name in OTHER_FILES {
        if let Some(bytes) = service.file(id, name).await? {
            digests.extend([write(directory, name, &bytes)?]);
        }
    }
    Ok(digests)
}

/// Makes the directory, for its owner alone. One that exists keeps its mode.
pub fn prepare(directory: &Path) -> Result<(), Error> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(directory);
    made.and_then(|()| tempfile::tempfile_in(directory)).map(drop).map_err(|error| unwritable(directory, &error))
}

/// What is wrong with a file that was written, if anything.
pub fn flaw(directory: &Path, name: &str, digest: &str) -> Option<&'static str> {
    let path = directory.join(name);
    match fs::read(&path).and_then(|bytes| Ok((sha256(bytes), fs::metadata(&path)?.permissions().mode()))) {
        Err(_) => Some("is missing"),
        Ok((found, _)) if found != digest => Some("was changed"),
        Ok((_, mode)) => (mode & 0o077 != 0).then_some("is open to other users"),
    }
}

fn write(directory: &Path, name: &str, bytes: &[u8]) -> Result<(String, String), Error> {
    // A temporary file is 0600 from the start.
    let written = tempfile::NamedTempFile::new_in(directory).and_then(|mut file| {
        file.write_all(bytes)?;
        Ok(file.persist(directory.join(name))?)
    });
    written.map(|_| (name.to_owned(), sha256(bytes))).map_err(|error| unwritable(&directory.join(name), &error))
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::Failed(format!("Could not write to {}\n{error}. Check output_directory.", path.display()))
}
