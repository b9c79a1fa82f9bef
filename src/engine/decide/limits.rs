//! How long a game's history may grow.

use std::time::Duration;

use crate::engine::{
    event::Action, game::Game, player::PlayerId, refusal::Refusal, ruling::Ruling, time::Time,
};

/// Take-backs are refused before a game can pass this.
const MAX_EVENTS: usize = 50_000;
const MAX_OFFERS_PER_PLAYER: usize = 100;
/// From here on, a game takes only the rulings that it may still need: resume, revoke and overrule.
const MAX_RULINGS: usize = 1000;
/// From here on, a seat's revocation is its last, and the seat gets no new token.
const MAX_REVOCATIONS: usize = 2000;
/// From here on, overrules are slowed. To refuse them all could leave a wrong result for good.
const MAX_OVERRULES: usize = 2000;
const OVERRULE_INTERVAL: Duration = Duration::from_secs(3600);

impl Game {
    /// Whether a seat has no valid token and gets none, so that a revocation would change nothing.
    pub(in crate::engine) fn is_permanently_revoked(&self, player: i32) -> bool {
        let revoked = self.history.non_moves().iter().filter_map(|it| match it.action {
            Action::Ruled(Ruling::RevokeTokens { player }) => Some(player),
            _ => None,
        });
        revoked.skip(MAX_REVOCATIONS).any(|seat| seat == player)
    }

    pub(crate) fn check_may_get_token(&self, player: i32) -> Result<(), Refusal> {
        self.seat(player)?;
        if self.is_permanently_revoked(player) {
            let what = "revocations that a new token follows";
            return Err(Refusal::TooManyEvents { what, most: MAX_REVOCATIONS });
        }
        Ok(())
    }

    pub(in crate::engine) fn check_offer_limit(&self, player: PlayerId) -> Result<(), Refusal> {
        let is_own_offer = |action| action == Action::DrawOffered(player);
        self.check_count(is_own_offer, MAX_OFFERS_PER_PLAYER, "offers of a draw from one player")
    }

    pub(in crate::engine) fn check_ruling_limit(
        &self,
        ruling: Ruling,
        now: Time,
    ) -> Result<(), Refusal> {
        match ruling {
            // Each follows a pause.
            Ruling::Resume => Ok(()),
            // These end by `is_revoked_for_good`.
            Ruling::RevokeTokens { .. } => Ok(()),
            Ruling::Overrule { .. } if self.update_time().until(now) >= OVERRULE_INTERVAL => Ok(()),
            Ruling::Overrule { .. } => {
                let what = "overrules, and after that one an hour";
                self.check_count(Action::is_overrule, MAX_OVERRULES, what)
            }
            Ruling::Pause | Ruling::AddTime { .. } | Ruling::TakeBack { .. } => {
                let is_ruling = |action| matches!(action, Action::Ruled(_));
                self.check_count(is_ruling, MAX_RULINGS, "rulings")
            }
        }
    }

    /// Refuses to clear cells if the game could then pass its limit, whatever else happens in it.
    pub(in crate::engine) fn check_take_back_limit(&self, moves: usize) -> Result<(), Refusal> {
        let free_cells = self.rules().cell_count() - self.mark_count() + moves;
        // Each player's offers, last revocation and way out.
        let for_players = self.rules().seats() * (MAX_OFFERS_PER_PLAYER + 2);
        let for_rulings = MAX_RULINGS + MAX_REVOCATIONS + MAX_OVERRULES;
        if self.version().count() + free_cells + for_players + for_rulings > MAX_EVENTS {
            let what = "events, which it could pass after this take-back";
            return Err(Refusal::TooManyEvents { what, most: MAX_EVENTS });
        }
        Ok(())
    }

    fn check_count(
        &self,
        is_of_kind: impl Fn(Action) -> bool,
        most: usize,
        what: &'static str,
    ) -> Result<(), Refusal> {
        if self.history.count_non_moves(is_of_kind) >= most {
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
        let overrule = |winner| Command::Rule(Ruling::Overrule { winner });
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
