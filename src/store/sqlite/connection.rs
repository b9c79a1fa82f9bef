//! Runs the shared SQL on a SQLite connection.

use std::ops::DerefMut;

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, SqliteConnection, sqlite::SqliteArguments};

use super::writes;
use crate::store::{
    changes::Changes,
    columns::Value,
    connection::SqlConnection,
    dialect::{Dialect, SQLITE},
    error::Result,
};

/// A connection that goes back to its owner when this is dropped.
pub(super) struct BorrowedConnection<C>(pub C);

#[async_trait]
impl<C: DerefMut<Target = SqliteConnection> + Send> SqlConnection for BorrowedConnection<C> {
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
        Ok(sqlx::query_scalar_with(AssertSqlSafe(sql), bound).fetch_one(&mut *self.0).await?)
    }

    async fn execute(&mut self, sql: &'static str) -> Result<()> {
        sqlx::raw_sql(sql).execute(&mut *self.0).await?;
        Ok(())
    }

    async fn write(&mut self, changes: &Changes) -> Result<()> {
        writes::write(&mut self.0, changes).await
    }
}
