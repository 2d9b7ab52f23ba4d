//! What the service offers, and the values that it refuses.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use serde_json::{Value, json};

use super::{
    Edition,
    world::{Answer, Refusal, Reply, embedded, list, require, text},
};

/// Oldest first.
const RELEASES: [(&str, &str); 6] = [
    ("4.17.12", "maintenance"),
    ("4.18.9", "production"),
    ("4.18.21", "production"),
    ("4.18.21-multi", "production"),
    ("4.20.4", "production"),
    ("4.21.0-rc.1", "beta"),
];

pub fn releases() -> Reply {
    let offer = |(version, level): (&'static str, &str)| {
        let architectures = if version.ends_with("-multi") { &["x86_64", "arm64"][..] } else { &["x86_64"] };
        let mut offer = json!({ "display_name": version, "support_level": level, "cpu_architectures": architectures });
        if version == "4.20.4" {
            offer["default"] = true.into();
        }
        (version, offer)
    };
    Reply::Json(200, RELEASES.into_iter().map(offer).collect())
}

/// The release that a version stands for.
pub fn resolve(version: &str) -> Answer<&'static str> {
    let series = version.trim_end_matches("-multi");
    let fits = |release: &&str| {
        let is_in_series = series.matches('.').count() == 1 && release.starts_with(&format!("{series}."));
        *release == version || (is_in_series && release.ends_with("-multi") == version.ends_with("-multi"))
    };
    let found = RELEASES.iter().rev().map(|(release, _)| *release).find(fits);
    found.ok_or_else(|| Refusal(400, format!("no release image found for version {version}")))
}

pub fn pull_secret(secret: &Value, edition: Edition) -> Answer<()> {
    let secret = embedded(secret);
    let has = |registry: &str| {
        BASE64_STANDARD.decode(text(&secret["auths"][registry]["auth"])).is_ok_and(|it| it.contains(&b':'))
    };
    let needed = if edition == Edition::Hosted { &["cloud.openshift.com", "quay.io"][..] } else { &["quay.io"] };
    needed
        .iter()
        .try_for_each(|registry| require(has(registry), 400, format!("pull secret must contain auth for {registry:?}")))
}

pub fn ssh_keys(keys: &Value) -> Answer<()> {
    let is_key = |line: &str| line.split(' ').nth(1).is_some_and(|key| BASE64_STANDARD.decode(key).is_ok());
    require(text(keys).trim().lines().all(is_key), 400, "SSH key does not match any supported type")
}

pub fn is_host_name(name: &str, longest: usize) -> bool {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    name.len() <= longest && name.starts_with(is_plain) && name.chars().all(|it| is_plain(it) || "-.".contains(it))
}

pub fn addresses(vips: &Value) -> Vec<IpAddr> {
    list(vips).iter().filter_map(|vip| text(&vip["ip"]).parse().ok()).collect()
}

pub fn networks(entries: &Value) -> Vec<IpNet> {
    list(entries).iter().filter_map(|entry| text(&entry["cidr"]).parse().ok()).collect()
}

/// The checks of a cluster as it would be after a request.
pub fn cluster(fields: &Value) -> Answer<()> {
    require(is_host_name(text(&fields["name"]), 54), 400, "Cluster name format is not valid")?;
    ssh_keys(&fields["ssh_public_key"])?;
    let is_tag = |tag: &str| {
        tag.split(' ').all(|word| !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || it == '_'))
    };
    require(text(&fields["tags"]).split_terminator(',').all(is_tag), 400, "Invalid format for Tags")?;
    let http_proxy = text(&fields["http_proxy"]);
    require(http_proxy.is_empty() || http_proxy.starts_with("http://"), 400, "The URL scheme must be http")?;

    let (count, is_single) =
        (fields["control_plane_count"].as_u64().unwrap_or(3), fields["high_availability_mode"] == "None");
    let most = if text(&fields["openshift_version"]).starts_with("4.17") { 3 } else { 5 };
    let is_user_managed = fields["user_managed_networking"] == true;
    require(
        if is_single { count == 1 } else { (3..=most).contains(&count) },
        400,
        "the control plane count is not supported",
    )?;
    require(
        is_user_managed || !is_single,
        400,
        "disabling User Managed Networking is not allowed in single node mode",
    )?;

    let (api, ingress) = (addresses(&fields["api_vips"]), addresses(&fields["ingress_vips"]));
    require(
        api.len() == ingress.len() && api.len() <= 2,
        400,
        "configuration must include the same number of apiVIPs and ingressVIPs",
    )?;
    require(api.is_empty() || !is_user_managed, 400, "API VIP cannot be set with User Managed Networking")?;
    require(api.iter().all(|ip| !ingress.contains(ip)), 400, "api-vip and ingress-vip cannot have the same value")?;
    let machines = networks(&fields["machine_networks"]);
    let is_inside = |ip: &IpAddr| machines.is_empty() || machines.iter().any(|network| network.contains(ip));
    require(api.iter().chain(&ingress).all(is_inside), 400, "a VIP does not belong to the machine network")
}

/// The entries of `monitored_operators` for these `olm_operators`.
pub fn operators(asked: &Value) -> Answer<Value> {
    let names: Vec<_> = list(asked).iter().map(|operator| text(&operator["name"])).collect();
    let mut operators = vec![json!({ "name": "console", "operator_type": "builtin" })];
    for name in &names {
        require(
            ["lso", "odf", "lvm", "cnv", "mce", "metallb"].contains(name),
            400,
            format!("Operator {name} isn't supported"),
        )?;
        operators.push(json!({ "name": name, "operator_type": "olm" }));
    }
    if names.contains(&"odf") && !names.contains(&"lso") {
        operators.push(json!({ "name": "lso", "operator_type": "olm", "dependency_only": true }));
    }
    Ok(operators.into())
}

pub fn static_network(hosts: &Value) -> Answer<()> {
    for host in list(hosts) {
        let (map, document) =
            (list(&host["mac_interface_map"]), serde_saphyr::from_str::<Value>(text(&host["network_yaml"])));
        require(!map.is_empty(), 400, "at least one mapped interface must be provided")?;
        let document = document.map_err(|error| Refusal(400, format!("failed to execute 'nmstatectl gc': {error}")))?;
        for interface in list(&document["interfaces"]).iter().filter(|interface| interface["type"] == "ethernet") {
            let name = text(&interface["name"]);
            let is_found = name.starts_with("en") || map.iter().any(|entry| entry["logical_nic_name"] == name);
            require(is_found, 400, format!("mac-interface mapping for interface {name} is missing"))?;
        }
    }
    Ok(())
}
