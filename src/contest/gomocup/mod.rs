//! The Gomocup protocol, by which gomoku programs talk over their standard input and output.
//!
//! A *manager* sends requests, and an *engine* answers them. `manager` runs someone else's engine,
//! and `bot_engine` makes our own bot an engine for someone else's manager. Nothing here knows of
//! the server.

mod bot_engine;
mod command;
mod lines;
mod manager;
mod process;
mod protocol;
mod stopwatch;
mod transcript;

pub(crate) use bot_engine::BotEngine;
pub(crate) use command::EngineCommand;
pub(crate) use lines::lines;
pub(crate) use manager::{EngineFault, ExternalEngine, GameSetup};
pub(crate) use protocol::{Point, Stone};
pub(crate) use stopwatch::Stopwatch;
pub(crate) use transcript::{EngineTranscript, LogFile};
