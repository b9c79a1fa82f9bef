//! Notices time in which no move could have been taken.
//!
//! While a game under a time control is in progress, commits carry the time. A gap since the last
//! one is an outage, whatever caused it: a crash, a freeze, a failed database or a jump of the clock.

use std::{sync::Arc, time::Duration};

use super::batch::Batch;
use crate::{
    engine::{Outage, Outages, Time},
    log::OutageRow,
};

const LONGEST_GAP: Duration = Duration::from_secs(2);
/// The stored time is renewed by any commit after this long, and by one of its own after `BEAT`.
const RIDE: Duration = Duration::from_millis(250);
const BEAT: Duration = Duration::from_millis(750);

#[derive(Default)]
pub(super) struct Uptime {
    /// When the service last proved that it could commit. `None` while no clock runs.
    pub alive: Option<Time>,
    pub outages: Arc<Outages>,
    /// The only server has started, which makes any gap an outage.
    pub has_restarted: bool,
    /// The numbers of the last batches that recorded an outage, and that started a clock.
    pub outage_in: u64,
    pub clock_in: u64,
}

impl Uptime {
    pub fn is_out(&self, now: Time) -> bool {
        self.alive.is_some_and(|alive| self.has_restarted || alive.until(now) > LONGEST_GAP)
    }

    pub fn is_beat_due(&self, now: Time) -> bool {
        self.is_out(now) || self.is_older_than(BEAT, now)
    }

    pub fn record_outage(&mut self, batch: &mut Batch) {
        let outage = Outage::between(self.alive.unwrap_or(batch.now), batch.now);
        Arc::make_mut(&mut self.outages).0.push(outage);
        batch.changes.outages.push(OutageRow::new(self.outages.0.len(), batch.head, outage));
        (self.alive, self.outage_in, batch.moves_alive) = (Some(batch.now), batch.number, true);
        self.has_restarted = false;
    }

    /// Lets a batch that is about to be committed prove that the service is alive.
    pub fn renew(&mut self, batch: &mut Batch, takes_moves: bool) {
        if batch.starts_clock {
            (self.clock_in, self.has_restarted) = (batch.number, false);
        }
        if batch.starts_clock || (takes_moves && self.is_older_than(RIDE, batch.now)) {
            (self.alive, batch.moves_alive) = (Some(batch.now), true);
        }
    }

    /// The stored time follows a clock that goes back, or it would hide the next gap.
    fn is_older_than(&self, age: Duration, now: Time) -> bool {
        self.alive.is_some_and(|alive| alive.until(now).max(now.until(alive)) >= age)
    }
}
