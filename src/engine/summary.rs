//! A game without its board, which a store can give without replaying it.

use super::{cell::Cell, rules::Rules, state::GameState, time::Time, version::Version};

/// Everything about a game but its board and its history.
pub(crate) struct GameSummary {
    pub rules: Rules,
    pub version: Version,
    pub state: GameState,
    /// One bit for each player who is out, the lowest for player 1.
    pub eliminated: u16,
    /// The first and last cell of the line that won, if one did.
    pub line_ends: Option<[Cell; 2]>,
    pub create_time: Time,
    pub update_time: Time,
}
