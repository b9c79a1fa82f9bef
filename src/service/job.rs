//! What callers ask of the writer, and what they get back.

use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::error::{Cause, Result};
use crate::{
    engine::{Command, Game, Rules, Standing, Time, Version},
    store::{GameId, Head},
};

/// Operations that run together and in order. Each succeeds or fails alone.
pub(super) struct Job {
    pub ops: Vec<(GameId, Op)>,
    pub reply: oneshot::Sender<Result<Vec<Result<Reply>>>>,
    pub _room: OwnedSemaphorePermit,
}

pub(super) enum Op {
    Read,
    Create {
        rules: Rules,
        /// The server made the id, so the store need not be asked about it.
        id_is_new: bool,
        wants_game: bool,
    },
    Command(Command),
    Delete,
    /// Follows up on a stored due time. Aborts the game if its last event is at or before `idle`.
    Tend {
        idle: Option<Time>,
    },
}

pub(super) enum Reply {
    Done,
    Played(Played),
    Game(Box<Snapshot>),
}

/// The result of a move.
pub(crate) struct Played {
    pub version: Version,
    pub standing: Standing,
    pub winning_line: Vec<(i32, i32)>,
}

/// A copy of a game, all of it durable.
pub(crate) struct Snapshot {
    pub id: GameId,
    pub head: Head,
    pub game: Game,
}

impl Job {
    pub fn only_reads(&self) -> bool {
        self.ops.iter().all(|(_, op)| matches!(op, Op::Read))
    }

    /// The games that must be in memory before it can run.
    pub fn needs(&self) -> impl Iterator<Item = &GameId> {
        let stored =
            self.ops.iter().filter(|(_, op)| !matches!(op, Op::Create { id_is_new: true, .. }));
        stored.map(|(id, _)| id)
    }

    pub fn answer(self, replies: Result<Vec<Result<Reply>>>) {
        // The caller may have left, which changes nothing.
        let _ = self.reply.send(replies);
    }
}

impl Reply {
    pub fn played(self) -> Result<Played> {
        match self {
            Self::Played(played) => Ok(played),
            _ => Err(Cause::Bug("a move got another kind of reply").into()),
        }
    }

    pub fn snapshot(self) -> Result<Snapshot> {
        match self {
            Self::Game(snapshot) => Ok(*snapshot),
            _ => Err(Cause::Bug("a reply lacks its game").into()),
        }
    }
}
