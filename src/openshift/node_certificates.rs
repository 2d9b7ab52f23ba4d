//! Approves the two certificates that the kubelet of an added worker asks for, and no others.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use x509_parser::{
    certification_request::X509CertificationRequest,
    extensions::{GeneralName, ParsedExtension},
    prelude::FromDer,
};

use super::{
    Error,
    hosts::{addresses_of, interfaces},
};
use crate::clients::{
    assisted::Host,
    kubernetes::{Kind, MANAGER, Objects, condition},
};

const CLIENT: &str = "kubernetes.io/kube-apiserver-client-kubelet";
const SERVING: &str = "kubernetes.io/kubelet-serving";
const BOOTSTRAPPER: &str = "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper";
/// A kubelet asks for its serving certificate within seconds of joining. Requests are cleared away after an hour, so
/// an older node that has none has had it.
const ASKS_WITHIN: SignedDuration = SignedDuration::from_mins(10);

/// Whether the node is ready and needs no certificate.
pub async fn is_settled(objects: &Objects, name: &str) -> Result<bool, Error> {
    Ok(obstacle(objects, name, &objects.list(&Kind::SIGNING_REQUEST, None, "").await?).await?.is_none())
}

/// Approves what the node has asked for. Gives what is still missing, or none once it is settled.
pub async fn admit(objects: &Objects, name: &str, host: &Host) -> Result<Option<String>, Error> {
    let addresses: Vec<_> = interfaces(host).flat_map(addresses_of).collect();
    let requests = objects.list(&Kind::SIGNING_REQUEST, None, "").await?;
    for request in requests.iter().filter(|request| is_pending(request) && is_rightful(request, name, &addresses)) {
        let key = Kind::SIGNING_REQUEST.named(request["metadata"]["name"].as_str().unwrap_or_default());
        tracing::info!("approving {key} of {name}");
        let mut approved = request.clone();
        approved["status"]["conditions"] = json!([{
            "type": "Approved", "status": "True", "reason": "Slipway", "message": format!("{name} is being added"),
        }]);
        match objects
            .request(Method::PUT, &format!("{}/approval?fieldManager={MANAGER}", key.path()), Some(&approved))
            .await
        {
            Err(error) if !error.is_conflict() && !error.is_not_found() => return Err(error.into()),
            _ => {}
        }
    }
    obstacle(objects, name, &requests).await
}

async fn obstacle(objects: &Objects, name: &str, requests: &[Value]) -> Result<Option<String>, Error> {
    let Some(node) = objects.get(&Kind::NODE.named(name)).await? else {
        return Ok(Some("it is not a node yet".into()));
    };
    let is_its =
        |request: &&Value| request["spec"]["signerName"] == SERVING && request["spec"]["username"] == user(name);
    let serving: Vec<_> = requests.iter().filter(is_its).collect();
    let joined_at = node["metadata"]["creationTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let has_had_it = serving.is_empty() && joined_at.is_some_and(|time| time + ASKS_WITHIN < Timestamp::now());
    if !has_had_it && !serving.iter().any(|request| condition(request, "Approved").is_some()) {
        return Ok(Some(match serving.first() {
            None => "its kubelet has not asked for a serving certificate yet".into(),
            Some(request) => format!(
                "the request {} is not approved. It has to name only this host and the addresses that it registered with",
                request["metadata"]["name"]
            ),
        }));
    }
    let ready = condition(&node, "Ready").unwrap_or(&Value::Null);
    Ok((ready["status"] != "True")
        .then(|| format!("its node is not ready. {}", ready["message"].as_str().unwrap_or(""))))
}

fn user(node: &str) -> String {
    format!("system:node:{node}")
}

fn is_pending(request: &Value) -> bool {
    request["status"]["conditions"].as_array().is_none_or(Vec::is_empty)
}

/// Whether the request comes from where this node's would, and asks for nothing beyond the node's own identity.
fn is_rightful(request: &Value, node: &str, addresses: &[IpAddr]) -> bool {
    let spec = &request["spec"];
    let pem = spec["request"].as_str().and_then(|text| pem::parse(BASE64_STANDARD.decode(text).ok()?).ok());
    let Some((_, asked)) = pem.as_ref().and_then(|pem| X509CertificationRequest::from_der(pem.contents()).ok()) else {
        return false;
    };
    let (subject, user) = (&asked.certification_request_info.subject, user(node));
    let is_node = subject.iter_common_name().map(|name| name.as_str().ok()).eq([Some(user.as_str())])
        && subject.iter_organization().map(|group| group.as_str().ok()).eq([Some("system:nodes")]);
    let mut names = asked.requested_extensions().into_iter().flatten().flat_map(|extension| match extension {
        ParsedExtension::SubjectAlternativeName(names) => &names.general_names[..],
        _ => &[],
    });
    let is_own = |name: &GeneralName| match name {
        GeneralName::DNSName(name) => *name == node,
        GeneralName::IPAddress(bytes) => addresses.iter().any(|address| match address {
            IpAddr::V4(address) => address.octets() == **bytes,
            IpAddr::V6(address) => address.octets() == **bytes,
        }),
        _ => false,
    };
    match spec["signerName"].as_str() {
        Some(CLIENT) => is_node && spec["username"] == BOOTSTRAPPER && names.next().is_none(),
        Some(SERVING) => is_node && spec["username"] == user && names.all(is_own),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};

    use super::*;

    fn is_approved(signer: &str, from: &str, [name, group]: [&str; 2], names: &[&str]) -> bool {
        let mut params = CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params.distinguished_name.push(DnType::OrganizationName, group);
        let pem = params.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap();
        let spec = json!({ "signerName": signer, "username": from, "request": BASE64_STANDARD.encode(pem) });
        is_rightful(&json!({ "spec": spec }), "w1", &["10.0.0.20".parse().unwrap()])
    }

    #[test]
    fn only_the_workers_own_requests_are_approved() {
        let own = ["system:node:w1", "system:nodes"];
        assert!(is_approved(CLIENT, BOOTSTRAPPER, own, &[]));
        assert!(is_approved(SERVING, own[0], own, &["w1", "10.0.0.20"]));

        assert!(!is_approved(CLIENT, "alice", own, &[]));
        assert!(!is_approved(CLIENT, BOOTSTRAPPER, ["system:node:w2", own[1]], &[]));
        assert!(!is_approved(CLIENT, BOOTSTRAPPER, [own[0], "system:masters"], &[]));
        assert!(!is_approved("kubernetes.io/kube-apiserver-client", BOOTSTRAPPER, own, &[]));
        assert!(!is_approved(SERVING, own[0], own, &["w1", "10.0.0.100"]));
        assert!(!is_approved(SERVING, own[0], own, &["kubernetes.default"]));
    }
}
