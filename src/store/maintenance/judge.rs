//! Replays a whole log, and holds every event against the rules. Only games in progress are kept.

use std::collections::HashMap;

use crate::{
    engine::{Action, Command, Decision, Event, Game, Move, Version},
    store::{Changes, Fact, GameId, Head, Position, Record},
};

#[derive(Default)]
pub(super) struct Judge {
    live: HashMap<Position, Box<Replayed>>,
}

pub(super) struct Replayed {
    pub id: GameId,
    pub head: Head,
    pub game: Game,
}

/// A game that no later event can change.
pub(super) enum Settled {
    Game(Box<Replayed>),
    Deleted(GameId, Position),
}

impl Judge {
    /// The error says what is wrong with the event.
    pub fn step(&mut self, record: &Record) -> Result<Option<Settled>, String> {
        let &Record { position, time, .. } = record;
        match &record.fact {
            Fact::Deleted(id) => Ok(Some(Settled::Deleted(id.clone(), position))),
            Fact::Created(id, rules, standing) => {
                let game = Game::start((**rules).clone(), time);
                if (record.game, record.version, *standing)
                    != (position, Version::FIRST, game.standing())
                {
                    return Err("is not how a game with these rules begins".into());
                }
                let head = Head { key: position, last: position };
                self.live.insert(position, Box::new(Replayed { id: id.clone(), head, game }));
                Ok(None)
            }
            &Fact::Acted(action, standing) => {
                let Replayed { id, head, game } = &mut **self
                    .live
                    .get_mut(&record.game)
                    .ok_or("belongs to no game in progress")?;
                if (record.previous, record.version) != (Some(head.last), game.version().next()) {
                    let (last, version) = (head.last, game.version());
                    return Err(format!(
                        "does not follow version {version} of game {id}, at position {last}: an event is missing"
                    ));
                }
                let event = Event { time, action, standing };
                check(game, &event)
                    .map_err(|problem| format!("breaks the rules of game {id}: {problem}"))?;
                game.apply(&event);
                head.last = position;
                let ended = standing.is_over().then(|| self.live.remove(&record.game)).flatten();
                Ok(ended.map(Settled::Game))
            }
        }
    }

    pub fn head_of(&self, key: Position) -> Option<Head> {
        self.live.get(&key).map(|replayed| replayed.head)
    }

    pub fn forget(&mut self, key: Position) {
        self.live.remove(&key);
    }

    /// The games that the end of the log leaves in progress, oldest first.
    pub fn finish(self) -> Vec<Settled> {
        let mut games: Vec<_> = self.live.into_values().collect();
        games.sort_unstable_by_key(|replayed| replayed.head.key);
        games.into_iter().map(Settled::Game).collect()
    }
}

impl Settled {
    /// Adds its rows of the derived tables.
    pub fn save(&self, changes: &mut Changes) {
        match self {
            Self::Deleted(id, position) => changes.save_tombstone(id, *position),
            Self::Game(replayed) => {
                changes.save_game(&replayed.id, replayed.head, &replayed.game);
                changes.save_users(replayed.head.key, &replayed.game);
            }
        }
    }
}

/// Whether the referee, asked at that time, would have logged just this event.
fn check(game: &Game, event: &Event) -> Result<(), String> {
    let command = match (event.action, game.timeout(event.time)) {
        (_, Some(timeout)) if timeout == *event => return Ok(()),
        (_, Some(_)) => return Err("the deadline had passed, and this is not its timeout".into()),
        (Action::TimedOut(_), None) => return Err("no deadline had passed".into()),
        (Action::Resigned(player), None) => Command::Resign { player: player.number() },
        (Action::Aborted, None) => Command::Abort,
        (Action::Moved(player, cell), None) => Command::Move(Move {
            row: cell.row.into(),
            col: cell.col.into(),
            player: player.number(),
            expected_version: None,
            by_bot: true,
        }),
    };
    match game.decide(command, event.time).map_err(|refusal| refusal.to_string())? {
        Decision::New(decided) if decided == *event => Ok(()),
        Decision::New(decided) if decided.time != event.time => {
            Err("it is earlier than the event before".into())
        }
        Decision::New(_) => Err("its outcome is not what the rules give".into()),
        Decision::Repeat(version) => Err(format!("it repeats version {version}")),
    }
}
