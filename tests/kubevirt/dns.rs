//! `slipway_dns_record`.

use anyhow::Result;
use http::Method;
use slipway_lab::{Cli, Moto, Workspace, wait_until};
use slipway_stand_ins::{Console, Fault, FaultProxy, Load, Route53};

use crate::stage::{LONG, PROVIDER, converge, import_all, repair, resource};

fn workspace(cli: Cli, console: &Console) -> Result<Workspace> {
    let mut workspace = Workspace::new(cli, PROVIDER)?;
    console.configure(&mut workspace);
    Ok(workspace)
}

fn apps(values: &str, more: &str) -> String {
    resource(
        "dns_record",
        &format!("zone = \"example.com\"\nname = \"*.apps.example.com\"\nvalues = [{values}]\n{more}"),
    )
}

/// The records of a zone, with only the names of marks.
fn records(console: &Console, zone: &str) -> Result<Vec<String>> {
    Ok(console
        .records(zone)?
        .iter()
        .map(|line| line.split(" TXT 300 \"id=").next().unwrap_or_default().to_owned())
        .collect())
}

fn lives_a_whole_life(console: &Console, cli: Cli) -> Result<()> {
    let (zone, tofu) = (console.create_zone("example.com", false)?, workspace(cli, console)?);
    let neighbour = "b.apps.example.com A 60 192.0.2.99";
    console.change(&zone, "UPSERT", neighbour)?;
    converge(&tofu, &apps(r#""192.0.2.2", "192.0.2.1""#, "ttl = 30"))?;
    let first = ["*.apps.example.com A 30 192.0.2.1,192.0.2.2", "_slipway-a-wildcard.apps.example.com", neighbour];
    assert_eq!(records(console, &zone)?, first);
    tofu.write(&apps(r#""192.0.2.1", "192.0.2.2""#, "ttl = 30\ntype = \"a\"").replace("example.com", "Example.COM."))?;
    tofu.assert_empty_plan()?;

    console.change(&zone, "UPSERT", "*.apps.example.com A 900 192.0.2.66")?;
    repair(&tofu)?.and_says("900 -> 30")?;
    console.change(&zone, "DELETE", first[0])?;
    repair(&tofu)?.and_says("1 to add")?;
    assert_eq!(records(console, &zone)?, first);

    converge(&tofu, &apps(r#""LB.elb.test.""#, ""))?.and_says("0 to add, 1 to change, 0 to destroy")?;
    let alias = ["*.apps.example.com CNAME 300 lb.elb.test", "_slipway-cname-wildcard.apps.example.com", neighbour];
    assert_eq!(records(console, &zone)?, alias);

    let colleague = workspace(Cli::Terraform, console)?;
    colleague.write(&apps(r#""2001:DB8:0::1""#, ""))?;
    colleague
        .apply()
        .fails_with("The CNAME record *.apps.example.com already exists")?
        .and_says(&format!("{zone}/*.apps.example.com/CNAME"))?;
    converge(&colleague, &apps(r#""2001:DB8:0::1""#, "allow_overwrite = true"))?;
    tofu.run(&["destroy", "-auto-approve", "-refresh=false"]).succeeds()?;
    assert_eq!(records(console, &zone)?[0], "*.apps.example.com AAAA 300 2001:db8::1");
    colleague.destroy().succeeds()?;
    assert_eq!(records(console, &zone)?, [neighbour]);

    let generated = import_all(&tofu, &[("slipway_dns_record.b", "example.com/b.apps.example.com/A")])?;
    converge(&tofu, &generated.replace("192.0.2.99", "192.0.2.98"))?;
    tofu.destroy().succeeds()?;
    assert_eq!(records(console, &zone)?, [""; 0]);
    Ok(())
}

#[test]
fn a_failed_creation_does_not_claim_a_record_that_has_its_values() -> Result<()> {
    let route53 = Route53::start()?;
    let (console, proxy) = (Console::new(&route53.url())?, FaultProxy::start(&route53.url(), None)?);
    let (zone, theirs) = (console.create_zone("example.com", false)?, "*.apps.example.com A 300 192.0.2.1");
    console.change(&zone, "UPSERT", theirs)?;
    let mut tofu = workspace(Cli::Tofu, &console)?;
    tofu.env("AWS_ENDPOINT_URL", proxy.url()).write(&apps(r#""192.0.2.1""#, "timeouts = { create = \"3s\" }"))?;
    for refresh in ["-refresh=true", "-refresh=false"] {
        proxy.inflict(|request| request.uri().path().contains("rrset").then_some(Fault::RequestLost));
        tofu.apply().exits_with(1)?;
        assert_eq!(tofu.resource("slipway_dns_record.it")?["tainted"], true);
        proxy.inflict(|_| None);
        tofu.run(&["destroy", "-auto-approve", refresh]).succeeds()?;
        assert_eq!(records(&console, &zone)?, [theirs]);
    }
    Ok(())
}

#[test]
fn a_record_lives_a_whole_life_in_moto() -> Result<()> {
    let moto = Moto::start()?;
    lives_a_whole_life(&Console::new(&moto.url())?, Cli::Tofu)
}

#[test]
fn a_record_lives_a_whole_life_where_listings_are_paged_and_start_at_a_neighbour() -> Result<()> {
    let service = Route53::start()?;
    lives_a_whole_life(&Console::new(&service.url())?, Cli::Terraform)
}

#[test]
fn throttling_pending_changes_and_lost_replies_are_outlasted() -> Result<()> {
    let service = Route53::start()?;
    let (console, proxy) = (Console::new(&service.url())?, FaultProxy::start(&service.url(), None)?);
    let mut tofu = workspace(Cli::Tofu, &console)?;
    tofu.env("AWS_ENDPOINT_URL", proxy.url());
    console.create_zone("example.org", false)?;
    tofu.write(&apps(r#""192.0.2.1""#, ""))?;
    tofu.apply().fails_with("Route 53 has no zone example.com")?;
    let [_, _, zone] = [true, true, false].map(|is_private| console.create_zone("example.com", is_private).unwrap());
    tofu.apply().fails_with("more than one zone example.com")?.and_says(&format!("{zone} (public)"))?;
    // With these, the record is on the second page of its name.
    let others = [
        r#"*.apps.example.com A 60 192.0.2.9"#,
        r#"*.apps.example.com MX 60 10 mail.test"#,
        r#"*.apps.example.com TXT 60 "x""#,
    ];
    others.iter().try_for_each(|record| console.change(&zone, "UPSERT", record))?;
    let public = |more: &str| apps(r#""2001:db8::1""#, &format!("private_zone = false\n{more}"));

    service.set_load(Load { pending_polls: usize::MAX, ..Load::default() });
    tofu.write(&public(""))?;
    let applying = tofu.spawn_apply()?;
    wait_until("the record", LONG, || {
        anyhow::ensure!(console.records(&zone)?.len() == 5);
        Ok(())
    })?;
    applying.kill()?.exits_with(0).unwrap_err();
    tofu.write(&public(r#"timeouts = { create = "4s" }"#))?;
    tofu.apply().fails_with("Waited 4s for the change to reach all of Route 53's servers")?.and_says("is PENDING")?;
    tofu.untaint("slipway_dns_record.it").succeeds()?;

    service.set_load(Load { admits_one_in: 2, pending_polls: 1 });
    converge(&tofu, &public(""))?;
    service.set_load(Load::default());
    tofu.destroy().succeeds()?;

    let mut batches = 0;
    proxy.inflict(move |request| {
        batches += usize::from(request.method() == Method::POST);
        (request.method() == Method::POST && batches == 1).then_some(Fault::ReplyLost)
    });
    repair(&tofu)?;
    assert_eq!((proxy.inflicted(), console.records(&zone)?.len()), (vec![Fault::ReplyLost], 5));

    proxy.inflict(|_| Some(Fault::Refused(403)));
    tofu.plan_detailed().succeeds()?.and_says("Route 53 could not be asked")?;
    proxy.inflict(|_| None);
    tofu.destroy().succeeds()?;
    assert_eq!(console.records(&zone)?, others);
    Ok(())
}
