//! One handler for each RPC: it validates the request, calls the service, and builds the reply.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response, Status};

use super::{
    authorization::{authorize, credential_of, plan_token},
    from_proto, list_request,
    pagination::{self, ReplyPage},
    ruling,
    stream_expiry::{ResponseStream, StreamExpiry},
    to_proto,
};
use crate::{
    auth::{Authenticator, TokenClaims},
    engine::{Command, check_note},
    log::GameId,
    proto::{game_service_server::GameService, watch_game_response::Update, *},
    service::{self, Error, EventPage, LogStreamItem, Service},
};

const DEFAULT_EVENTS_PER_PAGE: u16 = 1000;
const DEFAULT_THINK_TIME: Duration = Duration::from_millis(200);
const MAX_THINK_TIME: Duration = Duration::from_secs(10);

type RpcResult<T> = Result<Response<T>, Status>;

/// The implementation of `GameService`. The router has authenticated each call that gets here, and
/// has checked that its credential may call that RPC. See [`credential_of`].
pub(crate) struct Handlers {
    pub service: Service,
    pub authenticator: Arc<Authenticator>,
}

#[tonic::async_trait]
impl GameService for Handlers {
    type WatchGameStream = ResponseStream<WatchGameResponse>;
    type WatchEventsStream = ResponseStream<WatchEventsResponse>;

