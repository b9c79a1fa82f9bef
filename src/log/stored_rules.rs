//! A game's settings as they are stored. Released names never change; a new one is left out when unset.

use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{details::micros, stored_enum::StoredEnum};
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
        let store = |player: &Player| StoredPlayer {
            symbol: player.symbol.clone(),
            user_id: player.user_id.clone(),
            bot: player.bot.map(|level| level.word().into()),
        };
        Self {
            size: rules.size().into(),
            win_length: rules.win_length().into(),
            first_player: rules.first_player().number(),
            move_timeout_us: rules.move_timeout().map(micros),
            players: rules.players().iter().map(store).collect(),
            time_control: rules.time_control().map(|it| StoredTimeControl {
                initial_us: it.initial.map(micros),
                increment_us: it.increment.map(micros),
                per_move_us: it.per_move.map(micros),
                first_move_us: it.first_move.map(micros),
                forfeit_no_shows: it.forfeit_no_shows,
            }),
            exact_length: rules.exact_length(),
            labels: rules.labels().clone(),
            opening_length: Some(rules.opening_length()).filter(|&length| length > 0),
        }
    }

    pub fn into_settings(self) -> Result<Settings, InvalidField> {
        let read = |StoredPlayer { symbol, user_id, bot }| {
            let bot = bot.map(|word| BotLevel::from_word("bot", &word)).transpose()?;
            Ok(Player { symbol, user_id, bot })
        };
        Ok(Settings {
            size: Some(self.size),
            win_length: Some(self.win_length),
            first_player: Some(self.first_player),
            move_timeout: self.move_timeout_us.map(Duration::from_micros),
            players: self.players.into_iter().map(read).collect::<Result<_, _>>()?,
            time_control: self.time_control.map(|it| TimeControl {
                initial: it.initial_us.map(Duration::from_micros),
                increment: it.increment_us.map(Duration::from_micros),
                per_move: it.per_move_us.map(Duration::from_micros),
                first_move: it.first_move_us.map(Duration::from_micros),
                forfeit_no_shows: it.forfeit_no_shows,
            }),
            exact_length: self.exact_length,
            labels: self.labels,
            opening_length: self.opening_length.unwrap_or(0),
        })
    }
}
