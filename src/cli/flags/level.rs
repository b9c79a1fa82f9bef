//! A bot's level, as a flag.

use clap::ValueEnum;

use crate::{engine, proto};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Level {
    Easy,
    Medium,
    Hard,
}

impl From<Level> for proto::BotLevel {
    fn from(level: Level) -> Self {
        match level {
            Level::Easy => Self::Easy,
            Level::Medium => Self::Medium,
            Level::Hard => Self::Hard,
        }
    }
}

impl From<Level> for engine::BotLevel {
    fn from(level: Level) -> Self {
        match level {
            Level::Easy => Self::Easy,
            Level::Medium => Self::Medium,
            Level::Hard => Self::Hard,
        }
    }
}
