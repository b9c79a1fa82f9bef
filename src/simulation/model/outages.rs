//! When the service counts as having been down, and what that does to running clocks.

use super::{Model, ModelGame, game::is_timed, time::SECOND};

/// Whether some replica has been running ever since the service last stored the time.
#[derive(Clone, Copy, PartialEq)]
pub enum Availability {
    Continuous,
    /// The only replica has restarted, which is an outage however short.
    Interrupted,
}

impl Model {
    /// Does what a commit does at the present time. Returns whether that recorded an outage.
    pub fn store_alive_time(&mut self, availability: Availability) -> bool {
        let is_outage =
            availability == Availability::Interrupted || self.now - self.alive_time > 2 * SECOND;
        if is_outage {
            // Players get five seconds to reconnect.
            self.apply_outage(self.alive_time.min(self.now), self.now + 5 * SECOND);
        }
        if is_outage || (self.now - self.alive_time).abs() >= SECOND / 4 {
            self.alive_time = self.now;
        }
        is_outage
    }

    /// Stops every running clock from `start` to `end`.
    pub fn apply_outage(&mut self, start: i64, end: i64) {
        self.last_outage_end = end;
        for &index in &self.running {
            let ModelGame { states, clock, .. } = &mut self.games[index];
            let game = states.last_mut().unwrap();
            if is_timed(game) && !game.paused {
                clock.apply_outage(game, start, end);
            }
        }
    }
}
