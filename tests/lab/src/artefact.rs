//! The cached programs and images that `scripts/artefact.sh` builds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::Run;

pub(crate) fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(name)
}

pub(crate) fn cache_dir() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("SLIPWAY_LAB_CACHE")
        .or_else(|| variable("XDG_CACHE_HOME").map(|cache| cache.join("slipway-lab")))
        .or_else(|| variable("HOME").map(|home| home.join(".cache/slipway-lab")))
        .context("set SLIPWAY_LAB_CACHE or HOME")
}

/// The directory of an artefact, which is built first if the cache lacks it.
pub(crate) fn artefact(name: &str) -> Result<PathBuf> {
    // The script takes a third as long as a run of kubectl, and each of those asks.
    static KNOWN: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(path) = known.get(name) {
        return Ok(path.clone());
    }
    let path =
        Command::new(script("artefact.sh")).arg(name).run().context("`make setup` installs what the lab needs")?;
    Ok(known.entry(name.to_owned()).or_insert(path.into()).clone())
}

/// The stand-in for Debian 13's cloud image, with containerd, [`KUBERNETES`](crate::KUBERNETES) and its images.
pub fn cloud_image() -> Result<PathBuf> {
    Ok(artefact("vm-image")?.join("cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"))
}

/// The directory that holds the `helm` program.
pub fn helm() -> Result<PathBuf> {
    artefact("helm")
}

/// The executable of hashicorp/kubernetes, which the benchmark compares with.
pub fn peer_provider() -> Result<PathBuf> {
    Ok(artefact("peer")?.join("terraform-provider-kubernetes"))
}

/// A small qcow2 image that cannot boot.
pub fn blank_image() -> Result<PathBuf> {
    Ok(artefact("blank-image")?.join("blank.qcow2"))
}

/// `kvm` if a kernel really boots with KVM on this machine, otherwise `emulation`.
pub fn virtualization() -> Result<String> {
    Ok(fs::read_to_string(artefact("virtualization")?.join("verdict"))?.trim().to_owned())
}
