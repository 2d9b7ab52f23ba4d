//! The names of services, as real CoreDNS answers them.

use std::{net::UdpSocket, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use slipway_lab::{Cli, CoreDns, Lab, wait_until};
use slipway_stand_ins::LoadBalancers;

use crate::fleet::{Cluster, Fleet, LONG, federation, member, service};

const NAMESPACE: &str = "federation-fleet";
const COREFILE: &str = "# Ours, with odd spacing.\n.:53 {\n\terrors\n  kubernetes cluster.local {\n    kubeconfig \
    kubeconfig lab\n  }\n\treload 2s 1s\n}";

/// Gives `cluster` LoadBalancer Services with one endpoint each.
fn serve(cluster: &Cluster, names: &[&str], is_ready: bool) -> Result<()> {
    let objects = names.iter().flat_map(|name| {
        let spec = json!({ "type": "LoadBalancer", "ports": [{ "port": 80 }] });
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": { "name": name, "labels": { "kubernetes.io/service-name": name } },
            "endpoints": [{ "addresses": ["10.20.0.9"], "conditions": { "ready": is_ready } }],
        });
        [json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": name }, "spec": spec }), slice]
    });
    cluster
        .api
        .apply(&json!({ "apiVersion": "v1", "kind": "List", "items": objects.collect::<Vec<_>>() }).to_string())
        .map(drop)
}

fn balancers(cluster: &Cluster, address: &'static str) -> Result<LoadBalancers> {
    let balancers = LoadBalancers::start(&cluster.api.kubeconfig())?;
    balancers.assign(move |_| Some(address.into()));
    Ok(balancers)
}

/// Does for a node port what kube-proxy would, until the test ends.
fn relay(node_port: u16, port: u16) -> Result<()> {
    let (outside, inside) = (UdpSocket::bind(("127.0.0.1", node_port))?, UdpSocket::bind("127.0.0.1:0")?);
    inside.connect(("127.0.0.1", port))?;
    inside.set_read_timeout(Some(Duration::from_secs(5)))?;
    thread::spawn(move || -> Result<()> {
        let mut packet = [0; 4096];
        loop {
            let (length, client) = outside.recv_from(&mut packet)?;
            inside.send(&packet[..length])?;
            let length = inside.recv(&mut packet)?;
            outside.send_to(&packet[..length], client)?;
        }
    });
    Ok(())
}

/// Waits until the name of `web` in each place has its answer.
fn expect(dns: &CoreDns, answers: &[(&str, &str)]) -> Result<()> {
    answers.iter().try_for_each(|(place, expected)| {
        let name = format!("web.default.fleet.svc.{place}fleet.example");
        wait_until(&name, LONG, || {
            let answer = dns.lookup(&name)?;
            ensure!(answer == *expected, "it is {answer:?}, not {expected:?}");
            Ok(())
        })
    })
}

#[test]
fn real_coredns_answers_every_name_falls_back_and_is_forwarded_to() -> Result<()> {
    // The name servers take the ports that they have in a cluster.
    Lab::new()?.namespace().enter(scenario)
}

