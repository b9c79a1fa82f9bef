//! The codes and words that stand for enums in rows and exports.
//!
//! A released code or word never changes, so add to a list only at its end.

use crate::engine::{BotLevel, EndReason, InvalidField, Status};

/// An enum with a word for each variant, and a code: its place in `ALL`, counting from 1.
pub(crate) trait StoredEnum: Copy + PartialEq + 'static {
    const ALL: &[(Self, &str)];

    fn code(self) -> i64 {
        let index = Self::ALL.iter().position(|&(variant, _)| variant == self);
        index.map_or(0, |index| index as i64 + 1)
    }

    fn from_code(code: i64) -> Option<Self> {
        let index = usize::try_from(code.checked_sub(1)?).ok()?;
        Self::ALL.get(index).map(|&(variant, _)| variant)
    }

    fn word(self) -> &'static str {
        Self::ALL.iter().find(|&&(variant, _)| variant == self).map_or("", |&(_, word)| word)
    }

    /// The variant with this word. The error lists the words that `field` may hold.
    fn from_word(field: &str, word: &str) -> Result<Self, InvalidField> {
        if let Some(&(variant, _)) = Self::ALL.iter().find(|&&(_, known)| known == word) {
            return Ok(variant);
        }
        let words: Vec<_> = Self::ALL.iter().map(|&(_, known)| known).collect();
        Err(InvalidField::new(field, format!("must be one of {}", words.join(", "))))
    }
}

/// An event's kind, as the column `kind` holds it. Each ruling has a kind of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EventKind {
    Created,
    Moved,
    Resigned,
    TimedOut,
    Aborted,
    Deleted,
    Declared,
    DrawOffered,
    Paused,
    Resumed,
    TimeAdded,
    TakenBack,
    Overruled,
    TokensRevoked,
}

impl StoredEnum for EventKind {
    const ALL: &[(Self, &str)] = &[
        (Self::Created, "created"),
        (Self::Moved, "moved"),
        (Self::Resigned, "resigned"),
        (Self::TimedOut, "timed_out"),
        (Self::Aborted, "aborted"),
        (Self::Deleted, "deleted"),
        (Self::Declared, "declared"),
        (Self::DrawOffered, "draw_offered"),
        (Self::Paused, "paused"),
        (Self::Resumed, "resumed"),
        (Self::TimeAdded, "time_added"),
        (Self::TakenBack, "taken_back"),
        (Self::Overruled, "overruled"),
        (Self::TokensRevoked, "tokens_revoked"),
    ];
}

impl StoredEnum for Status {
    const ALL: &[(Self, &str)] = &[
        (Self::InProgress, "in_progress"),
        (Self::Won, "won"),
        (Self::Draw, "draw"),
        (Self::Aborted, "aborted"),
    ];
}

impl StoredEnum for EndReason {
    const ALL: &[(Self, &str)] = &[
        (Self::Line, "line"),
        (Self::BoardFull, "board_full"),
        (Self::Resignation, "resignation"),
        (Self::Timeout, "timeout"),
        (Self::Aborted, "aborted"),
        (Self::Declared, "declared"),
        (Self::Agreement, "agreement"),
    ];
}

impl StoredEnum for BotLevel {
    const ALL: &[(Self, &str)] =
        &[(Self::Easy, "easy"), (Self::Medium, "medium"), (Self::Hard, "hard")];
}
