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
    /// How many of the model's games, from the oldest, it has yet to go through.
    unseen: usize,
}

impl Simulation {
    pub async fn get_random_game(&mut self) {
        let game = self.random_game();
        let version = self.random.bool().then(|| self.random_version(&game));
        self.get_game(game.game_id, version).await;
    }

    pub async fn get_game(&mut self, game_id: String, version: Option<i32>) {
        let expected = self.model.get(&game_id, version);
        let request = GetGameRequest { game_id, version };
        let reply = self.random_server().get_game(Request::new(request.clone())).await;
        self.compare_games(&request, call_result(reply).map(|it| it.game.unwrap()), expected);
    }

    /// Any read makes a replica fetch what the others have appended.
    pub async fn catch_up(&self, replica: usize) -> CallResult<()> {
        let request = GetGameRequest { game_id: "unknown".into(), version: None };
        let reply =
            call_result(self.replicas[replica].handlers.get_game(Request::new(request)).await);
        reply.map(drop).or_else(|reason| refuse_if(reason != "GAME_NOT_FOUND", &reason))
    }

    pub async fn list_events(&mut self) {
        let game = self.random_game();
        let (after_version, page_size) = (self.random_version(&game), self.random.i32(0..4));
        let expected = refuse_if(after_version < 0, "INVALID_FIELD").and_then(|()| {
            self.model.get(&game.game_id, Some(after_version.max(1)))?;
            let mut events = self.model.events(&game.game_id).split_off(after_version as usize);
            let limit = if page_size == 0 { 1000 } else { page_size as usize };
            let has_more = events.len() > limit;
            events.truncate(limit);
            Ok(ListEventsResponse { events, has_more })
        });
        let request = ListEventsRequest { game_id: game.game_id, after_version, page_size };
        let reply = self.random_server().list_events(Request::new(request.clone())).await;
        let gaps = self.gaps().await;
        let numbered = |page: ListEventsResponse| ListEventsResponse {
            events: gaps.numbered(page.events),
            ..page
        };
        self.compare(&request, call_result(reply).map(numbered), expected);
    }

    pub async fn list_games(&mut self) {
        let listing = self.listing.take().filter(|_| !self.one_in(4));
        let PagedListing { mut request, unseen } = listing.unwrap_or_else(|| self.random_listing());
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
        self.listing = has_more.then(|| PagedListing { request, unseen: page[limit - 1] });
    }

    fn random_listing(&mut self) -> PagedListing {
        let request = ListGamesRequest {
            status: self.random.i32(-1..=4).max(0),
            user_id: self.random.bool().then(|| self.random_user()),
            page_size: self.random.i32(0..6),
            page_token: String::new(),
            labels: self.random_labels(),
            with_boards: self.one_in(3),
        };
        PagedListing { request, unseen: self.model.games.len() }
    }
}
