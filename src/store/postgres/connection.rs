//! A connection to PostgreSQL, and its dialect.

use async_trait::async_trait;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, PgConnection};

use super::{connector::QUERY_TIMEOUT, pool::PooledConnection, watchdog::Watchdog, writes};
use crate::store::{
    backend::{Dialect, SqlConnection},
    changes::Changes,
    columns::Value,
    error::{Result, StoreError},
};

pub(super) const DIALECT: Dialect = Dialect {
    array: "json_build_array",
    concat: |row| format!("textsend(string_agg(CAST({row} AS TEXT), ''))"),
    // A join could be planned the other way round while a table is small, and that plan kept.
    among: |query| format!("= ANY(ARRAY({query}))"),
    items: "json_array_elements_text(CAST($1 AS JSON))",
    collation: r#"COLLATE "C""#,
};

pub(super) struct PostgresConnection {
    pooled: PooledConnection,
    /// Takes the place of a timeout.
    watchdog: Option<Watchdog>,
}

impl PostgresConnection {
    pub fn new(pooled: PooledConnection) -> Self {
        Self { pooled, watchdog: None }
    }

    /// For statements that may take as long as the database is large.
    pub async fn for_transaction(mut pooled: PooledConnection) -> Result<Self> {
        // It may be dropped in the middle of its transaction.
        pooled.is_reusable = false;
        let pool = pooled.pool.clone();
        let watchdog = Watchdog::of(pooled.connection()?, &pool.connector).await?;
        Ok(Self { pooled, watchdog: Some(watchdog) })
    }

    pub async fn run(&mut self, sql: String) -> Result<()> {
        self.call(|connection| {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).map_ok(drop).boxed()
        })
        .await
    }

    async fn call<T>(
        &mut self,
        call: impl FnOnce(&mut PgConnection) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> Result<T> {
        let pool = self.pooled.pool.clone();
        let call = call(self.pooled.connection()?);
        let answer = match &self.watchdog {
            Some(watchdog) => watchdog.guard(call.map_err(StoreError::from)).await,
            None => pool.connector.await_answer(QUERY_TIMEOUT, call).await,
        };
        // A link that failed or timed out is in an unknown state.
        self.pooled.is_reusable &= answer.is_ok();
        answer
    }
}

#[async_trait]
impl SqlConnection for PostgresConnection {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn fetch_bytes(
        &mut self,
        sql: String,
        arguments: &[Value<'_>],
    ) -> Result<Option<Vec<u8>>> {
        let mut query = sqlx::query_scalar(AssertSqlSafe(sql));
        for &argument in arguments {
            query = match argument {
                Value::Number(number) => query.bind(number),
                Value::Text(text) => query.bind(text.map(str::to_owned)),
            };
        }
        self.call(|connection| query.fetch_one(connection).boxed()).await
    }

    async fn execute(&mut self, sql: &'static str) -> Result<()> {
        self.run(sql.into()).await
    }

    async fn write(&mut self, changes: &Changes) -> Result<()> {
        for sql in writes::scripts(changes, "") {
            self.run(sql).await?;
        }
        Ok(())
    }
}
