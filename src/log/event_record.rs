//! The log's events, as the rest of the program sees them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ids::{GameId, Position};
use crate::engine::{
    Action, Event, GameState, Labels, Outage, Rules, RulingDetails, Time, Version, has_labels,
};

/// What the classic settings and players take on the wire, and some more.
const MAX_CLASSIC_RULES_BYTES: usize = 64;
const MAX_CELL_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EventRecord {
    pub position: Position,
    /// The key of the game. A deletion belongs to no chain, and has its own position here.
    pub game: Position,
    pub previous: Option<Position>,
    pub version: Version,
    pub time: Time,
    pub payload: Payload,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Payload {
    Created(GameId, Rules, GameState),
    Acted(Action, GameState, Option<Arc<RulingDetails>>),
    Deleted(GameId, DeletionCause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeletionCause {
    /// `DeleteGame`. Readers are to drop their copies too.
    Request,
    /// `--retention`.
    Expiry,
}

/// A record with its game's id, which most rows do not store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoggedEvent {
    pub game_id: GameId,
    pub record: EventRecord,
    /// The game's rules, if the event ends it or a filter on labels could want it.
    pub rules: Option<Rules>,
}

/// A row of `outages`, which are part of the log.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OutageRow {
    /// Counts from 1, with no gap.
    pub number: i64,
    /// The events up to here were judged without it.
    pub after_position: i64,
    #[serde(rename = "start_us")]
    pub start_time: i64,
    #[serde(rename = "end_us")]
    pub end_time: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the event at position {position} {problem}")]
pub(crate) struct Damage {
    pub position: Position,
    pub problem: &'static str,
}

impl EventRecord {
    /// A creation or a deletion, which links to no earlier event.
    pub fn unlinked(position: Position, version: Version, time: Time, payload: Payload) -> Self {
        Self { position, game: position, previous: None, version, time, payload: payload }
    }

    /// The engine's event, unless this is a creation or a deletion.
    pub fn event(&self) -> Option<Event> {
        let Payload::Acted(action, state, ruling_details) = &self.payload else { return None };
        Some(Event {
            time: self.time,
            action: *action,
            state: state.clone(),
            ruling_details: ruling_details.clone(),
        })
    }

    pub fn action(&self) -> Option<Action> {
        if let Payload::Acted(action, ..) = self.payload { Some(action) } else { None }
    }

    pub fn ruling_details(&self) -> Option<&RulingDetails> {
        if let Payload::Acted(_, _, ruling_details) = &self.payload {
            ruling_details.as_deref()
        } else {
            None
        }
    }

    pub fn ends_game(&self) -> bool {
        self.state().is_some_and(GameState::is_over)
    }

    /// Where the game stands afterwards, unless it is gone.
    pub fn state(&self) -> Option<&GameState> {
        match &self.payload {
            Payload::Created(_, _, state) | Payload::Acted(_, state, _) => Some(state),
            Payload::Deleted(..) => None,
        }
    }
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

impl OutageRow {
    pub fn new(number: usize, after: Position, Outage { start, end }: Outage) -> Self {
        Self {
            number: number as i64,
            after_position: after.0,
            start_time: start.0,
            end_time: end.0,
        }
    }

    pub fn outage(&self) -> Outage {
        Outage { start: Time(self.start_time), end: Time(self.end_time) }
    }
}
