//! When to interrupt a run, chosen from what an undisturbed one did.

use std::time::{Duration, Instant};

use fastrand::Rng;

/// So long after so many replies, or when the next one comes.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub replies: usize,
    pub delay: Duration,
}

/// The replies of an undisturbed run.
pub struct Course {
    /// How many had passed when the backend was first seen to differ.
    pub before_change: usize,
    /// When each later one passed.
    pub later: Vec<Instant>,
}

impl Course {
    /// A moment after the first change. Half are even over the replies, which finds the gaps between requests, and half
    /// over time, which finds the middle of long steps. Runs differ in length, so each earlier miss halves the range.
    pub fn moment(&self, random: &mut Rng, misses: u32) -> Moment {
        let later = &self.later[..self.later.len() >> misses];
        match later {
            [first, .., last] if random.bool() => {
                let at = *first + (*last - *first).mul_f64(random.f64());
                let passed = later.partition_point(|reply| *reply <= at);
                Moment { replies: self.before_change + passed, delay: at - later[passed - 1] }
            }
            [] => Moment { replies: self.before_change >> misses.saturating_sub(2), delay: Duration::MAX },
            _ => Moment { replies: self.before_change + random.usize(..later.len()), delay: Duration::MAX },
        }
    }
}
