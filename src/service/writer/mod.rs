//! The one task that changes games. It locks the log, decides a batch of jobs, commits their
//! events, publishes those and answers the jobs.
//!
//! `state.rs` makes every choice, and has no `async`, no clock and no database. It is given each
//! [`WriterInput`], and asked for the next [`WriterAction`]. `driver.rs` does the I/O that it asks
//! for. `execute.rs` says what each request does.

mod answers;
mod audit;
mod batch;
mod busy_polling;
mod cache;
mod checkpoints;
mod database_status;
mod driver;
mod execute;
mod loader;
mod memory;
mod recorder;
mod state;
#[cfg(test)]
mod tests;

pub(super) use driver::drive;

use self::loader::IdsToLoad;
use super::queue::WriterMessage;
use crate::{
    engine::Outages,
    log::Position,
    store::{Changes, HeadRow, LoadedGame, LogTail, Result, Watermark},
};

/// Something that has happened: a message has arrived, or an action has ended.
enum WriterInput {
    Message(WriterMessage),
    /// The other tasks have had a turn, as `Writer::wants_next_turn` asked.
    NextTurn,
    Recovered(Result<Box<Recovery>>),
    Waited,
    Locked(Result<LogLock>),
    Committed(Result<Box<Changes>>),
    Loaded(Result<Vec<LoadedGame>>),
}

/// I/O for the driver to do. Each action but `Exit` ends in the input of the same name.
enum WriterAction {
    /// Read what it takes to rebuild memory from the log.
    Recover,
    /// Wait briefly for more writes to gather. A `Lock` cuts this short.
    Wait,
    /// Keep other replicas from appending until the next commit, and read what they have appended.
    Lock {
        known: Watermark,
        /// Also ask the database whether any game with a time limit is in progress.
        checks_for_timed_games: bool,
    },
    Commit(Box<Changes>),
    Load(IdsToLoad),
    Exit,
}

/// What the writer reads from the database to rebuild its memory.
struct Recovery {
    head: HeadRow,
    /// The last position that was ever used.
    last_position: Position,
    outages: Outages,
    /// The games whose derived rows lag behind the log, replayed.
    lagging_games: Vec<LoadedGame>,
}

/// What the writer learns as it locks the log.
struct LogLock {
    /// What other replicas have appended, if the database is shared.
    tail: Option<Box<LogTail>>,
    /// False only if the database was asked, and holds no such game.
    may_have_timed_games: bool,
}
