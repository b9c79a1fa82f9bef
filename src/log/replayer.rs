//! Replays a whole log in order. It keeps only the games that a later event can change.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{
    event_record::{EventRecord, Payload},
    event_row::EventRow,
    ids::{GameId, Position},
    logged_game::LoggedGame,
    outage_row::OutageRow,
};
use crate::engine::{Game, Outages, Time, TimeContext};

#[derive(Default)]
pub(crate) struct Replayer {
    /// Whether each verdict is held against the rules, and not only each event against its chain.
    is_strict: bool,
    /// Those before the last event, and those still to come.
    outages: Outages,
    pub later_outages: VecDeque<OutageRow>,
    /// The time of the last event.
    pub now: Time,
    open_games: HashMap<Position, Box<LoggedGame>>,
    /// The keys of games that are kept past their ending, because their result is overruled.
    pub overruled: HashSet<Position>,
    /// Games that were found damaged, by key, with the id where it is known.
    pub damaged: BTreeMap<Position, Option<GameId>>,
}

/// A sound event.
pub(crate) struct ReplayedEvent {
    pub game_id: GameId,
    pub record: EventRecord,
    /// The game, if this event ended it and no other will follow.
    pub ended: Option<Box<LoggedGame>>,
}

impl Replayer {
    pub fn strict(outages: Vec<OutageRow>) -> Self {
        Self { is_strict: true, later_outages: outages.into(), ..Self::default() }
    }

    /// Says what is wrong with a damaged row, and skips the later rows of its game with `None`.
    pub fn replay_row(&mut self, row: &EventRow) -> Result<Option<ReplayedEvent>, String> {
        let (key, problem) = match row.decode() {
            Ok(record) if self.damaged.contains_key(&record.game) => return Ok(None),
            Ok(record) => match self.replay_record(record) {
                Ok(replayed) => return Ok(Some(replayed)),
                Err(problem) => (Position(row.game), problem),
            },
            Err(damage) => (row.owner(self.linked_game(row)), damage.problem.to_owned()),
        };
        let named = || GameId::parse(row.game_id.as_deref()?).ok();
        let id =
            self.open_games.remove(&key).map(|logged_game| logged_game.id().clone()).or_else(named);
        let of_game = id.as_ref().map(|id| format!(" (game {id})")).unwrap_or_default();
        self.damaged.entry(key).or_insert(id);
        Err(format!("the event at position {} {problem}{of_game}", row.position))
    }

    /// The error says what is wrong with the event.
    pub fn replay_record(&mut self, record: EventRecord) -> Result<ReplayedEvent, String> {
        let game_id = self.apply(&record)?;
        let is_last = record.ends_game() && !self.overruled.contains(&record.game);
        let ended = if is_last { self.open_games.remove(&record.game) } else { None };
        Ok(ReplayedEvent { game_id, record, ended })
    }

    /// Takes back a game that had ended, for a reader who learns only now that it is overruled.
    pub fn reopen(&mut self, logged_game: LoggedGame) {
        self.overruled.insert(logged_game.key());
        self.open_games.insert(logged_game.key(), Box::new(logged_game));
    }

    /// A game that is kept.
    pub fn open_game(&self, key: Position) -> Option<&LoggedGame> {
        self.open_games.get(&key).map(Box::as_ref)
    }

    /// The games that are still kept, oldest first.
    pub fn open_games(&self) -> Vec<&LoggedGame> {
        let mut logged_games: Vec<_> = self.open_games.values().map(Box::as_ref).collect();
        logged_games.sort_unstable_by_key(|logged_game| logged_game.key());
        logged_games
    }

    fn apply(&mut self, record: &EventRecord) -> Result<GameId, String> {
        while let Some(row) =
            self.later_outages.pop_front_if(|row| row.after_position < record.position.0)
        {
            self.outages.push(row.outage());
        }
        self.now = record.time;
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
                    .get_mut(&record.game)
                    .ok_or("belongs to no game in progress")?;
                if let Some(event) =
                    record.event().filter(|_| self.is_strict && logged_game.is_followed_by(record))
                {
                    let verdict = logged_game.game().review(&event, time_context);
                    verdict.map_err(|problem| format!("breaks the rules: {problem}"))?;
                }
                logged_game.replay(record).map_err(|damage| damage.problem)?;
                Ok(logged_game.id().clone())
            }
        }
    }

    /// The kept game whose last event the row says that it follows.
    fn linked_game(&self, row: &EventRow) -> Option<Position> {
        let previous = Position(row.previous?);
        let named = self.open_game(Position(row.game));
        let mut logged_games = named.into_iter().chain(self.open_games.values().map(Box::as_ref));
        logged_games
            .find(|logged_game| logged_game.last_position() == previous)
            .map(LoggedGame::key)
    }
}
