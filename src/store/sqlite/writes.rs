//! Sends changes in the form that SQLite takes fastest: many rows of `VALUES` in a statement.

use std::borrow::Borrow;

use sqlx::{Arguments, AssertSqlSafe, SqliteConnection, sqlite::SqliteArguments};

use super::link::DIALECT;
use crate::{
    log::{Columns, Value},
    store::{
        changes::{Changes, Script},
        contract::Dialect,
        error::Result,
    },
};

/// The most rows in one statement.
const STATEMENT_ROWS: usize = 1024;
/// Up to this many rows go to SQLite in one trip. Each mix of sizes is prepared anew, so it is few.
const JOINED_ROWS: usize = 8;

/// What goes to SQLite's thread at once. sqlx runs its statements in order, and stops at a failure.
#[derive(Default)]
struct Trip {
    sql: String,
    values: SqliteArguments,
}

struct Trips {
    all: Vec<Trip>,
    /// All statements go in one.
    is_joined: bool,
}

/// Inside the caller's transaction.
pub(super) async fn write(link: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    Trips::of(changes).run(link).await
}

/// As a transaction of its own, in as few trips as it can.
pub(super) async fn commit(link: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    let mut trips = Trips::of(changes);
    // A lone statement is its own transaction.
    let is_lone = changes.len() == changes.notices.len() && changes.len() <= STATEMENT_ROWS;
    if !is_lone {
        trips.enclose("BEGIN IMMEDIATE;", "COMMIT");
    }
    trips.run(link).await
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
        let mut trips = Self { all: Vec::new(), is_joined: changes.len() <= JOINED_ROWS };
        changes.write_to(&mut trips);
        trips
    }

    fn enclose(&mut self, start: &str, end: &str) {
        if let Some(first) = self.all.first_mut() {
            first.sql.insert_str(0, start);
        }
        if let Some(last) = self.all.last_mut() {
            last.sql.push_str(end);
        }
    }

    async fn run(self, link: &mut SqliteConnection) -> Result<()> {
        for Trip { sql, values } in self.all {
            sqlx::query_with(AssertSqlSafe(sql), values).execute(&mut *link).await?;
        }
        Ok(())
    }
}

impl Script for Trips {
    const DIALECT: &Dialect = &DIALECT;
    /// SQLite would skip an update that leaves the row as it was.
    const SAVE_HEAD: &str = "DELETE FROM head; INSERT INTO head SELECT 1, * FROM ({rows})";

    fn add<R: Columns>(
        &mut self,
        _: &str,
        sql: &str,
        mut rows: impl ExactSizeIterator<Item: Borrow<R>>,
    ) {
        while rows.len() > 0 {
            let count = rows.len().min(STATEMENT_ROWS);
            // Padding to four sizes for each doubling keeps the prepared statements few.
            let padded = count.next_multiple_of((count.next_power_of_two() / 8).max(1));
            let mut trip = self.all.pop_if(|_| self.is_joined).unwrap_or_default();
            trip.sql.push_str(&sql.replace("{rows}", &select::<R>(padded)));
            trip.sql.push(';');
            trip.values.reserve(padded * R::COLUMNS.len(), 0);
            for row in rows.by_ref().take(count) {
                row.borrow().values(|value| bind(&mut trip.values, value));
            }
            for _ in 0..(padded - count) * R::COLUMNS.len() {
                bind(&mut trip.values, Value::Number(None));
            }
            self.all.push(trip);
        }
    }
}

/// Gives this many rows of arguments, less those that are padding.
fn select<R: Columns>(rows: usize) -> String {
    let marks = format!("({}?),", "?,".repeat(R::COLUMNS.len() - 1)).repeat(rows);
    let values = marks.trim_end_matches(',');
    let first = R::COLUMNS[0].name;
    format!(
        "WITH new({}) AS (VALUES {values}) SELECT * FROM new WHERE {first} IS NOT NULL",
        R::names()
    )
}
