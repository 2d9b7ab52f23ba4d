//! The container runtime, alone and in a cluster, behind real proxies and in front of a real registry.

use std::{fs, ops::Deref, path::PathBuf};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use slipway_lab::{Checked, Cli, Host, Lab, Outcome, Outside, Settings, Workspace, wait_until};

use crate::scene::{LONG, PROVIDER, Scene, assert_reset};

const RUNTIME: &str = "slipway_container_runtime.it";
const SQUID_URL: &str = "http://ops:pr%25xy%40pass%3Aw0rd@172.30.0.1:3128";

/// One `slipway_container_runtime`, with a record of all that the CLI has said of it.
struct Alone {
    workspace: Workspace,
    settings: Settings,
    provider: String,
    /// Lines of HCL for the resource's body.
    expressions: String,
    log: PathBuf,
    said: String,
}

impl Alone {
    fn new(lab: &Lab, cli: Cli, outside: &Outside, host: &Host) -> Result<Self> {
        let mut workspace = lab.workspace(cli, PROVIDER)?;
        let log = workspace.log_at("TRACE");
        let settings = Settings::none().with("host.address", host.address().to_string());
        let provider = format!("{}\n{}", lab.ssh_hcl(), outside.mirror().downloads_hcl());
        Ok(Self { workspace, settings, provider, expressions: String::new(), log, said: String::new() })
    }

    fn set(&mut self, path: &str, value: impl Into<Value>) -> Result<&mut Self> {
        self.settings = self.settings.clone().with(path, value);
        let Self { provider, settings, expressions, .. } = &*self;
        self.workspace.write(&format!(
            "provider \"slipway\" {{\n{provider}\n}}\nresource \"slipway_container_runtime\" \"it\" {{\n{settings}{expressions}\n}}\n"
        ))?;
        Ok(self)
    }

    fn apply(&mut self) -> Outcome {
        let outcome = self.workspace.apply();
        self.said += &outcome.to_string();
        outcome
    }

    fn converge(&mut self) -> Result<Checked> {
        let applied = self.apply().succeeds()?;
        self.assert_empty_plan()?;
        Ok(applied)
    }
}

