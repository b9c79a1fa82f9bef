//! Creating, playing, resigning, ending and deleting a game, each with its checks in order.

use super::{
    CallResult, Model, ModelGame,
    board::{cell_index, opening_cells},
    clocks::ModelTurnEnd,
    events::without_details,
    game::{end_game, is_bot, is_over, is_seated, is_timed},
    refuse_if,
    time::timestamp,
};
use crate::proto::{event::Kind, *};

impl Model {
    /// Creates a game. The request must carry the id, even if the server chose it.
    pub fn create(&mut self, request: &CreateGameRequest) -> CallResult<Game> {
        let mut game = self.new_game(request)?;
        let opening = opening_cells(game.clone(), &request.opening).ok_or("INVALID_FIELD")?;
        let created = created_event(&game);
        if let Some(model_game) = self.game(&game.game_id) {
            let mut moves = model_game.kinds[1..].iter().zip(&request.opening);
            let is_retry =
                model_game.kinds[0] == created && moves.all(|(kind, cell)| is_move_on(kind, cell));
            refuse_if(model_game.is_deleted || !is_retry, "GAME_ALREADY_EXISTS")?;
            return Ok(model_game.latest().clone());
        }
        self.index_by_id.insert(game.game_id.clone(), self.games.len());
        self.running.insert(self.games.len());
        self.games.push(ModelGame::default());
        if is_timed(&game) {
            self.alive_time = self.now;
        }
        let first_player = game.first_player;
        self.give_turn(&mut game, first_player);
        game = self.append_event(game, created);
        for cell in opening {
            game = self.apply_move(game, cell);
        }
        Ok(game)
    }

