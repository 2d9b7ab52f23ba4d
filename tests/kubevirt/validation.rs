//! Mistakes are found before anything is touched, all at once.

use anyhow::Result;
use slipway_lab::{Cli, Workspace};

use crate::stage::PROVIDER;

const VM: &str = "name = \"a\"\nmemory = \"1Gi\"";

#[test]
fn each_mistake_is_reported_on_its_attribute() -> Result<()> {
    let vm = |more: &str| ("kubevirt_vm", format!("{VM}\n{more}"));
    let disk = |disk: &str| vm(&format!("disks = [{{ name = \"d\", {disk} }}]"));
    let attachment = |more: &str| ("network_attachment", format!("name = \"a\"\n{more}"));
    let record = |more: &str| ("dns_record", format!("zone = \"example.com\"\n{more}"));
    let service = |ports: &str| ("load_balancer_service", format!("name = \"a\"\nselector = {{}}\nports = [{ports}]"));
    let cases = [
        (("kubevirt_vm", "name = \"a\"".into()), "memory", "Set memory, or an instance_type"),
        (vm("instance_type = { name = \"u1\" }"), "memory", "The instance_type sets it"),
        (vm("run_strategy = \"On\""), "run_strategy", "is not one of Always, Halted"),
        (vm("patch = \"metadata: { name: b }\""), "patch", "cannot change the VM's name"),
        (vm("cloud_init = { user_data_wo = \"x\" }"), "cloud_init.user_data_wo", "Set user_data_wo_version too"),
        (
            vm("interfaces = [{ name = \"a\" }, { name = \"b\" }]"),
            "interfaces[1].name",
            "Only one interface can be on the pod",
        ),
        (vm("interfaces = [{ name = \"a\", mac = \"01:00:00:00:00:01\" }]"), "interfaces[0].mac", "multicast"),
        (disk("url = \"https://a.test/b\""), "disks[0].size", "An import needs a size"),
        (disk("size = \"100\""), "disks[0].size", "Give it a unit"),
        (disk("claim = \"c\", keep = true"), "disks[0].keep", "only for a disk that the VM owns"),
        (disk("size = \"1Gi\", boot_order = 0"), "disks[0].boot_order", "1 or more"),
        (disk("size = \"1Gi\", cdrom = true, bus = \"virtio\""), "disks[0].bus", "cannot be on virtio"),
        (attachment(""), "type", "Set type, or give the whole configuration"),
        (attachment("type = \"layer2\"\nvlan = 3"), "vlan", "only for the type localnet or bridge"),
        (service("{ port = 80 }, { port = 80 }"), "ports[1].port", "Another port has this number"),
        (record("name = \"api\"\nvalues = [\"192.0.2.1\"]"), "name", "a whole name that ends in example.com"),
        (
            record("name = \"a.example.com\"\nvalues = [\"192.0.2.1\", \"::1\"]"),
            "values",
            "An A record has IPv4 addresses",
        ),
        (record("name = \"example.com\"\nvalues = [\"lb.test\"]"), "values", "own name cannot be a CNAME"),
    ];
    let workspace = Workspace::new(Cli::Tofu, PROVIDER)?;
    let blocks = cases
        .iter()
        .enumerate()
        .map(|(at, ((kind, body), ..))| format!("resource \"slipway_{kind}\" \"r{at}\" {{\n{body}\n}}\n"));
    workspace.write(&blocks.collect::<String>())?;
    let report = workspace.run(&["validate", "-json"]).exits_with(1)?.json()?;
    let errors: Vec<_> =
        report["diagnostics"].as_array().into_iter().flatten().filter(|it| it["severity"] == "error").collect();
    assert_eq!(errors.len(), cases.len(), "{errors:#?}");
    for (at, ((kind, _), attribute, reason)) in cases.iter().enumerate() {
        let error = errors.iter().find(|it| it["address"] == format!("slipway_{kind}.r{at}")).expect(reason);
        assert_eq!(error["summary"], format!("Invalid value for {attribute}"));
        assert!(error["detail"].as_str().unwrap_or_default().contains(reason), "{error}");
    }
    Ok(())
}
