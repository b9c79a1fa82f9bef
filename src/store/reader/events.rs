//! The queries on the log: where it ends, and its events by position.

use std::collections::{HashMap, HashSet};

use super::{JsonRows, Reader, json_list};
use crate::{
    engine::Time,
    log::{
        Damage, EventKind, EventRecord, EventRow, LoggedEvent, Payload, Position, Replayer,
        StoredEnum,
    },
    store::{columns::Value, dialect::Dialect, error::Result, rows::HeadRow},
};

/// The position of the last of the `$2` events after position `$1`.
const PAGE_END: &str = "(SELECT max(position) FROM
    (SELECT position FROM events WHERE position > $1 ORDER BY position LIMIT $2) AS page)";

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

    /// The row of `head`, unless it is missing or fails its checksum.
    pub async fn valid_head(&mut self) -> Result<Option<HeadRow>> {
        let (head, _) = self.head_and_last_position().await?;
        Ok(head.filter(HeadRow::matches_checksum))
    }

    /// The last position that was ever used.
    pub async fn last_position(&mut self) -> Result<Position> {
        let (head, last_in_log) = self.head_and_last_position().await?;
        // An import can leave `head` ahead of the log. If the row is wrong, skipping is harmless.
        let in_head = head.map(|head| Position(head.position));
        let in_head = in_head.filter(|&position| position < Position::MAX);
        Ok(last_in_log.max(in_head.unwrap_or_default()))
    }

    /// The first and last position of each range that was skipped, in order.
    pub async fn lost_positions(&mut self) -> Result<Vec<(i64, i64)>> {
        let mut ranges =
            self.select("first_position, last_position", "lost_positions", &[]).await?;
        ranges.sort_unstable();
        Ok(ranges)
    }

    /// `None` if the log holds a cursor's position. Otherwise, the last position before it that the
    /// log does hold.
    pub async fn last_kept_if_lost(&mut self, cursor: Position) -> Result<Option<Position>> {
        let last_position = self.last_position().await?;
        if cursor > last_position {
            return Ok(Some(last_position));
        }
        let nearest = "(SELECT * FROM lost_positions WHERE first_position <= $1
            ORDER BY first_position DESC LIMIT 1) AS nearest";
        let columns = "first_position, last_position";
        let gap: Option<(i64, i64)> =
            self.select(columns, nearest, &[Value::number(cursor.0)]).await?.pop();
        // The end of a gap is where the log stood right after a restore, so it is a valid cursor.
        Ok(gap.filter(|&(_, last)| cursor.0 < last).map(|(first, _)| Position(first - 1)))
    }

    /// The next events of all games, each with its game's id.
    pub async fn events_after(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Vec<Result<LoggedEvent, Damage>>> {
        // Only a creation has its game's id. One query reads both, so that no deletion comes
        // between.
        let page = format!("events WHERE position > $1 AND position <= {PAGE_END}");
        let earlier_games = format!("SELECT game FROM {page} AND game <= $1");
        let creations =
            format!("events WHERE position {}", (self.dialect().in_query)(&earlier_games));
        let from = format!("(SELECT * FROM {creations} UNION ALL SELECT * FROM {page}) AS found");
        let arguments = [Value::number(after.0), Value::number(limit as i64)];
        let rows = self.select_events(&from, &arguments).await?;

        let mut games = HashMap::new();
        let mut with_game = |record: EventRecord| {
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
            let (id, rules) = games.get(&record.game_key).ok_or(orphan)?;
            Ok(LoggedEvent::new(id.clone(), record, rules))
        };
        let mut events =
            Vec::from_iter(rows.iter().map(|row| row.decode().and_then(&mut with_game)));
        let earlier_creations = rows.partition_point(|row| row.position <= after.0);
        events.drain(..earlier_creations);
        Ok(events)
    }

    /// When the first event after a position happened, if there is one.
    pub async fn time_of_event_after(&mut self, after: Position) -> Result<Option<Time>> {
        let from =
            "(SELECT time FROM events WHERE position > $1 ORDER BY position LIMIT 1) AS next";
        let row = self.select("time", from, &[Value::number(after.0)]).await?.pop();
        Ok(row.map(|[micros]: [i64; 1]| Time(micros)))
    }

    /// The events at these positions, which must be in rising order.
    pub async fn records_at(
        &mut self,
        positions: &[Position],
    ) -> Result<Result<Vec<EventRecord>, Damage>> {
        let numbers = Vec::from_iter(positions.iter().map(|position| position.0));
        let mut rows = self.rows_at(&numbers).await?.into_iter();
        let decode_next = |&position: &Position| {
            let row = rows.next().filter(|row| row.position == position.0);
            row.ok_or(Damage { position, problem: "is missing" })?.decode()
        };
        Ok(positions.iter().map(decode_next).collect())
    }

    /// A replayer for this log, which checks that each event fits its game.
    pub async fn replayer(&mut self) -> Result<Replayer> {
        let mut replayer = Replayer::default();
        replayer.overruled = self.overruled_keys().await?;
        Ok(replayer)
    }

    /// A replayer for this log, which also judges each event again by the rules.
    pub async fn strict_replayer(&mut self) -> Result<Replayer> {
        let mut replayer = Replayer::strict(self.outages_after(0).await?);
        replayer.overruled = self.overruled_keys().await?;
        Ok(replayer)
    }

    /// The keys of the games whose result was overruled. After damage, there may be a few more.
    pub(super) async fn overruled_keys(&mut self) -> Result<HashSet<Position>> {
        let keys: Vec<[i64; 1]> =
            self.select("game", &overruled_games(self.dialect()), &[]).await?;
        Ok(keys.into_iter().map(|[key]| Position(key)).collect())
    }

    pub(super) async fn rows_at(&mut self, positions: &[i64]) -> Result<Vec<EventRow>> {
        let from = format!("events WHERE position {}", self.in_list());
        self.select_events(&from, &[Value::text(&json_list(positions))]).await
    }

    /// Where a page of `limit` events would end. `None` if no event comes after `after`.
    pub(super) async fn page_end(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Option<Position>> {
        let arguments = [Value::number(after.0), Value::number(limit as i64)];
        let row = self.select(PAGE_END, "(SELECT 1) AS one", &arguments).await?.pop();
        let [last]: [Option<i64>; 1] = row.unwrap_or_default();
        Ok(last.map(Position))
    }

    pub(super) async fn page(&mut self, after: Position, last: Position) -> Result<JsonRows> {
        let from = "events WHERE position > $1 AND position <= $2";
        self.fetch_events(from, &[Value::number(after.0), Value::number(last.0)]).await
    }
}

/// A table with the `game` of each overrule. It also has the `game` of the event before each, which
/// is still right if damage has changed the overrule's own.
pub(in crate::store) fn overruled_games(dialect: &Dialect) -> String {
    let overrules = format!("events WHERE kind = {}", EventKind::Overruled.code());
    let in_previous = (dialect.in_query)(&format!("SELECT previous FROM {overrules}"));
    format!(
        "(SELECT game FROM {overrules}
          UNION ALL SELECT game FROM events WHERE position {in_previous}) AS found"
    )
}
