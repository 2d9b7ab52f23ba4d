//! A record in the stand-in for Route 53, which changes its type.

use std::path::Path;

use anyhow::Result;
use slipway_lab::{Cli, Workspace};
use slipway_stand_ins::{Console, Route53};

use crate::{
    trial::{Campaign, TIMEOUTS, Trial},
    wire::Wire,
    world::Thing,
};

pub fn record(campaign: &mut Campaign, provider: &Path) -> Result<()> {
    let (route53, wire, mut workspace) =
        (Route53::start()?, Wire::default(), Workspace::new(Cli::Terraform, provider)?);
    let console = Console::new(&route53.url())?;
    console.configure(&mut workspace);
    workspace.env("AWS_ENDPOINT_URL", wire.before(&route53.url())?);
    let zone = console.create_zone("example.com", false)?;
    console.change(&zone, "UPSERT", "b.apps.example.com A 60 192.0.2.99")?;
    console.change(&zone, "UPSERT", "apps.example.com A 60 192.0.2.98")?;
    let thing = |record: &String| Thing::new(&record.split(' ').take(2).collect::<Vec<_>>().join(" "), "", record);
    campaign.run(&Trial {
        workspace: &workspace,
        wire: &wire,
        look: &|| Ok(console.records(&zone)?.iter().map(thing).collect()),
        base: String::new(),
        kind: "dns_record",
        arguments: ["192.0.2.1", "lb.example.net"].map(|value| {
            format!("zone = \"example.com\"\nname = \"*.apps.example.com\"\nvalues = [{value:?}]\n{TIMEOUTS}")
        }),
        is_one_way: false,
    })
}
