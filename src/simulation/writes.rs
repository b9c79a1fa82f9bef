//! Steps that change games, or the world around them.

use futures_util::future::join_all;
use tonic::Request;

use super::{
    Simulation,
    model::{Outcome, SECOND, is_bot, micros},
    outcome,
    streams::Cursor,
};
use crate::grpc::proto::{game_service_server::GameService, *};

impl Simulation {
    pub async fn create(&mut self) {
        let mut request = self.any_creation();
        let reply = self.any_server().create_game(Request::new(request.clone())).await;
        let actual = outcome(reply).map(|reply| reply.game.unwrap());
        let expected = self.expect_creation(&mut request, actual.as_ref().map(|it| &it.game_id));
        self.compare_games(&request, actual, expected);
    }

    pub async fn create_batch(&mut self) {
        use batch_create_games_response::result::Outcome::{GameId, Refused};
        let games: Vec<_> = (0..self.batch_size(5)).map(|_| self.any_creation()).collect();
        let request = Request::new(BatchCreateGamesRequest { games: games.clone() });
        let reply = outcome(self.any_server().batch_create_games(request).await).unwrap();
        assert_eq!(reply.results.len(), games.len());
        for (mut request, result) in games.into_iter().zip(reply.results) {
            let actual = match result.outcome.unwrap() {
                GameId(id) => Ok(id),
                Refused(refusal) => Err(refusal.reason),
            };
            let expected = self.expect_creation(&mut request, actual.as_ref());
            self.compare(&request, actual, expected.map(|game| game.game_id));
        }
    }

    pub async fn play(&mut self) {
        let request = self.any_move();
        self.send_move(request).await;
    }

    pub async fn play_batch(&mut self) {
        use batch_move_response::result::Outcome::{Played, Refused};
        // The model goes first, so that a move can build on the ones before it.
        let (moves, expected): (Vec<_>, Vec<_>) = (0..self.batch_size(12))
            .map(|_| {
                let request = self.any_move();
                let expected = self.expect_move(&request);
                (request, expected)
            })
            .unzip();
        let request = Request::new(BatchMoveRequest { moves: moves.clone() });
        let reply = outcome(self.any_server().batch_move(request).await).unwrap();
        assert_eq!(reply.results.len(), moves.len());
        for ((request, expected), result) in moves.iter().zip(expected).zip(reply.results) {
            let actual = match result.outcome.unwrap() {
                Played(played) => Ok(played),
                Refused(refusal) => Err(refusal.reason),
            };
            self.compare_moves(request, actual, expected);
        }
    }

    /// Moves in different games, each sent twice at once, as by a client that retries too soon.
    pub async fn play_at_once(&mut self) {
        let mut moves: Vec<_> = (0..4).map(|_| self.any_retryable_move()).collect();
        moves.sort_by_key(|request| request.game_id.clone());
        moves.dedup_by_key(|request| request.game_id.clone());
        moves.extend_from_within(..);
        let servers: Vec<_> = moves.iter().map(|_| self.any_replica()).collect();
        let calls = moves.iter().zip(servers).map(|(request, server)| {
            self.replicas[server].handlers.r#move(Request::new(request.clone()))
        });
        let (replies, head) = (join_all(calls).await, self.model.head());
        for (request, reply) in moves.iter().zip(replies) {
            let expected = self.expect_move(request);
            self.compare_moves(request, outcome(reply), expected);
        }
        self.adopt_order_after(head).await;
    }

    /// Plays the turns that the poll finds. Any legal move will do.
    pub async fn play_bots(&mut self) {
        let service = self.any_server().service.clone();
        let mut found = service.overdue_turns().await.unwrap();
        found.sort();
        let is_overdue = |game: &&Game| {
            is_bot(game, game.next_player)
                && micros(game.update_time.unwrap()) <= self.model.now - SECOND
        };
        let mut due: Vec<_> = self.model.stored().filter(is_overdue).cloned().collect();
        due.sort_by_key(|game| game.game_id.clone());
        assert!(
            found.iter().map(|id| id.as_str()).eq(due.iter().map(|game| &game.game_id)),
            "{found:?}"
        );
        for (id, game) in found.into_iter().zip(due) {
            service.play_turn(&id).await.unwrap();
            let cells = service.read(id).await.unwrap().game.cells();
            let cell = (0..).zip(&game.cells).find(|&(cell, &owner)| cells[cell as usize] != owner);
            self.note_if(cell.is_some(), "bot's move");
            self.model.play_bot(&game, cell.map(|(cell, _)| cell));
        }
    }

