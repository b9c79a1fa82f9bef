//! What one transaction writes, and the statements that write it.

use std::{borrow::Borrow, collections::BTreeMap, sync::LazyLock};

use super::{
    backend::Dialect,
    columns::Columns,
    rows::{
        GameKeyAndId, GameRow, HeadRow, KeyRow, LostPositionsRow, ProgressRow, TagRow, tags_of,
    },
};
use crate::{
    engine::TimeContext,
    log::{EventRow, LoggedEvent, LoggedGame, OutageRow, StoredEnum},
};

/// Up to this many rows, a commit's time goes mostly to its round trips and its sync.
pub(crate) const SMALL_COMMIT_ROWS: usize = 512;

/// A row that marks its game as damaged stays as it is, here and in the two updates.
const ADD_GAMES: &str = "INSERT INTO games {rows} ON CONFLICT DO NOTHING";
static SAVE_GAMES: LazyLock<String> = LazyLock::new(|| {
    // The key and the id never change, and to set them would rewrite an index.
    let changing = GameRow::COLUMNS[2..].iter().map(|it| format!("{0} = new.{0}", it.name));
    let changing = Vec::from_iter(changing).join(", ");
    format!(
        "UPDATE games SET {changing}
        FROM ({{rows}}) AS new WHERE games.game = new.game AND games.checksum IS NOT NULL"
    )
});
/// The deadline comes down only if the system clock went back.
const SAVE_PROGRESS: &str = "UPDATE games SET version = new.version,
    last_position = new.last_position, eliminated = new.eliminated, checksum = new.checksum,
    deadline = CASE WHEN new.deadline < games.deadline THEN new.deadline ELSE games.deadline END
    FROM ({rows}) AS new WHERE games.game = new.game AND games.checksum IS NOT NULL";
/// With its times gone, no sweep and no bot comes back to the game.
const MARK_DAMAGED: &str = "UPDATE games
    SET checksum = NULL, deadline = NULL, bot_turn_time = NULL, has_clock = 0 WHERE game";
const SAVE_TAGS: &str = "INSERT INTO game_tags {rows} ON CONFLICT (game, tag)
    DO UPDATE SET status = excluded.status WHERE game_tags.status <> excluded.status";
/// Fails as an event would, and leaves nothing behind. No event has the position 0.
const PROBE_LOG: &str = "SAVEPOINT probe;
    INSERT INTO events (position, game, version, time, kind, checksum) VALUES (0, 0, 0, 0, 0, 0);
    ROLLBACK TO probe; RELEASE probe;";

/// Written in the order of these fields.
#[derive(Default)]
pub(crate) struct Changes {
    /// It has no events, but must prove that one could be added.
    pub must_probe_log: bool,
    pub events: Vec<LoggedEvent>,
    /// The first and last of each range.
    pub lost_positions: Vec<(i64, i64)>,
    pub outages: Vec<OutageRow>,
    /// By key, so that each table is walked in order.
    progress: BTreeMap<i64, ProgressRow>,
    games: BTreeMap<i64, GameRow>,
    replaced_games: Vec<GameKeyAndId>,
    new_games: BTreeMap<i64, GameRow>,
    /// The status for each game and tag.
    tags: BTreeMap<(i64, String), i64>,
    /// The keys of games whose rows lose their checksum, and so stay `LOG_DAMAGED`.
    pub damaged: Vec<i64>,
    pub removed_events: Vec<i64>,
    pub removed_games: Vec<i64>,
    pub head: Option<HeadRow>,
}

/// How much of a game's derived rows is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SaveScope {
    /// How far a game in progress has come. This leaves the indexes of lists alone.
    Progress,
    /// Its whole row, and its tags.
    Whole,
    /// The same, for a game that has no row yet.
    New,
    /// The same, in place of any row that has its key or its id.
    Repair,
}

