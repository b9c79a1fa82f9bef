//! An event: what happened in a game, and the state that it led to.

use std::sync::Arc;

use super::{
    cell::Cell,
    player::PlayerId,
    ruling::{Ruling, RulingDetails},
    state::GameState,
    time::Time,
};

/// Anything that happens to a game after its creation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub time: Time,
    pub action: Action,
    /// The state after the action, so that neither a replay nor a reader has to judge it again.
    pub state: GameState,
    pub ruling_details: Option<Arc<RulingDetails>>,
}

/// What happened in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Moved(PlayerId, Cell),
    Resigned(PlayerId),
    TimedOut(PlayerId),
    Aborted,
    /// The arbiter declared this winner, or a draw if there is none.
    Declared(Option<PlayerId>),
    DrawOffered(PlayerId),
    Ruled(Ruling),
}

impl Event {
    /// Adds the arbiter's note. Any event but a ruling or a declared result ignores it.
    #[inline]
    pub fn with_note(mut self, note: &str) -> Self {
        if !note.is_empty() && matches!(self.action, Action::Ruled(_) | Action::Declared(_)) {
            Arc::make_mut(self.ruling_details.get_or_insert_default()).note = note.into();
        }
        self
    }
}

impl Action {
    /// The player whom this action takes out of the game, if any.
    pub fn eliminated_player(self) -> Option<PlayerId> {
        match self {
            Self::Resigned(player) | Self::TimedOut(player) => Some(player),
            _ => None,
        }
    }

    /// Whether this action replaces a result. No other action can follow a game's end.
    pub fn is_overrule(self) -> bool {
        matches!(self, Self::Ruled(Ruling::Overrule { .. }))
    }

    /// Whether a move that was chosen before this action is as good after it, because the board,
    /// the players and the turn all stay as they are.
    pub(super) fn keeps_move_valid(self) -> bool {
        match self {
            Self::DrawOffered(_) => true,
            Self::Ruled(ruling) => ruling.keeps_move_valid(),
            Self::Moved(..)
            | Self::Resigned(_)
            | Self::TimedOut(_)
            | Self::Aborted
            | Self::Declared(_) => false,
        }
    }
}
