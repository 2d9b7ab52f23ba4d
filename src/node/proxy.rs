//! The proxy that a machine reaches the outside through, and what stays away from it.

use std::net::IpAddr;

use ipnet::IpNet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::{Value, json};
use url::Url;

use super::File;
use crate::types::{Cidr, DnsName, Host, ProxyUrl, Secret};

/// All but the characters that mean nothing to a URL, a shell, systemd, apt or dnf.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What a cluster's nodes must reach directly.
#[derive(Clone, Debug)]
pub struct ClusterNetworks {
    /// The network of pods.
    pub pods: Cidr,
    /// The network of services.
    pub services: Cidr,
    /// The domain of services' names.
    pub domain: DnsName,
    /// The networks and names of nodes.
    pub nodes: Vec<String>,
    /// Where the API is.
    pub endpoint: Option<Host>,
}

impl ClusterNetworks {
    /// The entries of `NO_PROXY`. Seals cover the first six, so those must stay as they are.
    pub fn no_proxy(&self) -> Vec<String> {
        let (pods, services, domain) = (self.pods.to_string(), self.services.to_string(), format!(".{}", self.domain));
        let mut proxy = Proxy::default();
        proxy.bypass(["localhost".into(), "127.0.0.1".into(), pods, services, ".svc".into(), domain]);
        proxy.bypass(self.nodes.iter().cloned().chain(self.endpoint.as_ref().map(Host::to_string)));
        proxy.no_proxy
    }
}

/// How a machine reaches the outside.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proxy {
    /// The proxy for plain HTTP.
    pub http: Option<ProxyUrl>,
    /// The proxy for HTTPS.
    pub https: Option<ProxyUrl>,
    /// The user, instead of the one in the URLs.
    pub username: Option<String>,
    /// The password, instead of the one in the URLs.
    pub password: Option<Secret>,
    /// Names and networks that are reached directly.
    pub no_proxy: Vec<String>,
    /// Whether apt and dnf are left as they are.
    pub spares_packages: bool,
}

impl Proxy {
    /// What a seal's digest covers.
    pub fn settings(&self) -> Value {
        let [http, https] = [&self.http, &self.https].map(|url| url.as_ref().map(ProxyUrl::expose));
        json!({
            "http": http,
            "https": https,
            "username": self.username,
            "password": self.password.as_ref().map(Secret::expose),
            "no_proxy": self.no_proxy,
            "spares_packages": self.spares_packages.then_some(true),
        })
    }

    /// Adds to what is reached directly.
    pub fn bypass(&mut self, entries: impl IntoIterator<Item = String>) {
        for entry in entries {
            if !self.no_proxy.contains(&entry) {
                self.no_proxy.push(entry);
            }
        }
    }

    /// Whether `host` is reached directly, by the rules of Go programs but on any port.
    pub(super) fn bypasses(&self, host: &Host) -> bool {
        self.no_proxy.iter().any(|entry| {
            let without_port = entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err());
            let name = without_port.map_or(entry.as_str(), |(name, _)| name).to_ascii_lowercase();
            match host {
                _ if entry == "*" => true,
                Host::Ip(address) if entry.parse().is_ok_and(|network: IpNet| network.contains(address)) => true,
                _ if name.parse().is_ok_and(|named: Host| named == *host) => true,
                Host::Ip(_) => false,
                Host::Name(host) => host.as_str().ends_with(&format!(".{}", name.trim_start_matches(['*', '.']))),
            }
        })
    }

    /// The URLs for HTTP and HTTPS as files get them. Go ignores a proxy with a stray `%`, and curl takes a missing
    /// port to be 1080.
    pub(super) fn urls(&self) -> [Option<String>; 2] {
        [&self.http, &self.https].map(|url| {
            let url = &url.as_ref()?.url();
            let (user, password) = self.credentials(url);
            let login = match (escaped(&user), escaped(&password)) {
                (user, _) if user.is_empty() => String::new(),
                (user, password) if password.is_empty() => format!("{user}@"),
                (user, password) => format!("{user}:{password}@"),
            };
            Some(format!("{}://{login}{}:{}", url.scheme(), url.host_str()?, url.port_or_known_default()?))
        })
    }

    /// Each password, as it is and as it is written in a URL.
    pub(super) fn passwords(&self) -> Vec<String> {
        let passwords = self.http.iter().chain(&self.https).map(|url| self.credentials(url.url()).1);
        let spellings = |password: Vec<u8>| [escaped(&password), String::from_utf8_lossy(&password).into_owned()];
        passwords.filter(|password| !password.is_empty()).flat_map(spellings).collect()
    }

    fn credentials(&self, url: &Url) -> (Vec<u8>, Vec<u8>) {
        let or_decoded = |own: Option<&str>, in_url: &str| match own {
            Some(own) => own.as_bytes().to_vec(),
            None => percent_decode_str(in_url).collect(),
        };
        let password = or_decoded(self.password.as_ref().map(Secret::expose), url.password().unwrap_or_default());
        (or_decoded(self.username.as_deref(), url.username()), password)
    }

    /// The drop-in that gives a service the proxy. The values are in a file of their own, because systemd shows a
    /// unit's `Environment=` to every user.
    pub(super) fn drop_in(&self, service: &str) -> [File; 2] {
        let stem = format!("/etc/systemd/system/{service}.service.d/http-proxy");
        let [http, https] = self.urls();
        let variables = [("HTTP_PROXY", http), ("HTTPS_PROXY", https), ("NO_PROXY", Some(self.no_proxy.join(",")))];
        let lines: String =
            variables.into_iter().filter_map(|(name, value)| Some(format!("{name}={}\n", value?))).collect();
        [
            File::private(format!("{stem}.env"), lines),
            File::public(format!("{stem}.conf"), format!("[Service]\nEnvironmentFile={stem}.env\n")),
        ]
    }
}

fn escaped(bytes: &[u8]) -> String {
    percent_encode(bytes, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_reaches_files_escaped_however_it_was_given() {
        let at = |url: &str| Proxy { http: Some(url.parse().unwrap()), ..Proxy::default() };
        let apart =
            Proxy { username: Some("ops".into()), password: Some("p%ss@w".parse().unwrap()), ..at("http://gate") };
        for proxy in [at("http://ops:p%25ss%40w@gate:80"), at("http://ops:p%ss@w@GATE/\n"), apart] {
            assert_eq!(proxy.urls(), [Some("http://ops:p%25ss%40w@gate:80".into()), None]);
            assert!(!format!("{proxy:?}").contains("ss@w") && !format!("{proxy:?}").contains("ss%40w"));
        }
        assert!("http://ops:12#4@gate".parse::<ProxyUrl>().is_err());
    }

    #[test]
    fn names_domains_and_networks_are_bypassed() {
        let mut proxy = Proxy::default();
        proxy.bypass(["Corp.example", "*.lan", "10.1.0.0/16", "192.0.2.7:8080", "fd00::/8", "::1"].map(String::from));
        let bypasses = |host: &&str| proxy.bypasses(&host.parse().unwrap());
        let direct = ["corp.example", "apt.corp.example", "a.lan", "10.1.2.3", "192.0.2.7", "fd00::1", "::1"];
        assert_eq!(direct.iter().find(|host| !bypasses(host)), None);
        assert_eq!(["notcorp.example", "lan", "10.2.0.1", "192.0.2.70"].into_iter().find(bypasses), None);
    }
}
