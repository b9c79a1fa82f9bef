//! The queries on the log. Their SQL is the same for every database, and each uses an index.
//!
//! sqlx pays for each row that it hands over, so a query packs all its rows into one value, as
//! JSON arrays. They come in no order.

pub(super) mod lists;
pub(super) mod load;
pub(super) mod outages;
mod repair;
pub(super) mod scan;

use std::collections::{HashMap, HashSet};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    backend::{Dialect, SqlConnection},
    columns::{Columns, Value},
    error::{Result, StoreError},
    rows::{GameRow, HeadRow},
};
use crate::log::{
    Damage, EventKind, EventRecord, EventRow, LoggedEvent, Payload, Position, Replayer, StoredEnum,
};

/// The last of the `$2` positions after `$1`.
const PAGE_END: &str = "(SELECT max(position) FROM
    (SELECT position FROM events WHERE position > $1 ORDER BY position LIMIT $2) AS page)";

pub(crate) struct Reader {
    pub(in crate::store) connection: Box<dyn SqlConnection>,
}

/// Rows that are still to be unpacked, which can wait until the database is busy again.
pub(in crate::store) struct JsonRows(Vec<u8>);

impl Reader {
    /// The row of `head`, and the last position in `events` or `lost_positions`.
    pub async fn head_and_last_position(&mut self) -> Result<(Option<HeadRow>, Position)> {
        let columns = "position, alive_time, checksum,
            (SELECT max(position) FROM events), (SELECT max(last_position) FROM lost_positions)";
        let from = "(SELECT 1) AS one LEFT JOIN head ON id = 1";
        let row: Option<[Option<i64>; 5]> = self.select(columns, from, &[]).await?.pop();
        let [position, alive_time, checksum, last_event, last_lost] = row.unwrap_or_default();
        let head = position.map(|position| HeadRow { position, alive_time, checksum });
        Ok((head, Position(last_event.max(last_lost).unwrap_or(0))))
    }

    /// The last position that was ever used.
    pub async fn last_position(&mut self) -> Result<Position> {
        let (row, last) = self.head_and_last_position().await?;
        // An import can have left the row ahead of the log. If the row is wrong, skipping is harmless.
        let stored = row.map(|row| Position(row.position)).filter(|&it| it < Position::LIMIT);
        Ok(last.max(stored.unwrap_or_default()))
    }

    /// The first and last of each range, in order.
    pub async fn lost_positions(&mut self) -> Result<Vec<(i64, i64)>> {
        let mut ranges =
            self.select("first_position, last_position", "lost_positions", &[]).await?;
        ranges.sort_unstable();
        Ok(ranges)
    }

