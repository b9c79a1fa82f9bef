//! The queries.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{
    AssertSqlSafe, FromRow, Postgres, Row as _,
    pool::PoolConnection,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};

use super::{connect::within, writes};
use crate::{
    engine::Time,
    log::{OutageRow, Position, Row},
    store::{
        changes::Changes,
        contract::{Named, Page, Tables},
        derived::{GameRow, HeadRow},
        error::Result,
        queries::{Due, DueGame, ENDS, GAME_COLUMNS, GameFilter, STRAYS, outage_row},
        schema,
    },
};

const PAGE: &str = "SELECT * FROM events WHERE position > $1 ORDER BY position LIMIT $2";

type Query<'q, T> = QueryAs<'q, Postgres, T, PgArguments>;

pub(super) struct Session {
    pub link: PoolConnection<Postgres>,
    pub format: i64,
    pub patience: Duration,
}

impl Session {
    fn query<'q, T: for<'r> FromRow<'r, PgRow>>(&self, sql: &str) -> Query<'q, T> {
        sqlx::query_as(AssertSqlSafe(schema::disguise(self.format, "") + sql))
    }

    async fn fetch<T>(&mut self, query: Query<'_, T>) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        // A link that failed or timed out is in an unknown state, and must not go back to the pool.
        let rows = within(self.patience, query.fetch_all(&mut *self.link)).await;
        rows.inspect_err(|_| self.link.close_on_drop())
    }

    async fn run(&mut self, sql: String) -> Result<()> {
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *self.link).await.map(drop)?)
    }
}

#[async_trait]
impl Tables for Session {
    fn format(&self) -> i64 {
        self.format
    }

    async fn ends(&mut self) -> Result<(Option<HeadRow>, Position)> {
        let (position, alive_time, checksum, event, lost): (Option<i64>, _, _, Option<i64>, _) =
            self.fetch(self.query(ENDS)).await?.pop().unwrap_or_default();
        let head = position.map(|position| HeadRow { position, alive_time, checksum });
        Ok((head, Position(event.max(lost).unwrap_or(0))))
    }

    async fn lost_positions(&mut self) -> Result<Vec<(i64, i64)>> {
        self.fetch(self.query("SELECT * FROM lost_positions ORDER BY 1")).await
    }

    async fn outages(&mut self) -> Result<Vec<OutageRow>> {
        let rows = self.fetch(self.query("SELECT * FROM outages ORDER BY number")).await?;
        Ok(rows.into_iter().map(outage_row).collect())
    }

    async fn page_after(&mut self, after: Position, limit: usize) -> Result<Page> {
        let rows: Vec<Row> = self.fetch(self.query(PAGE).bind(after.0).bind(limit as i64)).await?;
        Ok(Page {
            last: rows.last().map(|row| Position(row.position)),
            rows: Box::new(|| Ok(rows)),
        })
    }

    async fn page_with_creations(&mut self, after: Position, limit: usize) -> Result<Vec<Row>> {
        let query = self.query(&format!(
            "WITH page AS ({PAGE}) SELECT * FROM page UNION ALL SELECT * FROM events
            WHERE position = ANY(ARRAY(SELECT game FROM page WHERE game <= $1)) ORDER BY position"
        ));
        self.fetch(query.bind(after.0).bind(limit as i64)).await
    }

    async fn rows_at(&mut self, positions: &[i64]) -> Result<Vec<Row>> {
        let query = self.query("SELECT * FROM events WHERE position = ANY($1) ORDER BY position");
        self.fetch(query.bind(positions)).await
    }

