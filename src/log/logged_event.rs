//! An event as the readers of the log get it.

use super::{
    event_record::{EventRecord, Payload},
    ids::GameId,
};
use crate::engine::{Labels, Rules, RulingDetails, has_labels};

/// What the classic settings and players take on the wire, and some more.
const MAX_CLASSIC_RULES_BYTES: usize = 64;

const MAX_CELL_BYTES: usize = 8;

/// A record with its game's id, which most rows do not store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoggedEvent {
    pub game_id: GameId,
    pub record: EventRecord,
    /// The game's rules, if the event ends it or a filter on labels could want it.
    pub rules: Option<Rules>,
}

impl LoggedEvent {
    pub fn new(game_id: GameId, record: EventRecord, rules: &Rules) -> Self {
        let is_wanted = record.ends_game() || !rules.labels().is_empty();
        Self { game_id, record, rules: is_wanted.then(|| rules.clone()) }
    }

    /// For a deletion, whose game has no rules left, or an event that is only to be stored.
    pub fn without_rules(game_id: GameId, record: EventRecord) -> Self {
        Self { game_id, record, rules: None }
    }

    pub fn has_labels(&self, wanted: &Labels) -> bool {
        let has_all = |rules: &Rules| has_labels(rules.labels(), wanted);
        wanted.is_empty() || self.rules.as_ref().is_some_and(has_all)
    }

    /// More than it takes in memory, and more than it takes on the wire.
    pub fn max_bytes(&self) -> usize {
        let rules = match &self.record.payload {
            Payload::Created(_, rules, _) => Some(rules),
            _ => self.rules.as_ref(),
        };
        let clocks = self.record.state().and_then(|state| state.clocks.as_deref());
        let details_bytes = |ruling_details: &RulingDetails| {
            size_of_val(ruling_details)
                + ruling_details.note.len()
                + ruling_details.cleared.len() * MAX_CELL_BYTES
        };
        size_of::<Self>()
            + self.game_id.as_str().len()
            + rules.map_or(0, |rules| MAX_CLASSIC_RULES_BYTES + rules.heap_bytes())
            + clocks.map_or(0, |clocks| size_of_val(clocks) + size_of_val(&*clocks.left))
            + self.record.ruling_details().map_or(0, details_bytes)
    }
}
