//! The SQL that writes a transaction's changes. For an ordinary move it is one `INSERT`.

use std::borrow::Borrow;

use super::{
    changes::Changes,
    columns::Columns,
    dialect::Dialect,
    rows::{GameKeyAndId, GameRow, HeadRow, KeyRow, LostPositionsRow, ProgressRow, TagRow},
};
use crate::log::{EventRow, OutageRow};

/// Fails whenever appending an event would, and leaves nothing behind. No event has the position 0.
const PROBE_LOG: &str = "SAVEPOINT probe;
    INSERT INTO events (position, game, version, time, kind, checksum) VALUES (0, 0, 0, 0, 0, 0);
    ROLLBACK TO probe; RELEASE probe;";

/// A statement that takes any number of rows.
pub(super) struct Statement {
    pub name: &'static str,
    sql: String,
}

/// Every statement that writes, in one database's dialect.
pub(super) struct Statements {
    add_events: Statement,
    add_lost_positions: Statement,
    add_outages: Statement,
    update_progress: Statement,
    update_games: Statement,
    delete_games_by_key: Statement,
    delete_games_by_id: Statement,
    add_games: Statement,
    save_tags: Statement,
    mark_damaged: Statement,
    remove_events: Statement,
    remove_tags: Statement,
    remove_games: Statement,
    save_head: Statement,
}

/// Collects statements and their rows, in the form in which one database takes them fastest.
pub(super) trait StatementWriter<'a> {
    /// Adds statements that take no arguments. Each ends in a semicolon.
    fn add_plain(&mut self, sql: &str);

    /// Adds a statement, unless it has no rows. A row's first column is never null.
    fn add<R: Columns>(
        &mut self,
        statement: &'a Statement,
        rows: impl ExactSizeIterator<Item: Borrow<R>> + Send + 'a,
    );
}

impl Statement {
    /// The SQL, with `select` as the query that gives its rows.
    pub fn with_rows(&self, select: &str) -> String {
        self.sql.replace("{rows}", select)
    }
}

impl Statements {
    /// A row of `games` with a null checksum marks its game as damaged, and no update touches it.
    pub fn new(dialect: &Dialect) -> Self {
        let Dialect { insert, update, in_query, .. } = dialect;
        let statement = |name, sql| Statement { name, sql };
        let from_rows =
            "FROM ({rows}) AS new WHERE games.game = new.game AND games.checksum IS NOT NULL";
        let in_rows = in_query("{rows}");
        let delete_games_by = |column| {
            let in_rows = in_query(&format!("SELECT {column} FROM ({{rows}}) AS named"));
            format!("DELETE FROM games WHERE {column} {in_rows}")
        };
        // The key and the id never change, and setting them would rewrite an index.
        let changing_columns = GameRow::COLUMNS[2..].iter();
        let assignments = changing_columns.map(|column| format!("{0} = new.{0}", column.name));
        let assignments = Vec::from_iter(assignments).join(", ");
        Self {
            add_events: statement("add_events", format!("{insert} INTO events {{rows}}")),
            add_lost_positions: statement("add_lost_positions", format!("{insert} INTO lost_positions {{rows}}")),
            add_outages: statement("add_outages", format!("{insert} INTO outages {{rows}}")),
            // A move brings the stored deadline nearer only if the system clock went back.
            update_progress: statement("update_progress", format!(
                    "{update} games SET version = new.version, last_position = new.last_position,
                        eliminated = new.eliminated, checksum = new.checksum, deadline = CASE
                        WHEN new.deadline < games.deadline THEN new.deadline ELSE games.deadline END
                    {from_rows}"
            )),
            update_games: statement("update_games", format!("{update} games SET {assignments} {from_rows}")),
            delete_games_by_key: statement("delete_games_by_key", delete_games_by("game")),
            delete_games_by_id: statement("delete_games_by_id", delete_games_by("game_id")),
            add_games: statement("add_games", format!("{insert} INTO games {{rows}} ON CONFLICT DO NOTHING")),
            save_tags: statement("save_tags", format!(
                    "{insert} INTO game_tags {{rows}} ON CONFLICT (game, tag)
                    DO UPDATE SET status = excluded.status WHERE game_tags.status <> excluded.status"
            )),
            // With its times cleared, no sweep and no bot comes back to the game.
            mark_damaged: statement("mark_damaged", format!(
                    "{update} games SET checksum = NULL, deadline = NULL, bot_turn_time = NULL,
                        has_clock = 0 WHERE game {in_rows}"
            )),
            remove_events: statement("remove_events", format!("DELETE FROM events WHERE position {in_rows}")),
            remove_tags: statement("remove_tags", format!("DELETE FROM game_tags WHERE game {in_rows}")),
            remove_games: statement("remove_games", format!("DELETE FROM games WHERE game {in_rows}")),
            save_head: statement("save_head", dialect.save_head.into()),
        }
    }

    /// Gives `writer` each statement with its rows, in the order in which they must run.
    pub fn write<'a>(&'a self, changes: &'a Changes, writer: &mut impl StatementWriter<'a>) {
        if changes.must_probe_log {
            writer.add_plain(PROBE_LOG);
        }
        let events = changes.events.iter().map(|event| EventRow::encode(&event.record));
        writer.add::<EventRow>(&self.add_events, events);
        let lost_positions = changes.lost_positions.iter().map(LostPositionsRow::new);
        writer.add::<LostPositionsRow>(&self.add_lost_positions, lost_positions);
        writer.add::<OutageRow>(&self.add_outages, changes.outages.iter());

        writer.add::<ProgressRow>(&self.update_progress, changes.progress.values());
        writer.add::<GameRow>(&self.update_games, changes.updated_games.values());
        writer.add::<GameKeyAndId>(&self.delete_games_by_key, changes.replaced_games.iter());
        writer.add::<GameKeyAndId>(&self.delete_games_by_id, changes.replaced_games.iter());
        writer.add::<GameRow>(&self.add_games, changes.new_games.values());
        let tags = changes.tags.iter();
        let tags =
            tags.map(|((game, tag), &status)| TagRow { game: *game, tag: tag.clone(), status });
        writer.add::<TagRow>(&self.save_tags, tags);

        for (statement, keys) in [
            (&self.mark_damaged, &changes.damaged),
            (&self.remove_events, &changes.removed_events),
            (&self.remove_tags, &changes.removed_games),
            (&self.remove_games, &changes.removed_games),
        ] {
            writer.add::<KeyRow>(statement, keys.iter().map(|&key| KeyRow { key }));
        }
        writer.add::<HeadRow>(&self.save_head, changes.head.iter());
    }
}
