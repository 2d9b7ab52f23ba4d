//! Installing, joining and leaving Karmada, whose control plane is a stand-in.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use serde_json::{Value, json};
use slipway::clients::kubernetes::Kubeconfig;
use slipway_lab::{Cli, Run, hcl, wait_until};
use slipway_stand_ins::{FaultProxy, Karmada};

use crate::fleet::{Cluster, Fleet, LONG, federation, listing, member};

/// What the chart's first Job would store: a kubeconfig for a name that resolves only inside the host.
fn inner_kubeconfig(plane: &Cluster) -> Result<String> {
    let (certificate, key) = plane.api.client_certificate("admin", "system:masters")?;
    let server = "https://kubernetes:5443";
    Ok(Kubeconfig::for_client("karmada", "admin", server, None, &plane.api.ca_pem(), &certificate, &key.into())
        .expose()
        .into())
}

/// Puts the chart in `parent` where a mirror of upstream's releases has it.
fn release(fleet: &Fleet, parent: &Path) -> Result<()> {
    let directory = fleet.home().join("v1.18.2");
    fs::create_dir(&directory)?;
    Command::new("tar")
        .arg("-czf")
        .arg(directory.join("karmada-chart-v1.18.2.tgz"))
        .arg("-C")
        .arg(parent)
        .arg("karmada")
        .run()?;
    let mirrors = json!({ "https://github.com/karmada-io/karmada/releases/download": format!("file://{}", fleet.home().display()) });
    fleet
        .write_file("provider.tf", format!("provider \"slipway\" {{\ndownloads = {{ mirrors = {} }}\n}}", hcl(mirrors)))
}

fn propagate(karmada: &Karmada, name: &str, cluster: &Cluster) -> Result<()> {
    wait_until("the execution space", LONG, || karmada.propagate(name, "workload"))?;
    wait_until("the workload", LONG, || cluster.get("configmap/workload").map(drop))
}

