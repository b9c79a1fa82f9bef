//! A bot's level, as the value of a flag.

use clap::ValueEnum;

use crate::{engine, proto};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LevelFlag {
    Easy,
    Medium,
    Hard,
}

impl From<LevelFlag> for proto::BotLevel {
    fn from(level: LevelFlag) -> Self {
        match level {
            LevelFlag::Easy => Self::Easy,
            LevelFlag::Medium => Self::Medium,
            LevelFlag::Hard => Self::Hard,
        }
    }
}

impl From<LevelFlag> for engine::BotLevel {
    fn from(level: LevelFlag) -> Self {
        match level {
            LevelFlag::Easy => Self::Easy,
            LevelFlag::Medium => Self::Medium,
            LevelFlag::Hard => Self::Hard,
        }
    }
}
