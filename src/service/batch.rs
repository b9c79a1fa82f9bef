//! Runs operations on games in memory, and collects what must be written for them to count.

use std::collections::HashMap;

use super::{
    cache::Entry,
    error::{Cause, Error, Result},
    job::{Op, Played, Reply, Snapshot},
};
use crate::{
    engine::{Command, Decision, Event, Game, Rules, Standing, Time, Version},
    store::{Changes, Fact, Found, GameId, Head, Notice, Position, Record},
};

pub(super) struct Batch {
    pub changes: Changes,
    /// The last position given out.
    pub head: Position,
    /// Games in which a bot came on turn.
    pub bot_turns: Vec<GameId>,
    now: Time,
    /// By game. Finding one costs a pass over the board, and a batch may repeat a win many times.
    winning_lines: HashMap<Position, Vec<(i32, i32)>>,
}

/// A game that is there and readable.
struct Open<'a> {
    id: &'a GameId,
    head: &'a mut Head,
    game: &'a mut Game,
    lags: &'a mut bool,
}

impl Batch {
    pub fn new(head: Position, now: Time) -> Self {
        Self {
            changes: Changes::default(),
            head,
            bot_turns: Vec::new(),
            now,
            winning_lines: HashMap::new(),
        }
    }

    pub fn run(&mut self, id: &GameId, entry: &mut Entry, op: Op) -> Result<Reply> {
        let reply = match op {
            Op::Read => Open::new(id, entry).map(|open| open.snapshot()),
            Op::Create { rules, wants_game, .. } => self.create(id, entry, rules, wants_game),
            Op::Command(command) => {
                Open::new(id, entry).and_then(|open| self.command(open, command))
            }
            Op::Delete => self.delete(id, entry),
            Op::Tend { idle } => Open::new(id, entry).map(|open| self.tend(open, idle)),
        };
        reply.map_err(|error| error.about(id))
    }

    fn create(
        &mut self,
        id: &GameId,
        entry: &mut Entry,
        rules: Rules,
        wants_game: bool,
    ) -> Result<Reply> {
        match &entry.found {
            Found::Deleted(_) => return Err(Cause::IdRetired(id.clone()).into()),
            Found::Game(_, game) if *game.rules() != rules => {
                return Err(Cause::IdTaken(id.clone()).into());
            }
            Found::Game(..) | Found::Damaged(..) => {}
            Found::Absent => {
                let game = Game::start(rules.clone(), self.now);
                let fact = Fact::Created(id.clone(), Box::new(rules), game.standing());
                let key = self.append(id, None, Version::FIRST, self.now, fact);
                let head = Head { key, last: key };
                self.changes.save_game(id, head, &game);
                self.changes.save_users(key, &game);
                self.bot_turns.extend(game.bot_on_turn().map(|_| id.clone()));
                entry.found = Found::Game(head, game);
            }
        }
        Open::new(id, entry).map(|open| if wants_game { open.snapshot() } else { Reply::Done })
    }

    fn command(&mut self, mut open: Open, command: Command) -> Result<Reply> {
        self.expire(&mut open);
        let decision = open.game.decide(command, self.now);
        let version = match decision.map_err(|refusal| Error::from(refusal).at(open.game))? {
            Decision::Repeat(version) => version,
            Decision::New(event) => self.record(&mut open, event),
        };
        Ok(match command {
            Command::Move(_) => Reply::Played(self.played(&open, version)),
            Command::Resign { .. } | Command::Abort => open.snapshot(),
        })
    }

    /// The reply to the move that made `version`, which for a retry may lie in the past.
    fn played(&mut self, Open { head, game, .. }: &Open, version: Version) -> Played {
        if let Some(player) = game.next_player_at(version) {
            let standing = Standing::turn(player, None);
            return Played { version, standing, winning_line: Vec::new() };
        }
        let line = self.winning_lines.entry(head.key).or_insert_with(|| game.winning_line());
        Played { version, standing: game.standing(), winning_line: line.clone() }
    }

    fn tend(&mut self, mut open: Open, idle: Option<Time>) -> Reply {
        self.expire(&mut open);
        if idle.is_some_and(|idle| open.game.update_time() <= idle)
            && let Ok(Decision::New(event)) = open.game.decide(Command::Abort, self.now)
        {
            self.record(&mut open, event);
        }
        // Moves leave the stored times behind, so a sweep can come early. This sets them right.
        self.save(&mut open);
        Reply::Done
    }

    fn delete(&mut self, id: &GameId, entry: &mut Entry) -> Result<Reply> {
        let (head, version, time) = match &entry.found {
            Found::Absent => return Err(Cause::NotFound(id.clone()).into()),
            Found::Deleted(_) => return Ok(Reply::Done),
            Found::Game(head, game) => (*head, game.version(), self.now.max(game.update_time())),
            Found::Damaged(head, _, version) => (*head, *version, self.now),
        };
        let position = self.append(id, None, version.next(), time, Fact::Deleted(id.clone()));
        self.changes.remove_game(head);
        self.changes.save_tombstone(id, position);
        (entry.found, entry.lags) = (Found::Deleted(position), false);
        Ok(Reply::Done)
    }

    /// A deadline holds from the moment it passes, whether or not the sweep has come by.
    fn expire(&mut self, open: &mut Open) {
        if let Some(event) = open.game.timeout(self.now) {
            self.record(open, event);
        }
    }

    fn record(&mut self, open: &mut Open, event: Event) -> Version {
        let was_bots_turn = open.game.bot_on_turn().is_some();
        open.game.apply(&event);
        let (version, fact) = (open.game.version(), Fact::Acted(event.action, event.standing));
        open.head.last = self.append(open.id, Some(*open.head), version, event.time, fact);
        *open.lags = true;

        let is_bots_turn = open.game.bot_on_turn().is_some();
        if is_bots_turn {
            self.bot_turns.push(open.id.clone());
        }
        if event.standing.is_over() {
            self.changes.save_users(open.head.key, open.game);
        }
        // Lists need the end at once, and a bot's turn must outlive a restart. The rest can wait.
        if event.standing.is_over() || was_bots_turn || is_bots_turn {
            self.save(open);
        }
        version
    }

    fn save(&mut self, open: &mut Open) {
        self.changes.save_game(open.id, *open.head, open.game);
        *open.lags = false;
    }

    fn append(
        &mut self,
        id: &GameId,
        chain: Option<Head>,
        version: Version,
        time: Time,
        fact: Fact,
    ) -> Position {
        let position = self.head.next();
        let (game, previous) = chain.map_or((position, None), |head| (head.key, Some(head.last)));
        let record = Record { position, game, previous, version, time, fact };
        self.changes.notices.push(Notice { game_id: id.clone(), record });
        self.head = position;
        position
    }
}

impl<'a> Open<'a> {
    fn new(id: &'a GameId, Entry { found, lags, .. }: &'a mut Entry) -> Result<Self> {
        match found {
            Found::Game(head, game) => Ok(Self { id, head, game, lags }),
            Found::Absent => Err(Cause::NotFound(id.clone()).into()),
            Found::Deleted(_) => Err(Cause::Deleted(id.clone()).into()),
            Found::Damaged(_, damage, _) => Err((*damage).into()),
        }
    }

    fn snapshot(&self) -> Reply {
        let (id, head, game) = (self.id.clone(), *self.head, self.game.clone());
        Reply::Game(Box::new(Snapshot { id, head, game }))
    }
}
