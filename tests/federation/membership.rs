//! Joining, drifting and leaving, without Karmada.

use anyhow::Result;
use serde_json::json;
use slipway_lab::Cli;

use crate::fleet::{Cluster, Fleet, federation, listing, member};

const PROFILES: &str = "-n federation-fleet clusterprofiles";

#[test]
fn three_clusters_join_in_one_apply_are_mended_leave_and_rejoin_and_destroy_leaves_nothing() -> Result<()> {
    let (host, east, west) = (Cluster::host()?, Cluster::member()?, Cluster::member()?);
    let before = [host.inventory()?, east.inventory()?, west.inventory()?];
    let fleet = Fleet::new(Cli::Terraform, &[("host", &host), ("east", &east), ("west", &west)])?;
    let (it, hub, second) = (&federation(""), &member("hub", "host", ""), &member("west", "west", ""));
    let first = &member("east", "east", "region = \"EU\"\nzone = \"a\"\nlabels = { tier = \"edge\" }");
    fleet.configure(&[it, hub, first, second])?.converge()?.and_says("4 added")?;

    let (listed, uid) = (listing(&fleet)?, east.get("namespace/kube-system")?["metadata"]["uid"].take());
    let expected = json!({
        "cluster_uid": uid, "region": "eu", "zone": "a", "labels": { "tier": "edge" },
        "healthy": true, "problem": null, "version": "1.34.3", "karmada_ready": null,
    });
    assert_eq!(
        (&listed["east"], &listed["hub"]["healthy"], &listed["west"]["healthy"]),
        (&expected, &json!(true), &json!(true))
    );
    let old = fleet.token("east")?;
    for (request, is_allowed) in
        [("list endpointslices", true), ("get secrets", false), ("get namespace/default", false)]
    {
        assert_eq!(east.kubectl(&format!("--token {old} auth can-i {request}")).is_ok(), is_allowed, "{request}");
    }

    // A cluster joins once, and a federation with members stays.
    fleet.configure(&[it, hub, first, second, &member("again", "east", "")])?;
    fleet.apply().fails_with("already a member of fleet, as east")?.and_says("\"fleet/east\"")?;
    let colleague = Fleet::new(Cli::Tofu, &[("host", &host), ("west", &west)])?;
    colleague.configure(&[it, second])?.apply().fails_with("import it with the id \"fleet\"")?;
    colleague.import("slipway_federation.fleet", "fleet").succeeds()?;
    colleague.apply().fails_with("already has a member named west")?;
    colleague.destroy().fails_with("still has members")?.and_says("east, hub, west")?;

    // Drift heals, and a new token replaces the old one.
    let role = east.kubectl("get clusterroles -l slipway/federation -o name")?;
    east.patch(&role, json!({ "rules": [{ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] }] }))?;
    host.kubectl("-n kube-system delete serviceaccounts -l slipway/federation")?;
    host.kubectl("-n federation-fleet delete clusterprofile/east deployment/dns")?;
    let (rotated, departed) = (&first.replace("zone =", "token_version = 2\nzone ="), fleet.token("west")?);
    let applied = fleet.configure(&[it, hub, rotated])?.converge()?.and_says("0 added, 3 changed, 1 destroyed")?;
    applied.and_says("federation-fleet/east is missing")?.and_says("was edited")?.and_says("dns is missing")?;
    assert!(east.kubectl(&format!("--token {} auth can-i get secrets", fleet.token("east")?)).is_err());
    east.await_unauthorized(&old)?;
    west.await_unauthorized(&departed)?;
    assert_eq!(west.inventory()?, before[2]);

    // One rejoins, and the host leaves unharmed.
    fleet.configure(&[it, rotated, second])?.converge()?.and_says("1 added, 0 changed, 1 destroyed")?;
    west.kubectl(&format!("--token {} get namespace/kube-system", fleet.token("west")?))?;
    assert_eq!(host.kubectl(&format!("get {PROFILES} -o jsonpath={{.items[*].metadata.name}}"))?, "east west");

    // One that cannot be reached stays until it is forgotten, and then joins over what it had left.
    let mut fleet = fleet;
    fleet.write_file("west", west.api.kubeconfig().replace(slipway_lab::ApiServer::TOKEN, "expired"))?;
    fleet.plan_detailed().exits_with(0)?.and_says("The cluster could not be asked")?;
    fleet.configure(&[it, rotated])?.apply().fails_with("SLIPWAY_FORGET_UNREACHABLE")?;
    host.get(&format!("{PROFILES}/west"))?;
    fleet.0.env("SLIPWAY_FORGET_UNREACHABLE", "1").apply().succeeds()?.and_says("access to west stays behind")?;
    fleet.write_file("west", west.api.kubeconfig())?;
    fleet.0.env("SLIPWAY_FORGET_UNREACHABLE", "0");
    fleet.configure(&[it, rotated, second])?.converge()?;

    fleet.destroy().succeeds()?;
    assert_eq!([host.inventory()?, east.inventory()?, west.inventory()?], before);
    Ok(())
}

mod slow {
    use super::*;

    #[test]
    fn ten_members_join_at_once_and_of_two_names_for_one_cluster_only_one() -> Result<()> {
        let host = Cluster::host()?;
        let others = (1..10).map(|_| Cluster::running(&["serviceaccount-token"])).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = (1..10).map(|number| format!("m{number}")).collect();
        let clusters: Vec<_> =
            [("host", &host)].into_iter().chain(names.iter().map(String::as_str).zip(&others)).collect();
        let fleet = Fleet::new(Cli::Tofu, &clusters)?;
        let members: String = clusters.iter().map(|(name, _)| member(name, name, "")).collect();
        fleet.configure(&[&federation(""), &members])?.converge()?.and_says("11 added")?;
        let listed = listing(&fleet)?;
        assert!(clusters.iter().all(|(name, _)| listed[name]["healthy"] == true), "{listed}");

        fleet.configure(&[&federation("")])?.converge()?.and_says("10 destroyed")?;
        let rivals: String = names.iter().map(|name| member(name, "m1", "")).collect();
        fleet.configure(&[&federation(""), &rivals])?.apply().fails_with("already a member of fleet")?;
        assert_eq!(host.kubectl(&format!("get {PROFILES} -o name"))?.lines().count(), 1);
        fleet.destroy().succeeds()?.and_says("2 destroyed").map(drop)
    }
}
