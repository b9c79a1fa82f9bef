//! Steps that run the server's chores. The server chooses the order, and the model follows its log.

use std::{collections::BTreeSet, time::Duration};

use super::{
    floods::{FloodCall, send_flood_call},
    streams::Watcher,
};
use crate::{
    proto::{event::Kind, *},
    simulation::{
        Simulation,
        model::{SECOND, can_idle, is_bots_turn, is_over, micros},
        requests::smallest_creation,
    },
};

impl Simulation {
    /// Runs the real chores. All that they write must be due, and all that is due must be written.
    pub async fn run_chores(&mut self) {
        self.prepare_for_sweep().await;
        let replica = self.random_replica();
        let mut feed = self.watch_log_on(replica).await;
        let server = &self.replicas[replica].handlers;
        let chores = tokio::spawn(server.service.clone().run_chores());
        let mut touched = BTreeSet::new();
        while self.model.stored().any(|game| self.is_due(game, &touched)) {
            for event in feed.next_events().await {
                touched.insert(event.game_id.clone());
                self.check_chore_event(event);
            }
        }
        chores.abort();
        assert!(chores.await.unwrap_err().is_cancelled(), "a chore panicked");
        // A bot that was not yet overdue may have moved too. This creation comes after that.
        let created_id = send_flood_call(FloodCall::Creation, &self.replicas[replica]).await;
        self.check_log_until_created(feed, created_id.into_iter().collect()).await;
        // A warm-up job may still wait for a load, and would hold permits that the next step needs.
        let service = &self.replicas[replica].handlers.service;
        while !service.render_metrics(None).contains("tictactoe_queue_depth 0\n") {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Plays the bots' turns that the service finds overdue. The model accepts any legal move.
    pub async fn play_bots(&mut self) {
        let service = self.random_server().service.clone();
        let mut found = service.overdue_turns().await.unwrap();
        found.sort();
        let is_overdue = |game: &&Game| {
            is_bots_turn(game) && micros(game.update_time.unwrap()) <= self.model.now - SECOND
        };
        let mut due: Vec<_> = self.model.stored().filter(is_overdue).cloned().collect();
        due.sort_by_key(|game| game.game_id.clone());
        assert!(
            found.iter().map(|id| id.as_str()).eq(due.iter().map(|game| &game.game_id)),
            "{found:?}"
        );
        for (id, game) in found.into_iter().zip(due) {
            let played = service.play_turn(&id).await;
            let cells = service.get_game(id).await.unwrap().game.cells();
            let played_cell =
                cells.iter().zip(&game.cells).position(|(after, before)| after != before);
            assert_eq!(played.is_ok(), played_cell.is_some(), "{played:?}");
            self.record_case_if(played_cell.is_some(), "bot's move");
            self.model.play_bot(&game, played_cell.map(|cell| cell as i32));
        }
    }

    /// Whether a chore must act on this game. A bot's turn is due once it is a second old, or at
    /// once if the chores themselves have `touched` the game.
    fn is_due(&self, game: &Game, touched: &BTreeSet<String>) -> bool {
        let is_late = game.move_deadline.is_some_and(|deadline| micros(deadline) <= self.model.now);
        let is_overdue = self.quiet_micros(game) >= SECOND || touched.contains(&game.game_id);
        is_late || self.is_too_quiet(game) || (is_bots_turn(game) && is_overdue)
    }

    /// Whether the game has had no event for so long that `--abort-idle` or `--retention` applies.
    fn is_too_quiet(&self, game: &Game) -> bool {
        let limit = if is_over(game) {
            self.options.retention
        } else if can_idle(game) {
            self.options.abort_idle
        } else {
            None
        };
        limit.is_some_and(|limit| self.quiet_micros(game) >= limit.as_micros() as i64)
    }

    fn quiet_micros(&self, game: &Game) -> i64 {
        self.model.now - micros(game.update_time.unwrap())
    }

    /// Reads the feed until it has shown the creation of each of `ids`. Every other event must be a
    /// chore's.
    pub async fn check_log_until_created(&mut self, mut feed: Watcher, mut ids: BTreeSet<String>) {
        while !ids.is_empty() {
            for event in feed.next_events().await {
                if ids.remove(&event.game_id) {
                    let game_id = event.game_id.clone();
                    self.model
                        .create(&CreateGameRequest { game_id, ..smallest_creation() })
                        .unwrap();
                    self.compare_last_event(event);
                } else {
                    self.check_chore_event(event);
                }
            }
        }
    }

    /// Asserts that a chore was due to write this event, and that the model writes the very same.
    fn check_chore_event(&mut self, event: Event) {
        let id = &event.game_id;
        let game = self.model.get(id, None).unwrap();
        let case = match event.kind.as_ref().unwrap() {
            Kind::TimedOut(_) => self.model.time_out_if_due(id).map(|_| "timeout by chore"),
            Kind::Moved(moved) if is_bots_turn(&game) => {
                self.model.play_bot(&game, Some(moved.row() * game.size + moved.col()));
                Ok("bot's move by chore")
            }
            Kind::Aborted(_) if self.is_too_quiet(&game) => {
                self.model.abort(id).map(|_| "abort by chore")
            }
            Kind::Deleted(_) if is_over(&game) && self.is_too_quiet(&game) => {
                self.model.delete_expired(id).map(|()| "deletion by chore")
            }
            _ => panic!("no chore was due to write {event:?}"),
        };
        self.record_case(case.unwrap());
        self.compare_last_event(event);
    }

    /// Compares an event of the real log with the model's latest.
    fn compare_last_event(&mut self, event: Event) {
        let expected = self.model.log.last().unwrap().clone();
        self.compare(&"the log", Ok(event), Ok(expected));
    }
}
