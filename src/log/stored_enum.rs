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

    fn word(self) -> &'static str;

    /// The variant with this word. The error lists the words that `field` may hold.
    fn from_word(field: &str, word: &str) -> Result<Self, InvalidField> {
        if let Some(&(variant, _)) = Self::ALL.iter().find(|&&(_, known)| known == word) {
            return Ok(variant);
        }
        let words: Vec<_> = Self::ALL.iter().map(|&(_, known)| known).collect();
        Err(InvalidField::new(field, format!("must be one of {}", words.join(", "))))
    }
}

/// Implements [`StoredEnum`]. The `match` makes the compiler check that no variant is left out.
macro_rules! stored_enum {
    ($name:ident { $($variant:ident => $word:literal,)* }) => {
        impl StoredEnum for $name {
            const ALL: &[(Self, &str)] = &[$((Self::$variant, $word)),*];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),*
                }
            }
        }
    };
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
    Warned,
}

stored_enum!(EventKind {
    Created => "created",
    Moved => "moved",
    Resigned => "resigned",
    TimedOut => "timed_out",
    Aborted => "aborted",
    Deleted => "deleted",
    Declared => "declared",
    DrawOffered => "draw_offered",
    Paused => "paused",
    Resumed => "resumed",
    TimeAdded => "time_added",
    TakenBack => "taken_back",
    Overruled => "overruled",
    TokensRevoked => "tokens_revoked",
    Warned => "warned",
});

stored_enum!(Status {
    InProgress => "in_progress",
    Won => "won",
    Draw => "draw",
    Aborted => "aborted",
});

stored_enum!(EndReason {
    Line => "line",
    BoardFull => "board_full",
    Resignation => "resignation",
    Timeout => "timeout",
    Aborted => "aborted",
    Declared => "declared",
    Agreement => "agreement",
});

stored_enum!(BotLevel {
    Easy => "easy",
    Medium => "medium",
    Hard => "hard",
});
