//! What only a game can say about a token. Its signature and its rights are checked at the edge.

use std::sync::Arc;

use super::{
    Service,
    error::{Cause, Error, Result},
    queue::Class,
};
use crate::{
    engine::{Labels, has_labels},
    log::{Chain, GameId, Position},
};

/// Who makes a call.
#[derive(Clone)]
pub(crate) enum Bearer {
    /// The API key, or the server itself.
    Key,
    /// A token that can only watch one game.
    Onlooker,
    Seat(Seat),
    /// A token that watches every game with these labels.
    Round(Arc<Labels>),
}

/// What a seat's token says.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub player: i32,
    /// The seat's last revocation before the token was issued. Unlike a version, a position is not
    /// used again after a restore.
    pub revocation: Option<Position>,
}

impl Service {
    /// The calls of a seat's token have the same room as moves.
    pub fn on_behalf_of(&self, bearer: Bearer) -> Self {
        let class = if matches!(bearer, Bearer::Seat(_)) { Class::Player } else { Class::Caller };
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
    pub async fn seat(&self, id: GameId, player: i32) -> Result<Seat> {
        let look = move |chain: &Chain| {
            let game = chain.game();
            game.seat(player).map_err(|refusal| Error::from(refusal).at(game))?;
            Ok(Seat::now(chain, player))
        };
        self.look(id, look).await
    }
}

impl Seat {
    /// The writer asks, so that no command can slip in behind a revocation.
    pub(super) fn check(self, chain: &Chain) -> Result<()> {
        if self.revocation < Self::now(chain, self.player).revocation {
            let advice = "this seat's tokens were revoked, and can only watch: ask for a new one";
            return Err(Cause::NotPermitted(advice).into());
        }
        Ok(())
    }

    fn now(chain: &Chain, player: i32) -> Self {
        let version = chain.game().last_revocation(player);
        Self { player, revocation: version.map(|version| chain.position_of(version)) }
    }
}
