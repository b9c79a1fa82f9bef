//! The numbers and words that stand for enums. Released ones never change, so add only at the end.

use crate::engine::{BotLevel, EndReason, InvalidField, Status};

/// An enum that is stored as its place in a list, counting from 1.
pub(crate) trait StoredEnum: Copy + PartialEq + 'static {
    const ALL: &[(Self, &str)];

    fn code(self) -> i64 {
        (1..)
            .zip(Self::ALL)
            .find_map(|(code, known)| (known.0 == self).then_some(code))
            .unwrap_or(0)
    }

    fn from_code(code: i64) -> Option<Self> {
        Self::ALL.get(usize::try_from(code.checked_sub(1)?).ok()?).map(|known| known.0)
    }

    fn word(self) -> &'static str {
        Self::ALL.iter().find(|known| known.0 == self).map_or("", |known| known.1)
    }

    /// The error lists the words that `field` may hold.
    fn from_word(field: &str, word: &str) -> Result<Self, InvalidField> {
        Self::ALL.iter().find(|known| known.1 == word).map(|known| known.0).ok_or_else(|| {
            let words: Vec<_> = Self::ALL.iter().map(|known| known.1).collect();
            InvalidField::new(field, format!("must be one of {}", words.join(", ")))
        })
    }
}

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
