//! What only a game can say about a token. Its signature and its rights are checked at the edge.

use super::{
    Service,
    error::{Cause, Error, Result},
    queue::Class,
};
use crate::log::{Chain, GameId, Position};

/// What a seat's token says.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub player: i32,
    /// The seat's last revocation before the token was issued. Unlike a version, a position is not
    /// used again after a restore.
    pub revocation: Option<Position>,
}

impl Service {
    /// For the calls of a seat's token, which have the same room as moves.
    pub fn for_seat(&self, seat: Seat) -> Self {
        Self { shared: self.shared.clone(), class: Class::Player, seat: Some(seat) }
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