    pub async fn resign(&mut self) {
        let game_id = self.any_game().game_id;
        let request = ResignRequest { game_id, player: self.random.i32(0..=4) };
        let reply = self.any_server().resign(Request::new(request.clone())).await;
        let expected = self.model.resign(&request.game_id, request.player);
        self.compare_games(&request, outcome(reply).map(|it| it.game.unwrap()), expected);
    }

    pub async fn abort(&mut self) {
        let request = AbortGameRequest { game_id: self.any_game().game_id };
        let reply = self.any_server().abort_game(Request::new(request.clone())).await;
        let expected = self.model.abort(&request.game_id);
        self.compare_games(&request, outcome(reply).map(|it| it.game.unwrap()), expected);
    }

    pub async fn delete(&mut self) {
        let game_id = match self.watchers.last().map(|watcher| watcher.cursor.clone()) {
            Some(Cursor::Game(watched, _)) if self.random.bool() => watched,
            _ => self.any_game().game_id,
        };
        let request = DeleteGameRequest { game_id };
        let reply = self.any_server().delete_game(Request::new(request.clone())).await;
        let expected = self.model.delete(&request.game_id);
        self.compare(&request, outcome(reply).map(drop), expected);
    }

    pub fn jump_clock(&mut self) {
        let now = self.model.now;
        self.model.now = match (self.random.u8(..8), self.any_game().move_deadline) {
            (0, _) => now - self.random.i64(0..5 * SECOND),
            (1, _) => now + self.random.i64(0..10 * SECOND),
            // The last moment in time, and the first that is too late.
            (2 | 3, Some(deadline)) => micros(deadline) - self.random.i64(0..=1),
            _ => now + self.random.i64(0..SECOND),
        };
        self.note_if(self.model.now < now, "clock set back");
        self.clock.set(self.model.now);
    }

    /// Deadlines go first: which overdue games a clean-up also times out is not specified.
    pub async fn sweep(&mut self) {
        let head = self.model.head();
        self.any_server().service.sweep_deadlines().await.unwrap();
        self.model.sweep_deadlines();
        self.note_if(self.model.head() > head, "timeout by sweep");
        self.adopt_order_after(head).await;

        let head = self.model.head();
        self.any_server().service.clean_up().await.unwrap();
        self.model.clean_up(self.options.abort_idle, self.options.retention);
        for event in &self.model.log[head as usize..] {
            let case =
                if event.winner.is_some() { "idle game aborted" } else { "old game deleted" };
            self.met.insert(case.into());
        }
        self.adopt_order_after(head).await;
    }

    pub fn any_retryable_move(&mut self) -> MoveRequest {
        let mut request = self.any_move();
        let version = self.model.history(&request.game_id).map_or(1, |it| it.latest().version);
        request.expected_version.get_or_insert(version);
        request
    }

    pub async fn send_move(&mut self, request: MoveRequest) {
        let reply = self.any_server().r#move(Request::new(request.clone())).await;
        let expected = self.expect_move(&request);
        self.compare_moves(&request, outcome(reply), expected);
    }

    fn expect_creation(
        &mut self,
        request: &mut CreateGameRequest,
        given_id: Result<&String, &String>,
    ) -> Outcome<Game> {
        if let ("", Ok(id)) = (request.game_id.as_str(), given_id) {
            assert!(!id.is_empty() && self.model.history(id).is_none(), "{id:?} is not a new id");
            request.game_id = id.clone();
        }
        let head = self.model.head();
        let expected = self.model.create(request);
        self.note_if(expected.is_ok() && self.model.head() == head, "repeated creation");
        expected
    }

    pub fn expect_move(&mut self, request: &MoveRequest) -> Outcome<MoveResponse> {
        let head = self.model.head();
        let expected = self.model.play(request);
        self.note_if(expected.is_ok() && self.model.head() == head, "repeated move");
        self.note_if(expected.is_err() && self.model.head() > head, "late move");
        expected
    }

    pub fn compare_moves(
        &mut self,
        request: &MoveRequest,
        mut actual: Outcome<MoveResponse>,
        expected: Outcome<MoveResponse>,
    ) {
        if let Ok(played) = actual.as_mut()
            && expected.as_ref().is_ok_and(|it| it.status() == GameStatus::Won)
        {
            self.model.take_line(&request.game_id, &mut played.winning_line);
        }
        self.compare(request, actual, expected);
    }
}
