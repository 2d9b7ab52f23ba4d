//! Plays the controller that gives LoadBalancer Services their addresses. No traffic flows.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Controller, Next};

const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

type Rule = Box<dyn Fn(&Value) -> Option<String> + Send>;

/// Gives each LoadBalancer Service an address, and holds it with a finalizer as a cloud's controller does.
pub struct LoadBalancers {
    controller: Controller,
    rule: Arc<Mutex<Rule>>,
}

impl LoadBalancers {
    /// At first a Service's address is its cluster IP with `198.18` as the first two numbers.
    pub fn start(kubeconfig: &str) -> Result<Self> {
        let controller = Controller::new("load balancers", kubeconfig)?;
        let usual =
            |service: &Value| Some(format!("198.18.{}", service["spec"]["clusterIP"].as_str()?.splitn(3, '.').nth(2)?));
        let rule = Arc::<Mutex<Rule>>::new(Mutex::new(Box::new(usual)));
        let current = rule.clone();
        controller.watch("/api/v1/services", move |api, path, service| {
            let address = current.lock().unwrap()(&service);
            async move {
                let is_served =
                    service["spec"]["type"] == "LoadBalancer" && service["metadata"]["deletionTimestamp"].is_null();
                api.set_finalizer(&path, &service, FINALIZER, is_served).await?;
                if is_served {
                    let ingress = address.map(|address| match address.parse::<IpAddr>() {
                        Ok(_) => json!([{ "ip": address, "ipMode": "VIP" }]),
                        Err(_) => json!([{ "hostname": address }]),
                    });
                    api.set_status(&path, &service, json!({ "loadBalancer": { "ingress": ingress } })).await?;
                }
                Ok(Next::OnChange)
            }
        });
        Ok(Self { controller, rule })
    }

    /// Decides from now on which IP address or host name a Service has, if any.
    pub fn assign(&self, rule: impl Fn(&Value) -> Option<String> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
        self.controller.resync();
    }
}
