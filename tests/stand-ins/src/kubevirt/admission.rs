//! What KubeVirt's webhooks and kubemacpool fill in, respell and refuse.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use slipway_lab::{ApiServer, wait_until};

use super::{items, name, random_mac};
use crate::{Response, Server, respond};

pub fn registration(server: &Server) -> Vec<Value> {
    let rule = json!({
        "apiGroups": ["kubevirt.io"], "apiVersions": ["v1"], "resources": ["virtualmachines"], "operations": ["CREATE", "UPDATE"],
    });
    let authority = server.ca_pem.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
    vec![json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": { "name": "kubevirt-stand-in" },
        "webhooks": [{
            "name": "virtualmachines.kubevirt.io", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule],
            "clientConfig": { "url": format!("{}/admit", server.url()), "caBundle": authority },
        }],
    })]
}

/// The API server takes a moment to heed a new webhook, and to pass requests on to a new API.
pub fn await_registration(api: &ApiServer) -> Result<()> {
    let spec = json!({ "template": {} });
    let vm = json!({ "apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "metadata": { "name": "probe" }, "spec": spec });
    wait_until("KubeVirt's webhook and API", Duration::from_secs(30), || {
        let answer = format!("{:?}", api.try_apply(&vm.to_string()));
        ensure!(answer.contains("denied the request"), "{answer}");
        api.kubectl(&["get", "--raw=/apis/subresources.kubevirt.io/v1"]).map(drop)
    })
}

pub fn review(body: &[u8]) -> Result<Option<Response>> {
    let mut review: Value = serde_json::from_slice(body)?;
    let request = review["request"].take();
    let mut vm = request["object"].clone();
    mutate(&mut vm, request["operation"] == "CREATE");
    review["response"] = match validate(&vm, &request["oldObject"]) {
        Ok(()) => {
            let patch = BASE64_STANDARD.encode(serde_json::to_vec(&json_patch::diff(&request["object"], &vm))?);
            json!({ "uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch })
        }
        Err(reason) => {
            json!({ "uid": request["uid"], "allowed": false, "status": { "code": 422, "message": reason.to_string() } })
        }
    };
    respond(200, "application/json", review.to_string())
}

fn fill(field: &mut Value, value: Value) {
    if field.is_null() {
        *field = value;
    }
}

fn mutate(vm: &mut Value, is_new: bool) {
    vm["metadata"]["annotations"]["kubevirt.io/latest-observed-api-version"] = json!("v1");
    respell(&mut vm["spec"]);
    let spec = &mut vm["spec"]["template"]["spec"];
    fill(&mut spec["architecture"], json!("amd64"));
    let domain = &mut spec["domain"];
    fill(&mut domain["machine"]["type"], json!("q35"));
    fill(&mut domain["resources"], json!({}));
    if is_new {
        for identity in ["uuid", "serial"] {
            let groups = [8, 4, 4, 4, 12].map(|digits| (0..digits).map(|_| fastrand::digit(16)).collect::<String>());
            fill(&mut domain["firmware"][identity], json!(groups.join("-")));
        }
    }
    let interfaces = domain.pointer_mut("/devices/interfaces").and_then(Value::as_array_mut);
    interfaces.into_iter().flatten().for_each(|interface| fill(&mut interface["macAddress"], json!(random_mac())));
}

/// Gives amounts in mebibytes or thousandths their shortest spelling, as Go's quantities do.
fn respell(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(respell),
        Value::Array(items) => items.iter_mut().for_each(respell),
        Value::String(text) => {
            for (small, large, factor) in [("Mi", "Gi", 1024), ("m", "", 1000)] {
                let amount = text.strip_suffix(small).and_then(|number| number.parse::<u64>().ok());
                if let Some(amount) = amount.filter(|amount| amount % factor == 0) {
                    *text = format!("{}{large}", amount / factor);
                }
            }
        }
        _ => {}
    }
}

fn count(object: &Value, members: &[&str]) -> usize {
    members.iter().filter(|member| !object[member].is_null()).count()
}

fn validate(vm: &Value, old: &Value) -> Result<()> {
    let (spec, instance) = (&vm["spec"], &vm["spec"]["template"]["spec"]);
    let domain = &instance["domain"];
    ensure!(count(spec, &["running", "runStrategy"]) == 1, "exactly one of running and runStrategy must be set");
    let has_memory = !domain["memory"]["guest"].is_null() || !domain["resources"]["requests"]["memory"].is_null();
    if spec["instancetype"].is_null() {
        ensure!(has_memory, "no memory is requested");
    } else {
        ensure!(
            !has_memory && domain["cpu"]["cores"].is_null(),
            "the VM's cpu or memory conflicts with its instance type"
        );
        let [new, was] = [vm, old].map(|vm| &vm["spec"]["instancetype"]);
        let is_stale =
            new["name"] != was["name"] && !new["revisionName"].is_null() && new["revisionName"] == was["revisionName"];
        ensure!(!is_stale, "the instance type was changed without its revisionName");
    }
    let efi = &domain["firmware"]["bootloader"]["efi"];
    ensure!(count(&domain["firmware"]["bootloader"], &["bios", "efi"]) < 2, "there are two bootloaders");
    ensure!(
        efi.is_null() || efi["secureBoot"] == false || !domain["features"]["smm"].is_null(),
        "secure boot needs SMM"
    );

    let (disks, interfaces) = (items(domain, "/devices/disks"), items(domain, "/devices/interfaces"));
    let names = |list: &[Value]| list.iter().map(|it| it["name"].to_string()).collect::<BTreeSet<_>>();
    let (volumes, networks) = (items(instance, "/volumes"), items(instance, "/networks"));
    ensure!(names(disks) == names(volumes) && names(disks).len() == volumes.len(), "disks and volumes do not pair up");
    ensure!(names(interfaces) == names(networks), "interfaces and networks do not pair up");
    let orders: Vec<_> = disks.iter().chain(interfaces).filter_map(|it| it["bootOrder"].as_u64()).chain([0]).collect();
    ensure!(orders.iter().collect::<BTreeSet<_>>().len() == orders.len(), "a boot order is 0 or is used twice");
    for disk in disks {
        ensure!(count(disk, &["disk", "cdrom", "lun"]) < 2 && disk["cdrom"]["bus"] != "virtio", "{disk} is no device");
    }
    for interface in interfaces {
        ensure!(count(interface, &["masquerade", "bridge", "sriov", "binding"]) == 1, "{interface} needs one binding");
    }
    ensure!(networks.iter().all(|network| count(network, &["pod", "multus"]) == 1), "a network needs one source");
    for volume in volumes {
        ensure!(volume.as_object().is_some_and(|it| it.len() == 2), "the volume {} needs one source", volume["name"]);
        let seed = &volume["cloudInitNoCloud"];
        ensure!(count(seed, &["userData", "userDataBase64", "secretRef"]) < 2, "there are two sources of user data");
        ensure!(count(seed, &["networkData", "networkDataBase64", "networkDataSecretRef"]) < 2, "and of network data");
        let fits = |member: &&str| seed[member].as_str().is_none_or(|text| text.len() <= 2048);
        ensure!(["userData", "networkData"].iter().all(fits), "cloud-init data exceeds the limit of 2048 bytes");
    }
    for template in items(spec, "/dataVolumeTemplates") {
        ensure!(volumes.iter().any(|it| it["dataVolume"]["name"] == name(template)), "{} is not used", name(template));
        let spec = &template["spec"];
        let sources = spec["source"].as_object().map_or(0, |source| source.len()) + count(spec, &["sourceRef"]);
        ensure!(
            count(spec, &["storage", "pvc"]) == 1 && sources == 1,
            "{} needs one storage and one source",
            name(template)
        );
    }
    Ok(())
}
