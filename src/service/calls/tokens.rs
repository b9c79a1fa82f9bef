//! The questions about tokens that take a look at a game.

use crate::{
    auth::{AuthError, GameToken},
    engine::{Labels, has_labels},
    log::GameId,
    service::{
        Service,
        error::{ErrorKind, Result},
        queue::Request,
    },
};

impl Service {
    /// What a token for this game must hold if it is issued now. With no `player` it can only
    /// watch.
    pub async fn describe_token(&self, id: GameId, player: Option<i32>) -> Result<GameToken> {
        let permit = self.shared.queue.admit(self.class, 1)?;
        self.ask_writer(permit, |reply| Request::DescribeToken { id, player, reply }).await
    }

    /// Checks that a game has a round's labels. Every id outside the round gets the same refusal,
    /// so that the round's token learns nothing about other games. The answer holds for good,
    /// because labels never change and no id is used twice.
    pub async fn check_in_round(&self, id: &str, round: &Labels) -> Result<()> {
        let outside = || AuthError::NotPermitted("this token is for other games").into();
        let id = GameId::parse(id).map_err(|_| outside())?;
        let permit = self.shared.queue.admit(self.class, 1)?;
        match self.ask_writer(permit, |reply| Request::GetRules { id, reply }).await {
            Ok(rules) if has_labels(rules.labels(), round) => Ok(()),
            Ok(_) => Err(outside()),
            Err(error) => match error.kind {
                ErrorKind::NotFound(_) | ErrorKind::Deleted(_) | ErrorKind::Damaged(_) => {
                    Err(outside())
                }
                _ => Err(error),
            },
        }
    }
}
