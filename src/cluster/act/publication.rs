//! Steps on what the cluster keeps about itself in `kube-system`.

use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        apps::v1::{DaemonSet, Deployment},
        core::v1::{ConfigMap, Secret},
    },
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Run;
use crate::{
    cluster::{Document, Error, marks::SECRET, script, settings::corefile_digest},
    corefile,
};

/// On CoreDNS's ConfigMap and pods: the digest of the user's Corefile.
const COREFILE: &str = "slipway/corefile";
/// On kube-proxy's pods, which copy `/etc/hosts` when they start: what the named endpoint stood for.
const ENDPOINT: &str = "slipway/endpoint";

/// Any kind of object in a namespace.
pub(super) trait Kind:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug
{
}
impl<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug> Kind
    for K
{
}

/// Sets fields of an object in `kube-system`, making it if need be. Each `manager` keeps its own fields.
pub(super) async fn apply<K: Kind>(
    client: kube::Client,
    manager: &str,
    name: &str,
    mut fields: Value,
) -> Result<(), kube::Error> {
    (fields["apiVersion"], fields["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
    fields["metadata"]["name"] = name.into();
    let api = Api::<K>::namespaced(client, "kube-system");
    api.patch(name, &PatchParams::apply(manager).force(), &Patch::Apply(fields)).await.map(drop)
}

fn unless_missing<T>(outcome: Result<T, kube::Error>) -> Result<(), kube::Error> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// Restarts a workload's pods, one by one, unless they have this annotation already.
async fn roll<K: Kind>(client: kube::Client, name: &str, key: &str, value: &str) -> Result<(), kube::Error> {
    let patch = json!({ "spec": { "template": { "metadata": { "annotations": { key: value } } } } });
    unless_missing(
        Api::<K>::namespaced(client, "kube-system").patch(name, &PatchParams::default(), &Patch::Merge(patch)).await,
    )
}

impl Run<'_> {
    /// Leaves the resource's arguments in the cluster. They are not worth failing an apply for.
    pub(super) async fn declare(&self) {
        let observed = self.observed();
        if !observed.api.answers || observed.inherited.is_some() {
            return;
        }
        let fields = json!({ "stringData": { "id": observed.id, "arguments": self.spec.declaration.expose() } });
        let store = |client| apply::<Secret>(client, "slipway-arguments", SECRET, fields.clone());
        if let Err(error) = self.request(None, self.deadline, store).await {
            self.warn(format!(
                "Could not store the cluster's arguments in it\nAn import would find the previous ones.\n{error}"
            ));
        }
    }

    pub(super) async fn publish(&self) -> Result<(), Error> {
        self.republish().await?;
        self.note_published().await
    }

    /// Records that the stored configuration is the wanted one.
    pub(super) async fn note_published(&self) -> Result<(), Error> {
        let observed = self.observed();
        let fields =
            json!({ "stringData": { "id": observed.id, "settings": self.spec.published_settings(&observed) } });
        self.request(None, self.deadline, |client| apply::<Secret>(client, "slipway", SECRET, fields.clone())).await
    }

    async fn republish(&self) -> Result<(), Error> {
        let (member, _) = self.best_door(None)?;
        let observed = self.observed();
        let without_proxy = self.spec.kubeadm.without_kube_proxy;
        let clear = async |client: kube::Client| {
            let maps = Api::<ConfigMap>::namespaced(client.clone(), "kube-system");
            // kubeadm keeps a Corefile that is not its own.
            let is_users = maps.get_opt("coredns").await?.is_some_and(|map| map.annotations().contains_key(COREFILE));
            if is_users && self.spec.corefile.is_none() {
                let emptied = json!({ "data": { "Corefile": "" }, "metadata": { "annotations": { COREFILE: null } } });
                maps.patch("coredns", &PatchParams::default(), &Patch::Merge(emptied)).await?;
            }
            if without_proxy {
                unless_missing(
                    Api::<DaemonSet>::namespaced(client, "kube-system")
                        .delete("kube-proxy", &DeleteParams::default())
                        .await,
                )?;
                unless_missing(maps.delete("kube-proxy", &DeleteParams::default()).await)?;
            }
            Ok(())
        };
        self.request(None, self.deadline, &clear).await?;

        // An imported cluster's add-ons may be its own, so they are only touched by a setting that is about them.
        let (kubeadm, is_ours) = (&self.spec.kubeadm, observed.inherited.is_none());
        let sets_proxy = kubeadm.kube_proxy_mode.is_some() || kubeadm.patches.contains_key(&Document::KubeProxy);
        let addons = [
            ("kube-proxy", !without_proxy && (is_ours || sets_proxy)),
            ("coredns", self.spec.has_coredns() && (is_ours || kubeadm.images.coredns_tag.is_some())),
        ];
        let addons: Vec<_> = addons.into_iter().filter_map(|(addon, wanted)| wanted.then_some(addon)).collect();
        let configuration = self.configuration(&member, observed.version_to_publish())?;
        self.run(&member, script!("publish"), &addons, &[configuration]).await?;

        if let Some(address) = observed.endpoint_address(&self.spec).map(|address| address.to_string()) {
            self.request(None, self.deadline, |client| roll::<DaemonSet>(client, "kube-proxy", ENDPOINT, &address))
                .await?;
        }
        Ok(())
    }

    /// The user's Corefile may lack `reload`, so CoreDNS is restarted.
    pub(super) async fn set_corefile(&self) -> Result<(), Error> {
        self.store_corefile().await?;
        let moment = jiff::Timestamp::now().to_string();
        self.request(None, self.deadline, |client| roll::<Deployment>(client, "coredns", COREFILE, &moment)).await
    }

    pub(super) async fn store_corefile(&self) -> Result<(), Error> {
        let Some(corefile) = &self.spec.corefile else { return Ok(()) };
        let store = async |client: kube::Client| {
            let old = Api::<ConfigMap>::namespaced(client.clone(), "kube-system").get_opt("coredns").await?;
            let old = old.and_then(|map| map.data?.remove("Corefile")).unwrap_or_default();
            let text = corefile::carry_over(&old, corefile);
            let annotations = json!({ COREFILE: corefile_digest(corefile) });
            let fields = json!({ "metadata": { "annotations": annotations }, "data": { "Corefile": text } });
            apply::<ConfigMap>(client, "slipway", "coredns", fields).await
        };
        self.request(None, self.deadline, &store).await
    }
}
