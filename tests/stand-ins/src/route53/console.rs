//! Route 53 by hand: a client for moto or the stand-in that shares no code with the provider's.

use anyhow::{Result, ensure};
use reqwest::{Client, Method};
use roxmltree::Document;
use slipway_lab::Workspace;

use super::{
    NAMESPACE,
    zone::{Set, child},
};
use crate::Background;

/// Makes zones, and reads and changes their records.
pub struct Console {
    url: String,
    client: Client,
    background: Background,
}

impl Console {
    pub(super) const KEY: &str = "CONSOLE";

    /// For the service at `url`.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self {
            url: url.to_owned(),
            client: Client::builder().no_proxy().build()?,
            background: Background::new("a console")?,
        })
    }

    /// Points a workspace at the same service, with credentials that open nothing else.
    pub fn configure(&self, workspace: &mut Workspace) {
        workspace
            .env("AWS_ENDPOINT_URL", &self.url)
            .env("AWS_ACCESS_KEY_ID", "lab")
            .env("AWS_SECRET_ACCESS_KEY", "lab");
    }

    /// Makes a zone, and gives its id.
    pub fn create_zone(&self, name: &str, is_private: bool) -> Result<String> {
        let vpc = "<VPC><VPCRegion>us-east-1</VPCRegion><VPCId>vpc-1</VPCId></VPC>\
            <HostedZoneConfig><Comment>lab</Comment><PrivateZone>true</PrivateZone></HostedZoneConfig>";
        let body = format!(
            "<Name>{name}</Name><CallerReference>{}</CallerReference>{}",
            fastrand::u64(..),
            if is_private { vpc } else { "" }
        );
        let answer = self.send(
            Method::POST,
            "hostedzone",
            &format!("<CreateHostedZoneRequest xmlns=\"{NAMESPACE}\">{body}</CreateHostedZoneRequest>"),
        )?;
        Ok(child(Document::parse(&answer)?.root(), "Id").trim_start_matches("/hostedzone/").to_owned())
    }

    /// Does `UPSERT` or `DELETE` with a record in the form that [`records`](Self::records) gives.
    pub fn change(&self, zone: &str, action: &str, record: &str) -> Result<()> {
        let words: Vec<_> = record.splitn(4, ' ').map(str::to_owned).collect();
        let [name, kind, ttl, values] =
            <[String; 4]>::try_from(words).map_err(|_| anyhow::anyhow!("{record:?} is no record"))?;
        let set = Set { name, kind, ttl, values: values.split(',').map(str::to_owned).collect() }.xml();
        let batch =
            format!("<ChangeBatch><Changes><Change><Action>{action}</Action>{set}</Change></Changes></ChangeBatch>");
        let body =
            format!("<ChangeResourceRecordSetsRequest xmlns=\"{NAMESPACE}\">{batch}</ChangeResourceRecordSetsRequest>");
        self.send(Method::POST, &format!("hostedzone/{zone}/rrset/"), &body).map(drop)
    }

    /// All records but a zone's own NS and SOA, sorted, each as `name TYPE ttl value,value`.
    pub fn records(&self, zone: &str) -> Result<Vec<String>> {
        let (mut lines, mut start) = (Vec::new(), String::new());
        loop {
            let answer = self.send(Method::GET, &format!("hostedzone/{zone}/rrset{start}"), "")?;
            let page = Document::parse(&answer)?;
            let sets = page.descendants().filter(|node| node.has_tag_name("ResourceRecordSet")).map(Set::of);
            for Set { name, kind, ttl, values } in sets.filter(|set| !["NS", "SOA"].contains(&set.kind.as_str())) {
                lines.push(format!(
                    "{} {kind} {ttl} {}",
                    name.trim_end_matches('.').replace("\\052", "*"),
                    values.join(",")
                ));
            }
            if child(page.root(), "IsTruncated") != "true" {
                lines.sort();
                return Ok(lines);
            }
            let name = child(page.root(), "NextRecordName").replace('\\', "%5C");
            start = format!("?name={name}&type={}", child(page.root(), "NextRecordType"));
        }
    }

    fn send(&self, method: Method, path: &str, body: &str) -> Result<String> {
        let signature =
            format!("AWS4-HMAC-SHA256 Credential={}/20260101/us-east-1/route53/aws4_request, Signature=0", Self::KEY);
        let request = self.client.request(method, format!("{}/2013-04-01/{path}", self.url)).body(body.to_owned());
        self.background.block_on(async {
            let answer = request.header("authorization", signature).header("content-type", "text/xml").send().await?;
            let (status, text) = (answer.status(), answer.text().await?);
            ensure!(status.is_success(), "{path} gave {status}: {text}");
            Ok(text)
        })
    }
}
