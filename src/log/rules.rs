//! A game's settings as they are stored. Released names never change; a new one is left out when unset.

use std::time::Duration;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::codes::Coded;
use crate::engine::{BotLevel, InvalidField, Player, Rules, Settings};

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
            move_timeout_us: rules.move_timeout().and_then(|span| span.as_micros().try_into().ok()),
            players: rules.players().iter().map(store).collect(),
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
        })
    }
}
