//! Creating, playing, resigning, ending and deleting a game, each with its checks in order.

use super::{
    CallResult, Model, ModelGame,
    board::{cell_index, opening_cells},
    events::without_details,
    game::{end_game, is_bot, is_over, is_timed},
    refuse_if,
    time::timestamp,
};
use crate::proto::{event::Kind, *};

impl Model {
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
