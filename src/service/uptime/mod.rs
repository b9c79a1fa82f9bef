//! Finds outages: times in which no move could have been taken, and which no clock may count.
//!
//! While a game with a time limit is in progress, the service keeps proving that it is available.
//! Time with no proof is an outage, whatever caused it. There are two proofs:
//!
//! - The *alive time* is stored by commits, so it outlives a crash. A gap in it is a *long outage*.
//! - The *heartbeat* is in memory, and finer. A gap in it is a *stall*.

mod heartbeat;
mod stalls;

use std::{mem, time::Duration};

pub(super) use heartbeat::keep_sending_heartbeats;

use self::stalls::StallDetector;
use super::clock::Now;
use crate::{
    engine::{Outage, Outages, Time},
    store::Sharing,
};

/// A longer gap in the alive time is a long outage, after which players get time to reconnect.
const MAX_ALIVE_TIME_GAP: Duration = Duration::from_secs(2);
/// The alive time is renewed this often, by a commit of its own if there is no other.
const ALIVE_TIME_INTERVAL: Duration = Duration::from_millis(250);

/// Tracks the two proofs. The writer tells it what happens with `observe`, asks it with `status`,
/// and brackets each batch with `begin_batch` and `end_batch`.
pub(super) struct Uptime {
    /// When the service last proved that it could commit. `None` while no clock runs.
    alive_time: Option<Time>,
    /// The next commit must store the alive time.
    must_store: bool,
    /// The present gap in the alive time is a long outage, however short it is: the whole service
    /// has restarted, or a failed commit has lost the long outage that ended it.
    is_gap_long: bool,
    stalls: StallDetector,
    sharing: Sharing,
}

/// Something that the writer has learned.
pub(super) enum UptimeObservation {
    /// A heartbeat has reached the writer.
    Heartbeat {
        /// How long the player who has waited longest has waited so far.
        longest_wait: Duration,
        is_refusing_moves: bool,
    },
    /// A move failed after this long, and its retry will be judged as of a later arrival.
    MoveFailed { waited: Duration },
    /// A game with a time limit was created or resumed. Its commit may still be far off.
    ClockStarted,
    /// Another replica may have stored this alive time.
    AliveTimeRead(Option<Time>),
    /// Memory was rebuilt from the log.
    Recovered {
        alive_time: Option<Time>,
        /// The first outage that a failed commit lost, and that must be recorded again.
        lost_outage: Option<Outage>,
        has_lost_long_outage: bool,
    },
}

/// What is known of the time up to now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UptimeStatus {
    /// The service has been available, or no clock runs.
    Proven,
    /// The service has been available, and it is time to store a new alive time.
    RenewalDue,
    /// A stall must be recorded before anything more is judged.
    Stalled,
    /// A long outage must be recorded before anything more is judged.
    LongOutage,
}

/// An outage for the writer to record.
pub(super) struct NewOutage {
    pub outage: Outage,
    pub is_long: bool,
}

/// The alive time to put in the row of `head`, if a batch writes that.
pub(super) struct AliveTimeUpdate {
    pub time: Option<Time>,
    /// It has changed, so the batch must store it.
    pub is_new: bool,
}

impl Uptime {
    pub fn new(sharing: Sharing) -> Self {
        Self {
            alive_time: None,
            must_store: false,
            is_gap_long: sharing.starts_after_outage(),
            stalls: StallDetector::default(),
            sharing,
        }
    }

    pub fn observe(&mut self, observation: UptimeObservation, now: Now) {
        match observation {
            UptimeObservation::Heartbeat { longest_wait, is_refusing_moves } => {
                if is_refusing_moves {
                    self.stalls.note_refusal(now);
                }
                self.stalls.note_heartbeat(longest_wait, now);
            }
            UptimeObservation::MoveFailed { waited } => {
                self.stalls.note_stall(now.time.minus(waited), now);
                self.stalls.note_refusal(now);
            }
            UptimeObservation::ClockStarted => {
                self.alive_time.get_or_insert(now.time);
                self.must_store = true;
            }
            UptimeObservation::AliveTimeRead(alive_time) => self.alive_time = alive_time,
            UptimeObservation::Recovered { alive_time, lost_outage, has_lost_long_outage } => {
                self.alive_time = alive_time;
                self.must_store = false;
                self.is_gap_long |= has_lost_long_outage;
                // With no clock running, there is no gap.
                self.is_gap_long &= alive_time.is_some();
                if let Some(outage) = lost_outage {
                    self.stalls.note_stall(outage.start, now);
                }
            }
        }
        if self.alive_time.is_none() {
            self.stalls.forget_stall();
        }
    }

    pub fn status(&self, now: Now) -> UptimeStatus {
        let Some(alive_time) = self.alive_time else { return UptimeStatus::Proven };
        if self.is_gap_long || alive_time.until(now.time) > MAX_ALIVE_TIME_GAP {
            UptimeStatus::LongOutage
        } else if self.stalls.stall_start(now).is_some() {
            UptimeStatus::Stalled
        } else if is_due_for_renewal(alive_time, now.time) {
            UptimeStatus::RenewalDue
        } else {
            UptimeStatus::Proven
        }
    }

    /// Returns the outage that ends now, if any, which must be recorded before any job is judged.
    /// `may_have_timed_games` is false if the database is known to hold no running clock.
    pub fn begin_batch(
        &mut self,
        outages: &Outages,
        may_have_timed_games: bool,
        now: Now,
    ) -> Option<NewOutage> {
        let alive_time = self.alive_time?;
        // A clock that started in the open batch is not in the database yet.
        if !may_have_timed_games && !self.must_store {
            self.alive_time = None;
            self.must_store = true;
            self.stalls.forget_stall();
            return None;
        }
        let mut stall_start = self.stalls.stall_start(now);
        if self.sharing.shares_clocks() {
            // While another replica was serving, a long absence of this one was no outage.
            stall_start = stall_start.map(|start| start.max(alive_time.minus(MAX_ALIVE_TIME_GAP)));
        }
        let is_long = self.status(now) == UptimeStatus::LongOutage;
        let outage = if is_long {
            let start = stall_start.map_or(alive_time, |start| start.min(alive_time));
            Outage::for_downtime(start, now.time)
        } else {
            outages.outage_for_stall(stall_start?, now.time)
        };
        self.stalls.end_stall(now);
        self.must_store = true;
        Some(NewOutage { outage, is_long })
    }

    /// Renews the alive time if that is due. A server that takes no more moves proves nothing.
    pub fn end_batch(&mut self, is_taking_moves: bool, now: Now) -> AliveTimeUpdate {
        let is_due = self.alive_time.is_some_and(|time| is_due_for_renewal(time, now.time));
        let is_new = mem::take(&mut self.must_store) || (is_taking_moves && is_due);
        if is_new {
            if let Some(alive_time) = &mut self.alive_time {
                *alive_time = now.time;
            }
            self.is_gap_long = false;
        }
        AliveTimeUpdate { time: self.alive_time, is_new }
    }
}

/// The alive time also follows a system clock that goes back, or it would hide the next gap.
fn is_due_for_renewal(alive_time: Time, now: Time) -> bool {
    alive_time.until(now).max(now.until(alive_time)) >= ALIVE_TIME_INTERVAL
}
