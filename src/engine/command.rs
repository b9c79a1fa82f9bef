//! What a caller can ask of a game. `decide/` judges it.

use super::{ruling::Ruling, version::Version};

/// A request to change a game. Its numbers are the caller's, and not yet checked.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Command {
    /// Marks a cell. Only a move `by_server` may be made for a bot.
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
    /// Ends the game with no result.
    Abort,
    /// Ends the game with this winner, or in a draw if `winner` is 0.
    Declare {
        winner: i32,
    },
    /// An arbiter's ruling.
    Ruling(Ruling),
}

/// A command, with the version of the game that its caller last saw.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VersionedCommand {
    pub command: Command,
    /// With this version a retry can be recognised, and a stale command refused.
    pub expected_version: Option<Version>,
}

impl From<Command> for VersionedCommand {
    fn from(command: Command) -> Self {
        Self { command, expected_version: None }
    }
}
