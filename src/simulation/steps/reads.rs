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
        let is_wanted = |game: &Game| {
            let has_user = |user| game.players.iter().any(|player| &player.user_id == user);
            [0, game.status].contains(&request.status)
                && has_labels(game, &request.labels)
                && request.user_id.as_ref().is_none_or(has_user)
        };
        let mut wanted = (0..unseen).rev().filter(|&index| {
            !self.model.games[index].is_deleted && is_wanted(self.model.games[index].latest())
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
        let request = ListGamesRequest {
            status: self.random.i32(-1..=4).max(0),
            user_id: if self.random.bool() { Some(self.random_user()) } else { None },
            page_size: self.random.i32(0..6),
            page_token: String::new(),
            labels: self.random_labels(),
            with_boards: self.one_in(3),
        };
        PagedListing { request, unseen: self.model.games.len() }
    }
}
