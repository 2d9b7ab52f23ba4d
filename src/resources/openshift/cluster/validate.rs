//! Finds before anything is registered what the service would refuse, or would wait on for ever.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::model::{Architecture, Model};
use crate::{
    openshift::ClusterSettings,
    plugin::{self, Attr, Diagnostics, Path},
    resources::{arguments::invalid, openshift::repeated},
};

const LONGEST_NAME: usize = 54;
const LARGEST_MANIFEST: usize = 1 << 20;

pub fn validate(config: &Model, diagnostics: &mut Diagnostics) {
    config.secrets().validate(diagnostics);
    config.site().validate(diagnostics);
    manifests(config, diagnostics);
    let settings = config.settings();
    let mistakes =
        [shape(config, &settings), vips(config, &settings), networks(config, &settings), dual_stack(config, &settings)]
            .concat();
    diagnostics.extend(mistakes.into_iter().map(|(name, detail)| invalid(Path::root(name), detail)));
}

type Mistakes = Vec<(&'static str, String)>;

fn shape(config: &Model, settings: &ClusterSettings) -> Mistakes {
    let mut mistakes = Mistakes::new();
    if settings.name.len() > LONGEST_NAME {
        mistakes.push(("name", format!("It has more than {LONGEST_NAME} characters.")));
    }
    let counts = if config.is_single_node() { 1..=1 } else { 3..=5 };
    if config.topology.is_known() && !counts.contains(&settings.control_planes) {
        mistakes.push(("control_plane_count", "A single node has 1, and any other cluster 3 to 5.".into()));
    }
    if config.is_single_node() && !settings.user_managed_networking {
        mistakes.push(("user_managed_networking", "It is always true for a single node. Leave it out.".into()));
    }
    let has_no_vips = matches!(config.cpu_architecture, Attr::Known(Architecture::Power | Architecture::Z));
    if has_no_vips && is_decided(config) && !settings.user_managed_networking {
        mistakes.push(("user_managed_networking", "It has to be true on ppc64le and s390x.".into()));
    }
    if settings.operators.contains("ocs") {
        mistakes.push(("operators", "\"ocs\" is now called \"odf\".".into()));
    }
    mistakes
}

fn vips(config: &Model, settings: &ClusterSettings) -> Mistakes {
    let ClusterSettings { api_vips, ingress_vips, machine_networks, .. } = settings;
    let problem = |argument: &Attr<Vec<IpAddr>>| {
        let own = argument.each();
        let is_outside =
            |ip: &&IpAddr| !machine_networks.is_empty() && !machine_networks.iter().any(|it| it.contains(*ip));
        match own {
            _ if argument.is_unknown() || !is_decided(config) => None,
            [] if settings.user_managed_networking => None,
            [] => Some("A cluster of several nodes needs it, unless user_managed_networking is true.".into()),
            _ if settings.user_managed_networking => {
                Some("A single node and a cluster with user_managed_networking have no VIPs.".into())
            }
            _ if !is_one_of_each_family(own.iter().copied()) => Some(FAMILIES.into()),
            _ => own.iter().find(is_outside).map(|ip| format!("{ip} is in none of the machine_networks.")),
        }
    };
    let arguments = [("api_vips", &config.api_vips), ("ingress_vips", &config.ingress_vips)];
    let mut mistakes: Mistakes = arguments.into_iter().filter_map(|(name, it)| Some((name, problem(it)?))).collect();
    if let Some(shared) = ingress_vips.iter().find(|ip| api_vips.contains(ip)) {
        mistakes.push(("ingress_vips", format!("{shared} is the API's address too.")));
    } else if !api_vips.is_empty() && !ingress_vips.is_empty() && api_vips.len() != ingress_vips.len() {
        mistakes.push(("ingress_vips", "It needs as many addresses as api_vips.".into()));
    }
    mistakes
}

fn networks(config: &Model, settings: &ClusterSettings) -> Mistakes {
    let pods: Vec<_> = settings.cluster_networks.iter().map(|network| network.cidr).collect();
    let all: [(_, &[IpNet]); 3] = [
        ("cluster_networks", &pods),
        ("service_networks", &settings.service_networks),
        ("machine_networks", &settings.machine_networks),
    ];
    let mut mistakes = Mistakes::new();
    for (position, (name, networks)) in all.iter().enumerate() {
        for (earlier, other) in
            all[..position].iter().flat_map(|(name, others)| others.iter().map(move |it| (name, it)))
        {
            let clash = networks.iter().find(|own| own.contains(other) || other.contains(*own));
            mistakes.extend(clash.map(|own| (*name, format!("{own} overlaps {other} of {earlier}."))));
        }
    }
    for (name, is_empty) in [
        ("cluster_networks", config.cluster_networks.known().is_some_and(Vec::is_empty)),
        ("service_networks", config.service_networks.known().is_some_and(Vec::is_empty)),
    ] {
        mistakes.extend(is_empty.then(|| (name, "It is empty. Leave it out for the default.".into())));
    }
    if !is_one_of_each_family(settings.service_networks.iter().map(IpNet::addr)) {
        mistakes.push(("service_networks", FAMILIES.into()));
    }
    for pods in &settings.cluster_networks {
        if !(pods.cidr.prefix_len()..pods.cidr.max_prefix_len()).contains(&pods.host_prefix) {
            mistakes
                .push(("cluster_networks", format!("{} cannot give each node a /{}.", pods.cidr, pods.host_prefix)));
        }
    }
    mistakes
}

/// Once any list has both families, all need one entry of each, in the same order.
fn dual_stack(config: &Model, settings: &ClusterSettings) -> Mistakes {
    let of_networks = |networks: &[IpNet]| networks.iter().map(|it| it.addr().is_ipv4()).collect::<Vec<_>>();
    let of_vips = |vips: &[IpAddr]| vips.iter().map(IpAddr::is_ipv4).collect::<Vec<_>>();
    let pods: Vec<_> = settings.cluster_networks.iter().map(|network| network.cidr).collect();
    let lists = [
        ("machine_networks", of_networks(&settings.machine_networks), !config.machine_networks.is_unknown()),
        ("cluster_networks", of_networks(&pods), plugin::is_known(&config.cluster_networks)),
        ("service_networks", of_networks(&settings.service_networks), !config.service_networks.is_unknown()),
        ("api_vips", of_vips(&settings.api_vips), !settings.api_vips.is_empty()),
        ("ingress_vips", of_vips(&settings.ingress_vips), !settings.ingress_vips.is_empty()),
    ];
    let Some((first, both, _)) =
        lists.iter().find(|(_, families, _)| families.contains(&true) && families.contains(&false))
    else {
        return Mistakes::new();
    };
    let order = [both[0], !both[0]];
    let fits = |name: &str, families: &[bool]| families == order || (name.ends_with("vips") && families == &order[..1]);
    let wrong = lists.iter().filter(|(name, families, counts)| *counts && !fits(name, families));
    wrong
        .map(|(name, ..)| {
            (*name, format!("For dual stack it needs one entry of each family, in the order of {first}."))
        })
        .collect()
}

/// Whether it is known who manages the networking.
fn is_decided(config: &Model) -> bool {
    config.topology.is_known() && !config.user_managed_networking.is_unknown()
}

fn is_one_of_each_family(addresses: impl Iterator<Item = IpAddr>) -> bool {
    repeated(addresses.map(|address| address.is_ipv4())).is_none()
}

fn manifests(config: &Model, diagnostics: &mut Diagnostics) {
    let Some(manifests) = config.manifests.known() else { return };
    let mut refuse = |detail: String| diagnostics.push(invalid(Path::root("manifests"), detail));
    if let Some(file) = repeated(manifests.keys().map(|name| &name.0.file_name)) {
        refuse(format!("{file} cannot be in both folders."));
    }
    for (name, text) in manifests {
        let syntax = if name.0.file_name.ends_with(".json") {
            serde_json::from_str::<Value>(text.as_str()).err().map(|_| "JSON")
        } else {
            serde_saphyr::from_multiple::<Value>(text.as_str()).err().map(|_| "YAML")
        };
        if text.as_str().len() > LARGEST_MANIFEST {
            refuse(format!("{name} is larger than 1 MiB."));
        } else if let Some(syntax) = syntax {
            // The parser's own words would quote the text, which may be a Secret.
            refuse(format!("{name} is not valid {syntax}."));
        }
    }
}

const FAMILIES: &str = "It takes one entry, or one each for IPv4 and IPv6.";
