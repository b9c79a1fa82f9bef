//! What identifies an event and a game.

use std::{fmt, sync::Arc};

use crate::engine::{InvalidField, Time};

/// An event's place in the log of all games. A game's key is the position of its creation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position(pub i64);

/// A game's id: 1 to 64 of `A-Z a-z 0-9 _ -`, so it is safe in logs, URLs and terminals.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GameId(Arc<str>);

impl Position {
    /// The limit on positions. It is exact in JavaScript, and far from overflowing.
    pub const MAX: Self = Self(1 << 53);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// A position that no event before this time can have had, since a log grows by less than one
    /// event a microsecond. Even a clock that is centuries ahead leaves 2^50 positions below the
    /// limit.
    pub fn unused_before(Time(micros): Time) -> Self {
        Self(micros.min(Self::MAX.0 - (1 << 50)))
    }

    /// The first and last position that a log must skip, if it ends here and is to go on after
    /// `last`.
    pub fn gap_to(self, last: Self) -> Option<(i64, i64)> {
        if last > self { Some((self.next().0, last.0)) } else { None }
    }
}

impl GameId {
    pub fn parse(text: &str) -> Result<Self, InvalidField> {
        // This has no branches, because the processor cannot predict them for random ids.
        let allowed = |all: bool, byte: u8| {
            all & (byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'-'))
        };
        match text.len() {
            0 => Err(InvalidField::new("game_id", "is required")),
            ..=64 if text.bytes().fold(true, allowed) => Ok(Self(text.into())),
            _ => Err(InvalidField::new("game_id", "must be 1 to 64 of A-Z a-z 0-9 _ -")),
        }
    }

    /// A new id, which is a UUIDv7. Those rise with time, so the index on ids grows only at its
    /// end.
    pub fn generate() -> Self {
        let mut buffer = uuid::Uuid::encode_buffer();
        Self((&*uuid::Uuid::now_v7().hyphenated().encode_lower(&mut buffer)).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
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
