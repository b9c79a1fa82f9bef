//! Lists of games. The tables say which, and memory has the last word on each.

use std::collections::HashMap;

use crate::{
    engine::{Game, GameSummary},
    log::{GameId, Position},
    service::{
        Service,
        error::Result,
        queue::job::GameIds,
        writer::{
            batch::{Batch, JobContext},
            cache::CacheEntry,
        },
    },
    store::{AccessMode, GameFilter, GameRow, SaveScope, tags_of},
};

/// Games fetched at a time while a page is filled.
const CHUNK: usize = 100;
/// A board needs a replay, and few large ones fit on a page.
const CHUNK_WITH_BOARDS: usize = 16;

pub(crate) struct ListQuery {
    pub filter: GameFilter,
    /// Only games created before this position.
    pub before: Position,
    pub limit: usize,
    pub with_boards: bool,
}

pub(crate) struct Listed {
    key: Position,
    pub id: GameId,
    pub summary: GameSummary,
    /// Only `with_boards`.
    pub game: Option<Game>,
}

/// What memory says of a row's game.
enum Glance {
    Known(Box<Listed>),
    NotInMemory(Position, GameId),
}

impl Service {
    /// Offers games to `take`, newest first, until it declines one or the limit is reached.
    /// Returns the `before` of the next page, if there is one.
    pub async fn list(
        &self,
        ListQuery { filter, mut before, limit, with_boards }: ListQuery,
        mut take: impl FnMut(&Listed) -> bool,
    ) -> Result<Option<Position>> {
        let _permit = self.read_permit()?;
        let mut rows = self.reader().await?.list(&filter, before, limit + 1).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        for chunk in rows.chunks(if with_boards { CHUNK_WITH_BOARDS } else { CHUNK }) {
            for mut listed in self.look_up(chunk, with_boards).await? {
                let GameSummary { state, rules, .. } = &mut listed.summary;
                state.set_deadline(state.current_deadline(rules, &self.shared.published.outages()));
                // The game may have ended since the query, or a derived row may be wrong.
                if matches(&filter, &listed.summary) && !take(&listed) {
                    return Ok(Some(before));
                }
                before = listed.key;
            }
        }
        Ok(rows.last().filter(|_| has_more).map(|row| Position(row.game)))
    }

    /// Leaves out a game that is known to be damaged, or was just deleted.
    async fn look_up(&self, rows: &[GameRow], with_boards: bool) -> Result<Vec<Listed>> {
        let glances = self.glance(rows, with_boards).await?;
        // Read after the glance: the row of a game that is not in memory does not lag.
        let cold_key = |glance: &Glance| match glance {
            Glance::Known(_) => None,
            Glance::NotInMemory(key, _) => Some(key.0),
        };
        let cold: Vec<_> = glances.iter().filter_map(cold_key).collect();
        let mut stored = HashMap::new();
        if !cold.is_empty() {
            stored = self.reader().await?.summaries(&cold).await?;
        }
        let listed = |glance| match glance {
            Glance::Known(listed) => Some(*listed),
            Glance::NotInMemory(key, id) => {
                Some(Listed { key, id, summary: stored.remove(&key.0)?, game: None })
            }
        };
        Ok(glances.into_iter().filter_map(listed).collect())
    }

    /// A game is loaded only for its board, or to repair its row.
    async fn glance(&self, rows: &[GameRow], with_boards: bool) -> Result<Vec<Glance>> {
        let name = |row: &GameRow| {
            let id = GameId::parse(&row.game_id).ok().filter(|_| !row.is_mark())?;
            Some((Position(row.game), id, row.is_intact()))
        };
        let named: Vec<_> = rows.iter().filter_map(name).collect();
        let needed = named.iter().filter(|(.., is_intact)| with_boards || !is_intact);
        let needed: GameIds = needed.map(|(_, id, _)| id.clone()).collect();
        let permit = self.shared.queue.admit(self.class, named.len())?;
        let glance_at_all = move |context: &mut JobContext| {
            let glance =
                |&(key, ref id, is_intact)| glance(context, key, id, is_intact, with_boards);
            Ok(named.iter().filter_map(glance).collect())
        };
        self.shared.queue.run(permit, AccessMode::Read, needed, glance_at_all).await
    }
}

/// `None` if the game is gone or damaged, or if the row is not its own.
fn glance(
    context: &mut JobContext,
    key: Position,
    id: &GameId,
    is_row_intact: bool,
    with_board: bool,
) -> Option<Glance> {
    if !context.cache.contains(id) {
        return Some(Glance::NotInMemory(key, id.clone()));
    }
    let copy = |entry: &mut CacheEntry, _: &mut Batch| {
        if !is_row_intact {
            entry.mark_unsaved(SaveScope::Repair);
        }
        let logged_game = entry.logged_game()?;
        let summary = logged_game.game().summary();
        let game = with_board.then(|| logged_game.game().clone());
        Ok(Listed { key: logged_game.key(), id: id.clone(), summary, game })
    };
    let listed = context.with_game(id, copy).ok().filter(|listed| listed.key == key)?;
    Some(Glance::Known(Box::new(listed)))
}

fn matches(filter: &GameFilter, game: &GameSummary) -> bool {
    let has_status = filter.status.is_none_or(|status| status == game.state.status());
    has_status && filter.tags.iter().all(|tag| tags_of(&game.rules).contains(tag))
}
