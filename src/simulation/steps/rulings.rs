//! Steps that send rulings and offers of a draw.

use tonic::Request;

use crate::{
    proto::{game_service_server::GameService, ruling::*, *},
    simulation::{Simulation, call_result, model::is_over},
};

impl Simulation {
    pub async fn arbitrate(&mut self) {
        let request = self.random_ruling();
        self.send_ruling(request).await;
    }

    /// Offers a draw for one player, and sometimes then for all, which ends the game.
    pub async fn offer_draw(&mut self) {
        let game = self.random_game();
        let expected_version = self.random_expected_version(&game);
        let mut players = vec![self.random.i32(0..=4)];
        if self.one_in(4) {
            players.extend(1..=game.players.len() as i32);
        }
        for player in players {
            let game_id = game.game_id.clone();
            let request = OfferDrawRequest { game_id, player, expected_version };
            let reply = self.random_server().offer_draw(Request::new(request.clone())).await;
            let expected = self.model.offer_draw(&request);
            self.compare_games(
                &request,
                call_result(reply).map(|reply| reply.game.unwrap()),
                expected,
            );
        }
    }

    /// Chooses a move, sends a ruling on its game, and only then sends the move.
    pub async fn cross_move_with_ruling(&mut self) {
        let request = self.random_retryable_move();
        let game = self.model.get(&request.game_id, None).unwrap_or_default();
        let ruling = self.random_ruling_on(&game);
        self.send_ruling(ArbitrateRequest { game_id: request.game_id.clone(), ..ruling }).await;
        let before = self.version_of(&request.game_id);
        self.send_move(request.clone()).await;
        let has_moved = self.version_of(&request.game_id) > before;
        self.record_case_if(
            has_moved && request.expected_version < before,
            "move crossed a ruling",
        );
    }

    pub async fn send_ruling(&mut self, request: ArbitrateRequest) {
        let reply = self.random_server().arbitrate(Request::new(request.clone())).await;
        let head = self.model.head();
        let expected = self.model.arbitrate(&request);
        if let Some(action) = request.ruling.as_ref().and_then(|ruling| ruling.action)
            && expected.is_ok()
        {
            // The case is the name of the action, such as `Pause`.
            let text = format!("{action:?}");
            let (name, _) = text.split_once('(').unwrap();
            self.record_case(if self.model.head() > head { name } else { "repeated ruling" });
        }
        self.compare_games(&request, call_result(reply).map(|reply| reply.game.unwrap()), expected);
        self.rulings.push(request);
    }

    /// A new ruling, or a retry of a recent one whose note may have been altered.
    fn random_ruling(&mut self) -> ArbitrateRequest {
        if self.one_in(8) && !self.rulings.is_empty() {
            let recent = &self.rulings[self.rulings.len().saturating_sub(5)..];
            let mut retry = self.random.choice(recent).unwrap().clone();
            if let Some(ruling) = &mut retry.ruling
                && self.one_in(4)
            {
                ruling.note = self.random_note();
            }
            return retry;
        }
        // Paused games are chosen often, or they would stay paused and refuse most moves.
        let paused = self.model.running().find(|game| game.paused).cloned();
        let timed = self.model.running().filter(|game| !game.time_left.is_empty()).last().cloned();
        let chosen = self.random.choice([paused, timed, None]).unwrap();
        let game = chosen.unwrap_or_else(|| self.random_game());
        self.random_ruling_on(&game)
    }

    /// A ruling that mostly suits the state of this game.
    fn random_ruling_on(&mut self, game: &Game) -> ArbitrateRequest {
        let player = if self.one_in(8) { self.random.i32(-1..=5) } else { self.random.i32(1..=2) };
        let action = match self.random.u8(..17) {
            ..8 if game.paused => Some(Action::Resume(Resume {})),
            ..12 if is_over(game) => Some(self.random_overrule()),
            0..2 => Some(Action::Pause(Pause {})),
            2..7 | 8 => {
                let millis = self.random.i64(-3000..3000);
                let nanos = (millis % 1000 * 1_000_000) as i32;
                let time = prost_types::Duration { seconds: millis / 1000, nanos };
                let time = if self.one_in(20) { None } else { Some(time) };
                Some(Action::AddTime(AddTime { player, time }))
            }
            7 | 9..13 => Some(Action::TakeBack(TakeBack { moves: self.random.i32(0..=3) })),
            13 => Some(Action::RevokeTokens(RevokeTokens { player })),
            14 => Some(self.random_overrule()),
            15 => Some(Action::Warn(Warn { player })),
            _ => self.random.choice([None, Some(Action::Resume(Resume {}))]).unwrap(),
        };
        let other_version = self.random_expected_version(game);
        ArbitrateRequest {
            game_id: game.game_id.clone(),
            ruling: Some(Ruling { action, note: self.random_note() }),
            expected_version: if self.random.bool() { Some(game.version) } else { other_version },
        }
    }

    fn random_overrule(&mut self) -> Action {
        let annul = self.one_in(4);
        let is_valid = !self.one_in(10);
        let winner = if annul == is_valid { None } else { Some(self.random.i32(0..=3)) };
        Action::Overrule(Overrule { winner, annul })
    }

    fn version_of(&self, id: &str) -> Option<i32> {
        Some(self.model.game(id)?.latest().version)
    }
}
