//! All that the module `openshift-on-kubevirt` needs around it, for its tests and its demo.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use slipway_lab::{ApiServer, Cli, Workspace};

use crate::{AssistedService, Console, Definitions, Edition, KubeVirt, LoadBalancers};

const MODULE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/modules/openshift-on-kubevirt");
const KINDS: &str = "virtualmachines,virtualmachineinstances,datavolumes,persistentvolumeclaims,secrets,services,\
    network-attachment-definitions";

/// A real API server with stand-ins for KubeVirt and load balancers, a hosted Assisted Installer, and a DNS zone.
pub struct OpenShiftSite {
    /// The Assisted Installer.
    pub assisted: AssistedService,
    dns: Console,
    zone: String,
    _controllers: (KubeVirt, LoadBalancers),
    /// The cluster of the VMs, which also plays each installed cluster.
    pub api: ApiServer,
}

impl OpenShiftSite {
    /// The password in the pull secret that [`workspace`](Self::workspace) gives the module.
    pub const REGISTRY_PASSWORD: &str = "stand-in-registry-password";

    /// Makes the zone `example.com` in the Route 53 at `dns_url`.
    pub fn start(dns_url: &str) -> Result<Self> {
        let ((api, kubevirt), dns) = (KubeVirt::cluster(Definitions::strictest(), &[])?, Console::new(dns_url)?);
        let controllers = (kubevirt, LoadBalancers::start(&api.kubeconfig())?);
        let (assisted, zone) = (AssistedService::start(Edition::Hosted, &api)?, dns.create_zone("example.com", false)?);
        Ok(Self { assisted, dns, zone, _controllers: controllers, api })
    }

    /// A working directory that holds the module as it is, with a pull secret and a base domain.
    pub fn workspace(&self, cli: Cli, provider: impl AsRef<Path>, variables: Value) -> Result<Workspace> {
        let mut workspace = Workspace::new(cli, provider)?;
        workspace.copy_example(MODULE)?;
        workspace.write_file("kubeconfig", self.api.kubeconfig())?;
        workspace.env("KUBE_CONFIG_PATH", "kubeconfig");
        self.dns.configure(&mut workspace);
        self.assisted.configure(&mut workspace);
        let usual = json!({ "base_domain": "example.com", "pull_secret": AssistedService::pull_secret(Self::REGISTRY_PASSWORD) });
        workspace.write_file("terraform.tfvars.json", usual.to_string())?;
        Self::vary(&workspace, variables)?;
        Ok(workspace)
    }

    /// Changes some of a workspace's variables.
    pub fn vary(workspace: &Workspace, changes: Value) -> Result<()> {
        let mut variables = serde_json::from_slice(&std::fs::read(workspace.dir().join("terraform.tfvars.json"))?)?;
        json_patch::merge(&mut variables, &changes);
        workspace.write_file("terraform.tfvars.json", variables.to_string())
    }

    /// The zone's records, as `NAME TYPE TTL VALUES`.
    pub fn records(&self) -> Result<Vec<String>> {
        self.dns.records(&self.zone)
    }

    /// The objects of the kinds that the module makes, as `kind/name`.
    pub fn objects(&self) -> Result<Vec<String>> {
        let all = self.api.kubectl(&["get", KINDS, "--output=name"])?;
        Ok(all.lines().filter(|name| *name != "service/kubernetes").map(str::to_owned).collect())
    }

    /// Fails if anything is left in the cluster, the zone or the Assisted Installer.
    pub fn assert_clean(&self) -> Result<()> {
        let left = [self.objects()?, self.records()?].concat();
        ensure!(left.is_empty(), "these are left: {left:?}");
        self.assisted.assert_clean()
    }
}
