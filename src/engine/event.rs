//! What happens in a game, and where it leaves the game.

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
    /// Carried along so that neither replay nor a reader has to judge the action again.
    pub state: GameState,
    pub ruling_details: Option<Arc<RulingDetails>>,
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
    Ruled(Ruling),
}

impl Event {
    /// Only a ruling or a declared result takes one.
    #[inline]
    pub fn with_note(mut self, note: &str) -> Self {
        if !note.is_empty() && matches!(self.action, Action::Ruled(_) | Action::Declared(_)) {
            Arc::make_mut(self.ruling_details.get_or_insert_default()).note = note.into();
        }
        self
    }
}

impl Action {
    /// The player whom it takes out of the game.
    pub fn eliminated_player(self) -> Option<PlayerId> {
        match self {
            Self::Resigned(player) | Self::TimedOut(player) => Some(player),
            _ => None,
        }
    }

    /// Whether it replaces a result, and so comes after its game's ending.
    pub fn is_overrule(self) -> bool {
        matches!(self, Self::Ruled(Ruling::Overrule { .. }))
    }

    /// Whether a move that was chosen before it is as good after it.
    pub(super) fn keeps_position(self) -> bool {
        matches!(
            self,
            Self::DrawOffered(_)
                | Self::Ruled(
                    Ruling::Pause
                        | Ruling::Resume
                        | Ruling::AddTime { .. }
                        | Ruling::RevokeTokens { .. }
                )
        )
    }
}