    /// If the log does not hold this cursor's position, the last position before it that it holds.
    pub async fn last_kept_if_lost(&mut self, cursor: Position) -> Result<Option<Position>> {
        let head = self.last_position().await?;
        if cursor > head {
            return Ok(Some(head));
        }
        let nearest = "(SELECT * FROM lost_positions WHERE first_position <= $1
            ORDER BY first_position DESC LIMIT 1) AS nearest";
        let columns = "first_position, last_position";
        let gap: Option<(i64, i64)> =
            self.select(columns, nearest, &[number(cursor.0)]).await?.pop();
        // The end of a gap is where the log stood right after a restore, so it is a fair cursor.
        Ok(gap.filter(|&(_, last)| cursor.0 < last).map(|(first, _)| Position(first - 1)))
    }

    /// A judge for this log. If it `is_strict`, it holds each verdict against the rules.
    pub async fn replayer(&mut self, is_strict: bool) -> Result<Replayer> {
        let mut replayer = if is_strict {
            Replayer::strict(self.outages_after(0).await?)
        } else {
            Replayer::default()
        };
        replayer.overruled = self.overruled().await?;
        Ok(replayer)
    }

    /// The keys of the games whose result was overruled, and at worst a few more.
    pub(in crate::store) async fn overruled(&mut self) -> Result<HashSet<Position>> {
        let keys: Vec<[i64; 1]> =
            self.select("game", &overruled_games(self.dialect()), &[]).await?;
        Ok(keys.into_iter().map(|[key]| Position(key)).collect())
    }

    /// Whether any game has a deadline, or is paused under a `time_control`.
    pub async fn has_clocks(&mut self) -> Result<bool> {
        let timed = "(SELECT 1 FROM games WHERE has_clock = 1
            UNION ALL SELECT 1 FROM games WHERE deadline IS NOT NULL LIMIT 1) AS one";
        Ok(self.count(timed).await? > 0)
    }

    pub async fn count(&mut self, from: &'static str) -> Result<u64> {
        let counted = format!("(SELECT count(*) AS total FROM {from}) AS counted");
        let [total] = self.select("total", &counted, &[]).await?.pop().unwrap_or_default();
        Ok(total)
    }

    /// The next events of all games, each with its game's id.
    pub async fn events_after(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Vec<Result<LoggedEvent, Damage>>> {
        // The earlier creations of the page's games must be from the same moment as the page.
        let page = format!("events WHERE position > $1 AND position <= {PAGE_END}");
        let creations = (self.dialect().among)(&format!("SELECT game FROM {page} AND game <= $1"));
        let both = format!(
            "(SELECT * FROM events WHERE position {creations} UNION ALL SELECT * FROM {page}) AS found"
        );
        let rows = self.events(&both, &[number(after.0), number(limit as i64)]).await?;

        let mut games = HashMap::new();
        let mut event = |record: EventRecord| {
            match &record.payload {
                Payload::Deleted(id, _) => {
                    return Ok(LoggedEvent::without_rules(id.clone(), record));
                }
                Payload::Created(id, rules, _) => {
                    games.insert(record.position, (id.clone(), rules.clone()));
                }
                Payload::Acted(..) => {}
            }
            let orphan = Damage { position: record.position, problem: "belongs to no sound game" };
            let (id, rules) = games.get(&record.game).ok_or(orphan)?;
            Ok(LoggedEvent::new(id.clone(), record, rules))
        };
        let mut notices: Vec<_> =
            rows.iter().map(|row| row.decode().and_then(&mut event)).collect();
        notices.drain(..rows.partition_point(|row| row.position <= after.0));
        Ok(notices)
    }

    /// The events at these positions, which must rise.
    pub async fn records_at(
        &mut self,
        positions: &[Position],
    ) -> Result<Result<Vec<EventRecord>, Damage>> {
        let numbers: Vec<_> = positions.iter().map(|position| position.0).collect();
        let mut rows = self.rows_at(&numbers).await?.into_iter();
        let record = |&position: &Position| {
            let row = rows.next().filter(|row| row.position == position.0);
            row.ok_or(Damage { position, problem: "is missing" })?.decode()
        };
        Ok(positions.iter().map(record).collect())
    }

    pub async fn games_at(&mut self, keys: &[i64]) -> Result<Vec<GameRow>> {
        self.rows(&format!("games WHERE game {}", self.in_list()), &[text(&list(keys))]).await
    }

    pub(in crate::store) async fn rows_at(&mut self, positions: &[i64]) -> Result<Vec<EventRow>> {
        let from = format!("events WHERE position {}", self.in_list());
        self.events(&from, &[text(&list(positions))]).await
    }

    /// Where a page of `limit` rows of `events` would end. `None` if no row comes after.
    pub(in crate::store) async fn page_end(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Option<Position>> {
        let arguments = [number(after.0), number(limit as i64)];
        let found = self.select(PAGE_END, "(SELECT 1) AS one", &arguments).await?.pop();
        let [last]: [Option<i64>; 1] = found.unwrap_or_default();
        Ok(last.map(Position))
    }

    pub(in crate::store) async fn page(
        &mut self,
        after: Position,
        last: Position,
    ) -> Result<JsonRows> {
        let from = "events WHERE position > $1 AND position <= $2";
        self.pack(&self.array(&EventRow::names()), from, &[number(after.0), number(last.0)]).await
    }

    /// Rows of `events`, in order.
    pub(in crate::store) async fn events(
        &mut self,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<Vec<EventRow>> {
        self.pack(&self.array(&EventRow::names()), from, arguments).await?.into_events()
    }

    pub(in crate::store) async fn rows<R: Columns + DeserializeOwned>(
        &mut self,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<Vec<R>> {
        self.select(&R::names(), from, arguments).await
    }

    pub(in crate::store) async fn select<T: DeserializeOwned>(
        &mut self,
        columns: &str,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<Vec<T>> {
        self.pack(&self.array(columns), from, arguments).await?.unpack()
    }

    /// `row` is the JSON for each row.
    pub(in crate::store) async fn pack(
        &mut self,
        row: &str,
        from: &str,
        arguments: &[Value<'_>],
    ) -> Result<JsonRows> {
        let sql = format!("SELECT {} FROM {from}", (self.dialect().concat)(row));
        Ok(JsonRows(self.connection.fetch_bytes(sql, arguments).await?.unwrap_or_default()))
    }

    pub(in crate::store) fn array(&self, columns: &str) -> String {
        format!("{}({columns})", self.dialect().array)
    }

    /// Follows a column that must be one of the numbers in the `list` in `$1`.
    pub(in crate::store) fn in_list(&self) -> String {
        let Dialect { among, items, .. } = self.dialect();
        among(&format!("SELECT CAST(value AS BIGINT) FROM {items}"))
    }

    pub(in crate::store) fn dialect(&self) -> &'static Dialect {
        self.connection.dialect()
    }
}

impl JsonRows {
    pub fn unpack<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        // Bytes that are not UTF-8 then fail their own row's checksum, and spare the rest.
        let text = String::from_utf8_lossy(&self.0);
        let rows = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>();
        rows.map_err(|error| {
            StoreError::Unusable(format!("the database returned something unreadable: {error}"))
        })
    }

    /// In order of position.
    pub fn into_events(self) -> Result<Vec<EventRow>> {
        let mut rows: Vec<EventRow> = self.unpack()?;
        rows.sort_by_cached_key(|row| row.position);
        Ok(rows)
    }
}

/// If damage has changed the `game` of such a row, the row that it follows still has the true one.
pub(in crate::store) fn overruled_games(dialect: &Dialect) -> String {
    let overrules = format!("events WHERE kind = {}", EventKind::Overruled.code());
    let followed = (dialect.among)(&format!("SELECT previous FROM {overrules}"));
    format!(
        "(SELECT game FROM {overrules} UNION ALL SELECT game FROM events WHERE position {followed}) AS found"
    )
}

pub(in crate::store) fn number(number: i64) -> Value<'static> {
    Value::Number(Some(number))
}

pub(in crate::store) fn text(text: &str) -> Value<'_> {
    Value::Text(Some(text))
}

/// Any number of items as one argument.
pub(in crate::store) fn list(items: &[impl Serialize]) -> String {
    serde_json::to_string(items).unwrap_or_default()
}
