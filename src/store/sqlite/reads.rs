//! The queries. sqlx hands each row across threads, so many rows travel packed as one value.

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AssertSqlSafe, Sqlite, pool::PoolConnection, query::QueryAs, sqlite::SqliteArguments};

use super::writes;
use crate::{
    engine::Time,
    log::{OutageRow, Position, Row},
    store::{
        changes::Changes,
        contract::{Named, Page, Tables},
        derived::{GameRow, HeadRow},
        error::{Result, StoreError},
        queries::{Due, DueGame, ENDS, GAME_COLUMNS, GameFilter, STRAYS, outage_row},
        schema,
    },
};

const EVENT_COLUMNS: &str = "position, game, previous, version, time, kind, player, cell_row, \
    cell_col, status, winner, next_player, end_reason, deadline, game_id, rules, checksum, details";
/// The list in `$1`.
const LIST: &str = "(SELECT value FROM json_each($1))";
/// With a LIMIT on the rows themselves, SQLite would copy each one before it packs it.
const PAGE: &str = "SELECT * FROM events WHERE position > $1 AND position <= coalesce(
    (SELECT position FROM events WHERE position > $1 ORDER BY position LIMIT 1 OFFSET $2 - 1),
    (SELECT max(position) FROM events))";

/// The last position or key, and the rows as JSON arrays.
type Packed = (Option<i64>, Option<Vec<u8>>);
type Query<T> = QueryAs<'static, Sqlite, T, SqliteArguments>;

pub(super) struct Session {
    pub link: PoolConnection<Sqlite>,
    pub format: i64,
}

impl Session {
    fn sql(&self, text: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(schema::disguise(self.format, "main.") + text)
    }

    fn events(&self, query: &str) -> Query<Packed> {
        let packed = packing(EVENT_COLUMNS);
        sqlx::query_as(self.sql(&format!("SELECT max(position), {packed} FROM ({query})")))
    }

    fn games(&self, query: &str) -> Query<Packed> {
        sqlx::query_as(
            self.sql(&format!("SELECT NULL, {} FROM ({query}) AS g", packing(GAME_COLUMNS))),
        )
    }

    async fn fetch<T: DeserializeOwned>(&mut self, query: Query<Packed>) -> Result<Vec<T>> {
        unpack(query.fetch_one(&mut *self.link).await?.1)
    }

    async fn run(&mut self, sql: &'static str) -> Result<()> {
        Ok(sqlx::raw_sql(sql).execute(&mut *self.link).await.map(drop)?)
    }
}

#[async_trait]
impl Tables for Session {
    fn format(&self) -> i64 {
        self.format
    }

    async fn ends(&mut self) -> Result<(Option<HeadRow>, Position)> {
        let (position, alive_time, checksum, event, lost): (Option<i64>, _, _, Option<i64>, _) =
            sqlx::query_as(self.sql(ENDS)).fetch_one(&mut *self.link).await?;
        let head = position.map(|position| HeadRow { position, alive_time, checksum });
        Ok((head, Position(event.max(lost).unwrap_or(0))))
    }

    async fn lost_positions(&mut self) -> Result<Vec<(i64, i64)>> {
        let query = sqlx::query_as("SELECT * FROM lost_positions ORDER BY 1");
        Ok(query.fetch_all(&mut *self.link).await?)
    }

    async fn outages(&mut self) -> Result<Vec<OutageRow>> {
        let query = sqlx::query_as(self.sql("SELECT * FROM outages ORDER BY number"));
        Ok(query.fetch_all(&mut *self.link).await?.into_iter().map(outage_row).collect())
    }

    async fn page_after(&mut self, after: Position, limit: usize) -> Result<Page> {
        let query = self.events(PAGE).bind(after.0).bind(limit as i64);
        let (last, packed) = query.fetch_one(&mut *self.link).await?;
        Ok(Page { last: last.map(Position), rows: Box::new(|| unpack(packed).map(sorted)) })
    }

    async fn page_with_creations(&mut self, after: Position, limit: usize) -> Result<Vec<Row>> {
        let creations = format!("SELECT game FROM ({PAGE}) WHERE game <= $1");
        let sql = format!("SELECT * FROM events WHERE position IN ({creations}) UNION ALL {PAGE}");
        self.fetch(self.events(&sql).bind(after.0).bind(limit as i64)).await.map(sorted)
    }

    async fn rows_at(&mut self, positions: &[i64]) -> Result<Vec<Row>> {
        let query = self.events(&format!("SELECT * FROM events WHERE position IN {LIST}"));
        self.fetch(query.bind(list(positions))).await.map(sorted)
    }

