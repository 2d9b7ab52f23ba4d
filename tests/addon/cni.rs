//! The life of each CNI: on stand-ins for its files, and in `conformance` on upstream's own.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use slipway_lab::{Cli, hcl, wait_until};
use slipway_stand_ins::{CalicoOperator, Mood, PodNetwork};

use crate::{
    releases::{Files, run_helm},
    stage::{LONG, Stage, resource},
};

const CNI: &str = "slipway_cni_plugin.it";

fn cni(kind: &str, version: &str, more: &str) -> String {
    resource("cni_plugin", &format!("type = \"{kind}\"\nversion = \"{version}\"\n{more}"))
}

/// What has to be true the moment that an apply ends.
fn assert_ready(stage: &Stage, agent: &str, version: &str) -> Result<Value> {
    for node in stage.get("nodes")?["items"].as_array().context("no nodes")? {
        assert_eq!(node["status"]["conditions"][0]["status"], "True");
    }
    assert_eq!(stage.get("-n kube-system deployment/coredns")?["status"]["availableReplicas"], 1);
    let daemons = stage.get(agent)?;
    let (status, container) = (&daemons["status"], &daemons["spec"]["template"]["spec"]["containers"][0]);
    assert_eq!(status["observedGeneration"], daemons["metadata"]["generation"]);
    assert_eq!([&status["updatedNumberScheduled"], &status["numberAvailable"]], [&status["desiredNumberScheduled"]; 2]);
    assert!(container["image"].to_string().contains(version), "{container}");
    Ok(container.clone())
}

/// Deletes one object and edits another. The plan must name both, and the apply undo both.
fn assert_heals(
    stage: &Stage,
    deleted: &str,
    edited: &str,
    edit: Value,
    pointer: &str,
    names: [&str; 2],
) -> Result<()> {
    let before = stage.get(edited)?.pointer(pointer).cloned();
    stage.kubectl(&format!("delete {deleted}"))?;
    stage.patch(edited, edit)?;
    assert_ne!(stage.get(edited)?.pointer(pointer), before.as_ref());
    stage
        .apply()
        .succeeds()?
        .and_says(&format!("{} is missing", names[0]))?
        .and_says(&format!("{} was edited", names[1]))?;
    assert!(stage.has(deleted)?);
    assert_eq!(stage.get(edited)?.pointer(pointer), before.as_ref());
    stage.assert_empty_plan_offline()
}

fn calico(files: Files) -> Result<()> {
    const AGENT: &str = "-n calico-system daemonset/calico-node";
    const INSTALLATION: &str = "installations.operator.tigera.io/default";
    let stage = Stage::new(Cli::Tofu, 2, PodNetwork::FromCni)?;
    let (operator, [old, new]) = (CalicoOperator::start(&stage.api.kubeconfig())?, files.calico(&stage)?);

    stage.write(&cni("calico", old, "pod_cidr = \"192.168.0.0/16\""))?;
    stage.apply().fails_with("The cluster was built for 10.20.0.0/16")?;
    assert!(!stage.has("namespace/tigera-operator")?);

    stage.converge(&cni("calico", old, ""))?;
    assert_ready(&stage, AGENT, old)?;
    assert_eq!(operator.pools_seen(), ["10.20.0.0/16"]);
    assert!(std::fs::metadata(stage.dir().join("terraform.tfstate"))?.len() < 50_000);

    let options = "mtu = 1400\nregistry = \"mirror.test\"\ncalico = { encapsulation = \"ipip\", dataplane = \"bpf\" }";
    stage.converge(&cni("calico", new, options))?.and_says("may restart the pods of calico")?;
    assert_ready(&stage, AGENT, &format!("mirror.test/calico/node:v{new}"))?;
    assert!(!stage.has("crd/adminnetworkpolicies.policy.networking.k8s.io")?);
    let network = stage.get(INSTALLATION)?["spec"]["calicoNetwork"].take();
    assert_eq!(
        [&network["bgp"], &network["linuxDataplane"], &network["ipPools"][0]["encapsulation"]],
        ["Enabled", "BPF", "IPIP"]
    );
    let endpoint = stage.get("-n tigera-operator configmap/kubernetes-services-endpoint")?;
    assert_eq!(endpoint["data"]["KUBERNETES_SERVICE_HOST"], "api.lab.internal");

    let mut pools = network["ipPools"].clone();
    pools[0]["natOutgoing"] = "Disabled".into();
    assert_heals(
        &stage,
        "-n tigera-operator serviceaccount/tigera-operator",
        INSTALLATION,
        json!({ "spec": { "calicoNetwork": { "ipPools": pools } } }),
        "/spec/calicoNetwork/ipPools/0/natOutgoing",
        ["ServiceAccount tigera-operator/tigera-operator", "Installation default"],
    )?;

    stage.write(&cni("calico", new, &options.replace("1400", "1300")))?;
    operator.set_mood(Mood::Slow);
    stage.interrupt_at("Installation default has a change that its controller has not seen yet")?;
    operator.set_mood(Mood::Degraded);
    stage.interrupt_at("TigeraStatus calico is Degraded: Unknown: Error querying the MTU")?;
    operator.set_mood(Mood::Well);
    stage.converge(&cni("calico", new, options))?.and_says("the last apply did not finish")?;

    stage.run(&["state", "rm", CNI]).succeeds()?;
    stage.write(&format!("resource \"slipway_cni_plugin\" \"it\" {{\ntype = \"calico\"\n{options}\n}}"))?;
    stage.import(CNI, "calico").succeeds()?;
    stage.assert_empty_plan()?;

    operator.set_mood(Mood::Slow);
    let destroying = stage.spawn(&["destroy", "-auto-approve"])?;
    wait_until("the deletion", LONG, || {
        stage.get(INSTALLATION)?["metadata"]["deletionTimestamp"].as_str().map(drop).context("not yet")
    })?;
    assert!(stage.has("-n tigera-operator deployment/tigera-operator")?);
    operator.set_mood(Mood::Well);
    destroying.finish(LONG)?.succeeds()?;
    stage.assert_clean(&["calico-system"])
}

