//! Decides when the writer's thread polls for work, and does not sleep.
//!
//! A caller who sends one write after another waits twice in each for that thread to wake: when the
//! call comes, and when the commit ends. On a virtual machine that is a quarter of the write's time.

use std::time::{Duration, Instant};

/// How long the thread polls for the end of a commit. A slower disk dwarfs the time to wake.
const MAX_COMMIT_WAIT: Duration = Duration::from_millis(2);
/// How long it polls for the next job after a commit.
const MAX_JOB_WAIT: Duration = Duration::from_micros(500);
/// Polling burns a core, so it begins only when it would have paid this many times in a row.
const MIN_STREAK: u32 = 8;

/// Follows whether single jobs and commits take turns, each soon after the other.
pub(super) struct BusyPolling {
    awaited: Step,
    /// The awaited step counts only if it comes before this.
    deadline: Instant,
    /// How many steps in a row came as awaited.
    streak: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    JobArrived,
    CommitEnded,
}

impl BusyPolling {
    pub fn new(now: Instant) -> Self {
        Self { awaited: Step::JobArrived, deadline: now, streak: 0 }
    }

    pub fn observe(&mut self, step: Step, now: Instant) {
        let is_as_awaited = step == self.awaited && now < self.deadline;
        self.streak = if is_as_awaited { self.streak.saturating_add(1) } else { 0 };
        (self.awaited, self.deadline) = match step {
            Step::JobArrived => (Step::CommitEnded, now + MAX_COMMIT_WAIT),
            Step::CommitEnded => (Step::JobArrived, now + MAX_JOB_WAIT),
        };
    }

    pub fn is_on(&self, now: Instant) -> bool {
        self.streak >= MIN_STREAK && now < self.deadline
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    /// Repeats these steps, each after its pause in microseconds. Also returns the time at the end.
    fn after_repeating(steps: &[(u64, Step)]) -> (BusyPolling, Instant) {
        let mut now = Instant::now();
        let mut polling = BusyPolling::new(now);
        for &(pause, step) in steps.iter().cycle().take(100 * steps.len()) {
            now += Duration::from_micros(pause);
            polling.observe(step, now);
        }
        (polling, now)
    }

    #[test]
    fn it_polls_for_a_caller_who_comes_straight_back_and_stops_soon_after_the_last_write() {
        let (polling, now) = after_repeating(&[(100, JobArrived), (300, CommitEnded)]);
        assert!(polling.is_on(now));
        assert!(!polling.is_on(now + MAX_JOB_WAIT));
    }

    #[test]
    fn it_sleeps_for_a_slow_caller_a_slow_disk_or_a_crowd() {
        for steps in [
            &[(600, JobArrived), (300, CommitEnded)][..],
            &[(100, JobArrived), (3000, CommitEnded)],
            &[(100, JobArrived), (0, JobArrived), (300, CommitEnded)],
        ] {
            let (polling, now) = after_repeating(steps);
            assert!(!polling.is_on(now));
        }
    }
}
