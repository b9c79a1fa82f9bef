//! A connection to SQLite, and its dialect.

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Sqlite, pool::PoolConnection, sqlite::SqliteArguments};

use super::writes;
use crate::store::{
    backend::{Dialect, SqlConnection},
    changes::Changes,
    columns::Value,
    error::Result,
};

pub(super) const DIALECT: Dialect = Dialect {
    array: "json_array",
    concat: |row| format!("CAST(group_concat({row}, '') AS BLOB)"),
    among: |query| format!("IN ({query})"),
    items: "json_each($1)",
    collation: "",
};

#[async_trait]
impl SqlConnection for PoolConnection<Sqlite> {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn fetch_bytes(
        &mut self,
        sql: String,
        arguments: &[Value<'_>],
    ) -> Result<Option<Vec<u8>>> {
        let mut bound = SqliteArguments::default();
        arguments.iter().for_each(|&value| writes::bind(&mut bound, value));
        Ok(sqlx::query_scalar_with(AssertSqlSafe(sql), bound).fetch_one(&mut **self).await?)
    }

    async fn execute(&mut self, sql: &'static str) -> Result<()> {
        sqlx::raw_sql(sql).execute(&mut **self).await?;
        Ok(())
    }

    async fn write(&mut self, changes: &Changes) -> Result<()> {
        writes::write(self, changes).await
    }
}
