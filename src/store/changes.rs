//! The rows that one transaction writes.

use std::collections::BTreeMap;

use super::rows::{GameKeyAndId, GameRow, HeadRow, ProgressRow, tags_of};
use crate::{
    engine::TimeContext,
    log::{LoggedEvent, LoggedGame, OutageRow, StoredEnum},
};

/// Up to this many rows, a commit's time goes mostly to its round trips and its sync.
pub(crate) const SMALL_COMMIT_ROWS: usize = 512;

/// What one transaction writes, in the order of these fields. The maps are sorted by game, so that
/// each table is walked in order.
#[derive(Default)]
pub(crate) struct Changes {
    /// The transaction has no events, but must prove that one could be appended.
    pub must_probe_log: bool,
    pub events: Vec<LoggedEvent>,
    /// The first and last position of each range that is skipped.
    pub lost_positions: Vec<(i64, i64)>,
    pub outages: Vec<OutageRow>,
    pub(super) progress: BTreeMap<i64, ProgressRow>,
    pub(super) updated_games: BTreeMap<i64, GameRow>,
    /// Any row of `games` with one of these keys or ids is deleted, to be inserted anew.
    pub(super) replaced_games: Vec<GameKeyAndId>,
    pub(super) new_games: BTreeMap<i64, GameRow>,
    /// The game's status, for each game and tag.
    pub(super) tags: BTreeMap<(i64, String), i64>,
    /// The keys of the games whose rows are to be marked as damaged.
    pub damaged: Vec<i64>,
    /// The positions of the events to delete.
    pub removed_events: Vec<i64>,
    /// The keys of the games whose derived rows are to be deleted.
    pub removed_games: Vec<i64>,
    pub head: Option<HeadRow>,
}

/// How much of a game's derived rows is saved. Each scope includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SaveScope {
    /// Only how far a game in progress has come. This leaves the indexes for lists alone.
    Progress,
    /// The game's whole row, and its tags.
    Whole,
    /// The same, for a game that has no row yet.
    New,
    /// The same, in place of any row that has the game's key or its id.
    Repair,
}

impl Changes {
    /// The number of rows to write.
    pub fn len(&self) -> usize {
        let log = self.events.len() + self.lost_positions.len() + self.outages.len();
        let games = self.progress.len() + self.updated_games.len() + self.new_games.len();
        let removed = self.damaged.len() + self.removed_events.len() + self.removed_games.len();
        log + games + self.tags.len() + removed + usize::from(self.head.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a game's derived rows. Call it once for each game, after its last change.
    pub fn save(&mut self, logged_game: &LoggedGame, time_context: TimeContext, scope: SaveScope) {
        let row = GameRow::new(logged_game, time_context);
        if scope == SaveScope::Progress {
            self.progress.insert(row.game, ProgressRow::of(&row));
            return;
        }
        for tag in tags_of(logged_game.game().rules()) {
            self.tags.insert((row.game, tag), logged_game.game().status().code());
        }
        if scope == SaveScope::Repair {
            self.replaced_games.push(GameKeyAndId { game: row.game, game_id: row.game_id.clone() });
        }
        if scope == SaveScope::Whole {
            self.updated_games.insert(row.game, row);
        } else {
            self.new_games.insert(row.game, row);
        }
    }
}
