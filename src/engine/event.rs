//! What happens in a game, and where it leaves the game.

use std::{fmt, sync::Arc};

use super::{board::Cell, clocks::Clocks, player::PlayerId, time::Time};

/// Whether a game goes on, and if not, how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A player is on turn.
    InProgress,
    /// A player completed a line, is the last one left, or was declared the winner.
    Won,
    /// The board is full and has no line, or a draw was agreed or declared.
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
    Declared,
    Agreement,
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
    /// The winner, or none for a draw.
    Declared(Option<PlayerId>),
    DrawOffered(PlayerId),
}

/// Whose turn it is, or how the game ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Standing {
    pub status: Status,
    pub winner: Option<PlayerId>,
    pub next_player: Option<PlayerId>,
    pub end_reason: Option<EndReason>,
    pub deadline: Option<Time>,
    /// Only under a time control.
    pub clocks: Option<Arc<Clocks>>,
    /// One bit for each player whose offer stands.
    pub draw_offers: u16,
}

impl Action {
    /// The player whom it takes out of the game.
    pub fn leaver(self) -> Option<PlayerId> {
        match self {
            Self::Resigned(player) | Self::TimedOut(player) => Some(player),
            _ => None,
        }
    }

    /// Whether a move that was chosen before it is as good after it.
    pub(super) fn leaves_board_alone(self) -> bool {
        matches!(self, Self::DrawOffered(_))
    }
}

impl Standing {
    pub fn turn(player: PlayerId, deadline: Option<Time>, clocks: Option<Arc<Clocks>>) -> Self {
        Self {
            status: Status::InProgress,
            winner: None,
            next_player: Some(player),
            end_reason: None,
            deadline,
            clocks,
            draw_offers: 0,
        }
    }

    #[inline(always)]
    pub fn end(
        status: Status,
        winner: Option<PlayerId>,
        reason: EndReason,
        clocks: Option<Arc<Clocks>>,
    ) -> Self {
        Self {
            status,
            winner,
            next_player: None,
            end_reason: Some(reason),
            deadline: None,
            clocks,
            draw_offers: 0,
        }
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
