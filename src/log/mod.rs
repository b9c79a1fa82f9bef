//! What an event is once it is stored, and how stored events become a game. Knows no SQL.

mod chain;
mod codes;

mod details;
mod judge;
mod line;
mod names;
mod record;
mod row;
mod rules;

pub(crate) use chain::LoggedGame;
pub(crate) use codes::{EventKind, StoredEnum};

pub(crate) use judge::{ReplayedEvent, Replayer};
pub(crate) use line::{
    EXPORT_FORMAT, EXPORT_VERSION, EventLine, ExportFooter, ExportHeader, OutageLine,
};
pub(crate) use names::{GameId, Position};
pub(crate) use record::{Damage, DeletionCause, EventRecord, LoggedEvent, OutageRow, Payload};
pub(crate) use row::{EventRow, checksum};
