//! The queries, whose SQL is the same for both databases. Each uses an index.
//!
//! A query returns all its rows as one value, a run of JSON arrays in no order. sqlx hands rows
//! over from SQLite one at a time, and `verify` then ran at 0.3 to 0.5 times the rate.

mod events;
mod lists;
mod load;
mod outages;
mod repair;
mod replay;
mod scan;

pub(crate) use lists::{DueTime, IndexFilter};
pub(crate) use outages::MIN_OUTAGES_TO_EXPIRE;
pub(crate) use replay::{GameLookup, LoadedGame};
pub(crate) use scan::{LogScan, PAGE_ROWS, ProgressCallback};
use serde::{Serialize, de::DeserializeOwned};
#[cfg(test)]
pub(super) use {events::overruled_games, load::id_lookup_tables};

use super::{
    columns::{Columns, Value},
    connection::SqlConnection,
    dialect::Dialect,
    error::{Result, StoreError},
};
use crate::log::EventRow;

/// A connection for queries. In the methods here, `from` is what follows `FROM` in the query.
pub(crate) struct Reader {
    pub(super) connection: Box<dyn SqlConnection>,
}

/// A query's rows before they are parsed, which can wait until the database is busy with the next.
struct JsonRows(Vec<u8>);

impl Reader {
    /// Selects some columns. `T` takes them in order, as a tuple or an array does.
    pub(super) async fn select<T: DeserializeOwned>(
        &mut self,
        columns: &str,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<Vec<T>> {
        self.fetch_json(&self.json_array(columns), from, arguments).await?.parse()
    }

    /// Selects all columns of `R`.
    pub(super) async fn select_rows<R: Columns + DeserializeOwned>(
        &mut self,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<Vec<R>> {
        self.select(&R::names(), from, arguments).await
    }

    /// Selects rows of `events`, in order of position.
    pub(super) async fn select_events(
        &mut self,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<Vec<EventRow>> {
        self.fetch_events(from, arguments).await?.parse_events()
    }

    pub(super) async fn count(&mut self, from: &str) -> Result<u64> {
        let counted = format!("(SELECT count(*) AS total FROM {from}) AS counted");
        let [total] = self.select("total", &counted, &[]).await?.pop().unwrap_or_default();
        Ok(total)
    }

    /// The SQL after a column that must be one of the numbers in `$1`, which is a [`json_list`].
    pub(super) fn in_list(&self) -> String {
        let Dialect { in_query, json_items, .. } = self.dialect();
        in_query(&format!("SELECT CAST(value AS BIGINT) FROM {json_items}"))
    }

    async fn fetch_events(&mut self, from: &str, arguments: &[Value<'_>]) -> Result<JsonRows> {
        self.fetch_json(&self.json_array(&EventRow::names()), from, arguments).await
    }

    /// `row_json` is the expression that makes each row's JSON.
    async fn fetch_json(
        &mut self,
        row_json: &str,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<JsonRows> {
        let sql = format!("SELECT {} FROM {from}", (self.dialect().concat_rows)(row_json));
        let bytes = self.connection.fetch_bytes(sql, arguments).await?;
        Ok(JsonRows(bytes.unwrap_or_default()))
    }

    fn json_array(&self, columns: &str) -> String {
        format!("{}({columns})", self.dialect().json_array)
    }

    fn dialect(&self) -> &'static Dialect {
        self.connection.dialect()
    }
}

impl JsonRows {
    fn parse<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        // Bytes that are not UTF-8 then fail only their own row's checksum.
        let text = String::from_utf8_lossy(&self.0);
        let rows = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>();
        rows.map_err(|error| {
            StoreError::Unusable(format!("the database returned something unreadable: {error}"))
        })
    }

    /// Parses rows of `events`, and sorts them by position.
    fn parse_events(self) -> Result<Vec<EventRow>> {
        let mut rows: Vec<EventRow> = self.parse()?;
        rows.sort_by_cached_key(|row| row.position);
        Ok(rows)
    }
}

/// Any number of items as one argument of a query.
pub(super) fn json_list(items: &[impl Serialize]) -> String {
    serde_json::to_string(items).unwrap_or_default()
}
