//! Takes a request to its handler, and dresses the answer as the service does.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    sso,
    world::{Answer, Refusal, Reply, World, refuse},
};
use crate::{Request, Response, respond};

const JSON: &str = "application/json";

pub type Query = BTreeMap<String, String>;

pub fn serve(world: &mut World, request: &Request) -> Result<Option<Response>> {
    let (method, path) = (request.method().as_str(), request.uri().path());
    if path == sso::PATH {
        return world.issue_token(request);
    }
    if path.starts_with("/api/assisted-images/") {
        let is_valid = world.image_behind(&format!("{}{path}", world.origin)).is_some();
        return if is_valid {
            respond(200, "application/octet-stream", "no ISO")
        } else {
            respond(401, "text/plain", "expired")
        };
    }
    let target = request.uri().path_and_query().and_then(|it| it.as_str().strip_prefix("/api/assisted-install/v2/"));
    let is_json = request.headers().get("content-type").is_some_and(|kind| kind == JSON);
    let reply = match (target, world.authenticate(request)) {
        (None, _) => outer_error(404, format!("path {path} was not found")),
        (_, Err(Refusal(status, reason))) => outer_error(status, reason),
        _ if !request.body().is_empty() && !is_json => outer_error(415, "unsupported media type".into()),
        (Some(target), Ok(())) => {
            answer(world, method, target, &serde_json::from_slice(request.body()).unwrap_or_default())?
        }
    };
    match reply {
        Reply::Json(status, body) => respond(status, JSON, body.to_string()),
        Reply::File(bytes) => respond(200, "application/octet-stream", bytes),
        Reply::Empty(status) => respond(status, JSON, ""),
    }
}

pub fn by_hand(world: &mut World, method: &str, target: &str, body: &Value) -> Result<(u16, Value)> {
    let (writes, malformed) = (world.writes.len(), world.malformed.len());
    let reply = answer(world, method, target, body)?;
    world.writes.truncate(writes);
    world.malformed.truncate(malformed);
    Ok(match reply {
        Reply::Json(status, body) => (status, body),
        Reply::File(bytes) => (200, String::from_utf8(bytes)?.into()),
        Reply::Empty(status) => (status, Value::Null),
    })
}

fn answer(world: &mut World, method: &str, target: &str, body: &Value) -> Result<Reply> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let query: Query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let parts: Vec<_> = path.split('/').collect();
    if method != "GET" {
        let general: Vec<_> = parts.iter().map(|part| if part.len() == 36 { "{}" } else { part }).collect();
        let mut fields: Vec<_> = body.as_object().into_iter().flat_map(|body| body.keys().cloned()).collect();
        fields.sort();
        world.writes.push(format!("{method} {} {}", general.join("/"), fields.join(",")).trim().to_owned());
    }
    if let Some(Err(error)) = world.contract.as_ref().map(|contract| contract.check_request(method, path, &query, body))
    {
        world.malformed.push(format!("{method} {target}: {error:#}"));
        return Ok(outer_error(400, format!("{error:#}")));
    }
    let reply = handle(world, method, &parts, &query, body).unwrap_or_else(|Refusal(status, reason)| {
        if reason.starts_with("json: ") || reason.starts_with("path ") {
            world.malformed.push(format!("{method} {target}: {reason}"));
            return outer_error(status, reason);
        }
        Reply::Json(
            status,
            json!({ "code": status.to_string(), "href": "", "id": status, "kind": "Error", "reason": reason }),
        )
    });
    if let Some(contract) = &world.contract {
        contract.check_reply(method, path, &reply).with_context(|| format!("its reply to {method} {target}"))?;
    }
    world.check().map(|()| reply)
}

/// The layers in front of the handlers have errors of another shape.
fn outer_error(status: u16, message: String) -> Reply {
    Reply::Json(status, json!({ "code": status, "message": message }))
}

fn handle(world: &mut World, method: &str, path: &[&str], query: &Query, body: &Value) -> Answer {
    let parameter = |name: &str| query.get(name).map_or("", String::as_str);
    match (method, path) {
        ("GET", ["openshift-versions"]) => Ok(super::checks::releases()),
        ("GET", ["events"]) => Ok(world.list_events(query)),
        ("GET", ["clusters"]) => Ok(world.list_clusters(query)),
        ("POST", ["clusters"]) => world.register_cluster(body),
        ("POST", ["clusters", "import"]) => world.import_cluster(body),
        (_, ["clusters", id, rest @ ..]) => {
            world.cluster(id)?;
            let manifest =
                (query.get("folder").map_or("manifests", String::as_str).into(), parameter("file_name").into());
            match (method, rest) {
                ("GET", []) => Ok(Reply::Json(200, world.cluster_reply(id, true))),
                ("PATCH", []) => world.update_cluster(id, body),
                ("DELETE", []) => world.delete_cluster(id),
                ("PATCH", ["install-config"]) => world.override_install_config(id, body),
                ("POST", ["actions", "install"]) => world.install(id),
                ("POST", ["actions", "cancel"]) => world.cancel(id),
                ("POST", ["actions", "allow-add-hosts"]) => world.allow_added_hosts(id),
                ("GET", ["manifests"]) => world.list_manifests(id),
                ("POST", ["manifests"]) => world.put_manifest(id, body),
                ("DELETE", ["manifests"]) => world.delete_manifest(id, &manifest),
                ("GET", ["manifests", "files"]) => world.manifest(id, &manifest),
                ("GET", ["credentials"]) => world.credentials(id),
                ("GET", ["downloads", kind @ ("credentials" | "files")]) => {
                    world.download(id, kind, parameter("file_name"))
                }
                _ => unserved(path),
            }
        }
        ("GET", ["infra-envs"]) => Ok(world.list_infra_envs(query)),
        ("POST", ["infra-envs"]) => world.register_infra_env(body),
        (_, ["infra-envs", id, rest @ ..]) => {
            let found = world.infra_env(id)?.clone();
            match (method, rest) {
                ("GET", []) => Ok(Reply::Json(200, found)),
                ("PATCH", []) => world.update_infra_env(id, body),
                ("DELETE", []) => world.delete_infra_env(id),
                ("GET", ["downloads", "image-url"]) => Ok(Reply::Json(200, world.sign(id)?)),
                ("GET", ["hosts"]) => Ok(Reply::Json(200, world.host_replies("infra_env_id", id))),
                ("PATCH", ["hosts", host]) => world.update_host(id, host, body),
                ("DELETE", ["hosts", host]) => world.delete_host(id, host),
                ("POST", ["hosts", host, "actions", "install"]) => world.install_host(id, host),
                _ => unserved(path),
            }
        }
        _ => unserved(path),
    }
}

fn unserved(path: &[&str]) -> Answer {
    refuse(404, format!("path /v2/{} was not found", path.join("/")))
}
