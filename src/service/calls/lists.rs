//! Lists of games. The derived tables say which games, and memory has the last word on each.

use std::collections::HashMap;

use super::list_filter::GameFilter;
use crate::{
    engine::GameSummary,
    log::{GameId, Position},
    service::{
        Service,
        error::Result,
        queue::{CachedSummary, ListedGame, ListedRow, Request},
    },
    store::GameRow,
};

/// While a filter drops rows that the indexes find, each query asks for twice as many, up to this.
const MAX_QUERY_ROWS: usize = 1024;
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
        let index_filter = filter.for_indexes();
        let chunk_size = if with_boards { CHUNK_GAMES_WITH_BOARDS } else { CHUNK_GAMES };
        let mut count = 0;
        let mut last_accepted = before;
        // One game beyond the limit shows whether there is another page.
        let mut query_rows = limit + 1;
        loop {
            let mut reader = self.reader().await?;
            let mut rows = reader.list(&index_filter, before, query_rows).await?;
            let last_of_full_query = rows.get(query_rows - 1).map(|row| Position(row.game));
            if let Some(span) = &filter.created {
                reader.retain_created_within(&mut rows, span).await?;
            }
            drop(reader);

            for chunk in rows.chunks(chunk_size) {
                for listed in self.summarize(chunk, with_boards).await? {
                    // No index knows whose turn it is, and the game may have ended since the query.
                    if !filter.matches(&listed.summary) {
                        continue;
                    }
                    if count == limit || !accept(&listed) {
                        return Ok(Some(last_accepted));
                    }
                    count += 1;
                    last_accepted = listed.key;
                }
            }
            let Some(last) = last_of_full_query else { return Ok(None) };
            before = last;
            query_rows = MAX_QUERY_ROWS.min(2 * query_rows);
        }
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
        let mut games = Vec::from_iter(cached.into_iter().filter_map(listed));
        let outages = self.shared.published.outages();
        for ListedGame { summary: GameSummary { state, rules, .. }, .. } in &mut games {
            state.set_deadline(state.current_deadline(rules, &outages));
        }
        Ok(games)
    }
}

fn listed_row(row: &GameRow) -> Option<ListedRow> {
    if row.is_marked_damaged() {
        return None;
    }
    let id = GameId::parse(&row.game_id).ok()?;
    Some(ListedRow { key: Position(row.game), id, is_intact: row.matches_checksum() })
}
