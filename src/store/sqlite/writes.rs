//! Writes changes to SQLite, with many rows of `VALUES` in each statement.

use std::{borrow::Borrow, collections::VecDeque, fmt::Write, iter, mem, sync::LazyLock};

use sqlx::{Arguments, AssertSqlSafe, SqliteConnection, sqlite::SqliteArguments};

use crate::store::{
    changes::Changes,
    columns::{Column, Columns, Value},
    dialect::SQLITE,
    error::Result,
    statements::{Statement, StatementWriter, Statements},
};

/// A longer statement is slow to prepare, and outgrows the CPU's cache.
const MAX_STATEMENT_ROWS: usize = 256;
/// A statement of up to this many rows binds every column, and is padded to a power of two.
const SMALL_STATEMENT_ROWS: usize = 32;
/// Room for the query that gives one event.
const TYPICAL_SELECT_BYTES: usize = 512;

static STATEMENTS: LazyLock<Statements> = LazyLock::new(|| Statements::new(&SQLITE));

/// The queries that write some changes, in order.
///
/// Each query is a trip to SQLite's thread and back, so small statements share one. A large
/// statement does not, since each combination of statements is prepared and cached anew.
#[derive(Default)]
struct Queries<'a> {
    /// A large statement is bound only when its turn nears, while SQLite runs the one before it.
    finished: VecDeque<Box<dyn Iterator<Item = BoundQuery> + Send + 'a>>,
    /// The last query, which takes further statements.
    current: BoundQuery,
}

#[derive(Default)]
struct BoundQuery {
    /// Statements, each with its semicolon.
    sql: String,
    arguments: SqliteArguments,
}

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

/// Writes changes as a transaction of their own. An error can leave that open, so the connection
/// must then be closed.
pub(super) async fn commit(connection: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    let is_one_insert =
        changes.len() == changes.events.len() && changes.len() <= MAX_STATEMENT_ROWS;
    if is_one_insert {
        // A single statement is a transaction by itself.
        return write(connection, changes).await;
    }
    let mut queries = Queries::default();
    queries.add_plain("BEGIN IMMEDIATE;");
    STATEMENTS.write(changes, &mut queries);
    queries.add_plain("COMMIT;");
    queries.run(connection).await
}

/// Writes changes inside the caller's transaction.
pub(super) async fn write(connection: &mut SqliteConnection, changes: &Changes) -> Result<()> {
    let mut queries = Queries::default();
    STATEMENTS.write(changes, &mut queries);
    queries.run(connection).await
}

pub(super) fn bind(arguments: &mut SqliteArguments, value: Value) {
    // Numbers and text always encode.
    let _ = match value {
        Value::Number(number) => arguments.add(number),
        Value::Text(text) => arguments.add(text),
    };
}

impl Queries<'_> {
    async fn run(mut self, connection: &mut SqliteConnection) -> Result<()> {
        self.finish_query();
        let mut next = self.take_next();
        while let Some(BoundQuery { sql, arguments }) = next {
            let running = sqlx::query_with(AssertSqlSafe(sql), arguments).execute(&mut *connection);
            let result;
            (result, next) = tokio::join!(biased; running, async { self.take_next() });
            result?;
        }
        Ok(())
    }

    fn take_next(&mut self) -> Option<BoundQuery> {
        loop {
            match self.finished.front_mut()?.next() {
                Some(query) => return Some(query),
                None => self.finished.pop_front(),
            };
        }
    }

    fn finish_query(&mut self) {
        if !self.current.sql.is_empty() {
            self.finished.push_back(Box::new(iter::once(mem::take(&mut self.current))));
        }
    }
}

impl<'a> StatementWriter<'a> for Queries<'a> {
    fn add_plain(&mut self, sql: &str) {
        self.current.sql += sql;
    }

    fn add<R: Columns>(
        &mut self,
        statement: &'a Statement,
        mut rows: impl ExactSizeIterator<Item: Borrow<R>> + Send + 'a,
    ) {
        if rows.len() <= SMALL_STATEMENT_ROWS {
            return self.current.add_statement(statement, rows);
        }
        // What has no arguments, such as `BEGIN`, hardly varies, and may stay in front.
        if self.current.arguments.len() > 0 {
            self.finish_query();
        }
        let mut front = mem::take(&mut self.current);
        self.finished.push_back(Box::new(iter::from_fn(move || {
            let mut query = mem::take(&mut front);
            query.add_statement(statement, rows.by_ref().take(MAX_STATEMENT_ROWS));
            (!query.sql.is_empty()).then_some(query)
        })));
    }
}

impl BoundQuery {
    /// Adds a statement, unless it has no rows.
    fn add_statement<R: Columns>(
        &mut self,
        statement: &Statement,
        rows: impl Iterator<Item: Borrow<R>>,
    ) {
        let rows = Vec::from_iter(rows);
        if rows.is_empty() {
            return;
        }
        let shape = ValuesShape::of(&rows);
        self.sql += &statement.with_rows(&shape.select::<R>());
        self.sql += ";";
        shape.bind(&rows, &mut self.arguments);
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
        let mut sql = String::with_capacity(TYPICAL_SELECT_BYTES);
        sql += "SELECT ";
        let mut number = 0;
        for (Column { name, .. }, &is_bound) in R::COLUMNS.iter().zip(&self.is_bound) {
            number += usize::from(is_bound);
            // Writing to a string cannot fail.
            let _ = match is_bound {
                true => write!(sql, "column{number} AS {name},"),
                false => write!(sql, "NULL AS {name},"),
            };
        }
        sql.pop();
        sql += " FROM (VALUES ";
        let other_arguments = ",?".repeat(self.bound_columns() - 1);
        for _ in 0..self.row_count {
            sql.extend(["(?", &other_arguments, "),"]);
        }
        sql.pop();
        sql + ") WHERE column1 IS NOT NULL"
    }

    fn bind<R: Columns>(&self, rows: &[impl Borrow<R>], arguments: &mut SqliteArguments) {
        arguments.reserve(self.row_count * self.bound_columns(), 0);
        for row in rows {
            for (&is_bound, &value) in self.is_bound.iter().zip(row.borrow().values().as_ref()) {
                if is_bound {
                    bind(arguments, value);
                }
            }
        }
        for _ in 0..(self.row_count - rows.len()) * self.bound_columns() {
            bind(arguments, Value::Number(None));
        }
    }
}
