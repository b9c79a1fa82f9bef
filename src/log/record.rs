//! The log's events, as the rest of the program sees them.

use super::names::{GameId, Position};
use crate::engine::{Action, Event, Rules, Standing, Time, Version};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub position: Position,
    /// The key of the game. A deletion belongs to no chain, and has its own position here.
    pub game: Position,
    pub previous: Option<Position>,
    pub version: Version,
    pub time: Time,
    pub fact: Fact,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    Created(GameId, Box<Rules>, Standing),
    Acted(Action, Standing),
    Deleted(GameId),
}

/// A record with its game's id, which most rows do not store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Notice {
    pub game_id: GameId,
    pub record: Record,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the event at position {position} {problem}")]
pub(crate) struct Damage {
    pub position: Position,
    pub problem: &'static str,
}

impl Record {
    /// A creation or a deletion, which links to no earlier event.
    pub fn unlinked(position: Position, version: Version, time: Time, fact: Fact) -> Self {
        Self { position, game: position, previous: None, version, time, fact }
    }

    /// The engine's event, unless this is a creation or a deletion.
    pub fn event(&self) -> Option<Event> {
        let Fact::Acted(action, standing) = &self.fact else { return None };
        Some(Event { time: self.time, action: *action, standing: standing.clone() })
    }

    /// Where the game stands afterwards, unless it is gone.
    pub fn standing(&self) -> Option<&Standing> {
        match &self.fact {
            Fact::Created(_, _, standing) | Fact::Acted(_, standing) => Some(standing),
            Fact::Deleted(_) => None,
        }
    }
}

impl Notice {
    /// More than it takes in memory, and more than it takes on the wire.
    pub fn weight(&self) -> usize {
        let rules = match &self.record.fact {
            Fact::Created(_, rules, _) => size_of::<Rules>() + rules.heap_bytes(),
            _ => 0,
        };
        size_of::<Self>() + self.game_id.as_str().len() + rules
    }
}
