//! What the contract says must happen, in the plainest code. It shares none with the engine.

mod board;
mod clocks;
mod rulings;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use prost_types::Timestamp;

use self::{
    board::{cell_index, opening_cells, winning_lines},
    clocks::ModelClock,
};
use crate::proto::{event::Kind, *};

/// A reply, or the reason of the refusal.
pub type CallResult<T> = Result<T, String>;

pub const SECOND: i64 = 1_000_000;

#[derive(Clone, Default)]
pub struct Model {
    /// Microseconds since the epoch.
    pub now: i64,
    /// How long ago the command in hand arrived, if that counts.
    pub waited: i64,
    /// Oldest first, deleted ones included.
    pub games: Vec<ModelGame>,
    /// Every event there ever was. In place of a position, each has its index plus one.
    pub log: Vec<Event>,
    /// Places in `games`: of each id, and of the games in progress.
    index_by_id: HashMap<String, usize>,
    running: BTreeSet<usize>,
    /// When the service last stored that it was alive, and when the last outage ended.
    pub alive_time: i64,
    last_outage_end: i64,
}

#[derive(Clone, Default)]
pub struct ModelGame {
    /// The game at each version, without its winning line.
    pub states: Vec<Game>,
    /// What made each version, without what a retry need not repeat.
    kinds: Vec<Kind>,
    notes: Vec<String>,
    clock: ModelClock,
    /// The cells of the moves that can be taken back, oldest first.
    undoable_cells: Vec<usize>,
    /// The deadline in the last event, which an outage does not change.
    logged_deadline: Option<Timestamp>,
    pub is_deleted: bool,
}

impl ModelGame {
    pub fn latest(&self) -> &Game {
        self.states.last().unwrap()
    }
}

impl Model {
    pub fn game(&self, id: &str) -> Option<&ModelGame> {
        self.games.get(*self.index_by_id.get(id)?)
    }

    fn game_mut(&mut self, game: &Game) -> &mut ModelGame {
        &mut self.games[self.index_by_id[&game.game_id]]
    }

    /// Oldest first.
    pub fn running(&self) -> impl Iterator<Item = &Game> {
        self.running.iter().map(|&index| self.games[index].latest())
    }

    pub fn has_clocks(&self) -> bool {
        self.running().any(|game| game.time_control.is_some() || game.move_deadline.is_some())
    }

    pub fn events(&self, id: &str) -> Vec<Event> {
        self.log.iter().filter(|event| event.game_id == id).cloned().collect()
    }

    pub fn stored(&self) -> impl DoubleEndedIterator<Item = &Game> {
        self.games.iter().filter(|model_game| !model_game.is_deleted).map(ModelGame::latest)
    }

    pub fn get(&self, id: &str, version: Option<i32>) -> CallResult<Game> {
        refuse_if(version.is_some_and(|version| version < 1), "INVALID_FIELD")?;
        let model_game = self.game(id).filter(|it| !it.is_deleted).ok_or("GAME_NOT_FOUND")?;
        let version = version.unwrap_or(model_game.latest().version);
        Ok(model_game.states.get(version as usize - 1).ok_or("CURSOR_AHEAD")?.clone())
    }