    async fn create_game(
        &self,
        request: Request<CreateGameRequest>,
    ) -> RpcResult<CreateGameResponse> {
        let new_game = from_proto::new_game(request.into_inner())?;
        let snapshot = self.service.create(new_game).await?;
        Ok(Response::new(CreateGameResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn r#move(&self, request: Request<MoveRequest>) -> RpcResult<MoveResponse> {
        let MoveRequest { game_id, player, .. } = request.get_ref();
        let service = authorize(&self.service, &request, game_id, Some(*player)).await?;
        let (id, command) = from_proto::move_command(request.into_inner())?;
        let played = service.play(id, command).await?;
        Ok(Response::new(to_proto::played(played)))
    }

    async fn get_game(&self, request: Request<GetGameRequest>) -> RpcResult<GetGameResponse> {
        let service = authorize(&self.service, &request, &request.get_ref().game_id, None).await?;
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let version = from_proto::version("version", request.version, 1)?;
        let snapshot = service.get_game_at(id, version).await?;
        Ok(response_with_date(GetGameResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn batch_create_games(
        &self,
        request: Request<BatchCreateGamesRequest>,
    ) -> RpcResult<BatchCreateGamesResponse> {
        use batch_create_games_response::{Result as Item, result::Outcome};
        let games = from_proto::batch("games", request.into_inner().games)?;
        let (games, refusals) = split_batch(games.into_iter().map(from_proto::new_game));
        let outcome = |result| match result {
            Ok(id) => Outcome::GameId(GameId::to_string(&id)),
            Err(refusal) => Outcome::Refused(refusal),
        };
        let results = merge_batch(refusals, self.service.create_many(games).await?);
        let results = results.map(|result| Item { outcome: Some(outcome(result)) }).collect();
        Ok(Response::new(BatchCreateGamesResponse { results }))
    }

    async fn batch_move(&self, request: Request<BatchMoveRequest>) -> RpcResult<BatchMoveResponse> {
        use batch_move_response::{Result as Item, result::Outcome};
        let moves = from_proto::batch("moves", request.into_inner().moves)?;
        let (moves, refusals) = split_batch(moves.into_iter().map(from_proto::move_command));
        let outcome = |result| match result {
            Ok(played) => Outcome::Played(to_proto::played(played)),
            Err(refusal) => Outcome::Refused(refusal),
        };
        let results = merge_batch(refusals, self.service.play_many(moves).await?);
        let results = results.map(|result| Item { outcome: Some(outcome(result)) }).collect();
        Ok(Response::new(BatchMoveResponse { results }))
    }

    async fn resign(&self, request: Request<ResignRequest>) -> RpcResult<ResignResponse> {
        let ResignRequest { game_id, player, .. } = request.get_ref();
        let service = authorize(&self.service, &request, game_id, Some(*player)).await?;
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let command = Command::Resign { player: from_proto::player(request.player)? };
        let game = run_command(&service, id, command, request.expected_version).await?;
        Ok(Response::new(ResignResponse { game: Some(game) }))
    }

    async fn offer_draw(&self, request: Request<OfferDrawRequest>) -> RpcResult<OfferDrawResponse> {
        let OfferDrawRequest { game_id, player, .. } = request.get_ref();
        let service = authorize(&self.service, &request, game_id, Some(*player)).await?;
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let command = Command::OfferDraw { player: from_proto::player(request.player)? };
        let game = run_command(&service, id, command, request.expected_version).await?;
        Ok(Response::new(OfferDrawResponse { game: Some(game) }))
    }

    async fn abort_game(&self, request: Request<AbortGameRequest>) -> RpcResult<AbortGameResponse> {
        let service = authorize(&self.service, &request, &request.get_ref().game_id, None).await?;
        let by = credential_of(&request).name().to_owned();
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let command = from_proto::versioned(Command::Abort, request.expected_version)?;
        let snapshot = service.run_command(id, command, String::new(), by).await?;
        Ok(Response::new(AbortGameResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn end_game(&self, request: Request<EndGameRequest>) -> RpcResult<EndGameResponse> {
        let service = authorize(&self.service, &request, &request.get_ref().game_id, None).await?;
        let by = credential_of(&request).name().to_owned();
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let command = Command::Declare { winner: from_proto::winner("winner", request.winner)? };
        let command = from_proto::versioned(command, request.expected_version)?;
        check_note("note", &request.note).map_err(Error::from)?;
        let snapshot = service.run_command(id, command, request.note, by).await?;
        Ok(Response::new(EndGameResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn arbitrate(&self, request: Request<ArbitrateRequest>) -> RpcResult<ArbitrateResponse> {
        let service = authorize(&self.service, &request, &request.get_ref().game_id, None).await?;
        let by = credential_of(&request).name().to_owned();
        let id = from_proto::game_id(&request.get_ref().game_id)?;
        let (command, note) = ruling::command(request.into_inner())?;
        let snapshot = service.run_command(id, command, note, by).await?;
        Ok(Response::new(ArbitrateResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn delete_game(
        &self,
        request: Request<DeleteGameRequest>,
    ) -> RpcResult<DeleteGameResponse> {
        let id = from_proto::game_id(&request.get_ref().game_id)?;
        self.service.delete(id, credential_of(&request).name().to_owned()).await?;
        Ok(Response::new(DeleteGameResponse {}))
    }

    async fn list_games(&self, request: Request<ListGamesRequest>) -> RpcResult<ListGamesResponse> {
        if let Some(TokenClaims { scope, .. }) = credential_of(&request).claims() {
            scope.check_filter(&request.get_ref().labels)?;
        }
        let request = request.into_inner();
        let query = list_request::query(&request)?;
        let mut page = ReplyPage::default();
        let next = self
            .service
            .list_games(query, |listed| page.try_push(to_proto::listed(listed)))
            .await?;
        let next_page_token =
            next.map(|next| pagination::page_token(next, &request)).unwrap_or_default();
        Ok(Response::new(ListGamesResponse { games: page.items, next_page_token }))
    }

    async fn list_events(
        &self,
        request: Request<ListEventsRequest>,
    ) -> RpcResult<ListEventsResponse> {
        let service = authorize(&self.service, &request, &request.get_ref().game_id, None).await?;
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let after = from_proto::version("after_version", Some(request.after_version), 0)?;
        let limit = from_proto::page_size(request.page_size, DEFAULT_EVENTS_PER_PAGE)?.into();
        let EventPage { events, mut has_more } =
            service.list_events(id, after.unwrap_or_default(), limit).await?;
        let mut page = ReplyPage::default();
        for event in events {
            if !page.try_push(to_proto::event(event)) {
                has_more = true;
                break;
            }
        }
        Ok(Response::new(ListEventsResponse { events: page.items, has_more }))
    }

    async fn watch_game(
        &self,
        request: Request<WatchGameRequest>,
    ) -> RpcResult<Self::WatchGameStream> {
        let expiry = StreamExpiry::new(&request, self.authenticator.clone(), self.service.clone());
        let service = authorize(&self.service, &request, &request.get_ref().game_id, None).await?;
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let after = from_proto::version("after_version", request.after_version, 0)?;
        let (snapshot, items) = service.watch_game(id, after).await?;
        // A stream with no cursor begins with the whole game.
        let first = match after {
            None => Some(Ok(Update::Game(to_proto::game(&snapshot)))),
            Some(_) => None,
        };
        let to_updates = |items| stream::iter(to_proto::updates(items)).map(Ok);
        let updates = stream::iter(first).chain(items.map_ok(to_updates).try_flatten());
        let messages = updates.map_ok(|update| WatchGameResponse { update: Some(update) });
        Ok(response_with_date(expiry.enforce(messages.boxed())))
    }

    async fn watch_events(
        &self,
        request: Request<WatchEventsRequest>,
    ) -> RpcResult<Self::WatchEventsStream> {
        let expiry = StreamExpiry::new(&request, self.authenticator.clone(), self.service.clone());
        let mut service = self.service.clone();
        if let Some(TokenClaims { scope, .. }) = credential_of(&request).claims() {
            scope.check_feed(&request.get_ref().labels, request.get_ref().from_now)?;
            service = service.on_behalf_of(scope.principal());
        }
        let request = request.into_inner();
        let after = from_proto::feed_start(&request)?;
        let filter = from_proto::feed_filter(request)?;
        let (position, items) = service.watch_events(after, filter).await?;
        // The first message has no events, and tells the client where the stream starts.
        let first = Ok(LogStreamItem { events: Vec::new(), position });
        let to_message = |LogStreamItem { events, position }| WatchEventsResponse {
            events: events.into_iter().map(to_proto::event).collect(),
            position: position.0,
        };
        let messages = stream::iter([first]).chain(items).map_ok(to_message);
        Ok(Response::new(expiry.enforce(messages.boxed())))
    }

    async fn suggest_move(
        &self,
        request: Request<SuggestMoveRequest>,
    ) -> RpcResult<SuggestMoveResponse> {
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let think_time = from_proto::bounded_duration(
            "think_time",
            request.think_time,
            DEFAULT_THINK_TIME,
            MAX_THINK_TIME,
        )?;
        let version = from_proto::version("version", request.version, 1)?;
        let (suggestion, version) = self.service.suggest(id, version, think_time).await?;
        Ok(Response::new(to_proto::suggestion(suggestion, version)))
    }

    async fn issue_token(
        &self,
        request: Request<IssueTokenRequest>,
    ) -> RpcResult<IssueTokenResponse> {
        let (scope, until) = plan_token(&self.service, &request).await?;
        let issuer = credential_of(&request);
        let (token, expire_time) = self.authenticator.issue(issuer, scope, until)?;
        Ok(Response::new(IssueTokenResponse {
            token,
            expire_time: Some(to_proto::timestamp(expire_time)),
        }))
    }
}

#[cfg(test)]
impl Handlers {
    /// Builds a request that carries a key or a token, as the router would hand it on.
    pub fn request_with_credential<T>(&self, secret: &str, message: T) -> Request<T> {
        let credential =
            self.authenticator.authenticate(Some(secret.as_bytes()), || self.service.now());
        let mut request = Request::new(message);
        request.extensions_mut().insert(credential.expect("the credential is not valid"));
        request
    }
}

/// Runs a player's command, which has no note and no name, and returns the game after it.
async fn run_command(
    service: &Service,
    id: GameId,
    command: Command,
    expected_version: Option<i32>,
) -> service::Result<Game> {
    let command = from_proto::versioned(command, expected_version)?;
    let snapshot = service.run_command(id, command, String::new(), String::new()).await?;
    Ok(to_proto::game(&snapshot))
}

/// Sets the invalid items of a batch aside. Returns the valid ones, and a list with an entry for
/// every item: its refusal, or `None` if it is valid.
fn split_batch<T>(
    items: impl Iterator<Item = service::Result<T>>,
) -> (Vec<T>, Vec<Option<Refusal>>) {
    let mut valid = Vec::with_capacity(items.size_hint().0);
    let mut refusals = Vec::with_capacity(items.size_hint().0);
    for item in items {
        match item {
            Ok(item) => {
                valid.push(item);
                refusals.push(None);
            }
            Err(error) => refusals.push(Some(error.into())),
        }
    }
    (valid, refusals)
}

/// Undoes [`split_batch`]: puts the valid items' results between the refusals, in the batch's
/// order.
fn merge_batch<T>(
    refusals: Vec<Option<Refusal>>,
    results: Vec<service::Result<T>>,
) -> impl Iterator<Item = Result<T, Refusal>> {
    let mut results = results.into_iter();
    refusals.into_iter().map_while(move |refusal| match refusal {
        Some(refusal) => Some(Err(refusal)),
        None => Some(results.next()?.map_err(Refusal::from)),
    })
}

/// A response with a `date` header, since a client needs the server's time to show a deadline.
/// Other responses leave it out, to save its cost.
fn response_with_date<T>(reply: T) -> Response<T> {
    let mut response = Response::new(reply);
    if let Ok(date) = httpdate::fmt_http_date(SystemTime::now()).parse() {
        response.metadata_mut().insert("date", date);
    }
    response
}
