//! Brings games into memory. The log says whether an id is in use, and `games` only where to start.

use std::collections::HashMap;

use super::{
    contract::{Named, Tables},
    error::Result,
};
use crate::log::{Chain, Coded, Damage, GameId, Kind, Position, Row};

/// Bounds the time and memory of one read of chains. Twice the longest game.
const READ_EVENTS: i64 = 20_000;
const NO_SOUND_ROW: &str = "begins a game that was found damaged, or whose row in `games` is wrong";

/// What the log says about an id.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is only passed on, and is mostly a game")]
pub(crate) enum Found {
    Absent,
    Game(Chain),
    /// With the game's key.
    Damaged(Position, Damage),
    /// At the position of its `deleted` event.
    Deleted(Position),
}

/// A game whose chain is still to be read.
struct Lead {
    id: GameId,
    key: Position,
    last: Position,
    events: i64,
}

impl dyn Tables + '_ {
    /// Answers for some of the ids: the shortest games, as many as one read holds. It is wrong for
    /// a game whose row lags, so such a game must stay in memory.
    pub async fn load(&mut self, ids: &[GameId]) -> Result<Vec<(GameId, Found)>> {
        let (mut found, mut leads) = self.trace(ids).await?;
        leads.sort_unstable_by_key(|lead| lead.events);
        let replayed = self.replay(&leads[..fitting(&leads)]).await?;
        let damaged = replayed.iter().filter(|(_, found)| matches!(found, Found::Damaged(..)));
        let damaged: Vec<_> = damaged.map(|(id, _)| id.clone()).collect();
        found.extend(replayed);
        if !damaged.is_empty() {
            // A deletion between the two reads looks like a missing chain.
            found.extend(self.trace(&damaged).await?.0);
        }
        Ok(found.into_iter().collect())
    }

    /// Replays the games that have events in this stretch of the log which their rows lack.
    pub async fn lagging(
        &mut self,
        mut after: Position,
        until: Position,
    ) -> Result<Vec<(GameId, Found)>> {
        let mut tails: HashMap<i64, (i64, i64)> = HashMap::new();
        while after < until {
            let page = self.page_after(after, 8192).await?;
            after = page.last.unwrap_or(until);
            for row in (page.rows)()? {
                let (last, events) = tails.entry(self.owner(&row).await?).or_default();
                (*last, *events) = (row.position, *events + 1);
            }
        }
        let mut leads = Vec::new();
        for row in self.games_at(&Vec::from_iter(tails.keys().copied())).await? {
            let tail = tails.get(&row.game).filter(|(last, _)| *last > row.last_position);
            if let Some((id, &(last, events))) = row.checked_id().zip(tail) {
                let (key, last) = (Position(row.game), Position(last));
                leads.push(Lead { id, key, last, events: row.version + events });
            }
        }
        let (mut replayed, mut rest) = (Vec::new(), &leads[..]);
        while !rest.is_empty() {
            let (some, later) = rest.split_at(fitting(rest));
            replayed.extend(self.replay(some).await?);
            rest = later;
        }
        Ok(replayed)
    }

    /// Settles the ids that need no replay, and says where the others' chains end.
    async fn trace(&mut self, ids: &[GameId]) -> Result<(HashMap<GameId, Found>, Vec<Lead>)> {
        let mut answers = self.look_up(&Vec::from_iter(ids.iter().map(GameId::as_str))).await?;
        // Only a harmed log has an id twice. Its latest use counts.
        answers.sort_unstable_by(|a, b| (&a.id, b.event).cmp(&(&b.id, a.event)));
        answers.dedup_by(|a, b| a.id == b.id);
        let (mut found, mut leads) = (HashMap::new(), Vec::new());
        for Named { id, event, row } in answers {
            let Ok(id) = GameId::parse(&id) else { continue };
            let damaged = |key, problem| {
                Found::Damaged(Position(key), Damage { position: Position(key), problem })
            };
            let verdict = match (event, row) {
                (None, None) => Found::Absent,
                (Some((at, kind)), None) if kind == Kind::Deleted.code() => {
                    Found::Deleted(Position(at))
                }
                (Some(_), Some(row)) if row.checked_id().as_ref() == Some(&id) => {
                    let (key, last) = (Position(row.game), Position(row.last_position));
                    leads.push(Lead { id, key, last, events: row.version });
                    continue;
                }
                (Some((key, _)), _) => damaged(key, NO_SOUND_ROW),
                // Either the creation has lost its id, or the row has another game's key.
                (None, Some(row)) => {
                    match self.rows_at(&[row.game]).await?.pop().map(|it| it.decode()) {
                        Some(Ok(_)) => Found::Absent,
                        Some(Err(damage)) => damaged(row.game, damage.problem),
                        None => damaged(row.game, "is missing"),
                    }
                }
            };
            found.insert(id, verdict);
        }
        Ok((found, leads))
    }

    async fn replay(&mut self, leads: &[Lead]) -> Result<Vec<(GameId, Found)>> {
        let lasts: Vec<_> = leads.iter().map(|lead| lead.last.0).collect();
        let rows = if lasts.is_empty() { Vec::new() } else { self.chains(&lasts).await? };
        let replay = |lead: &Lead| match fold(lead, &rows) {
            Ok(chain) => (lead.id.clone(), Found::Game(chain)),
            Err(damage) => (lead.id.clone(), Found::Damaged(lead.key, damage)),
        };
        Ok(leads.iter().map(replay).collect())
    }

    /// A row whose own `game` was damaged must still count for its game, or that loses a move.
    async fn owner(&mut self, row: &Row) -> Result<i64> {
        let linked = match row.previous {
            _ if row.is_intact_in(row.game) => return Ok(row.game),
            Some(previous) => self.rows_at(&[previous]).await?.pop().map(|previous| previous.game),
            None => Some(row.position),
        };
        Ok(linked.filter(|&game| row.is_intact_in(game)).unwrap_or(row.game))
    }
}

/// How many of the first games one read holds. A single one always fits.
fn fitting(leads: &[Lead]) -> usize {
    let mut total = 0;
    let fits = |lead: &&Lead| {
        total += lead.events;
        total - lead.events < READ_EVENTS
    };
    leads.iter().take_while(fits).count()
}

/// Picks one chain out of rows that are sorted by position, and replays it.
fn fold(lead: &Lead, rows: &[Row]) -> Result<Chain, Damage> {
    let (mut later, mut position) = (Vec::new(), lead.last);
    let first = loop {
        let index = rows.binary_search_by_key(&position.0, |row| row.position);
        let record =
            rows[index.map_err(|_| Damage { position, problem: "is missing" })?].decode()?;
        let Some(previous) = record.previous.filter(|&it| it < position) else { break record };
        later.push(record);
        position = previous;
    };
    let mut chain = Chain::start(&first)?;
    if (chain.id(), chain.key()) != (&lead.id, lead.key) {
        return Err(Damage { position: lead.last, problem: "belongs to another game" });
    }
    later.iter().rev().try_for_each(|record| chain.follow(record))?;
    Ok(chain)
}
