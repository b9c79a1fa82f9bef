//! The one task that changes games: claim the log, decide, commit, publish, answer.
//!
//! `state` makes every choice, and has no `async`, no clock and no database. It is told each
//! [`Event`], and asked for the next [`Action`]. `driver` does what it says.

pub(super) mod batch;
pub(super) mod cache;
mod checkpoints;
mod database_status;
mod driver;
mod loader;
mod memory;
mod state;
#[cfg(test)]
mod tests;

pub(super) use driver::drive;

use self::{batch::Watermark, loader::IdsToLoad};
use super::{queue::job::Job, replication::LogTail};
use crate::{
    engine::Outages,
    log::Position,
    store::{Changes, HeadRow, LoadedGame, Result},
};

/// What has happened.
pub(super) enum WriterInput {
    Job(Job),
    /// No more moves are taken, so the time from here on is an outage.
    Drain,
    Stop,
    Recovered(Result<Box<Recovery>>),
    Claimed(Result<Claim>),
    Committed(Result<Box<Changes>>),
    Loaded(Result<Vec<LoadedGame>>),
    /// A look at what other replicas have appended has ended.
    Followed(Result<Box<LogTail>>),
    /// No clock needs this many of the first outages any more.
    OutagesExpired(usize),
    /// The process runs and sees the log. Also says whether a move or a connection was turned away.
    Pulse {
        has_refused: bool,
    },
}

/// What to do. Each but the last is answered by the event of the same name.
enum WriterAction {
    Recover,
    Claim { known: Watermark, counts_clocks: bool },
    Commit(Box<Changes>),
    Load(IdsToLoad),
    Exit,
}

/// What the database holds, as far as a fresh start needs it.
pub(super) struct Recovery {
    head: HeadRow,
    /// The last position that was ever used.
    end: Position,
    outages: Outages,
    /// The games whose rows lag, replayed.
    lagging: Vec<LoadedGame>,
}

pub(super) struct Claim {
    /// What other replicas have appended, if there can be any.
    tail: Option<Box<LogTail>>,
    /// False only if they were counted, and there is none.
    has_clocks: bool,
}
