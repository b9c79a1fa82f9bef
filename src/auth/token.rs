//! What a token says, and so allows. Released names never change; a new one is left out when unset.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    error::{Result, require},
    permission::Permission,
    principal::{GameToken, Principal},
};
use crate::{
    engine::{Labels, Time, has_labels},
    fairness::CallerId,
    log::{GameId, Position},
};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// A caller with a key has none, and no limits.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TokenClaims {
    #[serde(flatten)]
    pub scope: TokenScope,
    /// Unix seconds.
    exp: i64,
}

/// Tokens with the same scope are one caller. So a revoked one cannot hold up its successor.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TokenScope {
    #[serde(skip_serializing_if = "String::is_empty")]
    game: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    creation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seat: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revocation: Option<i64>,
    /// For a round, in place of all the above.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
}

impl TokenClaims {
    /// It lasts to the next whole second.
    pub fn new(scope: TokenScope, until: Time) -> Self {
        Self { scope, exp: until.plus(Duration::from_micros(999_999)).0 / MICROS_PER_SECOND }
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
            labels: Labels::new(),
        }
    }

    pub fn for_round(labels: Labels) -> Self {
        Self { labels, ..Self::default() }
    }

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

    pub fn caller_id(&self, hasher: &RandomState) -> CallerId {
        let hash = hasher.hash_one(self);
        if self.seat.is_some() { CallerId::Seat(hash) } else { CallerId::Watchers(hash) }
    }

    pub fn check_permission(&self, needed: Permission) -> Result<()> {
        let is_allowed = match needed {
            Permission::Watch => true,
            Permission::Play => self.seat.is_some(),
            Permission::WatchMany => self.is_round(),
            Permission::Manage => false,
        };
        let advice =
            "this token does not allow this call: use the API key, or a seat's token to play";
        require(is_allowed, advice)
    }

    /// Checks a call about one game. `seat` is the player whom the call acts for, if it acts.
    /// Whether the game belongs to a [round](Self::round) takes a look at the game itself.
    pub fn check_game(&self, game_id: &str, seat: Option<i32>) -> Result<()> {
        if self.is_round() {
            return require(seat.is_none(), "this token can only watch");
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

    /// For a list or a feed with this filter.
    pub fn check_filter(&self, labels: &Labels) -> Result<()> {
        let is_allowed = self.is_round() && has_labels(labels, &self.labels);
        require(is_allowed, "this token needs all of its labels in the filter")
    }

    fn is_round(&self) -> bool {
        !self.labels.is_empty()
    }
}
