//! Reads games by following each row's `previous`, and replays them.

use std::collections::{HashMap, HashSet};

use super::{
    StoreError,
    connection::{Connection, Value},
    record::{Damage, Fact, GameId, Position, Record},
    row::Row,
};
use crate::engine::{Game, Version};

/// The chains that end at the positions in `$1`, back to the version after `$2`.
pub(super) const CHAINS: &str = "
    WITH RECURSIVE chain AS (
        SELECT * FROM events WHERE position IN {list}
        UNION ALL
        SELECT events.* FROM chain JOIN events ON events.position = chain.previous
        WHERE chain.previous < chain.position AND chain.version - 1 > $2
    )";

/// Bounds the memory of one read. Several times the longest game.
const MOST_ROWS: usize = 50_000;

/// The two ends of a game's chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Head {
    pub key: Position,
    pub last: Position,
}

/// What the log says about an id.
#[derive(Debug)]
pub(crate) enum Found {
    Absent,
    Game(Head, Game),
    /// With the highest version that could be read.
    Damaged(Head, Damage, Version),
    /// At the position of its `deleted` event.
    Deleted(Position),
}

impl Connection {
    /// Trusts `games.last_position`, so it is wrong for a game whose position still lags.
    pub async fn load(&mut self, ids: Vec<GameId>) -> Result<Vec<(GameId, Found)>, StoreError> {
        let (heads, tombstones) = self.look_up(&ids).await?;
        let mut found: HashMap<_, _> = ids.into_iter().map(|id| (id, Found::Absent)).collect();
        found.extend(tombstones);
        let replayed = self.replay(&heads).await?;
        let damaged = replayed.iter().filter(|(_, found)| matches!(found, Found::Damaged(..)));
        let damaged: Vec<_> = damaged.map(|(id, _)| id.clone()).collect();
        found.extend(replayed);
        if !damaged.is_empty() {
            // A deletion between the two reads looks like a missing chain.
            found.extend(self.look_up(&damaged).await?.1);
        }
        Ok(found.into_iter().collect())
    }

    pub async fn replay(
        &mut self,
        games: &[(GameId, Head)],
    ) -> Result<Vec<(GameId, Found)>, StoreError> {
        let mut replayed = Vec::with_capacity(games.len());
        let (mut rest, mut at_once) = (games, 1024);
        while !rest.is_empty() {
            let (group, later) = rest.split_at(at_once.min(rest.len()));
            let lasts = group.iter().map(|(_, head)| head.last.0).collect();
            let sql = format!("{CHAINS} SELECT * FROM chain LIMIT $3");
            let rows = self.fetch_events(&sql, [lasts, 0_i64.into(), MOST_ROWS.into()]).await?;
            if rows.len() == MOST_ROWS && group.len() > 1 {
                at_once = group.len().div_ceil(4);
                continue;
            }
            replayed
                .extend(group.iter().map(|(id, head)| (id.clone(), replay_one(id, *head, &rows))));
            rest = later;
        }
        Ok(replayed)
    }

    /// A game's events after version `after`, up to and with `until`, which must exist.
    pub async fn history(
        &mut self,
        head: Head,
        after: Version,
        until: Version,
    ) -> Result<Result<Vec<Record>, Damage>, StoreError> {
        let sql = format!("{CHAINS} SELECT * FROM chain WHERE version <= $3");
        let lasts = [head.last.0].into_iter().collect();
        let values = [lasts, i64::from(after.0).into(), i64::from(until.0).into()];
        let rows = self.fetch_events(&sql, values).await?;
        let last = rows.last().map_or(head.last, Row::position);
        Ok(walk(Head { last, ..head }, after, &rows).and_then(|records| {
            let is_whole = records.last().is_some_and(|record| record.version == until);
            is_whole.then_some(records).ok_or(Damage { position: last, problem: "is out of place" })
        }))
    }

    /// The games whose `last_position` lags, with their true heads.
    pub async fn lagging(
        &mut self,
        checkpoint: Position,
    ) -> Result<Vec<(GameId, Head)>, StoreError> {
        let (mut lasts, mut cursor) = (HashMap::new(), checkpoint);
        loop {
            let rows = self.page_after(cursor, 8192).await?.into_rows()?;
            let Some(last) = rows.last() else { break };
            cursor = last.position();
            for row in &rows {
                lasts.insert(self.owner(row).await?, row.position());
            }
        }
        let keys: Value = lasts.keys().map(|key| key.0).collect();
        let sql =
            "SELECT game_id, game, last_position FROM games WHERE game IN {list} ORDER BY game";
        let saved = self.fetch_heads(sql, [keys]).await?;
        let lagging = saved.into_iter().filter_map(|(id, head)| {
            let last = *lasts.get(&head.key)?;
            (last > head.last).then_some((id, Head { last, ..head }))
        });
        Ok(lagging.collect())
    }

