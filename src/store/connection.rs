//! What the shared SQL needs of a connection to either database.

use async_trait::async_trait;

use super::{changes::Changes, columns::Value, dialect::Dialect, error::Result};

#[async_trait]
pub(super) trait SqlConnection: Send {
    fn dialect(&self) -> &'static Dialect;

    /// Runs a query that gives one string of bytes, or null.
    async fn fetch_bytes(
        &mut self,
        sql: String,
        arguments: &[Value<'_>],
    ) -> Result<Option<Vec<u8>>>;

    async fn execute(&mut self, sql: &'static str) -> Result<()>;

    /// Writes changes inside a transaction that has already begun.
    async fn write(&mut self, changes: &Changes) -> Result<()>;
}
