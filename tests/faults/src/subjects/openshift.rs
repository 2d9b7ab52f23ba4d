//! A cluster, its infra-env and its installation, in the stand-in for the Assisted Installer.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use slipway_lab::hcl;
use slipway_stand_ins::{AssistedService, Definitions, Edition, KubeVirt};

use super::kubernetes::Site;
use crate::{
    trial::{Campaign, TIMEOUTS, Trial},
    world::Thing,
};

const OF_LAB: &str = "cluster = slipway_openshift_assisted_cluster.lab.reference";

fn pull_secret() -> String {
    format!("pull_secret = {}", hcl(AssistedService::pull_secret("password")))
}

fn cluster_arguments(name: &str) -> String {
    let usual = "base_domain = \"example.com\"\nversion = \"4.18\"\ntopology = \"single-node\"";
    format!("name = {name:?}\n{usual}\n{}", pull_secret())
}

fn lab() -> String {
    format!("resource \"slipway_openshift_assisted_cluster\" \"lab\" {{\n{}\n}}\n", cluster_arguments("lab"))
}

fn thing(kind: &str, object: &Value, fields: &[&str]) -> Thing {
    let content: Value = fields.iter().map(|field| object[field].clone()).collect();
    Thing::new(&format!("{kind} {}", object["name"]), &object["id"], content)
}

fn run(
    campaign: &mut Campaign,
    provider: &Path,
    base: String,
    kind: &'static str,
    arguments: [String; 2],
) -> Result<()> {
    let (api, _kubevirt) = KubeVirt::cluster(Definitions::strictest(), &[])?;
    let (assisted, mut site) = (AssistedService::start(Edition::Hosted, &api)?, Site::new(&api, provider, &[])?);
    assisted.configure(&mut site.workspace);
    site.workspace.env("SLIPWAY_ASSISTED_URL", site.wire.before(&assisted.url())?);
    let look = || {
        let mut things = Vec::new();
        for mut cluster in assisted.clusters() {
            let hosts = cluster["hosts"].as_array().into_iter().flatten();
            cluster["hosts"] = hosts.map(|host| json!([host["requested_hostname"], host["role"]])).collect();
            let fields = ["tags", "additional_ntp_source", "install_config_overrides", "install_started_at", "hosts"];
            things.push(thing("cluster", &cluster, &fields));
        }
        let infra_envs = assisted.infra_envs();
        things.extend(infra_envs.iter().map(|it| thing("infra-env", it, &["type", "kernel_arguments"])));
        Ok(things.into_iter().collect())
    };
    let is_one_way = kind == "openshift_installation";
    campaign.run(&Trial {
        workspace: &site.workspace,
        wire: &site.wire,
        look: &look,
        base,
        kind,
        arguments,
        is_one_way,
    })
}

pub fn cluster(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let arguments = ["a", "b"].map(|it| {
        format!(
            r#"{}
               ntp_servers              = ["{it}.example.com"]
               install_config_overrides = jsonencode({{ fips = {} }})
               manifests = {{ "{it}.yaml" = yamlencode({{ apiVersion = "v1", kind = "Namespace", metadata = {{ name = "{it}" }} }}) }}
               {TIMEOUTS}"#,
            cluster_arguments("it"),
            it == "a"
        )
    });
    run(campaign, provider, lab(), "openshift_assisted_cluster", arguments)
}

pub fn infra_env(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let arguments = ["quiet", "debug"]
        .map(|it| format!("name = \"it\"\n{OF_LAB}\n{}\nkernel_arguments = [{it:?}]\n{TIMEOUTS}", pull_secret()));
    run(campaign, provider, lab(), "openshift_infra_env", arguments)
}

pub fn installation(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let base = format!(
        r#"{}
        resource "slipway_openshift_infra_env" "lab" {{
          name = "lab"
          {OF_LAB}
          {}
          static_network = [for index in range(local.is_updated ? 2 : 1) : {{
            interfaces = [{{ name = "enp1s0", mac = "02:00:00:00:00:0${{index}}" }}]
          }}]
        }}
        ephemeral "slipway_openshift_iso" "lab" {{
          infra_env_id = slipway_openshift_infra_env.lab.id
        }}
        resource "slipway_kubevirt_vm" "node" {{
          count      = local.is_updated ? 2 : 1
          name       = "node-${{count.index}}"
          cpu        = {{ cores = 8 }}
          memory     = "32Gi"
          interfaces = [{{ name = "pod", mac = "02:00:00:00:00:0${{count.index}}", guest_cidr = "192.168.${{count.index}}.0/24" }}]
          disks = [
            {{ name = "root", size = "120Gi", bus = "virtio", boot_order = 1 }},
            {{ name = "iso", size = "2Gi", cdrom = true, boot_order = 2, url_wo = ephemeral.slipway_openshift_iso.lab.url }},
          ]
        }}"#,
        lab(),
        pull_secret()
    );
    let first = r#"first = { role = "control-plane", mac = "02:00:00:00:00:00" }"#;
    let arguments =
        [first.to_owned(), format!(r#"{first}, second = {{ role = "worker", mac = "02:00:00:00:00:01" }}"#)].map(
            |hosts| {
                format!(
                    "{OF_LAB}\nhosts = {{ {hosts} }}\ndepends_on = [slipway_kubevirt_vm.node]\n\
                 timeouts = {{ create = \"1m\", update = \"1m\", hosts = \"1m\" }}"
                )
            },
        );
    run(campaign, provider, base, "openshift_installation", arguments)
}