impl Deref for Alone {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

/// Has the host note every command line that the provider sends.
fn record_commands(host: &Host) -> Result<()> {
    host.run(
        r#"install -m 666 /dev/null /var/log/commands
           printf '#!/bin/sh\necho "$*" >>/var/log/commands\nexec /usr/bin/sudo "$@"\n' >/usr/local/bin/sudo
           chmod 755 /usr/local/bin/sudo"#,
    )?;
    Ok(())
}

/// Fails if `shown`, the host's command lines, or what its ordinary users can read holds a password in any spelling.
fn assert_no_secrets(host: &Host, shown: &str) -> Result<()> {
    let on_host = host.run(
        "cat /var/log/commands; systemctl show containerd; journalctl --no-pager
         find /etc /var/log /run/slipway -type f -perm -o=r -size -64k -exec cat {} + | tr -d '\\0'",
    )?;
    ensure!(on_host.contains("converge runtime"), "the command lines were not recorded");
    for (user, password) in
        [("ops", Outside::SQUID_PASSWORD), ("ops", Outside::TINYPROXY_PASSWORD), ("robot", Outside::REGISTRY_PASSWORD)]
    {
        let in_url = password.replace('%', "%25").replace('@', "%40").replace(':', "%3A");
        let quoted = json!(password).to_string().trim_matches('"').to_owned();
        // Files travel in base64, where a text has one of three spellings.
        let encoded = [0, 1, 2].map(|skip| BASE64_STANDARD.encode(&password[skip..skip + 9]));
        let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
        for spelling in [password.to_owned(), in_url, quoted, basic].into_iter().chain(encoded) {
            let line = shown.lines().chain(on_host.lines()).find(|line| line.contains(&spelling));
            ensure!(line.is_none(), "{spelling} shows in {line:?}");
        }
    }
    Ok(())
}

/// How often containerd has started.
fn starts(host: &Host) -> Result<usize> {
    Ok(host
        .run("journalctl --sync; journalctl -u containerd -o cat")?
        .matches("containerd successfully booted")
        .count())
}

/// Pulls an image through the CRI, as a kubelet does. The request is a gRPC frame around two nested fields.
fn pull(host: &Host, image: &str) -> Result<()> {
    let length = image.len();
    let frame = format!(r"\x00\x00\x00\x00\x{:02x}\x0a\x{:02x}\x0a\x{length:02x}{image}", length + 4, length + 2);
    let answer = host.run(&format!(
        "printf '{frame}' | curl -sS -D - -o /dev/null --http2-prior-knowledge -H 'Content-Type: application/grpc' \
           --unix-socket /run/containerd/containerd.sock --data-binary @- http://localhost/runtime.v1.ImageService/PullImage"
    ))?;
    let images = host.run("ctr -n k8s.io images ls -q")?;
    ensure!(images.lines().any(|name| name == image), "{image} was not pulled: {answer}");
    Ok(())
}

fn trusted(outside: &Outside) -> Value {
    json!({ "ca_certificate": outside.ca(), "username": "robot", "password": Outside::REGISTRY_PASSWORD })
}

fn tinyproxy() -> Value {
    let url = format!("http://ops:{}@{}", Outside::TINYPROXY_PASSWORD, Outside::TINYPROXY);
    json!({ "http": url, "https": url })
}

#[test]
fn a_bare_machine_gets_a_pinned_containerd_that_pulls_through_a_proxy() -> Result<()> {
    let lab = Lab::new()?;
    let ([host], outside) = (lab.hosts(&["box"])?, Outside::start(&lab)?);
    outside.push(&["outside", "inside-0", "inside-1", "inside-2", "mirrored", "tiny", "none"])?;
    outside.strip(&host)?;
    record_commands(&host)?;
    let mut registries: Value = Outside::INSIDE.iter().map(|name| (*name, trusted(&outside))).collect();
    registries[Outside::REGISTRY] = trusted(&outside);
    let squid = format!("http://{}", Outside::SQUID);
    let mut it = Alone::new(&lab, Cli::Tofu, &outside, &host)?;
    it.set("runtime", json!({ "source": "distro", "registries": registries }))?;
    it.set("proxy", json!({ "http": squid, "https": squid, "username": "ops", "password": Outside::SQUID_PASSWORD }))?;

    host.run("mv /etc/os-release /root; printf 'ID=alpine\\nPRETTY_NAME=\"Alpine Linux v3.22\"\\n' >/etc/os-release")?;
    it.apply().fails_with("It runs Alpine Linux v3.22, which is not supported")?;
    host.run("mv /root/os-release /etc; test ! -e /etc/slipway -a ! -e /var/lib/slipway")?;

    // The package comes through the proxy, and an upgrade that would replace it leaves it alone.
    it.converge().with_context(|| outside.log("squid-requests") + &outside.log("squid-messages"))?;
    let version = host.run("dpkg-query -W -f '${Version}' containerd")?;
    assert!(version.starts_with(it.resource(RUNTIME)?["values"]["installed_version"].as_str().context("no version")?));
    host.run(&format!(
        "echo 'deb [trusted=yes] {} ./' >>/etc/apt/sources.list; apt-get -q update
         apt-get -s -o Dir::Etc::PreferencesParts=/nonexistent install containerd | grep '^Inst containerd .*-99 ' >/dev/null
         apt-get -s dist-upgrade >/root/upgrade; if grep containerd /root/upgrade; then exit 1; fi
         apt-get -qy install --only-upgrade containerd; crictl --version; runc --version",
        outside.url("packages.test/updates")
    ))?;
    assert_eq!(host.run("dpkg-query -W -f '${Version}' containerd")?, version);

    // Only a proxy can resolve the outside, and Squid refuses to go anywhere else.
    pull(&host, &format!("{}/lab/busybox:outside", Outside::REGISTRY))?;
    for (index, registry) in Outside::INSIDE.iter().enumerate() {
        pull(&host, &format!("{registry}/lab/busybox:inside-{index}"))?;
    }

    // A mirror needs no restart, nor does a hand edit that containerd never loaded.
    let started = starts(&host)?;
    registries["docker.io"] = json!({ "mirrors": [Outside::REGISTRY] });
    it.set("runtime.registries", registries)?.converge()?;
    pull(&host, "docker.io/lab/busybox:mirrored")?;
    let files = "cat /etc/containerd/config.toml /etc/apt/apt.conf.d/99slipway-proxy";
    let sound = host.run(files)?;
    host.run("echo '# edited' >>/etc/containerd/config.toml; rm /etc/apt/apt.conf.d/99slipway-proxy")?;
    it.converge()?.and_says("/etc/containerd/config.toml was changed")?.and_says("99slipway-proxy was changed")?;
    assert_eq!((host.run(files)?, starts(&host)?), (sound.clone(), started));

    // One that it did load is mended with a restart.
    host.run("echo '# edited' >>/etc/containerd/config.toml; systemctl restart containerd")?;
    it.apply().succeeds()?.and_says("This plan may restart containerd on")?;
    assert_eq!((host.run(files)?, starts(&host)?), (sound.clone(), started + 2));

    // One patch stops containerd, and the other only its CRI plugin.
    let no_such_handler = "[plugins.\"io.containerd.grpc.v1.cri\".containerd]\ndefault_runtime_name = \"absent\"";
    for (patch, complaint) in [("state = \"/proc/absent\"", "/proc/absent"), (no_such_handler, "absent")] {
        it.set("runtime.config_patch", patch)?
            .apply()
            .fails_with("the previous one is back in effect")?
            .and_says(complaint)?;
        assert_eq!(host.run(&format!("systemctl -q is-active containerd; {files}"))?, sound);
    }
    it.set("runtime.config_patch", Value::Null)?.assert_empty_plan()?;

    let started = starts(&host)?;
    it.set("proxy", tinyproxy())?.converge()?;
    pull(&host, &format!("{}/lab/busybox:tiny", Outside::REGISTRY))?;
    assert!(outside.log("tinyproxy").contains(&format!("CONNECT {}", Outside::REGISTRY)));
    assert_eq!(starts(&host)?, started + 1);
    let log = fs::read_to_string(&it.log)?;
    assert!(log.contains("running a script on"));
    assert_no_secrets(&host, &(log + &it.said))?;

    it.set("proxy", Value::Null)?.converge()?;
    assert_eq!(host.run("find /etc -name '*slipway-proxy*' -o -name containerd.service.d")?, "");
    assert!(pull(&host, &format!("{}/lab/busybox:none", Outside::REGISTRY)).is_err());

    it.destroy().succeeds()?;
    assert_eq!(leftovers(&host)?, "");
    host.run("! command -v containerd")?;
    Ok(())
}

fn leftovers(host: &Host) -> Result<String> {
    host.run(
        "find /etc /usr/local /var/lib -xdev -path /var/lib/containerd -prune -o \\
             \\( -name '*slipway*' -o -name 'crictl*' -o -name 'http-proxy*' -o -path '*/certs.d/*' \\) -print",
    )
}

mod slow {
    use super::*;

