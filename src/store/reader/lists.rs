//! The queries on the derived tables: lists of games, and the games that are due for a chore.

use std::{cmp::Reverse, collections::HashMap};

use serde::Deserialize;

use super::{Reader, json_list};
use crate::{
    engine::{GameSummary, Status, Time},
    log::{EventRow, Payload, Position, StoredEnum},
    store::{columns::Value, error::Result, rows::GameRow},
};

/// How many of a tag's newest games are sampled to tell how rare the tag is.
const SAMPLE_GAMES: usize = 32;

/// Which games a list wants.
#[derive(Clone, Debug, Default)]
pub(crate) struct GameFilter {
    pub status: Option<Status>,
    /// A game must have all of these tags.
    pub tags: Vec<String>,
}

/// A time in the table `games` by which a game may be due for a chore.
#[derive(Clone, Copy)]
pub(crate) enum DueTime {
    Deadline,
    /// When a bot came on turn.
    BotTurn,
    /// The time of the last event, among games with this status.
    LastEvent(Status),
}

/// A game that is due, which is also the cursor for the next page.
#[derive(Deserialize)]
pub(crate) struct DueGame {
    time: i64,
    key: i64,
    pub id: String,
    pub version: i64,
}

impl Reader {
    /// The games created before a position, newest first. They are found by the filter's rarest
    /// tag.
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
            let one_tag = GameFilter { status: filter.status, tags: vec![tag.clone()] };
            let sample = self.list_by_first_tag(&one_tag, before, SAMPLE_GAMES).await?;
            // The rarer the tag, the further back its newest games reach.
            let oldest_sampled = sample.get(SAMPLE_GAMES - 1).map(|row| row.game);
            ranked.push((oldest_sampled, tag.clone()));
        }
        ranked.sort();
        let tags = ranked.into_iter().map(|(_, tag)| tag).collect();
        self.list_by_first_tag(&GameFilter { status: filter.status, tags }, before, limit).await
    }

    /// A page of the games whose time is at most `cutoff`, earliest first.
    pub async fn due_games(
        &mut self,
        due: DueTime,
        cutoff: Time,
        after: Option<&DueGame>,
        limit: usize,
    ) -> Result<Vec<DueGame>> {
        let (time, key) = after.map_or((i64::MIN, 0), |game| (game.time, game.key));
        let arguments = [cutoff.0, time, key, limit as i64].map(Value::number);
        let from = format!("({}) AS found", due.sql());
        let mut games: Vec<DueGame> =
            self.select("due_time, game, game_id, version", &from, &arguments).await?;
        games.sort_unstable_by_key(|game| (game.time, game.key));
        Ok(games)
    }

    /// Summarizes games by key, each from its row and its first and last event, with no replay. A
    /// game is left out if one of the three is damaged. The summary is out of date if the row lags.
    pub async fn summaries(&mut self, keys: &[i64]) -> Result<HashMap<i64, GameSummary>> {
        let games = self.games_at(keys).await?;
        let end_positions: Vec<_> =
            games.iter().flat_map(|row| [row.game, row.last_position]).collect();
        let decoded = |row: &EventRow| Some((row.position, row.decode().ok()?));
        let records: HashMap<_, _> =
            self.rows_at(&end_positions).await?.iter().filter_map(decoded).collect();
        let summary = |row: &GameRow| {
            row.checked_id()?;
            let first = records.get(&row.game)?;
            let last = records.get(&row.last_position)?;
            let Payload::Created(_, rules, _) = &first.payload else { return None };
            Some(GameSummary {
                rules: rules.clone(),
                version: last.version,
                state: last.state()?.clone().with_missing_clocks(rules),
                eliminated: row.eliminated.try_into().ok()?,
                line_ends: row.line_ends(),
                create_time: first.time,
                update_time: last.time,
            })
        };
        Ok(games.iter().filter_map(|row| Some((row.game, summary(row)?))).collect())
    }

    /// The rows of `games` with these keys.
    pub async fn games_at(&mut self, keys: &[i64]) -> Result<Vec<GameRow>> {
        let from = format!("games WHERE game {}", self.in_list());
        self.select_rows(&from, &[Value::text(&json_list(keys))]).await
    }

    /// Whether any game has a deadline, or is paused under a `time_control`.
    pub async fn has_timed_games(&mut self) -> Result<bool> {
        let timed = "(SELECT 1 FROM games WHERE has_clock = 1
            UNION ALL SELECT 1 FROM games WHERE deadline IS NOT NULL LIMIT 1) AS one";
        Ok(self.count(timed).await? > 0)
    }

    async fn list_by_first_tag(
        &mut self,
        filter: &GameFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        let mut arguments = vec![Value::number(before.0), Value::number(limit as i64)];
        arguments.extend(filter.tags.iter().map(|tag| Value::text(tag)));
        let from = format!("({}) AS found", filter.sql());
        let mut rows: Vec<GameRow> = self.select_rows(&from, &arguments).await?;
        rows.sort_unstable_by_key(|row| Reverse(row.game));
        Ok(rows)
    }
}

impl GameFilter {
    /// The query for a page. Its arguments are a key to stay below, a limit, and then the tags.
    pub(in crate::store) fn sql(&self) -> String {
        const PAGE: &str = "game < $1 ORDER BY game DESC LIMIT $2";
        let has_tag = |index| {
            format!("EXISTS (SELECT 1 FROM game_tags WHERE game = t.game AND tag = ${index}) AND ")
        };
        let other_tags: String = (4..self.tags.len() + 3).map(has_tag).collect();
        let tagged = |status: Status| {
            let search = format!("game_tags AS t WHERE tag = $3 AND status = {}", status.code());
            format!("SELECT * FROM (SELECT game FROM {search} AND {other_tags}{PAGE}) AS page")
        };
        let condition = match self.status {
            None if self.tags.is_empty() => String::new(),
            Some(status) if self.tags.is_empty() => format!("status = {} AND", status.code()),
            Some(status) => format!("game IN ({}) AND", tagged(status)),
            // The index on tags is by status, so take a page of each status and merge them.
            None => {
                let pages: Vec<_> = Status::ALL.iter().map(|known| tagged(known.0)).collect();
                format!("game IN ({}) AND", pages.join(" UNION ALL "))
            }
        };
        format!("SELECT * FROM games WHERE {condition} {PAGE}")
    }
}

impl DueTime {
    /// The query for a page. Its arguments are the cutoff, the time and key to start after, and a
    /// limit.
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
