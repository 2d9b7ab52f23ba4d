//! What a federation installs on its host, as one add-on.

use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};

use super::{Error, Federation, LABEL, karmada::Release, zone};
use crate::{
    addon::{Addon, Check, Selector, Test, Which},
    clients::kubernetes::{Key, Kind, Objects},
    corefile::MOST_SERVERS,
    json::{compact, items, text},
    owner::sha256,
    types::{DnsLabel, choice},
};

const DEFINITION: &str = "clusterprofiles.multicluster.x-k8s.io";
const SERVER: &str = "dns";
/// It needs no privilege, unlike 53.
const PORT: u16 = 1053;
/// How many nodes' addresses are handed out. A name server that is down costs a query seconds, so more do not help.
const NODES: usize = 3;

/// The name server of a federation.
#[derive(Clone, Debug)]
pub struct DnsServer {
    /// The image of CoreDNS.
    pub image: String,
    /// How many pods run it.
    pub replicas: u16,
    /// How members reach it.
    pub exposure: Exposure,
    /// Its port on the nodes, if not any.
    pub node_port: Option<u16>,
    /// Whether the user has said at which addresses it is reached.
    pub has_addresses: bool,
    /// The annotations of its Service.
    pub annotations: Value,
}

choice!(
    /// The type of a Service that other clusters reach.
    Exposure { NodePort = "NodePort", LoadBalancer = "LoadBalancer" }
);

impl Federation {
    /// The name of the add-on of the federation with this name.
    pub fn addon_name(name: &DnsLabel) -> String {
        format!("federation.{name}")
    }

    /// All that it installs.
    pub async fn addon(
        &self,
        host: &Objects,
        dns: &DnsServer,
        karmada: Option<&Release>,
        wait: bool,
    ) -> Result<Addon, Error> {
        let mut addon = Addon::in_namespace(karmada.map_or(self.namespace.as_str(), |_| Release::NAMESPACE));
        (addon.objects, addon.chart, addon.wait) = (self.manifests(dns), karmada.map(Release::chart), wait);
        let found = host.metadata_only().get(&Kind::DEFINITION.named(DEFINITION)).await?;
        if found.is_none_or(|found| found["metadata"]["annotations"]["slipway/addon"] == Self::addon_name(&self.name)) {
            addon.objects.push(definition());
        }
        // Somebody may apply upstream's definition over ours, and must not lose it again.
        addon.unwatched = vec![Selector::named("CustomResourceDefinition", DEFINITION)];
        addon.checks.extend((dns.exposure == Exposure::LoadBalancer && !dns.has_addresses).then(|| Check {
            api_version: "v1".into(),
            kind: "Service".into(),
            namespace: Some(self.namespace.to_string()),
            which: Which::Named(SERVER.into()),
            test: Test::Field("/status/loadBalancer/ingress/0/ip".into(), None),
        }));
        Ok(addon)
    }

    /// What is wrong on the host that the add-on does not see.
    pub async fn drift(&self, host: &Objects) -> Result<Vec<String>, Error> {
        let key = Kind::DEFINITION.named(DEFINITION);
        let definition = host.metadata_only().get(&key).await?.is_none().then(|| format!("{key} is missing"));
        Ok(definition.into_iter().chain(self.zone_drift(host).await?).collect())
    }

    /// Where members reach the name server. `addresses` stand in for those of the nodes or the load balancer.
    pub async fn dns_servers(&self, host: &Objects, addresses: &[IpAddr]) -> Result<Vec<SocketAddr>, Error> {
        entrances(host, &Kind::SERVICE.at(&self.namespace, SERVER), addresses).await
    }

