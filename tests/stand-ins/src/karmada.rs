//! Plays Karmada's control plane for push-mode members, on a real API server that stands for Karmada's own.
//!
//! A definition stands for the aggregated server. Members are really dialled, with the credentials that were registered.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use slipway_lab::ApiServer;

use crate::{Api, Controller, Next, kubelet::list, path_of};

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
const WORKS: &str = "/apis/work.karmada.io/v1alpha1/works";
const CLUSTER_FINALIZER: &str = "karmada.io/cluster-controller";
const WORK_FINALIZER: &str = "karmada.io/execution-controller";

/// Karmada's aggregated server, and its cluster, status and execution controllers.
pub struct Karmada {
    controller: Controller,
}

impl Karmada {
    /// What the controller manager of its API server has to run.
    pub const CONTROLLERS: &[&str] = &["garbagecollector", "namespace"];

    /// Makes `api` serve Clusters and Works, and starts acting on them.
    pub fn start(api: &ApiServer) -> Result<Self> {
        api.apply(include_str!("karmada.yaml"))?;
        let controller = Controller::new("Karmada", &api.kubeconfig())?;
        controller.watch(CLUSTERS, |api, path, cluster| async move { keep(&api, &path, &cluster).await });
        controller.watch(WORKS, |api, path, work| async move { execute(&api, &path, &work).await });
        controller.poll(|api| async move {
            for cluster in api.list(CLUSTERS).await? {
                api.set_status(&path_of(CLUSTERS, &cluster), &cluster, status(&api, &cluster).await).await?;
            }
            Ok(())
        });
        Ok(Self { controller })
    }

    /// Fails unless a Cluster fits Karmada's OpenAPI document, and has no field that the document lacks.
    pub fn check_cluster(openapi: &Value, cluster: &Value) -> Result<()> {
        let mut definitions = openapi["definitions"].as_object().context("there are no definitions")?.clone();
        for definition in definitions.values_mut().filter(|definition| definition["properties"].is_object()) {
            definition["additionalProperties"] = false.into();
        }
        let root = "#/definitions/com.github.karmada-io.karmada.pkg.apis.cluster.v1alpha1.Cluster";
        let schema = json!({ "$ref": root, "definitions": definitions });
        jsonschema::draft4::validate(&schema, cluster).map_err(|error| anyhow!("{error}"))
    }

    /// Puts a ConfigMap in a member's `default` namespace through a Work, as a PropagationPolicy would.
    pub fn propagate(&self, member: &str, name: &str) -> Result<()> {
        let map =
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "namespace": "default" } });
        let work = json!({
            "apiVersion": "work.karmada.io/v1alpha1", "kind": "Work",
            "metadata": { "name": name, "finalizers": [WORK_FINALIZER] },
            "spec": { "workload": { "manifests": [map] } },
        });
        self.controller.block_on(self.controller.api().create(&works_of(member), &work)).map(drop)
    }
}

fn works_of(member: &str) -> String {
    format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works")
}

fn is_dying(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// A Cluster is held until its execution space is gone.
async fn keep(api: &Api, path: &str, cluster: &Value) -> Result<Next> {
    let name = format!("karmada-es-{}", cluster["metadata"]["name"].as_str().unwrap_or_default());
    let space = format!("/api/v1/namespaces/{name}");
    match (api.get(&space).await?, is_dying(cluster)) {
        (None, true) => api.set_finalizer(path, cluster, CLUSTER_FINALIZER, false).await?,
        (Some(found), _) if is_dying(&found) => return Ok(Next::Soon),
        (Some(_), true) => return api.delete(&space).await.map(|()| Next::Soon),
        (found, false) => {
            api.set_finalizer(path, cluster, CLUSTER_FINALIZER, true).await?;
            if found.is_none() {
                api.create("/api/v1/namespaces", &json!({ "metadata": { "name": name } })).await?;
            }
        }
    }
    Ok(Next::OnChange)
}

/// A Work is held until what it made is deleted from the member, which takes the member's token. Karmada does not
/// try that for a member that is leaving and not Ready.
async fn execute(api: &Api, path: &str, work: &Value) -> Result<Next> {
    let name = work["metadata"]["namespace"].as_str().unwrap_or_default().trim_start_matches("karmada-es-");
    let Some(cluster) = api.get(&format!("{CLUSTERS}/{name}")).await? else { return Ok(Next::OnChange) };
    let sync = async {
        let member = dial(api, &cluster).await?;
        for map in list(&work["spec"]["workload"]["manifests"]) {
            let path = path_of("/api/v1/configmaps", map);
            if is_dying(work) { member.delete(&path).await? } else { drop(member.apply(&path, "karmada", map).await?) }
        }
        anyhow::Ok(())
    };
    let is_given_up = is_dying(work) && is_dying(&cluster) && cluster["status"]["conditions"][0]["status"] != "True";
    if !is_given_up && sync.await.is_err() {
        return Ok(Next::Soon);
    }
    api.set_finalizer(path, work, WORK_FINALIZER, !is_dying(work)).await.map(|()| Next::OnChange)
}

async fn status(api: &Api, cluster: &Value) -> Value {
    let probe = async {
        let member = dial(api, cluster).await.map_err(|error| ("StatusCollectionFailed", error))?;
        let version = tokio::time::timeout(Duration::from_secs(3), member.get("/version")).await;
        version.unwrap_or_else(|_| Err(anyhow!("no answer"))).map_err(|error| ("ClusterNotReachable", error))
    };
    let (status, reason, message, version) = match probe.await {
        Ok(version) => ("True", "ClusterReady", "cluster is healthy".into(), version.unwrap_or_default()),
        Err((reason, error)) => ("False", reason, error.to_string(), Value::Null),
    };
    let ready = json!({
        "type": "Ready", "status": status, "reason": reason, "message": message,
        "lastTransitionTime": cluster["metadata"]["creationTimestamp"],
    });
    json!({ "conditions": [ready], "kubernetesVersion": version["gitVersion"] })
}

async fn dial(api: &Api, cluster: &Value) -> Result<Api> {
    let spec = &cluster["spec"];
    let secret = async |reference: &Value| {
        let [namespace, name] = ["namespace", "name"].map(|key| reference[key].as_str().unwrap_or_default());
        let secret = api.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).await?;
        let data = secret.with_context(|| format!("there is no Secret {name}"))?["data"].take();
        let token = BASE64_STANDARD.decode(data["token"].as_str().with_context(|| format!("{name} has no token"))?)?;
        anyhow::Ok((String::from_utf8(token)?, data))
    };
    let (token, data) = secret(&spec["secretRef"]).await?;
    secret(&spec["impersonatorSecretRef"]).await?;
    ensure!(data["caBundle"].is_string(), "the Secret has no caBundle");
    let endpoint = url::Url::parse(spec["apiEndpoint"].as_str().unwrap_or_default())?;
    let address: IpAddr = endpoint.host_str().unwrap_or_default().parse()?;
    ensure!(address.is_loopback(), "the stand-in dials only loopback");
    let kubeconfig = json!({
        "clusters": [{ "name": "it", "cluster": { "server": spec["apiEndpoint"], "certificate-authority-data": data["caBundle"] } }],
        "users": [{ "name": "it", "user": { "token": token } }],
        "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it" } }],
        "current-context": "it",
    });
    Api::connect(&kubeconfig.to_string()).await
}
