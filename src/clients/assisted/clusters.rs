//! The calls about clusters, their manifests and their files.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode};
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::{Assisted, Cluster, Credentials, Error, Event, Id, Manifest, Offer, request::unless};

/// The files that the service hands out as credentials. All others have another path.
const CREDENTIAL_FILES: [&str; 3] = ["kubeadmin-password", "kubeconfig", "kubeconfig-noingress"];

impl Assisted {
    /// The cluster with its hosts. None also stands for one that was forgotten, or that is somebody else's.
    pub async fn cluster(&self, id: &Id) -> Result<Option<Cluster>, Error> {
        unless(StatusCode::NOT_FOUND, self.get(&format!("clusters/{id}")).await)
    }

    /// All clusters that the login can see, without their hosts.
    pub async fn clusters(&self) -> Result<Vec<Cluster>, Error> {
        self.get("clusters").await
    }

    /// The cluster that was imported under this OpenShift id, without its hosts.
    pub async fn imported_cluster(&self, openshift_id: &Id) -> Result<Option<Cluster>, Error> {
        let found: Vec<Cluster> = self.get(&format!("clusters?openshift_cluster_id={openshift_id}")).await?;
        Ok(found.into_iter().find(Cluster::takes_added_hosts))
    }

    /// Registers a cluster. `tag` is among its tags and no other cluster's, and finds it if the answer is lost.
    pub async fn register_cluster(&self, fields: &Value, tag: &str) -> Result<Cluster, Error> {
        let find = || async { Ok(self.clusters().await?.into_iter().find(|found| found.tags().any(|its| its == tag))) };
        self.create("clusters", fields, find).await
    }

    /// Registers a running cluster, only so that hosts can be added to it.
    pub async fn import_cluster(&self, openshift_id: &Id, api_name: &str, version: &str) -> Result<Cluster, Error> {
        let fields = json!({
            "name": api_name.split('.').nth(1).unwrap_or(api_name),
            "api_vip_dnsname": api_name,
            "openshift_cluster_id": openshift_id,
            "openshift_version": version,
        });
        self.create("clusters/import", &fields, || self.imported_cluster(openshift_id)).await
    }

    /// Changes these fields of a cluster.
    pub async fn update_cluster(&self, id: &Id, fields: &Value) -> Result<(), Error> {
        self.send(Method::PATCH, &format!("clusters/{id}"), Some(fields)).await.map(drop)
    }

    /// Replaces the overrides of `install-config.yaml`. They travel as a JSON string that holds JSON.
    pub async fn override_install_config(&self, id: &Id, overrides: &Value) -> Result<(), Error> {
        let body = Value::String(overrides.to_string());
        self.send(Method::PATCH, &format!("clusters/{id}/install-config"), Some(&body)).await.map(drop)
    }

    /// Asks once for the installation to start. After any error, the cluster's state tells whether it did.
    pub async fn install(&self, id: &Id) -> Result<(), Error> {
        self.once(Method::POST, &format!("clusters/{id}/actions/install"), None).await.map(drop)
    }

    /// Cancels the installation, if one is under way.
    pub async fn cancel(&self, id: &Id) -> Result<(), Error> {
        let answer = self.send(Method::POST, &format!("clusters/{id}/actions/cancel"), None).await;
        unless(StatusCode::CONFLICT, answer).map(drop)
    }

    /// Lets new hosts register with an installed cluster. This cannot be undone.
    pub async fn allow_added_hosts(&self, id: &Id) -> Result<(), Error> {
        match self.send(Method::POST, &format!("clusters/{id}/actions/allow-add-hosts"), None).await {
            // A repetition is refused.
            Err(_) if self.cluster(id).await?.is_some_and(|cluster| cluster.takes_added_hosts()) => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// Removes the cluster and its hosts from the service. No machine is touched. The service answers 404 for any
    /// failure, so that says nothing.
    pub async fn delete_cluster(&self, id: &Id) -> Result<(), Error> {
        self.send(Method::DELETE, &format!("clusters/{id}"), None).await.map(drop)
    }

    /// The manifests that users have added, with their contents.
    pub async fn manifests(&self, id: &Id) -> Result<BTreeMap<Manifest, String>, Error> {
        let mut contents = BTreeMap::new();
        for manifest in self.get::<Vec<Manifest>>(&format!("clusters/{id}/manifests")).await? {
            let answer = self.send(Method::GET, &manifest_path(id, "manifests/files", &manifest), None).await;
            if let Some(bytes) = unless(StatusCode::NOT_FOUND, answer)? {
                contents.insert(manifest, String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        Ok(contents)
    }

    /// Adds or overwrites a manifest.
    pub async fn put_manifest(&self, id: &Id, manifest: &Manifest, content: &str) -> Result<(), Error> {
        let Manifest { folder, file_name } = manifest;
        let body = json!({ "folder": folder, "file_name": file_name, "content": BASE64_STANDARD.encode(content) });
        self.send(Method::POST, &format!("clusters/{id}/manifests"), Some(&body)).await.map(drop)
    }

    /// Removes a manifest, if it is there.
    pub async fn delete_manifest(&self, id: &Id, manifest: &Manifest) -> Result<(), Error> {
        self.send(Method::DELETE, &manifest_path(id, "manifests", manifest), None).await.map(drop)
    }

    /// The login to the console. There is none for a cluster that was installed without a console.
    pub async fn credentials(&self, id: &Id) -> Result<Option<Credentials>, Error> {
        unless(StatusCode::CONFLICT, self.get(&format!("clusters/{id}/credentials")).await)
    }

    /// A file of the installation, or none if the service has no such file, for which it answers 409.
    ///
    /// Before the cluster is installed, `kubeconfig` silently gives one that lacks the authority of the ingress.
    pub async fn file(&self, id: &Id, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let kind = if CREDENTIAL_FILES.contains(&name) { "credentials" } else { "files" };
        let path = format!("clusters/{id}/downloads/{kind}?file_name={name}");
        unless(StatusCode::CONFLICT, self.send(Method::GET, &path, None).await)
    }

    /// The latest events of a cluster and its hosts, oldest first.
    pub async fn events(&self, id: &Id, count: usize) -> Result<Vec<Event>, Error> {
        let newest_first: Vec<_> = self.get(&format!("events?cluster_id={id}&order=descending&limit={count}")).await?;
        Ok(newest_first.into_iter().take(count).rev().collect())
    }

    /// The releases that can be installed.
    pub async fn releases(&self) -> Result<BTreeMap<String, Offer>, Error> {
        self.get("openshift-versions").await
    }
}

fn manifest_path(id: &Id, tail: &str, manifest: &Manifest) -> String {
    let pairs = [("folder", &manifest.folder), ("file_name", &manifest.file_name)];
    format!("clusters/{id}/{tail}?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
}
