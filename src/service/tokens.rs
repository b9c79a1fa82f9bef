//! What only a game can say about a token. Its signature and its rights are checked at the edge.

use std::sync::Arc;

use super::{
    Service,
    cache::Entry,
    error::{Cause, Error, Result},
    queue::Class,
};
use crate::{
    engine::{Labels, has_labels},
    log::{GameId, LoggedGame, Position},
};

/// Who makes a call.
#[derive(Clone)]
pub(crate) enum Bearer {
    /// The API key, or the server itself.
    Key,
    Game(GameToken),
    /// A token that watches every game with these labels.
    Round(Arc<Labels>),
}

/// What a token for one game says, beside the game's id. It names events by their positions, which
/// unlike ids and versions are not used again after a restore.
#[derive(Clone, Copy)]
pub(crate) struct GameToken {
    /// The game's creation. A token of release 0.3 or earlier does not say.
    pub creation: Option<Position>,
    /// `None` if it can only watch.
    pub player: Option<i32>,
    /// The seat's last revocation before the token was issued.
    pub revocation: Option<Position>,
}

impl Service {
    /// The calls of a seat's token have the same room as moves.
    pub fn on_behalf_of(&self, bearer: Bearer) -> Self {
        let class = if bearer.player().is_some() { Class::Player } else { Class::Caller };
        Self { shared: self.shared.clone(), class, bearer }
    }

    /// Refuses every id outside the round alike, so that a token learns nothing of other games.
    /// The answer holds for good, since labels never change and no id is used twice.
    pub async fn check_in_round(&self, id: &str, round: &Labels) -> Result<()> {
        let outside = || Cause::NotPermitted("this token is for other games").into();
        let id = GameId::parse(id).map_err(|_| outside())?;
        match self.look(id, |chain| Ok(chain.game().rules().clone())).await {
            Ok(rules) if has_labels(rules.labels(), round) => Ok(()),
            Ok(_) => Err(outside()),
            Err(error) => match error.cause {
                Cause::NotFound(_) | Cause::Deleted(_) | Cause::Damaged(_) => Err(outside()),
                _ => Err(error),
            },
        }
    }

    /// What a token that is issued now must say.
    pub async fn game_token(&self, id: GameId, player: Option<i32>) -> Result<GameToken> {
        let look = move |chain: &LoggedGame| {
            let game = chain.game();
            if let Some(player) = player {
                game.check_may_get_token(player)
                    .map_err(|refusal| Error::from(refusal).at(game))?;
            }
            let revocation = last_revocation(chain, player);
            Ok(GameToken { creation: Some(chain.key()), player, revocation })
        };
        self.look(id, look).await
    }
}

impl Bearer {
    /// The player whose seat it holds.
    pub(super) fn player(&self) -> Option<i32> {
        if let Self::Game(token) = self { token.player } else { None }
    }

    /// Whether it may still use the game. The writer asks, so that no call can slip in behind a
    /// revocation.
    pub(super) fn check(&self, entry: &mut Entry) -> Result<()> {
        let Self::Game(token) = self else { return Ok(()) };
        let chain = entry.chain()?;
        if token.creation.is_some_and(|creation| creation != chain.key()) {
            return Err(
                Cause::NotPermitted("this token is for an earlier game with that id").into()
            );
        }
        if token.revocation < last_revocation(chain, token.player) {
            let advice = "this seat's tokens were revoked: ask for a new one";
            return Err(Cause::NotPermitted(advice).into());
        }
        Ok(())
    }
}

fn last_revocation(chain: &LoggedGame, player: Option<i32>) -> Option<Position> {
    Some(chain.position_of(chain.game().last_revocation(player?)?))
}
