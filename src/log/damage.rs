//! The error for a stored event that cannot be right.

use super::ids::Position;

/// A stored event that is corrupt, or that does not fit its game.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the event at position {position} {problem}")]
pub(crate) struct Damage {
    pub position: Position,
    /// What is wrong, as the rest of the sentence.
    pub problem: &'static str,
}
