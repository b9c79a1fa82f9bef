//! Steps in which the store is slow or fails.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::maybe_done;
use tonic::Request;

use super::restarts::Shutdown;
use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{
        Simulation, call_result,
        faulty::CommitFate,
        model::{Availability, CallResult, SECOND},
    },
};

const UNAVAILABLE: &str = "STORAGE_UNAVAILABLE";

impl Simulation {
    /// Holds up a move's commit, lets time pass, and sends another move and a read. The commit then
    /// succeeds or fails, and the move is retried.
    pub async fn hold_commit(&mut self) {
        let first = self.random_retryable_move();
        let replica = self.random_replica();
        let before = self.model.clone();
        let expected = self.expect_move(&first);
        if self.model.head() == before.head() {
            // The move writes no event, so there is no commit to hold.
            self.model = before;
            return self.send_move(first).await;
        }
        let later = if self.one_in(3) { first.clone() } else { self.random_retryable_move() };
        let untouched = self.random_game().game_id;
        let fates =
            [CommitFate::Succeeds, CommitFate::FailsBeforeLanding, CommitFate::FailsAfterLanding];
        let fate = self.random.choice(fates).unwrap();
        let elapsed = if self.random.bool() { self.random.i64(1..4 * SECOND) } else { 0 };
        let now = self.model.now + elapsed;

        let server = &self.replicas[replica].handlers;
        let get = |id: &str| {
            server.get_game(Request::new(GetGameRequest { game_id: id.into(), version: None }))
        };
        let held = self.replicas[replica].faults.hold_next_commit();
        let mut first_call = server.r#move(Request::new(first.clone()));
        let fate_sender = tokio::select! {
            fate_sender = held => fate_sender.unwrap(),
            reply = &mut first_call => panic!("{first:?} was answered before its commit: {reply:?}"),
        };
        self.clock.set(now);
        let mut later_call = Box::pin(maybe_done(server.r#move(Request::new(later.clone()))));
        let mut read = get(&first.game_id);
        // Reads of other games must not wait for the commit. They also give the writer time to
        // decide the later move.
        let other_reads = async {
            for id in ["unknown", &untouched, "unknown"] {
                if id != first.game_id && id != later.game_id {
                    let found = call_result(get(id).await).map(|reply| reply.game.unwrap().version);
                    assert_eq!(found, before.get(id, None).map(|game| game.version));
                }
            }
        };
        tokio::select! {
            biased;
            () = async { later_call.as_mut().await; std::future::pending().await } => {}
            reply = &mut read => panic!("a read was answered before the commit: {reply:?}"),
            reply = &mut first_call => panic!("{first:?} was answered before its commit: {reply:?}"),
            () = other_reads => {}
        }
        let early_reply = later_call.as_mut().output_mut();
        if later.game_id == first.game_id && !is_malformed(&later) {
            assert!(early_reply.is_none(), "answered before the commit: {early_reply:?}");
        }
        fate_sender.send(fate).unwrap();
        let (first_reply, (), read) = tokio::join!(first_call, later_call.as_mut(), read);
        let later_reply = call_result(later_call.as_mut().take_output().unwrap());
        drop(later_call);

        self.record_case(format!("commit {fate:?}"));
        if fate == CommitFate::Succeeds {
            self.compare_moves(&first, call_result(first_reply), expected);
        } else {
            self.compare(&first, call_result(first_reply), Err(UNAVAILABLE.into()));
        }
        if fate == CommitFate::FailsBeforeLanding {
            self.model = before;
        }
        self.model.now = now;
        self.record_case_if(elapsed > 0, "time passed in a commit");
        if self.model.has_clocks() {
            let is_outage = self.model.store_alive_time(Availability::Continuous);
            self.record_case_if(is_outage, "outage by a held commit");
        }
        let min_version = self.model.get(&first.game_id, None).unwrap().version;
        if fate != CommitFate::Succeeds && is_unavailable(&later_reply) {
            self.record_case("later batch failed");
        } else {
            let expected = self.expect_move(&later);
            self.compare_moves(&later, later_reply, expected);
        }
        let max_version = self.model.get(&first.game_id, None).unwrap().version;
        let seen = call_result(read).unwrap().game.unwrap().version;
        assert!(
            (min_version..=max_version).contains(&seen),
            "a read saw version {seen} of {first:?}"
        );

        if elapsed > 0 {
            self.wait_until_writable(replica).await;
            self.store_alive_time(Availability::Continuous).await;
        }
        if fate != CommitFate::Succeeds && self.one_in(3) {
            self.restart(replica, Shutdown::Crash).await;
        }
        // The retry must leave the move played once.
        self.wait_until_writable(replica).await;
        self.send_move(first).await;
    }

    /// Reads a game while the next load is set to fail. A game that is in memory needs no load.
    pub async fn fail_load(&mut self) {
        let request = GetGameRequest { game_id: self.random_game().game_id, version: None };
        let replica = self.random_replica();
        let server = &self.replicas[replica];
        server.faults.fails_next_load.store(true, SeqCst);
        let reply = call_result(server.handlers.get_game(Request::new(request.clone())).await);
        let has_struck = !server.faults.fails_next_load.swap(false, SeqCst);
        if has_struck && is_unavailable(&reply) {
            self.record_case("failed load");
        } else {
            let expected = self.model.get(&request.game_id, None);
            self.compare_games(&request, reply.map(|reply| reply.game.unwrap()), expected);
        }
        // The fault may have struck a read that a write needed, and so have paused writes.
        self.wait_until_writable(replica).await;
    }

    /// Makes every commit of every replica fail, until `stop_failing_commits`.
    pub fn fail_all_commits(&self) {
        for replica in &self.replicas {
            replica.faults.fails_all_commits.store(true, SeqCst);
        }
    }

    pub fn stop_failing_commits(&self) {
        for replica in &self.replicas {
            replica.faults.fails_all_commits.store(false, SeqCst);
        }
    }

    /// Waits out the short pause in writes that follows a failure.
    async fn wait_until_writable(&self, replica: usize) {
        while !self.accepts_writes(replica).await {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Probes a replica with a write that changes nothing.
    pub async fn accepts_writes(&self, replica: usize) -> bool {
        let request = Request::new(DeleteGameRequest { game_id: "unknown".into() });
        !is_unavailable(&call_result(self.replicas[replica].handlers.delete_game(request).await))
    }
}

pub fn is_unavailable<T>(reply: &CallResult<T>) -> bool {
    reply.as_ref().is_err_and(|reason| reason == UNAVAILABLE)
}

/// Whether the move is refused before its game is read.
fn is_malformed(request: &MoveRequest) -> bool {
    request.player == 0 || request.col.is_none() || request.expected_version < Some(0)
}