    /// The request must carry the id, also if the server chose it.
    pub fn create(&mut self, request: &CreateGameRequest) -> CallResult<Game> {
        let size = request.size.unwrap_or(3);
        let win_length = request.win_length.unwrap_or(size);
        let first_player = request.first_player.unwrap_or(1);
        let mut players = request.players.clone();
        players.resize(players.len().max(2), Player::default());
        for (player, symbol) in players.iter_mut().zip(["X", "O", "#", "@"]) {
            player.symbol = symbol.into();
        }
        refuse_if(!(2..=size).contains(&win_length), "INVALID_FIELD")?;
        refuse_if(!(1..=players.len() as i32).contains(&first_player), "INVALID_FIELD")?;
        let CreateGameRequest {
            game_id,
            move_timeout,
            time_control,
            exact_length,
            labels,
            opening,
            ..
        } = request.clone();
        refuse_if(move_timeout.is_some() && time_control.is_some(), "INVALID_FIELD")?;
        let opening_length = opening.len() as i32;
        let initial = time_control.and_then(|control| control.initial);
        let mut game = Game {
            game_id: game_id.clone(),
            size,
            win_length,
            first_player,
            move_timeout,
            time_control,
            exact_length,
            labels: labels.clone(),
            opening_length,
            time_left: players.iter().filter_map(|_| initial).collect(),
            players: players.clone(),
            version: 1,
            status: GameStatus::InProgress.into(),
            winner: Some(0),
            next_player: first_player,
            cells: vec![0; (size * size) as usize],
            create_time: Some(timestamp(self.now)),
            update_time: Some(timestamp(self.now)),
            ..Game::default()
        };
        let cells = opening_cells(game.clone(), &opening).ok_or("INVALID_FIELD")?;
        let created = Kind::Created(event::Created {
            size,
            win_length,
            players,
            first_player,
            move_timeout,
            time_control,
            exact_length,
            labels,
            opening_length,
        });
        if let Some(model_game) = self.game(&game_id) {
            let is_same = |(kind, cell): (&Kind, &Cell)| matches!(kind, Kind::Moved(it) if (it.row, it.col) == (cell.row, cell.col));
            let differs = model_game.kinds[0] != created
                || !model_game.kinds[1..].iter().zip(&opening).all(is_same);
            refuse_if(model_game.is_deleted || differs, "GAME_ALREADY_EXISTS")?;
            return Ok(model_game.latest().clone());
        }
        self.index_by_id.insert(game_id, self.games.len());
        self.running.insert(self.games.len());
        self.games.push(ModelGame::default());
        self.alive_time = if is_timed(&game) { self.now } else { self.alive_time };
        self.give_turn(&mut game, first_player);
        Ok(cells
            .into_iter()
            .fold(self.append_event(game, created), |game, cell| self.apply_move(game, cell)))
    }

    /// The service commits at the present time. Returns whether that is after an outage.
    pub fn store_alive_time(&mut self, has_restarted: bool) -> bool {
        let is_outage = has_restarted || self.now - self.alive_time > 2 * SECOND;
        if is_outage {
            self.apply_outage(self.alive_time.min(self.now), self.now + 5 * SECOND);
        }
        if is_outage || (self.now - self.alive_time).abs() >= SECOND / 4 {
            self.alive_time = self.now;
        }
        is_outage
    }

    pub fn apply_outage(&mut self, start: i64, end: i64) {
        self.last_outage_end = end;
        for &index in &self.running {
            let ModelGame { states, clock, .. } = &mut self.games[index];
            let game = states.last_mut().unwrap();
            if is_timed(game) && !game.paused {
                clock.apply_outage(game, start, end);
            }
        }
    }