fn cilium(files: Files) -> Result<()> {
    const AGENT: &str = "-n kube-system daemonset/cilium";
    const SETTINGS: &str = "-n kube-system configmap/cilium-config";
    let stage = Stage::new(Cli::Terraform, 1, PodNetwork::FromCni)?;
    let [old, new] = files.cilium(&stage)?;

    stage.converge(&cni("cilium", old, ""))?;
    assert_ready(&stage, AGENT, old)?;
    assert_eq!(stage.get(SETTINGS)?["data"]["ipam"], "kubernetes");
    assert_eq!(stage.get("-n kube-system deployment/cilium-operator")?["spec"]["replicas"], 1);

    let options = r#"registry = "mirror.test"
        cilium = { kube_proxy_replacement = true, encryption = "wireguard", hubble_ui = true, values = "debug: {enabled: true}" }"#;
    stage.converge(&cni("cilium", new, options))?;
    let agent = assert_ready(&stage, AGENT, &format!("mirror.test/cilium/cilium:v{new}"))?;
    assert!(agent["env"].to_string().contains("api.lab.internal"), "{agent}");
    assert_eq!(stage.get(SETTINGS)?["data"]["enable-wireguard"], "true");
    assert!(
        !stage
            .kubectl("get daemonsets,deployments -A -o jsonpath={..containers[*].image}")?
            .contains("quay.io/cilium/cilium")
    );
    assert!(run_helm(&stage, "list -n kube-system")?.contains(&format!("cilium-{new}")));

    assert_heals(
        &stage,
        "-n kube-system serviceaccount/cilium-operator",
        SETTINGS,
        json!({ "data": { "ipam": "eni" } }),
        "/data/ipam",
        ["ServiceAccount kube-system/cilium-operator", "ConfigMap kube-system/cilium-config"],
    )?;
    stage.write(&cni("cilium", new, "cilium = { ipam = \"cluster-pool\" }"))?;
    stage.plan().fails_with("cilium.ipam cannot be changed")?;

    stage.write(&cni("cilium", new, options))?;
    stage.destroy().succeeds()?;
    stage.assert_clean(&[])?;

    let chart = stage.mirrored(&format!("https://helm.cilium.io/cilium-{old}.tgz"))?;
    run_helm(
        &stage,
        &format!("install cilium {} -n kube-system --set ipam.mode=kubernetes,operator.replicas=1", chart.display()),
    )?;
    stage.write("resource \"slipway_cni_plugin\" \"it\" {\ntype = \"cilium\"\n}")?;
    stage.apply().fails_with("import it with the id \"cilium\"")?;
    stage.import(CNI, "cilium").succeeds()?;
    stage.assert_empty_plan()?;
    stage.converge(&cni("cilium", new, ""))?;
    assert_ready(&stage, AGENT, new).map(drop)
}

