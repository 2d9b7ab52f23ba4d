//! A web server on loopback, for the stand-ins that are services.

use std::{io, net::Ipv4Addr, sync::Arc};

use anyhow::Result;
use http::{StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_rustls::TlsAcceptor;

use crate::Background;

/// A whole request.
pub type Request = http::Request<Bytes>;
/// A whole response.
pub type Response = http::Response<Bytes>;

/// Where a handler is served, until its [`Background`] is dropped.
#[derive(Clone, Debug)]
pub struct Server {
    /// Its port on 127.0.0.1.
    pub port: u16,
    /// With TLS, the authority of its certificate, which names `127.0.0.1` and `localhost`.
    pub ca_pem: Option<String>,
}

impl Server {
    /// Serves `handler`. Where that gives none, the connection is dropped. An error of it fails the test.
    pub fn start<F>(
        background: &Background,
        has_tls: bool,
        handler: impl Fn(Request) -> F + Send + Sync + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Option<Response>>> + Send + 'static,
    {
        let listener = background.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let (ca_pem, acceptor) = has_tls.then(identity).transpose()?.unzip();
        let (port, handler) = (listener.local_addr()?.port(), Arc::new(handler));
        let (failures, mut failed) = mpsc::unbounded_channel::<anyhow::Error>();
        let service = service_fn(move |request: http::Request<Incoming>| {
            let (handler, failures) = (handler.clone(), failures.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
                let answer = handler(Request::from_parts(head, body)).await.map_err(|error| failures.send(error));
                answer.ok().flatten().map(|it| it.map(Full::new)).ok_or(io::Error::from(io::ErrorKind::BrokenPipe))
            }
        });
        background.spawn(async move { failed.recv().await.map_or(Ok(()), Err) });
        background.spawn(async move {
            loop {
                let ((stream, _), acceptor, service) = (listener.accept().await?, acceptor.clone(), service.clone());
                stream.set_nodelay(true)?;
                // A client may hang up at any time, so how a connection ends is of no interest.
                tokio::spawn(async move {
                    let http = http1::Builder::new();
                    match acceptor {
                        Some(tls) => http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await,
                        None => http.serve_connection(TokioIo::new(stream), service).await,
                    }
                    .ok()
                });
            }
        });
        Ok(Self { port, ca_pem })
    }

    /// Its address, with no slash at the end.
    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}", if self.ca_pem.is_some() { "https" } else { "http" }, self.port)
    }
}

/// A response.
pub fn respond(status: u16, content_type: &str, body: impl Into<Bytes>) -> Result<Option<Response>> {
    let response = http::Response::builder().status(StatusCode::from_u16(status)?).header(CONTENT_TYPE, content_type);
    Ok(Some(response.body(body.into())?))
}

fn identity() -> Result<(String, TlsAcceptor)> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "stand-in authority");
    let (authority, key) = (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
    let certificate = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.signed_by(&key, &authority)?;
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    Ok((authority.pem(), Arc::new(config.with_single_cert(vec![certificate.der().clone()], key)?).into()))
}