#[test]
fn karmada_is_installed_and_a_member_joins_becomes_ready_and_leaves_gently_or_by_force() -> Result<()> {
    let (host, plane) = (Cluster::host()?, Cluster::running(Karmada::CONTROLLERS)?);
    let (karmada, before) = (Karmada::start(&plane.api)?, host.inventory()?);
    let fleet = Fleet::new(Cli::Tofu, &[("host", &host)])?;
    release(&fleet, Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/federation/fixtures")))?;
    let values = json!({ "standIn": inner_kubeconfig(&plane)? }).to_string();
    let it = &federation(&format!(
        "karmada = {}",
        hcl(json!({ "version": "1.18.2", "server": plane.api.url(), "values": values }))
    ));

    // We reach the member by another address and authority than Karmada is to use.
    let (_proxy, proxied) = FaultProxy::before(&host.api)?;
    fleet.write_file("proxied", proxied)?;
    let edge = |arguments: &str| member("edge", "proxied", &format!("endpoint = {:?}\n{arguments}", host.api.url()));
    let failed = fleet.configure(&[it, &edge(r#"timeouts = { create = "5s" }"#)])?.apply();
    let failed = failed.fails_with("Karmada loses its data if its etcd moves")?;
    failed.and_says("ClusterNotReachable")?.and_says("set endpoint or ca_certificate")?.and_says("untaint")?;
    fleet.untaint("slipway_federation_member.edge").succeeds()?;
    let edge = |arguments: &str| edge(&format!("ca_certificate = {}\n{arguments}", hcl(host.api.ca_pem())));
    fleet.configure(&[it, &edge("region = \"eu\"\nlabels = { tier = \"edge\" }")])?.converge()?;
    let cluster = plane.get("cluster/edge")?;
    assert_eq!(cluster["spec"]["id"], host.get("namespace/kube-system")?["metadata"]["uid"]);
    assert_eq!(
        (&cluster["spec"]["region"], &cluster["metadata"]["labels"]),
        (&json!("eu"), &json!({ "tier": "edge" }))
    );
    assert_eq!(listing(&fleet)?["edge"]["karmada_ready"], true);
    let exported = fleet.resource("slipway_federation.fleet")?["values"]["karmada_kubeconfig"].take();
    assert_eq!(exported.as_str().unwrap_or_default().parse::<Kubeconfig>()?.server(), Some(plane.api.url().as_str()));

    // What Karmada sets is no drift, and a dead token is. The new one has to work for the leave below.
    plane.patch("cluster/edge", json!({ "spec": { "taints": [{ "key": "slow", "effect": "NoSchedule" }] } }))?;
    plane.patch("-n karmada-cluster secret/edge", json!({ "stringData": { "token": "dead" } }))?;
    let applied = fleet.configure(&[it, &edge("token_version = 2")])?.converge()?;
    assert!(!applied.and_says("in Karmada, Secret karmada-cluster/edge was edited")?.says("Cluster edge was edited"));
    let spec = plane.get("cluster/edge")?["spec"].take();
    assert_eq!((&spec["taints"][0]["key"], &spec["region"]), (&json!("slow"), &Value::Null));
    assert_eq!(host.kubectl("-n karmada-cluster get secrets -o name")?.lines().count(), 2);
    fleet.configure(&[&federation(""), &edge("token_version = 2")])?.apply().fails_with("Karmada still has members")?;

    let colleague = Fleet::new(Cli::Tofu, &[("host", &host)])?;
    colleague.configure(&[&federation("")])?.import("slipway_federation.fleet", "fleet").succeeds()?;
    colleague.plan().succeeds()?.and_says("Karmada will be uninstalled")?;

    // Karmada can delete its workload only while its token works.
    propagate(&karmada, "edge", &host)?;
    let left = fleet.configure(&[it, &edge("join_karmada = false")])?.converge()?;
    assert!(
        !left.and_says("Leaving Karmada removes the propagated workloads from edge")?.says("without being cleared")
    );
    assert!(host.get("configmap/workload").is_err() && host.get("namespace/karmada-cluster").is_err());
    assert_eq!(plane.kubectl("get clusters,secrets -A -o name")?, "");

    // A finalizer that is never released holds the leave, and the token, until the user allows force.
    fleet.configure(&[it, &edge(r#"timeouts = { delete = "3s" }"#)])?.apply().succeeds()?;
    propagate(&karmada, "edge", &host)?;
    host.kubectl("delete clusterrolebinding/karmada-controller-manager:karmada-edge")?;
    let held = fleet.destroy().fails_with("karmada.io/cluster-controller")?.and_says("force_leave_after")?;
    held.and_says("Leaving Karmada removes the propagated workloads")?.and_says("Karmada will be uninstalled")?;
    host.get("-n karmada-cluster serviceaccount/karmada-edge")?;
    fleet
        .configure(&[it, &edge("force_leave_after = \"1s\"")])?
        .apply()
        .succeeds()?
        .and_says("Only force_leave_after")?;
    fleet.destroy().succeeds()?.and_says("edge left Karmada without being cleared")?;
    host.kubectl("delete configmap/workload")?;
    assert_eq!((host.inventory()?, plane.kubectl("get clusters,works,secrets -A -o name")?), (before, String::new()));
    Ok(())
}

mod slow {
    use super::*;

    #[test]
    fn an_attached_karmada_keeps_others_members_and_lets_a_dead_one_be_forgotten() -> Result<()> {
        let (host, edge, plane) = (Cluster::host()?, Cluster::member()?, Cluster::running(Karmada::CONTROLLERS)?);
        let mut fleet = Fleet::new(Cli::Terraform, &[("host", &host), ("edge", &edge), ("plane", &plane)])?;
        let attached = "karmada = { kubernetes = { config_path = \"plane\" } }";
        fleet.configure(&[&federation(&format!("{attached}\ntimeouts = {{ create = \"10s\" }}"))])?;
        fleet.apply().fails_with("Karmada's own API server")?;
        let karmada = Karmada::start(&plane.api)?;
        fleet.untaint("slipway_federation.fleet").succeeds()?;

        let spec = json!({
            "syncMode": "Push", "id": edge.get("namespace/kube-system")?["metadata"]["uid"],
            "apiEndpoint": edge.api.url(), "secretRef": { "namespace": "default", "name": "theirs" },
        });
        let theirs = json!({ "apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": { "name": "theirs" }, "spec": spec });
        wait_until("Clusters to be served", LONG, || plane.api.apply(&theirs.to_string()))?;
        fleet.configure(&[&federation(attached), &member("edge", "edge", "")])?;
        fleet.apply().fails_with("Karmada already has this cluster, as theirs")?;
        plane.kubectl("delete cluster/theirs")?;
        fleet.converge()?;
        propagate(&karmada, "edge", &edge)?;

        drop(edge);
        let listed = listing(&fleet)?["edge"].take();
        assert_eq!((&listed["healthy"], &listed["version"]), (&json!(false), &Value::Null), "{listed}");
        fleet.0.env("SLIPWAY_FORGET_UNREACHABLE", "1");
        fleet.destroy().succeeds()?.and_says("edge left Karmada without being cleared")?.and_says("stays behind")?;
        assert_eq!(plane.kubectl("get clusters,works,secrets -A -o name")?, "");
        Ok(())
    }
}

mod conformance {
    use super::*;

    const UPSTREAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/upstream/federation");

    #[test]
    fn upstreams_chart_installs_and_our_objects_fit_its_openapi_and_upstreams_cluster_profile() -> Result<()> {
        let (host, plane) = (Cluster::host()?, Cluster::running(Karmada::CONTROLLERS)?);
        let _karmada = Karmada::start(&plane.api)?;
        let fleet = Fleet::new(Cli::Tofu, &[("host", &host)])?;
        for (archive, place) in [("karmada-chart-v1.18.2", "."), ("bitnami-common-2.31.4", "karmada/charts")] {
            let place = fleet.home().join(place);
            fs::create_dir_all(&place)?;
            Command::new("tar").args(["-xzf", &format!("{UPSTREAM}/{archive}.tgz"), "-C"]).arg(place).run()?;
        }
        release(&fleet, &fleet.home())?;
        host.api.apply(&fs::read_to_string(format!("{UPSTREAM}/multicluster.x-k8s.io_clusterprofiles.yaml"))?)?;
        host.kubectl("create namespace karmada-system")?;
        let secret = format!("--from-literal=kubeconfig={}", inner_kubeconfig(&plane)?);
        host.api.kubectl(&["-n", "karmada-system", "create", "secret", "generic", "karmada-kubeconfig", &secret])?;

        let it = federation(&format!("karmada = {{ version = \"v1.18.2\", server = {:?} }}", plane.api.url()));
        let edge = member("edge", "host", "region = \"eu\"\nzone = \"a\"\nlabels = { tier = \"edge\" }");
        fleet.configure(&[&it, &edge])?.converge()?;
        let images = host.kubectl("-n karmada-system get deployments -o jsonpath={..containers[*].image}")?;
        assert!(images.contains("karmada-scheduler:v1.18.2") && !images.contains(":latest"), "{images}");
        assert_eq!(host.get("-n karmada-system service/karmada-apiserver")?["spec"]["type"], "NodePort");
        let status = host.get("-n federation-fleet clusterprofile/edge")?["status"].take();
        assert_eq!(status["accessProviders"][0]["cluster"]["server"], host.api.url());
        assert_eq!(status["version"]["kubernetes"], "1.34.3");

        let openapi = serde_json::from_slice(&fs::read(format!("{UPSTREAM}/karmada-openapi-v1.18.2.swagger.json"))?)?;
        let mut cluster = plane.get("cluster/edge")?;
        assert_eq!(cluster["spec"]["zones"], json!(["a"]));
        Karmada::check_cluster(&openapi, &cluster)?;
        cluster["spec"]["tlsServerName"] = json!("edge");
        assert!(Karmada::check_cluster(&openapi, &cluster).is_err());

        host.get("clusterrolebinding/karmada-hook-job")?;
        fleet.destroy().succeeds()?;
        let left = Vec::from_iter(host.inventory()?.into_iter().filter(|name| name.contains("karmada")));
        assert_eq!(left, ["namespace/karmada-system", "secret/karmada-kubeconfig"], "only what the test made stays");
        Ok(())
    }
}
