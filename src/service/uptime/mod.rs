//! Notices time in which no move could have been taken, and records it as an outage.
//!
//! While a game with a time limit is in progress, the service keeps proving that it could take a
//! move. Commits store the time, which outlives a crash. Pulses tell, in memory and more finely,
//! that a move would be prompt. Time with no proof is an outage, whatever caused it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{clock::Now, writer::batch::Batch};
use crate::{
    engine::{Outage, Outages, Time},
    log::OutageRow,
    store::Sharing,
};

/// A turn holds two waits: for the commit that begins it, and for the one that ends it. Two of
/// this length, and a pulse, stay under the half second that a player may be charged.
const MAX_WAIT: Duration = Duration::from_millis(200);
/// After a longer gap between stored times, players also get time to reconnect.
const MAX_GAP: Duration = Duration::from_secs(2);
/// The stored time is renewed after this long, by a commit of its own if there is no other.
const BEAT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Uptime {
    /// When the service last proved that it could commit. `None` while no clock runs.
    pub alive: Option<Time>,
    /// The outages up to the last long one. Reads wait for these, since it moves deadlines far.
    pub weighty_outages: usize,
    /// The only server has started, which makes any gap a long outage.
    has_restarted: bool,
    shares_clocks: bool,
    /// Up to here, moves were prompt or an outage is recorded. `None` before the first pulse.
    prompt: Option<Instant>,
    /// When a move was last told to try again.
    refused: Option<Instant>,
    /// The start of a stall that is still to be recorded.
    stall: Option<Time>,
}

impl Uptime {
    pub fn new(sharing: Sharing) -> Self {
        Self {
            has_restarted: sharing.starts_after_outage(),
            shares_clocks: sharing.shares_clocks(),
            ..Self::default()
        }
    }

    /// Goes back to what is `stored`. Outages that were `decided` and did not land are still due.
    pub fn restore(&mut self, alive: Option<Time>, stored: &Outages, decided: &Outages) {
        self.alive = alive;
        self.has_restarted |= self.weighty_outages > stored.len();
        self.has_restarted &= alive.is_some();
        self.weighty_outages = 0;
        if let Some(lost) = decided.get(stored.len()) {
            self.stall_since(lost.start);
        }
    }

    /// The server has shown that it runs. The oldest move in hand has `waited` this long.
    pub fn pulse(&mut self, now: Now, waited: Duration) {
        self.event(now);
        // Whoever was refused is still waiting to try again.
        if self.refused.is_none_or(|refused| now.instant - refused > MAX_WAIT) {
            self.prompt = self.prompt.max(now.instant.checked_sub(waited));
        }
    }

    pub fn note_refusal(&mut self, now: Now) {
        self.refused = Some(now.instant);
    }

    /// Call it before anything is judged.
    pub fn event(&mut self, now: Now) {
        let silence = self.prompt.map_or(Duration::ZERO, |prompt| now.instant - prompt);
        if self.alive.is_none() {
            self.stall = None;
        } else if silence > MAX_WAIT && self.stall.is_none() {
            self.stall_since(now.time.minus(silence));
        }
    }

    pub fn stall_since(&mut self, start: Time) {
        self.stall = Some(self.stall.map_or(start, |known| known.min(start)));
    }

    /// Whether nothing may be judged until an outage is recorded.
    pub fn is_out(&self, now: Time) -> bool {
        self.has_gap(now) || self.stall.is_some()
    }

    pub fn has_gap(&self, now: Time) -> bool {
        self.alive.is_some_and(|alive| self.has_restarted || alive.until(now) > MAX_GAP)
    }

    /// Whether a commit should store the time, and so ask if any clock still runs.
    pub fn is_beat_due(&self, now: Time) -> bool {
        self.is_out(now) || self.is_stale(now)
    }

    /// Records any outage, before anything is judged by the batch's time. `has_clocks` is false
    /// if the database is known to hold no running clock.
    pub fn account(&mut self, batch: &mut Batch, now: Now, has_clocks: bool) {
        if !has_clocks && !batch.starts_clock && self.alive.is_some() {
            self.store(None, batch);
        }
        let stall = self.stall.take();
        let Some(alive) = self.alive else { return };
        // While another replica was serving, a long absence of this one was no outage.
        let earliest = if self.shares_clocks { alive.minus(MAX_GAP) } else { Time(i64::MIN) };
        let stall = stall.map(|start| start.max(earliest));
        if self.has_gap(now.time) {
            let start = stall.map_or(alive, |start| start.min(alive));
            record(Outage::between(start, now.time), batch);
            self.weighty_outages = batch.outages.len();
        } else if let Some(start) = stall {
            record(batch.outages.stall(start, now.time), batch);
        } else {
            return;
        }
        self.store(Some(now.time), batch);
        self.prompt = self.prompt.map(|_| now.instant);
    }

    /// Watches over the first clock from its creation, which may be long before its commit.
    pub fn cover(&mut self, open: &Batch) {
        if open.starts_clock {
            self.alive.get_or_insert(open.now);
        }
    }

    /// Lets a batch that is about to be committed prove that the service is alive.
    pub fn renew(&mut self, batch: &mut Batch, takes_moves: bool) {
        if batch.starts_clock || (takes_moves && self.is_stale(batch.now)) {
            self.store(Some(batch.now), batch);
        }
    }

    fn store(&mut self, alive: Option<Time>, batch: &mut Batch) {
        self.alive = alive;
        self.has_restarted = false;
        batch.saves_head = true;
    }

    /// The stored time follows a clock that goes back, or it would hide the next gap.
    fn is_stale(&self, now: Time) -> bool {
        self.alive.is_some_and(|alive| alive.until(now).max(now.until(alive)) >= BEAT)
    }
}

fn record(outage: Outage, batch: &mut Batch) {
    Arc::make_mut(&mut batch.outages).push(outage);
    batch.changes.outages.push(OutageRow::new(batch.outages.len(), batch.head, outage));
}
