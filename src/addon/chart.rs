//! The Helm release of an add-on. Helm applies its objects; the inventory lists them like any others.

use std::path::PathBuf;

use serde_json::{Value, json};
use url::Url;

use super::{
    Addon, Error, Installation, concurrently, digest,
    drift::Standing,
    inventory::{Entry, KEEP, ReleaseEntry, Stage, Watch},
    items, manifest,
    record::ADDON,
    seal::{self, Seal},
    text,
};
use crate::clients::{
    downloads::Digest,
    helm::{self, Helm, Package, Release, Upgrade},
    kubernetes::{Key, uid_of},
};

/// The field manager that Helm applies as.
const HELM: &str = "helm";
const HOOK_KINDS: [&str; 7] =
    ["ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "ConfigMap", "Job"];

/// A chart to install in the add-on's namespace.
#[derive(Clone)]
pub struct Chart {
    /// The release's name.
    pub release: String,
    /// Where the chart is.
    pub source: ChartSource,
    /// The checksum of its archive.
    pub checksum: Option<Digest>,
    /// Its values, as a mapping.
    pub values: Value,
}

/// Where a chart is.
#[derive(Clone)]
pub enum ChartSource {
    /// In a repository with an index, or under `oci://` in a registry.
    Repository {
        /// The repository.
        url: Url,
        /// The chart's name.
        name: String,
        /// Its exact version.
        version: String,
    },
    /// An archive to download.
    Url(Url),
    /// An archive or a directory on this machine.
    Path(PathBuf),
}

/// A run of Helm that has all that it needs.
pub(super) struct Prepared {
    helm: Helm,
    package: Package,
    digest: String,
    /// The release, if a run of ours was killed in the middle of it.
    abandoned: Option<Release>,
}

impl Installation {
    /// A digest of the chart and its values, which needs no download.
    pub(super) async fn chart_digest(&self, addon: &Addon) -> Result<Option<String>, Error> {
        let Some(chart) = &addon.chart else { return Ok(None) };
        let source = match &chart.source {
            ChartSource::Repository { url, name, version } => json!([url, name, version.trim_start_matches('v')]),
            ChartSource::Url(url) => json!(url),
            ChartSource::Path(path) => json!(self.open(path, chart.checksum.as_ref()).await?),
        };
        Ok(Some(digest(json!([source, chart.checksum.as_ref().map(Digest::hex), chart.values]).to_string())))
    }

    /// Fetches the chart and Helm, unless the release is as it should be.
    pub(super) async fn prepare_release(
        &self,
        addon: &Addon,
        digest: Option<String>,
    ) -> Result<Option<Prepared>, Error> {
        let Some((chart, digest)) = addon.chart.as_ref().zip(digest) else { return Ok(None) };
        let (found, inventory) =
            (Release::find(self.objects(), &addon.namespace, &chart.release).await?, self.inventory());
        if found.as_ref().is_some_and(|found| !self.owns_release(found) && !addon.adopt) {
            return Err(Error::Taken(format!("the Helm release {}/{}", addon.namespace, chart.release)));
        }
        let known = inventory.release.as_ref();
        if known.is_some_and(|known| known.applied.as_ref() == Some(&digest)) && self.release_drift().await?.is_none() {
            let entries: Vec<_> = inventory.entries.iter().filter(|entry| entry.in_chart).collect();
            let standings = concurrently(entries.iter().map(|entry| self.standing(entry)).collect()).await?;
            if standings.iter().zip(entries).all(|(standing, entry)| standing.complaint(entry).is_none()) {
                return Ok(None);
            }
        }

        let (helm, package) = tokio::try_join!(self.helm(), self.package(chart))?;
        let abandoned = found.filter(|_| known.is_some_and(|known| known.revision.is_none()));
        let (namespace, name) = (addon.namespace.clone(), chart.release.clone());
        self.progress().inventory.release = Some(ReleaseEntry { namespace, name, revision: None, applied: None });
        Ok(Some(Prepared { helm, package, digest, abandoned }))
    }

    /// Runs Helm if it has been prepared, and gives the objects of the chart.
    pub(super) async fn converge_release(&self, addon: &Addon, prepared: Option<Prepared>) -> Result<Vec<Key>, Error> {
        let Some(chart) = &addon.chart else { return Ok(Vec::new()) };
        if let Some(prepared) = &prepared {
            if let Some(release) = &prepared.abandoned {
                release.unlock(self.objects()).await?;
            }
            self.shield_from_upgrade().await?;
            let upgrade = Upgrade {
                name: &chart.release,
                namespace: &addon.namespace,
                package: &prepared.package,
                values: &chart.values,
                label: &format!("{ADDON}={}", self.name),
                takes_ownership: addon.adopt,
            };
            prepared.helm.upgrade(upgrade).await?;
        }
        let release = self.release().await?.ok_or_else(|| {
            Error::Refused(format!(
                "The Helm release {}/{} was removed during the apply",
                addon.namespace, chart.release
            ))
        })?;
        let keys = self.note_objects(&release.contents(self.objects()).await?, addon, prepared.is_some()).await?;
        if let Some((known, prepared)) = self.progress().inventory.release.as_mut().zip(prepared) {
            (known.revision, known.applied) = (Some(release.revision()), Some(prepared.digest));
        }
        Ok(keys)
    }

    /// Lists the objects of a release in the inventory. With `afresh`, they are sealed as they are now.
    pub(super) async fn note_objects(&self, contents: &Value, addon: &Addon, afresh: bool) -> Result<Vec<Key>, Error> {
        let manifests = rendered(contents)?;
        let placed = self.keys(&manifests, &addon.namespace).await?.into_iter().zip(&manifests);
        let placed: Vec<_> = placed.filter_map(|(key, manifest)| Some((key?, manifest))).collect();
        let notes = placed.iter().map(|(key, manifest)| self.note_object(key, manifest, addon, afresh)).collect();
        concurrently(notes).await?;
        Ok(placed.into_iter().map(|(key, _)| key).collect())
    }

    async fn note_object(&self, key: &Key, manifest: &Value, addon: &Addon, afresh: bool) -> Result<(), Error> {
        let mut entry = Entry { in_chart: true, ..Entry::new(key.clone(), manifest, addon) };
        let known = self.progress().inventory.entry(key).cloned();
        if let Some(known) = known.filter(|_| !afresh) {
            // An uninstall that was cut short has written its own wish to keep into the release.
            (entry.uid, entry.seal, entry.keep) = (known.uid, known.seal, known.keep);
        } else {
            let outline = (entry.stage() == Stage::Custom).then(|| seal::outline(manifest)).flatten();
            let objects = if outline.is_some() { self.objects() } else { &self.metadata };
            if let Some(found) = objects.get(key).await?.filter(|found| self.owns(&entry, found)) {
                (entry.uid, entry.seal) = (Some(uid_of(&found).to_owned()), Some(Seal::new(&found, HELM, outline)));
            }
        }
        self.progress().inventory.note(entry);
        Ok(())
    }

    pub(super) async fn release_drift(&self) -> Result<Option<String>, Error> {
        let Some(known) = self.inventory().release else { return Ok(None) };
        let what = match self.release().await? {
            None => "is missing".into(),
            Some(found) if found.status() != "deployed" => format!("is {}", found.status()),
            Some(found) if known.revision.is_some_and(|revision| revision != found.revision()) => {
                format!("was changed to revision {} outside Slipway", found.revision())
            }
            Some(_) => return Ok(None),
        };
        Ok(Some(format!("the Helm release {}/{} {what}", known.namespace, known.name)))
    }

    /// The release that the inventory names, with what Helm recorded of it. Its objects are then in the inventory.
    pub(super) async fn release_to_remove(&self) -> Result<Option<(Release, Value)>, Error> {
        let Some((release, known)) = self.release().await?.zip(self.inventory().release) else { return Ok(None) };
        if !self.owns_release(&release) {
            let mut progress = self.progress();
            progress.inventory.release = None;
            progress.inventory.entries.retain(|entry| !entry.in_chart);
            progress.warnings.push(format!(
                "The Helm release {}/{} stays\nSomebody else has installed it in place of the add-on's.",
                known.namespace, known.name
            ));
            return Ok(None);
        }
        let contents = release.contents(self.objects()).await?;
        self.note_objects(&contents, &Addon::in_namespace(&known.namespace), false).await?;
        self.note_hooks(&contents, &known.namespace).await?;
        Ok(Some((release, contents)))
    }

    /// Helm never deletes what hooks leave, often an account with wide rights. What could hold data is left to it.
    async fn note_hooks(&self, contents: &Value, namespace: &str) -> Result<(), Error> {
        let hooks = items(contents, "/hooks").iter().filter(|hook| HOOK_KINDS.contains(&text(hook, "/kind")));
        let manifests = hooks.map(rendered).collect::<Result<Vec<_>, _>>()?.concat();
        let before = self.inventory();
        for (key, manifest) in self.keys(&manifests, namespace).await?.into_iter().zip(&manifests) {
            let Some(key) = key else { continue };
            let found = self.metadata.get(&key).await?;
            if let Some(found) = found.filter(|found| found["metadata"]["annotations"]["helm.sh/hook"].is_string()) {
                let entry = Entry::new(key, manifest, &Addon::in_namespace(namespace));
                let uid = Some(uid_of(&found).to_owned());
                self.progress().inventory.note(Entry { uid, in_chart: true, watch: Watch::Nothing, ..entry });
            }
        }
        // After the uninstall nothing else lists them.
        if self.inventory() != before
            && let Some(mark) = self.record().await?.and_then(|record| record.mark)
        {
            self.save(&mark).await?;
        }
        Ok(())
    }

    /// Has Helm uninstall all but the definitions and namespaces, which it would delete with all that is in them.
    pub(super) async fn uninstall(&self, release: &Release, mut contents: Value) -> Result<(), Error> {
        let (helm, mut manifests) = (self.helm().await?, rendered(&contents)?);
        let is_spared = |manifest: &Value| ["CustomResourceDefinition", "Namespace"].contains(&text(manifest, "/kind"));
        if manifests.iter().any(is_spared) {
            for manifest in manifests.iter_mut().filter(|manifest| is_spared(manifest)) {
                manifest["metadata"]["annotations"][KEEP] = "keep".into();
            }
            let documents: Vec<_> = manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect();
            contents["manifest"] = documents.concat().into();
            release.rewrite(self.objects(), &contents).await?;
        }
        Ok(helm.uninstall(text(&contents, "/namespace"), text(&contents, "/name")).await?)
    }

    /// In an upgrade Helm reads that wish from the objects themselves. Those that the chart drops are pruned later.
    async fn shield_from_upgrade(&self) -> Result<(), Error> {
        let patch = json!({ "metadata": { "annotations": { KEEP: "keep" } } });
        for entry in self.inventory().entries.iter().filter(|entry| entry.in_chart && entry.stage().holds_others()) {
            if let Standing::Intact(found) | Standing::Edited(found) = self.standing(entry).await?
                && found["metadata"]["annotations"][KEEP].is_null()
            {
                self.metadata.patch(&entry.key, &patch).await?;
            }
        }
        Ok(())
    }

    async fn release(&self) -> Result<Option<Release>, Error> {
        let Some(known) = self.inventory().release else { return Ok(None) };
        Ok(Release::find(self.objects(), &known.namespace, &known.name).await?)
    }

    /// One that was imported has no label until its first upgrade.
    fn owns_release(&self, release: &Release) -> bool {
        let progress = self.progress();
        let is_imported = progress.inventory.release.as_ref().is_some_and(|known| known.applied.is_none());
        release.label(ADDON).map_or(is_imported, |addon| addon == self.name)
    }

    async fn helm(&self) -> Result<Helm, Error> {
        Ok(Helm::new(&self.site.connection, &self.site.ssh, &self.site.downloads, self.deadline()).await?)
    }

    async fn package(&self, chart: &Chart) -> Result<Package, Error> {
        let checksum = chart.checksum.as_ref();
        let path = match &chart.source {
            ChartSource::Repository { url, name, version } if url.scheme() == "oci" => {
                let reference = format!("{}/{name}", url.as_str().trim_end_matches('/'));
                return Ok(Package::Registry { reference, version: version.clone() });
            }
            ChartSource::Repository { url, name, version } => {
                helm::download(url, name, version, checksum, &self.site.downloads, self.deadline()).await?
            }
            ChartSource::Url(url) => self.download(url, checksum).await?.path,
            ChartSource::Path(path) => path.clone(),
        };
        Ok(Package::Local(path))
    }
}

/// Merges `own` over `values`. A null is kept for Helm, to which it means "remove the chart's default".
pub fn overlay(values: &mut Value, own: &Value) {
    match (values, own) {
        (Value::Object(values), Value::Object(own)) => {
            own.iter().for_each(|(name, own)| overlay(values.entry(name).or_insert(Value::Null), own));
        }
        (value, own) => value.clone_from(own),
    }
}

/// Whether the chart has its own plan for what happens before an uninstall.
pub(super) fn prepares_deletion(contents: &Value) -> bool {
    items(contents, "/hooks").iter().any(|hook| items(hook, "/events").iter().any(|event| event == "pre-delete"))
}

fn rendered(contents: &Value) -> Result<Vec<Value>, Error> {
    manifest::rendered(text(contents, "/manifest")).map_err(|problem| {
        Error::Refused(format!(
            "The manifest of the Helm release {} cannot be read\n{problem}",
            text(contents, "/name")
        ))
    })
}
