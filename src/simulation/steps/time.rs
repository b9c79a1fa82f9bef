//! Steps that set the clock, and that sweep for what has become due.

use crate::{
    proto::*,
    simulation::{
        Simulation,
        model::{SECOND, is_timed, micros},
    },
};

impl Simulation {
    pub async fn jump_clock(&mut self) {
        let flag = self.model.running().filter_map(|game| game.move_deadline).map(micros).min();
        if let Some(flag) = flag.filter(|&flag| flag > self.model.now && self.one_in(4)) {
            // In steps, since a leap would be an outage.
            let end = flag - self.random.i64(0..=1);
            while self.model.now < end {
                self.set_clock(end.min(self.model.now + 3 * SECOND / 2)).await;
            }
            return self.sweep().await;
        }
        let now = self.model.now;
        let time = match (self.random.u8(..8), self.random_game().move_deadline) {
            (0, _) => now - self.random.i64(0..5 * SECOND),
            (1, _) => now + self.random.i64(0..10 * SECOND),
            // The last moment in time, and the first that is too late.
            (2 | 3, Some(deadline)) => micros(deadline) - self.random.i64(0..=1),
            _ => now + self.random.i64(0..SECOND),
        };
        self.record_case_if(time < now, "clock set back");
        self.set_clock(time).await;
    }

    /// Deadlines go first: which overdue games a clean-up also times out is not specified.
    pub async fn sweep(&mut self) {
        self.prepare_for_sweep().await;
        let head = self.model.head();
        self.random_server().service.sweep_deadlines().await.unwrap();
        self.model.sweep_deadlines();
        self.record_case_if(self.model.head() > head, "timeout by sweep");
        let has_flag_fallen =
            self.model.log[head as usize..].iter().any(|it| !it.time_left.is_empty());
        self.record_case_if(has_flag_fallen, "flag by sweep");
        self.adopt_log_order_after(head).await;

        let head = self.model.head();
        self.random_server().service.clean_up().await.unwrap();
        self.model.clean_up(self.options.abort_idle, self.options.retention);
        for event in &self.model.log[head as usize..] {
            let case =
                if event.winner.is_some() { "idle game aborted" } else { "old game deleted" };
            self.covered_cases.insert(case.into());
        }
        self.adopt_log_order_after(head).await;
    }

    /// The server would do it soon by itself. A commit right now makes the moment certain.
    pub async fn store_alive_time(&mut self, has_restarted: bool) {
        if self.model.has_clocks() {
            let is_outage = self.model.store_alive_time(has_restarted);
            self.record_case_if(
                is_outage,
                if has_restarted { "outage by restart" } else { "outage by gap" },
            );
            self.send_creation(CreateGameRequest { size: Some(2), ..Default::default() }).await;
        }
    }

    /// Once the clock has gone back past a sweep, a flag may wait for the next checkpoint or call.
    pub async fn prepare_for_sweep(&mut self) {
        let is_behind_sweep =
            |game: &&Game| is_timed(game) && self.games_behind_sweep.contains(&game.game_id);
        for game_id in Vec::from_iter(
            self.model.running().filter(is_behind_sweep).map(|it| it.game_id.clone()),
        ) {
            self.send_resignation(ResignRequest { game_id, player: 99, expected_version: None })
                .await;
        }
        self.latest_sweep_time = self.latest_sweep_time.max(self.model.now);
    }

    async fn set_clock(&mut self, time: i64) {
        self.model.now = time;
        if self.model.now < self.latest_sweep_time {
            self.games_behind_sweep.extend(self.model.running().map(|game| game.game_id.clone()));
        }
        self.clock.set(self.model.now);
        self.store_alive_time(false).await;
    }
}
