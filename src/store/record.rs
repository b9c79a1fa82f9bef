//! The log's events, as the rest of the program sees them.

use std::{fmt, sync::Arc};

use crate::engine::{Action, Event, InvalidField, Rules, Standing, Time, Version};

/// A place in the log of all games. A game's key is the position of its creation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position(pub i64);

/// A game's name: 1 to 64 of `A-Z a-z 0-9 _ -`, so it is safe in logs, URLs and terminals.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GameId(pub(super) Arc<str>);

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

impl Position {
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl GameId {
    pub fn parse(text: &str) -> Result<Self, InvalidField> {
        // Without branches, which random ids would defeat.
        let allowed = |all: bool, byte: u8| {
            all & (byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'-'))
        };
        match text.len() {
            0 => Err(InvalidField::new("game_id", "is required")),
            ..=64 if text.bytes().fold(true, allowed) => Ok(Self(text.into())),
            _ => Err(InvalidField::new("game_id", "must be 1 to 64 of A-Z a-z 0-9 _ -")),
        }
    }

    /// A UUIDv7. These rise with time, so the index on ids grows only at its end.
    pub fn generate() -> Self {
        let mut buffer = uuid::Uuid::encode_buffer();
        Self((&*uuid::Uuid::now_v7().hyphenated().encode_lower(&mut buffer)).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Record {
    /// The engine's event, unless this is a creation or a deletion.
    pub fn event(&self) -> Option<Event> {
        match self.fact {
            Fact::Acted(action, standing) => Some(Event { time: self.time, action, standing }),
            _ => None,
        }
    }

    /// Where the game stands afterwards, unless it is gone.
    pub fn standing(&self) -> Option<Standing> {
        match self.fact {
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
        size_of::<Self>() + self.game_id.0.len() + rules
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for GameId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
