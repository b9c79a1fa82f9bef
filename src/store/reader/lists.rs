//! The queries on the derived tables: lists of games, and the games that are due for a chore.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    ops::Range,
};

use serde::Deserialize;

use super::{Reader, json_list};
use crate::{
    engine::{GameSummary, Status, Time},
    log::{EventRow, Payload, Position, StoredEnum},
    store::{
        columns::Value,
        error::Result,
        rows::{GameRow, is_user_tag},
    },
};

/// How many of a tag's newest games are sampled to tell how rare the tag is.
const SAMPLE_GAMES: i64 = 256;
/// The end of a query for the keys below `$1`, newest first, up to a limit of `$2`.
const PAGE: &str = "game < $1 ORDER BY game DESC LIMIT $2";

/// The games that a list asks the indexes for.
pub(crate) struct IndexFilter {
    /// A game must have one of these.
    pub statuses: Vec<Status>,
    /// A game must have all of these. In a player's list, that player's is the first.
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
    /// The games created before a position, newest first.
    pub async fn list(
        &mut self,
        filter: &IndexFilter,
        before: Position,
        limit: usize,
    ) -> Result<Vec<GameRow>> {
        if filter.statuses.is_empty() {
            return Ok(Vec::new());
        }
        let tags = self.rarest_tag_first(filter, before).await?;
        let mut arguments = vec![Value::number(before.0), Value::number(limit as i64)];
        arguments.extend(tags.into_iter().map(Value::text));
        let from = format!("({}) AS found", filter.sql());
        let mut rows: Vec<GameRow> = self.select_rows(&from, &arguments).await?;
        rows.sort_unstable_by_key(|row| Reverse(row.game));
        Ok(rows)
    }

    /// Drops the rows of the games that were created outside a span. That time is only in the log,
    /// where it need not rise with the key, because a clock can go back.
    pub async fn retain_created_within(
        &mut self,
        rows: &mut Vec<GameRow>,
        span: &Range<Time>,
    ) -> Result<()> {
        let keys = json_list(&Vec::from_iter(rows.iter().map(|row| row.game)));
        let from = format!("events WHERE position {} AND time >= $2 AND time < $3", self.in_list());
        let arguments =
            [Value::text(&keys), Value::number(span.start.0), Value::number(span.end.0)];
        let within: Vec<[i64; 1]> = self.select("position", &from, &arguments).await?;
        let within: HashSet<i64> = within.into_iter().flatten().collect();
        rows.retain(|row| within.contains(&row.game));
        Ok(())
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

    pub async fn count_games_in_progress(&mut self) -> Result<u64> {
        self.count(&format!("games WHERE status = {}", Status::InProgress.code())).await
    }

    /// Whether any game has a deadline, or is paused under a `time_control`.
    pub async fn has_timed_games(&mut self) -> Result<bool> {
        let timed = "(SELECT 1 FROM games WHERE has_clock = 1
            UNION ALL SELECT 1 FROM games WHERE deadline IS NOT NULL LIMIT 1) AS one";
        Ok(self.count(timed).await? > 0)
    }

    /// Orders a filter's tags for [`IndexFilter::sql`], which goes through the games of the first.
    async fn rarest_tag_first<'a>(
        &mut self,
        filter: &'a IndexFilter,
        before: Position,
    ) -> Result<Vec<&'a str>> {
        if filter.tags.len() < 2 {
            return Ok(filter.tags.iter().map(String::as_str).collect());
        }
        let keys = filter.keys_sql(1);
        let sample = format!("(SELECT game FROM ({keys}) AS pages WHERE {PAGE}) AS sample");
        let from =
            format!("(SELECT count(*) AS size, min(game) AS oldest FROM {sample}) AS counted");
        let mut ranked = Vec::new();
        for (index, tag) in filter.tags.iter().enumerate() {
            let arguments =
                [Value::number(before.0), Value::number(SAMPLE_GAMES), Value::text(tag)];
            let row = self.select("size, oldest", &from, &arguments).await?.pop();
            let (size, oldest): (i64, Option<i64>) = row.unwrap_or_default();
            // Among common tags the player's goes first, so that a page never costs more than
            // their games. After that, the rarer the tag, the further back its newest games reach.
            let is_players = index == 0 && is_user_tag(tag);
            ranked.push((size, !is_players, oldest, tag.as_str()));
        }
        ranked.sort_unstable();
        Ok(ranked.into_iter().map(|(.., tag)| tag).collect())
    }
}

impl IndexFilter {
    /// The query for a page. Its arguments are a key to stay below, a limit, and then the tags.
    pub(in crate::store) fn sql(&self) -> String {
        if self.tags.is_empty() && self.statuses.len() == Status::ALL.len() {
            return format!("SELECT * FROM games WHERE {PAGE}");
        }
        format!("SELECT * FROM games WHERE game IN ({}) AND {PAGE}", self.keys_sql(self.tags.len()))
    }

    /// The query for the keys of the games with this many tags. The indexes are by status, so it
    /// takes a page of each status.
    fn keys_sql(&self, tag_count: usize) -> String {
        let source =
            if tag_count == 0 { "games WHERE" } else { "game_tags AS t WHERE tag = $3 AND" };
        let has_tag = |index| {
            format!("EXISTS (SELECT 1 FROM game_tags WHERE game = t.game AND tag = ${index}) AND ")
        };
        let other_tags: String = (4..tag_count + 3).map(has_tag).collect();
        let page = |status: &Status| {
            let search = format!("{source} status = {} AND {other_tags}{PAGE}", status.code());
            format!("SELECT * FROM (SELECT game FROM {search}) AS page")
        };
        Vec::from_iter(self.statuses.iter().map(page)).join(" UNION ALL ")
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
