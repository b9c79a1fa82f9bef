//! Finds stalls: short times in which a move was slow or refused, or would have been.

use std::time::{Duration, Instant};

use crate::{engine::Time, service::clock::Now};

/// A longer wait is a stall. A player waits twice in a turn: for the commit that begins it, and for
/// the one that ends it. Two such waits and a heartbeat stay under the 0.5 s that may be charged.
const MAX_WAIT: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct StallDetector {
    /// Up to here, the server was responsive or an outage is recorded. `None` before the first
    /// heartbeat.
    responsive_until: Option<Instant>,
    /// When a move was last told to try again.
    last_refusal: Option<Instant>,
    /// The start of a stall that has been noticed, and is still to be recorded.
    unrecorded_start: Option<Time>,
}

impl StallDetector {
    /// The start of a stall that is still to be recorded, whether it goes on or not.
    pub fn stall_start(&self, now: Now) -> Option<Time> {
        if self.unrecorded_start.is_some() {
            return self.unrecorded_start;
        }
        let unproven = now.instant - self.responsive_until?;
        (unproven > MAX_WAIT).then(|| now.time.minus(unproven))
    }

    /// A heartbeat proves the server responsive up to the arrival of the oldest waiting move. It
    /// proves nothing just after a refusal, because the refused player is still waiting to retry.
    pub fn note_heartbeat(&mut self, longest_wait: Duration, now: Now) {
        self.unrecorded_start = self.stall_start(now);
        if self.last_refusal.is_none_or(|refusal| now.instant - refusal > MAX_WAIT) {
            let oldest_arrival = now.instant.checked_sub(longest_wait);
            self.responsive_until = self.responsive_until.max(oldest_arrival);
        }
    }

    pub fn note_refusal(&mut self, now: Now) {
        self.last_refusal = Some(now.instant);
    }

    pub fn note_stall(&mut self, start: Time, now: Now) {
        let known_start = self.stall_start(now).unwrap_or(start);
        self.unrecorded_start = Some(known_start.min(start));
    }

    /// The stall is being recorded, up to now.
    pub fn end_stall(&mut self, now: Now) {
        self.unrecorded_start = None;
        if let Some(responsive_until) = &mut self.responsive_until {
            *responsive_until = now.instant;
        }
    }

    /// No clock runs, so a stall costs nobody anything.
    pub fn forget_stall(&mut self) {
        self.unrecorded_start = None;
    }
}
