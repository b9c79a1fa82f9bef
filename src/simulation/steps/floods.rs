//! The step that floods one class of the queue, and counts the commits that each call waits for.

use std::{collections::BTreeSet, sync::atomic::Ordering::SeqCst};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tonic::Request;

use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{Simulation, call_result, replica::Replica, requests::smallest_creation},
};

/// The calls that a flood keeps in flight: four times what one class may put in one batch.
const FLOOD_CALLS: usize = 64;

/// The commits that may begin while a call of another class waits: the one that is under way, the
/// call's own, and one that begins before its caller has run again.
const MAX_COMMITS_BESIDE_FLOOD: u64 = 3;

/// The same limit for a call of the flood, which also waits for the four batches ahead of it.
const MAX_COMMITS_WITHIN_FLOOD: u64 = MAX_COMMITS_BESIDE_FLOOD + 4;

/// A kind of call. There is one for each class of the queue that callers can use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FloodCall {
    Creation,
    Batch,
    Move,
}

impl Simulation {
    /// Keeps one class flooded, and one call of each other class in flight beside it.
    pub async fn flood(&mut self) {
        let replica = self.random_replica();
        let feed = self.watch_log_on(replica).await;
        let flooding = self.random.choice([FloodCall::Creation, FloodCall::Batch]).unwrap();
        let mut first_calls = vec![flooding; FLOOD_CALLS];
        first_calls.push(if flooding == FloodCall::Batch {
            FloodCall::Creation
        } else {
            FloodCall::Batch
        });
        // A load may last any number of commits, so the move's game must stay in memory.
        if self.options.cache_bytes > 100_000 {
            send_flood_call(FloodCall::Move, &self.replicas[replica]).await;
            first_calls.push(FloodCall::Move);
        }
        let server = &self.replicas[replica];
        let send_and_count = |call| async move {
            let commits_before = server.faults.commits_begun.load(SeqCst);
            let created = send_flood_call(call, server).await;
            (call, created, server.faults.commits_begun.load(SeqCst) - commits_before)
        };
        let mut calls: FuturesUnordered<_> = first_calls.into_iter().map(send_and_count).collect();
        let mut ids = BTreeSet::new();
        while let Some((call, created, commits)) = calls.next().await {
            let max_commits =
                if call == flooding { MAX_COMMITS_WITHIN_FLOOD } else { MAX_COMMITS_BESIDE_FLOOD };
            assert!(
                commits <= max_commits,
                "a {call:?} waited {commits} commits in a flood of {flooding:?}"
            );
            ids.extend(created);
            if call == flooding && ids.len() <= FLOOD_CALLS / 2 {
                calls.push(send_and_count(call));
            }
        }
        drop(calls);
        self.record_case(format!("flood of {flooding:?}"));
        self.check_log_until_created(feed, ids).await;
    }
}

/// Sends one call, and returns the id of the game that it created, if any.
pub(super) async fn send_flood_call(
    call: FloodCall,
    Replica { handlers, .. }: &Replica,
) -> Option<String> {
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
