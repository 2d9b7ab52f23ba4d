//! The controller of VirtualMachines, which also plays their instances.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Trouble, beside, controlled_by, items, name, random_mac};
use crate::{Api, Next};

const FINALIZER: &str = "kubevirt.io/virtualMachineControllerFinalize";
/// On an instance, the parts of its VM that count at a start.
const STARTED_WITH: &str = "stand-in/started-with";

pub fn instance_path(vm: &Value) -> String {
    format!("{}/{}", beside(vm, "/apis/kubevirt.io/v1", "virtualmachineinstances"), name(vm))
}

pub fn strategy(vm: &Value) -> &str {
    vm["spec"]["runStrategy"].as_str().unwrap_or(if vm["spec"]["running"] == true { "Always" } else { "Halted" })
}

fn at_start(vm: &Value) -> String {
    json!([vm["spec"]["template"]["spec"], vm["spec"]["instancetype"], vm["spec"]["preference"]]).to_string()
}

pub async fn reconcile(api: Api, path: String, vm: Value, trouble: Trouble) -> Result<Next> {
    let (instance, is_dying) = (api.get(&instance_path(&vm)).await?, !vm["metadata"]["deletionTimestamp"].is_null());
    let requests = items(&vm, "/status/stateChangeRequests");
    if let Some(instance) = &instance {
        let is_asked_to_stop = requests.iter().any(|request| request["uid"] == instance["metadata"]["uid"]);
        if is_dying || is_asked_to_stop || strategy(&vm) == "Halted" {
            if !trouble.has_stubborn_guests {
                api.delete(&instance_path(&vm)).await?;
            }
            let word = if is_dying { "Terminating" } else { "Stopping" };
            api.set_status(&path, &vm, json!({ "printableStatus": word })).await?;
            return Ok(Next::Soon);
        }
    }
    api.set_finalizer(&path, &vm, FINALIZER, !is_dying).await?;
    if is_dying || !items(&vm, "/metadata/finalizers").contains(&json!(FINALIZER)) {
        return Ok(Next::OnChange);
    }

    let mut obstacle = provide_volumes(&api, &vm).await?;
    let should_run = match strategy(&vm) {
        "Halted" => false,
        "Manual" => !requests.is_empty(),
        _ => true,
    };
    let mut instance = instance;
    if instance.is_none() && should_run && obstacle.is_none() {
        obstacle = find_obstacle(&api, &vm, &trouble).await?;
        if obstacle.is_none() {
            instance =
                Some(api.create(&beside(&vm, "/apis/kubevirt.io/v1", "virtualmachineinstances"), &boot(&vm)).await?);
        }
    }
    if let Some(instance) = instance
        .as_ref()
        .filter(|it| !trouble.has_silent_guests && it["status"]["interfaces"][0]["ipAddress"].is_null())
    {
        let mut interfaces = items(instance, "/status/interfaces").to_vec();
        if let Some(first) = interfaces.first_mut() {
            first["ipAddress"] = json!(format!("10.128.{}.{}", fastrand::u8(..), fastrand::u8(2..255)));
            api.patch(&instance_path(&vm), &json!({ "status": { "interfaces": interfaces } })).await?;
        }
    }

    let obstacle = obstacle.filter(|_| instance.is_none());
    let (word, reason) =
        obstacle.clone().unwrap_or((if instance.is_some() { "Running" } else { "Stopped" }, String::new()));
    let mut conditions = vec![
        json!({ "type": "Ready", "status": if instance.is_some() { "True" } else { "False" }, "message": reason }),
    ];
    if instance.as_ref().is_some_and(|it| it["metadata"]["annotations"][STARTED_WITH] != at_start(&vm)) {
        conditions.push(json!({ "type": "RestartRequired", "status": "True" }));
    }
    let runs = instance.is_some().then_some(true);
    let status = json!({
        "printableStatus": word, "created": runs, "ready": runs, "conditions": conditions, "runStrategy": strategy(&vm),
        "desiredGeneration": vm["metadata"]["generation"], "stateChangeRequests": obstacle.as_ref().and(Some(requests)),
    });
    api.set_status(&path, &vm, status).await?;
    Ok(if obstacle.is_some() { Next::Soon } else { Next::OnChange })
}

