//! Lists of games. The derived tables say which games, and memory has the last word on each.

use std::collections::HashMap;

use crate::{
    engine::GameSummary,
    log::{GameId, Position},
    service::{
        Service,
        error::Result,
        queue::{CachedSummary, ListedGame, ListedRow, Request},
    },
    store::{GameFilter, GameRow, tags_of},
};

/// How many games are fetched at a time while a page is filled.
const CHUNK_GAMES: usize = 100;
/// The same for a list with boards. A board needs a replay, and few large ones fit on a page.
const CHUNK_GAMES_WITH_BOARDS: usize = 16;

pub(crate) struct ListQuery {
    pub filter: GameFilter,
    /// Lists only games that were created before this position.
    pub before: Position,
    pub limit: usize,
    pub with_boards: bool,
}

impl Service {
    /// Offers games to `accept`, newest first, until it declines one or the limit is reached.
    /// Returns the `before` of the next page, if there is one.
    pub async fn list_games(
        &self,
        ListQuery { filter, mut before, limit, with_boards }: ListQuery,
        mut accept: impl FnMut(&ListedGame) -> bool,
    ) -> Result<Option<Position>> {
        let _permit = self.read_permit()?;
        let mut rows = self.reader().await?.list(&filter, before, limit + 1).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let chunk_size = if with_boards { CHUNK_GAMES_WITH_BOARDS } else { CHUNK_GAMES };
        for chunk in rows.chunks(chunk_size) {
            for mut listed in self.summarize(chunk, with_boards).await? {
                let GameSummary { state, rules, .. } = &mut listed.summary;
                state.set_deadline(state.current_deadline(rules, &self.shared.published.outages()));
                // The game may have ended since the query, or its row may be wrong.
                if matches(&filter, &listed.summary) && !accept(&listed) {
                    return Ok(Some(before));
                }
                before = listed.key;
            }
        }
        if !has_more {
            return Ok(None);
        }
        Ok(rows.last().map(|row| Position(row.game)))
    }

    /// Summarizes each game from memory, or else from the tables. Leaves out a game that is known
    /// to be damaged, or was just deleted.
    async fn summarize(&self, rows: &[GameRow], with_boards: bool) -> Result<Vec<ListedGame>> {
        let rows = Vec::from_iter(rows.iter().filter_map(listed_row));
        let permit = self.shared.queue.admit(self.class, rows.len())?;
        let request = |reply| Request::Summarize { rows, with_boards, reply };
        let cached = self.ask_writer(permit, request).await?;

        // The rows are read again, because a game may have been saved and evicted since the query.
        let uncached_key = |summary: &CachedSummary| match summary {
            CachedSummary::Cached(_) => None,
            CachedSummary::NotCached { key, .. } => Some(key.0),
        };
        let uncached_keys = Vec::from_iter(cached.iter().filter_map(uncached_key));
        let mut stored = HashMap::new();
        if !uncached_keys.is_empty() {
            stored = self.reader().await?.summaries(&uncached_keys).await?;
        }

        let listed = |summary| match summary {
            CachedSummary::Cached(listed) => Some(*listed),
            CachedSummary::NotCached { key, id } => {
                Some(ListedGame { key, id, summary: stored.remove(&key.0)?, game: None })
            }
        };
        Ok(cached.into_iter().filter_map(listed).collect())
    }
}

fn listed_row(row: &GameRow) -> Option<ListedRow> {
    if row.is_marked_damaged() {
        return None;
    }
    let id = GameId::parse(&row.game_id).ok()?;
    Some(ListedRow { key: Position(row.game), id, is_intact: row.matches_checksum() })
}

fn matches(filter: &GameFilter, game: &GameSummary) -> bool {
    let has_status = filter.status.is_none_or(|status| status == game.state.status());
    has_status && filter.tags.iter().all(|tag| tags_of(&game.rules).contains(tag))
}
