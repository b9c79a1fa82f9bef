//! Brings games into memory. The log says whether an id is in use, and `games` only where to start.

use std::collections::HashMap;

use serde::Deserialize;

use super::{
    Reader, list,
    repair::{EventTallies, GameToRepair},
    text,
};
use crate::{
    log::{Damage, EventKind, EventRecord, EventRow, GameId, LoggedGame, Position, StoredEnum},
    store::{backend::Dialect, changes::SaveScope, columns::Columns, error::Result, rows::GameRow},
};

/// Bounds the time and memory of one read of chains. A longer game takes several reads.
const READ_EVENTS: i64 = 16_384;

/// What the log says about an id.
#[derive(Debug)]
pub(crate) enum GameLookup {
    Absent(GameId),
    Game(LoggedGame),
    /// With the game's key.
    Damaged(GameId, Position, Damage),
    /// At the position of its `deleted` event.
    Deleted(GameId, Position),
}

pub(crate) struct LoadedGame {
    pub lookup: GameLookup,
    /// What its rows lack.
    pub unsaved: Option<SaveScope>,
}

/// What the tables say about an id, none of it checked.
#[derive(Deserialize)]
struct IdRow {
    id: String,
    /// Of an event that has the id.
    position: Option<i64>,
    /// Only if there is no row, which spares the others a read of their event.
    kind: Option<i64>,
    /// The row for that event or, without one, a row that has the id.
    row: Option<GameRow>,
}

/// A game whose chain is still to be read.
pub(in crate::store) struct GameToReplay {
    pub id: GameId,
    pub key: Position,
    pub last: Position,
    pub event_count: i64,
}

/// Ids, sorted by what it takes to answer for them.
#[derive(Default)]
struct ClassifiedIds {
    settled: Vec<GameLookup>,
    /// In the order of their ids.
    leads: Vec<GameToReplay>,
    suspects: Vec<GameToRepair>,
}

impl LoadedGame {
    /// A damaged game's row is to be marked, so that no sweep comes back to it.
    pub fn new(found: GameLookup, unsaved: Option<SaveScope>) -> Self {
        let is_damaged = matches!(found, GameLookup::Damaged(..));
        Self { lookup: found, unsaved: if is_damaged { Some(SaveScope::Whole) } else { unsaved } }
    }
}

impl GameToReplay {
    pub fn new(id: GameId, row: &GameRow) -> Self {
        Self {
            id,
            key: Position(row.game),
            last: Position(row.last_position),
            event_count: row.version,
        }
    }
}

impl GameLookup {
    /// How many events were replayed for it.
    pub fn event_count(&self) -> usize {
        if let Self::Game(chain) = self { chain.positions().len() } else { 0 }
    }

    pub fn id(&self) -> &GameId {
        match self {
            Self::Game(chain) => chain.id(),
            Self::Absent(id) | Self::Damaged(id, ..) | Self::Deleted(id, _) => id,
        }
    }
}

impl Reader {
    /// Answers for the first id, and for as many of the others as one read holds. It is wrong for
    /// a game whose row lags, so such a game must stay in memory.
    pub async fn load(&mut self, ids: &[GameId]) -> Result<Vec<LoadedGame>> {
        let ClassifiedIds { mut settled, mut leads, suspects } = self.classify(ids).await?;
        settled.extend(self.replay(take_one_read(&mut leads)).await?);
        let mut all = Vec::from_iter(settled.into_iter().map(|found| LoadedGame::new(found, None)));
        all.extend(self.repair(suspects).await?);
        for loaded in &mut all {
            // A deletion between two reads looks like a missing chain.
            if let GameLookup::Damaged(id, ..) = &loaded.lookup
                && let Some(found) = self.classify(std::slice::from_ref(id)).await?.settled.pop()
            {
                *loaded = LoadedGame::new(found, None);
            }
        }
        Ok(all)
    }

    /// Replays the games that have events after the checkpoint which their rows lack.
    pub async fn lagging_games(
        &mut self,
        checkpoint: Position,
        head: Position,
    ) -> Result<Vec<LoadedGame>> {
        let mut tails = EventTallies::new();
        let mut after = checkpoint;
        while after < head
            && let Some(last) = self.extend_tails(&mut tails, after, |_| true).await?
        {
            after = last;
        }
        let lead = |row: GameRow| {
            let tail = tails.get(&row.game).filter(|tail| tail.last.0 > row.last_position)?;
            let events = row.version + tail.events;
            Some(GameToReplay {
                id: row.checked_id()?,
                key: Position(row.game),
                last: tail.last,
                event_count: events,
            })
        };
        let keys: Vec<_> = tails.keys().copied().collect();
        let leads = self.games_at(&keys).await?.into_iter().filter_map(lead).collect();
        let replayed = self.replay_all(leads).await?;
        Ok(replayed
            .into_iter()
            .map(|found| LoadedGame::new(found, Some(SaveScope::Progress)))
            .collect())
    }

    pub(in crate::store) async fn replay_all(
        &mut self,
        mut leads: Vec<GameToReplay>,
    ) -> Result<Vec<GameLookup>> {
        let mut replayed = Vec::new();
        while !leads.is_empty() {
            replayed.extend(self.replay(take_one_read(&mut leads)).await?);
        }
        Ok(replayed)
    }

