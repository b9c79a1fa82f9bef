//! How long a game's history may grow.

use super::{event::Action, game::Game, player::PlayerId, refusal::Refusal, ruling::Ruling};

/// Take-backs are refused before a game can pass this.
const MAX_EVENTS: usize = 50_000;
const MAX_OFFERS_PER_PLAYER: usize = 100;
/// From here on, a game takes only the rulings that it may still need: resume, revoke and overrule.
const MAX_RULINGS: usize = 1000;
/// From here on, a seat's revocation is its last, and the seat gets no new token.
const MAX_REVOCATIONS: usize = 2000;
const MAX_OVERRULES: usize = 2000;

impl Game {
    /// Whether a seat has no valid token and gets none, so that a revocation would change nothing.
    pub(super) fn is_revoked_for_good(&self, player: i32) -> bool {
        let revoked = self.history.incidents().iter().filter_map(|it| match it.action {
            Action::Ruled(Ruling::RevokeTokens { player }) => Some(player),
            _ => None,
        });
        revoked.skip(MAX_REVOCATIONS).any(|seat| seat == player)
    }

    pub(crate) fn check_may_get_token(&self, player: i32) -> Result<(), Refusal> {
        self.seat(player)?;
        if self.is_revoked_for_good(player) {
            let what = "revocations that a new token follows";
            return Err(Refusal::TooManyEvents { what, most: MAX_REVOCATIONS });
        }
        Ok(())
    }

    pub(super) fn check_offer_limit(&self, player: PlayerId) -> Result<(), Refusal> {
        let is_own_offer = |action| action == Action::DrawOffered(player);
        self.check_count(is_own_offer, MAX_OFFERS_PER_PLAYER, "offers of a draw from one player")
    }

    pub(super) fn check_ruling_limit(&self, ruling: Ruling) -> Result<(), Refusal> {
        match ruling {
            // Each follows a pause.
            Ruling::Resume => Ok(()),
            // These end by `is_revoked_for_good`.
            Ruling::RevokeTokens { .. } => Ok(()),
            Ruling::Overrule { .. } => {
                self.check_count(Action::is_overrule, MAX_OVERRULES, "overrules")
            }
            Ruling::Pause | Ruling::AddTime { .. } | Ruling::TakeBack { .. } => {
                let is_ruling = |action| matches!(action, Action::Ruled(_));
                self.check_count(is_ruling, MAX_RULINGS, "rulings")
            }
        }
    }

    /// Refuses to clear cells if the game could then pass its limit, whatever else happens in it.
    pub(super) fn check_take_back_limit(&self, moves: usize) -> Result<(), Refusal> {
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
        if self.history.count(is_of_kind) >= most {
            return Err(Refusal::TooManyEvents { what, most });
        }
        Ok(())
    }
}