/// The printable status of a VM that cannot start, and why.
type Obstacle = Option<(&'static str, String)>;

/// Makes the DataVolumes that are missing, and adopts those that nobody controls.
async fn provide_volumes(api: &Api, vm: &Value) -> Result<Obstacle> {
    let (collection, mut obstacle) = (beside(vm, "/apis/cdi.kubevirt.io/v1beta1", "datavolumes"), None);
    for template in items(vm, "/spec/dataVolumeTemplates") {
        let (path, owners) = (format!("{collection}/{}", name(template)), controlled_by(vm));
        let found = api.get(&path).await?;
        // The VM in hand may be stale, and a real controller asks again before it makes or adopts anything.
        let is_unowned = found.as_ref().is_none_or(|it| items(it, "/metadata/ownerReferences").is_empty());
        if is_unowned && !is_current(api, vm).await? {
            return Ok(Some(("Provisioning", String::new())));
        }
        let volume = match found {
            Some(_) if is_unowned => api.patch(&path, &json!({ "metadata": { "ownerReferences": owners } })).await?,
            Some(volume) => volume,
            None => {
                let metadata = json!({ "name": name(template), "ownerReferences": owners });
                let volume = json!({ "apiVersion": "cdi.kubevirt.io/v1beta1", "kind": "DataVolume", "metadata": metadata, "spec": template["spec"] });
                api.create(&collection, &volume).await?
            }
        };
        if volume["status"]["phase"] != "Succeeded" {
            let has_failed = volume["status"]["conditions"][0]["reason"] == "Error";
            let word = if has_failed { "DataVolumeError" } else { "Provisioning" };
            obstacle = Some((word, "Not all of the VMI's DVs are ready".into()));
        }
    }
    Ok(obstacle)
}

async fn is_current(api: &Api, vm: &Value) -> Result<bool> {
    let now = api.get(&format!("{}/{}", beside(vm, "/apis/kubevirt.io/v1", "virtualmachines"), name(vm))).await?;
    Ok(now.is_some_and(|now| now["metadata"]["resourceVersion"] == vm["metadata"]["resourceVersion"]))
}

async fn find_obstacle(api: &Api, vm: &Value, trouble: &Trouble) -> Result<Obstacle> {
    if !is_current(api, vm).await? {
        return Ok(Some(("Starting", String::new())));
    }
    for volume in items(vm, "/spec/template/spec/volumes") {
        let needs = [
            ("/persistentVolumeClaim/claimName", "persistentvolumeclaims", "ErrorPvcNotFound"),
            ("/cloudInitNoCloud/secretRef/name", "secrets", "Starting"),
            ("/cloudInitNoCloud/networkDataSecretRef/name", "secrets", "Starting"),
        ];
        for (pointer, plural, word) in needs {
            let Some(needed) = volume.pointer(pointer).and_then(Value::as_str) else { continue };
            if api.get(&format!("{}/{needed}", beside(vm, "/api/v1", plural))).await?.is_none() {
                return Ok(Some((word, format!("{plural} {needed:?} not found"))));
            }
        }
    }
    for network in
        items(vm, "/spec/template/spec/networks").iter().filter_map(|it| it["multus"]["networkName"].as_str())
    {
        let own = vm["metadata"]["namespace"].as_str().unwrap_or_default();
        let (namespace, name) = network.split_once('/').unwrap_or((own, network));
        if api
            .get(&format!("/apis/k8s.cni.cncf.io/v1/namespaces/{namespace}/network-attachment-definitions/{name}"))
            .await?
            .is_none()
        {
            return Ok(Some(("Starting", format!("failed to locate network attachment definition {network}"))));
        }
    }
    Ok(trouble.is_full.then(|| ("ErrorUnschedulable", "0/3 nodes are available: 3 Insufficient memory.".into())))
}

fn boot(vm: &Value) -> Value {
    let template = &vm["spec"]["template"];
    let interface = |it: &Value| json!({ "name": it["name"], "mac": it["macAddress"].as_str().map_or_else(random_mac, Into::into) });
    let interfaces: Vec<_> = items(template, "/spec/domain/devices/interfaces").iter().map(interface).collect();
    json!({
        "apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance",
        "metadata": {
            "name": name(vm), "ownerReferences": controlled_by(vm), "labels": template["metadata"]["labels"],
            "annotations": { STARTED_WITH: at_start(vm) },
        },
        "spec": template["spec"],
        "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }], "interfaces": interfaces },
    })
}