    async fn classify(&mut self, ids: &[GameId]) -> Result<ClassifiedIds> {
        let mut answers = self.look_up(ids).await?;
        // Only a harmed log has an id twice. Its latest use counts.
        answers.sort_by_cached_key(|named| named.position);
        let answers: HashMap<_, _> = answers.iter().map(|named| (&*named.id, named)).collect();
        let mut traced = ClassifiedIds::default();
        for id in ids.iter().cloned() {
            let Some(named) = answers.get(id.as_str()) else { continue };
            match (named.position.map(Position), &named.row) {
                (None, None) => traced.settled.push(GameLookup::Absent(id)),
                (None, Some(row)) => {
                    traced.settled.push(self.judge_stray(id, Position(row.game)).await?);
                }
                (Some(position), None) if named.kind == Some(EventKind::Deleted.code()) => {
                    traced.settled.push(GameLookup::Deleted(id, position));
                }
                (Some(_), Some(row)) if row.is_intact() && row.game_id == named.id => {
                    traced.leads.push(GameToReplay::new(id, row));
                }
                (Some(key), row) => {
                    let mark = row.clone().filter(GameRow::is_marked_damaged);
                    traced.suspects.push(GameToRepair { id, key, mark });
                }
            }
        }
        Ok(traced)
    }

    /// At least one answer for each id, all from one moment.
    async fn look_up(&mut self, ids: &[GameId]) -> Result<Vec<IdRow>> {
        let columns = GameRow::COLUMNS.iter().map(|column| format!("g.{}", column.name));
        let game = self.array(&Vec::from_iter(columns).join(", "));
        let without_row = self.array("asked.value, e.position, e.kind, NULL");
        let with_row = self.array(&format!("asked.value, e.position, NULL, {game}"));
        let row = format!("CASE WHEN g.game IS NULL THEN {without_row} ELSE {with_row} END");
        let mut ids = Vec::from_iter(ids.iter().map(GameId::as_str));
        // The index is then walked in order.
        ids.sort_unstable();
        self.pack(&row, &look_up_tables(self.dialect()), &[text(&list(&ids))]).await?.unpack()
    }

    /// A row of `games` has the id, and no event does. Either the creation has lost its id, or the
    /// row has another game's key.
    async fn judge_stray(&mut self, id: GameId, key: Position) -> Result<GameLookup> {
        Ok(match self.records_at(&[key]).await? {
            Ok(_) => GameLookup::Absent(id),
            Err(damage) => GameLookup::Damaged(id, key, damage),
        })
    }

    async fn replay(&mut self, leads: Vec<GameToReplay>) -> Result<Vec<GameLookup>> {
        if leads.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.chains_up_to(&Vec::from_iter(leads.iter().map(|it| it.last.0))).await?;
        let mut replayed = Vec::new();
        for lead in leads {
            let mut records = Vec::new();
            let mut unread = walk_back(lead.last, &rows, &mut records);
            while let Ok(Some(position)) = unread {
                let rows = self.chains_up_to(&[position.0]).await?;
                unread = walk_back(position, &rows, &mut records);
            }
            replayed.push(match unread.and_then(|_| fold(&lead, records)) {
                Ok(chain) => GameLookup::Game(chain),
                Err(damage) => GameLookup::Damaged(lead.id, lead.key, damage),
            });
        }
        Ok(replayed)
    }

    /// The events that lead to these, back to the last version that is a multiple of `READ_EVENTS`.
    async fn chains_up_to(&mut self, positions: &[i64]) -> Result<Vec<EventRow>> {
        let chains = format!(
            "(WITH RECURSIVE chain AS (SELECT * FROM events WHERE position {} UNION ALL
                SELECT events.* FROM chain JOIN events ON events.position = chain.previous
                WHERE chain.previous < chain.position AND chain.version % {READ_EVENTS} <> 0)
            SELECT * FROM chain) AS found",
            self.in_list()
        );
        self.events(&chains, &[text(&list(positions))]).await
    }
}

/// `+ 0` keeps PostgreSQL from walking the primary key in search of the maximum.
pub(in crate::store) fn look_up_tables(Dialect { items, collation, .. }: &Dialect) -> String {
    format!(
        "{items} AS asked LEFT JOIN events AS e ON e.game_id {collation} = asked.value
        LEFT JOIN games AS g ON g.game =
            coalesce(e.position, (SELECT max(game + 0) FROM games WHERE game_id = asked.value))"
    )
}

/// The first game, and each later one that still fits.
fn take_one_read(leads: &mut Vec<GameToReplay>) -> Vec<GameToReplay> {
    let mut events = 0;
    let fits = |lead: &mut GameToReplay| {
        let fits = events == 0 || events + lead.event_count <= READ_EVENTS;
        if fits {
            events += lead.event_count.clamp(1, READ_EVENTS);
        }
        fits
    };
    leads.extract_if(.., fits).collect()
}

/// Picks one chain out of rows that are sorted by position, and adds it to `records`, latest first.
/// Returns where the chain goes on, if that is in the next read.
fn walk_back(
    mut position: Position,
    rows: &[EventRow],
    records: &mut Vec<EventRecord>,
) -> Result<Option<Position>, Damage> {
    loop {
        let index = rows.binary_search_by_key(&position.0, |row| row.position);
        let row = &rows[index.map_err(|_| Damage { position, problem: "is missing" })?];
        let record = row.decode()?;
        let previous = record.previous.filter(|&previous| previous < position);
        records.push(record);
        match previous {
            Some(previous) if row.version % READ_EVENTS != 0 => position = previous,
            _ => return Ok(previous),
        }
    }
}

/// Replays records that are latest first.
fn fold(lead: &GameToReplay, mut records: Vec<EventRecord>) -> Result<LoggedGame, Damage> {
    let first = records.pop().ok_or(Damage { position: lead.last, problem: "is missing" })?;
    let mut chain = LoggedGame::from_creation(&first)?;
    if *chain.id() != lead.id || chain.key() != lead.key {
        return Err(Damage { position: lead.last, problem: "belongs to another game" });
    }
    records.iter().rev().try_for_each(|record| chain.replay(record))?;
    Ok(chain)
}