    #[test]
    fn a_new_proxy_restarts_a_nodes_containerd_once_and_its_pod_survives() -> Result<()> {
        let lab = Lab::new()?;
        let ([node], outside) = (lab.hosts(&["cp-1"])?, Outside::start(&lab)?);
        outside.push(&["pod"])?;
        record_commands(&node)?;
        node.run(
            r#"printf '#!/bin/sh\ntouch /run/other-runc-ran\nexec /usr/sbin/runc "$@"\n' >/usr/local/bin/other-runc
               chmod 755 /usr/local/bin/other-runc"#,
        )?;
        let found = node.run("cat /etc/containerd/config.toml")?;
        let mut scene = Scene::on_hosts(&lab, Cli::Terraform, &node, &[])?;
        let log = scene.trace();
        let registry = json!({ "ca_certificate": outside.ca(), "username": "robot" });
        scene.set("builtin_network", false)?.set("proxy", json!({ "https": SQUID_URL }))?;
        scene.set("runtime.registries", json!({ Outside::REGISTRY: registry }))?.set("passwords_wo_version", "1")?;
        scene.set("registry_passwords_wo", json!({ Outside::REGISTRY: Outside::REGISTRY_PASSWORD }))?;
        let created = scene.set("runtime.classes.other.path", "/usr/local/bin/other-runc")?.apply().succeeds()?;
        assert_eq!(
            node.run(r"tr '\0' '\n' </proc/$(systemctl show -p MainPID --value containerd)/environ | grep ^NO_PROXY")?,
            format!(
                "NO_PROXY=localhost,127.0.0.1,10.244.0.0/16,10.96.0.0/12,.svc,.cluster.local,{},api.it.internal",
                Lab::SUBNET
            )
        );

        let kubectl = scene.kubectl()?;
        let image = format!("{}/lab/busybox:pod", Outside::REGISTRY);
        let objects = json!({ "apiVersion": "v1", "kind": "List", "items": [
            { "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": { "name": "other" }, "handler": "other" },
            { "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "sleeper" }, "spec": {
                "nodeName": "cp-1", "hostNetwork": true, "runtimeClassName": "other", "automountServiceAccountToken": false,
                "containers": [{ "name": "sleeper", "image": image, "command": ["sleep", "86399"] }],
            } },
        ] });
        wait_until("the default service account", LONG, || kubectl.apply(&objects.to_string()))?;
        let sleeper = || node.run("test -e /run/other-runc-ran; pgrep -xf 'sleep 86399'");
        let pid = wait_until("the pod", LONG, || {
            sleeper().with_context(|| kubectl.run(&["describe", "pod"]).unwrap_or_default())
        })?;

