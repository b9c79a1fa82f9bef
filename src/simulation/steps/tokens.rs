//! Steps that call with a seat's token or a round's token.

use crate::{
    proto::{game_service_server::GameService, ruling::*, *},
    simulation::{
        Simulation, call_result,
        model::{CallResult, has_labels},
        replica::API_KEY,
    },
};

/// A seat's token, and the game's version when it was issued.
#[derive(Clone)]
pub struct SeatToken {
    token: String,
    game_id: String,
    player: i32,
    version: i32,
}

impl Simulation {
    /// Offers a draw with a seat's token, which a ruling may have revoked.
    pub async fn use_seat_token(&mut self) {
        if self.tokens.is_empty() || self.random.bool() {
            self.issue_seat_token().await;
        }
        let recent = &self.tokens[self.tokens.len().saturating_sub(3)..];
        let Some(seat) = self.random.choice(recent).cloned() else { return };
        let SeatToken { token, game_id, player, version } = seat;
        if self.one_in(3) {
            let action = Action::RevokeTokens(RevokeTokens { player });
            let ruling = Some(Ruling { action: Some(action), note: String::new() });
            let game_id = game_id.clone();
            self.send_ruling(ArbitrateRequest { game_id, ruling, expected_version: None }).await;
        }
        let request = OfferDrawRequest { game_id: game_id.clone(), player, expected_version: None };
        let server = self.random_server();
        let reply =
            server.offer_draw(server.request_with_credential(&token, request.clone())).await;
        let exists = self.model.get(&game_id, None).is_ok();
        let is_revoked = exists && self.model.is_revoked(&game_id, player, version);
        self.record_case_if(is_revoked, "revoked token");
        let expected = if is_revoked { not_permitted() } else { self.model.offer_draw(&request) };
        self.compare_games(&request, call_result(reply).map(|reply| reply.game.unwrap()), expected);
    }

    /// Reads a game with a token for a round, which the game may or may not belong to.
    pub async fn use_round_token(&mut self) {
        let labelled = self.model.stored().rfind(|game| !game.labels.is_empty()).cloned();
        let game = match labelled {
            Some(game) if self.random.bool() => game,
            _ => self.random_game(),
        };
        let Game { game_id, mut labels, .. } = game;
        if labels.is_empty() || self.one_in(3) {
            labels.insert("round".into(), "1".into());
        }
        let request = GetGameRequest { game_id, version: None };
        let issue = IssueTokenRequest { labels: labels.clone(), ..Default::default() };
        let server = self.random_server();
        let token =
            call_result(server.issue_token(server.request_with_credential(API_KEY, issue)).await)
                .unwrap()
                .token;
        let reply = server.get_game(server.request_with_credential(&token, request.clone())).await;
        let expected = match self.model.get(&request.game_id, None) {
            Ok(game) if has_labels(&game, &labels) => Ok(game),
            _ => not_permitted(),
        };
        self.record_case(if expected.is_ok() {
            "game in the round"
        } else {
            "game outside the round"
        });
        self.compare_games(&request, call_result(reply).map(|reply| reply.game.unwrap()), expected);
    }

    async fn issue_seat_token(&mut self) {
        let Game { game_id, version, .. } = self.random_game();
        let player = self.random.i32(1..=2);
        let request = IssueTokenRequest {
            game_id: game_id.clone(),
            player: Some(player),
            ..Default::default()
        };
        let server = self.random_server();
        let with_key = server.request_with_credential(API_KEY, request.clone());
        let reply = call_result(server.issue_token(with_key).await);
        let expected = self.model.get(&game_id, None);
        self.compare(&request, reply.clone().map(drop), expected.map(drop));
        if let Ok(IssueTokenResponse { token, .. }) = reply {
            self.tokens.push(SeatToken { token, game_id, player, version });
        }
    }
}

fn not_permitted<T>() -> CallResult<T> {
    Err("NOT_PERMITTED".into())
}
