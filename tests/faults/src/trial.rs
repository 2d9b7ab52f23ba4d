//! One resource is created, updated and deleted: once undisturbed, and then with each kind of fault.

use std::{
    collections::BTreeMap,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use slipway_lab::{Outcome, Running, Workspace, wait_until};

use crate::{
    moment::{Course, Moment},
    tally::{Fault, Harm, Tally, Verb},
    wire::Wire,
    world::World,
};

/// Only a run that hangs takes this long.
const LONG: Duration = Duration::from_secs(600);
/// For a backend's own controllers, such as its garbage collector.
const SETTLING: Duration = Duration::from_secs(20);
/// A cut is a blip, or lasts longer than [`TIMEOUTS`].
const OUTAGES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(25)];
/// For the resources that need only seconds.
pub const TIMEOUTS: &str = r#"timeouts = { create = "20s", update = "20s", delete = "20s" }"#;

/// A resource in its surroundings.
pub struct Trial<'a> {
    pub workspace: &'a Workspace,
    /// All that the workspace's provider sends passes through this.
    pub wire: &'a Wire,
    pub look: &'a dyn Fn() -> Result<World>,
    /// What the resource needs, which is applied first. It may depend on `local.is_updated`.
    pub base: String,
    /// The resource's type. Its label is `it`.
    pub kind: &'static str,
    /// Its arguments when it is created, and when it is updated.
    pub arguments: [String; 2],
    /// Whether its delete undoes nothing, so that the base is made anew each time.
    pub is_one_way: bool,
}

/// What an undisturbed run of a verb did.
struct Rehearsal {
    /// None if it changed nothing.
    course: Option<Course>,
    result: World,
    /// The things of others that it is meant to change, such as a Corefile.
    touched: Vec<String>,
}

/// The seeded choices and the counts of one subject.
pub struct Campaign {
    pub subject: &'static str,
    pub random: Rng,
    /// How often each verb meets each fault.
    pub rounds: usize,
    pub tally: Tally,
}

impl Campaign {
    /// Goes on until each verb that changes anything has met each fault often enough, or to the first harm.
    pub fn run(&mut self, trial: &Trial) -> Result<()> {
        let mut start = trial.apply_base()?;
        let mut rehearsals = BTreeMap::new();
        for verb in Verb::ALL {
            rehearsals.insert(verb, trial.rehearse(verb, &start).with_context(|| format!("undisturbed {verb:?}"))?);
        }
        let left = rehearsals[&Verb::Delete].result.beyond(&start);
        ensure!(trial.is_one_way || left.is_empty(), "an undisturbed delete left {left:?}");

        let mut faults = Fault::ALL.repeat(self.rounds);
        let mut due = BTreeMap::from(Verb::ALL.map(|verb| {
            self.random.shuffle(&mut faults);
            (verb, (if rehearsals[&verb].course.is_some() { faults.clone() } else { Vec::new() }, 0))
        }));
        while due.values().any(|(faults, _)| !faults.is_empty()) {
            if trial.is_one_way {
                trial.workspace.destroy().succeeds()?;
                start = trial.apply_base()?;
            }
            for (verb, (faults, misses)) in &mut due {
                let rehearsal = &rehearsals[verb];
                trial.configure(*verb)?;
                let (Some(fault), Some(course)) = (faults.last().copied(), &rehearsal.course) else {
                    trial.workspace.apply().succeeds()?;
                    continue;
                };
                let moment = course.moment(&mut self.random, *misses);
                let Some(interrupted) = self.interrupt(trial, moment, fault)? else {
                    *misses += 1;
                    ensure!(*misses < 12, "{verb:?} always ended before it could be interrupted");
                    continue;
                };
                (*misses, _) = (0, faults.pop());
                *self.tally.interruptions.entry((*verb, fault)).or_default() += 1;
                eprintln!("{}: {verb:?}, {fault:?} after {} replies", self.subject, moment.replies);
                if let Err((harm, error)) = self.recover(trial, *verb, rehearsal, &start) {
                    self.tally.harms.push(harm);
                    bail!("{harm:?} after {fault:?} in {verb:?}: {error:#}\nThe interrupted {interrupted}");
                }
            }
        }
        trial.workspace.destroy().succeeds().map(drop)
    }

    /// Applies with a fault, which comes only once the backend has changed. Gives none if the run ended first.
    fn interrupt(&mut self, trial: &Trial, moment: Moment, fault: Fault) -> Result<Option<Outcome>> {
        let (wire, before) = (trial.wire, (trial.look)()?);
        let outage = OUTAGES[self.random.usize(..OUTAGES.len())];
        wire.allow(Some(moment.replies));
        let mut running = trial.workspace.spawn_apply()?;
        await_or_end(&mut running, LONG, || wire.is_spent())?;
        await_or_end(&mut running, moment.delay.min(LONG), || wire.is_holding())?;
        if !trial.step_until_changed(&mut running, &before)? {
            wire.mend();
            return running.finish(LONG)?.succeeds().map(|_| None);
        }
        let outcome = match fault {
            Fault::Kill => {
                let killed = running.kill();
                wire.cut();
                killed
            }
            Fault::Sigint => {
                running.interrupt()?;
                // The CLI needs a moment to pass it on.
                await_or_end(&mut running, Duration::from_millis(300), || false)?;
                wire.mend();
                running.finish(LONG)
            }
            Fault::Cut => {
                wire.cut();
                wire.allow(None);
                await_or_end(&mut running, outage, || false)?;
                wire.mend();
                running.finish(LONG)
            }
        };
        wire.mend();
        outcome.map(Some)
    }

