//! Moves bytes from a server to this machine, trying again after a passing failure.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use reqwest::{Client, Response};
use tokio::{
    io::{AsyncWriteExt, BufWriter},
    sync::OnceCell,
};
use url::Url;

use super::{
    Error,
    digest::{Algorithm, Hasher, Sums},
    shown,
};
use crate::{
    clients::{causes, explain, is_this_machine},
    wait::{Deadline, Look},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const ATTEMPTS: u32 = 4;
/// The pause between attempts grows by this much, so that a struggling server gets room.
const BACKOFF: Duration = Duration::from_millis(300);
const LONGEST_LISTING: usize = 8 << 20;

/// Whether a passing failure is worth another attempt. It is not when a cached copy will do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Once,
    Retry,
}

/// The clients are built on first use, because that reads the system's roots.
#[derive(Default)]
pub(super) struct Transfers {
    proxied: OnceCell<Client>,
    direct: OnceCell<Client>,
}

/// The path that `url` names, or nothing if it names a server.
pub(super) fn local_path(url: &Url) -> Result<Option<PathBuf>, Error> {
    match (url.scheme(), url.to_file_path()) {
        ("http" | "https", _) => Ok(None),
        ("file", Ok(path)) => Ok(Some(path)),
        _ => Err(Error::Unsupported { url: shown(url) }),
    }
}

impl Transfers {
    /// The text of a checksum file.
    pub async fn text(&self, url: &Url, patience: Patience, deadline: &Deadline) -> Result<String, Error> {
        let attempt = || async {
            let mut response = self.get(url).await?;
            let mut bytes = Vec::new();
            while bytes.len() < LONGEST_LISTING
                && let Some(chunk) = response.chunk().await.map_err(broken(url))?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        };
        let bytes = match local_path(url)? {
            Some(path) => tokio::fs::read(&path).await.map_err(Error::reading(&path))?,
            None => persist(url, patience, deadline, attempt).await?,
        };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Streams `url` into `path`, measuring it on the way.
    pub async fn save(
        &self,
        url: &Url,
        path: &Path,
        algorithm: Algorithm,
        patience: Patience,
        deadline: &Deadline,
    ) -> Result<Sums, Error> {
        let received = AtomicU64::new(0);
        let attempt = || async {
            let mut response = self.get(url).await?;
            // Made without yielding, so that it cannot appear after a cancelled download was cleared away.
            let file = std::fs::File::create(path).map_err(Error::caching(path))?;
            let mut file = BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file));
            let mut hasher = Hasher::new(algorithm);
            received.store(0, Relaxed);
            while let Some(chunk) = response.chunk().await.map_err(broken(url))? {
                hasher.update(&chunk);
                file.write_all(&chunk).await.map_err(Error::caching(path))?;
                received.fetch_add(chunk.len() as u64, Relaxed);
            }
            // No sync is needed: a file that a crash damages fails its check when it is next used.
            file.flush().await.map_err(Error::caching(path))?;
            Ok(hasher.finish())
        };
        persist(url, patience, deadline, attempt).await.map_err(|error| match error {
            Error::GaveUp(mut gave_up) => {
                gave_up.last_seen.get_or_insert_with(|| format!("{} bytes had arrived", received.load(Relaxed)));
                gave_up.into()
            }
            other => other,
        })
    }

    async fn get(&self, url: &Url) -> Result<Response, Error> {
        let response = self.client(url).await?.get(url.clone()).send().await.map_err(broken(url))?;
        match response.status() {
            http::StatusCode::OK => Ok(response),
            status => Err(Error::Refused { url: shown(url), status }),
        }
    }

    async fn client(&self, url: &Url) -> Result<&Client, Error> {
        let is_local = is_this_machine(url);
        let build = || async {
            let builder = Client::builder()
                .user_agent(concat!("slipway/", env!("CARGO_PKG_VERSION")))
                // A referer would hand a signed query to whichever host the redirect names.
                .referer(false)
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(STALL_TIMEOUT);
            if is_local { builder.no_proxy() } else { builder }.build().map_err(broken(url))
        };
        if is_local { &self.direct } else { &self.proxied }.get_or_try_init(build).await
    }
}

async fn persist<T, F>(url: &Url, patience: Patience, deadline: &Deadline, attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut made = 0;
    let look = || {
        made += 1;
        let (made, attempt) = (made, attempt());
        async move {
            match attempt.await {
                Err(error) if error.is_transient() && patience == Patience::Retry && made < ATTEMPTS => {
                    tokio::time::sleep(BACKOFF * (made - 1)).await;
                    Ok(Look::NotYet(error.to_string()))
                }
                outcome => outcome.map(Look::Done),
            }
        }
    };
    deadline.until(&format!("the download of {}", shown(url)), look).await
}

fn broken(url: &Url) -> impl Fn(reqwest::Error) -> Error {
    |error| {
        let (url, error) = (shown(url), error.without_url());
        let cause = explain(&error);
        if causes(&error).any(|cause| matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))) {
            Error::Untrusted { url, cause }
        } else if error.is_body() || error.is_decode() {
            Error::Cut { url, cause }
        } else {
            Error::Unreachable { url, cause }
        }
    }
}
