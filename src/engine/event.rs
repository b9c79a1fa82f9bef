//! What happens in a game, and where it leaves the game.

use std::fmt;

use super::{board::Cell, player::PlayerId, time::Time};

/// Whether a game goes on, and if not, how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A player is on turn.
    InProgress,
    /// A player completed a line, or is the last one left.
    Won,
    /// The board is full and has no line.
    Draw,
    /// The game was called off.
    Aborted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndReason {
    Line,
    BoardFull,
    Resignation,
    Timeout,
    Aborted,
}

/// The number of a game's events so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub i32);

/// Anything that happens to a game after its creation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub time: Time,
    pub action: Action,
    /// Carried along so that neither replay nor a reader has to judge the action again.
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Moved(PlayerId, Cell),
    Resigned(PlayerId),
    TimedOut(PlayerId),
    Aborted,
}

/// Whose turn it is, or how the game ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Standing {
    pub status: Status,
    pub winner: Option<PlayerId>,
    pub next_player: Option<PlayerId>,
    pub end_reason: Option<EndReason>,
    pub deadline: Option<Time>,
}

impl Standing {
    pub fn turn(player: PlayerId, deadline: Option<Time>) -> Self {
        Self {
            status: Status::InProgress,
            winner: None,
            next_player: Some(player),
            end_reason: None,
            deadline,
        }
    }

    pub fn ended(status: Status, winner: Option<PlayerId>, reason: EndReason) -> Self {
        Self { status, winner, next_player: None, end_reason: Some(reason), deadline: None }
    }

    pub fn is_over(&self) -> bool {
        self.status != Status::InProgress
    }
}

impl Version {
    pub const FIRST: Self = Self(1);

    pub fn count(self) -> usize {
        usize::try_from(self.0).unwrap_or(0)
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
