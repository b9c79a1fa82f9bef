//! An event as the readers of the log get it.

use super::{
    event_record::{EventRecord, Payload},
    ids::GameId,
};
use crate::engine::{GameState, Labels, Rules, RulingDetails, has_labels};

/// An upper bound on what a classic game's rules take on the wire.
const MAX_CLASSIC_RULES_BYTES: usize = 64;

/// An upper bound on what a cell takes on the wire.
const MAX_CELL_BYTES: usize = 8;

/// An event record with its game's id, which most rows do not store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoggedEvent {
    pub game_id: GameId,
    pub record: EventRecord,
    /// The game's rules, if the event ends the game or the game has labels for a filter to match.
    pub rules: Option<Rules>,
}

impl LoggedEvent {
    pub fn new(game_id: GameId, record: EventRecord, rules: &Rules) -> Self {
        let needs_rules = record.ends_game() || !rules.labels().is_empty();
        let rules = if needs_rules { Some(rules.clone()) } else { None };
        Self { game_id, record, rules }
    }

    /// An event that needs no rules: a deletion, or an event that is only to be stored.
    pub fn without_rules(game_id: GameId, record: EventRecord) -> Self {
        Self { game_id, record, rules: None }
    }

    /// Whether the event's game has all of these labels.
    pub fn has_labels(&self, wanted: &Labels) -> bool {
        let has_all = |rules: &Rules| has_labels(rules.labels(), wanted);
        wanted.is_empty() || self.rules.as_ref().is_some_and(has_all)
    }

    /// An upper bound on the event's size, both in memory and on the wire.
    pub fn max_bytes(&self) -> usize {
        let rules = match &self.record.payload {
            Payload::Created(_, rules, _) => Some(rules),
            _ => self.rules.as_ref(),
        };
        let clocks = self.record.state().and_then(GameState::clocks);
        let details_bytes = |details: &RulingDetails| {
            size_of_val(details) + details.note.len() + details.cleared.len() * MAX_CELL_BYTES
        };
        size_of::<Self>()
            + self.game_id.as_str().len()
            + self.record.by().len()
            + rules.map_or(0, |rules| MAX_CLASSIC_RULES_BYTES + rules.heap_bytes())
            + clocks.map_or(0, |clocks| size_of_val(clocks) + size_of_val(&*clocks.time_left))
            + self.record.ruling_details().map_or(0, details_bytes)
    }
}
