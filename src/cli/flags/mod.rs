//! The flags that several subcommands share, and the parsing of values and environment variables.
//!
//! clap shows the doc comments of flags and of their values as help, so they are written for users.

mod filter;
mod level;
mod server;
mod time;
mod variables;

pub(super) use filter::FilterFlags;
pub(super) use level::LevelFlag;
pub(super) use server::ServerFlags;
pub(super) use time::{
    DEFAULT_START_TIME, parse_clock, parse_duration, parse_duration_or_never,
    parse_duration_or_zero,
};
pub(super) use variables::parse_command_line;
