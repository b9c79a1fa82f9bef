//! Players who answer at once, while the server is in trouble.
//!
//! The model knows for how long each could have moved, and that is about all that a move may cost.
//! Where an outage begins and ends is the server's choice, so the model takes that from the log.

use std::{collections::VecDeque, pin::pin, sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::maybe_done;
use tonic::Request;

use super::{
    Simulation,
    faults::is_unavailable,
    faulty::Fate,
    model::{Outcome, SECOND},
    outcome,
};
use crate::{
    log::OutageRow,
    proto::{game_service_server::GameService, *},
    service::{Clock, RETRY_DELAY},
    store::{Reader, ReaderPool},
};

const PULSE: Duration = Duration::from_millis(50);
/// By then, a server that is well again has recorded all that was due.
const AFTERMATH: Duration = Duration::from_millis(250);
const MAX_OVERCHARGE: Duration = Duration::from_millis(500);
const BANK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
enum Trouble {
    SlowCommit,
    Freezes,
    FailingCommits,
    SlowLoad,
}

impl Simulation {
    pub async fn play_through_trouble(&mut self) {
        let game_id = format!("troubled-{}", self.step);
        let control = TimeControl { initial: BANK.try_into().ok(), ..Default::default() };
        let creation = CreateGameRequest { game_id: game_id.clone(), ..Default::default() };
        self.send_creation(CreateGameRequest { time_control: Some(control), ..creation }).await;
        let mut known = self.reader().await.outages_after(0).await.unwrap().len();
        // Waits pass only in this step, so a failure in an earlier one has only just happened.
        self.be_well_for(AFTERMATH).await;
        let mut outages = self.new_outages(&mut known).await;
        self.adopt_outages(&mut outages);
        let mut banks = [BANK; 2];
        for (col, player) in [(0, 1), (1, 2), (2, 1)] {
            let thought = PULSE * self.random.u32(..6);
            self.be_well_for(thought).await;
            assert_eq!(self.new_outages(&mut known).await.len(), 0, "a sound server was out");
            let could_move = AFTERMATH + thought;
            self.finish_beat().await;

            let request = MoveRequest {
                game_id: game_id.clone(),
                row: Some(0),
                col: Some(col),
                player,
                expected_version: Some(col + 1),
            };
            let reply = self.move_in_trouble(&request, &mut known).await;
            let seat = player as usize - 1;
            let left = reply.time_left[seat].try_into().unwrap();
            let charged = banks[seat] - left;
            assert!(charged <= could_move + MAX_OVERCHARGE, "{charged:?} for {could_move:?}");
            banks[seat] = left;
        }
        self.finish_beat().await;
        let (head, _) = self.reader().await.head_and_last_position().await.unwrap();
        self.model.alive = head.unwrap().alive_time.unwrap();
    }

    /// Waits for any commit that only stores the time, which a creation's comes after.
    async fn finish_beat(&mut self) {
        self.send_creation(CreateGameRequest::default()).await;
    }

    /// Returns after the aftermath, with the model up to date.
    async fn move_in_trouble(&mut self, request: &MoveRequest, known: &mut usize) -> MoveResponse {
        use Trouble::*;
        let trouble = self.random.choice([SlowCommit, Freezes, FailingCommits, SlowLoad]).unwrap();
        let pulses = if self.one_in(4) { self.random.u32(40..60) } else { self.random.u32(..30) };
        let span = PULSE * pulses;
        let replica = self.any_replica();
        let sent = self.model.now;
        let (reply, decided) = match trouble {
            SlowCommit => (self.move_with_slow_commit(replica, request, span).await, sent),
            Freezes => (self.move_after_freezes(replica, request, span).await, self.now()),
            FailingCommits => (self.move_after_failures(replica, request, span).await, self.now()),
            SlowLoad => (self.move_with_slow_load(replica, request, span).await, self.now()),
        };
        assert!(reply.is_ok(), "a player who answered at once got {reply:?} after {trouble:?}");
        self.note_if(self.now() - sent > SECOND / 2, &format!("move through {trouble:?}"));
        self.be_well_for(AFTERMATH).await;

        let mut outages = self.new_outages(known).await;
        self.adopt_outages(&mut outages);
        let has_waited = matches!(trouble, SlowLoad) && span > PULSE;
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
    ) -> Outcome<MoveResponse> {
        let held = self.replicas[replica].faults.hold_next_commit();
        let hold = async {
            let verdict = held.await.unwrap();
            self.run_for(span).await;
            verdict.send(Fate::Succeeds).unwrap();
        };
        tokio::join!(self.call(replica, request), hold).0
    }

    async fn move_after_freezes(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> Outcome<MoveResponse> {
        if span > Duration::from_secs(1) {
            self.clock.pass(span / 2);
            self.pulse().await;
        }
        self.clock.pass(span / 2);
        self.call(replica, request).await
    }

    async fn move_after_failures(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> Outcome<MoveResponse> {
        self.replicas.iter().for_each(|it| it.faults.is_dead.store(true, SeqCst));
        for _ in 0..span.as_millis() / RETRY_DELAY.as_millis() {
            assert!(is_unavailable(&self.call(replica, request).await));
            self.finish_recoveries().await;
            self.run_for(RETRY_DELAY).await;
        }
        self.replicas.iter().for_each(|it| it.faults.is_dead.store(false, SeqCst));
        self.take_turns().await;
        self.call(replica, request).await
    }

    /// No time passes if the game was in memory.
    async fn move_with_slow_load(
        &self,
        replica: usize,
        request: &MoveRequest,
        span: Duration,
    ) -> Outcome<MoveResponse> {
        let faults = &self.replicas[replica].faults;
        // A look at the log must not be taken for the load: neither one before the move, nor after.
        self.catch_up(replica).await.unwrap();
        let turns = faults.turns.load(SeqCst);
        let held = faults.hold_next_load();
        let mut call = pin!(maybe_done(self.call(replica, request)));
        tokio::select! {
            biased;
            () = &mut call => {}
            Ok(_release) = held => if faults.turns.load(SeqCst) == turns {
                self.run_for(span).await;
            },
        }
        call.as_mut().await;
        call.take_output().unwrap()
    }

    async fn call(&self, replica: usize, request: &MoveRequest) -> Outcome<MoveResponse> {
        outcome(self.replicas[replica].handlers.r#move(Request::new(request.clone())).await)
    }

    /// Time passes, and every commit is prompt.
    async fn be_well_for(&mut self, span: Duration) {
        self.take_turns().await;
        for _ in 0..span.as_millis() / PULSE.as_millis() {
            self.run_for(PULSE).await;
            self.take_turns().await;
        }
        self.model.now = self.now();
    }

    /// Time passes in processes that run.
    async fn run_for(&self, span: Duration) {
        for _ in 0..span.as_millis() / PULSE.as_millis() {
            self.clock.pass(PULSE);
            self.pulse().await;
        }
    }

    async fn pulse(&self) {
        self.replicas.iter().for_each(|replica| replica.handlers.service.pulse());
        tokio::task::yield_now().await;
    }

    /// Each replica records what it has to. After a failure, that may take a pause.
    pub async fn take_turns(&self) {
        for replica in 0..self.replicas.len() {
            while !self.takes_writes(replica).await {
                self.finish_recoveries().await;
                self.run_for(PULSE).await;
            }
        }
    }

    /// Writes pause for three times as long as a recovery took, and this clock outruns a real one.
    async fn finish_recoveries(&self) {
        for replica in 0..self.replicas.len() {
            self.catch_up(replica).await.unwrap();
        }
    }

    pub async fn new_outages(&self, known: &mut usize) -> VecDeque<OutageRow> {
        let rows = self.reader().await.outages_after(*known).await.unwrap();
        *known += rows.len();
        let gaps = self.gaps().await;
        let numbered = |row: OutageRow| OutageRow {
            after_position: gaps.number_at(row.after_position),
            ..row
        };
        rows.into_iter().map(numbered).collect()
    }

    /// Those that come before the model's next event.
    pub fn adopt_outages(&mut self, rows: &mut VecDeque<OutageRow>) {
        while let Some(row) = rows.pop_front_if(|row| row.after_position <= self.model.head()) {
            self.note_if(row.end_time - row.start_time < 2 * SECOND, "short outage");
            self.model.suffer(row.start_time, row.end_time);
        }
    }

    pub async fn reader(&self) -> Reader {
        self.replicas[0].store.reader(ReaderPool::Callers).await.unwrap()
    }

    fn now(&self) -> i64 {
        self.clock.now().0
    }
}
