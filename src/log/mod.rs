//! The event log: how an event is stored, and how stored events become a game. Knows no SQL.
//!
//! An event has three forms: an [`EventRecord`] in memory, an [`EventRow`] in the database, and an
//! [`EventLine`] in an export.

mod checksum;
mod damage;
mod details;
mod event_record;
mod event_row;
mod export_lines;
mod ids;
mod logged_event;
mod logged_game;
mod outage_row;
mod replayer;
mod stored_enum;
mod stored_rules;

pub(crate) use checksum::checksum;
pub(crate) use damage::Damage;
pub(crate) use event_record::{DeletionCause, EventRecord, Payload};
pub(crate) use event_row::EventRow;
pub(crate) use export_lines::{
    EXPORT_FORMAT, EXPORT_VERSION, EventLine, ExportFooter, ExportHeader, OutageLine,
};
pub(crate) use ids::{GameId, Position};
pub(crate) use logged_event::LoggedEvent;
pub(crate) use logged_game::LoggedGame;
pub(crate) use outage_row::OutageRow;
pub(crate) use replayer::{ReplayedEvent, Replayer};
pub(crate) use stored_enum::{EventKind, StoredEnum};
