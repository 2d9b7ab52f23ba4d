//! A Service of the type LoadBalancer.

use serde_json::{Value, json};

use super::{Error, Labels, number, parsed, tracked};
use crate::{
    clients::kubernetes::{Key, Objects},
    json::{carry_over, compact, items, strings, text},
    owner::Mark,
    types::{Host, choice},
    wait::Look,
};

choice!(
    /// A transport protocol.
    Protocol { Tcp = "TCP", Udp = "UDP", Sctp = "SCTP" }
);
choice!(
    /// Whether traffic may be passed on to another node.
    TrafficPolicy { Cluster = "Cluster", Local = "Local" }
);

/// A load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadBalancer {
    /// The address of its Service.
    pub key: Key,
    /// The Service's labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// The labels of the pods behind it.
    pub selector: Labels,
    /// Its ports.
    pub ports: Vec<Port>,
    /// The controller that is to serve it, if not the default one.
    pub class: Option<String>,
    /// Whether traffic may be passed on to another node.
    pub traffic_policy: TrafficPolicy,
    /// The networks that may connect, if not all.
    pub source_ranges: Vec<String>,
}

/// A port of a load balancer.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    /// Its name, if not one made of its protocol and number.
    pub name: Option<String>,
    /// Its number.
    pub port: u16,
    /// The number or name of the pods' port, if not the same number.
    pub target: Option<String>,
    /// Its protocol.
    pub protocol: Protocol,
}

impl Port {
    /// The name that it has in the Service.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("{}-{}", self.protocol, self.port).to_lowercase())
    }

    fn document(&self) -> Value {
        let target = self.target.as_ref().map(|it| it.parse::<u16>().map_or_else(|_| json!(it), Value::from));
        let target = target.unwrap_or(self.port.into());
        json!({ "name": self.name(), "port": self.port, "targetPort": target, "protocol": self.protocol })
    }

    fn of(found: &Value) -> Option<Self> {
        let port: u16 = number(&found["port"])?;
        let target = parsed(&found["targetPort"]).or_else(|| found["targetPort"].as_u64().map(|it| it.to_string()));
        let target = target.filter(|target| *target != port.to_string());
        let unnamed = Self { name: None, port, target, protocol: parsed(&found["protocol"])? };
        Some(Self { name: parsed(&found["name"]).filter(|name| *name != unnamed.name()), ..unnamed })
    }
}

/// Whether a Service is of the type LoadBalancer.
pub fn is_balanced(found: &Value) -> bool {
    found["spec"]["type"] == "LoadBalancer"
}

/// The IP addresses and host names that a Service has been given.
pub fn addresses(found: &Value) -> Vec<Host> {
    let ingress = items(found, "/status/loadBalancer/ingress").iter();
    ingress.filter_map(|entry| parsed(&entry["ip"]).or_else(|| parsed(&entry["hostname"]))).collect()
}

impl LoadBalancer {
    /// What a Service says, without its labels and annotations.
    pub fn of(key: Key, found: &Value) -> Self {
        let spec = &found["spec"];
        Self {
            key,
            labels: Labels::new(),
            annotations: Labels::new(),
            selector: strings(&spec["selector"]),
            ports: items(spec, "/ports").iter().filter_map(Port::of).collect(),
            class: parsed(&spec["loadBalancerClass"]),
            traffic_policy: parsed(&spec["externalTrafficPolicy"]).unwrap_or(TrafficPolicy::Cluster),
            source_ranges: items(spec, "/loadBalancerSourceRanges").iter().filter_map(parsed).collect(),
        }
    }

    /// This load balancer, with whatever `found` has in its place.
    pub fn seen(&self, found: &Value) -> Self {
        let actual = Self::of(self.key.clone(), found);
        let as_written = |port: &Port| self.ports.iter().find(|ours| ours.document() == port.document()).cloned();
        Self {
            labels: tracked(&self.labels, &strings(&found["metadata"]["labels"])),
            annotations: tracked(&self.annotations, &strings(&found["metadata"]["annotations"])),
            ports: actual.ports.iter().map(|port| as_written(port).unwrap_or_else(|| port.clone())).collect(),
            // It cannot be edited, but a cloud's webhook fills it in.
            class: self.class.clone(),
            ..actual
        }
    }

    /// The Service.
    pub fn document(&self) -> Value {
        compact(json!({
            "metadata": { "labels": self.labels, "annotations": self.annotations },
            "spec": {
                "type": "LoadBalancer",
                "selector": self.selector,
                "ports": self.ports.iter().map(Port::document).collect::<Vec<_>>(),
                "loadBalancerClass": self.class,
                "externalTrafficPolicy": self.traffic_policy,
                "loadBalancerSourceRanges": self.source_ranges,
            },
        }))
    }

    /// Makes it, and gives the Service.
    pub async fn create(&self, objects: &Objects, mark: &Mark) -> Result<Value, Error> {
        tracing::info!("creating {}", self.key);
        Ok(objects.make(&self.key, self.document(), mark).await?)
    }

    /// Changes in `found` what differs from `prior`. A port keeps its node port, on which the balancer outside relies.
    pub fn revise(&self, found: &mut Value, prior: &Self) {
        let (mut before, after, old_ports) = (prior.document(), self.document(), items(found, "/spec/ports").to_vec());
        if !is_balanced(found) {
            // The server has dropped what only a load balancer has.
            before["spec"] = json!({ "selector": before["spec"]["selector"] });
        }
        carry_over(found, &before, &after);
        if before["spec"]["ports"] != after["spec"]["ports"] {
            let mut ports = items(&after, "/spec/ports").to_vec();
            for port in &mut ports {
                let old = old_ports.iter().find(|old| ["port", "protocol"].iter().all(|it| old[it] == port[it]));
                port["nodePort"] = old.map(|old| old["nodePort"].clone()).unwrap_or_default();
            }
            found["spec"]["ports"] = compact(ports.into());
        }
    }

    /// Waits until the Service has an address, and gives it.
    pub async fn await_address(&self, objects: &Objects) -> Result<Value, Error> {
        tracing::info!("waiting for an address of {}", self.key);
        let look = || async {
            let found = objects.get(&self.key).await?.ok_or_else(|| Error::vanished(&self.key))?;
            let has_one = !addresses(&found).is_empty();
            Ok::<_, Error>(if has_one { Look::Done(found) } else { Look::NotYet("it has none".into()) })
        };
        match objects.deadline().until(&format!("an address of {}", self.key), look).await {
            Err(error) if !error.is_refusal() => {
                let warnings = objects.for_evidence().warnings(&self.key).await;
                let said =
                    warnings.iter().map(|event| format!("\n{}: {}", text(event, "/reason"), text(event, "/message")));
                Err(Error::Failed(format!(
                    "{error}{}\nCheck that the cluster has a load balancer controller, such as MetalLB, with a free address.",
                    said.collect::<String>()
                )))
            }
            outcome => outcome,
        }
    }
}