    async fn chains(&mut self, lasts: &[i64]) -> Result<Vec<Row>> {
        let query = self.events(&format!(
            "WITH RECURSIVE chain(link) AS (SELECT * FROM {LIST} UNION ALL
                SELECT previous FROM chain JOIN events ON position = link WHERE previous < position)
            SELECT events.* FROM chain CROSS JOIN events ON position = link"
        ));
        self.fetch(query.bind(list(lasts))).await.map(sorted)
    }

    async fn strays(&mut self, key: Position) -> Result<Vec<Row>> {
        self.fetch(self.events(STRAYS).bind(key.0)).await.map(sorted)
    }

    async fn look_up(&mut self, ids: &[&str]) -> Result<Vec<Named>> {
        let query = sqlx::query_as(self.sql(&look_up_sql())).bind(list(ids));
        let named =
            |(id, at, kind, row): (_, Option<i64>, _, _)| Named { id, event: at.zip(kind), row };
        Ok(self.fetch(query).await?.into_iter().map(named).collect())
    }

    async fn games_at(&mut self, keys: &[i64]) -> Result<Vec<GameRow>> {
        let query = self.games(&format!("SELECT * FROM games WHERE game IN {LIST}"));
        self.fetch(query.bind(list(keys))).await
    }

    async fn tags_at(&mut self, keys: &[i64]) -> Result<Vec<(i64, String, i64)>> {
        let sql = format!(
            "SELECT NULL, {} FROM game_tags WHERE game IN {LIST}",
            packing("game, tag, status")
        );
        self.fetch(sqlx::query_as(self.sql(&sql)).bind(list(keys))).await
    }

    async fn list(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        let query = self.games(&filter.sql()).bind(before.0).bind(limit as i64);
        let mut rows: Vec<GameRow> =
            self.fetch(filter.tags.iter().cloned().fold(query, Query::bind)).await?;
        rows.sort_unstable_by_key(|row| std::cmp::Reverse(row.game));
        Ok(rows)
    }

    async fn due(
        &mut self,
        due: Due,
        until: Time,
        (time, key): (i64, i64),
        limit: usize,
    ) -> Result<Vec<DueGame>> {
        let query = sqlx::query_as(self.sql(&due.sql())).bind(until.0).bind(time).bind(key);
        Ok(query.bind(limit as i64).fetch_all(&mut *self.link).await?)
    }

    async fn count(&mut self, from: &'static str) -> Result<u64> {
        let query = sqlx::query_scalar(self.sql(&format!("SELECT count(*) FROM {from}")));
        Ok(query.fetch_one(&mut *self.link).await?)
    }

    async fn file_problems(&mut self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar("PRAGMA integrity_check(10)");
        let findings: Vec<String> = query.fetch_all(&mut *self.link).await?;
        Ok(findings.into_iter().filter(|finding| finding != "ok").collect())
    }

    async fn write(&mut self, changes: &Changes) -> Result<()> {
        writes::write(&mut self.link, changes).await
    }

    async fn clear_derived(&mut self, keeps_marks: bool) -> Result<()> {
        self.run("DELETE FROM game_tags").await?;
        self.run(if keeps_marks {
            "DELETE FROM games WHERE checksum IS NOT NULL"
        } else {
            "DELETE FROM games"
        })
        .await
    }

    async fn commit(&mut self) -> Result<()> {
        self.run("COMMIT").await
    }
}

pub(super) fn look_up_sql() -> String {
    let row = format!("iif(g.game IS NULL, NULL, json_array({GAME_COLUMNS}))");
    format!(
        "SELECT NULL, {} FROM json_each($1) AS asked
        LEFT JOIN events AS e ON e.game_id = asked.value
        LEFT JOIN games AS g ON g.game =
            coalesce(e.position, (SELECT max(game) FROM games WHERE game_id = asked.value))",
        packing(&format!("asked.value, e.position, e.kind, json({row})"))
    )
}

fn packing(columns: &str) -> String {
    format!("CAST(group_concat(json_array({columns}), '') AS BLOB)")
}

fn unpack<T: DeserializeOwned>(packed: Option<Vec<u8>>) -> Result<Vec<T>> {
    // Bytes that are not UTF-8 then fail their own row's checksum, and spare the rest.
    let text = String::from_utf8_lossy(packed.as_deref().unwrap_or_default());
    let rows = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>();
    rows.map_err(|error| {
        StoreError::Unfit(format!("the database returned something unreadable: {error}"))
    })
}

fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_unstable_by_key(|row| row.position);
    rows
}

fn list(items: &[impl Serialize]) -> String {
    serde_json::to_string(items).unwrap_or_default()
}
