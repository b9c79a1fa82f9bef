//! What an arbiter may do to a game. `decide/rulings.rs` judges it.

use std::sync::Arc;

use super::{cell::Cell, invalid_field::InvalidField};

pub(crate) const MAX_NOTE_BYTES: usize = 256;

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
}

/// What the event of a ruling or a declared result tells its readers. The game itself keeps only a
/// hash of the note.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RulingDetails {
    /// The arbiter's explanation, or empty.
    pub note: String,
    /// The cells that a take-back freed, in the order in which they were played.
    pub cleared: Vec<Cell>,
}

impl Ruling {
    /// Whether a move that was chosen before the ruling is as good after it, because the board, the
    /// players and the turn all stay as they are.
    pub(super) fn keeps_move_valid(self) -> bool {
        match self {
            Self::Pause | Self::Resume | Self::AddTime { .. } | Self::RevokeTokens { .. } => true,
            Self::TakeBack { .. } | Self::Overrule { .. } => false,
        }
    }

    /// The player whom the ruling names, if any.
    pub fn player(self) -> Option<i32> {
        match self {
            Self::AddTime { player, .. } | Self::RevokeTokens { player } => Some(player),
            Self::Overrule { winner: 0 } => None,
            Self::Overrule { winner } => Some(winner),
            Self::Pause | Self::Resume | Self::TakeBack { .. } => None,
        }
    }
}

impl RulingDetails {
    /// The details, or `None` if there is no note and no cleared cell.
    pub fn new(note: String, cleared: Vec<Cell>) -> Option<Arc<Self>> {
        if note.is_empty() && cleared.is_empty() {
            return None;
        }
        Some(Arc::new(Self { note, cleared }))
    }
}

/// Checks the length of an arbiter's note. `field` is its name in the error.
pub(crate) fn check_note(field: &str, note: &str) -> Result<(), InvalidField> {
    if note.len() > MAX_NOTE_BYTES {
        let problem = format!("must be at most {MAX_NOTE_BYTES} bytes, not {}", note.len());
        return Err(InvalidField::new(field, problem));
    }
    Ok(())
}