    /// Applies again, and compares the outcome with that of the undisturbed run.
    fn recover(
        &mut self,
        trial: &Trial,
        verb: Verb,
        rehearsal: &Rehearsal,
        start: &World,
    ) -> Result<(), (Harm, anyhow::Error)> {
        self.apply_again(trial).map_err(|error| (Harm::Unsettled, error))?;
        let mut harm = Harm::Unsettled;
        let compared = wait_until("the backend to be as after an undisturbed run", SETTLING, || {
            let now = (trial.look)()?;
            let mut touched = start.touched_in(&now);
            touched.retain(|name| !rehearsal.touched.contains(name));
            let extra = if verb == Verb::Delete { Harm::Orphan } else { Harm::Duplicate };
            let findings = [
                (Harm::Foreign, "touched", touched),
                (extra, "extra", now.beyond(&rehearsal.result)),
                (Harm::Unsettled, "missing", rehearsal.result.beyond(&now)),
            ];
            findings.into_iter().try_for_each(|(kind, what, names)| {
                harm = kind;
                ensure!(names.is_empty(), "{what}: {names:?}");
                Ok(())
            })
        });
        compared.map_err(|error| (harm, error))
    }

    /// Does what a user would: resumes a tainted creation or not, applies, and imports what the error names.
    fn apply_again(&mut self, trial: &Trial) -> Result<()> {
        let (workspace, address) = (trial.workspace, format!("slipway_{}.it", trial.kind));
        let state = workspace.state().unwrap_or_default();
        let mut resources = state["resources"].as_array().into_iter().flatten();
        let is_tainted = resources.any(|it| it["name"] == "it" && it["instances"][0]["status"] == "tainted");
        if self.random.bool() && is_tainted {
            workspace.untaint(&address).succeeds()?;
        }
        let mut applied = workspace.apply();
        let text = applied.text();
        let named = between(&applied.stderr, "\n  with ", ',').zip(between(&text, "with the id \"", '"'));
        if let Some((address, id)) = named.filter(|_| applied.code == Some(1)) {
            self.tally.named += 1;
            workspace.import(address, id).succeeds()?;
            applied = workspace.apply();
        }
        applied.succeeds()?;
        workspace.assert_empty_plan()
    }
}

impl Trial<'_> {
    fn configure(&self, verb: Verb) -> Result<()> {
        let block = |arguments| format!("resource \"slipway_{}\" \"it\" {{\n{arguments}\n}}\n", self.kind);
        let resource = self.arguments.get(verb as usize).map(block).unwrap_or_default();
        let is_updated = verb == Verb::Update;
        self.workspace.write(&format!("locals {{ is_updated = {is_updated} }}\n{}\n{resource}", self.base))
    }

    fn apply_base(&self) -> Result<World> {
        self.configure(Verb::Delete)?;
        self.workspace.apply().succeeds()?;
        self.at_rest()
    }

    fn rehearse(&self, verb: Verb, start: &World) -> Result<Rehearsal> {
        self.configure(verb)?;
        let before = (self.look)()?;
        self.wire.allow(Some(0));
        self.wire.take_replies();
        let mut running = self.workspace.spawn_apply()?;
        await_or_end(&mut running, LONG, || self.wire.is_holding())?;
        let has_changed = self.step_until_changed(&mut running, &before)?;
        let before_change = self.wire.take_replies().len();
        self.wire.mend();
        running.finish(LONG)?.succeeds()?;
        let course = has_changed.then(|| Course { before_change, later: self.wire.take_replies() });
        self.workspace.assert_empty_plan()?;
        let result = self.at_rest()?;
        Ok(Rehearsal { course, touched: start.touched_in(&result), result })
    }

    /// Lets one reply pass at a time until the backend differs from `before`. Gives false if the run ended first.
    fn step_until_changed(&self, running: &mut Running, before: &World) -> Result<bool> {
        while !running.has_ended()? {
            if (self.look)()? != *before {
                return Ok(!running.has_ended()?);
            }
            self.wire.allow(Some(1));
            await_or_end(running, LONG, || self.wire.is_holding())?;
        }
        Ok(false)
    }

    /// The world once it has stayed the same for a second.
    fn at_rest(&self) -> Result<World> {
        wait_until("the backend to rest", SETTLING, || {
            let first = (self.look)()?;
            sleep(Duration::from_secs(1));
            let second = (self.look)()?;
            ensure!(first == second, "these change: {:?}", [first.touched_in(&second), second.touched_in(&first)]);
            Ok(second)
        })
    }
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// Waits until `holds`, until the run ends, or for `limit`.
fn await_or_end(running: &mut Running, limit: Duration, holds: impl Fn() -> bool) -> Result<()> {
    let started = Instant::now();
    while !holds() && !running.has_ended()? && started.elapsed() < limit {
        sleep(Duration::from_millis(2));
    }
    Ok(())
}
