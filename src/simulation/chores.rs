//! Steps in which the server chooses the order: its own chores, and floods of calls.

use std::{collections::BTreeSet, sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tonic::Request;

use super::{
    Simulation, call_result,
    model::{SECOND, can_idle, is_bots_turn, is_over, micros},
    replica::Replica,
    streams::Watcher,
};
use crate::proto::{event::Kind, game_service_server::GameService, *};

/// Calls in flight: four times what the simulation's queue lets a class put in one turn.
const FLOOD_CALLS: usize = 64;
/// The turn that is under way, the job's own, and one that begins before its caller has run.
const MAX_COMMITS_BESIDE_FLOOD: u64 = 3;
const MAX_COMMITS_WITHIN_FLOOD: u64 = MAX_COMMITS_BESIDE_FLOOD + 4;

/// One for each class that callers have.
#[derive(Clone, Copy, Debug, PartialEq)]
enum FloodCall {
    Creation,
    Batch,
    Move,
}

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
        // A bot that was not yet overdue may have moved too. This creation comes after it.
        let last = send_flood_call(FloodCall::Creation, &self.replicas[replica]).await;
        self.check_log_until_created(feed, last.into_iter().collect()).await;
        // A job of the warm-up may still be parked, and would take the room of the next step's calls.
        let service = &self.replicas[replica].handlers.service;
        while !service.render_metrics().contains("tictactoe_queue_depth 0\n") {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Keeps one class flooded, and one call of each other class in flight beside it.
    pub async fn flood(&mut self) {
        let replica = self.random_replica();
        let feed = self.watch_log_on(replica).await;
        let flooding = self.random.choice([FloodCall::Creation, FloodCall::Batch]).unwrap();
        let mut first = vec![flooding; FLOOD_CALLS];
        first.push(if flooding == FloodCall::Batch {
            FloodCall::Creation
        } else {
            FloodCall::Batch
        });
        // A load takes time and not turns, so the move's game must stay in memory.
        if self.options.cache_bytes > 100_000 {
            send_flood_call(FloodCall::Move, &self.replicas[replica]).await;
            first.push(FloodCall::Move);
        }
        let server = &self.replicas[replica];
        let counted = |call| async move {
            let sent = server.faults.turns.load(SeqCst);
            let created = send_flood_call(call, server).await;
            (call, created, server.faults.turns.load(SeqCst) - sent)
        };
        let mut calls: FuturesUnordered<_> = first.into_iter().map(counted).collect();
        let mut ids = BTreeSet::new();
        while let Some((call, created, turns)) = calls.next().await {
            let max_commits =
                if call == flooding { MAX_COMMITS_WITHIN_FLOOD } else { MAX_COMMITS_BESIDE_FLOOD };
            assert!(
                turns <= max_commits,
                "a {call:?} waited {turns} turns in a flood of {flooding:?}"
            );
            ids.extend(created);
            if call == flooding && ids.len() <= FLOOD_CALLS / 2 {
                calls.push(counted(call));
            }
        }
        drop(calls);
        self.record_case(format!("flood of {flooding:?}"));
        self.check_log_until_created(feed, ids).await;
    }

    /// A bot's turn is due once it is a second old, or at once if the chores themselves `touched` it.
    fn is_due(&self, game: &Game, touched: &BTreeSet<String>) -> bool {
        let is_late = game.move_deadline.is_some_and(|deadline| micros(deadline) <= self.model.now);
        let is_overdue = self.quiet_micros(game) >= SECOND || touched.contains(&game.game_id);
        is_late || self.is_too_quiet(game) || (is_bots_turn(game) && is_overdue)
    }

    /// Whether `--abort-idle` or `--retention` applies to it.
    fn is_too_quiet(&self, game: &Game) -> bool {
        let abort_idle = self.options.abort_idle.filter(|_| can_idle(game));
        let limit = if is_over(game) { self.options.retention } else { abort_idle };
        limit.is_some_and(|limit| self.quiet_micros(game) >= limit.as_micros() as i64)
    }

    fn quiet_micros(&self, game: &Game) -> i64 {
        self.model.now - micros(game.update_time.unwrap())
    }

    async fn check_log_until_created(&mut self, mut feed: Watcher, mut ids: BTreeSet<String>) {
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

    /// Has the model do what a chore did, which must give the very same event.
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
                self.model.delete(id, true).map(|()| "deletion by chore")
            }
            _ => panic!("no chore was due to write {event:?}"),
        };
        self.record_case(case.unwrap());
        self.compare_last_event(event);
    }

    fn compare_last_event(&mut self, event: Event) {
        let expected = self.model.log.last().unwrap().clone();
        self.compare(&"the log", Ok(event), Ok(expected));
    }
}

fn smallest_creation() -> CreateGameRequest {
    CreateGameRequest { size: Some(2), ..Default::default() }
}

/// Returns the id of the game that it created, if any.
async fn send_flood_call(call: FloodCall, Replica { handlers, .. }: &Replica) -> Option<String> {
    use batch_create_games_response::result::Outcome;
    match call {
        FloodCall::Creation => {
            let reply = call_result(handlers.create_game(Request::new(smallest_creation())).await);
            Some(reply.unwrap().game.unwrap().game_id)
        }
        FloodCall::Batch => {
            let request =
                Request::new(BatchCreateGamesRequest { games: vec![smallest_creation()] });
            let mut reply = call_result(handlers.batch_create_games(request).await).unwrap();
            let Some(Outcome::GameId(id)) = reply.results.remove(0).outcome else {
                panic!("refused")
            };
            Some(id)
        }
        FloodCall::Move => {
            let game_id = "unknown".into();
            let request = MoveRequest {
                game_id,
                player: 1,
                row: Some(0),
                col: Some(0),
                ..Default::default()
            };
            assert_eq!(
                call_result(handlers.r#move(Request::new(request)).await),
                Err("GAME_NOT_FOUND".into())
            );
            None
        }
    }
}
