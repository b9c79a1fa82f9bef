//! Steps that create, play, end and delete games.

use futures_util::future::join_all;
use tonic::Request;

use super::streams::StreamCursor;
use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{Simulation, call_result, model::CallResult},
};

impl Simulation {
    pub async fn create(&mut self) {
        let request = self.random_creation();
        self.send_creation(request).await;
    }

    pub async fn send_creation(&mut self, mut request: CreateGameRequest) {
        let reply = self.random_server().create_game(Request::new(request.clone())).await;
        let actual = call_result(reply).map(|reply| reply.game.unwrap());
        let expected =
            self.expect_creation(&mut request, actual.as_ref().ok().map(|game| &game.game_id));
        self.compare_games(&request, actual, expected);
    }

    pub async fn create_batch(&mut self) {
        use batch_create_games_response::result::Outcome::{GameId, Refused};
        let games: Vec<_> = (0..self.batch_size(5)).map(|_| self.random_creation()).collect();
        let request = Request::new(BatchCreateGamesRequest { games: games.clone() });
        let reply = call_result(self.random_server().batch_create_games(request).await).unwrap();
        assert_eq!(reply.results.len(), games.len());
        for (mut request, result) in games.into_iter().zip(reply.results) {
            let actual = match result.outcome.unwrap() {
                GameId(id) => Ok(id),
                Refused(refusal) => Err(refusal.reason),
            };
            let expected = self.expect_creation(&mut request, actual.as_ref().ok());
            self.compare(&request, actual, expected.map(|game| game.game_id));
        }
    }

    pub async fn play(&mut self) {
        let request = self.random_move();
        self.send_move(request).await;
    }

    pub async fn play_batch(&mut self) {
        use batch_move_response::result::Outcome::{Played, Refused};
        // The model goes first, so that a move can build on the ones before it.
        let mut moves = Vec::new();
        let mut expected = Vec::new();
        for _ in 0..self.batch_size(12) {
            let request = self.random_move();
            expected.push(self.expect_move(&request));
            moves.push(request);
        }
        let request = Request::new(BatchMoveRequest { moves: moves.clone() });
        let reply = call_result(self.random_server().batch_move(request).await).unwrap();
        assert_eq!(reply.results.len(), moves.len());
        for ((request, expected), result) in moves.iter().zip(expected).zip(reply.results) {
            let actual = match result.outcome.unwrap() {
                Played(played) => Ok(played),
                Refused(refusal) => Err(refusal.reason),
            };
            self.compare_moves(request, actual, expected);
        }
    }

    /// Sends moves in different games, each twice at once, as a client that retries too soon would.
    pub async fn play_concurrently(&mut self) {
        let mut moves: Vec<_> = (0..4).map(|_| self.random_retryable_move()).collect();
        moves.sort_by_key(|request| request.game_id.clone());
        moves.dedup_by_key(|request| request.game_id.clone());
        moves.extend_from_within(..);
        let servers: Vec<_> = moves.iter().map(|_| self.random_replica()).collect();
        let calls = moves.iter().zip(servers).map(|(request, server)| {
            self.replicas[server].handlers.r#move(Request::new(request.clone()))
        });
        let replies = join_all(calls).await;
        let head = self.model.head();
        for (request, reply) in moves.iter().zip(replies) {
            let expected = self.expect_move(request);
            self.compare_moves(request, call_result(reply), expected);
        }
        self.adopt_log_order_after(head).await;
    }

    pub async fn resign(&mut self) {
        let game = self.random_game();
        let player = self.random.i32(0..=4);
        let expected_version = self.random_expected_version(&game);
        self.send_resignation(ResignRequest { game_id: game.game_id, player, expected_version })
            .await;
    }

    pub async fn abort_or_end(&mut self) {
        let game = self.random_game();
        let winner = if self.random.bool() { Some(self.random.i32(-1..=3)) } else { None };
        let expected_version = self.random_expected_version(&game);
        let game_id = game.game_id;
        let note = if winner.is_some() { self.random_note() } else { String::new() };
        let request = EndGameRequest { game_id: game_id.clone(), winner, expected_version, note };
        let expected = self.model.declare_or_abort(&request);
        let actual = if winner.is_some() {
            let reply = self.random_server().end_game(Request::new(request.clone())).await;
            call_result(reply).map(|reply| reply.game)
        } else {
            let request = Request::new(AbortGameRequest { game_id, expected_version });
            call_result(self.random_server().abort_game(request).await).map(|reply| reply.game)
        };
        self.compare_games(&request, actual.map(Option::unwrap), expected);
    }

    /// Deletes a game, often one that is being watched.
    pub async fn delete(&mut self) {
        let game_id = match self.watchers.last().map(|watcher| watcher.cursor.clone()) {
            Some(StreamCursor::Game(watched, _)) if self.random.bool() => watched,
            _ => self.random_game().game_id,
        };
        let request = DeleteGameRequest { game_id };
        let reply = self.random_server().delete_game(Request::new(request.clone())).await;
        let expected = self.model.delete(&request.game_id);
        self.compare(&request, call_result(reply).map(drop), expected);
    }

    pub async fn send_resignation(&mut self, request: ResignRequest) {
        let reply = self.random_server().resign(Request::new(request.clone())).await;
        let expected =
            self.model.resign(&request.game_id, request.player, request.expected_version);
        self.compare_games(&request, call_result(reply).map(|reply| reply.game.unwrap()), expected);
    }

    pub async fn send_move(&mut self, request: MoveRequest) {
        let reply = self.random_server().r#move(Request::new(request.clone())).await;
        let expected = self.expect_move(&request);
        self.compare_moves(&request, call_result(reply), expected);
    }

    /// Creates the game in the model. A request with no id takes the one that the server gave.
    fn expect_creation(
        &mut self,
        request: &mut CreateGameRequest,
        given_id: Option<&String>,
    ) -> CallResult<Game> {
        if let Some(id) = given_id
            && request.game_id.is_empty()
        {
            assert!(!id.is_empty() && self.model.game(id).is_none(), "{id:?} is not a new id");
            request.game_id = id.clone();
        }
        let head = self.model.head();
        let expected = self.model.create(request);
        self.record_case_if(expected.is_ok() && self.model.head() == head, "repeated creation");
        expected
    }

    /// Plays the move in the model, and returns the answer that the server must give.
    pub fn expect_move(&mut self, request: &MoveRequest) -> CallResult<MoveResponse> {
        let head = self.model.head();
        let expected = self.model.play(request);
        self.record_case_if(expected.is_ok() && self.model.head() == head, "repeated move");
        self.record_case_if(expected.is_err() && self.model.head() > head, "late move");
        expected
    }

    /// Like `compare`, but accepts any of the game's winning lines.
    pub fn compare_moves(
        &mut self,
        request: &MoveRequest,
        mut actual: CallResult<MoveResponse>,
        expected: CallResult<MoveResponse>,
    ) {
        if let Ok(played) = actual.as_mut()
            && expected.as_ref().is_ok_and(|reply| reply.status() == GameStatus::Won)
        {
            self.model.check_and_remove_line(&request.game_id, &mut played.winning_line);
        }
        self.compare(request, actual, expected);
    }
}
