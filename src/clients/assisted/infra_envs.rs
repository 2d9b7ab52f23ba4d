//! The calls about infra-envs and the hosts that boot from them.

use http::{Method, StatusCode};
use serde_json::Value;

use super::{Assisted, Error, Host, Id, InfraEnv, SignedUrl, request::unless};

impl Assisted {
    /// The infra-env. None also stands for one that was forgotten, or that is somebody else's.
    pub async fn infra_env(&self, id: &Id) -> Result<Option<InfraEnv>, Error> {
        unless(StatusCode::NOT_FOUND, self.get(&format!("infra-envs/{id}")).await)
    }

    /// The infra-envs whose hosts join this cluster.
    pub async fn infra_envs(&self, cluster: &Id) -> Result<Vec<InfraEnv>, Error> {
        self.get(&format!("infra-envs?cluster_id={cluster}")).await
    }

    /// The cluster's infra-env of this name.
    pub async fn infra_env_named(&self, cluster: &Id, name: &str) -> Result<Option<InfraEnv>, Error> {
        Ok(self.infra_envs(cluster).await?.into_iter().find(|found| found.name == name))
    }

    /// Registers an infra-env. The cluster has none of that name yet, so the name finds it if the answer is lost.
    pub async fn register_infra_env(&self, cluster: &Id, name: &str, mut fields: Value) -> Result<InfraEnv, Error> {
        (fields["cluster_id"], fields["name"]) = (cluster.to_string().into(), name.into());
        self.create("infra-envs", &fields, || self.infra_env_named(cluster, name)).await
    }

    /// Changes these fields of an infra-env.
    pub async fn update_infra_env(&self, id: &Id, fields: &Value) -> Result<(), Error> {
        self.send(Method::PATCH, &format!("infra-envs/{id}"), Some(fields)).await.map(drop)
    }

    /// Removes an infra-env. The service refuses while it has hosts.
    pub async fn delete_infra_env(&self, id: &Id) -> Result<(), Error> {
        unless(StatusCode::NOT_FOUND, self.send(Method::DELETE, &format!("infra-envs/{id}"), None).await).map(drop)
    }

    /// Has the URL of the ISO signed anew. The one in the infra-env itself may have expired.
    pub async fn image_url(&self, id: &Id) -> Result<Option<SignedUrl>, Error> {
        unless(StatusCode::NOT_FOUND, self.get(&image_path(id)).await)
    }

    /// Where [`image_url`](Self::image_url) asks.
    pub fn image_url_source(&self, id: &Id) -> String {
        self.url(&image_path(id))
    }

    /// The hosts that booted from an infra-env.
    pub async fn hosts(&self, infra_env: &Id) -> Result<Vec<Host>, Error> {
        let hosts = unless(StatusCode::NOT_FOUND, self.get(&format!("infra-envs/{infra_env}/hosts")).await)?;
        Ok(hosts.unwrap_or_default())
    }

    /// Changes these fields of a host, in one attempt: the service answers 500 once the host has moved on.
    pub async fn update_host(&self, host: &Host, fields: &Value) -> Result<(), Error> {
        self.once(Method::PATCH, &host_path(host), Some(fields)).await.map(drop)
    }

    /// Asks once for a host to be added to a running cluster. After any error, its state tells whether that began.
    pub async fn install_host(&self, host: &Host) -> Result<(), Error> {
        self.once(Method::POST, &format!("{}/actions/install", host_path(host)), None).await.map(drop)
    }

    /// Removes a host from the service, in one attempt: the service answers 500 for one that is gone already.
    pub async fn delete_host(&self, host: &Host) -> Result<(), Error> {
        unless(StatusCode::NOT_FOUND, self.once(Method::DELETE, &host_path(host), None).await).map(drop)
    }
}

fn image_path(id: &Id) -> String {
    format!("infra-envs/{id}/downloads/image-url")
}

fn host_path(host: &Host) -> String {
    format!("infra-envs/{}/hosts/{}", host.infra_env_id, host.id)
}