        let started = starts(&node)?;
        let changed = scene.set("proxy", tinyproxy())?.apply().succeeds()?.and_says("cp-1: containerd restarted")?;
        scene.apply().succeeds()?.and_says("No changes")?;
        assert_eq!((starts(&node)?, sleeper()?), (started + 1, pid));
        assert_eq!(
            wait_until("the kubelet to reconnect", LONG, || kubectl.run(&["exec", "sleeper", "--", "cat", "/tag"]))?,
            "pod"
        );
        scene
            .set("runtime", json!({ "type": "cri-o", "version": "1.34.1" }))?
            .set("registry_passwords_wo", Value::Null)?;
        scene.plan().fails_with("runtime.type cannot be changed")?;

        assert_no_secrets(&node, &format!("{}{}{}", fs::read_to_string(log)?, *created, *changed))?;
        let arguments = kubectl.get(&["secret/slipway-cluster", "-n", "kube-system"])?["data"]["arguments"].clone();
        let arguments = String::from_utf8(BASE64_STANDARD.decode(arguments.as_str().context("no arguments")?)?)?;
        assert!(arguments.contains("robot") && !format!("{arguments}{}", scene.state()?).contains("try%P@ss"));

        scene.set("runtime", Value::Null)?.destroy().succeeds()?;
        assert_reset(&node)?;
        assert_eq!((node.run("cat /etc/containerd/config.toml")?, leftovers(&node)?), (found, String::new()));
        Ok(())
    }