fn flannel(files: Files) -> Result<()> {
    const AGENT: &str = "-n kube-flannel daemonset/kube-flannel-ds";
    const SETTINGS: &str = "-n kube-flannel configmap/kube-flannel-cfg";
    let stage = Stage::new(Cli::Tofu, 2, PodNetwork::FromCni)?;
    let [old, new] = files.flannel(&stage)?;
    let file = |name: &str| -> Result<Value> {
        Ok(serde_json::from_str(stage.get(SETTINGS)?["data"][name].as_str().context("no such file")?)?)
    };

    stage.write(&cni("flannel", old, ""))?;
    stage.kubectl(
        r#"-n kube-system create secret generic slipway-cluster --from-literal=arguments={"builtin_network":true}"#,
    )?;
    stage.apply().fails_with("The cluster's network is Slipway's built-in one already")?;
    stage.kubectl("-n kube-system delete secret slipway-cluster")?;

    stage.kubelet.lack_image(Some("flannel"));
    stage.interrupt_at("has 0 of 2 pods available")?.and_says("untaint")?;
    stage.untaint(CNI).succeeds()?;
    stage.write(&cni("flannel", old, "timeouts = { update = \"15s\" }"))?;
    let failed = stage.apply().fails_with("Node node-1 has Ready=False")?.and_says("Pod kube-flannel-ds-")?;
    failed.and_says("ImagePullBackOff")?.and_says("Warning Failed: Failed to pull image")?;
    stage.kubelet.lack_image(None);
    stage.converge(&cni("flannel", old, ""))?;
    assert_ready(&stage, AGENT, old)?;
    assert_eq!(file("net-conf.json")?["Network"], "10.20.0.0/16");

    let colleague = stage.colleague()?;
    colleague.write(&cni("calico", "3.32.1", ""))?;
    colleague.apply().fails_with("It runs as DaemonSet kube-flannel/kube-flannel-ds")?;

    // Only the ConfigMap changes, and the status goes on saying that all pods are ready.
    let (pods, backend) = (stage.kubectl("-n kube-flannel get pods -o name")?, "flannel = { backend = \"host-gw\" }");
    stage.api.pause_controllers(true)?;
    stage.write(&cni("flannel", old, backend))?;
    stage.interrupt_at("kube-flannel-ds has a change that its controller has not seen yet")?;
    stage.api.pause_controllers(false)?;
    stage.converge(&cni("flannel", old, backend))?;
    assert_eq!(file("net-conf.json")?["Backend"]["Type"], "host-gw");
    assert!(stage.kubectl("-n kube-flannel get pods -o name")?.lines().all(|pod| !pods.contains(pod)));

    let patch = hcl("spec: {template: {spec: {containers: [{name: kube-flannel, workingDir: /run}]}}}");
    let options = format!(
        "mtu = 1400\nflannel = {{ interface = \"eth1\" }}\npatches = [{{ kind = \"DaemonSet\", patch = {patch} }}]"
    );
    stage.converge(&cni("flannel", new, &options))?;
    let agent = assert_ready(&stage, AGENT, new)?;
    assert!(agent["args"].to_string().contains("--iface=eth1") && agent["workingDir"] == "/run", "{agent}");
    assert_eq!(file("cni-conf.json")?["plugins"][0]["delegate"]["mtu"], 1400);

    assert_heals(
        &stage,
        "-n kube-flannel serviceaccount/flannel",
        SETTINGS,
        json!({ "data": { "net-conf.json": "{}" } }),
        "/data/net-conf.json",
        ["ServiceAccount kube-flannel/flannel", "ConfigMap kube-flannel/kube-flannel-cfg"],
    )?;
    stage.destroy().succeeds()?.and_says("removes the network")?;
    stage.assert_clean(&[])?;

    // One that kubectl installed loses, in a downgrade, the fields that only the newer manifest has.
    stage.kubelet.clear_cni()?;
    let manifest =
        stage.mirrored(&format!("https://github.com/flannel-io/flannel/releases/download/v{new}/kube-flannel.yml"))?;
    let edited =
        std::fs::read_to_string(manifest)?.replace("hostNetwork: true", "hostNetwork: true\n      hostPID: true");
    stage.write_file("by-hand.yaml", edited.replace("10.244.", "10.20."))?;
    stage.kubectl(&format!("apply --validate=false -f {}/by-hand.yaml", stage.dir().display()))?;
    stage.write("resource \"slipway_cni_plugin\" \"it\" {\ntype = \"flannel\"\n}")?;
    stage.apply().fails_with("import it with the id \"flannel\"")?;
    stage.import(CNI, "flannel").succeeds()?;
    stage.assert_empty_plan()?;
    stage.converge(&cni("flannel", old, ""))?;
    assert_ready(&stage, AGENT, old)?;
    assert_eq!(stage.get(AGENT)?["spec"]["template"]["spec"]["hostPID"], Value::Null);
    Ok(())
}

#[test]
fn calico_installs_upgrades_heals_and_uninstalls_while_its_operator_runs() -> Result<()> {
    calico(Files::Own)
}

#[test]
fn cilium_installs_upgrades_heals_uninstalls_and_imports() -> Result<()> {
    cilium(Files::Own)
}

#[test]
fn flannel_installs_restarts_upgrades_heals_uninstalls_and_imports() -> Result<()> {
    flannel(Files::Own)
}

mod conformance {
    use anyhow::Result;

    use crate::{cni, releases::Files};

    #[test]
    fn calico() -> Result<()> {
        cni::calico(Files::Upstream)
    }

    #[test]
    fn cilium() -> Result<()> {
        cni::cilium(Files::Upstream)
    }

    #[test]
    fn flannel() -> Result<()> {
        cni::flannel(Files::Upstream)
    }
}
