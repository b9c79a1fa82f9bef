//! The step that floods one class of the queue, and counts the commits that each call waits for.

use std::{collections::BTreeSet, sync::atomic::Ordering::SeqCst};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tonic::Request;

use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{Simulation, call_result, replica::Replica, requests::smallest_creation},
};

/// Calls in flight: four times what the simulation's queue lets a class put in one turn.
const FLOOD_CALLS: usize = 64;

/// The turn that is under way, the job's own, and one that begins before its caller has run.
const MAX_COMMITS_BESIDE_FLOOD: u64 = 3;

const MAX_COMMITS_WITHIN_FLOOD: u64 = MAX_COMMITS_BESIDE_FLOOD + 4;

/// One for each class that callers have.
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
}

/// Returns the id of the game that it created, if any.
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
