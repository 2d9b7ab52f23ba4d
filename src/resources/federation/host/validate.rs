//! The checks of `slipway_federation` that need no cluster.

use super::model::{Dns, Karmada, Model};
use crate::{
    corefile::{MOST_SERVERS, overlap},
    plugin::{Attr, Diagnostics},
    resources::{arguments::invalid, connection::Connection, path},
};

/// It leaves room for a prefix in the namespace's name.
const LONGEST_NAME: usize = 48;

type Refuse<'a> = &'a mut dyn FnMut(&str, &str);

pub fn validate(config: &Model, diagnostics: &mut Diagnostics) {
    Connection::validate(&config.kubernetes, diagnostics);
    if let Some(karmada) = config.karmada.known() {
        Connection::validate_at(&karmada.kubernetes, &path("karmada.kubernetes"), diagnostics);
    }
    let refuse: Refuse<'_> = &mut |at, detail| diagnostics.push(invalid(path(at), detail));
    if config.name.known().is_some_and(|name| name.as_str().len() > LONGEST_NAME) {
        refuse("name", &format!("It may have {LONGEST_NAME} characters."));
    }
    for (domain, whose) in
        [("cluster.local", "each cluster's own services"), ("clusterset.local", "the Multi-Cluster Services API")]
    {
        if config.dns_zone.known().zip(domain.parse().ok()).is_some_and(|(zone, domain)| overlap(zone, &domain)) {
            refuse(
                "dns_zone",
                &format!("It would hide {domain}, which is for {whose}. Choose a zone such as fleet.internal."),
            );
        }
    }
    if let Some(own) = config.dns.known() {
        dns(own, refuse);
    }
    if let Some(own) = config.karmada.known() {
        karmada(own, refuse);
    }
}

fn dns(dns: &Dns, refuse: Refuse<'_>) {
    for (at, number) in [("dns.replicas", dns.replicas), ("dns.node_port", dns.node_port)] {
        if number == Attr::Known(0) {
            refuse(at, "It must be at least 1.");
        }
    }
    if dns.addresses.known().is_some_and(|addresses| !(1..=MOST_SERVERS).contains(&addresses.len())) {
        refuse("dns.addresses", &format!("CoreDNS forwards to between 1 and {MOST_SERVERS} addresses."));
    }
}

fn karmada(karmada: &Karmada, refuse: Refuse<'_>) {
    if karmada.kubernetes.is_null() && karmada.version.is_null() {
        refuse("karmada", "Set version to install Karmada, or kubernetes to use one that exists.");
    }
    let for_installing = [
        ("karmada.version", karmada.version.is_known()),
        ("karmada.chart_url", karmada.chart_url.is_known()),
        ("karmada.chart_checksum", karmada.chart_checksum.is_known()),
        ("karmada.values", karmada.values.is_known()),
        ("karmada.server", karmada.server.is_known()),
    ];
    for (at, _) in for_installing.into_iter().filter(|(_, is_set)| *is_set && karmada.kubernetes.is_known()) {
        refuse(at, "This is for installing Karmada, and karmada.kubernetes names one that exists.");
    }
    if karmada.chart_url.known().is_some_and(|link| link.0.scheme() == "oci") {
        refuse("karmada.chart_url", "Give the https, http or file URL of an archive.");
    }
}
