//! Thinking time in the model. An outage shifts a deadline, where the engine computes it afresh.

use std::{iter, ops::Range, time::Duration};

use super::time::{SECOND, micros, optional_micros, timestamp};
use crate::proto::Game;

/// One game's thinking clock.
#[derive(Clone, Default)]
pub struct ModelClock {
    /// The parts of this turn that counted before its last outage.
    counted_intervals: Vec<Range<i64>>,
    /// When the clock last began to count: at the start of the turn, or at the end of an outage.
    counting_since: i64,
}

/// How a turn ends.
#[derive(Clone, Copy, PartialEq)]
pub enum ModelTurnEnd {
    /// With a move, which earns the increment.
    Moved,
    /// With anything else, such as a pause or the end of the game.
    Interrupted,
}

impl ModelClock {
    /// Charges the player on turn, at the game's `update_time`.
    pub fn end_turn(&mut self, game: &mut Game, how: ModelTurnEnd) {
        if !awaits_first_move(game) && !game.time_left.is_empty() {
            let used = self.counted_until(micros(game.update_time.unwrap()));
            let earned = match how {
                ModelTurnEnd::Moved => {
                    optional_micros(game.time_control.unwrap().increment).unwrap_or(0)
                }
                ModelTurnEnd::Interrupted => 0,
            };
            let seat = game.next_player as usize - 1;
            let before = optional_micros(Some(game.time_left[seat])).unwrap();
            let left = before - used.min(self.allowance(game)) + earned;
            game.time_left[seat] = Duration::from_micros(left as u64).try_into().unwrap();
        }
        if how == ModelTurnEnd::Moved {
            game.awaited_players.retain(|&player| player != game.next_player);
        }
    }

    /// Starts the clock. A turn that begins in the five seconds to reconnect counts from their end.
    pub fn start_turn(&mut self, game: &mut Game, now: i64, last_outage_end: i64) {
        let is_in_grace = (last_outage_end - 5 * SECOND..last_outage_end).contains(&now);
        self.counting_since = if is_in_grace { last_outage_end } else { now };
        self.counted_intervals.clear();
        game.move_deadline = Some(timestamp(self.counting_since + self.allowance(game)));
    }

    /// Stops the clock from `start` to `end`, and shifts the deadline if it had not yet passed.
    pub fn apply_outage(&mut self, game: &mut Game, start: i64, end: i64) {
        let deadline = micros(game.move_deadline.unwrap());
        let stop = start.max(self.counting_since);
        if deadline > stop {
            game.move_deadline = Some(timestamp(deadline + (end - stop).max(0)));
        }
        self.counted_intervals.push(self.counting_since..stop);
        self.counting_since = self.counting_since.max(end);
    }

    /// Works out the deadline again, after a ruling has given or taken time.
    pub fn renew_deadline(&self, game: &mut Game) {
        let mut left = self.allowance(game);
        let mut start = self.counting_since;
        for interval in &self.counted_intervals {
            let length = interval.end - interval.start;
            if length >= left {
                start = interval.start;
                break;
            }
            left -= length.max(0);
        }
        game.move_deadline = Some(timestamp(start + left));
    }

    /// The time that this turn has counted up to `now`.
    fn counted_until(&self, now: i64) -> i64 {
        let intervals =
            self.counted_intervals.iter().cloned().chain(iter::once(self.counting_since..now));
        intervals.map(|interval| (interval.end.min(now) - interval.start).max(0)).sum()
    }

    /// How long the player on turn may think in this turn.
    fn allowance(&self, game: &Game) -> i64 {
        let Some(control) = game.time_control else {
            return optional_micros(game.move_timeout).unwrap();
        };
        let left = game.time_left.get(game.next_player as usize - 1).copied();
        let usual = optional_micros(left)
            .into_iter()
            .chain(optional_micros(control.per_move))
            .min()
            .unwrap();
        if awaits_first_move(game) { optional_micros(control.first_move).unwrap() } else { usual }
    }
}

/// Whether the `first_move` limit applies to the player on turn.
pub(super) fn awaits_first_move(game: &Game) -> bool {
    game.awaited_players.contains(&game.next_player)
}
