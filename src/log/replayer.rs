//! Replays a whole log in order, and finds the damage in it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{
    event_record::{EventRecord, Payload},
    event_row::EventRow,
    ids::{GameId, Position},
    logged_game::LoggedGame,
    outage_row::OutageRow,
};
use crate::engine::{Game, Outages, Time, TimeContext};

/// A replay in progress. To bound its memory, it keeps only the open games: those that a later
/// event can still change.
#[derive(Default)]
pub(crate) struct Replayer {
    /// Whether each event is also judged again by the rules. Otherwise it need only fit its game.
    is_strict: bool,
    /// The outages before the last event.
    outages: Outages,
    /// The outages that the replay has not reached yet, in order.
    pub pending_outages: VecDeque<OutageRow>,
    /// The time of the last event.
    pub last_event_time: Time,
    /// The open games, by key.
    open_games: HashMap<Position, Box<LoggedGame>>,
    /// The keys of the games that stay open after their end, because an overrule will follow.
    pub overruled: HashSet<Position>,
    /// The games that were found damaged, by key, each with its id if that is known.
    pub damaged: BTreeMap<Position, Option<GameId>>,
}

/// An event that was replayed without error.
pub(crate) struct ReplayedEvent {
    pub game_id: GameId,
    pub record: EventRecord,
    /// The game, if this event ended it and no other will follow.
    pub ended: Option<Box<LoggedGame>>,
}

impl Replayer {
    /// A replayer that judges each event again. It needs the outages to work out the deadlines.
    pub fn strict(outages: Vec<OutageRow>) -> Self {
        Self { is_strict: true, pending_outages: outages.into(), ..Self::default() }
    }

    /// Replays the next row. The error says what is wrong with a damaged row. The later rows of
    /// that row's game are skipped, and give `None`.
    pub fn replay_row(&mut self, row: &EventRow) -> Result<Option<ReplayedEvent>, String> {
        let (key, problem) = match row.decode() {
            Ok(record) if self.damaged.contains_key(&record.game_key) => return Ok(None),
            Ok(record) => match self.replay_record(record) {
                Ok(replayed) => return Ok(Some(replayed)),
                Err(problem) => (Position(row.game), problem),
            },
            Err(damage) => (row.true_game_key(self.linked_game(row)), damage.problem.to_owned()),
        };
        let id = match self.open_games.remove(&key) {
            Some(logged_game) => Some(logged_game.id().clone()),
            None => row.game_id.as_deref().and_then(|id| GameId::parse(id).ok()),
        };
        let of_game = id.as_ref().map(|id| format!(" (game {id})")).unwrap_or_default();
        self.damaged.entry(key).or_insert(id);
        Err(format!("the event at position {} {problem}{of_game}", row.position))
    }

    /// Replays the next record. The error says what is wrong with it.
    pub fn replay_record(&mut self, record: EventRecord) -> Result<ReplayedEvent, String> {
        let game_id = self.apply(&record)?;
        let is_last = record.ends_game() && !self.overruled.contains(&record.game_key);
        let ended = if is_last { self.open_games.remove(&record.game_key) } else { None };
        Ok(ReplayedEvent { game_id, record, ended })
    }

    /// Opens a finished game again, for a caller who learns only now that an overrule follows.
    pub fn reopen(&mut self, logged_game: LoggedGame) {
        self.overruled.insert(logged_game.key());
        self.open_games.insert(logged_game.key(), Box::new(logged_game));
    }

    /// The open game with this key.
    pub fn open_game(&self, key: Position) -> Option<&LoggedGame> {
        self.open_games.get(&key).map(Box::as_ref)
    }

    /// The open games, oldest first.
    pub fn open_games(&self) -> Vec<&LoggedGame> {
        let mut logged_games: Vec<_> = self.open_games.values().map(Box::as_ref).collect();
        logged_games.sort_unstable_by_key(|logged_game| logged_game.key());
        logged_games
    }

    /// Applies a record to its game, and returns the game's id.
    fn apply(&mut self, record: &EventRecord) -> Result<GameId, String> {
        while let Some(row) =
            self.pending_outages.pop_front_if(|row| row.after_position < record.position.0)
        {
            self.outages.push(row.outage());
        }
        self.last_event_time = record.time;
        let time_context = TimeContext::new(record.time, &self.outages);
        match &record.payload {
            Payload::Deleted(id, _) => Ok(id.clone()),
            Payload::Created(id, rules, state) => {
                let logged_game =
                    LoggedGame::from_creation(record).map_err(|damage| damage.problem)?;
                if self.is_strict && !Game::begins_with(rules, state, time_context) {
                    return Err("is not how a game with these rules begins".into());
                }
                self.open_games.insert(record.position, Box::new(logged_game));
                Ok(id.clone())
            }
            Payload::Acted(..) => {
                let logged_game = self
                    .open_games
                    .get_mut(&record.game_key)
                    .ok_or("belongs to no game in progress")?;
                if self.is_strict
                    && logged_game.is_followed_by(record)
                    && let Some(event) = record.event()
                {
                    let verdict = logged_game.game().review(&event, time_context);
                    verdict.map_err(|problem| format!("breaks the rules: {problem}"))?;
                }
                logged_game.replay(record).map_err(|damage| damage.problem)?;
                Ok(logged_game.id().clone())
            }
        }
    }

    /// The key of the open game whose last event is the row's `previous`. The game that the row
    /// names is tried first, which mostly spares a search.
    fn linked_game(&self, row: &EventRow) -> Option<Position> {
        let previous = Position(row.previous?);
        let named = self.open_game(Position(row.game));
        let mut logged_games = named.into_iter().chain(self.open_games.values().map(Box::as_ref));
        logged_games
            .find(|logged_game| logged_game.last_position() == previous)
            .map(LoggedGame::key)
    }
}
