//! The step in which players answer at once while the server stalls.
//!
//! A move may cost about as much time as its player had with a healthy server, and no more. Where
//! an outage begins and ends is the server's choice, so the model takes that from the database.

use std::{collections::VecDeque, pin::pin, sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::maybe_done;
use tonic::Request;

use super::faults::is_unavailable;
use crate::{
    log::OutageRow,
    proto::{game_service_server::GameService, *},
    service::{Clock, RETRY_DELAY},
    simulation::{
        Simulation, call_result,
        faulty::CommitFate,
        model::{CallResult, SECOND},
    },
    store::{Reader, ReaderPool},
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);
/// The time in which a server that is healthy again records all the outages that were due.
const RECOVERY_DELAY: Duration = Duration::from_millis(250);
/// The most that a stall may cost a player.
const MAX_OVERCHARGE: Duration = Duration::from_millis(500);
/// Each player's thinking time.
const INITIAL_TIME: Duration = Duration::from_secs(2);

/// What keeps the server from taking a move promptly.
#[derive(Clone, Copy, Debug)]
enum StallCause {
    SlowCommit,
    Freezes,
    FailingCommits,
    SlowLoad,
}

impl Simulation {
    /// Plays three moves of a new timed game, each through a stall, and checks what they cost.
    pub async fn play_through_stalls(&mut self) {
        let game_id = format!("stalled-{}", self.step);
        let control = TimeControl { initial: INITIAL_TIME.try_into().ok(), ..Default::default() };
        let creation = CreateGameRequest { game_id: game_id.clone(), ..Default::default() };
        self.send_creation(CreateGameRequest { time_control: Some(control), ..creation }).await;
        let mut known_outages = self.reader().await.outages_after(0).await.unwrap().len();
        // Only this step advances the monotonic clock, so to the server a failure in an earlier
        // step has only just happened.
        self.run_healthy_for(RECOVERY_DELAY).await;
        let mut outages = self.new_outages(&mut known_outages).await;
        self.adopt_outages(&mut outages);
        let mut time_left = [INITIAL_TIME; 2];
        for (col, player) in [(0, 1), (1, 2), (2, 1)] {
            let thinking_time = HEARTBEAT_INTERVAL * self.random.u32(..6);
            self.run_healthy_for(thinking_time).await;
            assert_eq!(
                self.new_outages(&mut known_outages).await.len(),
                0,
                "an outage while healthy"
            );
            let could_move = RECOVERY_DELAY + thinking_time;
            self.wait_for_commits().await;

            let request = MoveRequest {
                game_id: game_id.clone(),
                row: Some(0),
                col: Some(col),
                player,
                expected_version: Some(col + 1),
            };
            let reply = self.move_through_stall(&request, &mut known_outages).await;
            let seat = player as usize - 1;
            let left = reply.time_left[seat].try_into().unwrap();
            let charged = time_left[seat] - left;
            assert!(charged <= could_move + MAX_OVERCHARGE, "{charged:?} for {could_move:?}");
            time_left[seat] = left;
        }
        self.wait_for_commits().await;
        let (head, _) = self.reader().await.head_and_last_position().await.unwrap();
        self.model.alive_time = head.unwrap().alive_time.unwrap();
    }

    /// Waits for any commit that only stores the time, by sending a creation that comes after it.
    async fn wait_for_commits(&mut self) {
        self.send_creation(CreateGameRequest::default()).await;
    }

    /// Sends a move into a random stall. Returns once the server has recovered, with the model up
    /// to date.
    async fn move_through_stall(
        &mut self,
        request: &MoveRequest,
        known_outages: &mut usize,
    ) -> MoveResponse {
        use StallCause::*;
        let cause = self.random.choice([SlowCommit, Freezes, FailingCommits, SlowLoad]).unwrap();
        let heartbeats =
            if self.one_in(4) { self.random.u32(40..60) } else { self.random.u32(..30) };
        let span = HEARTBEAT_INTERVAL * heartbeats;
        let replica = self.random_replica();
        let sent = self.model.now;
        let reply = match cause {
            SlowCommit => self.move_with_slow_commit(replica, request, span).await,
            Freezes => self.move_after_freezes(replica, request, span).await,
            FailingCommits => self.move_after_failures(replica, request, span).await,
            SlowLoad => self.move_with_slow_load(replica, request, span).await,
        };
        // Only a slow commit comes after the decision.
        let decided = if matches!(cause, SlowCommit) { sent } else { self.now() };
        assert!(reply.is_ok(), "a player who answered at once got {reply:?} after {cause:?}");
        self.record_case_if(self.now() - sent > SECOND / 2, &format!("move through {cause:?}"));
        self.run_healthy_for(RECOVERY_DELAY).await;

        let mut outages = self.new_outages(known_outages).await;
        self.adopt_outages(&mut outages);
        let has_waited = matches!(cause, SlowLoad) && span > HEARTBEAT_INTERVAL;
        self.model.now = decided;
        self.model.waited = if has_waited { decided - sent } else { 0 };
        let expected = self.expect_move(request);
        self.compare_moves(request, reply.clone(), expected);
        self.model.now = self.now();
        self.model.waited = 0;
        self.adopt_outages(&mut outages);
        reply.unwrap()
    }

    async fn move_with_slow_commit(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> CallResult<MoveResponse> {
        let held = self.replicas[replica].faults.hold_next_commit();
        let hold = async {
            let fate_sender = held.await.unwrap();
            self.run_for(span).await;
            fate_sender.send(CommitFate::Succeeds).unwrap();
        };
        tokio::join!(self.move_on(replica, request), hold).0
    }

    /// Lets time pass with no heartbeat, as in a process that is frozen once or twice, and moves.
    async fn move_after_freezes(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> CallResult<MoveResponse> {
        if span > Duration::from_secs(1) {
            self.clock.advance(span / 2);
            self.send_heartbeats().await;
        }
        self.clock.advance(span / 2);
        self.move_on(replica, request).await
    }

    /// Retries the move while every commit fails, and once more when commits work again.
    async fn move_after_failures(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> CallResult<MoveResponse> {
        self.fail_all_commits();
        for _ in 0..span.as_millis() / RETRY_DELAY.as_millis() {
            assert!(is_unavailable(&self.move_on(replica, request).await));
            self.finish_recoveries().await;
            self.run_for(RETRY_DELAY).await;
        }
        self.stop_failing_commits();
        self.commit_on_each_replica().await;
        self.move_on(replica, request).await
    }

    /// Holds up the load of the move's game. No time passes if the game was in memory.
    async fn move_with_slow_load(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> CallResult<MoveResponse> {
        let faults = &self.replicas[replica].faults;
        // A poll of the log must not be mistaken for the load. Catching up rules out a poll before
        // the move, and the count of commits rules out one after it.
        self.catch_up(replica).await.unwrap();
        let commits_before = faults.commits_begun.load(SeqCst);
        let held = faults.hold_next_load();
        let mut call = pin!(maybe_done(self.move_on(replica, request)));
        tokio::select! {
            biased;
            () = &mut call => {}
            Ok(_release) = held => if faults.commits_begun.load(SeqCst) == commits_before {
                self.run_for(span).await;
            },
        }
        call.as_mut().await;
        call.take_output().unwrap()
    }

    async fn move_on(&self, replica: usize, request: &MoveRequest) -> CallResult<MoveResponse> {
        call_result(self.replicas[replica].handlers.r#move(Request::new(request.clone())).await)
    }

    /// Lets time pass, with heartbeats and with every commit prompt.
    async fn run_healthy_for(&mut self, span: Duration) {
        self.commit_on_each_replica().await;
        for _ in 0..span.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
            self.run_for(HEARTBEAT_INTERVAL).await;
            self.commit_on_each_replica().await;
        }
        self.model.now = self.now();
    }

    /// Lets time pass, with heartbeats.
    async fn run_for(&self, span: Duration) {
        for _ in 0..span.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
            self.clock.advance(HEARTBEAT_INTERVAL);
            self.send_heartbeats().await;
        }
    }

    async fn send_heartbeats(&self) {
        for replica in &self.replicas {
            replica.handlers.service.send_heartbeat();
        }
        tokio::task::yield_now().await;
    }

    /// Makes each replica commit, and so record any outage. After a failure, time must pass first.
    pub async fn commit_on_each_replica(&self) {
        for replica in 0..self.replicas.len() {
            while !self.accepts_writes(replica).await {
                self.finish_recoveries().await;
                self.run_for(HEARTBEAT_INTERVAL).await;
            }
        }
    }

    /// Waits for each replica's recovery before the clock moves on. Writes pause for three times as
    /// long as a recovery took, and the manual clock runs far faster than a real one.
    async fn finish_recoveries(&self) {
        for replica in 0..self.replicas.len() {
            self.catch_up(replica).await.unwrap();
        }
    }

    /// The stored outages after the known ones, which then count as known too.
    pub async fn new_outages(&self, known_outages: &mut usize) -> VecDeque<OutageRow> {
        let rows = self.reader().await.outages_after(*known_outages).await.unwrap();
        *known_outages += rows.len();
        let gaps = self.gaps().await;
        let numbered = |row: OutageRow| OutageRow {
            after_position: gaps.number_at(row.after_position),
            ..row
        };
        rows.into_iter().map(numbered).collect()
    }

    /// Moves the outages that come before the model's next event from `rows` into the model.
    pub fn adopt_outages(&mut self, rows: &mut VecDeque<OutageRow>) {
        while let Some(row) = rows.pop_front_if(|row| row.after_position <= self.model.head()) {
            self.record_case_if(row.end_time - row.start_time < 2 * SECOND, "short outage");
            self.model.apply_outage(row.start_time, row.end_time);
        }
    }

    pub async fn reader(&self) -> Reader {
        self.replicas[0].store.reader(ReaderPool::Callers).await.unwrap()
    }

    fn now(&self) -> i64 {
        self.clock.now().0
    }
}
