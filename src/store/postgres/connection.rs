//! Runs the shared SQL on a PostgreSQL connection.

use async_trait::async_trait;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, PgConnection};

use super::{pool::PooledConnection, timeouts::QUERY_TIMEOUT, watchdog::Watchdog, writes};
use crate::store::{
    changes::Changes,
    columns::Value,
    connection::SqlConnection,
    dialect::{Dialect, POSTGRES},
    error::{Result, StoreError},
};

pub(super) struct PostgresConnection {
    pooled: PooledConnection,
    /// In a transaction, this takes the place of the timeout for each statement.
    watchdog: Option<Watchdog>,
}

impl PostgresConnection {
    pub fn new(pooled: PooledConnection) -> Self {
        Self { pooled, watchdog: None }
    }

    /// A connection for statements that may take as long as the database is large.
    pub async fn for_transaction(mut pooled: PooledConnection) -> Result<Self> {
        // The connection may be dropped in the middle of its transaction.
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
        // A connection that failed or timed out is in an unknown state.
        self.pooled.is_reusable &= answer.is_ok();
        answer
    }
}

#[async_trait]
impl SqlConnection for PostgresConnection {
    fn dialect(&self) -> &'static Dialect {
        &POSTGRES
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
