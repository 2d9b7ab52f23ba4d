//! A cluster and an infra-env before any host boots: logins, lost replies, changes, drift and clashes.

use anyhow::{Result, ensure};
use http::Method;
use serde_json::{Value, json};
use slipway::clients::ssh::PrivateKey;
use slipway_lab::{ApiServer, Cli, Workspace, hcl, wait_until};
use slipway_stand_ins::{AssistedService, Edition, Fault, FaultProxy, Mishap};

use crate::stage::{LONG, PROVIDER};

fn workspace(cli: Cli, assisted: &AssistedService) -> Result<Workspace> {
    let mut workspace = Workspace::new(cli, PROVIDER)?;
    assisted.configure(&mut workspace);
    workspace.write_file("pull-secret.json", AssistedService::pull_secret("first"))?;
    workspace.write(&both("", ""))?;
    Ok(workspace)
}

/// A cluster and its infra-env, with further arguments.
fn both(cluster: &str, infra_env: &str) -> String {
    format!(
        r#"
        resource "slipway_openshift_assisted_cluster" "it" {{
          name             = "lab"
          base_domain      = "example.com"
          version          = "4.18"
          pull_secret      = file("pull-secret.json")
          machine_networks = ["10.0.0.0/24"]
          api_vips         = ["10.0.0.2"]
          ingress_vips     = ["10.0.0.3"]
          {cluster}
        }}
        resource "slipway_openshift_infra_env" "it" {{
          name        = "lab"
          cluster     = slipway_openshift_assisted_cluster.it.reference
          pull_secret = file("pull-secret.json")
          {infra_env}
        }}"#
    )
}

/// Applies, checks that the next plan is empty, and gives what was sent.
fn converge(tofu: &Workspace, assisted: &AssistedService, configuration: &str) -> Result<Vec<String>> {
    tofu.write(configuration)?;
    tofu.apply().succeeds()?;
    tofu.assert_empty_plan()?;
    Ok(assisted.take_writes())
}

