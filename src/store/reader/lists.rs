//! Searches of the derived tables: lists of games, and games whose time has come.

use std::{cmp::Reverse, collections::HashMap};

use serde::Deserialize;

use super::{Reader, number, text};
use crate::{
    engine::{GameSummary, Status, Time},
    log::{EventRow, Payload, Position, StoredEnum},
    store::{error::Result, rows::GameRow},
};

/// How many of a tag's newest games are looked at to tell how rare it is.
const SAMPLE_GAMES: usize = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct GameFilter {
    pub status: Option<Status>,
    /// A game must have them all.
    pub tags: Vec<String>,
}

/// A stored time by which a game may need attention.
#[derive(Clone, Copy)]
pub(crate) enum DueTime {
    Deadline,
    BotTurn,
    /// The time of the last event, among games with this status.
    LastEvent(Status),
}

#[derive(Deserialize)]
pub(crate) struct DueGame {
    time: i64,
    key: i64,
    pub id: String,
    pub version: i64,
}

impl Reader {
    /// Games created before `before`, newest first, found through the rarest of the filter's tags.
    pub async fn list(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        if filter.tags.len() < 2 {
            return self.list_by_first_tag(filter, before, limit).await;
        }
        let mut ranked = Vec::new();
        for tag in &filter.tags {
            let alone = GameFilter { status: filter.status, tags: vec![tag.clone()] };
            let sample = self.list_by_first_tag(&alone, before, SAMPLE_GAMES).await?;
            // The rarer the tag, the further back its newest games reach.
            let reach = sample.get(SAMPLE_GAMES - 1).map(|row| row.game);
            ranked.push((reach, tag.clone()));
        }
        ranked.sort();
        let tags = ranked.into_iter().map(|(_, tag)| tag).collect();
        self.list_by_first_tag(&GameFilter { status: filter.status, tags }, before, limit).await
    }

    /// Games whose time is at most `until`, soonest first, from after the last of an earlier page.
    pub async fn due_games(
        &mut self,
        due: DueTime,
        until: Time,
        after: Option<&DueGame>,
        limit: usize,
    ) -> Result<Vec<DueGame>> {
        let (time, key) = after.map_or((i64::MIN, 0), |game| (game.time, game.key));
        let arguments = [until.0, time, key, limit as i64].map(number);
        let from = format!("({}) AS found", due.sql());
        let mut games: Vec<DueGame> =
            self.select("due_time, game, game_id, version", &from, &arguments).await?;
        games.sort_unstable_by_key(|game| (game.time, game.key));
        Ok(games)
    }

    /// Games as their rows and their first and last events show them, by key. Leaves out a game if
    /// one of the three is damaged. It is wrong for a game whose row lags.
    pub async fn summaries(&mut self, keys: &[i64]) -> Result<HashMap<i64, GameSummary>> {
        let games = self.games_at(keys).await?;
        let ends: Vec<_> = games.iter().flat_map(|row| [row.game, row.last_position]).collect();
        let sound = |row: &EventRow| Some((row.position, row.decode().ok()?));
        let records: HashMap<_, _> = self.rows_at(&ends).await?.iter().filter_map(sound).collect();
        let summary = |row: &GameRow| {
            row.checked_id()?;
            let first = records.get(&row.game)?;
            let last = records.get(&row.last_position)?;
            let Payload::Created(_, rules, _) = &first.payload else { return None };
            Some(GameSummary {
                rules: rules.clone(),
                version: last.version,
                state: last.state()?.clone().with_clocks(rules),
                eliminated: row.eliminated.try_into().ok()?,
                line_ends: row.line_ends(),
                create_time: first.time,
                update_time: last.time,
            })
        };
        Ok(games.iter().filter_map(|row| Some((row.game, summary(row)?))).collect())
    }

    async fn list_by_first_tag(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        let mut arguments = vec![number(before.0), number(limit as i64)];
        arguments.extend(filter.tags.iter().map(|tag| text(tag)));
        let from = format!("({}) AS found", filter.sql());
        let mut rows: Vec<GameRow> = self.rows(&from, &arguments).await?;
        rows.sort_unstable_by_key(|row| Reverse(row.game));
        Ok(rows)
    }
}

impl GameFilter {
    /// Takes a key to stay below, a limit, and the tags.
    pub(in crate::store) fn sql(&self) -> String {
        const PAGE: &str = "game < $1 ORDER BY game DESC LIMIT $2";
        let has_tag = |index| {
            format!("EXISTS (SELECT 1 FROM game_tags WHERE game = t.game AND tag = ${index}) AND ")
        };
        let others: String = (4..self.tags.len() + 3).map(has_tag).collect();
        let tagged = |status: Status| {
            let search = format!("game_tags AS t WHERE tag = $3 AND status = {}", status.code());
            format!("SELECT * FROM (SELECT game FROM {search} AND {others}{PAGE}) AS page")
        };
        let condition = match self.status {
            None if self.tags.is_empty() => String::new(),
            Some(status) if self.tags.is_empty() => format!("status = {} AND", status.code()),
            Some(status) => format!("game IN ({}) AND", tagged(status)),
            // One index serves both: without a status, take a page of each and merge them.
            None => {
                let pages: Vec<_> = Status::ALL.iter().map(|known| tagged(known.0)).collect();
                format!("game IN ({}) AND", pages.join(" UNION ALL "))
            }
        };
        format!("SELECT * FROM games WHERE {condition} {PAGE}")
    }
}

impl DueTime {
    /// Takes the latest time, the time and key to start after, and a limit.
    pub(in crate::store) fn sql(self) -> String {
        let (time, condition) = match self {
            Self::Deadline => ("deadline", String::new()),
            Self::BotTurn => ("bot_turn_time", String::new()),
            Self::LastEvent(status) => {
                ("active_time", format!("status = {} AND checksum IS NOT NULL AND", status.code()))
            }
        };
        format!(
            "SELECT {time} AS due_time, game, game_id, version FROM games WHERE {condition} {time} <= $1
            AND ({time}, game) > ($2, $3) ORDER BY {time}, game LIMIT $4"
        )
    }
}
