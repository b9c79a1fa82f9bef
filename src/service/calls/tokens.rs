//! What only a game can say about a token. Its signature and its rights are checked at the edge.

use crate::{
    auth::{AuthError, GameToken, Principal},
    engine::{Labels, has_labels},
    log::{GameId, LoggedGame},
    service::{
        Service,
        error::{Cause, Error, Result},
        queue::Class,
        writer::cache::Entry,
    },
};

impl Service {
    /// The calls of a seat's token have the same room as moves.
    pub fn on_behalf_of(&self, principal: Principal) -> Self {
        let class = if principal.player().is_some() { Class::Player } else { Class::Caller };
        Self { shared: self.shared.clone(), class, principal }
    }

    /// Refuses every id outside the round alike, so that a token learns nothing of other games.
    /// The answer holds for good, since labels never change and no id is used twice.
    pub async fn check_in_round(&self, id: &str, round: &Labels) -> Result<()> {
        let outside = || AuthError::NotPermitted("this token is for other games").into();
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
            Ok(GameToken::new(chain, player))
        };
        self.look(id, look).await
    }
}

/// The writer runs this as part of each job, so that no call can slip in behind a revocation.
pub(in crate::service) fn check_token(principal: &Principal, entry: &mut Entry) -> Result<()> {
    let Principal::Game(token) = principal else { return Ok(()) };
    Ok(token.check(entry.chain()?)?)
}
