//! What an arbiter may do to a game. `decide/rulings.rs` judges it.

use std::sync::Arc;

use super::{cell::Cell, invalid_field::InvalidField};

pub(crate) const MAX_NOTE_BYTES: usize = 256;

/// With its numbers as the caller gave them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    Pause,
    Resume,
    AddTime {
        player: i32,
        micros: i64,
    },
    TakeBack {
        moves: i32,
    },
    RevokeTokens {
        player: i32,
    },
    /// A winner of 0 is a draw.
    Overrule {
        winner: i32,
    },
}

/// What an arbiter's event tells its readers. The game itself keeps none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RulingDetails {
    pub note: String,
    /// The cells that a take-back freed, in the order in which they were played.
    pub cleared: Vec<Cell>,
}

impl Ruling {
    /// The player whom it names, if any.
    pub fn player(self) -> Option<i32> {
        match self {
            Self::AddTime { player, .. } | Self::RevokeTokens { player } => Some(player),
            Self::Overrule { winner } => Some(winner).filter(|&winner| winner != 0),
            Self::Pause | Self::Resume | Self::TakeBack { .. } => None,
        }
    }
}

impl RulingDetails {
    /// `None` if it would be empty.
    pub fn new(note: String, cleared: Vec<Cell>) -> Option<Arc<Self>> {
        let is_empty = note.is_empty() && cleared.is_empty();
        (!is_empty).then(|| Arc::new(Self { note, cleared }))
    }
}

pub(crate) fn check_note(field: &str, note: &str) -> Result<(), InvalidField> {
    if note.len() > MAX_NOTE_BYTES {
        let problem = format!("must be at most {MAX_NOTE_BYTES} bytes, not {}", note.len());
        return Err(InvalidField::new(field, problem));
    }
    Ok(())
}
