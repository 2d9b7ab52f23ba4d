//! Brings an image into the site's pool.

use std::path::Path;

use tokio::io::AsyncReadExt;
use url::Url;

use super::{Image, Source, format};
use crate::{
    clients::{
        downloads::{Artifact, Checksum, Digest},
        libvirt::{Change, Content},
    },
    hypervisor::{
        Error, Result, Site,
        names::Role,
        platform::Platform,
        pool::{Backing, Blank},
    },
    types::Quantity,
    wait::Deadline,
};

/// An image that has arrived whole in a site's pool.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseImage {
    pub(in crate::hypervisor) backing: Backing,
    size: Quantity,
    sha256: String,
}

impl BaseImage {
    /// The size that a guest sees, and so the least that a root disk can have.
    pub fn size(&self) -> Quantity {
        self.size
    }

    /// The SHA-256 of the image file, in hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }
}

impl Site {
    /// Downloads, verifies and uploads an image, as far as that has not been done, after [`Site::ensure`].
    ///
    /// The volume is named by its digest, so a changed image is a new volume and existing disks keep the old one.
    pub async fn base_image(&self, image: &Image, checksum: Option<&Digest>, deadline: &Deadline) -> Result<BaseImage> {
        let unusable = |seen| Error::UnusableImage { image: image.shown(), seen };
        let mut artifact = self.artifact(image, deadline).await?;
        if let Some(digest) = checksum {
            artifact = Artifact { checksum: Checksum::Pinned(digest.clone()), moving: false, ..artifact };
        }
        let file = self.downloads.fetch(&artifact, deadline).await?;
        let head = read_head(&file.path).await.map_err(|error| unusable(error.to_string()))?;
        let usable = format::inspect(&head, file.size).map_err(unusable)?;

        let digest = &file.sha256[..16];
        let name = self.names().volume(&self.name, Role::Base(digest));
        let receipt = self.names().volume(&self.name, Role::Uploaded(digest));
        let mut store = self.store(digest, deadline).await?;
        if store.get(&name).is_none()
            && let Some(stale) = store.get(&receipt)
        {
            self.delete_volume(stale, deadline).await?;
            store.volumes.retain(|volume| volume.name != receipt);
        }
        let volume = self.ensure_volume(&store, &name, Blank::Shared(0), deadline).await?;
        if store.get(&receipt).is_none() {
            tracing::info!("uploading {name} to the hypervisor");
            // A cut upload is written over in place: the bytes are the same, so any disk on top of it is safe.
            self.change(Change::Upload { path: volume.path.clone(), content: Content::File(file.path) }, deadline)
                .await?;
            self.ensure_volume(&store, &receipt, Blank::Shared(0), deadline).await?;
        }
        let backing = Backing { path: volume.path, format: usable.format.into() };
        Ok(BaseImage { backing, size: usable.size, sha256: file.sha256 })
    }

    async fn artifact(&self, image: &Image, deadline: &Deadline) -> Result<Artifact> {
        let url = match &image.0 {
            Source::Catalogue(release) => {
                return Ok(release.artifact(Platform::of(&self.libvirt.host(deadline).await?)?.architecture));
            }
            Source::Url(url) => url.clone(),
            Source::Path(path) => {
                let url = std::path::absolute(path.expanded()).ok().and_then(|path| Url::from_file_path(path).ok());
                url.ok_or_else(|| Error::UnusableImage {
                    image: image.shown(),
                    seen: "Its path cannot be resolved.".into(),
                })?
            }
        };
        Ok(Artifact { url, checksum: Checksum::None, moving: false })
    }
}

async fn read_head(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut head = Vec::new();
    tokio::fs::File::open(path).await?.take(format::HEAD).read_to_end(&mut head).await?;
    Ok(head)
}
