//! A stand-in for what moto lacks of Route 53: throttling, pending changes, short pages, and listings that start at a
//! neighbour of what was asked for.

mod console;
mod zone;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use http::Method;

pub use self::console::Console;
use self::zone::{Set, Zone, child, order};
use crate::{Background, Request, Response, Server, respond};

const NAMESPACE: &str = "https://route53.amazonaws.com/doc/2013-04-01/";
/// Any listing of more than a record or two takes several pages.
const PAGE: usize = 2;

/// How the service behaves towards all but the [`Console`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// Of so many requests, only the last is not throttled.
    pub admits_one_in: usize,
    /// A change is PENDING the first so many times that it is asked about.
    pub pending_polls: usize,
}

/// The service.
pub struct Route53 {
    server: Server,
    account: Arc<Mutex<Account>>,
    _background: Background,
}

#[derive(Default)]
struct Account {
    load: Load,
    requests: usize,
    zones: Vec<Zone>,
    /// How often each change has been asked about.
    changes: Vec<usize>,
}

impl Route53 {
    /// Starts it, with no zones and no load.
    pub fn start() -> Result<Self> {
        let (background, account) = (Background::new("Route 53")?, Arc::<Mutex<Account>>::default());
        let shared = account.clone();
        let server = Server::start(&background, false, move |request| {
            std::future::ready(shared.lock().unwrap().answer(&request))
        })?;
        Ok(Self { server, account, _background: background })
    }

    /// Its address.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Changes how it behaves.
    pub fn set_load(&self, load: Load) {
        self.account.lock().unwrap().load = load;
    }
}

fn document(status: u16, root: &str, body: &str) -> Result<Option<Response>> {
    respond(status, "text/xml", format!("<?xml version=\"1.0\"?>\n<{root} xmlns=\"{NAMESPACE}\">{body}</{root}>"))
}

fn refuse(status: u16, code: &str, message: &str) -> Result<Option<Response>> {
    let error = format!("<Error><Type>Sender</Type><Code>{code}</Code><Message>{message}</Message></Error>");
    document(status, "ErrorResponse", &error)
}

fn change_info(id: usize, status: &str) -> String {
    format!(
        "<ChangeInfo><Id>/change/C{id}</Id><Status>{status}</Status><SubmittedAt>2026-01-01T00:00:00Z</SubmittedAt></ChangeInfo>"
    )
}

impl Account {
    fn answer(&mut self, request: &Request) -> Result<Option<Response>> {
        let signature = request.headers().get("authorization").and_then(|it| it.to_str().ok()).unwrap_or_default();
        if !signature.contains("/us-east-1/route53/aws4_request") {
            return refuse(403, "MissingAuthenticationToken", "The request is not signed for Route 53");
        }
        if !signature.contains(Console::KEY) {
            self.requests += 1;
            match self.requests % self.load.admits_one_in.max(1) {
                0 => {}
                1 if request.method() == Method::POST => return refuse(400, "PriorRequestNotComplete", "Try again"),
                _ => return refuse(400, "Throttling", "Rate exceeded"),
            }
        }
        let query: BTreeMap<_, _> =
            url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes()).into_owned().collect();
        let path: Vec<_> = request.uri().path().trim_end_matches('/').split('/').skip(2).collect();
        let (is_post, body) = (request.method() == Method::POST, str::from_utf8(request.body())?);
        let zone = self.zones.iter().position(|zone| path.get(1) == Some(&zone.id.as_str()));
        match (&path[..], zone) {
            (["hostedzone"], _) if is_post => self.create_zone(body),
            (["hostedzonesbyname"], _) => self.list_zones(&query),
            (["hostedzone", id, ..], None) => {
                refuse(404, "NoSuchHostedZone", &format!("No hosted zone found with ID: {id}"))
            }
            (["hostedzone", _], Some(zone)) => document(200, "GetHostedZoneResponse", &self.zones[zone].xml()),
            (["hostedzone", _, "rrset"], Some(zone)) if is_post => match self.zones[zone].change(body)? {
                Err(reason) => {
                    document(400, "InvalidChangeBatch", &format!("<Messages><Message>{reason}</Message></Messages>"))
                }
                Ok(()) => {
                    self.changes.push(0);
                    document(200, "ChangeResourceRecordSetsResponse", &change_info(self.changes.len() - 1, "PENDING"))
                }
            },
            (["hostedzone", _, "rrset"], Some(zone)) => list_sets(&self.zones[zone], &query),
            (["change", id], _) => {
                let id: usize = id.strip_prefix('C').context("a change's id has a prefix")?.parse()?;
                self.changes[id] += 1;
                let status = if self.changes[id] > self.load.pending_polls { "INSYNC" } else { "PENDING" };
                document(200, "GetChangeResponse", &change_info(id, status))
            }
            _ => anyhow::bail!("{} {} is not served", request.method(), request.uri()),
        }
    }

    fn create_zone(&mut self, body: &str) -> Result<Option<Response>> {
        let request = roxmltree::Document::parse(body)?;
        let name = zone::stored(child(request.root_element(), "Name"));
        let zone = Zone {
            id: format!("Z{:04}", self.zones.len()),
            name,
            is_private: body.contains("<VPC>"),
            sets: Vec::new(),
        };
        let answer = document(201, "CreateHostedZoneResponse", &zone.xml());
        self.zones.push(zone);
        self.zones.sort_by_key(|zone| (order(&zone.name), zone.id.clone()));
        answer
    }

    fn list_zones(&self, query: &BTreeMap<String, String>) -> Result<Option<Response>> {
        let given = |name: &str| query.get(name).cloned().unwrap_or_default();
        let start = (order(&zone::stored(&given("dnsname"))), given("hostedzoneid"));
        let mut rest = self.zones.iter().skip_while(|zone| (order(&zone.name), zone.id.clone()) < start);
        let page: String = rest.by_ref().take(PAGE).map(Zone::xml).collect();
        let next = rest
            .next()
            .map(|it| format!("<NextDNSName>{}</NextDNSName><NextHostedZoneId>{}</NextHostedZoneId>", it.name, it.id));
        document(200, "ListHostedZonesByNameResponse", &format!("<HostedZones>{page}</HostedZones>{}", paging(next)))
    }
}

fn list_sets(zone: &Zone, query: &BTreeMap<String, String>) -> Result<Option<Response>> {
    if query.contains_key("type") && !query.contains_key("name") {
        return refuse(400, "InvalidInput", "A type needs a name");
    }
    let start = (query.get("name").map(|name| order(&zone::stored(name))), query.get("type"));
    let mut rest = zone.sets.iter().skip_while(|set| (Some(order(&set.name)), Some(&set.kind)) < start);
    let page: String = rest.by_ref().take(PAGE).map(Set::xml).collect();
    let next = rest
        .next()
        .map(|it| format!("<NextRecordName>{}</NextRecordName><NextRecordType>{}</NextRecordType>", it.name, it.kind));
    document(
        200,
        "ListResourceRecordSetsResponse",
        &format!("<ResourceRecordSets>{page}</ResourceRecordSets>{}", paging(next)),
    )
}

fn paging(next: Option<String>) -> String {
    format!("<IsTruncated>{}</IsTruncated>{}<MaxItems>{PAGE}</MaxItems>", next.is_some(), next.unwrap_or_default())
}
