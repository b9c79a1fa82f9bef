//! Runs one SQL text on either database.
//!
//! Parameters are `$1`, `$2` and so on. `{list}` stands for the list in `$1` as a subquery, which
//! the dialects spell differently.

use std::{sync::Arc, time::Duration};

use sqlx::{
    Arguments, AssertSqlSafe, FromRow, Postgres, Row as _, Sqlite,
    error::BoxDynError,
    pool::PoolConnection,
    postgres::{PgArguments, PgRow},
    sqlite::{SqliteArguments, SqliteRow},
};

use super::{
    StoreError,
    page::{POSTGRES_COLUMNS, Page, SQLITE_PACKING},
    record::Position,
    row::Row,
};

/// Longer than any timeout set in PostgreSQL, so it only ends waits on a dead link.
const POSTGRES_PATIENCE: Duration = Duration::from_secs(8);

pub(crate) struct Connection {
    backend: Backend,
    patience: Duration,
}

enum Backend {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

/// A parameter. Even a NULL has a type, which PostgreSQL needs.
#[derive(Clone)]
pub(super) enum Value {
    Int(Option<i64>),
    Text(Option<Arc<str>>),
    Ints(Vec<Option<i64>>),
    Texts(Vec<Option<String>>),
}

/// Runs the same expression on whichever database this is.
macro_rules! on_either {
    ($self:ident, $sql:expr, $values:expr, |$link:ident, $text:ident, $arguments:ident| $run:expr) => {
        match &mut $self.backend {
            Backend::Sqlite($link) => {
                let $text = $sql.replace("{list}", "(SELECT value FROM json_each($1))");
                let ($text, $arguments) = (AssertSqlSafe($text), sqlite_arguments($values)?);
                $run.await.map_err(StoreError::from)
            }
            Backend::Postgres($link) => {
                let $text = $sql.replace("IN {list}", "= ANY($1)");
                let ($text, $arguments) = (AssertSqlSafe($text), postgres_arguments($values)?);
                let result = tokio::time::timeout($self.patience, $run).await;
                settle($link, result)
            }
        }
    };
}

impl Connection {
    pub(super) fn sqlite(link: PoolConnection<Sqlite>) -> Self {
        Self { backend: Backend::Sqlite(link), patience: Duration::MAX }
    }

    pub(super) fn postgres(link: PoolConnection<Postgres>) -> Self {
        Self { backend: Backend::Postgres(link), patience: POSTGRES_PATIENCE }
    }

    pub(super) fn is_sqlite(&self) -> bool {
        matches!(self.backend, Backend::Sqlite(_))
    }

    /// For maintenance, whose statements take as long as the database is large.
    pub(super) fn wait_forever(&mut self) {
        self.patience = Duration::MAX;
    }

    pub(super) fn close_on_drop(&mut self) {
        match &mut self.backend {
            Backend::Sqlite(link) => link.close_on_drop(),
            Backend::Postgres(link) => link.close_on_drop(),
        }
    }

    /// Runs several statements in one round trip, and returns the last row's number, if any.
    pub(super) async fn script(&mut self, sql: &str) -> Result<Option<i64>, StoreError> {
        on_either!(self, sql, [], |link, text, _none| async {
            let rows = sqlx::raw_sql(text).fetch_all(&mut **link).await?;
            Ok::<_, sqlx::Error>(rows.last().and_then(|row| row.try_get(0).ok()))
        })
    }

    pub(super) async fn execute(
        &mut self,
        sql: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<(), StoreError> {
        on_either!(self, sql, values, |link, text, arguments| async {
            sqlx::query_with(text, arguments).execute(&mut **link).await.map(drop)
        })
    }

    pub(super) async fn fetch<T>(
        &mut self,
        sql: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<Vec<T>, StoreError>
    where
        T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        on_either!(self, sql, values, |link, text, arguments| {
            sqlx::query_as_with(text, arguments).fetch_all(&mut **link)
        })
    }

    /// Runs a query that has the columns of `events`, and returns its rows by position.
    pub(super) async fn fetch_events(
        &mut self,
        query: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<Vec<Row>, StoreError> {
        self.fetch_page(query, values).await?.into_rows()
    }

    /// The same, still to be unpacked, which can then overlap with the next query.
    pub(super) async fn fetch_page(
        &mut self,
        query: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<Page, StoreError> {
        if self.is_sqlite() {
            let sql = format!("SELECT max(position), {} FROM ({query})", *SQLITE_PACKING);
            let (last, packed): (Option<i64>, _) =
                self.fetch(&sql, values).await?.pop().unwrap_or_default();
            return Ok(Page { last: last.map(Position), packed, rows: Vec::new() });
        }
        let sql = format!("SELECT {} FROM ({query}) AS e", *POSTGRES_COLUMNS);
        let rows: Vec<Row> = self.fetch(&sql, values).await?;
        Ok(Page { last: rows.iter().map(Row::position).max(), packed: None, rows })
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        i64::try_from(number).unwrap_or(i64::MAX).into()
    }
}

impl FromIterator<i64> for Value {
    fn from_iter<I: IntoIterator<Item = i64>>(numbers: I) -> Self {
        Self::Ints(numbers.into_iter().map(Some).collect())
    }
}

/// A link that failed or timed out is in an unknown state, and must not go back to the pool.
fn settle<T>(
    link: &mut PoolConnection<Postgres>,
    result: Result<Result<T, sqlx::Error>, tokio::time::error::Elapsed>,
) -> Result<T, StoreError> {
    let result = result.map_err(|_| StoreError::Timeout).and_then(|result| Ok(result?));
    if result.is_err() {
        link.close_on_drop();
    }
    result
}

fn sqlite_arguments(values: impl IntoIterator<Item = Value>) -> sqlx::Result<SqliteArguments> {
    let (mut values, mut arguments) = (values.into_iter(), SqliteArguments::default());
    arguments.reserve(values.size_hint().0, 0);
    let add = |value| -> Result<(), BoxDynError> {
        match value {
            Value::Int(number) => arguments.add(number),
            Value::Text(text) => arguments.add(text),
            Value::Ints(list) => arguments.add(serde_json::to_string(&list)?),
            Value::Texts(list) => arguments.add(serde_json::to_string(&list)?),
        }
    };
    values.try_for_each(add).map_err(sqlx::Error::Encode)?;
    Ok(arguments)
}

fn postgres_arguments(values: impl IntoIterator<Item = Value>) -> sqlx::Result<PgArguments> {
    let mut arguments = PgArguments::default();
    let add = |value| match value {
        Value::Int(number) => arguments.add(number),
        Value::Text(text) => arguments.add(text.as_deref()),
        Value::Ints(list) => arguments.add(list),
        Value::Texts(list) => arguments.add(list),
    };
    values.into_iter().try_for_each(add).map_err(sqlx::Error::Encode)?;
    Ok(arguments)
}
