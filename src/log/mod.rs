//! What an event is once it is stored, and how stored events become a game. Knows no SQL.

mod details;
mod event_record;
mod event_row;
mod export_lines;
mod ids;
mod logged_game;
mod replayer;
mod stored_enum;
mod stored_rules;

pub(crate) use event_record::{
    Damage, DeletionCause, EventRecord, LoggedEvent, OutageRow, Payload,
};
pub(crate) use event_row::{EventRow, checksum};
pub(crate) use export_lines::{
    EXPORT_FORMAT, EXPORT_VERSION, EventLine, ExportFooter, ExportHeader, OutageLine,
};
pub(crate) use ids::{GameId, Position};
pub(crate) use logged_game::LoggedGame;
pub(crate) use replayer::{ReplayedEvent, Replayer};
pub(crate) use stored_enum::{EventKind, StoredEnum};
