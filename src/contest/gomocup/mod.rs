//! The Gomocup protocol, by which gomoku programs talk over their standard input and output.
//!
//! A *manager* sends requests, and an *engine* answers them. `protocol` has both, as text and back.
//! Nothing here knows of the server.

mod bot_engine;
mod lines;
mod manager;
mod process;
mod protocol;

pub(crate) use bot_engine::BotEngine;
pub(crate) use lines::lines;
pub(crate) use manager::{EngineFault, ExternalEngine, GameSetup};
pub(crate) use process::EngineCommand;
pub(crate) use protocol::{Point, Stone};
