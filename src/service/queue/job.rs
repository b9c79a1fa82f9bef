//! What a caller asks of the writer.

use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::{JobClass, Permit};
use crate::{
    log::GameId,
    service::{
        error::{Error, Result},
        writer::batch::JobContext,
    },
    store::AccessMode,
};

pub(in crate::service) type GameIds = SmallVec<[GameId; 1]>;

pub(in crate::service) struct Job {
    /// Its class and its weight.
    pub permit: Permit,
    /// Whether it may change anything. One that only reads can be run again.
    pub access: AccessMode,
    /// These are in memory when it runs.
    pub games: GameIds,
    /// When the writer got it.
    pub arrived: Option<Instant>,
    work: Box<dyn Work>,
}

/// A `Call` of any type.
trait Work: Send {
    fn run(&mut self, context: &mut JobContext);
    fn is_abandoned(&self) -> bool;
    fn answer(self: Box<Self>, error: Option<Error>);
}

struct Call<F, T> {
    run: F,
    /// Kept until what it rests on is durable.
    reply: Option<Result<T>>,
    caller: oneshot::Sender<Result<T>>,
}

impl Job {
    /// Also returns where the answer will come.
    pub fn new<T: Send + 'static>(
        permit: Permit,
        access: AccessMode,
        games: GameIds,
        run: impl FnMut(&mut JobContext) -> Result<T> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Result<T>>) {
        let (caller, answer) = oneshot::channel();
        let work = Box::new(Call { run, reply: None, caller });
        (Self { permit: permit, access, games, arrived: None, work }, answer)
    }

    pub fn waited(&self, now: Instant) -> Duration {
        self.arrived.map_or(Duration::ZERO, |arrived| now - arrived)
    }

    /// A single move, or another write by a seat.
    pub fn is_move(&self) -> bool {
        self.access == AccessMode::Write && self.permit.class() == JobClass::Player
    }

    pub fn may_change(&self, id: &GameId) -> bool {
        self.access == AccessMode::Write && self.games.contains(id)
    }

    pub fn run(&mut self, context: &mut JobContext) {
        self.work.run(context);
    }

    pub fn is_abandoned(&self) -> bool {
        self.work.is_abandoned()
    }

    /// Sends what came of running it.
    pub fn answer(self) {
        // The room is free before the caller can send again.
        drop(self.permit);
        self.work.answer(None);
    }

    pub fn refuse(self, error: impl Into<Error>) {
        drop(self.permit);
        self.work.answer(Some(error.into()));
    }
}

impl<F: FnMut(&mut JobContext) -> Result<T> + Send, T: Send> Work for Call<F, T> {
    fn run(&mut self, context: &mut JobContext) {
        self.reply = Some((self.run)(context));
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    fn answer(self: Box<Self>, error: Option<Error>) {
        if let Some(reply) = error.map(Err).or(self.reply) {
            // The caller may have left, which changes nothing.
            let _ = self.caller.send(reply);
        }
    }
}
