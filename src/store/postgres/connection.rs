//! A connection to PostgreSQL, and its dialect.

use async_trait::async_trait;
use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, PgConnection};

use super::{connector::PATIENCE, pool::Lease, watchdog::Watchdog, writes};
use crate::store::{
    backend::{Dialect, Link},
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
    schema: "",
};

pub(super) struct Session {
    lease: Lease,
    /// Takes the place of a timeout.
    watchdog: Option<Watchdog>,
}

impl Session {
    pub fn new(lease: Lease) -> Self {
        Self { lease, watchdog: None }
    }

    /// For statements that may take as long as the database is large.
    pub async fn for_transaction(mut lease: Lease) -> Result<Self> {
        // It may be dropped in the middle of its transaction.
        lease.goes_back = false;
        let pool = lease.pool.clone();
        let watchdog = Watchdog::of(lease.link()?, &pool.connector).await?;
        Ok(Self { lease, watchdog: Some(watchdog) })
    }

    pub async fn run(&mut self, sql: String) -> Result<()> {
        self.call(|link| sqlx::raw_sql(AssertSqlSafe(sql)).execute(link).map_ok(drop).boxed()).await
    }

    async fn call<T>(
        &mut self,
        call: impl FnOnce(&mut PgConnection) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> Result<T> {
        let pool = self.lease.pool.clone();
        let call = call(self.lease.link()?);
        let answer = match &self.watchdog {
            Some(watchdog) => watchdog.guard(call.map_err(StoreError::from)).await,
            None => pool.connector.hear(PATIENCE, call).await,
        };
        // A link that failed or timed out is in an unknown state.
        self.lease.goes_back &= answer.is_ok();
        answer
    }
}

#[async_trait]
impl Link for Session {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn fetch(&mut self, sql: String, arguments: &[Value<'_>]) -> Result<Option<Vec<u8>>> {
        let mut query = sqlx::query_scalar(AssertSqlSafe(sql));
        for &argument in arguments {
            query = match argument {
                Value::Number(number) => query.bind(number),
                Value::Text(text) => query.bind(text.map(str::to_owned)),
            };
        }
        self.call(|link| query.fetch_one(link).boxed()).await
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

    async fn file_problems(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
