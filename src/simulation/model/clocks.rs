//! Thinking time in the model. An outage shifts a deadline, where the engine computes it afresh.

use super::{SECOND, micros, timestamp};
use crate::proto::Game;

#[derive(Clone, Default)]
pub struct Clock {
    /// Players who have moved since the opening.
    pub came: Vec<i32>,
    /// The stretches of this turn that counted before its last outage, and where the next begins.
    counted: Vec<(i64, i64)>,
    from: i64,
}

impl Clock {
    pub fn awaits(&self, game: &Game) -> bool {
        game.time_control.is_some_and(|it| it.first_move.is_some())
            && !self.came.contains(&game.next_player)
    }

    /// Charges the player on turn, at the game's `update_time`.
    pub fn end_turn(&mut self, game: &mut Game, has_moved: bool) {
        let (now, seat) = (micros(game.update_time.unwrap()), game.next_player as usize - 1);
        let stretches = self.counted.iter().copied().chain([(self.from, now)]);
        let used: i64 = stretches.map(|(from, to)| (to.min(now) - from).max(0)).sum();
        if !self.awaits(game) && !game.time_left.is_empty() {
            let earned =
                span(game.time_control.unwrap().increment.filter(|_| has_moved)).unwrap_or(0);
            let left =
                span(Some(game.time_left[seat])).unwrap() - used.min(self.allowance(game)) + earned;
            game.time_left[seat] =
                std::time::Duration::from_micros(left as u64).try_into().unwrap();
        }
        self.came.extend(has_moved.then_some(game.next_player));
    }

    pub fn start_turn(&mut self, game: &mut Game, now: i64, last_outage_end: i64) {
        let is_in_grace = (last_outage_end - 5 * SECOND..last_outage_end).contains(&now);
        (self.from, self.counted) = (if is_in_grace { last_outage_end } else { now }, Vec::new());
        game.move_deadline = Some(timestamp(self.from + self.allowance(game)));
    }

    pub fn suffer(&mut self, game: &mut Game, start: i64, end: i64) {
        let (deadline, stop) = (micros(game.move_deadline.unwrap()), start.max(self.from));
        if deadline > stop {
            game.move_deadline = Some(timestamp(deadline + (end - stop).max(0)));
        }
        self.counted.push((self.from, stop));
        self.from = self.from.max(end);
    }

    /// After the player on turn was given time, or lost some.
    pub fn renew_deadline(&self, game: &mut Game) {
        let mut left = self.allowance(game);
        let mut start = self.from;
        for &(from, to) in &self.counted {
            if to - from >= left {
                start = from;
                break;
            }
            left -= (to - from).max(0);
        }
        game.move_deadline = Some(timestamp(start + left));
    }

    fn allowance(&self, game: &Game) -> i64 {
        let Some(control) = game.time_control else { return span(game.move_timeout).unwrap() };
        let left = game.time_left.get(game.next_player as usize - 1).copied();
        let usual = span(left).into_iter().chain(span(control.per_move)).min().unwrap();
        if self.awaits(game) { span(control.first_move).unwrap() } else { usual }
    }
}

pub fn span(duration: Option<prost_types::Duration>) -> Option<i64> {
    duration.map(|it| it.seconds * SECOND + i64::from(it.nanos) / 1000)
}
