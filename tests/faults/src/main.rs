//! The fault campaign behind `make test-faults`. `docs/guides/verification.md` gives its method.

mod moment;
mod subjects;
mod tally;
mod trial;
mod wire;
mod world;

use std::{env, path::Path, sync::Mutex, thread};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;

use crate::{
    subjects::{Ground, SUBJECTS, Subject},
    tally::Tally,
    trial::Campaign,
};

/// Subjects without machines mostly wait, so several run at once, beside one that has machines.
const AT_ONCE: usize = 3;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [provider, seed, rounds, names @ ..] = &arguments[..] else {
        bail!("usage: slipway-faults PROVIDER SEED ROUNDS [SUBJECT]...");
    };
    let (provider, seed, rounds): (&Path, u64, usize) = (provider.as_ref(), seed.parse()?, rounds.parse()?);
    let known: Vec<_> = SUBJECTS.iter().map(|it| it.name).collect();
    ensure!(names.iter().all(|name| known.contains(&name.as_str())), "the subjects are {}", known.join(", "));

    let results = Mutex::new(Vec::new());
    let run = |(index, subject): (usize, &'static Subject)| {
        let random = Rng::with_seed(subject.name.bytes().fold(seed, |sum, byte| sum.rotate_left(7) ^ u64::from(byte)));
        let mut campaign = Campaign { subject: subject.name, random, rounds, tally: Tally::default() };
        let outcome = (subject.run)(&mut campaign, provider);
        if let Err(error) = &outcome {
            eprintln!("{} FAILED: {error:#}", subject.name);
        }
        results.lock().unwrap().push((index, subject, campaign.tally, outcome.is_ok()));
    };
    let chosen = SUBJECTS.iter().enumerate().filter(|(_, it)| names.is_empty() || names.contains(&it.name.into()));
    let (light, heavy): (Vec<_>, Vec<_>) = chosen.partition(|(_, it)| it.ground == Ground::Servers);
    let queue = Mutex::new(light.into_iter());
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| std::iter::from_fn(|| queue.lock().unwrap().next()).for_each(run));
        }
        heavy.into_iter().for_each(run);
    });

    let mut results = results.into_inner()?;
    results.sort_by_key(|(index, ..)| *index);
    let (mut all, mut on_clusters) = (Tally::default(), Tally::default());
    println!("{:28}  {}", format!("Seed {seed}"), Tally::COLUMNS.join("  "));
    for (_, subject, tally, has_passed) in &results {
        println!("{:28}{tally}{}", subject.name, if *has_passed { "" } else { "  FAILED" });
        all.add(tally);
        if subject.ground == Ground::Cluster {
            on_clusters.add(tally);
        }
    }
    println!("{:28}{all}\n{:28}{on_clusters}", "Total", "Of those, on real clusters");
    ensure!(results.iter().all(|(.., has_passed)| *has_passed), "the campaign failed; repeat it with SEED={seed}");
    Ok(())
}
