//! Has a cluster sign a certificate, so that its authority's key stays on its control planes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use rcgen::CertificateParams;
use serde_json::json;

use super::{Error, Issued, Key, Subject, key::armour, names};
use crate::{
    clients::kubernetes::{self, Kind, MANAGER, Objects, condition, uid_of},
    json::text,
    owner::{Mark, sha256},
    wait::Look,
};

/// On a request: a digest of its user and groups.
const SUBJECT: &str = "slipway/subject";

/// The least that a cluster issues a certificate or a token for.
pub const SHORTEST_VALIDITY: Duration = Duration::from_secs(600);

/// Asks the cluster for a certificate, approves that request, and removes it again. The cluster may shorten `lifetime`.
pub async fn issue_in_cluster(objects: &Objects, subject: &Subject, lifetime: Duration) -> Result<Issued, Error> {
    let key = Key::generate(subject.algorithm).await?;
    let draft = CertificateParams::new(subject.sans.clone())?.serialize_request(&*key.pair)?;
    let signed = names::put(draft.der(), &[(names::REQUESTER, &names::of(&subject.user, &subject.groups))], &key)?;
    let usages = ["client auth", "digital signature"].into_iter().chain(key.is_rsa().then_some("key encipherment"));
    let digest = &sha256(json!([subject.user, subject.groups]).to_string())[..32];
    let request = json!({ "metadata": { "labels": { SUBJECT: digest } }, "spec": {
        "request": BASE64_STANDARD.encode(armour("CERTIFICATE REQUEST", &signed)),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "expirationSeconds": i32::try_from(lifetime.as_secs()).unwrap_or(i32::MAX),
        "usages": usages.collect::<Vec<_>>(),
    } });

    // Not being allowed to list requests is no reason to make none.
    let selector = format!("{SUBJECT}={digest}");
    for abandoned in objects.list(&Kind::SIGNING_REQUEST, None, &selector).await.unwrap_or_default() {
        drop(
            objects.delete(&Kind::SIGNING_REQUEST.named(text(&abandoned, "/metadata/name")), uid_of(&abandoned)).await,
        );
    }
    loop {
        let mark = Mark::new(String::new());
        let name = Kind::SIGNING_REQUEST.named(format_args!("slipway-{}", mark.id));
        let made = objects.make(&name, request.clone(), &mark).await?;
        let certificate = approve(objects, &name).await;
        // If this fails, the next request for the same user clears it away, or the cluster does within a day.
        drop(objects.delete(&name, uid_of(&made)).await);
        // One that went missing was taken for abandoned by another certificate of the same user.
        if !matches!(certificate, Err(Error::Missing(_))) {
            return Ok(Issued { certificate: certificate?.parse()?, key });
        }
    }
}

async fn approve(objects: &Objects, name: &kubernetes::Key) -> Result<String, Error> {
    let look = || async {
        let mut request = objects.get(name).await?.ok_or_else(|| Error::Missing(name.clone().into()))?;
        if let Some(refusal) = condition(&request, "Denied").or(condition(&request, "Failed")) {
            let reason = refusal["message"].as_str().unwrap_or_default();
            return Err(Error::Failed(format!("The cluster refused to sign the certificate\n{reason}")));
        }
        if condition(&request, "Approved").is_none() {
            request["status"]["conditions"] = json!([{ "type": "Approved", "status": "True", "reason": "Slipway" }]);
            let path = format!("{}/approval?fieldManager={MANAGER}", name.path());
            match objects.request(Method::PUT, &path, Some(&request)).await {
                Err(error) if !error.is_conflict() && !error.is_not_found() => return Err(error.into()),
                _ => {}
            }
        }
        Ok(match request["status"]["certificate"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok()) {
            Some(pem) => Look::Done(String::from_utf8_lossy(&pem).into_owned()),
            None => Look::NotYet(UNSIGNED.into()),
        })
    };
    objects.deadline().until("the cluster to sign the certificate", look).await
}

const UNSIGNED: &str = "the request is approved, but not signed. Check that kube-controller-manager is running and \
    has the authority's key. Some hosted clusters sign no client certificates.";
