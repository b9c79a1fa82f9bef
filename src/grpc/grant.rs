//! What a token says, and so allows. Released names never change; a new one is left out when unset.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::methods::Right;
use crate::{
    engine::Time,
    log::{GameId, Position},
    service::{Cause, Result, Seat},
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

/// Tokens with the same scope wait in one line. So a revoked one cannot hold up its successor.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Scope {
    game: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    seat: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revocation: Option<i64>,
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
    pub fn to_watch(game: &GameId) -> Self {
        Self { game: game.to_string(), ..Self::default() }
    }

    pub fn to_play(game: &GameId, seat: Seat) -> Self {
        let revocation = seat.revocation.map(|position| position.0);
        Self { seat: Some(seat.player), revocation, ..Self::to_watch(game) }
    }

    pub fn seat(&self) -> Option<Seat> {
        Some(Seat { player: self.seat?, revocation: self.revocation.map(Position) })
    }

    pub fn allows(&self, needed: Right) -> Result<()> {
        let is_allowed = match needed {
            Right::Watch => true,
            Right::Play => self.seat.is_some(),
            Right::Manage => false,
        };
        let advice =
            "this token does not allow this call: use the API key, or a seat's token to play";
        require(is_allowed, advice)
    }

    /// `seat` is the player whom the call acts for, if it acts.
    pub fn covers(&self, game_id: &str, seat: Option<i32>) -> Result<()> {
        require(self.game == game_id, "this token is for another game")?;
        require(seat.is_none() || seat == self.seat, "this token is for another seat")
    }
}

fn require(is_allowed: bool, advice: &'static str) -> Result<()> {
    if is_allowed { Ok(()) } else { Err(Cause::NotPermitted(advice).into()) }
}
