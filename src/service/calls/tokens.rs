//! What only a game can say about a token. Its signature and its rights are checked at the edge.

use crate::{
    auth::{AuthError, GameToken, Principal},
    engine::{Labels, has_labels},
    log::{GameId, LoggedGame},
    service::{
        Service,
        error::{Cause, Error, Result},
        queue::JobClass,
        writer::cache::CacheEntry,
    },
};

impl Service {
    /// The calls of a seat's token have the same room as moves.
    pub fn on_behalf_of(&self, principal: Principal) -> Self {
        let class = if principal.player().is_some() { JobClass::Player } else { JobClass::Caller };
        Self { shared: self.shared.clone(), class, principal }
    }

    /// Refuses every id outside the round alike, so that a token learns nothing of other games.
    /// The answer holds for good, since labels never change and no id is used twice.
    pub async fn check_in_round(&self, id: &str, round: &Labels) -> Result<()> {
        let outside = || AuthError::NotPermitted("this token is for other games").into();
        let id = GameId::parse(id).map_err(|_| outside())?;
        match self.look(id, |logged_game| Ok(logged_game.game().rules().clone())).await {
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
        let look = move |logged_game: &LoggedGame| {
            let game = logged_game.game();
            if let Some(player) = player {
                game.check_may_get_token(player)
                    .map_err(|refusal| Error::from(refusal).at(game))?;
            }
            Ok(GameToken::new(logged_game, player))
        };
        self.look(id, look).await
    }
}

/// The writer runs this as part of each job, so that no call can slip in behind a revocation.
pub(in crate::service) fn check_token(principal: &Principal, entry: &mut CacheEntry) -> Result<()> {
    let Principal::Game(token) = principal else { return Ok(()) };
    Ok(token.check(entry.logged_game()?)?)
}
