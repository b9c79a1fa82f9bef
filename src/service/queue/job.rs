//! What a caller asks of the writer.

use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::{Class, Room};
use crate::{
    log::GameId,
    service::{
        error::{Error, Result},
        writer::batch::Desk,
    },
    store::AccessMode,
};

pub(in crate::service) type Games = SmallVec<[GameId; 1]>;

pub(in crate::service) struct Job {
    /// Its class and its weight.
    pub room: Room,
    /// Whether it may change anything. One that only reads can be run again.
    pub access: AccessMode,
    /// These are in memory when it runs.
    pub games: Games,
    /// When the writer got it.
    pub arrived: Option<Instant>,
    work: Box<dyn Work>,
}

/// A `Call` of any type.
trait Work: Send {
    fn run(&mut self, desk: &mut Desk);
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
        room: Room,
        access: AccessMode,
        games: Games,
        run: impl FnMut(&mut Desk) -> Result<T> + Send + 'static,
    ) -> (Self, oneshot::Receiver<Result<T>>) {
        let (caller, answer) = oneshot::channel();
        let work = Box::new(Call { run, reply: None, caller });
        (Self { room, access, games, arrived: None, work }, answer)
    }

    pub fn waited(&self, now: Instant) -> Duration {
        self.arrived.map_or(Duration::ZERO, |arrived| now - arrived)
    }

    /// A single move, or another write by a seat.
    pub fn is_move(&self) -> bool {
        self.access == AccessMode::Write && self.room.class() == Class::Player
    }

    pub fn may_change(&self, id: &GameId) -> bool {
        self.access == AccessMode::Write && self.games.contains(id)
    }

    pub fn run(&mut self, desk: &mut Desk) {
        self.work.run(desk);
    }

    pub fn is_abandoned(&self) -> bool {
        self.work.is_abandoned()
    }

    /// Sends what came of running it.
    pub fn answer(self) {
        // The room is free before the caller can send again.
        drop(self.room);
        self.work.answer(None);
    }

    pub fn refuse(self, error: impl Into<Error>) {
        drop(self.room);
        self.work.answer(Some(error.into()));
    }
}

impl<F: FnMut(&mut Desk) -> Result<T> + Send, T: Send> Work for Call<F, T> {
    fn run(&mut self, desk: &mut Desk) {
        self.reply = Some((self.run)(desk));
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
