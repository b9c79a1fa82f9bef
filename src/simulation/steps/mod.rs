//! The steps that a run is made of, a file for each kind. Each step acts on the server and on the
//! model, and compares the two.

mod chores;
mod faults;
mod floods;
pub mod reads;
pub mod restarts;
pub mod restores;
mod rulings;
mod stalls;
pub mod streams;
mod time;
pub mod tokens;
mod writes;

use super::Simulation;

impl Simulation {
    /// Takes one random step. The width of each range is the weight of its step. The steps that
    /// return early can empty the cache by a restart or a recovery, which must not count as an
    /// eviction.
    pub(super) async fn take_step(&mut self) {
        let games_before = self.games_in_memory();
        match self.random.u8(..143) {
            0..8 => self.create().await,
            8..12 => self.create_batch().await,
            12..32 => self.play().await,
            32..40 => self.play_batch().await,
            40..43 => self.play_concurrently().await,
            43..48 => self.resign().await,
            48..50 => self.abort_or_end().await,
            50..53 => self.delete().await,
            53..61 => self.jump_clock().await,
            61..64 => self.sweep().await,
            64..71 => self.get_random_game().await,
            71..75 => self.list_events().await,
            75..81 => self.list_games().await,
            81..87 => self.start_watching().await,
            87..98 => self.read_from_a_watcher().await,
            98..104 => return self.hold_commit().await,
            104..106 => self.fail_load().await,
            106..109 => self.play_bots().await,
            109..111 => self.run_chores().await,
            111 if self.one_in(2) => self.flood().await,
            111 => self.run_chores().await,
            112..114 => return self.play_through_stalls().await,
            114..127 => self.arbitrate().await,
            127..131 => self.offer_draw().await,
            131..135 => self.cross_move_with_ruling().await,
            135..138 => self.use_seat_token().await,
            138..140 => self.use_round_token().await,
            140 => self.back_up().await,
            141 if self.one_in(2) => return self.restore_backup().await,
            141 => self.back_up().await,
            _ => return self.restart_random_replica().await,
        }
        self.record_case_if(self.games_in_memory() < games_before, "eviction");
    }

    fn games_in_memory(&self) -> i64 {
        self.replicas[0].handlers.service.metrics().games_in_memory.get()
    }
}