    #[test]
    fn a_runtime_moves_from_the_archive_to_dockers_repository_and_keeps_its_machine() -> Result<()> {
        let lab = Lab::new()?;
        let ([mut host, other], outside) = (lab.hosts(&["box", "other"])?, Outside::start(&lab)?);
        outside.push(&["outside"])?;
        outside.strip(&host)?;
        let versions = outside.mirror().versions()?;
        let mut it = Alone::new(&lab, Cli::Terraform, &outside, &host)?;
        it.set("runtime", json!({ "version": versions.containerd, "runc_version": versions.runc }))?;

        // A creation that fails is resumed.
        outside.mirror().inject("runc.amd64", slipway_lab::Fault::Status(404));
        it.apply().fails_with("marked as tainted")?;
        outside.mirror().heal();
        it.untaint(RUNTIME).succeeds()?;
        it.converge()?.and_says("its creation did not finish")?;
        let running = "readlink /proc/$(systemctl show -p MainPID --value containerd)/exe";
        assert_eq!(host.run(running)?, "/usr/local/bin/containerd");

        // A package that no repository has is an error, which changes nothing.
        it.expressions = format!("proxy_password_wo = {}", slipway_lab::hcl(Outside::SQUID_PASSWORD));
        let squid = format!("http://ops@{}", Outside::SQUID);
        it.set("proxy", json!({ "http": squid, "https": squid }))?.set("passwords_wo_version", "1")?;
        it.set("runtime.source", "docker")?.set("runtime.repository_url", outside.url("download.docker.com/linux"))?;
        let key = lab.dir().join("key");
        let url = outside.mirror().url("download.docker.com/linux/debian/gpg");
        slipway_lab::Run::run(lab.command("curl").args(["-sf", "--noproxy", "*", &url, "-o"]).arg(&key))?;
        it.set("runtime.repository_key", fs::read_to_string(key)?.replace('\n', "\r\n"))?;
        it.set("runtime.version", "9.9.9")?.apply().fails_with("No repository has containerd.io 9.9.9")?;
        assert_eq!(host.run("find /etc/apt -name '*slipway*'")?, "");

        // The provider fetches the key, and apt waits for a lock.
        let repository = outside.url("download.docker.com/linux");
        let direct = outside.mirror().url("download.docker.com/linux");
        it.provider = it.provider.replace("\"mirrors\":{", &format!("\"mirrors\":{{\"{repository}\":\"{direct}\","));
        host.run(
            r#"echo 'APT::Update::Pre-Invoke { "test -e /root/held || { touch /root/held; sleep 15; }"; };' >/root/hold.conf
               systemd-run -q apt-get -c /root/hold.conf update; until [ -e /root/held ]; do sleep 0.1; done"#,
        )?;
        it.set("runtime.repository_key", Value::Null)?.set("runtime.version", versions.containerd)?;
        it.set("runtime.registries", json!({ Outside::REGISTRY: trusted(&outside) }))?.converge()?;
        assert_eq!(host.run(running)?, "/usr/bin/containerd");
        host.run("dpkg -s containerd.io; test ! -e /usr/local/bin/containerd")?;
        assert!(!it.state()?.to_string().contains("xy@pass"));
        host.reboot()?;
        pull(&host, &format!("{}/lab/busybox:outside", Outside::REGISTRY))?;
        host.run("systemctl stop containerd")?;
        it.converge()?.and_says("containerd is not running")?;

        // Neither a second resource nor a cluster takes the machine, and an import restarts nothing.
        Scene::on_hosts(&lab, Cli::Tofu, &host, &[])?
            .apply()
            .fails_with("Its runtime is a slipway_container_runtime")?;
        let started = starts(&host)?;
        it.run(&["state", "rm", RUNTIME]).succeeds()?;
        it.apply().fails_with(&format!("import it with the id \"{}\"", host.address()))?;
        it.import(RUNTIME, &format!("{}@{}:22", Host::USER, host.address())).succeeds()?;
        it.converge()?;
        assert_eq!(starts(&host)?, started);

        // Another machine is not this one, and a silent one is not gone.
        it.set("host.address", other.address().to_string())?.apply().fails_with("is not the expected one")?;
        it.set("host.address", host.address().to_string())?;
        let id = host.run("cat /etc/machine-id; cp /etc/machine-id /root; echo 0123 >/etc/machine-id")?;
        it.plan().fails_with("The address leads to another machine")?.and_says(&id)?;
        host.run("cp /root/machine-id /etc")?;
        host.kill()?;
        it.plan_detailed().exits_with(0)?.and_says("The machine could not be asked")?;
        it.destroy().fails_with("SLIPWAY_FORGET_UNREACHABLE")?;
        let state = it.state()?.to_string();
        it.workspace.env("SLIPWAY_FORGET_UNREACHABLE", "1");
        it.destroy().succeeds()?.and_says("stays behind")?;

        host.start()?;
        it.write_file("terraform.tfstate", state)?;
        it.destroy().succeeds()?;
        assert_eq!(leftovers(&host)?, "");
        // Debian's runc came with the package, and stays.
        host.run("test ! -e /usr/local/sbin/runc -a ! -e /usr/local/bin/runc; ! command -v containerd")?;
        Ok(())
    }

    #[test]
    fn a_cluster_works_through_firewalld_and_closes_it_again() -> Result<()> {
        let lab = Lab::new()?;
        let ([control_plane, worker], outside) = (lab.hosts(&["cp-1", "worker-1"])?, Outside::start(&lab)?);
        for host in [&control_plane, &worker] {
            host.run(&format!(
                "rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] {} ./' >/etc/apt/sources.list
                 export http_proxy={SQUID_URL} DEBIAN_FRONTEND=noninteractive
                 apt-get -q update; apt-get -qy --no-install-recommends install firewalld
                 systemctl start firewalld; firewall-cmd --state || {{ journalctl -u firewalld | tail; exit 1; }}",
                outside.url("packages.test/debian")
            ))?;
        }
        let scene = Scene::on_hosts(&lab, Cli::Tofu, &control_plane, &[&worker])?;
        scene.converge()?;
        scene.kubectl()?.check_pod_network("worker-1", "cp-1")?;
        assert!(worker.run("firewall-cmd --get-active-policies")?.contains("slipway-node"));

        scene.destroy().succeeds()?;
        assert!(!worker.run("firewall-cmd --get-policies; firewall-cmd --get-zones")?.contains("slipway"));
        Ok(())
    }
}