    async fn chains(&mut self, lasts: &[i64]) -> Result<Vec<Row>> {
        let query = self.query(
            "WITH RECURSIVE chain AS (SELECT * FROM events WHERE position = ANY($1) UNION ALL
                SELECT events.* FROM chain JOIN events ON events.position = chain.previous
                WHERE chain.previous < chain.position)
            SELECT * FROM chain ORDER BY position",
        );
        self.fetch(query.bind(lasts)).await
    }

    async fn strays(&mut self, key: Position) -> Result<Vec<Row>> {
        self.fetch(self.query(&format!("{STRAYS} ORDER BY position")).bind(key.0)).await
    }

    async fn look_up(&mut self, ids: &[&str]) -> Result<Vec<Named>> {
        let query = self.query(&format!(
            r#"SELECT id, e.position, e.kind, {GAME_COLUMNS} FROM unnest($1::text[]) AS id
            LEFT JOIN events AS e ON e.game_id COLLATE "C" = id
            LEFT JOIN games AS g ON g.game =
                coalesce(e.position, (SELECT max(game + 0) FROM games WHERE game_id = id))"#
        ));
        self.fetch(query.bind(ids)).await
    }

    async fn games_at(&mut self, keys: &[i64]) -> Result<Vec<GameRow>> {
        self.fetch(self.query("SELECT * FROM games WHERE game = ANY($1)").bind(keys)).await
    }

    async fn tags_at(&mut self, keys: &[i64]) -> Result<Vec<(i64, String, i64)>> {
        self.fetch(self.query("SELECT * FROM game_tags WHERE game = ANY($1)").bind(keys)).await
    }

    async fn list(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        let query = self.query(&filter.sql()).bind(before.0).bind(limit as i64);
        self.fetch(filter.tags.iter().cloned().fold(query, Query::bind)).await
    }

    async fn due(
        &mut self,
        due: Due,
        until: Time,
        (time, key): (i64, i64),
        limit: usize,
    ) -> Result<Vec<DueGame>> {
        self.fetch(self.query(&due.sql()).bind(until.0).bind(time).bind(key).bind(limit as i64))
            .await
    }

    async fn count(&mut self, from: &'static str) -> Result<u64> {
        let counts: Vec<(i64,)> =
            self.fetch(self.query(&format!("SELECT count(*) FROM {from}"))).await?;
        Ok(counts.iter().map(|(count,)| count.unsigned_abs()).sum())
    }

    async fn file_problems(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn write(&mut self, changes: &Changes) -> Result<()> {
        self.run(writes::script(changes)).await
    }

    async fn clear_derived(&mut self, keeps_marks: bool) -> Result<()> {
        let unmarked = if keeps_marks { "WHERE checksum IS NOT NULL" } else { "" };
        self.run(format!("DELETE FROM game_tags; DELETE FROM games {unmarked}")).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.run("COMMIT".into()).await
    }
}

impl FromRow<'_, PgRow> for Row {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let number =
            |column: &str| row.try_get::<Option<i16>, _>(column).map(|it| it.map(i64::from));
        Ok(Self {
            position: row.try_get("position")?,
            game: row.try_get("game")?,
            previous: row.try_get("previous")?,
            version: row.try_get::<i32, _>("version")?.into(),
            time: row.try_get("time")?,
            kind: row.try_get::<i16, _>("kind")?.into(),
            player: number("player")?,
            cell_row: number("cell_row")?,
            cell_col: number("cell_col")?,
            status: number("status")?,
            winner: number("winner")?,
            next_player: number("next_player")?,
            end_reason: number("end_reason")?,
            deadline: row.try_get("deadline")?,
            game_id: row.try_get("game_id")?,
            rules: row.try_get("rules")?,
            checksum: row.try_get("checksum")?,
            details: row.try_get("details")?,
        })
    }
}

impl FromRow<'_, PgRow> for GameRow {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        Ok(Self {
            game: row.try_get("game")?,
            game_id: row.try_get("game_id")?,
            status: row.try_get("status")?,
            version: row.try_get("version")?,
            last_position: row.try_get("last_position")?,
            eliminated: row.try_get("eliminated")?,
            winning_line: row.try_get("winning_line")?,
            active_time: row.try_get("active_time")?,
            deadline: row.try_get("deadline")?,
            bot_turn_time: row.try_get("bot_turn_time")?,
            has_clock: row.try_get("has_clock")?,
            checksum: row.try_get("checksum")?,
        })
    }
}

impl FromRow<'_, PgRow> for Named {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let kind = row.try_get::<Option<i16>, _>("kind")?.map(i64::from);
        let key: Option<i64> = row.try_get("game")?;
        Ok(Self {
            id: row.try_get("id")?,
            event: row.try_get::<Option<i64>, _>("position")?.zip(kind),
            row: key.map(|_| GameRow::from_row(row)).transpose()?,
        })
    }
}
