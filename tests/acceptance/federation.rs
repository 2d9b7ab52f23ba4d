//! Two real clusters in one federation.

mod slow {
    use anyhow::{Result, ensure};
    use serde_json::json;
    use slipway_lab::{Cli, Host, KUBERNETES, Lab, Settings, TEST_IMAGE, hcl, wait_until};

    use crate::scene::{PROVIDER, assert_reset, hosts};

    const LIMIT: std::time::Duration = std::time::Duration::from_secs(240);

    const FEDERATION: &str = r#"
        resource "slipway_federation" "fleet" {
          kubernetes = slipway_k8s_cluster.east.kubernetes
          name       = "fleet"
          dns_zone   = "fleet.example"
          dns        = { image = "registry.k8s.io/coredns/coredns:v1.8.4", replicas = 1 }
          timeouts   = { create = "3m" }
        }
        resource "slipway_federation_member" "it" {
          for_each    = { east = slipway_k8s_cluster.east, west = slipway_k8s_cluster.west }
          federation  = slipway_federation.fleet.reference
          kubernetes  = each.value.kubernetes
          name        = each.key
          region      = each.key
          forward_dns = true
          timeouts    = { create = "2m" }
        }
        resource "slipway_federated_service" "web" {
          federation = slipway_federation.fleet.reference
          name       = "web"
          members    = [for member in slipway_federation_member.it : member.reference]
          timeouts   = { create = "3m" }
          depends_on = [slipway_addon.east]
        }
        output "kubeconfigs" {
          value     = { east = slipway_k8s_cluster.east.kubeconfig, west = slipway_k8s_cluster.west.kubeconfig }
          sensitive = true
        }"#;

    /// A one-node cluster named after its host, with a pod `web` that serves that name.
    fn cluster(lab: &Lab, host: &Host, number: u8) -> Result<String> {
        let name = host.name();
        let settings = Settings::container_hosts()
            .with("name", name)
            .with("kubernetes_version", KUBERNETES)
            .with("builtin_network", true)
            .with("pod_cidr", format!("10.2{number}.0.0/16"))
            .with("ssh", json!({ "user": Host::USER, "private_key": lab.key().private()? }))
            .with("control_plane.hosts", hosts(&[host]));
        let (labels, serve) =
            (json!({ "app": "web" }), format!("echo {name} >/www/index.html && exec httpd -f -h /www"));
        let pod = json!({
            "terminationGracePeriodSeconds": 0,
            "tolerations": [{ "operator": "Exists" }],
            "containers": [{ "name": "web", "image": TEST_IMAGE, "command": ["sh", "-c", serve] }],
        });
        let mut objects = vec![json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web" },
            "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": pod } },
        })];
        objects.extend((name == "east").then(|| {
            let spec = json!({ "type": "LoadBalancer", "selector": labels, "ports": [{ "port": 80 }] });
            json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": "web" }, "spec": spec })
        }));
        let manifests: Vec<_> = objects.iter().map(|object| json!({ "content": object.to_string() })).collect();
        Ok(format!(
            "resource \"slipway_k8s_cluster\" \"{name}\" {{\n{settings}}}\n\
             resource \"slipway_addon\" \"{name}\" {{\nkubernetes = slipway_k8s_cluster.{name}.kubernetes\n\
             name = \"web\"\nmanifests = {}\ntimeouts = {{ create = \"3m\" }}\n}}\n",
            hcl(manifests)
        ))
    }

    #[test]
    fn one_apply_builds_and_federates_two_clusters_and_a_pod_in_one_reaches_a_service_of_the_other() -> Result<()> {
        let lab = Lab::new()?;
        let [east, west] = lab.hosts(&["east", "west"])?;
        let workspace = lab.workspace(Cli::Tofu, PROVIDER)?;
        workspace.write(&[cluster(&lab, &east, 0)?, cluster(&lab, &west, 1)?, FEDERATION.into()].concat())?;

        // The test is the load balancer: it gives the Service the node's address, which kube-proxy then serves.
        let applying = workspace.spawn_apply()?;
        let status = json!({ "status": { "loadBalancer": { "ingress": [{ "ip": east.address() }] } } });
        let assign = format!(
            "kubectl --kubeconfig /etc/kubernetes/admin.conf patch service/web --subresource=status -p '{status}'"
        );
        let assigned = wait_until("the Service", LIMIT, || east.run(&assign));
        applying.finish(2 * LIMIT)?.succeeds()?.and_says("8 added")?;
        assigned?;
        workspace.assert_empty_plan()?;

        let kubectl = lab.kubectl(workspace.output("kubeconfigs")?["west"].as_str().unwrap_or_default())?;
        // The kubelets bring the zone and the Corefile to the name servers in their own time.
        for place in ["", "east.", "west."] {
            let url = format!("http://web.default.fleet.svc.{place}fleet.example/");
            wait_until(&url, LIMIT, || {
                let page = kubectl.run(&["exec", "deployment/web", "--", "timeout", "10", "wget", "-qO-", &url])?;
                ensure!(page == "east", "the answer was {page:?}");
                Ok(())
            })?;
        }

        workspace.destroy().succeeds()?.and_says("8 destroyed")?;
        [&east, &west].into_iter().try_for_each(assert_reset)
    }
}