    pub(super) async fn fetch_heads(
        &mut self,
        sql: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<Vec<(GameId, Head)>, StoreError> {
        let rows = self.fetch::<(String, i64, i64)>(sql, values).await?;
        let head = |(id, key, last): (String, _, _)| {
            Some((GameId::parse(&id).ok()?, Head { key: Position(key), last: Position(last) }))
        };
        Ok(rows.into_iter().filter_map(head).collect())
    }

    /// A row whose own `game` was damaged must still count for its game, or that loses a move.
    async fn owner(&mut self, row: &Row) -> Result<Position, StoreError> {
        if row.is_intact_in(row.game()) {
            return Ok(row.game());
        }
        let linked = match row.previous() {
            Some(previous) => self.row_at(previous).await?.map(|previous| previous.game()),
            None => Some(row.position()),
        };
        Ok(linked.filter(|&game| row.is_intact_in(game)).unwrap_or(row.game()))
    }

    /// One statement, so that a game being deleted shows as exactly one of the two.
    async fn look_up(
        &mut self,
        ids: &[GameId],
    ) -> Result<(Vec<(GameId, Head)>, Vec<(GameId, Found)>), StoreError> {
        let ids: HashSet<_> = ids.iter().collect();
        let ids = Value::Texts(ids.into_iter().map(|id| Some(id.to_string())).collect());
        let sql = "SELECT game_id, game, last_position FROM games WHERE game_id IN {list}
            UNION ALL SELECT game_id, 0, position FROM deleted_games WHERE game_id IN {list}";
        let (deleted, games): (Vec<_>, _) =
            self.fetch_heads(sql, [ids]).await?.into_iter().partition(|(_, head)| head.key.0 == 0);
        Ok((games, deleted.into_iter().map(|(id, head)| (id, Found::Deleted(head.last))).collect()))
    }
}

impl Game {
    /// Replays a whole chain, or the start of one.
    pub(crate) fn from_records(records: &[Record]) -> Result<Self, Damage> {
        let misfit = |position| Damage { position, problem: "does not fit its game" };
        let mut game = match records.first() {
            Some(Record { fact: Fact::Created(_, rules, _), time, .. }) => {
                Self::start((**rules).clone(), *time)
            }
            first => return Err(misfit(first.map(|record| record.position).unwrap_or_default())),
        };
        for record in &records[1..] {
            let replayed = record.event().is_some_and(|event| game.replay(&event).is_ok());
            if !replayed {
                return Err(misfit(record.position));
            }
        }
        Ok(game)
    }
}

fn replay_one(id: &GameId, head: Head, rows: &[Row]) -> Found {
    let game = walk(head, Version(0), rows).and_then(|records| match records.first() {
        Some(Record { fact: Fact::Created(created, ..), .. }) if created != id => {
            Err(Damage { position: head.key, problem: "belongs to another game" })
        }
        _ => Game::from_records(&records),
    });
    match game {
        Ok(game) => Found::Game(head, game),
        Err(damage) => {
            let own = rows.iter().filter(|row| row.game() == head.key);
            let version =
                own.filter_map(|row| row.decode().ok()).map(|record| record.version).max();
            Found::Damaged(head, damage, version.unwrap_or_default())
        }
    }
}

/// Picks one chain out of rows that are sorted by position.
fn walk(head: Head, after: Version, rows: &[Row]) -> Result<Vec<Record>, Damage> {
    let mut records: Vec<Record> = Vec::new();
    let mut position = head.last;
    loop {
        let damage = |problem| Damage { position, problem };
        let index = rows.binary_search_by_key(&position, Row::position);
        let record = rows[index.map_err(|_| damage("is missing"))?].decode()?;
        let follows = records.last().is_none_or(|later| record.version.next() == later.version);
        if record.game != head.key || !follows {
            return Err(damage("is out of place in its game"));
        }
        let (version, previous) = (record.version, record.previous);
        if version > after {
            records.push(record);
        }
        if version <= after.next() {
            records.reverse();
            return Ok(records);
        }
        position = previous.ok_or(damage("has no link to the one before it"))?;
    }
}
