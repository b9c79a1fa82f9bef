//! A connection to PostgreSQL, and its dialect.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Postgres, pool::PoolConnection};

use super::{connect::within, writes};
use crate::{
    log::Value,
    store::{
        changes::Changes,
        contract::{Dialect, Link},
        error::Result,
    },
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
    pub link: PoolConnection<Postgres>,
    pub patience: Duration,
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
                Value::Text(text) => query.bind(text),
            };
        }
        let found = within(self.patience, query.fetch_one(&mut *self.link)).await;
        // A link that failed or timed out is in an unknown state, and must not go back to the pool.
        found.inspect_err(|_| self.link.close_on_drop())
    }

    async fn execute(&mut self, sql: &'static str) -> Result<()> {
        sqlx::raw_sql(sql).execute(&mut *self.link).await?;
        Ok(())
    }

    async fn write(&mut self, changes: &Changes) -> Result<()> {
        sqlx::raw_sql(AssertSqlSafe(writes::script(changes))).execute(&mut *self.link).await?;
        Ok(())
    }

    async fn file_problems(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