/// Collects statements in the form that one database takes fastest.
pub(super) trait StatementWriter {
    const DIALECT: &Dialect;
    /// Must reach the disk even if the row stays as it was, so that it can serve as a probe.
    const SAVE_HEAD: &str;

    /// Statements that take no arguments, each with its semicolon.
    fn add_plain(&mut self, sql: &str);

    /// `{rows}` in `sql` stands for a `SELECT` that gives the rows. No first column is ever null.
    fn add<R: Columns>(
        &mut self,
        name: &str,
        sql: &str,
        rows: impl ExactSizeIterator<Item: Borrow<R>>,
    );
}

impl Changes {
    /// The number of rows to write.
    pub fn len(&self) -> usize {
        let log = self.events.len() + self.lost_positions.len() + self.outages.len();
        let saved = self.progress.len() + self.games.len() + self.new_games.len() + self.tags.len();
        let removed = self.damaged.len() + self.removed_events.len() + self.removed_games.len();
        log + saved + removed + usize::from(self.head.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Saves what is derived from a game. Do it once for each game, after its last change.
    pub fn save(&mut self, chain: &LoggedGame, time_context: TimeContext, scope: SaveScope) {
        let row = GameRow::new(chain, time_context);
        if scope == SaveScope::Progress {
            self.progress.insert(row.game, ProgressRow::of(&row));
            return;
        }
        let status = chain.game().status().code();
        let tags = tags_of(chain.game().rules()).into_iter();
        self.tags.extend(tags.map(|tag| ((row.game, tag), status)));
        if scope == SaveScope::Repair {
            self.replaced_games.push(GameKeyAndId { game: row.game, game_id: row.game_id.clone() });
        }
        let rows = if scope >= SaveScope::New { &mut self.new_games } else { &mut self.games };
        rows.insert(row.game, row);
    }

    pub(super) fn write_to<S: StatementWriter>(&self, script: &mut S) {
        if self.must_probe_log {
            script.add_plain(PROBE_LOG);
        }
        let events = self.events.iter().map(|event| EventRow::encode(&event.record));
        script.add::<EventRow>("add_events", "INSERT INTO events {rows}", events);
        let lost = self.lost_positions.iter().map(LostPositionsRow::new);
        script.add::<LostPositionsRow>("add_lost", "INSERT INTO lost_positions {rows}", lost);
        script.add::<OutageRow>("add_outages", "INSERT INTO outages {rows}", self.outages.iter());
        script.add::<ProgressRow>("save_progress", SAVE_PROGRESS, self.progress.values());
        script.add::<GameRow>("save_games", &SAVE_GAMES, self.games.values());
        for (name, column) in [("replace_by_key", "game"), ("replace_by_id", "game_id")] {
            let named = (S::DIALECT.among)(&format!("SELECT {column} FROM ({{rows}}) AS named"));
            let sql = format!("DELETE FROM games WHERE {column} {named}");
            script.add::<GameKeyAndId>(name, &sql, self.replaced_games.iter());
        }
        script.add::<GameRow>("add_games", ADD_GAMES, self.new_games.values());
        let tags = self.tags.clone().into_iter();
        let tags = tags.map(|((game, tag), status)| TagRow { game, tag, status });
        script.add::<TagRow>("save_tags", SAVE_TAGS, tags);
        let among_rows = (S::DIALECT.among)("{rows}");
        for (name, start, keys) in [
            ("mark_damaged", MARK_DAMAGED, &self.damaged),
            ("remove_events", "DELETE FROM events WHERE position", &self.removed_events),
            ("remove_tags", "DELETE FROM game_tags WHERE game", &self.removed_games),
            ("remove_games", "DELETE FROM games WHERE game", &self.removed_games),
        ] {
            let keys = keys.iter().map(|&key| KeyRow { key });
            script.add::<KeyRow>(name, &format!("{start} {among_rows}"), keys);
        }
        script.add::<HeadRow>("save_head", S::SAVE_HEAD, self.head.iter());
    }
}
