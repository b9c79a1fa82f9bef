//! Sends changes in the form that SQLite takes fastest: many rows of `VALUES` in a statement.

use std::{borrow::Borrow, fmt::Write};

use sqlx::{Arguments, AssertSqlSafe, SqliteConnection, sqlite::SqliteArguments};

use super::connection::DIALECT;
use crate::store::{
    backend::Dialect,
    changes::{Changes, SMALL_COMMIT_ROWS, StatementWriter},
    columns::{Column, Columns, Value},
    error::Result,
};

/// The most rows in one statement.
const STATEMENT_ROWS: usize = 1024;
/// What goes to SQLite's thread at once. sqlx runs its statements in order, and stops at a failure.
#[derive(Default)]
struct Trip {
    sql: String,
    values: SqliteArguments,
}

struct Trips {
    all: Vec<Trip>,
    /// All statements go in one, since a small commit spends most of its time between trips.
    is_joined: bool,
}

/// Inside the caller's transaction.
pub(super) async fn write(connection: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    Trips::of(changes).run(connection).await
}

/// As a transaction of its own, in as few trips as it can.
pub(super) async fn commit(connection: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    let mut trips = Trips::of(changes);
    // A lone statement is its own transaction.
    let is_lone = changes.len() == changes.events.len() && changes.len() <= STATEMENT_ROWS;
    if !is_lone {
        trips.enclose("BEGIN IMMEDIATE;", "COMMIT");
    }
    trips.run(connection).await
}

pub(super) fn bind(values: &mut SqliteArguments, value: Value) {
    // Numbers and text always encode.
    let _ = match value {
        Value::Number(number) => values.add(number),
        Value::Text(text) => values.add(text),
    };
}

impl Trips {
    fn of(changes: &Changes) -> Self {
        let mut trips = Self { all: Vec::new(), is_joined: changes.len() <= SMALL_COMMIT_ROWS };
        changes.write_to(&mut trips);
        trips
    }

    /// Each text is prepared once, so sizes are rounded up to keep the texts few: to four sizes for
    /// each doubling, or to one where statements are joined and each mix of sizes is a text.
    fn padded(&self, rows: usize) -> usize {
        let power = rows.next_power_of_two();
        if self.is_joined { power } else { rows.next_multiple_of((power / 8).max(1)) }
    }

    /// Which columns to send. In a large commit, leave out those that are null throughout, as a
    /// third of a move's are.
    fn sent<R: Columns>(&self, rows: &[impl Borrow<R>]) -> Vec<bool> {
        let mut sent = vec![self.is_joined; R::COLUMNS.len()];
        for row in rows {
            for (is_sent, value) in sent.iter_mut().zip(row.borrow().values().as_ref()) {
                *is_sent |= !value.is_null();
            }
        }
        sent
    }

    fn enclose(&mut self, start: &str, end: &str) {
        if let Some(first) = self.all.first_mut() {
            first.sql.insert_str(0, start);
        }
        if let Some(last) = self.all.last_mut() {
            last.sql.push_str(end);
        }
    }

    async fn run(self, connection: &mut SqliteConnection) -> Result<()> {
        for Trip { sql, values } in self.all {
            sqlx::query_with(AssertSqlSafe(sql), values).execute(&mut *connection).await?;
        }
        Ok(())
    }
}

impl StatementWriter for Trips {
    const DIALECT: &Dialect = &DIALECT;
    /// SQLite would skip an update that leaves the row as it was.
    const SAVE_HEAD: &str = "DELETE FROM head; INSERT INTO head SELECT 1, * FROM ({rows})";

    fn add_plain(&mut self, sql: &str) {
        let mut trip = self.all.pop_if(|_| self.is_joined).unwrap_or_default();
        trip.sql.push_str(sql);
        self.all.push(trip);
    }

    fn add<R: Columns>(
        &mut self,
        _: &str,
        sql: &str,
        rows: impl ExactSizeIterator<Item: Borrow<R>>,
    ) {
        if rows.len() == 0 {
            return;
        }
        // A statement that could fail alone would first copy every page that it changes.
        let sql = sql
            .replace("INSERT", "INSERT OR ROLLBACK")
            .replace("UPDATE games", "UPDATE OR ROLLBACK games");
        for rows in Vec::from_iter(rows).chunks(STATEMENT_ROWS) {
            let padded = self.padded(rows.len());
            let sent = self.sent(rows);
            let width = sent.iter().filter(|&&is_sent| is_sent).count();
            let mut trip = self.all.pop_if(|_| self.is_joined).unwrap_or_default();
            trip.sql.push_str(&sql.replace("{rows}", &select::<R>(&sent, width, padded)));
            trip.sql.push(';');
            trip.values.reserve(padded * width, 0);
            for row in rows {
                for (&is_sent, &value) in sent.iter().zip(row.borrow().values().as_ref()) {
                    if is_sent {
                        bind(&mut trip.values, value);
                    }
                }
            }
            for _ in rows.len() * width..padded * width {
                bind(&mut trip.values, Value::Number(None));
            }
            self.all.push(trip);
        }
    }
}

/// Makes rows of `width` arguments each, and drops those that are padding.
fn select<R: Columns>(sent: &[bool], width: usize, rows: usize) -> String {
    let mut columns = String::new();
    let mut number = 0;
    for (Column { name, .. }, &is_sent) in R::COLUMNS.iter().zip(sent) {
        number += usize::from(is_sent);
        // Writing to a string cannot fail.
        let _ = match is_sent {
            true => write!(columns, "column{number} AS {name},"),
            false => write!(columns, "NULL AS {name},"),
        };
    }
    let marks = format!("({}?),", "?,".repeat(width - 1)).repeat(rows);
    let [columns, marks] = [&columns, &marks].map(|list| list.trim_end_matches(','));
    format!("SELECT {columns} FROM (VALUES {marks}) WHERE column1 IS NOT NULL")
}