fn id_of(objects: Vec<Value>) -> String {
    assert_eq!(objects.len(), 1);
    objects[0]["id"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn logins_lost_replies_and_killed_runs_never_make_a_second_cluster() -> Result<()> {
    let api = ApiServer::start()?;
    let assisted = AssistedService::start(Edition::Hosted, &api)?;
    let (mut tofu, proxy) = (workspace(Cli::Tofu, &assisted)?, FaultProxy::start(&assisted.url(), None)?);
    tofu.env("SLIPWAY_ASSISTED_URL", proxy.url());

    tofu.env("SLIPWAY_ASSISTED_OFFLINE_TOKEN", "a-token-that-has-lapsed");
    let refused = tofu.apply().fails_with("Could not log in to the Assisted Installer")?.and_says("invalid_grant")?;
    assert!(!refused.says("a-token-that-has-lapsed"));
    let (id, secret) = AssistedService::SERVICE_ACCOUNT;
    let account =
        format!("provider \"slipway\" {{\nassisted = {{ client_id = \"{id}\", client_secret = \"{secret}\\n\" }}\n}}");
    tofu.write_file("provider.tf", account)?;

    tofu.write_file("pull-secret.json", r#"{"auths":{"quay.io":{"auth":"YTpi"}}}"#)?;
    tofu.apply().fails_with(r#"pull secret must contain auth for "cloud.openshift.com""#)?;
    tofu.write_file("pull-secret.json", AssistedService::pull_secret("first"))?;

    let is_post = |request: &slipway_stand_ins::Request| request.method() == Method::POST;
    proxy.inflict(move |request| is_post(request).then_some(Fault::ReplyLost));
    tofu.apply().succeeds()?;
    assert_eq!(proxy.inflicted(), [Fault::ReplyLost; 2]);
    let ids = (id_of(assisted.clusters()), id_of(assisted.infra_envs()));

    let colleague = workspace(Cli::Terraform, &assisted)?;
    colleague.apply().fails_with("already has the cluster lab.example.com")?.and_says(&ids.0)?;
    colleague.import("slipway_openshift_assisted_cluster.it", &ids.0).succeeds()?;
    colleague.apply().fails_with("already has an infra-env lab")?.and_says(&ids.1)?;

    proxy.inflict(|_| Some(Fault::Refused(503)));
    tofu.plan_detailed().succeeds()?.and_says("could not be asked, so the state is kept")?;
    proxy.inflict(|_| None);
    let other = AssistedService::start(Edition::Hosted, &api)?;
    other.configure(&mut tofu);
    tofu.destroy().fails_with("The provider points at another Assisted Installer")?.and_says(&proxy.url())?;
    assisted.configure(&mut tofu);
    tofu.destroy().succeeds()?;
    assisted.assert_clean()?;

    tofu.env("SLIPWAY_ASSISTED_URL", proxy.url());
    proxy.inflict(move |request| is_post(request).then_some(Fault::Stalled));
    let applying = tofu.spawn_apply()?;
    wait_until("the cluster", LONG, || {
        ensure!(!proxy.inflicted().is_empty());
        Ok(())
    })?;
    drop(applying.kill()?);
    let left = id_of(assisted.clusters());
    proxy.inflict(|_| None);
    tofu.apply().succeeds()?;
    assert_eq!(id_of(assisted.clusters()), left);

    proxy.inflict(|_| Some(Fault::RequestLost));
    tofu.env("SLIPWAY_FORGET_UNREACHABLE", "1");
    tofu.run(&["destroy", "-auto-approve", "-refresh=false"]).succeeds()?.and_says("stays registered").map(drop)
}

#[test]
fn a_service_on_the_premises_gets_only_what_changed() -> Result<()> {
    let api = ApiServer::start()?;
    let assisted = AssistedService::start(Edition::OnPremises, &api)?;
    let mut tofu = workspace(Cli::Terraform, &assisted)?;
    tofu.env("SLIPWAY_ASSISTED_CA_CERTIFICATE", "");
    tofu.apply().fails_with("The certificate of the Assisted Installer is not trusted")?;
    assisted.configure(&mut tofu);
    converge(&tofu, &assisted, &both("", ""))?;

    let site = format!(
        r#"ssh_authorized_keys = ["{} me@laptop\n"]
        ntp_servers = ["Time.Example.com."]
        proxy = {{ http = "http://proxy.example:3128", no_proxy = [".example.com", "10.0.0.0/8"] }}"#,
        PrivateKey::generate().public()
    );
    let cluster = format!(
        r#"{site}
        topology = "compact"
        operators = ["odf"]
        install_config_overrides = "fips: true\r\n"
        manifests = {{ "a.yaml" = "kind: A", "openshift/b.json" = "{{}}" }}"#
    );
    let infra_env = format!(
        r#"{site}
        image_type = "full-iso"
        ca_certificate = {}
        kernel_arguments = ["console=ttyS0", "title=\"a b\""]
        static_network = [
          {{ interfaces = [{{ name = "eth0", mac = "02-00-00-00-00-BB", addresses = ["10.0.0.11/24", "fd00::11/64"] }}] }},
          {{ interfaces = [{{ name = "eth0", mac = "02:00:00:00:00:aa" }}], nmstate = "interfaces: [{{name: bond0, type: bond}}]" }},
        ]"#,
        hcl(format!("# Our authority\r\n{}", api.ca_pem()))
    );
    let all = both(&cluster, &infra_env);
    let sent = [
        "PATCH clusters/{} additional_ntp_source,http_proxy,https_proxy,no_proxy,olm_operators,schedulable_masters,ssh_public_key",
        "PATCH clusters/{}/install-config",
        "POST clusters/{}/manifests content,file_name,folder",
        "POST clusters/{}/manifests content,file_name,folder",
        "PATCH infra-envs/{} additional_ntp_sources,additional_trust_bundle,image_type,kernel_arguments,proxy,ssh_authorized_key,static_network_config",
    ];
    assert_eq!(converge(&tofu, &assisted, &all)?, sent);

    let respelled =
        all.replace("\"4.18\"", "\"v4.18\"").replace("\"lab\"\n          base", "\"LAB\"\n base").replace("-BB", "-bb");
    tofu.write(&respelled.replace("\"a.yaml\" = \"kind: A\"", "\"a.yaml\" = \"kind: A\\r\\n\""))?;
    tofu.write_file("pull-secret.json", format!("\u{feff}{}\r\n", AssistedService::pull_secret("first")))?;
    tofu.assert_empty_plan()?;

    let (cluster, infra_env) = (id_of(assisted.clusters()), id_of(assisted.infra_envs()));
    assisted.by_hand(
        "PATCH",
        &format!("clusters/{cluster}"),
        json!({ "service_networks": [{ "cidr": "172.16.0.0/16" }] }),
    )?;
    assisted.by_hand("DELETE", &format!("clusters/{cluster}/manifests?file_name=a.yaml"), Value::Null)?;
    assisted.by_hand("PATCH", &format!("infra-envs/{infra_env}"), json!({ "static_network_config": [] }))?;
    let mended = ["PATCH clusters/{} service_networks", sent[2], "PATCH infra-envs/{} static_network_config"];
    assert_eq!(converge(&tofu, &assisted, &all)?, mended);

    tofu.write(&all.replace("10.0.0.2\"", "10.0.0.4\""))?;
    tofu.apply().fails_with("only once a host in their network has registered")?;
    let without_vips = |text: &str| {
        text.replace(r#"["10.0.0.2"]"#, "[]").replace(r#"["10.0.0.3"]"#, "[]\nuser_managed_networking = true")
    };
    converge(&tofu, &assisted, &without_vips(&all))?;

    tofu.write_file("pull-secret.json", AssistedService::pull_secret("second"))?;
    let bare = without_vips(&both("", ""));
    let emptied = converge(&tofu, &assisted, &bare.replace("\"4.18\"", "\"4.18.21\""))?;
    assert_eq!(emptied[0], sent[0].replace("olm_operators", "olm_operators,pull_secret"));
    let (_, manifests) = assisted.by_hand("GET", &format!("clusters/{cluster}/manifests"), Value::Null)?;
    assert_eq!((manifests, &assisted.clusters()[0]["id"]), (json!([]), &json!(cluster)));

    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data-sources/slipway_openshift_versions");
    tofu.copy_example(examples)?;
    let newest = "data \"slipway_openshift_versions\" \"all\" {}\n".to_owned();
    converge(
        &tofu,
        &assisted,
        &(newest + &both("", "").replace("\"4.18\"", "data.slipway_openshift_versions.all.latest")),
    )?;
    assert_ne!(id_of(assisted.clusters()), cluster);
    assert_eq!(
        (assisted.clusters()[0]["openshift_version"].take(), tofu.output("newest")?),
        (json!("4.20.4"), json!("4.18.21"))
    );

    let early = format!(
        "ephemeral \"slipway_openshift_credentials\" \"it\" {{\ncluster_id = \"{}\"\n}}",
        id_of(assisted.clusters())
    );
    tofu.write_file("data-source.tf", early)?;
    tofu.plan().fails_with("The cluster lab is not installed")?;
    tofu.write_file("data-source.tf", "")?;
    assisted.arrange(Mishap::DeletionFails);
    tofu.destroy().succeeds()?;
    assisted.assert_clean()
}
