//! What an arbiter may do to a game. `decide/rulings.rs` judges it.

use std::sync::Arc;

use super::{cell::Cell, invalid_field::InvalidField};

pub(crate) const MAX_NOTE_BYTES: usize = 256;
/// The limit on the name of a key or an arbiter.
pub(crate) const MAX_NAME_BYTES: usize = 64;

/// An arbiter's decision about a game. Its numbers are the caller's, and not yet checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// Stops the clocks, and refuses moves until the game is resumed.
    Pause,
    /// Ends a pause.
    Resume,
    /// Adds time to a player's clock, or takes it off if `micros` is negative.
    AddTime { player: i32, micros: i64 },
    /// Removes the last moves from the board.
    TakeBack { moves: i32 },
    /// Makes the seat's earlier tokens invalid.
    RevokeTokens { player: i32 },
    /// Replaces the result of a finished game. A `winner` of 0 is a draw.
    Overrule { winner: i32 },
    /// Overrules a finished game so that it has no result.
    Annul,
    /// Records an offence of a player, and changes nothing.
    Warn { player: i32 },
}

/// What a caller adds to a command, for the readers of its event. Either part may be empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct EventAnnotation<'a> {
    pub note: &'a str,
    pub by: &'a str,
}

/// What the event of a ruling, a declared result or an abort tells its readers. The game itself
/// keeps only a hash of the note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RulingDetails {
    /// The arbiter's explanation, or empty.
    pub note: String,
    /// The name of the key or the arbiter, or empty.
    pub by: String,
    /// The cells that a take-back freed, in the order in which they were played.
    pub cleared: Vec<Cell>,
}

impl Ruling {
    /// Whether a move that was chosen before the ruling is as good after it, because the board, the
    /// players and the turn all stay as they are.
    pub(super) fn keeps_move_valid(self) -> bool {
        match self {
            Self::Pause
            | Self::Resume
            | Self::AddTime { .. }
            | Self::RevokeTokens { .. }
            | Self::Warn { .. } => true,
            Self::TakeBack { .. } | Self::Overrule { .. } | Self::Annul => false,
        }
    }

    /// The player whom the ruling names, if any.
    pub fn player(self) -> Option<i32> {
        match self {
            Self::AddTime { player, .. }
            | Self::RevokeTokens { player }
            | Self::Warn { player } => Some(player),
            Self::Overrule { winner: 0 } => None,
            Self::Overrule { winner } => Some(winner),
            Self::Pause | Self::Resume | Self::TakeBack { .. } | Self::Annul => None,
        }
    }
}

impl RulingDetails {
    /// The details as an event holds them, which is `None` if they say nothing.
    pub fn unless_empty(self) -> Option<Arc<Self>> {
        if self.note.is_empty() && self.by.is_empty() && self.cleared.is_empty() {
            return None;
        }
        Some(Arc::new(self))
    }

    pub fn annotation(&self) -> EventAnnotation<'_> {
        EventAnnotation { note: &self.note, by: &self.by }
    }
}

/// Checks the length of an arbiter's note. `field` is its name in the error.
pub(crate) fn check_note(field: &str, note: &str) -> Result<(), InvalidField> {
    check_length(field, note, MAX_NOTE_BYTES)
}

/// The same for the name of a key or an arbiter.
pub(crate) fn check_name(field: &str, name: &str) -> Result<(), InvalidField> {
    check_length(field, name, MAX_NAME_BYTES)
}

fn check_length(field: &str, text: &str, max_bytes: usize) -> Result<(), InvalidField> {
    if text.len() > max_bytes {
        let problem = format!("must be at most {max_bytes} bytes, not {}", text.len());
        return Err(InvalidField::new(field, problem));
    }
    Ok(())
}
