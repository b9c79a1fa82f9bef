//! Steps that set the clock, and that sweep for what has become due.

use crate::{
    proto::*,
    simulation::{
        Simulation,
        model::{Availability, SECOND, is_timed, micros},
        requests::smallest_creation,
    },
};

impl Simulation {
    /// Sets the clock forward or back, often to the very edge of a deadline.
    pub async fn jump_clock(&mut self) {
        let next_deadline =
            self.model.running().filter_map(|game| game.move_deadline).map(micros).min();
        if let Some(deadline) = next_deadline
            && deadline > self.model.now
            && self.one_in(4)
        {
            // The clock gets there in several jumps, since one long jump would be an outage.
            let end = deadline - self.random.i64(0..=1);
            while self.model.now < end {
                self.set_clock(end.min(self.model.now + 3 * SECOND / 2)).await;
            }
            return self.sweep().await;
        }
        let now = self.model.now;
        let time = match (self.random.u8(..8), self.random_game().move_deadline) {
            (0, _) => now - self.random.i64(0..5 * SECOND),
            (1, _) => now + self.random.i64(0..10 * SECOND),
            // The last microsecond that is in time, or the first that is too late.
            (2 | 3, Some(deadline)) => micros(deadline) - self.random.i64(0..=1),
            _ => now + self.random.i64(0..SECOND),
        };
        self.record_case_if(time < now, "clock set back");
        self.set_clock(time).await;
    }

    /// Runs the sweep for deadlines, and then the clean-up. The order matters, because it is not
    /// specified which overdue games a clean-up also times out.
    pub async fn sweep(&mut self) {
        self.prepare_for_sweep().await;
        let head = self.model.head();
        self.random_server().service.sweep_deadlines().await.unwrap();
        self.model.sweep_deadlines();
        self.record_case_if(self.model.head() > head, "timeout by sweep");
        let has_flag_fallen =
            self.model.log[head as usize..].iter().any(|event| !event.time_left.is_empty());
        self.record_case_if(has_flag_fallen, "flag by sweep");
        self.adopt_log_order_after(head).await;

        let head = self.model.head();
        self.random_server().service.clean_up().await.unwrap();
        self.model.clean_up(self.options.abort_idle, self.options.retention);
        for event in &self.model.log[head as usize..] {
            let case =
                if event.winner.is_some() { "idle game aborted" } else { "old game deleted" };
            self.coverage.cases.insert(case.into());
        }
        self.adopt_log_order_after(head).await;
    }

    /// Makes the server commit, and so store the time and record any outage. It would soon do that
    /// by itself, but the model must know exactly when.
    pub async fn store_alive_time(&mut self, availability: Availability) {
        if self.model.has_clocks() {
            let is_outage = self.model.store_alive_time(availability);
            let case = match availability {
                Availability::Continuous => "outage by gap",
                Availability::Interrupted => "outage by restart",
            };
            self.record_case_if(is_outage, case);
            self.send_creation(smallest_creation()).await;
        }
    }

    /// Calls on each timed game that a sweep may miss. Once the clock has gone back past an earlier
    /// sweep, a timeout may wait for the next checkpoint or call.
    pub async fn prepare_for_sweep(&mut self) {
        let timed = self.model.running().filter(|game| is_timed(game));
        let ids = timed.map(|game| game.game_id.clone());
        let behind_sweep: Vec<_> = ids.filter(|id| self.games_behind_sweep.contains(id)).collect();
        for game_id in behind_sweep {
            // There is no such player, so the call only makes the server check the deadline.
            let request = ResignRequest { game_id, player: 99, expected_version: None };
            self.send_resignation(request).await;
        }
        self.latest_sweep_time = self.latest_sweep_time.max(self.model.now);
    }

    async fn set_clock(&mut self, time: i64) {
        self.model.now = time;
        if self.model.now < self.latest_sweep_time {
            self.games_behind_sweep.extend(self.model.running().map(|game| game.game_id.clone()));
        }
        self.clock.set(self.model.now);
        self.store_alive_time(Availability::Continuous).await;
    }
}
