//! The one way to wait and retry: bounded, cancellable, and remembering what it last saw.

use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// How often a long wait says what it sees.
const REPORT_INTERVAL: Duration = Duration::from_secs(15);

/// A moment by which work must end, and the user's means to end it sooner.
#[derive(Clone, Debug)]
pub struct Deadline {
    at: Instant,
    budget: Duration,
    cancellation: CancellationToken,
}

/// What one look at a condition found.
#[derive(Debug)]
pub enum Look<T> {
    /// The condition holds.
    Done(T),
    /// It does not hold yet; the text says what was seen instead.
    NotYet(String),
}

/// Why work ended before it was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The user interrupted the run.
    Interrupted,
    /// This much time was allowed, and it has passed.
    TimedOut(Duration),
}

/// A wait that ended without its goal.
#[derive(Clone, Debug, thiserror::Error)]
pub struct GaveUp {
    /// What was awaited, worded to follow "waiting for".
    pub goal: String,
    /// Why the wait ended.
    pub stop: Stop,
    /// The last thing seen instead of the goal.
    pub last_seen: Option<String>,
}

impl Deadline {
    /// A deadline `budget` from now.
    pub fn new(budget: Duration, cancellation: CancellationToken) -> Self {
        Self { at: Instant::now() + budget, budget, cancellation }
    }

    /// The earlier of this deadline and `budget` from now.
    pub fn within(&self, budget: Duration) -> Self {
        let shorter = Self::new(budget, self.cancellation.clone());
        if shorter.at < self.at { shorter } else { self.clone() }
    }

    /// The time that is left.
    pub fn remaining(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// Whether the user has interrupted the run.
    pub fn is_interrupted(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Completes when work has to stop.
    pub async fn stopped(&self) -> Stop {
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Stop::Interrupted,
            () = tokio::time::sleep_until(self.at) => Stop::TimedOut(self.budget),
        }
    }

    /// Runs `work`, and drops it if it has to stop first.
    pub async fn bound<T>(&self, goal: &str, work: impl Future<Output = T>) -> Result<T, GaveUp> {
        tokio::select! {
            biased;
            stop = self.stopped() => Err(GaveUp { goal: goal.to_owned(), stop, last_seen: None }),
            result = work => Ok(result),
        }
    }

    /// Looks until the condition holds. An error from `look` ends the wait at once.
    pub async fn until<T, E, F>(&self, goal: &str, mut look: impl FnMut() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<Look<T>, E>>,
        E: From<GaveUp>,
    {
        let started = Instant::now();
        let (mut last_seen, mut reported) = (None::<String>, started);
        let looking = async {
            loop {
                match look().await? {
                    Look::Done(value) => return Ok(value),
                    Look::NotYet(seen) if last_seen.as_ref() == Some(&seen) => {}
                    Look::NotYet(seen) => {
                        tracing::debug!("waiting for {goal}: {seen}");
                        last_seen = Some(seen);
                    }
                }
                if reported.elapsed() >= REPORT_INTERVAL {
                    let seen = last_seen.iter().flat_map(|seen| seen.lines()).next();
                    tracing::info!("still waiting for {goal}: {}", seen.unwrap_or_default());
                    reported = Instant::now();
                }
                // Pausing for a fraction of the time spent bounds both the overshoot and the load.
                tokio::time::sleep((started.elapsed() / 20).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
            }
        };
        let outcome = self.bound(goal, looking).await;
        let stop = match outcome {
            Err(gave_up) => gave_up.stop,
            // A wait inside `look` may notice the end first, but it does not know what was awaited.
            Ok(Err(_)) if last_seen.is_some() && self.is_interrupted() => Stop::Interrupted,
            Ok(Err(_)) if last_seen.is_some() && self.remaining().is_zero() => Stop::TimedOut(self.budget),
            Ok(outcome) => return outcome,
        };
        Err(GaveUp { goal: goal.to_owned(), stop, last_seen }.into())
    }
}

impl std::fmt::Display for GaveUp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.stop {
            Stop::Interrupted => write!(f, "Interrupted while waiting for {}", self.goal)?,
            Stop::TimedOut(budget) => {
                write!(f, "Waited {} for {}", humantime::format_duration(budget), self.goal)?;
            }
        }
        self.last_seen.iter().try_for_each(|seen| write!(f, "\nLast seen: {seen}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes(count: u64) -> Deadline {
        Deadline::new(Duration::from_secs(60 * count), CancellationToken::new())
    }

    async fn never(deadline: &Deadline) -> GaveUp {
        let look = || async { Ok::<Look<()>, GaveUp>(Look::NotYet("0 of 2 pods".into())) };
        deadline.until("CoreDNS", look).await.unwrap_err()
    }

    #[tokio::test(start_paused = true)]
    async fn a_timeout_reports_the_budget_and_the_last_sight() {
        assert_eq!(never(&minutes(5)).await.to_string(), "Waited 5m for CoreDNS\nLast seen: 0 of 2 pods");
    }

    #[tokio::test(start_paused = true)]
    async fn an_inner_deadline_never_outlasts_the_outer_one() {
        let inner = minutes(1).within(Duration::from_secs(600));
        assert_eq!(never(&inner).await.stop, Stop::TimedOut(Duration::from_secs(60)));
    }

    #[tokio::test(start_paused = true)]
    async fn an_interrupt_ends_a_look_that_hangs() {
        let deadline = minutes(5);
        let look = || async {
            deadline.cancellation.cancel();
            std::future::pending::<Result<Look<()>, GaveUp>>().await
        };
        assert_eq!(deadline.until("SSH", look).await.unwrap_err().stop, Stop::Interrupted);
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_inside_a_look_does_not_hide_the_last_sight() {
        let (deadline, started) = (minutes(5), Instant::now());
        let look = || async {
            if !started.elapsed().is_zero() {
                deadline.cancellation.cancel();
                deadline.bound("an answer", std::future::pending::<()>()).await?;
            }
            Ok::<Look<()>, GaveUp>(Look::NotYet("0 of 2 pods".into()))
        };
        let said = deadline.until("CoreDNS", look).await.unwrap_err().to_string();
        assert_eq!(said, "Interrupted while waiting for CoreDNS\nLast seen: 0 of 2 pods");
    }

    #[tokio::test(start_paused = true)]
    async fn looking_goes_on_until_the_condition_holds() {
        let mut looks = 0;
        let look = || {
            looks += 1;
            let found = if looks == 3 { Look::Done(looks) } else { Look::NotYet(String::new()) };
            async { Ok::<_, GaveUp>(found) }
        };
        assert_eq!(minutes(5).until("the third look", look).await.unwrap(), 3);
    }
}
