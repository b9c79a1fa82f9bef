//! A game's rules as they are stored.
//!
//! A released field name never changes. A new field must be left out when it is not set.

use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    details::{micros, unless_default},
    stored_enum::StoredEnum,
};
use crate::engine::{BotLevel, InvalidField, Labels, Player, Rules, Settings, TimeControl};

/// The JSON in the `rules` column, with every default resolved.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StoredRules {
    size: i32,
    win_length: i32,
    first_player: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    move_timeout_us: Option<u64>,
    players: Vec<StoredPlayer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_control: Option<StoredTimeControl>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    exact_length: bool,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    opening_length: Option<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredTimeControl {
    #[serde(skip_serializing_if = "Option::is_none")]
    initial_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    increment_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    per_move_us: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_move_us: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    forfeit_no_shows: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredPlayer {
    symbol: CompactString,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    user_id: CompactString,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bot: Option<CompactString>,
}

impl StoredRules {
    pub fn new(rules: &Rules) -> Self {
        let to_stored = |player: &Player| StoredPlayer {
            symbol: player.symbol.clone(),
            user_id: player.user_id.clone(),
            bot: player.bot.map(|level| level.word().into()),
        };
        Self {
            size: rules.size().into(),
            win_length: rules.win_length().into(),
            first_player: rules.first_player().number(),
            move_timeout_us: rules.move_timeout().map(micros),
            players: rules.players().iter().map(to_stored).collect(),
            time_control: rules.time_control().map(|control| StoredTimeControl {
                initial_us: control.initial.map(micros),
                increment_us: control.increment.map(micros),
                per_move_us: control.per_move.map(micros),
                first_move_us: control.first_move.map(micros),
                forfeit_no_shows: control.forfeit_no_shows,
            }),
            exact_length: rules.exact_length(),
            labels: rules.labels().clone(),
            opening_length: unless_default(rules.opening_length(), 0),
        }
    }

    pub fn into_settings(self) -> Result<Settings, InvalidField> {
        let from_stored = |StoredPlayer { symbol, user_id, bot }| {
            let bot = bot.map(|word| BotLevel::from_word("bot", &word)).transpose()?;
            Ok(Player { symbol, user_id, bot })
        };
        Ok(Settings {
            size: Some(self.size),
            win_length: Some(self.win_length),
            first_player: Some(self.first_player),
            move_timeout: self.move_timeout_us.map(Duration::from_micros),
            players: self.players.into_iter().map(from_stored).collect::<Result<_, _>>()?,
            time_control: self.time_control.map(|control| TimeControl {
                initial: control.initial_us.map(Duration::from_micros),
                increment: control.increment_us.map(Duration::from_micros),
                per_move: control.per_move_us.map(Duration::from_micros),
                first_move: control.first_move_us.map(Duration::from_micros),
                forfeit_no_shows: control.forfeit_no_shows,
            }),
            exact_length: self.exact_length,
            labels: self.labels,
            opening_length: self.opening_length.unwrap_or(0),
        })
    }
}
