//! Steps in which the store is slow or fails.

use std::{sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::maybe_done;
use tonic::Request;

use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{
        Simulation, call_result,
        faulty::Fate,
        model::{CallResult, SECOND},
    },
};

const UNAVAILABLE: &str = "STORAGE_UNAVAILABLE";

impl Simulation {
    /// Holds up a move's commit, lets time pass, sends another move and a read, and then ends it.
    pub async fn hold_commit(&mut self) {
        let (first, replica) = (self.random_retryable_move(), self.random_replica());
        let before = self.model.clone();
        let expected = self.expect_move(&first);
        if self.model.head() == before.head() {
            self.model = before;
            return self.send_move(first).await;
        }
        let later = if self.one_in(3) { first.clone() } else { self.random_retryable_move() };
        let untouched = self.random_game().game_id;
        let fates = [Fate::Succeeds, Fate::FailsBeforeLanding, Fate::FailsAfterLanding];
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
        // These must not wait for the commit. They also give the writer time to decide the others.
        let other_reads = async {
            for id in ["unknown", &untouched, "unknown"] {
                if id != first.game_id && id != later.game_id {
                    let found = call_result(get(id).await).map(|it| it.game.unwrap().version);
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
        let early = later_call.as_mut().output_mut();
        assert!(
            early.is_none() || later.game_id != first.game_id || is_malformed(&later),
            "{early:?}"
        );
        fate_sender.send(fate).unwrap();
        let (first_reply, (), read) = tokio::join!(first_call, later_call.as_mut(), read);
        let later_reply = call_result(later_call.as_mut().take_output().unwrap());
        drop(later_call);

        self.record_case(format!("commit {fate:?}"));
        if fate == Fate::Succeeds {
            self.compare_moves(&first, call_result(first_reply), expected);
        } else {
            self.compare(&first, call_result(first_reply), Err(UNAVAILABLE.into()));
        }
        if fate == Fate::FailsBeforeLanding {
            self.model = before;
        }
        self.model.now = now;
        self.record_case_if(elapsed > 0, "time passed in a commit");
        if self.model.has_clocks() {
            let is_outage = self.model.store_alive_time(false);
            self.record_case_if(is_outage, "outage by a held commit");
        }
        let version = |it: &Self| it.model.get(&first.game_id, None).unwrap().version;
        let min_version = version(self);
        if fate != Fate::Succeeds && is_unavailable(&later_reply) {
            self.record_case("later batch failed");
        } else {
            let expected = self.expect_move(&later);
            self.compare_moves(&later, later_reply, expected);
        }
        let seen = call_result(read).unwrap().game.unwrap().version;
        assert!(
            (min_version..=version(self)).contains(&seen),
            "a read saw version {seen} of {first:?}"
        );

        if elapsed > 0 {
            self.wait_until_writable(replica).await;
            self.store_alive_time(false).await;
        }
        if fate != Fate::Succeeds && self.one_in(3) {
            self.restart(replica, true).await;
        }
        // The retry must leave the move played once.
        self.wait_until_writable(replica).await;
        self.send_move(first).await;
    }

    pub async fn fail_load(&mut self) {
        let (game_id, replica) = (self.random_game().game_id, self.random_replica());
        let (request, server) =
            (GetGameRequest { game_id, version: None }, &self.replicas[replica]);
        server.faults.fails_next_load.store(true, SeqCst);
        let reply = call_result(server.handlers.get_game(Request::new(request.clone())).await);
        if !server.faults.fails_next_load.swap(false, SeqCst) && is_unavailable(&reply) {
            self.record_case("failed load");
        } else {
            let expected = self.model.get(&request.game_id, None);
            self.compare_games(&request, reply.map(|it| it.game.unwrap()), expected);
        }
        // The fault may have struck a claim instead.
        self.wait_until_writable(replica).await;
    }

    /// Writes pause briefly after a failure.
    async fn wait_until_writable(&self, replica: usize) {
        while !self.accepts_writes(replica).await {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub async fn accepts_writes(&self, replica: usize) -> bool {
        let request = Request::new(DeleteGameRequest { game_id: "unknown".into() });
        !is_unavailable(&call_result(self.replicas[replica].handlers.delete_game(request).await))
    }
}

pub fn is_unavailable<T>(reply: &CallResult<T>) -> bool {
    reply.as_ref().is_err_and(|reason| reason == UNAVAILABLE)
}

/// Refused without a look at the game.
fn is_malformed(request: &MoveRequest) -> bool {
    request.player == 0 || request.col.is_none() || request.expected_version < Some(0)
}
