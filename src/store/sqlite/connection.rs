//! Runs the shared SQL on a SQLite connection.

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Sqlite, pool::PoolConnection, sqlite::SqliteArguments};

use super::writes;
use crate::store::{
    changes::Changes,
    columns::Value,
    connection::SqlConnection,
    dialect::{Dialect, SQLITE},
    error::Result,
};

#[async_trait]
impl SqlConnection for PoolConnection<Sqlite> {
    fn dialect(&self) -> &'static Dialect {
        &SQLITE
    }

    async fn fetch_bytes(
        &mut self,
        sql: String,
        arguments: &[Value<'_>],
    ) -> Result<Option<Vec<u8>>> {
        let mut bound = SqliteArguments::default();
        for &argument in arguments {
            writes::bind(&mut bound, argument);
        }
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
