//! The audit trail: a log line for each ruling, declared result, abort and deletion that a caller
//! asked for.
//!
//! The writer logs it once the event is durable. A handler would miss the calls whose clients have
//! left by then.

use crate::{
    engine::Action,
    log::{EventRecord, EventRow, LoggedEvent, Payload, StoredEnum},
};

pub(super) fn is_audited(record: &EventRecord) -> bool {
    matches!(record.payload, Payload::Deleted(..))
        || record.action().is_some_and(Action::is_arbiters)
}

pub(super) fn log(LoggedEvent { game_id, record, .. }: &LoggedEvent) {
    let action = EventRow::kind_of(record).word();
    // A `&str` is logged in quotes and with escapes, so that a name cannot forge a line.
    tracing::info!(game_id = game_id.as_str(), action, by = record.by(), "audit");
}
