//! The aggregated API through which a VM is restarted.

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::machines::{instance_path, strategy};
use crate::{Api, Request, Response, Server, respond};

const ROOT: &str = "/apis/subresources.kubevirt.io/v1";

pub fn registration(server: &Server) -> Vec<Value> {
    let metadata = json!({ "namespace": "kube-system", "name": "virt-api" });
    let service = json!({ "namespace": "kube-system", "name": "virt-api", "port": server.port });
    vec![
        json!({ "apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": { "type": "ExternalName", "externalName": "localhost" } }),
        json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": { "name": "v1.subresources.kubevirt.io" },
            "spec": {
                "group": "subresources.kubevirt.io", "version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 15,
                "service": service, "insecureSkipTLSVerify": true,
            },
        }),
    ]
}

fn refuse(code: u16, message: &str) -> Result<Option<Response>> {
    let status = json!({ "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message });
    respond(code, "application/json", status.to_string())
}

pub async fn answer(api: &Api, request: &Request) -> Result<Option<Response>> {
    let vm_path = match request.uri().path().strip_prefix(ROOT).map(|rest| (rest, rest.strip_suffix("/restart"))) {
        Some(("", _)) => {
            let restart = json!({ "name": "virtualmachines/restart", "singularName": "", "namespaced": true, "kind": "", "verbs": [] });
            let list = json!({ "kind": "APIResourceList", "apiVersion": "v1", "groupVersion": &ROOT[6..], "resources": [restart] });
            return respond(200, "application/json", list.to_string());
        }
        Some((_, Some(vm))) if request.method() == Method::PUT => format!("/apis/kubevirt.io/v1{vm}"),
        _ => return refuse(404, "there is no such path"),
    };
    let Some(vm) = api.get(&vm_path).await? else { return refuse(404, "there is no such VM") };
    match api.get(&instance_path(&vm)).await? {
        _ if ["Halted", "Once"].contains(&strategy(&vm)) => refuse(409, "the run strategy does not support a restart"),
        _ if !vm["status"]["stateChangeRequests"][0].is_null() => refuse(409, "a stop or start is already under way"),
        None => refuse(409, "the VM is not running"),
        Some(instance) => {
            let requests = json!([{ "action": "Stop", "uid": instance["metadata"]["uid"] }, { "action": "Start" }]);
            api.patch(&format!("{vm_path}/status"), &json!({ "status": { "stateChangeRequests": requests } })).await?;
            respond(202, "application/json", "")
        }
    }
}
