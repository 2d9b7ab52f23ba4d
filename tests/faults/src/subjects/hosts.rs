//! Files, runtimes and clusters on container hosts.

use std::{net::TcpStream, path::Path};

use anyhow::Result;
use serde_json::json;
use slipway_lab::{Cli, Host, KUBERNETES, Lab, Outside, Run, Settings, Workspace};

use crate::{
    trial::{Campaign, TIMEOUTS, Trial},
    wire::Wire,
    world::{Thing, World},
};

const SURVEY: &str = include_str!("survey.sh");

/// A workspace from which SSH and the API of the hosts go over the wire.
struct Site<'a> {
    workspace: Workspace,
    wire: Wire,
    hosts: &'a [Host],
}

impl<'a> Site<'a> {
    fn new(lab: &Lab, hosts: &'a [Host], provider: &Path) -> Result<Self> {
        let wire = Wire::default();
        for (host, port) in hosts.iter().flat_map(|host| [(host, 22), (host, 6443)]) {
            let listener = lab.namespace().listen("127.0.0.1:0")?;
            let (address, relay) = (host.address(), listener.local_addr()?.port());
            let rule = format!("-t nat -A OUTPUT -p tcp -d {address} --dport {port} -j REDIRECT --to-ports {relay}");
            lab.command("iptables").args(rule.split(' ')).run()?;
            let inside = host.namespace().clone();
            wire.serve(listener, move || inside.enter(|| Ok(TcpStream::connect((address, port))?)));
        }
        for host in hosts {
            host.run("mkdir -p /etc/cni/net.d; echo THEIRS=1 | tee /srv/theirs /etc/cni/net.d/theirs.txt")?;
        }
        Ok(Self { workspace: lab.workspace(Cli::Terraform, provider)?, wire, hosts })
    }

    fn run(&self, campaign: &mut Campaign, provider: &str, kind: &'static str, arguments: [String; 2]) -> Result<()> {
        let look = || {
            self.hosts.iter().try_fold(World::default(), |world, host| {
                let survey = host.run(SURVEY)?;
                Ok(world.and(survey.lines().map(|line| Thing::of_line(&format!("{} {line}", host.name()))).collect()))
            })
        };
        let (Self { workspace, wire, .. }, base) = (self, format!("provider \"slipway\" {{\n{provider}\n}}"));
        campaign.run(&Trial { workspace, wire, look: &look, base, kind, arguments, is_one_way: false })
    }
}

pub fn file(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let lab = Lab::new()?;
    let hosts = lab.hosts(&["box"])?;
    let arguments = ["first", "second"].map(|content| {
        let address = hosts[0].address();
        format!("host = {{ address = \"{address}\" }}\npath = \"/srv/new/deep/key\"\ncontent = {content:?}\n{TIMEOUTS}")
    });
    Site::new(&lab, &hosts, provider)?.run(campaign, &lab.ssh_hcl(), "node_file", arguments)
}

pub fn runtime(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let lab = Lab::new()?;
    let (hosts, outside) = (lab.hosts(&["box"])?, Outside::start(&lab)?);
    // A package's configuration file outlasts its removal, so it is there from the start.
    hosts[0].run("cp -a /etc/containerd /root")?;
    outside.strip(&hosts[0])?;
    hosts[0].run("cp -a /root/containerd /etc")?;
    let proxy = format!("http://ops:{}@{}", Outside::TINYPROXY_PASSWORD, Outside::TINYPROXY);
    let arguments = [".first.example", ".second.example"].map(|exempt| {
        let settings = Settings::none()
            .with("host.address", hosts[0].address().to_string())
            .with("runtime.source", "distro")
            .with("proxy", json!({ "http": proxy, "https": proxy, "no_proxy": [exempt] }));
        settings.to_string()
    });
    let settings = format!("{}\n{}", lab.ssh_hcl(), outside.mirror().downloads_hcl());
    Site::new(&lab, &hosts, provider)?.run(campaign, &settings, "container_runtime", arguments)
}

fn control_plane(host: &Host) -> Settings {
    let settings = Settings::container_hosts().with("name", "it").with("kubernetes_version", KUBERNETES);
    settings.with("control_plane.hosts", json!({ host.name(): { "address": host.address() } }))
}

/// Its update restarts the kubelet with a new flag.
pub fn cluster(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let lab = Lab::new()?;
    let hosts = lab.hosts(&["cp-1"])?;
    let arguments =
        ["100", "90"].map(|it| control_plane(&hosts[0]).with("extra_args.kubelet.max-pods", it).to_string());
    Site::new(&lab, &hosts, provider)?.run(campaign, &lab.ssh_hcl(), "k8s_cluster", arguments)
}

/// Its update adds a worker.
pub fn worker(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let lab = Lab::new()?;
    let hosts = lab.hosts(&["cp-1", "worker-1"])?;
    let alone = control_plane(&hosts[0]).with("builtin_network", true);
    let grown = alone.clone().with("worker_pools.workers.hosts.worker-1.address", hosts[1].address().to_string());
    Site::new(&lab, &hosts, provider)?.run(
        campaign,
        &lab.ssh_hcl(),
        "k8s_cluster",
        [alone, grown].map(|it| it.to_string()),
    )
}
