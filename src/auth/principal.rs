//! The caller as the service sees it, and the checks of a token that need the game itself.

use std::sync::Arc;

use super::error::{Result, require};
use crate::{
    engine::Labels,
    log::{LoggedGame, Position},
};

/// Who makes a call.
#[derive(Clone)]
pub(crate) enum Principal {
    /// An API key, or the server itself.
    Key,
    /// A token that watches one game, or plays one of its seats.
    Game(GameToken),
    /// A token that watches or arbitrates a round: every game with these labels.
    Round(Arc<Labels>),
}

/// What a token for one game says, beside the game's id. It names events by their positions, which
/// unlike ids and versions are not used again after a restore.
#[derive(Clone, Copy)]
pub(crate) struct GameToken {
    /// The position of the game's creation. `None` in a token of release 0.3 or earlier.
    pub creation: Option<Position>,
    /// The player whose seat the token holds. `None` if it can only watch.
    pub player: Option<i32>,
    /// The position of the seat's last revocation before the token was issued.
    pub revocation: Option<Position>,
}

impl Principal {
    /// The player whose seat the caller holds a token for.
    pub fn player(&self) -> Option<i32> {
        match self {
            Self::Game(token) => token.player,
            Self::Key | Self::Round(_) => None,
        }
    }
}

impl GameToken {
    /// A token for the game as it is now, which only a later revocation ends.
    pub fn new(game: &LoggedGame, player: Option<i32>) -> Self {
        Self { creation: Some(game.key()), player, revocation: last_revocation(game, player) }
    }

    /// Checks that the token is for this very game, and has not been revoked.
    pub fn check(&self, game: &LoggedGame) -> Result<()> {
        let is_same_game = self.creation.is_none_or(|creation| creation == game.key());
        require(is_same_game, "this token is for an earlier game with that id")?;
        let is_current = self.revocation >= last_revocation(game, self.player);
        require(is_current, "this seat's tokens were revoked: ask for a new one")
    }
}

fn last_revocation(game: &LoggedGame, player: Option<i32>) -> Option<Position> {
    let version = game.game().last_revocation(player?)?;
    Some(game.position_of(version))
}
