//! The limits on a game's events, which bound the memory that one game can take.

use std::time::Duration;

use crate::engine::{
    event::Action, game::Game, player::PlayerId, refusal::Refusal, ruling::Ruling, time::Time,
};

/// The limit on all events of a game. A take-back is refused if the game could then pass it.
const MAX_EVENTS: usize = 50_000;
const MAX_OFFERS_PER_PLAYER: usize = 100;
/// After this many rulings, a game takes only those that it may still need: resume, revoke and
/// overrule.
const MAX_RULINGS: usize = 1000;
/// After this many revocations in a game, a seat's next one is its last: it gets no new token.
const MAX_REVOCATIONS: usize = 2000;
/// After this many overrules, each must wait for `OVERRULE_INTERVAL`. Refusing them all could leave
/// a wrong result for good.
const MAX_OVERRULES: usize = 2000;
const OVERRULE_INTERVAL: Duration = Duration::from_secs(3600);

impl Game {
    /// Checks that the seat exists, and that a token may still be issued for it.
    pub(crate) fn check_may_get_token(&self, player: i32) -> Result<(), Refusal> {
        self.check_player(player)?;
        if self.is_permanently_revoked(player) {
            // The seat can still be revoked, but gets no new token afterwards.
            let what = "revocations that a new token follows";
            return Err(Refusal::TooManyEvents { what, most: MAX_REVOCATIONS });
        }
        Ok(())
    }

    /// Whether a seat has no valid token and can get none, so that a revocation would change
    /// nothing.
    pub(super) fn is_permanently_revoked(&self, player: i32) -> bool {
        let revoked = self.history.non_moves().iter().filter_map(|event| match event.action {
            Action::Ruled(Ruling::RevokeTokens { player }) => Some(player),
            _ => None,
        });
        revoked.skip(MAX_REVOCATIONS).any(|seat| seat == player)
    }

    pub(super) fn check_offer_limit(&self, player: PlayerId) -> Result<(), Refusal> {
        let is_own_offer = |action| action == Action::DrawOffered(player);
        self.check_count(is_own_offer, MAX_OFFERS_PER_PLAYER, "offers of a draw from one player")
    }

    pub(super) fn check_ruling_limit(&self, ruling: Ruling, now: Time) -> Result<(), Refusal> {
        match ruling {
            // Each resume follows a pause, and pauses are limited.
            Ruling::Resume => Ok(()),
            // Revocations are limited by `is_permanently_revoked`.
            Ruling::RevokeTokens { .. } => Ok(()),
            Ruling::Overrule { .. } | Ruling::Annul => {
                if self.update_time().until(now) >= OVERRULE_INTERVAL {
                    return Ok(());
                }
                let what = "overrules, and after that one an hour";
                self.check_count(Action::is_overrule, MAX_OVERRULES, what)
            }
            Ruling::Pause
            | Ruling::AddTime { .. }
            | Ruling::TakeBack { .. }
            | Ruling::Warn { .. } => {
                let is_ruling = |action| matches!(action, Action::Ruled(_));
                self.check_count(is_ruling, MAX_RULINGS, "rulings")
            }
        }
    }

    /// Refuses a take-back if the game could then pass `MAX_EVENTS`, whatever else happens in it.
    pub(super) fn check_take_back_limit(&self, moves: usize) -> Result<(), Refusal> {
        let free_cells = self.rules().cell_count() - self.mark_count() + moves;
        // Each player can add offers of a draw, a last revocation, and a resignation or a timeout.
        let for_players = self.rules().player_count() * (MAX_OFFERS_PER_PLAYER + 2);
        // Every limit on a kind of ruling must be in this sum.
        let for_rulings = MAX_RULINGS + MAX_REVOCATIONS + MAX_OVERRULES;
        if self.version().count() + free_cells + for_players + for_rulings > MAX_EVENTS {
            let what = "events, which it could pass after this take-back";
            return Err(Refusal::TooManyEvents { what, most: MAX_EVENTS });
        }
        Ok(())
    }

    /// Refuses one more event that `matches` if there are `most` already. `what` names them in the
    /// refusal.
    fn check_count(
        &self,
        matches: impl Fn(Action) -> bool,
        most: usize,
        what: &'static str,
    ) -> Result<(), Refusal> {
        if self.history.count_non_moves(matches) >= most {
            return Err(Refusal::TooManyEvents { what, most });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Command, Decision, Rules, TimeContext};

    fn decide_and_apply(game: &mut Game, command: Command, now: Time) -> Result<(), Refusal> {
        let Decision::New(event) = game.decide(command.into(), TimeContext::at(now))? else {
            panic!("{command:?} changes nothing");
        };
        game.apply(event);
        Ok(())
    }

    #[test]
    fn after_a_loop_of_overrules_the_result_can_be_put_right_once_an_hour() {
        let overrule = |winner| Command::Ruling(Ruling::Overrule { winner });
        let at_minute = |minute: u64| Time(0).plus(Duration::from_secs(60 * minute));
        let mut game =
            Game::start(Rules::new(3, 3, &["X", "O"], 1).unwrap(), TimeContext::at(Time(0)));
        decide_and_apply(&mut game, Command::Abort, at_minute(0)).unwrap();
        for count in 0..2000 {
            decide_and_apply(&mut game, overrule(count % 2), at_minute(0)).unwrap();
        }
        let refusal = decide_and_apply(&mut game, overrule(2), at_minute(59)).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            "a game takes at most 2000 overrules, and after that one an hour"
        );
        decide_and_apply(&mut game, overrule(2), at_minute(60)).unwrap();
        decide_and_apply(&mut game, overrule(1), at_minute(119)).unwrap_err();
        assert_eq!(game.winner(), 2);
    }
}
