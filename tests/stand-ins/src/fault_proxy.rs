//! A bad network between the provider and a server.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONNECTION, TRANSFER_ENCODING};
use reqwest::{Certificate, Client};
use serde_json::json;
use slipway_lab::ApiServer;

use crate::{Background, Request, Response, Server, respond};

/// What goes wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is answered with this status, and never reaches the server.
    Refused(u16),
    /// The server does it, and the answer is this status all the same.
    Misreported(u16),
    /// The connection drops before it reaches the server.
    RequestLost,
    /// The server does it, and then the connection drops.
    ReplyLost,
    /// The server does it, and no answer ever comes.
    Stalled,
}

type Rule = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

/// Passes requests on to one server, with the faults that a test chooses.
pub struct FaultProxy {
    server: Server,
    rule: Arc<Mutex<Rule>>,
    inflicted: Arc<Mutex<Vec<Fault>>>,
    _background: Background,
}

impl FaultProxy {
    /// A proxy for the server at `origin`, with no faults yet. It has TLS if the server has an authority.
    pub fn start(origin: &str, ca_pem: Option<&str>) -> Result<Self> {
        let roots = ca_pem.map(|pem| Certificate::from_pem(pem.as_bytes())).transpose()?;
        let client = Client::builder().no_proxy().tls_certs_only(roots).build()?;
        let rule = Arc::<Mutex<Rule>>::new(Mutex::new(Box::new(|_| None)));
        let (inflicted, background) = (Arc::<Mutex<Vec<Fault>>>::default(), Background::new("a bad network")?);
        let (origin, current, record) = (origin.to_owned(), rule.clone(), inflicted.clone());
        let server = Server::start(&background, ca_pem.is_some(), move |request| {
            let (fault, record) = (current.lock().unwrap()(&request), record.clone());
            let passing = pass_on(client.clone(), origin.clone(), request);
            async move {
                let arrives = !matches!(fault, Some(Fault::Refused(_) | Fault::RequestLost));
                let answer = if arrives { passing.await.ok() } else { None };
                record.lock().unwrap().extend(fault);
                match fault {
                    None => Ok(answer),
                    Some(Fault::Refused(code) | Fault::Misreported(code)) => respond(code, "text/plain", "try again"),
                    Some(Fault::RequestLost | Fault::ReplyLost) => Ok(None),
                    Some(Fault::Stalled) => std::future::pending().await,
                }
            }
        })?;
        Ok(Self { server, rule, inflicted, _background: background })
    }

    /// A proxy for an API server, and an administrator's kubeconfig that leads through it.
    pub fn before(api: &ApiServer) -> Result<(Self, String)> {
        let proxy = Self::start(&api.url(), Some(&api.ca_pem()))?;
        let mut kubeconfig: serde_json::Value = serde_json::from_str(&api.kubeconfig())?;
        let authority = proxy.server.ca_pem.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
        kubeconfig["clusters"][0]["cluster"] =
            json!({ "server": proxy.url(), "certificate-authority-data": authority });
        Ok((proxy, kubeconfig.to_string()))
    }

    /// Its address.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Decides the fault of each request from now on, and forgets those so far.
    pub fn inflict(&self, rule: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
        self.inflicted.lock().unwrap().clear();
    }

    /// The faults that have happened. One that lets its request through is listed once the server has answered.
    pub fn inflicted(&self) -> Vec<Fault> {
        self.inflicted.lock().unwrap().clone()
    }
}

async fn pass_on(client: Client, origin: String, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let answer = client.request(head.method, format!("{origin}{}", head.uri)).headers(head.headers).body(body);
    let answer = answer.send().await?;
    let mut response = Response::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    for hop_by_hop in [CONNECTION, TRANSFER_ENCODING] {
        response.headers_mut().remove(hop_by_hop);
    }
    *response.body_mut() = answer.bytes().await?;
    Ok(response)
}
