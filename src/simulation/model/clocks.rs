//! Thinking time in the model. An outage shifts a deadline, where the engine computes it afresh.

use super::time::{SECOND, micros, optional_micros, timestamp};
use crate::proto::Game;

#[derive(Clone, Default)]
pub struct ModelClock {
    /// Players who have moved since the opening.
    pub players_who_moved: Vec<i32>,
    /// The stretches of this turn that counted before its last outage, and where the next begins.
    counted_intervals: Vec<(i64, i64)>,
    from: i64,
}

impl ModelClock {
    pub fn awaits_first_move(&self, game: &Game) -> bool {
        game.time_control.is_some_and(|it| it.first_move.is_some())
            && !self.players_who_moved.contains(&game.next_player)
    }

    /// Charges the player on turn, at the game's `update_time`.
    pub fn end_turn(&mut self, game: &mut Game, has_moved: bool) {
        let (now, seat) = (micros(game.update_time.unwrap()), game.next_player as usize - 1);
        let intervals = self.counted_intervals.iter().copied().chain([(self.from, now)]);
        let used: i64 = intervals.map(|(from, to)| (to.min(now) - from).max(0)).sum();
        if !self.awaits_first_move(game) && !game.time_left.is_empty() {
            let earned =
                optional_micros(game.time_control.unwrap().increment.filter(|_| has_moved))
                    .unwrap_or(0);
            let left = optional_micros(Some(game.time_left[seat])).unwrap()
                - used.min(self.allowance(game))
                + earned;
            game.time_left[seat] =
                std::time::Duration::from_micros(left as u64).try_into().unwrap();
        }
        self.players_who_moved.extend(has_moved.then_some(game.next_player));
    }

    pub fn start_turn(&mut self, game: &mut Game, now: i64, last_outage_end: i64) {
        let is_in_grace = (last_outage_end - 5 * SECOND..last_outage_end).contains(&now);
        (self.from, self.counted_intervals) =
            (if is_in_grace { last_outage_end } else { now }, Vec::new());
        game.move_deadline = Some(timestamp(self.from + self.allowance(game)));
    }

    pub fn apply_outage(&mut self, game: &mut Game, start: i64, end: i64) {
        let (deadline, stop) = (micros(game.move_deadline.unwrap()), start.max(self.from));
        if deadline > stop {
            game.move_deadline = Some(timestamp(deadline + (end - stop).max(0)));
        }
        self.counted_intervals.push((self.from, stop));
        self.from = self.from.max(end);
    }

    /// After the player on turn was given time, or lost some.
    pub fn renew_deadline(&self, game: &mut Game) {
        let mut left = self.allowance(game);
        let mut start = self.from;
        for &(from, to) in &self.counted_intervals {
            if to - from >= left {
                start = from;
                break;
            }
            left -= (to - from).max(0);
        }
        game.move_deadline = Some(timestamp(start + left));
    }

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
        if self.awaits_first_move(game) {
            optional_micros(control.first_move).unwrap()
        } else {
            usual
        }
    }
}
