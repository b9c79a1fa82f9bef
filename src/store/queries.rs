//! Reads of the log in order, and of the derived tables. Each one uses an index.

use std::ops::RangeInclusive;

use super::{
    StoreError,
    chain::Head,
    changes::stored_user,
    connection::{Connection, Value},
    page::Page,
    record::{Damage, GameId, Notice, Position},
    row::{Coded, NUMBER_COLUMNS, Row},
};
use crate::engine::{Status, Time};

#[derive(Clone, Debug, Default)]
pub(crate) struct GameFilter {
    pub status: Option<Status>,
    pub user_id: Option<String>,
}

/// A stored time by which a game may need attention.
#[derive(Clone, Copy)]
pub(crate) enum Due {
    Deadline,
    BotTurn,
    /// The time of the last event, among games with this status.
    Quiet(Status),
}

impl Connection {
    /// The last position that was ever used.
    pub async fn head(&mut self) -> Result<Position, StoreError> {
        let sql = "SELECT max(position) FROM events UNION ALL SELECT position FROM checkpoint
            UNION ALL SELECT max(last_position) FROM lost_positions";
        let candidates = self.fetch::<(Option<i64>,)>(sql, []).await?;
        Ok(Position(candidates.into_iter().filter_map(|(head,)| head).max().unwrap_or(0)))
    }

    pub async fn checkpoint(&mut self) -> Result<Position, StoreError> {
        Ok(Position(self.script("SELECT position FROM checkpoint").await?.unwrap_or(0)))
    }

    pub async fn lost_positions(&mut self) -> Result<Vec<RangeInclusive<Position>>, StoreError> {
        let sql = "SELECT first_position, last_position FROM lost_positions ORDER BY 1";
        let ranges = self.fetch::<(i64, i64)>(sql, []).await?;
        Ok(ranges.into_iter().map(|(first, last)| Position(first)..=Position(last)).collect())
    }

    /// The next events of all games, each with its game's id.
    pub async fn notices_after(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Vec<Result<Notice, Damage>>, StoreError> {
        let numbers = NUMBER_COLUMNS.map(|name| format!("e.{name}")).join(", ");
        let sql = format!(
            "SELECT {numbers}, e.checksum, e.rules,
                coalesce(e.game_id, (SELECT game_id FROM games WHERE game = e.game)) AS game_id
            FROM events AS e WHERE e.position > $1 ORDER BY e.position LIMIT $2"
        );
        let rows = self.fetch_events(&sql, [after.0.into(), limit.into()]).await?;
        Ok(rows.iter().map(Row::decode_notice).collect())
    }

    pub async fn row_at(&mut self, position: Position) -> Result<Option<Row>, StoreError> {
        let sql = "SELECT * FROM events WHERE position = $1";
        Ok(self.fetch_events(sql, [position.0.into()]).await?.pop())
    }

    /// Games created before `before`, newest first. Their `last` may lag.
    pub async fn list_games(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<(GameId, Head)>, StoreError> {
        let mut values = vec![before.0.into(), limit.into()];
        values.extend(filter.user_id.as_deref().map(|user| Value::Text(Some(stored_user(user)))));
        self.fetch_heads(&list_sql(filter), values).await
    }

    /// Games whose time is at most `until`, soonest first, and the cursor for the next page.
    pub async fn due_games(
        &mut self,
        due: Due,
        until: Time,
        cursor: &mut Option<(i64, i64)>,
        limit: usize,
    ) -> Result<Vec<GameId>, StoreError> {
        let (time, key) = cursor.unwrap_or((i64::MIN, 0));
        let values = [until.0.into(), time.into(), key.into(), limit.into()];
        let rows = self.fetch::<(String, i64, i64)>(&due_sql(due), values).await?;
        *cursor = rows.last().map(|&(_, time, key)| (time, key));
        Ok(rows.into_iter().filter_map(|(id, ..)| GameId::parse(&id).ok()).collect())
    }

    pub(super) async fn page_after(
        &mut self,
        after: Position,
        limit: usize,
    ) -> Result<Page, StoreError> {
        // With a LIMIT on the rows themselves, SQLite would copy each one before it packs it.
        let sql = "SELECT * FROM events WHERE position > $1 AND position <= coalesce(
            (SELECT position FROM events WHERE position > $1 ORDER BY position LIMIT 1 OFFSET $2),
            (SELECT max(position) FROM events))";
        self.fetch_page(sql, [after.0.into(), limit.saturating_sub(1).into()]).await
    }
}

fn list_sql(filter: &GameFilter) -> String {
    const PAGE: &str = "game < $1 ORDER BY game DESC LIMIT $2";
    let condition = match (&filter.user_id, filter.status) {
        (None, None) => String::new(),
        (None, Some(status)) => format!("status = {} AND", status.code()),
        // One index serves both: without a status, take a page of each and merge them.
        (Some(_), wanted) => {
            let statuses = Status::ALL.iter().map(|known| known.0);
            let page = |status: Status| {
                let (code, table) = (status.code(), "game_users WHERE user_id = $3");
                format!(
                    "SELECT * FROM (SELECT game FROM {table} AND status = {code} AND {PAGE}) AS page"
                )
            };
            let pages = statuses.filter(|&status| wanted.is_none_or(|wanted| wanted == status));
            format!("game IN ({}) AND", pages.map(page).collect::<Vec<_>>().join(" UNION ALL "))
        }
    };
    format!("SELECT game_id, game, last_position FROM games WHERE {condition} {PAGE}")
}

fn due_sql(due: Due) -> String {
    let (time, condition) = match due {
        Due::Deadline => ("deadline", String::new()),
        Due::BotTurn => ("bot_turn_time", String::new()),
        Due::Quiet(status) => ("active_time", format!("status = {} AND", status.code())),
    };
    format!(
        "SELECT game_id, {time}, game FROM games
        WHERE {condition} {time} <= $1 AND ({time}, game) > ($2, $3) ORDER BY {time}, game LIMIT $4"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Access, Location, Store};

    #[tokio::test]
    async fn every_filter_and_sweep_searches_its_index() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("plans.db"));
        let store = Store::open(&location, Access::Write).await.unwrap();
        let list =
            |status, user: bool| list_sql(&GameFilter { status, user_id: user.then(String::new) });
        for (sql, index) in [
            (list(None, false), "PRIMARY KEY (rowid<?)"),
            (list(Some(Status::Won), false), "games_by_status (status=? AND game<?)"),
            (list(None, true), "game_users_by_user (user_id=? AND status=? AND game<?)"),
            (
                list(Some(Status::Won), true),
                "game_users_by_user (user_id=? AND status=? AND game<?)",
            ),
            (due_sql(Due::Deadline), "games_by_deadline"),
            (due_sql(Due::BotTurn), "games_by_bot_turn"),
            (due_sql(Due::Quiet(Status::Won)), "games_by_activity"),
        ] {
            let mut reader = store.reader().await.unwrap();
            let steps: Vec<(i64, i64, i64, String)> =
                reader.fetch(&format!("EXPLAIN QUERY PLAN {sql}"), []).await.unwrap();
            let plan = steps.into_iter().map(|step| step.3).collect::<Vec<_>>().join("\n");
            assert!(plan.contains(index) && !plan.contains("SCAN game"), "{sql}\n{plan}");
        }
    }
}
