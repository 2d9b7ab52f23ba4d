//! A site, and a working directory with the module in it.

use std::{fs, ops::Deref, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use slipway_lab::{Checked, Cli, Running, Workspace, wait_until};
use slipway_stand_ins::{OpenShiftSite, Route53};

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-slipway");
/// For anything that is expected to happen; only a failing test waits this long.
pub const LONG: Duration = Duration::from_secs(90);
pub const CLUSTER: &str = "slipway_openshift_assisted_cluster.this";
pub const INSTALLATION: &str = "slipway_openshift_installation.this";

pub struct Stage {
    pub tofu: Workspace,
    pub site: OpenShiftSite,
    _dns: Route53,
}

impl Stage {
    /// For a cluster named `lab`.
    pub fn new(cli: Cli, variables: Value) -> Result<Self> {
        let dns = Route53::start()?;
        let site = OpenShiftSite::start(&dns.url())?;
        let mut tofu = site.workspace(cli, PROVIDER, variables)?;
        OpenShiftSite::vary(&tofu, json!({ "name": "lab", "timeouts": timeouts() }))?;
        let log = log_of(&tofu);
        tofu.env("TF_LOG_PROVIDER", "INFO").env("TF_LOG_PATH", log);
        Ok(Self { tofu, site, _dns: dns })
    }

    pub fn vary(&self, changes: Value) -> Result<()> {
        OpenShiftSite::vary(&self.tofu, changes)
    }

    /// The only cluster in the service.
    pub fn cluster(&self) -> Result<Value> {
        let mut clusters = self.site.assisted.clusters();
        ensure!(clusters.len() == 1, "there are {} clusters", clusters.len());
        clusters.pop().context("no cluster")
    }

    /// Starts an apply, and waits until the provider has logged `message`.
    pub fn apply_until(&self, message: &str) -> Result<Running> {
        fs::write(log_of(self), "")?;
        let applying = self.spawn_apply()?;
        let has_logged = wait_until(message, LONG, || {
            ensure!(fs::read_to_string(log_of(self))?.contains(message), "it is not in the log");
            Ok(())
        });
        match has_logged {
            Ok(()) => Ok(applying),
            Err(error) => Err(error.context(applying.kill()?)),
        }
    }

    /// Applies until the provider has logged `message`, and presses Ctrl-C.
    pub fn interrupt_at(&self, message: &str) -> Result<Checked> {
        let applying = self.apply_until(message)?;
        applying.interrupt()?;
        applying.finish(LONG)?.fails_with("Interrupted while waiting for")
    }

    /// The UIDs of the VMs and their disks.
    pub fn machines(&self) -> Result<Vec<String>> {
        let uids = self.site.api.kubectl(&[
            "get",
            "virtualmachines,datavolumes",
            "--output=jsonpath={.items[*].metadata.uid}",
        ])?;
        Ok(uids.split_whitespace().map(str::to_owned).collect())
    }

    /// How often the service was asked to install a cluster, since this was last called.
    pub fn installations(&self) -> usize {
        self.site.assisted.take_writes().iter().filter(|it| *it == "POST clusters/{}/actions/install").count()
    }

    pub fn destroy_all(&self) -> Result<Checked> {
        let destroyed = self.destroy().succeeds()?;
        self.site.assert_clean()?;
        Ok(destroyed)
    }
}

impl Deref for Stage {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.tofu
    }
}

/// Waits that end soon enough for a failing test to say why.
pub fn timeouts() -> Value {
    json!({ "hosts": "1m", "create": "1m", "update": "1m" })
}

fn log_of(workspace: &Workspace) -> PathBuf {
    workspace.home().join("provider.log")
}

/// Each host of a cluster as `name role disk status`.
pub fn hosts(cluster: &Value) -> Vec<String> {
    let fields = ["requested_hostname", "role", "installation_disk_path", "status"];
    let line = |host: &Value| fields.map(|field| host[field].as_str().unwrap_or_default()).join(" ");
    let mut lines: Vec<_> = cluster["hosts"].as_array().into_iter().flatten().map(line).collect();
    lines.sort();
    lines
}
