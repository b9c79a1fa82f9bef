//! Why the rules turn a command down.

/// A command that the rules do not allow. The game is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Refusal {
    #[error("cell ({row}, {col}) is off the board: rows and columns run from 0 to {}", size - 1)]
    #[non_exhaustive]
    OutOfBounds { row: i32, col: i32, size: i32 },

    #[error("player {player} is not in this game: its players are 1 to {players}")]
    #[non_exhaustive]
    UnknownPlayer { player: i32, players: usize },

    #[error("the game is at version {actual}, not {expected}{note}: read it again before you act")]
    #[non_exhaustive]
    VersionMismatch { expected: i32, actual: i32, note: String },

    #[error("the game is over: {ending}")]
    #[non_exhaustive]
    GameOver { ending: String },

    #[error("the game is in progress, and has no result to overrule: declare one with EndGame")]
    #[non_exhaustive]
    GameNotOver,

    #[error("the game is paused: move once the arbiter has resumed it")]
    #[non_exhaustive]
    GamePaused,

    #[error("player {player} {cause}, and is out of this game")]
    #[non_exhaustive]
    PlayerEliminated { player: i32, cause: &'static str },

    #[error("player {player} is a bot: the server plays that seat")]
    #[non_exhaustive]
    SeatIsBot { player: i32 },

    #[error("it is the turn of player {next_player} ({symbol}), not of player {player}")]
    #[non_exhaustive]
    NotYourTurn { player: i32, next_player: i32, symbol: String },

    #[error("cell ({row}, {col}) is taken by player {owner} ({symbol}): choose a free cell")]
    #[non_exhaustive]
    CellOccupied { row: i32, col: i32, owner: i32, symbol: String },

    #[error("a game takes at most {most} {what}")]
    #[non_exhaustive]
    TooManyEvents { what: &'static str, most: usize },

    #[error("{field} {problem}")]
    #[non_exhaustive]
    InvalidRuling { field: &'static str, problem: String },
}
