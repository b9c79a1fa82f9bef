//! What a caller can ask of a game.

use super::{ruling::Ruling, version::Version};

/// What a caller wants, with its numbers still unchecked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VersionedCommand {
    pub command: Command,
    pub expected_version: Option<Version>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Command {
    /// `by_server` may move for a bot.
    Move {
        row: i32,
        col: i32,
        player: i32,
        by_server: bool,
    },
    Resign {
        player: i32,
    },
    OfferDraw {
        player: i32,
    },
    Abort,
    /// A winner of 0 is a draw.
    Declare {
        winner: i32,
    },
    Rule(Ruling),
}

impl From<Command> for VersionedCommand {
    fn from(command: Command) -> Self {
        Self { command: command, expected_version: None }
    }
}
