//! What a token says, and so allows. Released names never change; a new one is left out when unset.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::methods::Right;
use crate::{
    engine::{Labels, Time, has_labels},
    fairness::CallerId,
    log::{GameId, Position},
    service::{Bearer, Cause, GameToken, Result, Service},
};

const MICROS: i64 = 1_000_000;

/// A caller with a key has none, and no limits.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    #[serde(flatten)]
    pub scope: Scope,
    /// Unix seconds.
    exp: i64,
}

/// Tokens with the same scope are one caller. So a revoked one cannot hold up its successor.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Scope {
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

impl Grant {
    /// It lasts to the next whole second.
    pub fn new(scope: Scope, until: Time) -> Self {
        Self { scope, exp: until.plus(Duration::from_micros(999_999)).0 / MICROS }
    }

    pub fn expires(&self) -> Time {
        Time(self.exp.saturating_mul(MICROS))
    }
}

impl Scope {
    pub fn for_game(game: &GameId, token: GameToken) -> Self {
        Self {
            game: game.to_string(),
            creation: token.creation.map(|position| position.0),
            seat: token.player,
            revocation: token.revocation.map(|position| position.0),
            labels: Labels::new(),
        }
    }

    pub fn to_watch_round(labels: Labels) -> Self {
        Self { labels, ..Self::default() }
    }

    pub fn bearer(&self) -> Bearer {
        if self.is_round() {
            return Bearer::Round(self.labels.clone().into());
        }
        Bearer::Game(GameToken {
            creation: self.creation.map(Position),
            player: self.seat,
            revocation: self.revocation.map(Position),
        })
    }

    pub fn caller_id(&self, hasher: &RandomState) -> CallerId {
        let hash = hasher.hash_one(self);
        if self.seat.is_some() { CallerId::Seat(hash) } else { CallerId::Watchers(hash) }
    }

    pub fn allows(&self, needed: Right) -> Result<()> {
        let is_allowed = match needed {
            Right::Watch => true,
            Right::Play => self.seat.is_some(),
            Right::Survey => self.is_round(),
            Right::Manage => false,
        };
        let advice =
            "this token does not allow this call: use the API key, or a seat's token to play";
        require(is_allowed, advice)
    }

    /// `seat` is the player whom the call acts for, if it acts.
    pub async fn covers(&self, game_id: &str, seat: Option<i32>, service: &Service) -> Result<()> {
        if self.is_round() {
            require(seat.is_none(), "this token can only watch")?;
            // Boxed, so that a move does not carry its state.
            return Box::pin(service.check_in_round(game_id, &self.labels)).await;
        }
        require(self.game == game_id, "this token is for another game")?;
        require(seat.is_none() || seat == self.seat, "this token is for another seat")
    }

    /// For a list or a feed with this filter.
    pub fn covers_all_with(&self, labels: &Labels) -> Result<()> {
        let is_allowed = self.is_round() && has_labels(labels, &self.labels);
        require(is_allowed, "this token needs all of its labels in the filter")
    }

    fn is_round(&self) -> bool {
        !self.labels.is_empty()
    }
}

pub(super) fn require(is_allowed: bool, advice: &'static str) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(Cause::NotPermitted(advice).into()) }
}
