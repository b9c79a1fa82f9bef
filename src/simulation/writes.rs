//! Steps that change games, or the world around them.

use futures_util::future::join_all;
use tonic::Request;

use super::{
    Simulation, call_result,
    model::{CallResult, SECOND, is_bots_turn, is_timed, micros},
    streams::StreamCursor,
};
use crate::proto::{game_service_server::GameService, *};

impl Simulation {
    pub async fn create(&mut self) {
        let request = self.random_creation();
        self.send_creation(request).await;
    }

    pub async fn send_creation(&mut self, mut request: CreateGameRequest) {
        let reply = self.random_server().create_game(Request::new(request.clone())).await;
        let actual = call_result(reply).map(|reply| reply.game.unwrap());
        let expected = self.expect_creation(&mut request, actual.as_ref().map(|it| &it.game_id));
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
            let expected = self.expect_creation(&mut request, actual.as_ref());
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
        let (moves, expected): (Vec<_>, Vec<_>) = (0..self.batch_size(12))
            .map(|_| {
                let request = self.random_move();
                let expected = self.expect_move(&request);
                (request, expected)
            })
            .unzip();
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

    /// Moves in different games, each sent twice at once, as by a client that retries too soon.
    pub async fn play_concurrently(&mut self) {
        let mut moves: Vec<_> = (0..4).map(|_| self.random_retryable_move()).collect();
        moves.sort_by_key(|request| request.game_id.clone());
        moves.dedup_by_key(|request| request.game_id.clone());
        moves.extend_from_within(..);
        let servers: Vec<_> = moves.iter().map(|_| self.random_replica()).collect();
        let calls = moves.iter().zip(servers).map(|(request, server)| {
            self.replicas[server].handlers.r#move(Request::new(request.clone()))
        });
        let (replies, head) = (join_all(calls).await, self.model.head());
        for (request, reply) in moves.iter().zip(replies) {
            let expected = self.expect_move(request);
            self.compare_moves(request, call_result(reply), expected);
        }
        self.adopt_log_order_after(head).await;
    }

    /// Plays the turns that the poll finds. Any legal move will do.
    pub async fn play_bots(&mut self) {
        let service = self.random_server().service.clone();
        let mut found = service.overdue_turns().await.unwrap();
        found.sort();
        let is_overdue = |game: &&Game| {
            is_bots_turn(game) && micros(game.update_time.unwrap()) <= self.model.now - SECOND
        };
        let mut due: Vec<_> = self.model.stored().filter(is_overdue).cloned().collect();
        due.sort_by_key(|game| game.game_id.clone());
        assert!(
            found.iter().map(|id| id.as_str()).eq(due.iter().map(|game| &game.game_id)),
            "{found:?}"
        );
        for (id, game) in found.into_iter().zip(due) {
            let played = service.play_turn(&id).await;
            let cells = service.read(id).await.unwrap().game.cells();
            let cell = (0..).zip(&game.cells).find(|&(cell, &owner)| cells[cell as usize] != owner);
            assert_eq!(played.is_ok(), cell.is_some(), "{played:?}");
            self.record_case_if(cell.is_some(), "bot's move");
            self.model.play_bot(&game, cell.map(|(cell, _)| cell));
        }
    }

    pub async fn resign(&mut self) {
        let (game, player) = (self.random_game(), self.random.i32(0..=4));
        let expected_version = self.random_expected_version(&game);
        self.send_resignation(ResignRequest { game_id: game.game_id, player, expected_version })
            .await;
    }

    pub async fn abort_or_end(&mut self) {
        let (game, winner) =
            (self.random_game(), self.random.bool().then(|| self.random.i32(-1..=3)));
        let (expected_version, game_id) = (self.random_expected_version(&game), game.game_id);
        let note = if winner.is_some() { self.random_note() } else { String::new() };
        let request = EndGameRequest { game_id: game_id.clone(), winner, expected_version, note };
        let expected = self.model.declare_or_abort(&request);
        let actual = if winner.is_some() {
            call_result(self.random_server().end_game(Request::new(request.clone())).await)
                .map(|it| it.game)
        } else {
            let request = Request::new(AbortGameRequest { game_id, expected_version });
            call_result(self.random_server().abort_game(request).await).map(|it| it.game)
        };
        self.compare_games(&request, actual.map(Option::unwrap), expected);
    }

    pub async fn delete(&mut self) {
        let game_id = match self.watchers.last().map(|watcher| watcher.cursor.clone()) {
            Some(StreamCursor::Game(watched, _)) if self.random.bool() => watched,
            _ => self.random_game().game_id,
        };
        let request = DeleteGameRequest { game_id };
        let reply = self.random_server().delete_game(Request::new(request.clone())).await;
        let expected = self.model.delete(&request.game_id, false);
        self.compare(&request, call_result(reply).map(drop), expected);
    }

    pub async fn jump_clock(&mut self) {
        let flag = self.model.running().filter_map(|game| game.move_deadline).map(micros).min();
        if let Some(flag) = flag.filter(|&flag| flag > self.model.now && self.one_in(4)) {
            // In steps, since a leap would be an outage.
            let end = flag - self.random.i64(0..=1);
            while self.model.now < end {
                self.set_clock(end.min(self.model.now + 3 * SECOND / 2)).await;
            }
            return self.sweep().await;
        }
        let now = self.model.now;
        let time = match (self.random.u8(..8), self.random_game().move_deadline) {
            (0, _) => now - self.random.i64(0..5 * SECOND),
            (1, _) => now + self.random.i64(0..10 * SECOND),
            // The last moment in time, and the first that is too late.
            (2 | 3, Some(deadline)) => micros(deadline) - self.random.i64(0..=1),
            _ => now + self.random.i64(0..SECOND),
        };
        self.record_case_if(time < now, "clock set back");
        self.set_clock(time).await;
    }

    async fn set_clock(&mut self, time: i64) {
        self.model.now = time;
        if self.model.now < self.latest_sweep_time {
            self.games_behind_sweep.extend(self.model.running().map(|game| game.game_id.clone()));
        }
        self.clock.set(self.model.now);
        self.store_alive_time(false).await;
    }

    /// The server would do it soon by itself. A commit right now makes the moment certain.
    pub async fn store_alive_time(&mut self, has_restarted: bool) {
        if self.model.has_clocks() {
            let is_outage = self.model.store_alive_time(has_restarted);
            self.record_case_if(
                is_outage,
                if has_restarted { "outage by restart" } else { "outage by gap" },
            );
            self.send_creation(CreateGameRequest { size: Some(2), ..Default::default() }).await;
        }
    }

    /// Once the clock has gone back past a sweep, a flag may wait for the next checkpoint or call.
    pub async fn prepare_for_sweep(&mut self) {
        let is_behind_sweep =
            |game: &&Game| is_timed(game) && self.games_behind_sweep.contains(&game.game_id);
        for game_id in Vec::from_iter(
            self.model.running().filter(is_behind_sweep).map(|it| it.game_id.clone()),
        ) {
            self.send_resignation(ResignRequest { game_id, player: 99, expected_version: None })
                .await;
        }
        self.latest_sweep_time = self.latest_sweep_time.max(self.model.now);
    }

    /// Deadlines go first: which overdue games a clean-up also times out is not specified.
    pub async fn sweep(&mut self) {
        self.prepare_for_sweep().await;
        let head = self.model.head();
        self.random_server().service.sweep_deadlines().await.unwrap();
        self.model.sweep_deadlines();
        self.record_case_if(self.model.head() > head, "timeout by sweep");
        let has_flag_fallen =
            self.model.log[head as usize..].iter().any(|it| !it.time_left.is_empty());
        self.record_case_if(has_flag_fallen, "flag by sweep");
        self.adopt_log_order_after(head).await;

        let head = self.model.head();
        self.random_server().service.clean_up().await.unwrap();
        self.model.clean_up(self.options.abort_idle, self.options.retention);
        for event in &self.model.log[head as usize..] {
            let case =
                if event.winner.is_some() { "idle game aborted" } else { "old game deleted" };
            self.covered_cases.insert(case.into());
        }
        self.adopt_log_order_after(head).await;
    }

    async fn send_resignation(&mut self, request: ResignRequest) {
        let reply = self.random_server().resign(Request::new(request.clone())).await;
        let expected =
            self.model.resign(&request.game_id, request.player, request.expected_version);
        self.compare_games(&request, call_result(reply).map(|it| it.game.unwrap()), expected);
    }

    pub fn random_retryable_move(&mut self) -> MoveRequest {
        let mut request = self.random_move();
        let version = self.model.game(&request.game_id).map_or(1, |it| it.latest().version);
        request.expected_version.get_or_insert(version);
        request
    }

    pub async fn send_move(&mut self, request: MoveRequest) {
        let reply = self.random_server().r#move(Request::new(request.clone())).await;
        let expected = self.expect_move(&request);
        self.compare_moves(&request, call_result(reply), expected);
    }

    fn expect_creation(
        &mut self,
        request: &mut CreateGameRequest,
        given_id: Result<&String, &String>,
    ) -> CallResult<Game> {
        if let ("", Ok(id)) = (request.game_id.as_str(), given_id) {
            assert!(!id.is_empty() && self.model.game(id).is_none(), "{id:?} is not a new id");
            request.game_id = id.clone();
        }
        let head = self.model.head();
        let expected = self.model.create(request);
        self.record_case_if(expected.is_ok() && self.model.head() == head, "repeated creation");
        expected
    }

    pub fn expect_move(&mut self, request: &MoveRequest) -> CallResult<MoveResponse> {
        let head = self.model.head();
        let expected = self.model.play(request);
        self.record_case_if(expected.is_ok() && self.model.head() == head, "repeated move");
        self.record_case_if(expected.is_err() && self.model.head() > head, "late move");
        expected
    }

    pub fn compare_moves(
        &mut self,
        request: &MoveRequest,
        mut actual: CallResult<MoveResponse>,
        expected: CallResult<MoveResponse>,
    ) {
        if let Ok(played) = actual.as_mut()
            && expected.as_ref().is_ok_and(|it| it.status() == GameStatus::Won)
        {
            self.model.check_and_remove_line(&request.game_id, &mut played.winning_line);
        }
        self.compare(request, actual, expected);
    }
}
