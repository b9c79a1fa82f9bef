//! The statements that write, in the form that SQLite takes fastest.

use sqlx::{
    Arguments, AssertSqlSafe, Encode, Sqlite, SqliteConnection, Type, sqlite::SqliteArguments,
};

use crate::{
    log::Row,
    store::{changes::Changes, derived::GameRow, error::Result},
};

/// The most rows in one statement.
const STATEMENT_ROWS: usize = 1024;
/// Up to this many rows go to SQLite as one text. Each mix of sizes is prepared anew, so it is few.
const JOINED_ROWS: usize = 8;

const SAVE_PROGRESS: &str = "UPDATE games SET version = new.column2, last_position = new.column3,
    eliminated = new.column4, checksum = new.column5 FROM ({rows}) AS new
    WHERE game = new.column1 AND checksum IS NOT NULL";
const LOWER_DEADLINES: &str = "UPDATE games SET deadline = new.column2 FROM ({rows}) AS new
    WHERE game = new.column1 AND deadline > new.column2";
const SAVE_GAMES: &str = "INSERT INTO games {rows} ON CONFLICT (game) DO UPDATE SET
    status = excluded.status, version = excluded.version, last_position = excluded.last_position,
    eliminated = excluded.eliminated, winning_line = excluded.winning_line,
    active_time = excluded.active_time, deadline = excluded.deadline,
    bot_turn_time = excluded.bot_turn_time, has_clock = excluded.has_clock,
    checksum = excluded.checksum WHERE checksum IS NOT NULL";
const SAVE_TAGS: &str =
    "INSERT INTO game_tags {rows} ON CONFLICT (game, tag) DO UPDATE SET status = excluded.status";

/// Statements with their values. sqlx runs the parts of one text in order, and stops at a failure.
#[derive(Default)]
struct Script {
    texts: Vec<(String, SqliteArguments)>,
    is_joined: bool,
}

/// Inside the caller's transaction.
pub(super) async fn write(link: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    Script::default().with(changes).run(link).await
}

/// As a transaction of its own, in as few trips to SQLite's thread as it can.
pub(super) async fn commit(link: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    if changes.len() == changes.notices.len() && changes.len() <= STATEMENT_ROWS {
        // A lone statement is its own transaction.
        return write(link, changes).await;
    }
    let is_joined = changes.len() <= JOINED_ROWS;
    let mut script = Script { texts: Vec::new(), is_joined }.with(changes);
    if let Some((first, _)) = script.texts.first_mut() {
        first.insert_str(0, "BEGIN IMMEDIATE;");
    }
    if let Some((last, _)) = script.texts.last_mut() {
        last.push_str("COMMIT");
    }
    script.run(link).await
}

impl Script {
    fn with(mut self, changes: &Changes) -> Self {
        self.rows("INSERT INTO events {rows}", changes.notices.iter(), 18, |values, notice| {
            let row = Row::encode(&notice.record);
            values.put(row.position).put(row.game).put(row.previous).put(row.version);
            values.put(row.time).put(row.kind).put(row.player).put(row.cell_row).put(row.cell_col);
            values.put(row.status).put(row.winner).put(row.next_player).put(row.end_reason);
            values
                .put(row.deadline)
                .put(row.game_id)
                .put(row.rules)
                .put(row.checksum)
                .put(row.details);
        });
        let ranges = changes.lost_positions.iter();
        self.rows("INSERT INTO lost_positions {rows}", ranges, 2, |values, (first, last)| {
            values.put(first).put(last);
        });
        self.rows("INSERT INTO outages {rows}", changes.outages.iter(), 4, |values, row| {
            values.put(row.number).put(row.after_position).put(row.start_us).put(row.end_us);
        });
        self.rows(LOWER_DEADLINES, changes.clock_bounds().into_iter(), 2, |values, (key, time)| {
            values.put(key).put(time);
        });
        self.rows(SAVE_PROGRESS, changes.caught_up.values(), 5, |values, row| {
            values
                .put(row.game)
                .put(row.version)
                .put(row.last_position)
                .put(row.eliminated)
                .put(row.checksum);
        });
        self.rows(SAVE_GAMES, changes.games.values(), 12, |values, row: &GameRow| {
            values.put(row.game).put(&row.game_id).put(row.status).put(row.version);
            values.put(row.last_position).put(row.eliminated).put(row.winning_line);
            values
                .put(row.active_time)
                .put(row.deadline)
                .put(row.bot_turn_time)
                .put(row.has_clock)
                .put(row.checksum);
        });
        self.rows(SAVE_TAGS, changes.tags.iter(), 3, |values, ((game, tag), status)| {
            values.put(game).put(tag).put(status);
        });
        for (sql, keys) in [
            ("UPDATE games SET checksum = NULL WHERE game IN ({rows})", &changes.damaged),
            ("DELETE FROM events WHERE position IN ({rows})", &changes.removed_events),
            ("DELETE FROM game_tags WHERE game IN ({rows})", &changes.removed_games),
            ("DELETE FROM games WHERE game IN ({rows})", &changes.removed_games),
        ] {
            self.rows(sql, keys.iter(), 1, |values, key| _ = values.put(key));
        }
        if let Some(head) = changes.head {
            // SQLite skips an update that leaves the row as it was, and a probe must reach the disk.
            self.add("DELETE FROM head; INSERT INTO head VALUES (1, ?, ?, ?)")
                .put(head.position)
                .put(head.alive_time)
                .put(head.checksum);
        }
        self
    }

    /// Spells out the `{rows}` in `sql` as a `SELECT` whose columns are named `column1` and on.
    /// `bind` puts `width` values, of which the first is never NULL.
    fn rows<T>(
        &mut self,
        sql: &str,
        mut rows: impl ExactSizeIterator<Item = T>,
        width: usize,
        bind: impl Fn(&mut SqliteArguments, T),
    ) {
        while rows.len() > 0 {
            let count = rows.len().min(STATEMENT_ROWS);
            // Padding to four sizes for each doubling keeps the prepared statements few.
            let padded = count.next_multiple_of((count.next_power_of_two() / 8).max(1));
            let marks = format!("({}?),", "?,".repeat(width - 1)).repeat(padded);
            let marks = marks.trim_end_matches(',');
            let select = format!("SELECT * FROM (VALUES {marks}) WHERE column1 IS NOT NULL");
            let values = self.add(&sql.replace("{rows}", &select));
            values.reserve(padded * width, 0);
            rows.by_ref().take(count).for_each(|row| bind(values, row));
            (count * width..padded * width).for_each(|_| _ = values.put(None::<i64>));
        }
    }

    fn add(&mut self, sql: &str) -> &mut SqliteArguments {
        if !self.is_joined || self.texts.is_empty() {
            self.texts.push(Default::default());
        }
        let last = self.texts.len() - 1;
        let (text, values) = &mut self.texts[last];
        text.extend([sql, ";"]);
        values
    }

    async fn run(self, link: &mut SqliteConnection) -> Result<()> {
        for (sql, values) in self.texts {
            sqlx::query_with(AssertSqlSafe(sql), values).execute(&mut *link).await?;
        }
        Ok(())
    }
}

trait Put {
    fn put<'q>(&mut self, value: impl Encode<'q, Sqlite> + Type<Sqlite>) -> &mut Self;
}

impl Put for SqliteArguments {
    fn put<'q>(&mut self, value: impl Encode<'q, Sqlite> + Type<Sqlite>) -> &mut Self {
        // Numbers and text always encode.
        let _ = self.add(value);
        self
    }
}
