//! Karmada's chart, and the way to the API server that it installs.

use serde_json::{Value, json};
use url::Url;

use crate::{
    addon::{self, Chart, ChartSource, overlay},
    clients::{
        downloads::Digest,
        helm,
        kubernetes::{Kind, Kubeconfig, Objects, secret_entry},
    },
    federation::{Error, host::entrances},
    json::text,
    types::{Endpoint, Version},
};

const RELEASE: &str = "karmada";

/// A Karmada to install.
#[derive(Clone, Debug)]
pub struct Release {
    /// Its version.
    pub version: Version,
    /// The chart's archive, if not that of upstream's release.
    pub url: Option<Url>,
    /// The archive's checksum.
    pub checksum: Option<Digest>,
    /// The user's values.
    pub values: Value,
}

impl Release {
    /// The namespace that the chart expects.
    pub const NAMESPACE: &str = "karmada-system";

    /// The version that the add-on with this name has installed, if it has.
    pub async fn installed_by(host: &Objects, addon: &str) -> Result<Option<Version>, addon::Error> {
        let release = helm::Release::find(host, Self::NAMESPACE, RELEASE).await?;
        let Some(release) = release.filter(|release| release.label("slipway/addon") == Some(addon)) else {
            return Ok(None);
        };
        Ok(text(&release.contents(host).await?, "/config/controllerManager/image/tag").parse().ok())
    }

    /// Whether its etcd is left with the chart's default, a directory on whichever node runs the pod.
    pub fn has_roaming_data(&self) -> bool {
        let (etcd, internal) = (&self.values["etcd"], &self.values["etcd"]["internal"]);
        etcd["mode"] != "external" && internal["storageType"] != "pvc" && internal["nodeSelector"].is_null()
    }

    pub(in crate::federation) fn chart(&self) -> Chart {
        let tag = format!("v{}", self.version);
        let upstream = format!("https://github.com/karmada-io/karmada/releases/download/{tag}/karmada-chart-{tag}.tgz");
        let url = self.url.clone().unwrap_or_else(|| upstream.parse().expect("a version fits in a URL"));
        let mut values = json!({ "installMode": "host", "apiServer": { "serviceType": "NodePort" } });
        // The chart's karmadaImageVersion is a YAML anchor, so setting that changes nothing.
        for component in ["aggregatedApiServer", "controllerManager", "scheduler", "webhook"] {
            values[component]["image"]["tag"] = json!(tag);
        }
        overlay(&mut values, &self.values);
        Chart { release: RELEASE.into(), source: ChartSource::Url(url), checksum: self.checksum.clone(), values }
    }
}

/// The installed Karmada's kubeconfig, for use outside the host, or what is still lacking for that.
///
/// Its certificate names no outside address, so the name that the chart's own kubeconfig dials is checked instead.
pub async fn kubeconfig(host: &Objects, server: Option<&Endpoint>) -> Result<Result<Kubeconfig, String>, Error> {
    let key = Kind::SECRET.at(Release::NAMESPACE, format!("{RELEASE}-kubeconfig"));
    let inner =
        host.get(&key).await?.and_then(|secret| secret_entry(&secret, "kubeconfig")?.parse::<Kubeconfig>().ok());
    let Some(inner) = inner else { return Ok(Err(format!("{key} holds no kubeconfig"))) };
    let server = match server {
        Some(server) => server.url(),
        None => {
            let service = Kind::SERVICE.at(Release::NAMESPACE, format!("{RELEASE}-apiserver"));
            match entrances(host, &service, &[]).await?.first() {
                Some(address) => format!("https://{address}"),
                None => return Ok(Err(format!("{service} has no outside address. Set karmada.server."))),
            }
        }
    };
    let name = inner.server().and_then(|url| Some(Url::parse(url).ok()?.host_str()?.to_owned()));
    // Only these parts are taken, so that a Secret cannot name a program to run on this machine.
    let outer = inner.ca_pem().zip(inner.certificate_pem()).zip(inner.key_pem()).map(|((ca, certificate), key)| {
        Kubeconfig::for_client(RELEASE, "admin", &server, name.as_deref(), &ca, &certificate, &key)
    });
    Ok(outer.ok_or_else(|| format!("the kubeconfig in {key} has no client certificate")))
}
