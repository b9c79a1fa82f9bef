//! What the writer answers with.

use crate::{
    engine::{Cell, Game, GameState, GameSummary, Outages, Rules, Version},
    log::{GameId, Position},
};

/// The result of a move.
pub(crate) struct MoveResult {
    /// The version that the move made.
    pub version: Version,
    pub state: GameState,
    /// The first and last cell of the line, if the move won.
    pub line_ends: Option<[Cell; 2]>,
}

/// A copy of a game for a caller, with its deadline brought up to date.
pub(crate) struct Snapshot {
    pub id: GameId,
    pub game: Game,
    /// An outage has moved the deadline since the game's last event.
    pub is_deadline_extended: bool,
}

/// One game of a list.
pub(crate) struct ListedGame {
    pub(in crate::service) key: Position,
    pub id: GameId,
    pub summary: GameSummary,
    /// The whole game, if the list asked for boards.
    pub game: Option<Game>,
}

/// What memory says about a game of a list.
pub(in crate::service) enum CachedSummary {
    Cached(Box<ListedGame>),
    /// The game is not in memory, so its row is up to date.
    NotCached {
        key: Position,
        id: GameId,
    },
}

/// A copy of a game as it is now.
pub(in crate::service) struct GameCopy {
    pub game: Game,
    /// The position of the event that made the version which was asked for.
    pub position: Position,
}

/// Where in the log a page of a game's events is.
pub(in crate::service) struct PagePlan {
    pub id: GameId,
    pub rules: Rules,
    pub positions: Vec<Position>,
    pub has_more: bool,
}

pub(in crate::service) enum DeleteResult {
    Deleted,
    /// The game is damaged, so memory does not know its events. The caller must search the log for
    /// them and ask again, because the writer cannot wait that long.
    NeedsEvents {
        key: Position,
    },
}

impl Snapshot {
    pub(in crate::service) fn new(id: GameId, game: Game, outages: &Outages) -> Self {
        let deadline = game.deadline(outages);
        let is_deadline_extended = deadline != game.state().deadline();
        Self { id, game: game.with_deadline(deadline), is_deadline_extended }
    }
}
