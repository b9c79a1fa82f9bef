//! The error for a stored event that cannot be right.

use super::ids::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the event at position {position} {problem}")]
pub(crate) struct Damage {
    pub position: Position,
    pub problem: &'static str,
}
