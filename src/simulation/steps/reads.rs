//! Steps that read games, their events and lists of them.

use tonic::Request;

use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{
        Simulation, call_result,
        model::{CallResult, has_labels, refuse_if},
    },
};

/// A list that is being paged through, with other steps between its pages.
pub struct PagedListing {
    request: ListGamesRequest,
    /// How many of the model's games, counted from the oldest, the list has yet to go through.
    unseen: usize,
}

impl Simulation {
    pub async fn get_random_game(&mut self) {
        let game = self.random_game();
        let version = if self.random.bool() { Some(self.random_version(&game)) } else { None };
        self.get_game(game.game_id, version).await;
    }

    pub async fn get_game(&mut self, game_id: String, version: Option<i32>) {
        let expected = self.model.get(&game_id, version);
        let request = GetGameRequest { game_id, version };
        let reply = self.random_server().get_game(Request::new(request.clone())).await;
        self.compare_games(&request, call_result(reply).map(|reply| reply.game.unwrap()), expected);
    }

    /// Makes a replica fetch what the others have appended, as any read does.
    pub async fn catch_up(&self, replica: usize) -> CallResult<()> {
        let request = GetGameRequest { game_id: "unknown".into(), version: None };
        let reply = self.replicas[replica].handlers.get_game(Request::new(request)).await;
        match call_result(reply) {
            Err(reason) if reason != "GAME_NOT_FOUND" => Err(reason),
            _ => Ok(()),
        }
    }

    pub async fn list_events(&mut self) {
        let game = self.random_game();
        let after_version = self.random_version(&game);
        let page_size = self.random.i32(0..4);
        let request = ListEventsRequest { game_id: game.game_id, after_version, page_size };
        let expected = self.expect_events(&request);
        let reply = self.random_server().list_events(Request::new(request.clone())).await;
        let gaps = self.gaps().await;
        let numbered = |page: ListEventsResponse| ListEventsResponse {
            events: gaps.numbered(page.events),
            ..page
        };
        self.compare(&request, call_result(reply).map(numbered), expected);
    }

    /// Reads the next page of the current list, or the first page of a new one.
    pub async fn list_games(&mut self) {
        let PagedListing { mut request, unseen } = match self.listing.take() {
            Some(listing) if !self.one_in(4) => listing,
            _ => self.random_listing(),
        };
        let mut wanted = (0..unseen).rev().filter(|&index| {
            !self.model.games[index].is_deleted
                && is_wanted(self.model.games[index].latest(), &request)
        });
        let limit = if request.page_size == 0 { 50 } else { request.page_size as usize };
        let page: Vec<_> = wanted.by_ref().take(limit).collect();
        let has_more = wanted.next().is_some();

        let reply = self.random_server().list_games(Request::new(request.clone())).await;
        let ListGamesResponse { games, next_page_token } = call_result(reply).unwrap();
        let shape = (games.len(), !next_page_token.is_empty());
        assert_eq!(shape, (page.len(), has_more), "{request:?} gave {games:?}");
        for (actual, &index) in games.into_iter().zip(&page) {
            let game = self.model.games[index].latest().clone();
            let summary = Game { cells: Vec::new(), board: Vec::new(), ..game.clone() };
            let expected = if request.with_boards { game } else { summary };
            self.compare_games(&request, Ok(actual), Ok(expected));
        }
        self.record_case_if(!request.page_token.is_empty(), "later page");
        self.record_case_if(request.on_turn && !page.is_empty(), "listed on turn");
        request.page_token = next_page_token;
        if has_more {
            self.listing = Some(PagedListing { request, unseen: page[limit - 1] });
        }
    }

    fn expect_events(&self, request: &ListEventsRequest) -> CallResult<ListEventsResponse> {
        let ListEventsRequest { ref game_id, after_version, page_size } = *request;
        refuse_if(after_version < 0, "INVALID_FIELD")?;
        self.model.get(game_id, Some(after_version.max(1)))?;
        let mut events = self.model.events(game_id).split_off(after_version as usize);
        let limit = if page_size == 0 { 1000 } else { page_size as usize };
        let has_more = events.len() > limit;
        events.truncate(limit);
        Ok(ListEventsResponse { events, has_more })
    }

    fn random_listing(&mut self) -> PagedListing {
        let mut request = ListGamesRequest {
            status: self.random.i32(-2..=4).max(0),
            page_size: self.random.i32(0..6),
            labels: self.random_labels(),
            with_boards: self.one_in(3),
            ..Default::default()
        };
        request.finished = request.status == 0 && self.one_in(4);
        if self.random.bool() {
            request.user_id = Some(self.random_user());
            request.on_turn = self.one_in(3);
            if self.one_in(4) {
                request.opponent_user_id = self.random_user();
            }
        }
        if self.one_in(4) {
            let mut span = [self.random_game().create_time, self.random_game().create_time];
            span.sort_by_key(|time| time.map(in_order));
            request.created_after = span[0].filter(|_| !self.one_in(3));
            request.created_before = span[1].filter(|_| !self.one_in(3));
        }
        PagedListing { request, unseen: self.model.games.len() }
    }
}

fn is_wanted(game: &Game, request: &ListGamesRequest) -> bool {
    let seats = || (1..).zip(&game.players);
    let is_users_seat = |(seat, player): (i32, &Player)| {
        let is_opponent = |(other, player): (i32, &Player)| {
            other != seat && player.user_id == request.opponent_user_id
        };
        player.user_id == request.user_id()
            && (!request.on_turn || (seat == game.next_player && !game.paused))
            && (request.opponent_user_id.is_empty() || seats().any(is_opponent))
    };
    let created = in_order(game.create_time.unwrap());
    [0, game.status].contains(&request.status)
        && !(request.finished && game.status() == GameStatus::InProgress)
        && has_labels(game, &request.labels)
        && (request.user_id.is_none() || seats().any(is_users_seat))
        && request.created_after.is_none_or(|time| created >= in_order(time))
        && request.created_before.is_none_or(|time| created < in_order(time))
}

/// A timestamp in a form that can be compared.
fn in_order(time: prost_types::Timestamp) -> (i64, i32) {
    (time.seconds, time.nanos)
}
