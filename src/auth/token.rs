//! The claims inside a token, and the calls that they allow.
//!
//! The field names are in tokens that users hold, so they never change. A new field must be left
//! out when it is unset.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    error::{Result, require},
    permission::Permission,
    principal::{GameToken, Principal},
};
use crate::{
    engine::{Labels, Time, has_labels},
    log::{GameId, Position},
};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// The signed payload of a token, which is a JWT.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TokenClaims {
    #[serde(flatten)]
    pub scope: TokenScope,
    /// When the token expires, in Unix seconds.
    exp: i64,
}

/// What a token is for: one seat, watching one game, or watching or arbitrating a round.
///
/// Tokens with equal scopes share one caller's limits. The scope includes the last revocation, so a
/// revoked token cannot use up the limits of its replacement.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TokenScope {
    /// The game's id. The next three fields are those of [`GameToken`].
    #[serde(skip_serializing_if = "String::is_empty")]
    game: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    creation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seat: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revocation: Option<i64>,
    /// The labels of a round. A round's token has none of the fields above.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    /// The name of the round's arbiter.
    #[serde(skip_serializing_if = "String::is_empty")]
    arbiter: String,
}

impl TokenClaims {
    /// Claims that expire at `until`, rounded up to a whole second.
    pub fn new(scope: TokenScope, until: Time) -> Self {
        let Time(micros) = until.plus(Duration::from_micros(999_999));
        Self { scope, exp: micros / MICROS_PER_SECOND }
    }

    pub fn expire_time(&self) -> Time {
        Time(self.exp.saturating_mul(MICROS_PER_SECOND))
    }
}

impl TokenScope {
    pub fn for_game(game: &GameId, token: GameToken) -> Self {
        Self {
            game: game.to_string(),
            creation: token.creation.map(|position| position.0),
            seat: token.player,
            revocation: token.revocation.map(|position| position.0),
            ..Self::default()
        }
    }

    /// With an empty `arbiter`, the token can only watch.
    pub fn for_round(labels: Labels, arbiter: String) -> Self {
        Self { labels, arbiter, ..Self::default() }
    }

    /// The caller on whose behalf the service acts.
    pub fn principal(&self) -> Principal {
        if self.is_round() {
            return Principal::Round(self.labels.clone().into());
        }
        Principal::Game(GameToken {
            creation: self.creation.map(Position),
            player: self.seat,
            revocation: self.revocation.map(Position),
        })
    }

    /// Whether the token can do more than watch.
    pub fn can_act(&self) -> bool {
        self.seat.is_some() || self.arbiter().is_some()
    }

    /// The arbiter's name, if this is an arbiter's token.
    pub(super) fn arbiter(&self) -> Option<&str> {
        (self.is_round() && !self.arbiter.is_empty()).then_some(&self.arbiter)
    }

    /// Checks that the token may call an RPC that requires this permission.
    pub fn check_permission(&self, required: Permission) -> Result<()> {
        let is_allowed = match required {
            Permission::Watch => true,
            Permission::Play => self.seat.is_some(),
            Permission::WatchMany => self.is_round(),
            Permission::Abort | Permission::IssueTokens | Permission::Arbitrate => {
                self.arbiter().is_some()
            }
            Permission::RunGames | Permission::Administer => false,
        };
        let message = "this token does not allow this call: use an API key, or a token for a seat or an arbiter";
        require(is_allowed, message)
    }

    /// Checks a call about one game. `seat` is the player whom the call acts for, if it acts.
    /// For a round's token, the service must still check that the game is in the
    /// [round](Self::round).
    pub fn check_game(&self, game_id: &str, seat: Option<i32>) -> Result<()> {
        if self.is_round() {
            return require(seat.is_none(), "a round's token cannot play");
        }
        require(self.game == game_id, "this token is for another game")?;
        require(seat.is_none() || seat == self.seat, "this token is for another seat")
    }

    /// Checks a `WatchEvents` call. A token must start from now, because to catch up would read
    /// the events of every game.
    pub fn check_feed(&self, labels: &Labels, is_from_now: bool) -> Result<()> {
        self.check_filter(labels)?;
        require(is_from_now, "this token can only watch events from_now")
    }

    /// The labels of the round, if this is a round's token.
    pub fn round(&self) -> Option<&Labels> {
        self.is_round().then_some(&self.labels)
    }

    /// Checks that a list or a feed with this filter stays within the token's round.
    pub fn check_filter(&self, labels: &Labels) -> Result<()> {
        let is_allowed = self.is_round() && has_labels(labels, &self.labels);
        require(is_allowed, "this token needs all of its labels in the filter")
    }

    fn is_round(&self) -> bool {
        !self.labels.is_empty()
    }
}
