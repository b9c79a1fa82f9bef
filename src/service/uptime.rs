//! Notices time in which no move could have been taken.
//!
//! While a game under a time control is in progress, commits carry the time. A gap since the last
//! one is an outage, whatever caused it: a crash, a freeze, a failed database or a jump of the clock.

use std::{sync::Arc, time::Duration};

use super::batch::Batch;
use crate::{
    engine::{Outage, Time},
    log::OutageRow,
};

const LONGEST_GAP: Duration = Duration::from_secs(2);
/// The stored time is renewed by any commit after this long, and by one of its own after `BEAT`.
const RIDE: Duration = Duration::from_millis(250);
const BEAT: Duration = Duration::from_millis(750);

pub(super) struct Uptime {
    /// When the service last proved that it could commit. `None` while no clock runs.
    pub alive: Option<Time>,
    /// The only server has started, which makes any gap an outage.
    pub has_restarted: bool,
}

impl Uptime {
    pub fn is_out(&self, now: Time) -> bool {
        self.alive.is_some_and(|alive| self.has_restarted || alive.until(now) > LONGEST_GAP)
    }

    /// Whether the stored time is worth a commit of its own.
    pub fn is_beat_due(&self, now: Time) -> bool {
        self.is_out(now) || self.is_older_than(BEAT, now)
    }

    /// Whether a commit would store the time, and so should ask if any clock still runs.
    pub fn is_stale(&self, now: Time) -> bool {
        self.is_out(now) || self.is_older_than(RIDE, now)
    }

    /// Records any outage, before anything is judged by the batch's time. `has_clocks` is false
    /// if the database is known to hold no running clock.
    pub fn account(&mut self, batch: &mut Batch, has_clocks: bool) {
        let Some(alive) = self.alive else { return };
        if !has_clocks && !batch.starts_clock {
            self.store(None, batch);
        } else if self.is_out(batch.now) {
            let outage = Outage::between(alive, batch.now);
            Arc::make_mut(&mut batch.outages).push(outage);
            batch.changes.outages.push(OutageRow::new(batch.outages.len(), batch.head, outage));
            self.store(Some(batch.now), batch);
        }
    }

    /// Lets a batch that is about to be committed prove that the service is alive.
    pub fn renew(&mut self, batch: &mut Batch, takes_moves: bool) {
        if batch.starts_clock || (takes_moves && self.is_older_than(RIDE, batch.now)) {
            self.store(Some(batch.now), batch);
        }
    }

    fn store(&mut self, alive: Option<Time>, batch: &mut Batch) {
        self.alive = alive;
        self.has_restarted = false;
        batch.saves_head = true;
    }

    /// The stored time follows a clock that goes back, or it would hide the next gap.
    fn is_older_than(&self, age: Duration, now: Time) -> bool {
        self.alive.is_some_and(|alive| alive.until(now).max(now.until(alive)) >= age)
    }
}