fn scenario() -> Result<()> {
    let (host, east) = (Cluster::host()?, Cluster::member()?);
    let (_near, far) = (balancers(&host, "192.0.2.1")?, balancers(&east, "192.0.2.2")?);
    let all: Vec<_> = ["web".to_owned()].into_iter().chain((1..10).map(|number| format!("s{number}"))).collect();
    let all: Vec<_> = all.iter().map(String::as_str).collect();
    [&host, &east].into_iter().try_for_each(|cluster| serve(cluster, &all, true))?;
    let fleet = Fleet::new(Cli::Tofu, &[("host", &host), ("east", &east)])?;
    let (it, hub) =
        (&federation("dns = { node_port = 30053 }"), &member("hub", "host", "region = \"us\"\nzone = \"a\""));
    let edge = &member("east", "east", "region = \"eu\"\nzone = \"b\"\nforward_dns = true");
    let services: &String = &all.iter().map(|name| service(name, &["hub", "east"], "ttl = 1")).collect();

    // A Corefile that would not start again is never written, and that is known before anything is made.
    east.set_corefile(&format!("{COREFILE}\nfleet.example {{\n whoami\n}}\n"))?;
    let before = east.inventory()?;
    fleet
        .configure(&[it, hub, edge, services])?
        .apply()
        .fails_with("another server block serves fleet.example already")?;
    assert_eq!(east.inventory()?, before);
    east.set_corefile(COREFILE)?;
    let start =
        |corefile: &str| CoreDns::start(&[("Corefile", corefile), ("kubeconfig", &east.api.kubeconfig())], &[], 53);
    let local = start(COREFILE)?;
    fleet.converge()?.and_says("11 added")?;

    let zone = || host.entry(NAMESPACE, "dns-zone", "db");
    let pod = host.get(&format!("-n {NAMESPACE} deployment/dns"))?["spec"]["template"]["spec"]["containers"][0].take();
    let args: Vec<_> = pod["args"].as_array().context("no arguments")?.iter().filter_map(|it| it.as_str()).collect();
    let files = [("config/Corefile", host.entry(NAMESPACE, "dns", "Corefile")?), ("zone/db", zone()?)];
    let server = CoreDns::start(&files.each_ref().map(|(name, text)| (*name, text.as_str())), &args, 1053)?;
    let both = "192.0.2.1 192.0.2.2";
    expect(
        &server,
        &[("", both), ("eu.", "192.0.2.2"), ("b.eu.", "192.0.2.2"), ("a.us.", "192.0.2.1"), ("a.eu.", "NXDOMAIN")],
    )?;
    for name in &all {
        assert_eq!(server.lookup(&format!("{name}.default.fleet.svc.fleet.example"))?, both);
    }

    relay(30053, 1053)?;
    assert!(east.corefile()?.starts_with(COREFILE));
    local.write("Corefile", &east.corefile()?)?;
    expect(&local, &[("", both)])?;
    drop(local);
    let local = start(&east.corefile()?)?;
    expect(&local, &[("a.us.", "192.0.2.1")])?;
    assert_eq!(local.lookup("kubernetes.default.svc.cluster.local")?, "10.96.0.1");

    // Health, addresses, an edited zone and a lost block are all drift.
    serve(&east, &["web"], false)?;
    far.assign(|service| Some(if service["metadata"]["name"] == "s1" { "2001:db8::2" } else { "192.0.2.2" }.into()));
    host.patch(&format!("-n {NAMESPACE} configmap/dns-zone"), json!({ "data": { "db": zone()? + "junk\n" } }))?;
    east.set_corefile(COREFILE)?;
    let applied = fleet.converge()?.and_says("east has no ready endpoint")?.and_says("east serves at 2001:db8::2")?;
    applied.and_says("dns-zone was edited")?.and_says("does not forward the zone")?;
    server.write("zone/db", &zone()?)?;
    expect(&server, &[("", "192.0.2.1"), ("eu.", "CNAME 192.0.2.1"), ("b.eu.", "CNAME CNAME 192.0.2.1")])?;
    expect(&local, &[("b.eu.", "CNAME CNAME 192.0.2.1")])?;
    assert_eq!(server.lookup("s1.default.fleet.svc.fleet.example")?, "192.0.2.1 2001:db8::2");

    // A service has one publisher, and a new one is waited for.
    let address = "slipway_federated_service.web";
    fleet.run(&["state", "rm", address]).succeeds()?;
    let missing = &service("missing", &["hub"], r#"timeouts = { create = "3s" }"#);
    let failed = fleet.configure(&[it, hub, edge, services, missing])?.apply().fails_with("\"fleet/default/web\"")?;
    failed.and_says("no member has it")?;
    fleet.configure(&[it, hub, edge, services])?.import(address, "fleet/default/web").succeeds()?;
    fleet.converge()?;

    // A member's new place reaches its names in the same apply, and leaving gives the Corefile back.
    let moved = &hub.replace("\"us\"", "\"eu\"");
    fleet.configure(&[it, moved, edge, &service("web", &["hub", "east"], "")])?.converge()?.and_says("9 destroyed")?;
    let records = &fleet.resource(address)?["values"]["records"];
    assert_eq!(records["web.default.fleet.svc.b.eu.fleet.example"], json!(["web.default.fleet.svc.eu.fleet.example"]));
    assert_eq!(zone()?.lines().count(), 5, "{}", zone()?);
    fleet.configure(&[it])?.converge()?;
    assert_eq!((east.corefile()?.as_str(), zone()?.lines().count()), (COREFILE, 1));
    assert!(east.get("-n kube-system configmap/coredns")?["metadata"]["annotations"].is_null());
    Ok(())
}
