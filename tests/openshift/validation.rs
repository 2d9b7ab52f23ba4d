//! Bad input fails before any request, on its attribute.

use anyhow::Result;
use slipway_lab::{Cli, Workspace};

use crate::stage::PROVIDER;

const SECRET: &str = r#"pull_secret = jsonencode({ auths = { "quay.io" = { auth = "YTpi" } } })"#;
const REFERENCE: &str = r#"cluster = { id = "5c0e7a52-3f7e-4d0b-9a41-7f1d2c8e6b10", domain = "lab.example.com" }"#;

const CLUSTERS: &[(&str, &str)] = &[
    (r#"pull_secret = "auths: hunter2""#, "The pull secret is not JSON"),
    (r#"pull_secret = jsonencode({ auths = { r = { auth = "hunter2" } } })"#, "is not the base64 of user:password"),
    ("pull_secret = null", "Set it, or pull_secret_wo"),
    (r#"version = "4""#, "is not a version of OpenShift"),
    (r#"topology = "compact""#, "A cluster of several nodes needs it"),
    (r#"api_vips = ["10.0.0.2"]"#, "have no VIPs"),
    ("control_plane_count = 3", "A single node has 1"),
    (
        "topology = \"full\"\napi_vips = [\"10.0.0.2\"]\ningress_vips = [\"10.0.0.2\"]",
        "10.0.0.2 is the API's address too",
    ),
    (
        "topology = \"full\"\napi_vips = [\"10.0.0.2\"]\nmachine_networks = [\"10.1.0.0/24\"]",
        "is in none of the machine_networks",
    ),
    (r#"machine_networks = ["10.129.0.0/24"]"#, "overlaps 10.128.0.0/14 of cluster_networks"),
    (r#"cluster_networks = [{ cidr = "10.8.0.0/24" }]"#, "cannot give each node a /23"),
    (r#"service_networks = ["172.30.0.0/16", "fd02::/112"]"#, "For dual stack it needs one entry of each family"),
    (r#"operators = ["ocs"]"#, "is now called"),
    ("topology = \"full\"\ncpu_architecture = \"s390x\"", "It has to be true on ppc64le and s390x"),
    (r#"manifests = { "a.txt" = "x" }"#, "is not a .yaml"),
    (r#"manifests = { "a.json" = "hunter2" }"#, "manifests/a.json is not valid JSON"),
    (r#"manifests = { "a.yaml" = "a: 1", "openshift/a.yaml" = "a: 1" }"#, "cannot be in both folders"),
    (r#"proxy = { http = "https://proxy.example" }"#, "only an http:// URL"),
];

const INFRA_ENVS: &[(&str, &str)] = &[
    (r#"static_network = [{ interfaces = [{ name = "eth0" }] }]"#, "One of them needs a mac"),
    (
        r#"static_network = [{ interfaces = [{ name = "a", mac = "02:00:00:00:00:01", addresses = ["10.0.0.5/24"], gateway = "10.1.0.1" }] }]"#,
        "It is in none of the networks",
    ),
    (
        r#"static_network = [for n in [1, 2] : { interfaces = [{ name = "a", mac = "02:00:00:00:00:01" }] }]"#,
        "00:01 twice",
    ),
    (
        r#"cluster = { id = "5c0e7a52-3f7e-4d0b-9a41-7f1d2c8e6b10", domain = "a.b", cpu_architecture = "s390x" }"#,
        "For s390x it has to be",
    ),
    (r#"kernel_arguments = ["a b"]"#, "is not one kernel argument"),
    (r#"ca_certificate = "/etc/ca.pem""#, "Read a file with file()"),
];

const INSTALLATIONS: &[(&str, &str)] = &[
    (r#"hosts = { a = { role = "worker" } }"#, "None of them is a control plane"),
    (r#"hosts = { localhost = { role = "control-plane" } }"#, "A host cannot have this name"),
    (r#"hosts = { a = { role = "master" } }"#, "is not one of control-plane, worker"),
    (
        r#"hosts = { for n in ["a", "b"] : n => { role = "control-plane", mac = "02:00:00:00:00:01" } }"#,
        "Two of them have",
    ),
];

#[test]
fn every_mistake_is_named_and_no_secret_is_quoted() -> Result<()> {
    let cluster = [
        r#"name = "lab""#,
        r#"base_domain = "example.com""#,
        r#"version = "4.18""#,
        r#"topology = "single-node""#,
        SECRET,
    ];
    let kinds: [(_, &[_], _); 3] = [
        ("assisted_cluster", &cluster, CLUSTERS),
        ("infra_env", &[r#"name = "lab""#, REFERENCE, SECRET], INFRA_ENVS),
        ("installation", &[REFERENCE], INSTALLATIONS),
    ];
    let (mut configuration, mut expected) = (String::new(), Vec::new());
    for (kind, usual, cases) in kinds {
        for (arguments, message) in cases {
            let is_set = |line: &str| arguments.lines().any(|own| own.split(' ').next() == line.split(' ').next());
            let usual: Vec<_> = usual.iter().copied().filter(|line| !is_set(line)).collect();
            let block = format!("resource \"slipway_openshift_{kind}\" \"case{}\"", expected.len());
            configuration += &format!("{block} {{\n{}\n{arguments}\n}}\n", usual.join("\n"));
            expected.push((block, message));
        }
    }
    let tofu = Workspace::new(Cli::Tofu, PROVIDER)?;
    tofu.write(&configuration)?;
    let report = tofu.run(&["validate", "-json"]).exits_with(1)?.json()?;
    for (block, message) in expected {
        let own = report["diagnostics"].as_array().into_iter().flatten().filter(|it| it["snippet"]["context"] == block);
        let said: String =
            own.map(|it| format!("{} {}\n", it["summary"], it["detail"].as_str().unwrap_or(""))).collect();
        assert!(said.contains(message) && !said.contains("hunter2"), "{block}: expected {message:?}, got {said}");
    }
    Ok(())
}

#[test]
fn half_a_service_account_is_refused() -> Result<()> {
    let tofu = Workspace::new(Cli::Tofu, PROVIDER)?;
    let provider = "provider \"slipway\" {\nassisted = { url = \"http://127.0.0.1:9\", client_id = \"robot\" }\n}\n";
    tofu.write(&format!(
        "{provider}resource \"slipway_openshift_infra_env\" \"it\" {{\nname = \"lab\"\n{REFERENCE}\n{SECRET}\n}}"
    ))?;
    tofu.plan().fails_with("or both client_id and client_secret").map(drop)
}