    fn manifests(&self, dns: &DnsServer) -> Vec<Value> {
        let corefile = format!(
            "{}:{PORT} {{\n    errors\n    health :8080\n    file zone/{} {{\n        reload 5s\n    }}\n    loadbalance\n}}\n",
            self.zone,
            zone::FILE
        );
        let (labels, pods) =
            (json!({ LABEL: self.name }), json!({ LABEL: self.name, "app.kubernetes.io/name": "coredns" }));
        let object = |kind: Kind, name: &str, mut object: Value| {
            (object["apiVersion"], object["kind"]) = (json!(kind.api_version), json!(kind.name));
            let metadata = &mut object["metadata"];
            (metadata["name"], metadata["namespace"], metadata["labels"]) =
                (json!(name), json!(self.namespace), labels.clone());
            compact(object)
        };
        let container = json!({
            "name": "coredns",
            "image": dns.image,
            "args": ["-conf", "config/Corefile"],
            "workingDir": "/etc/coredns",
            "volumeMounts": (["config", "zone"].map(|name| json!({ "name": name, "mountPath": format!("/etc/coredns/{name}"), "readOnly": true }))),
            "readinessProbe": { "httpGet": { "path": "/health", "port": 8080 }, "periodSeconds": 3 },
            "resources": { "requests": { "cpu": "10m", "memory": "32Mi" }, "limits": { "memory": "170Mi" } },
            // Upstream's program carries this capability as a file attribute, and cannot start without it.
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": { "add": ["NET_BIND_SERVICE"], "drop": ["ALL"] },
            },
        });
        let spread = json!({
            "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": { "matchLabels": pods },
        });
        let deployment = json!({ "spec": { "replicas": dns.replicas, "selector": { "matchLabels": pods }, "template": {
            "metadata": { "labels": pods, "annotations": { "slipway/config": sha256(&corefile) } },
            "spec": {
                "automountServiceAccountToken": false,
                "securityContext": { "runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": { "type": "RuntimeDefault" } },
                "tolerations": [{ "key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule" }],
                "topologySpreadConstraints": [spread],
                "containers": [container],
                "volumes": [
                    { "name": "config", "configMap": { "name": SERVER } },
                    { "name": "zone", "configMap": { "name": zone::MAP } },
                ],
            },
        } } });
        let ports = ["UDP", "TCP"].map(|protocol| {
            let name = protocol.to_lowercase();
            compact(json!({ "name": name, "protocol": protocol, "port": 53, "targetPort": PORT, "nodePort": dns.node_port }))
        });
        let service = json!({
            "metadata": { "annotations": dns.annotations },
            "spec": { "type": dns.exposure, "selector": pods, "ports": ports },
        });
        let set = json!({ LABEL: self.name, "multicluster.x-k8s.io/clusterset": self.name });
        vec![
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": self.namespace, "labels": set } }),
            object(Kind::CONFIG_MAP, SERVER, json!({ "data": { "Corefile": corefile } })),
            // The records are not in the manifest, so applying it never takes them away.
            object(Kind::CONFIG_MAP, zone::MAP, json!({ "data": { zone::ORIGIN: self.zone } })),
            object(Kind::DEPLOYMENT, SERVER, deployment),
            object(Kind::SERVICE, SERVER, service),
        ]
    }
}

/// Enough of ClusterProfile to hold what upstream's holds, for a cluster that has no definition.
fn definition() -> Value {
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let column = |name: &str, path: &str| json!({ "name": name, "type": "string", "jsonPath": path });
    json!({
        "apiVersion": Kind::DEFINITION.api_version,
        "kind": Kind::DEFINITION.name,
        "metadata": { "name": DEFINITION },
        "spec": {
            "group": "multicluster.x-k8s.io",
            "names": { "kind": "ClusterProfile", "plural": "clusterprofiles", "singular": "clusterprofile" },
            "scope": "Namespaced",
            "versions": [{
                "name": "v1alpha1", "served": true, "storage": true,
                "subresources": { "status": {} },
                "schema": { "openAPIV3Schema": { "type": "object", "properties": { "spec": open, "status": open } } },
                "additionalPrinterColumns": [
                    column("Region", r".metadata.labels.topology\.kubernetes\.io/region"),
                    column("Zone", r".metadata.labels.topology\.kubernetes\.io/zone"),
                    column("Version", ".status.version.kubernetes"),
                ],
            }],
        },
    })
}

/// Where the first port of a Service is reached from outside its cluster.
pub(super) async fn entrances(host: &Objects, service: &Key, given: &[IpAddr]) -> Result<Vec<SocketAddr>, Error> {
    let service = host.get(service).await?.unwrap_or_default();
    let is_balanced = service["spec"]["type"] == "LoadBalancer";
    let port = service["spec"]["ports"][0][if is_balanced { "port" } else { "nodePort" }].as_u64();
    let Some(port) = port.and_then(|port| u16::try_from(port).ok()) else { return Ok(Vec::new()) };
    let addresses: Vec<IpAddr> = if !given.is_empty() {
        given.to_vec()
    } else if is_balanced {
        items(&service, "/status/loadBalancer/ingress").iter().filter_map(|it| text(it, "/ip").parse().ok()).collect()
    } else {
        // The oldest control planes are the nodes that change least, and every change rewrites the members' Corefiles.
        let mut nodes = host.list(&Kind::NODE, None, "").await?;
        nodes.sort_by_cached_key(|node| {
            let is_worker = node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"].is_null();
            (is_worker, text(node, "/metadata/creationTimestamp").to_owned())
        });
        let address = |node: &Value| {
            let internal = items(node, "/status/addresses").iter().find(|it| it["type"] == "InternalIP")?;
            text(internal, "/address").parse().ok()
        };
        nodes.iter().filter_map(address).take(NODES).collect()
    };
    Ok(addresses.into_iter().take(MOST_SERVERS).map(|address| SocketAddr::new(address, port)).collect())
}
