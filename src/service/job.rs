//! What callers ask of the writer. An operation's type says what its reply is.

use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{
    batch::Batch,
    cache::{Cache, Entry},
    error::{Error, Result},
};
use crate::log::{GameId, Position};

/// Something to do to one game in memory.
pub(super) trait Op: Send + 'static {
    type Reply: Send + 'static;
    /// Whether it may change anything.
    const WRITES: bool;

    fn run(&self, id: &GameId, entry: &mut Entry, batch: &mut Batch) -> Result<Self::Reply>;

    /// About how many events it may append.
    fn weight(&self) -> usize {
        1
    }

    fn if_cold(&self) -> Cold<Self::Reply> {
        Cold::Load
    }
}

/// What an operation does about a game that is not in memory.
pub(super) enum Cold<Reply> {
    Load,
    /// The server made the id, so the store need not be asked about it.
    Unused,
    Answer(Reply),
}

pub(super) type Replies<O> = Vec<Result<<O as Op>::Reply>>;

/// Operations that run together and in order. Each succeeds or fails alone.
pub(super) struct Ops<O: Op> {
    pub ops: Vec<(GameId, O)>,
    pub replies: Replies<O>,
    pub caller: oneshot::Sender<Result<Replies<O>>>,
    pub _room: OwnedSemaphorePermit,
    /// Held by a caller's batch.
    pub share: Option<OwnedSemaphorePermit>,
}

/// `Ops` of any type, as the writer sees them.
pub(super) trait AnyOps: Send {
    fn weight(&self) -> usize;
    fn writes(&self) -> bool;
    fn is_bulk(&self) -> bool;
    fn is_abandoned(&self) -> bool;
    /// Visits the games that must be in memory before it can run.
    fn needs<'a>(&'a self, visit: &mut dyn FnMut(&'a GameId));
    /// Runs it and keeps the replies. Returns the last event that they rest on.
    fn decide(&mut self, cache: &mut Cache, batch: &mut Batch) -> Position;
    /// Sends the replies, or the error in their place.
    fn answer(self: Box<Self>, error: Option<Error>);
}

pub(super) type Job = Box<dyn AnyOps>;

impl<O: Op> AnyOps for Ops<O> {
    fn weight(&self) -> usize {
        weight(&self.ops)
    }

    fn writes(&self) -> bool {
        O::WRITES
    }

    fn is_bulk(&self) -> bool {
        self.share.is_some()
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    fn needs<'a>(&'a self, visit: &mut dyn FnMut(&'a GameId)) {
        let stored = self.ops.iter().filter(|(_, op)| matches!(op.if_cold(), Cold::Load));
        stored.for_each(|(id, _)| visit(id));
    }

    fn decide(&mut self, cache: &mut Cache, batch: &mut Batch) -> Position {
        let mut rests_on = Position::default();
        let run = |(id, op): &(GameId, O)| match op.if_cold() {
            Cold::Answer(reply) if !cache.contains(id) => Ok(reply),
            _ => cache.change(id, |entry| {
                let reply = op.run(id, entry, batch);
                rests_on = rests_on.max(entry.last());
                reply.map_err(|error| error.about(id))
            }),
        };
        self.replies = self.ops.iter().map(run).collect();
        rests_on
    }

    fn answer(self: Box<Self>, error: Option<Error>) {
        // The caller may have left, which changes nothing.
        let _ = self.caller.send(error.map_or(Ok(self.replies), Err));
    }
}

pub(super) fn weight<O: Op>(ops: &[(GameId, O)]) -> usize {
    ops.iter().map(|(_, op)| op.weight()).sum()
}
