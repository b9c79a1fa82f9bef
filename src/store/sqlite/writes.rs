//! Writes changes to SQLite, with many rows of `VALUES` in each statement.

use std::{borrow::Borrow, fmt::Write, sync::LazyLock};

use sqlx::{Arguments, AssertSqlSafe, Connection, SqliteConnection, sqlite::SqliteArguments};

use crate::store::{
    changes::Changes,
    columns::{Column, Columns, Value},
    dialect::SQLITE,
    error::Result,
    statements::{Statement, StatementWriter, Statements},
};

const MAX_STATEMENT_ROWS: usize = 1024;
/// A statement of up to this many rows binds every column, and is padded to a power of two.
const SMALL_STATEMENT_ROWS: usize = 32;

static STATEMENTS: LazyLock<Statements> = LazyLock::new(|| Statements::new(&SQLITE));

/// Queries that are ready to run, in order.
struct BoundQueries(Vec<(String, SqliteArguments)>);

/// The shape of a statement's `VALUES`.
///
/// Each shape is a different statement to prepare and cache, so the rows are padded to keep the
/// shapes few. A column that is null in every row is not bound, which spares a move a third of its
/// values. Batches ran at 0.8 to 0.9 times the rate without either of the two.
struct ValuesShape {
    /// The number of rows, with the padding.
    row_count: usize,
    /// For each column, whether it is bound.
    is_bound: Vec<bool>,
}

/// Writes changes as a transaction of their own.
pub(super) async fn commit(connection: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    let queries = BoundQueries::of(changes);
    let has_only_events = changes.len() == changes.events.len();
    // A single `INSERT` is a transaction by itself.
    if has_only_events && queries.0.len() == 1 {
        return queries.run(connection).await;
    }
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    queries.run(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

/// Writes changes inside the caller's transaction.
pub(super) async fn write(connection: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    BoundQueries::of(changes).run(connection).await
}

pub(super) fn bind(arguments: &mut SqliteArguments, value: Value) {
    // Numbers and text always encode.
    let _ = match value {
        Value::Number(number) => arguments.add(number),
        Value::Text(text) => arguments.add(text),
    };
}

impl BoundQueries {
    fn of(changes: &Changes) -> Self {
        let mut queries = Self(Vec::new());
        STATEMENTS.write(changes, &mut queries);
        queries
    }

    async fn run(self, connection: &mut SqliteConnection) -> Result<()> {
        for (sql, arguments) in self.0 {
            sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut *connection).await?;
        }
        Ok(())
    }
}

impl StatementWriter for BoundQueries {
    fn add_plain(&mut self, sql: &str) {
        self.0.push((sql.into(), SqliteArguments::default()));
    }

    fn add<R: Columns>(
        &mut self,
        statement: &Statement,
        rows: impl ExactSizeIterator<Item: Borrow<R>>,
    ) {
        for rows in Vec::from_iter(rows).chunks(MAX_STATEMENT_ROWS) {
            let shape = ValuesShape::of(rows);
            self.0.push((statement.with_rows(&shape.select::<R>()), shape.arguments(rows)));
        }
    }
}

impl ValuesShape {
    fn of<R: Columns>(rows: &[impl Borrow<R>]) -> Self {
        let power_of_two = rows.len().next_power_of_two();
        if rows.len() <= SMALL_STATEMENT_ROWS {
            return Self { row_count: power_of_two, is_bound: vec![true; R::COLUMNS.len()] };
        }
        let mut is_bound = vec![false; R::COLUMNS.len()];
        for row in rows {
            for (is_bound, value) in is_bound.iter_mut().zip(row.borrow().values().as_ref()) {
                *is_bound |= !value.is_null();
            }
        }
        // Between 32 and 64 rows, for example, this pads to 40, 48, 56 or 64.
        Self { row_count: rows.len().next_multiple_of(power_of_two / 8), is_bound }
    }

    fn bound_columns(&self) -> usize {
        self.is_bound.iter().filter(|&&is_bound| is_bound).count()
    }

    /// A query that makes rows of the arguments. SQLite names the columns of `VALUES` `column1` and
    /// so on, and only the padding has a null in the first.
    fn select<R: Columns>(&self) -> String {
        let mut columns = String::new();
        let mut number = 0;
        for (Column { name, .. }, &is_bound) in R::COLUMNS.iter().zip(&self.is_bound) {
            number += usize::from(is_bound);
            // Writing to a string cannot fail.
            let _ = match is_bound {
                true => write!(columns, "column{number} AS {name},"),
                false => write!(columns, "NULL AS {name},"),
            };
        }
        let one_row = format!("({}?),", "?,".repeat(self.bound_columns() - 1));
        let all_rows = one_row.repeat(self.row_count);
        let columns = columns.trim_end_matches(',');
        let values = all_rows.trim_end_matches(',');
        format!("SELECT {columns} FROM (VALUES {values}) WHERE column1 IS NOT NULL")
    }

    fn arguments<R: Columns>(&self, rows: &[impl Borrow<R>]) -> SqliteArguments {
        let mut arguments = SqliteArguments::default();
        arguments.reserve(self.row_count * self.bound_columns(), 0);
        for row in rows {
            for (&is_bound, &value) in self.is_bound.iter().zip(row.borrow().values().as_ref()) {
                if is_bound {
                    bind(&mut arguments, value);
                }
            }
        }
        for _ in 0..(self.row_count - rows.len()) * self.bound_columns() {
            bind(&mut arguments, Value::Number(None));
        }
        arguments
    }
}
