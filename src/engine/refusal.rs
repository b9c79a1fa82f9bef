//! Why the rules turn a command down.

use super::{
    board::Cell,
    event::{Action, Status, Version},
    game::Game,
    player::PlayerId,
};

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

// The wording is kept out of the way of the moves that are accepted.
impl Game {
    #[cold]
    pub(super) fn game_over(&self) -> Refusal {
        let ending = match (self.state().winner, self.status()) {
            (Some(winner), _) => {
                format!("player {} ({}) won", winner.number(), self.symbol(winner))
            }
            (None, Status::Draw) => "it was a draw".to_owned(),
            (None, _) => "it was aborted".to_owned(),
        };
        Refusal::GameOver { ending: ending + &self.timeout_clause(self.version()) }
    }

    /// The version that `came_first` is the one that made the command stale.
    #[cold]
    pub(super) fn version_mismatch(&self, expected: Version, came_first: Version) -> Refusal {
        let note = self.timeout_clause(came_first);
        Refusal::VersionMismatch { expected: expected.0, actual: self.version().0, note }
    }

    #[cold]
    pub(super) fn player_eliminated(&self, player: PlayerId) -> Refusal {
        let has_resigned =
            self.history.count_non_moves(|action| action == Action::Resigned(player)) > 0;
        let cause = if has_resigned { "resigned" } else { "ran out of time" };
        Refusal::PlayerEliminated { player: player.number(), cause }
    }

    #[cold]
    pub(super) fn not_your_turn(&self, player: PlayerId, on_turn: PlayerId) -> Refusal {
        let symbol = self.symbol(on_turn);
        Refusal::NotYourTurn { player: player.number(), next_player: on_turn.number(), symbol }
    }

    #[cold]
    pub(super) fn cell_occupied(&self, cell: Cell) -> Refusal {
        let owner = self.owner(cell);
        Refusal::CellOccupied {
            row: cell.row.into(),
            col: cell.col.into(),
            owner: owner.map_or(0, PlayerId::number),
            symbol: owner.map(|owner| self.symbol(owner)).unwrap_or_default(),
        }
    }

    /// The rest of a sentence if a timeout made this version, so that a late caller learns of it.
    fn timeout_clause(&self, version: Version) -> String {
        match self.history.action_at(version) {
            Some(Action::TimedOut(player)) => {
                format!(", as player {} ran out of time", player.number())
            }
            _ => String::new(),
        }
    }

    fn symbol(&self, player: PlayerId) -> String {
        self.rules().player(player).map(|seat| seat.symbol.to_string()).unwrap_or_default()
    }
}
