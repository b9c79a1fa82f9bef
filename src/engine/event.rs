//! An event: what happened in a game, and the state that it led to.

use std::sync::Arc;

use super::{
    cell::Cell,
    player::PlayerId,
    ruling::{EventAnnotation, Ruling, RulingDetails},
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
    /// Adds the arbiter's note and name. Any event that is not an arbiter's ignores them.
    #[inline]
    pub fn annotated(mut self, EventAnnotation { note, by }: EventAnnotation) -> Self {
        let is_empty = note.is_empty() && by.is_empty();
        if !is_empty && self.action.is_arbiters() {
            let details = Arc::make_mut(self.ruling_details.get_or_insert_default());
            details.note = note.into();
            details.by = by.into();
        }
        self
    }
}

impl Action {
    /// Whether this comes from outside the game: a ruling, a declared result or an abort.
    pub fn is_arbiters(self) -> bool {
        matches!(self, Self::Ruled(_) | Self::Declared(_) | Self::Aborted)
    }

    /// The player whom this action takes out of the game, if any.
    pub fn eliminated_player(self) -> Option<PlayerId> {
        match self {
            Self::Resigned(player) | Self::TimedOut(player) => Some(player),
            _ => None,
        }
    }

    /// Whether this action replaces a result. No other action can follow a game's end.
    pub fn is_overrule(self) -> bool {
        matches!(self, Self::Ruled(Ruling::Overrule { .. } | Ruling::Annul))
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