    pub fn play(&mut self, request: &MoveRequest) -> CallResult<MoveResponse> {
        let MoveRequest { game_id: id, player, row, col, expected_version } = request.clone();
        refuse_if(player == 0 || row.is_none() || col.is_none(), "INVALID_FIELD")?;
        refuse_if(expected_version.is_some_and(|version| version < 0), "INVALID_FIELD")?;
        let game = self.time_out_if_due(&id)?;
        let moved = Kind::Moved(event::Moved { player, row, col });
        let cell = cell_index(&game, row.unwrap(), col.unwrap()).ok_or("OUT_OF_BOUNDS")?;
        refuse_if(!is_seated(&game, player), "UNKNOWN_PLAYER")?;
        let expected_version =
            expected_version.map(|version| self.skip_crossable_events(&id, version));
        if let Some(version) = self.repeated_version(&game, &moved, expected_version)? {
            let reply = move_reply(self.get(&id, Some(version))?);
            if version < game.version {
                // The game has moved on, so the clocks of that version would mislead.
                return Ok(MoveResponse { move_deadline: None, time_left: Vec::new(), ..reply });
            }
            return Ok(reply);
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(game.paused, "GAME_PAUSED")?;
        refuse_if(game.eliminated_players.contains(&player), "PLAYER_ELIMINATED")?;
        refuse_if(is_bot(&game, player), "SEAT_IS_BOT")?;
        refuse_if(game.next_player != player, "NOT_YOUR_TURN")?;
        refuse_if(game.cells[cell] != 0, "CELL_OCCUPIED")?;
        Ok(move_reply(self.apply_move(game, cell)))
    }

    /// Plays the cell that the real bot chose in the game as it was `seen`. The bot must have
    /// moved, unless its time had run out.
    pub fn play_bot(&mut self, seen: &Game, cell: Option<i32>) {
        let game = self.time_out_if_due(&seen.game_id).unwrap();
        assert_eq!(cell.is_some(), game.version == seen.version, "the bot of {seen:?}");
        if let Some(cell) = cell {
            assert_eq!(game.cells[cell as usize], 0);
            self.apply_move(game, cell as usize);
        }
    }

    pub fn resign(&mut self, id: &str, player: i32, expected: Option<i32>) -> CallResult<Game> {
        refuse_if(player == 0 || expected.is_some_and(|version| version < 0), "INVALID_FIELD")?;
        let game = self.time_out_if_due(id)?;
        refuse_if(!is_seated(&game, player), "UNKNOWN_PLAYER")?;
        let resigned = Kind::Resigned(event::Resigned { player });
        let is_retry = self.repeated_version(&game, &resigned, expected)?.is_some();
        if is_retry || self.has_happened(id, &resigned) {
            return Ok(game);
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(game.eliminated_players.contains(&player), "PLAYER_ELIMINATED")?;
        refuse_if(is_bot(&game, player), "SEAT_IS_BOT")?;
        let mut game = self.next_version(game);
        self.eliminate(&mut game, player, EndReason::Resignation);
        Ok(self.append_event(game, resigned))
    }

    /// Ends the game with the request's winner, where 0 is a draw, or aborts it if there is none.
    pub fn declare_or_abort(&mut self, request: &EndGameRequest) -> CallResult<Game> {
        let EndGameRequest { game_id: ref id, winner, expected_version: expected, ref note } =
            *request;
        refuse_if(expected.is_some_and(|version| version < 0), "INVALID_FIELD")?;
        refuse_if(note.len() > 256, "INVALID_FIELD")?;
        let game = self.time_out_if_due(id)?;
        let number = winner.unwrap_or(0);
        refuse_if(!(0..=game.players.len() as i32).contains(&number), "UNKNOWN_PLAYER")?;
        let declared = Kind::Declared(event::Declared { note: note.clone() });
        let (kind, status, reason) = match winner {
            None => (Kind::Aborted(event::Aborted {}), GameStatus::Aborted, EndReason::Aborted),
            Some(0) => (declared, GameStatus::Draw, EndReason::Declared),
            Some(_) => (declared, GameStatus::Won, EndReason::Declared),
        };
        let ModelGame { states, kinds, .. } = self.game(id).unwrap();
        let mut past = kinds.iter().zip(states);
        let has_same_ending = past.any(|(past_kind, state)| {
            *past_kind == without_details(&kind) && state.winner == Some(number)
        });
        let is_retry = self.repeated_version(&game, &kind, expected)?.is_some();
        refuse_if(is_retry && !has_same_ending, "VERSION_MISMATCH")?;
        if has_same_ending {
            return Ok(game);
        }
        refuse_if(is_over(&game), "GAME_OVER")?;
        refuse_if(game.eliminated_players.contains(&number), "PLAYER_ELIMINATED")?;
        let mut game = self.next_version(game);
        self.end_turn(&mut game, ModelTurnEnd::Interrupted);
        end_game(&mut game, status, number, reason);
        Ok(self.append_event(game, kind))
    }

    pub fn abort(&mut self, id: &str) -> CallResult<Game> {
        self.declare_or_abort(&EndGameRequest { game_id: id.into(), ..Default::default() })
    }

    /// Deletes a game as a caller would.
    pub fn delete(&mut self, id: &str) -> CallResult<()> {
        self.append_deletion(id, event::Deleted { expired: false })
    }

    /// Deletes a game as `--retention` would.
    pub fn delete_expired(&mut self, id: &str) -> CallResult<()> {
        self.append_deletion(id, event::Deleted { expired: true })
    }

    fn append_deletion(&mut self, id: &str, deleted: event::Deleted) -> CallResult<()> {
        let index = *self.index_by_id.get(id).ok_or("GAME_NOT_FOUND")?;
        if self.games[index].is_deleted {
            return Ok(());
        }
        self.games[index].is_deleted = true;
        self.running.remove(&index);
        let game = self.next_version(self.games[index].latest().clone());
        self.log.push(Event {
            game_id: game.game_id,
            version: game.version,
            position: self.head() + 1,
            time: game.update_time,
            kind: Some(Kind::Deleted(deleted)),
            ..Event::default()
        });
        Ok(())
    }

    /// The game that a request describes, with its defaults filled in and before its opening.
    fn new_game(&self, request: &CreateGameRequest) -> CallResult<Game> {
        let CreateGameRequest { move_timeout, time_control, exact_length, .. } = *request;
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
        refuse_if(move_timeout.is_some() && time_control.is_some(), "INVALID_FIELD")?;
        let time_left = match time_control.and_then(|control| control.initial) {
            Some(initial) => vec![initial; players.len()],
            None => Vec::new(),
        };
        Ok(Game {
            game_id: request.game_id.clone(),
            size,
            win_length,
            first_player,
            move_timeout,
            time_control,
            exact_length,
            labels: request.labels.clone(),
            opening_length: request.opening.len() as i32,
            time_left,
            awaited_players: match time_control.and_then(|control| control.first_move) {
                Some(_) => (1..=players.len() as i32).collect(),
                None => Vec::new(),
            },
            players,
            version: 1,
            status: GameStatus::InProgress.into(),
            winner: Some(0),
            next_player: first_player,
            cells: vec![0; (size * size) as usize],
            create_time: Some(timestamp(self.now)),
            update_time: Some(timestamp(self.now)),
            ..Game::default()
        })
    }
}

fn created_event(game: &Game) -> Kind {
    Kind::Created(event::Created {
        size: game.size,
        win_length: game.win_length,
        players: game.players.clone(),
        first_player: game.first_player,
        move_timeout: game.move_timeout,
        time_control: game.time_control,
        exact_length: game.exact_length,
        labels: game.labels.clone(),
        opening_length: game.opening_length,
    })
}

fn is_move_on(kind: &Kind, cell: &Cell) -> bool {
    matches!(kind, Kind::Moved(moved) if moved.row == cell.row && moved.col == cell.col)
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
