//! What one transaction writes, and the statements that write it.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use super::{
    StoreError,
    chain::{CHAINS, Head},
    connection::{Connection, Value},
    record::{GameId, Notice, Position},
    row::{Coded, Row},
    statement::{SQLITE_ROWS, Statement},
};
use crate::engine::Game;

/// Up to this many rows go to SQLite as one text. Each mix of sizes is prepared anew, so it is few.
const JOINED_ROWS: usize = 8;

const ADD_EVENTS: &str = "INSERT INTO events {rows}";
const SAVE_GAMES: &str = "INSERT INTO games {rows} ON CONFLICT (game) DO UPDATE SET
    status = excluded.status, last_position = excluded.last_position,
    active_time = excluded.active_time, deadline = excluded.deadline,
    bot_turn_time = excluded.bot_turn_time";
const SAVE_USERS: &str = "INSERT INTO game_users {rows}
    ON CONFLICT (game, user_id) DO UPDATE SET status = excluded.status";
const SAVE_HEADS: &str =
    "UPDATE games SET last_position = head.column2 FROM ({rows}) AS head WHERE game = head.column1";
const ADD_TOMBSTONES: &str = "INSERT INTO deleted_games {rows}";

#[derive(Default)]
pub(crate) struct Changes {
    pub notices: Vec<Notice>,
    /// The position up to which `games.last_position` is now complete.
    pub checkpoint: Option<Position>,
    /// By key, so that a game is written once and the tables are walked in order.
    games: BTreeMap<Position, GameRow>,
    users: BTreeMap<(Position, Arc<str>), i64>,
    heads: Vec<[Value; 2]>,
    removals: Vec<Head>,
    tombstones: Vec<[Value; 2]>,
}

/// A row of `games`.
#[derive(Debug, PartialEq)]
pub(super) struct GameRow {
    pub game: i64,
    pub game_id: String,
    pub status: i64,
    pub last_position: i64,
    pub active_time: i64,
    pub deadline: Option<i64>,
    pub bot_turn_time: Option<i64>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.notices.is_empty() && self.is_only_events()
    }

    /// Writes the game's whole row.
    pub fn save_game(&mut self, id: &GameId, head: Head, game: &Game) {
        self.games.insert(head.key, GameRow::new(id, head, game));
    }

    /// Lists the game under each of its users, with its status.
    pub fn save_users(&mut self, key: Position, game: &Game) {
        for user in stored_users(game) {
            self.users.insert((key, user), game.status().code());
        }
    }

    /// Writes only the game's latest position, which is in no index.
    pub fn save_head(&mut self, head: Head) {
        self.heads.push([head.key.0.into(), head.last.0.into()]);
    }

    /// Removes the game's events, its row and its users.
    pub fn remove_game(&mut self, head: Head) {
        self.removals.push(head);
    }

    pub fn save_tombstone(&mut self, id: &GameId, position: Position) {
        self.tombstones.push([Value::Text(Some(id.0.clone())), position.0.into()]);
    }

    fn is_only_events(&self) -> bool {
        self.is_only_rows() && self.derived_rows() == 0
    }

    /// Whether `row_statements` writes everything.
    fn is_only_rows(&self) -> bool {
        self.removals.is_empty() && self.checkpoint.is_none()
    }

    fn derived_rows(&self) -> usize {
        self.games.len() + self.users.len() + self.heads.len() + self.tombstones.len()
    }

    fn row_statements(&self, is_sqlite: bool) -> Box<dyn Iterator<Item = Statement> + Send + '_> {
        let events = self.notices.iter().map(|notice| Row::encode(&notice.record).into_values());
        let users = self.users.iter().map(|((key, user), &status)| {
            [key.0.into(), Value::Text(Some(user.clone())), status.into()]
        });
        let (games, heads) = (self.games.values().map(GameRow::values), self.heads.iter().cloned());
        let all = Statement::over_rows(is_sqlite, ADD_EVENTS, events)
            .chain(Statement::over_rows(is_sqlite, SAVE_GAMES, games))
            .chain(Statement::over_rows(is_sqlite, SAVE_USERS, users))
            .chain(Statement::over_rows(is_sqlite, SAVE_HEADS, heads))
            .chain(Statement::over_rows(
                is_sqlite,
                ADD_TOMBSTONES,
                self.tombstones.iter().cloned(),
            ));
        Box::new(all)
    }
}

