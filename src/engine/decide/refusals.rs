//! Builds the refusals that describe the game. They are `#[cold]`, to keep a legal move fast.

use crate::engine::{
    cell::Cell, event::Action, game::Game, player::PlayerId, refusal::Refusal, state::Status,
    version::Version,
};

impl Game {
    #[cold]
    pub(super) fn game_over(&self) -> Refusal {
        let ending = match (self.state().winner(), self.status()) {
            (Some(winner), _) => {
                format!("player {} ({}) won", winner.number(), self.symbol(winner))
            }
            (None, Status::Draw) => "it was a draw".to_owned(),
            (None, _) => "it was aborted".to_owned(),
        };
        Refusal::GameOver { ending: ending + &self.timeout_clause(self.version()) }
    }

    /// Refuses a stale command. `made_stale_by` is the version of the event that came before it.
    #[cold]
    pub(super) fn version_mismatch(&self, expected: Version, made_stale_by: Version) -> Refusal {
        let note = self.timeout_clause(made_stale_by);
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

    /// The end of a refusal's sentence if a timeout made this version, so that a late caller learns
    /// of the timeout. Otherwise it is empty.
    fn timeout_clause(&self, version: Version) -> String {
        match self.history.action_at(version) {
            Some(Action::TimedOut(player)) => {
                format!(", as player {} ran out of time", player.number())
            }
            _ => String::new(),
        }
    }

    fn symbol(&self, player: PlayerId) -> String {
        self.rules().player(player).map(|player| player.symbol.to_string()).unwrap_or_default()
    }
}
