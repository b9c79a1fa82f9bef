//! Loads games by id. The log says whether an id is in use, and `games` only where its game ends.

use std::{collections::HashMap, slice};

use serde::Deserialize;

use super::{
    Reader, json_list,
    repair::GameToRepair,
    replay::{GameLookup, GameToReplay, LoadedGame},
};
use crate::{
    log::{EventKind, GameId, Position, StoredEnum},
    store::{
        columns::{Columns, Value},
        dialect::Dialect,
        error::Result,
        rows::GameRow,
    },
};

/// What the tables say about an id, none of it checked yet.
#[derive(Deserialize)]
struct IdRow {
    id: String,
    /// The position of an event that has the id: a creation or a deletion.
    position: Option<i64>,
    /// That event's kind. It is read only if there is no `row`, which spares most ids a page.
    kind: Option<i64>,
    /// The row of `games` for that event or, with no event, a row that has the id.
    row: Option<GameRow>,
}

/// Ids, sorted by what it takes to answer for them.
#[derive(Default)]
struct ClassifiedIds {
    answered: Vec<GameLookup>,
    /// In the order in which they were asked for.
    to_replay: Vec<GameToReplay>,
    to_repair: Vec<GameToRepair>,
}

impl Reader {
    /// Loads the first id, and as many of the others as one query for events holds.
    ///
    /// A game whose row lags would lack its last events, so such a game must stay in memory.
    pub async fn load(&mut self, ids: &[GameId]) -> Result<Vec<LoadedGame>> {
        let ClassifiedIds { mut answered, mut to_replay, to_repair } = self.classify(ids).await?;
        answered.extend(self.replay_some(&mut to_replay).await?);
        let mut games =
            Vec::from_iter(answered.into_iter().map(|lookup| LoadedGame::new(lookup, None)));
        games.extend(self.repair(to_repair).await?);
        for loaded in &mut games {
            // A game that was deleted between two queries looks damaged, so ask again.
            if let GameLookup::Damaged(id, ..) = &loaded.lookup
                && let Some(lookup) = self.classify(slice::from_ref(id)).await?.answered.pop()
            {
                *loaded = LoadedGame::new(lookup, None);
            }
        }
        Ok(games)
    }

    async fn classify(&mut self, ids: &[GameId]) -> Result<ClassifiedIds> {
        let mut id_rows = self.look_up_ids(ids).await?;
        // Only a damaged log has an id twice. Its latest use counts.
        id_rows.sort_by_cached_key(|id_row| id_row.position);
        let id_rows: HashMap<_, _> = id_rows.iter().map(|id_row| (&*id_row.id, id_row)).collect();
        let mut classified = ClassifiedIds::default();
        for id in ids.iter().cloned() {
            let Some(id_row) = id_rows.get(id.as_str()) else { continue };
            match (id_row.position.map(Position), &id_row.row) {
                (None, None) => classified.answered.push(GameLookup::Absent(id)),
                (None, Some(row)) => {
                    classified.answered.push(self.explain_stray_row(id, Position(row.game)).await?);
                }
                (Some(position), None) if id_row.kind == Some(EventKind::Deleted.code()) => {
                    classified.answered.push(GameLookup::Deleted(id, position));
                }
                (Some(_), Some(row)) if row.matches_checksum() && row.game_id == id_row.id => {
                    classified.to_replay.push(GameToReplay::new(id, row));
                }
                (Some(key), row) => {
                    let marked_row = row.clone().filter(GameRow::is_marked_damaged);
                    classified.to_repair.push(GameToRepair { id, key, marked_row });
                }
            }
        }
        Ok(classified)
    }

    /// At least one row for each id, all from one snapshot.
    async fn look_up_ids(&mut self, ids: &[GameId]) -> Result<Vec<IdRow>> {
        let game_columns = GameRow::COLUMNS.iter().map(|column| format!("g.{}", column.name));
        let game_json = self.json_array(&Vec::from_iter(game_columns).join(", "));
        let without_row = self.json_array("asked.value, e.position, e.kind, NULL");
        let with_row = self.json_array(&format!("asked.value, e.position, NULL, {game_json}"));
        let row_json = format!("CASE WHEN g.game IS NULL THEN {without_row} ELSE {with_row} END");
        let mut ids = Vec::from_iter(ids.iter().map(GameId::as_str));
        // The index is then walked in order.
        ids.sort_unstable();
        let from = id_lookup_tables(self.dialect());
        self.fetch_json(&row_json, &from, &[Value::text(&json_list(&ids))]).await?.parse()
    }

    /// A row of `games` has the id, and no event does. Either the creation is damaged, or the row
    /// is wrong and has another game's key.
    async fn explain_stray_row(&mut self, id: GameId, key: Position) -> Result<GameLookup> {
        Ok(match self.records_at(&[key]).await? {
            Ok(_) => GameLookup::Absent(id),
            Err(damage) => GameLookup::Damaged(id, key, damage),
        })
    }
}

/// Joins the ids in `$1` to their events, as `e`, and to their rows of `games`, as `g`.
pub(in crate::store) fn id_lookup_tables(dialect: &Dialect) -> String {
    let Dialect { json_items, id_collation, .. } = dialect;
    // `+ 0` keeps PostgreSQL from walking the primary key in search of the maximum.
    format!(
        "{json_items} AS asked LEFT JOIN events AS e ON e.game_id {id_collation} = asked.value
         LEFT JOIN games AS g ON g.game =
             coalesce(e.position, (SELECT max(game + 0) FROM games WHERE game_id = asked.value))"
    )
}