impl GameRow {
    pub fn new(id: &GameId, head: Head, game: &Game) -> Self {
        Self {
            game: head.key.0,
            game_id: id.to_string(),
            status: game.status().code(),
            last_position: head.last.0,
            active_time: game.update_time().0,
            deadline: game.standing().deadline.map(|time| time.0),
            bot_turn_time: game.bot_on_turn().map(|_| game.update_time().0),
        }
    }

    fn values(&self) -> [Value; 7] {
        [
            self.game.into(),
            Value::Text(Some(self.game_id.as_str().into())),
            self.status.into(),
            self.last_position.into(),
            self.active_time.into(),
            Value::Int(self.deadline),
            Value::Int(self.bot_turn_time),
        ]
    }
}

impl Connection {
    /// Runs inside the caller's transaction.
    pub(super) async fn write(&mut self, changes: &Changes) -> Result<(), StoreError> {
        for Statement { sql, values } in changes.row_statements(self.is_sqlite()) {
            self.execute(&sql, values).await?;
        }
        self.remove(&changes.removals).await?;
        if let Some(position) = changes.checkpoint {
            self.execute("UPDATE checkpoint SET position = $1", [position.0.into()]).await?;
        }
        Ok(())
    }

    /// Writes as a transaction of its own, in as few trips to SQLite's thread as it can.
    pub(super) async fn write_and_commit(&mut self, changes: &Changes) -> Result<(), StoreError> {
        let events = changes.notices.len();
        if changes.is_only_events() && events <= SQLITE_ROWS {
            // A lone statement is its own transaction.
            self.write(changes).await
        } else if changes.is_only_rows() && events + changes.derived_rows() <= JOINED_ROWS {
            let Statement { sql, values } = Statement::transaction(changes.row_statements(true));
            self.execute(&sql, values).await
        } else {
            self.execute("BEGIN IMMEDIATE", []).await?;
            self.write(changes).await?;
            self.execute("COMMIT", []).await
        }
    }

    async fn remove(&mut self, removals: &[Head]) -> Result<(), StoreError> {
        if removals.is_empty() {
            return Ok(());
        }
        // Rows can be damaged after their game was read, and a bad link may lead into another game.
        let sql = format!(
            "{CHAINS} SELECT game, max(position) FROM chain
            GROUP BY game HAVING min(position) = game AND count(*) = max(version)"
        );
        let lasts: Value = removals.iter().map(|head| head.last.0).collect();
        let chains = self.fetch::<(i64, i64)>(&sql, [lasts, 0_i64.into()]).await?;
        let chains: HashSet<_> = chains.into_iter().collect();
        let (whole, broken): (Vec<&Head>, Vec<_>) =
            removals.iter().partition(|head| chains.contains(&(head.key.0, head.last.0)));
        let lasts: Value = whole.iter().map(|head| head.last.0).collect();
        let sql =
            format!("DELETE FROM events WHERE position IN ({CHAINS} SELECT position FROM chain)");
        self.execute(&sql, [lasts, 0_i64.into()]).await?;
        // A broken game's stretch of the log is searched instead. A row that is linked to the
        // game's rows on both sides is one of them, whatever its `game` says.
        for head in broken {
            let sql = "WITH own AS (
                    SELECT position, previous FROM events
                    WHERE position BETWEEN $1 AND $2 AND (game = $1 OR position IN ($1, $2))
                )
                DELETE FROM events WHERE position IN (
                    SELECT position FROM own UNION ALL
                    SELECT position FROM events WHERE position IN (SELECT previous FROM own)
                        AND previous IN (SELECT position FROM own)
                )";
            self.execute(sql, [head.key.0.into(), head.last.0.into()]).await?;
        }
        let keys: Value = removals.iter().map(|head| head.key.0).collect();
        self.execute("DELETE FROM game_users WHERE game IN {list}", [keys.clone()]).await?;
        self.execute("DELETE FROM games WHERE game IN {list}", [keys]).await
    }
}

pub(super) fn stored_users(game: &Game) -> impl Iterator<Item = Arc<str>> {
    let users = game.rules().players().iter().map(|player| player.user_id.as_str());
    users.filter(|user| !user.is_empty()).map(stored_user)
}

/// PostgreSQL's text cannot hold NUL, so it is escaped, and with it the backslash.
pub(super) fn stored_user(user_id: &str) -> Arc<str> {
    user_id.replace('\\', r"\\").replace('\0', r"\0").into()
}