    pub fn play(&mut self, request: &MoveRequest) -> CallResult<MoveResponse> {
        let MoveRequest { game_id: id, player, row, col, expected_version } = request.clone();
        refuse_if(player == 0 || row.is_none() || col.is_none(), "INVALID_FIELD")?;
        refuse_if(expected_version.is_some_and(|version| version < 0), "INVALID_FIELD")?;
        let game = self.time_out_if_due(&id)?;
        let moved = Kind::Moved(event::Moved { player, row, col });
        let cell = cell_index(&game, row.unwrap(), col.unwrap()).ok_or("OUT_OF_BOUNDS")?;
        refuse_if(!(1..=game.players.len() as i32).contains(&player), "UNKNOWN_PLAYER")?;
        let expected_version =
            expected_version.map(|version| self.skip_crossable_events(&id, version));
        if let Some(version) = self.repeated_version(&game, &moved, expected_version)? {
            let reply = move_reply(self.get(&id, Some(version))?);
            let bare = MoveResponse { move_deadline: None, time_left: Vec::new(), ..reply.clone() };
            return Ok(if version < game.version { bare } else { reply });
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(game.paused, "GAME_PAUSED")?;
        refuse_if(game.eliminated_players.contains(&player), "PLAYER_ELIMINATED")?;
        refuse_if(is_bot(&game, player), "SEAT_IS_BOT")?;
        refuse_if(game.next_player != player, "NOT_YOUR_TURN")?;
        refuse_if(game.cells[cell] != 0, "CELL_OCCUPIED")?;
        Ok(move_reply(self.apply_move(game, cell)))
    }

    /// A bot moves unless its time has run out.
    pub fn play_bot(&mut self, seen: &Game, cell: Option<i32>) {
        let game = self.time_out_if_due(&seen.game_id).unwrap();
        assert_eq!(cell.is_some(), game.version == seen.version, "the bot of {seen:?}");
        if let Some(cell) = cell {
            assert_eq!(game.cells[cell as usize], 0);
            self.apply_move(game, cell as usize);
        }
    }

    fn apply_move(&mut self, game: Game, cell: usize) -> Game {
        let (player, row, col) =
            (game.next_player, cell as i32 / game.size, cell as i32 % game.size);
        let mut game = self.next_version(game);
        game.cells[cell] = player;
        game.draw_offers.retain(|&offerer| offerer == player);
        if game.version > game.opening_length + 1 {
            self.game_mut(&game).undoable_cells.push(cell);
            self.end_turn(&mut game, true);
        }
        if !winning_lines(&game).is_empty() {
            end_game(&mut game, GameStatus::Won, player, EndReason::Line);
        } else if !game.cells.contains(&0) {
            end_game(&mut game, GameStatus::Draw, 0, EndReason::BoardFull);
        } else {
            self.pass_turn(&mut game);
        }
        self.append_event(
            game,
            Kind::Moved(event::Moved { player, row: Some(row), col: Some(col) }),
        )
    }

    pub fn resign(&mut self, id: &str, player: i32, expected: Option<i32>) -> CallResult<Game> {
        refuse_if(player == 0 || expected.is_some_and(|version| version < 0), "INVALID_FIELD")?;
        let game = self.time_out_if_due(id)?;
        refuse_if(!(1..=game.players.len() as i32).contains(&player), "UNKNOWN_PLAYER")?;
        let resigned = Kind::Resigned(event::Resigned { player });
        if self.repeated_version(&game, &resigned, expected)?.is_some()
            || self.has_happened(id, &resigned)
        {
            return Ok(game);
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(game.eliminated_players.contains(&player), "PLAYER_ELIMINATED")?;
        refuse_if(is_bot(&game, player), "SEAT_IS_BOT")?;
        let mut game = self.next_version(game);
        self.eliminate(&mut game, player, EndReason::Resignation);
        Ok(self.append_event(game, resigned))
    }

    /// Declares this winner, or with none aborts.
    pub fn declare_or_abort(&mut self, request: &EndGameRequest) -> CallResult<Game> {
        let EndGameRequest { game_id: ref id, winner, expected_version: expected, ref note } =
            *request;
        refuse_if(expected.is_some_and(|version| version < 0), "INVALID_FIELD")?;
        refuse_if(note.len() > 256, "INVALID_FIELD")?;
        let (game, number) = (self.time_out_if_due(id)?, winner.unwrap_or(0));
        refuse_if(!(0..=game.players.len() as i32).contains(&number), "UNKNOWN_PLAYER")?;
        let declared = Kind::Declared(event::Declared { note: note.clone() });
        let (kind, status, reason) = match winner {
            None => (Kind::Aborted(event::Aborted {}), GameStatus::Aborted, EndReason::Aborted),
            Some(0) => (declared, GameStatus::Draw, EndReason::Declared),
            Some(_) => (declared, GameStatus::Won, EndReason::Declared),
        };
        let ModelGame { states, kinds, .. } = self.game(id).unwrap();
        let mut past = kinds.iter().zip(states);
        let is_same =
            past.any(|(it, then)| *it == without_details(&kind) && then.winner == Some(number));
        refuse_if(
            self.repeated_version(&game, &kind, expected)?.is_some() && !is_same,
            "VERSION_MISMATCH",
        )?;
        if is_same {
            return Ok(game);
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(game.eliminated_players.contains(&number), "PLAYER_ELIMINATED")?;
        let mut game = self.next_version(game);
        self.end_turn(&mut game, false);
        end_game(&mut game, status, number, reason);
        Ok(self.append_event(game, kind))
    }

    pub fn abort(&mut self, id: &str) -> CallResult<Game> {
        self.declare_or_abort(&EndGameRequest { game_id: id.into(), ..Default::default() })
    }

    pub fn delete(&mut self, id: &str, expired: bool) -> CallResult<()> {
        let index = *self.index_by_id.get(id).ok_or("GAME_NOT_FOUND")?;
        self.running.remove(&index);
        let model_game = &mut self.games[index];
        if !std::mem::replace(&mut model_game.is_deleted, true) {
            let game = model_game.latest().clone();
            let Game { game_id, version, update_time: time, .. } = self.next_version(game);
            let (position, kind) =
                (self.head() + 1, Some(Kind::Deleted(event::Deleted { expired })));
            self.log.push(Event { game_id, version, position, time, kind, ..Event::default() });
        }
        Ok(())
    }

    pub fn sweep_deadlines(&mut self) {
        for game in self.running().cloned().collect::<Vec<_>>() {
            self.time_out_if_due(&game.game_id).unwrap();
        }
    }

    pub fn clean_up(&mut self, abort_idle: Option<Duration>, retention: Option<Duration>) {
        for game in self.stored().cloned().collect::<Vec<_>>() {
            let quiet = self.now - micros(game.update_time.unwrap());
            let limit =
                if is_over(&game) { retention } else { abort_idle.filter(|_| can_idle(&game)) };
            match limit.filter(|limit| quiet >= limit.as_micros() as i64) {
                Some(_) if is_over(&game) => self.delete(&game.game_id, true).unwrap(),
                Some(_) => drop(self.abort(&game.game_id).unwrap()),
                None => {}
            }
        }
    }

    pub fn head(&self) -> i64 {
        self.log.len() as i64
    }

    /// The contract allows any of the winning lines, so this checks the one given and removes it.
    pub fn check_and_remove_line(&self, id: &str, line: &mut Vec<Cell>) {
        let game = self.game(id).unwrap().latest();
        let line =
            line.drain(..).map(|cell| cell_index(game, cell.row(), cell.col()).unwrap()).collect();
        assert!(winning_lines(game).contains(&line), "{line:?} is no winning line of {game:?}");
    }

    /// The game, after the timeout that is due, if one is.
    pub fn time_out_if_due(&mut self, id: &str) -> CallResult<Game> {
        let game = self.get(id, None)?;
        if game.move_deadline.is_none_or(|deadline| self.now - self.waited < micros(deadline)) {
            return Ok(game);
        }
        let player = game.next_player;
        let mut game = self.next_version(game);
        let ModelGame { kinds, clock, .. } = self.game(id).unwrap();
        let moves = kinds.iter().filter(|kind| matches!(kind, Kind::Moved(_))).count() as i32;
        let is_no_show = moves == game.opening_length || clock.awaits_first_move(&game);
        let forfeits = game.time_control.is_some_and(|control| control.forfeit_no_shows);
        self.eliminate(&mut game, player, EndReason::Timeout);
        if is_no_show && !forfeits {
            end_game(&mut game, GameStatus::Aborted, 0, EndReason::Timeout);
        }
        Ok(self.append_event(game, Kind::TimedOut(event::TimedOut { player })))
    }

    /// The version that this kind of event made right after the expected one, if that is past.
    fn repeated_version(
        &self,
        game: &Game,
        kind: &Kind,
        expected: Option<i32>,
    ) -> CallResult<Option<i32>> {
        let Some(version) = expected.filter(|&version| version != game.version) else {
            return Ok(None);
        };
        let ModelGame { kinds, notes, .. } = self.game(&game.game_id).unwrap();
        refuse_if(kinds.get(version as usize) != Some(&without_details(kind)), "VERSION_MISMATCH")?;
        refuse_if(notes[version as usize] != note_of(kind), "VERSION_MISMATCH")?;
        Ok(Some(version + 1))
    }

    fn eliminate(&mut self, game: &mut Game, player: i32, reason: EndReason) {
        game.eliminated_players.push(player);
        game.eliminated_players.sort_unstable();
        game.draw_offers.retain(|&offerer| offerer != player);
        self.game_mut(game).undoable_cells.clear();
        if let [winner] = remaining_players(game)[..] {
            self.end_turn(game, false);
            end_game(game, GameStatus::Won, winner, reason);
        } else if game.draw_offers == remaining_players(game) {
            self.end_turn(game, false);
            end_game(game, GameStatus::Draw, 0, EndReason::Agreement);
        } else if game.next_player == player {
            self.end_turn(game, false);
            self.pass_turn(game);
        }
    }

    fn end_turn(&mut self, game: &mut Game, has_moved: bool) {
        if is_timed(game) && !game.paused {
            self.game_mut(game).clock.end_turn(game, has_moved);
        }
    }

    fn pass_turn(&mut self, game: &mut Game) {
        let players = remaining_players(game);
        let next = players.iter().find(|&&player| player > game.next_player);
        self.give_turn(game, *next.unwrap_or(&players[0]));
    }

    fn give_turn(&mut self, game: &mut Game, player: i32) {
        let now = micros(game.update_time.unwrap());
        game.next_player = player;
        if is_timed(game) {
            self.games[self.index_by_id[&game.game_id]].clock.start_turn(
                game,
                now.max(self.now),
                self.last_outage_end,
            );
        }
        game.move_deadline.take_if(|_| game.paused);
    }

    fn has_happened(&self, id: &str, kind: &Kind) -> bool {
        self.game(id).unwrap().kinds.contains(kind)
    }

    /// A game's time never runs backwards, even if the clock does.
    fn next_version(&self, game: Game) -> Game {
        let time = timestamp((self.now - self.waited).max(micros(game.update_time.unwrap())));
        Game { version: game.version + 1, update_time: Some(time), ..game }
    }

    fn append_event(&mut self, mut game: Game, kind: Kind) -> Game {
        let symbol = |&cell: &i32| match cell {
            0 => ".",
            player => &game.players[player as usize - 1].symbol,
        };
        let row = |row: &[i32]| row.iter().map(symbol).collect::<Vec<_>>().join(" ");
        game.board = game.cells.chunks(game.size as usize).map(row).collect();
        self.log.push(Event {
            game_id: game.game_id.clone(),
            version: game.version,
            position: self.head() + 1,
            time: game.update_time,
            kind: Some(kind.clone()),
            status: game.status,
            winner: game.winner,
            next_player: game.next_player,
            end_reason: game.end_reason,
            move_deadline: game.move_deadline,
            time_left: game.time_left.clone(),
            paused: game.paused,
            draw_offers: game.draw_offers.clone(),
            players: if is_over(&game) { game.players.clone() } else { Vec::new() },
            labels: if is_over(&game) { game.labels.clone() } else { Default::default() },
        });
        let index = self.index_by_id[&game.game_id];
        let model_game = &mut self.games[index];
        let logged = std::mem::replace(&mut model_game.logged_deadline, game.move_deadline);
        model_game.states.last_mut().into_iter().for_each(|earlier| earlier.move_deadline = logged);
        model_game.states.push(game.clone());
        model_game.kinds.push(without_details(&kind));
        model_game.notes.push(note_of(&kind));
        if is_over(&game) {
            self.running.remove(&index);
        }
        game
    }
}

pub fn refuse_if(condition: bool, reason: &str) -> CallResult<()> {
    if condition { Err(reason.into()) } else { Ok(()) }
}

pub fn is_timed(game: &Game) -> bool {
    game.time_control.is_some() || game.move_timeout.is_some()
}

/// For a game in progress.
pub fn can_idle(game: &Game) -> bool {
    !is_timed(game) && !game.paused && !is_bots_turn(game)
}

pub fn is_over(game: &Game) -> bool {
    game.status() != GameStatus::InProgress
}

pub fn has_labels(game: &Game, labels: &BTreeMap<String, String>) -> bool {
    labels.iter().all(|(key, value)| game.labels.get(key) == Some(value))
}

fn is_bot(game: &Game, player: i32) -> bool {
    player > 0 && game.players[player as usize - 1].bot() != BotLevel::Unspecified
}

pub fn is_bots_turn(game: &Game) -> bool {
    is_bot(game, game.next_player) && !game.paused
}

pub fn micros(time: Timestamp) -> i64 {
    time.seconds * SECOND + i64::from(time.nanos) / 1000
}

pub fn timestamp(micros: i64) -> Timestamp {
    Timestamp { seconds: micros / SECOND, nanos: (micros % SECOND * 1000) as i32 }
}

fn move_reply(game: Game) -> MoveResponse {
    let Game { winner, status, next_player, version, end_reason, move_deadline, time_left, .. } =
        game;
    MoveResponse {
        winner,
        status,
        next_player,
        version,
        winning_line: Vec::new(),
        end_reason,
        move_deadline,
        time_left,
    }
}

fn remaining_players(game: &Game) -> Vec<i32> {
    (1..=game.players.len() as i32).filter(|it| !game.eliminated_players.contains(it)).collect()
}

fn end_game(game: &mut Game, status: GameStatus, winner: i32, reason: EndReason) {
    game.set_status(status);
    game.set_end_reason(reason);
    game.winner = Some(winner);
    game.next_player = 0;
    game.move_deadline = None;
    game.paused = false;
    game.draw_offers.clear();
}

/// Without its note and its cleared cells.
fn without_details(kind: &Kind) -> Kind {
    match kind {
        Kind::Declared(_) => Kind::Declared(event::Declared::default()),
        Kind::Ruled(event::Ruled { ruling, .. }) => {
            let ruling =
                ruling.as_ref().map(|it| Ruling { action: it.action, note: String::new() });
            Kind::Ruled(event::Ruled { ruling, cleared: Vec::new() })
        }
        _ => kind.clone(),
    }
}

fn note_of(kind: &Kind) -> String {
    match kind {
        Kind::Declared(declared) => declared.note.clone(),
        Kind::Ruled(ruled) => ruled.ruling.clone().unwrap().note,
        _ => String::new(),
    }
}
