//! One function for each RPC: check the request, ask the service, shape the reply.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use prost::Message;
use tokio::time::{Instant, timeout_at};
use tonic::{Request, Response, Status};

use super::{
    access::{Access, Grant, TOKEN_EXPIRED},
    from_proto,
    layers::deadline::{self, Deadline},
    page_token,
    proto::{game_service_server::GameService, watch_game_response::Update, *},
    to_proto,
};
use crate::{
    engine::{Summary, Wish},
    log::GameId,
    service::{self, Error, EventPage, GameNews, LogNews, Service},
};

const PAGE_BYTES: usize = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 3600);
const MOST_TTL: Duration = Duration::from_secs(30 * 24 * 3600);

type Reply<T> = Result<Response<T>, Status>;
type StreamEnd = Option<(Instant, fn() -> Status)>;
type Stream<T> = BoxStream<'static, Result<T, Status>>;

pub(crate) struct Handlers {
    pub service: Service,
    pub access: Arc<Access>,
}

#[tonic::async_trait]
impl GameService for Handlers {
    type WatchGameStream = Stream<WatchGameResponse>;
    type WatchEventsStream = Stream<WatchEventsResponse>;

    async fn create_game(&self, request: Request<CreateGameRequest>) -> Reply<CreateGameResponse> {
        let snapshot = self.service.create(from_proto::new_game(request.into_inner())?).await?;
        Ok(Response::new(CreateGameResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn r#move(&self, request: Request<MoveRequest>) -> Reply<MoveResponse> {
        let (service, request) = self.within_grant(request, |it| (&it.game_id, Some(it.player)))?;
        let (id, mark) = from_proto::mark(request)?;
        Ok(Response::new(to_proto::played(service.play(id, mark).await?)))
    }

    async fn get_game(&self, request: Request<GetGameRequest>) -> Reply<GetGameResponse> {
        let (service, request) = self.within_grant(request, |it| (&it.game_id, None))?;
        let id = from_proto::game_id(&request.game_id)?;
        let snapshot =
            service.read_at(id, from_proto::version("version", request.version, 1)?).await?;
        Ok(Response::new(GetGameResponse { game: Some(to_proto::game(&snapshot)) }))
    }

    async fn batch_create_games(
        &self,
        request: Request<BatchCreateGamesRequest>,
    ) -> Reply<BatchCreateGamesResponse> {
        use batch_create_games_response::{Result as Item, result::Outcome};
        let games = from_proto::batch("games", request.into_inner().games)?;
        let (games, refusals) = split(games.into_iter().map(from_proto::new_game));
        let outcome = |result| match result {
            Ok(id) => Outcome::GameId(GameId::to_string(&id)),
            Err(refusal) => Outcome::Refused(refusal),
        };
        let results = merge(refusals, self.service.create_many(games).await?);
        let results = results.map(|result| Item { outcome: Some(outcome(result)) }).collect();
        Ok(Response::new(BatchCreateGamesResponse { results }))
    }

    async fn batch_move(&self, request: Request<BatchMoveRequest>) -> Reply<BatchMoveResponse> {
        use batch_move_response::{Result as Item, result::Outcome};
        let moves = from_proto::batch("moves", request.into_inner().moves)?;
        let (moves, refusals) = split(moves.into_iter().map(from_proto::mark));
        let outcome = |result| match result {
            Ok(played) => Outcome::Played(to_proto::played(played)),
            Err(refusal) => Outcome::Refused(refusal),
        };
        let results = merge(refusals, self.service.play_many(moves).await?);
        let results = results.map(|result| Item { outcome: Some(outcome(result)) }).collect();
        Ok(Response::new(BatchMoveResponse { results }))
    }

    async fn resign(&self, request: Request<ResignRequest>) -> Reply<ResignResponse> {
        let (service, request) = self.within_grant(request, |it| (&it.game_id, Some(it.player)))?;
        let id = from_proto::game_id(&request.game_id)?;
        let wish = Wish::Resign { player: from_proto::player(request.player)? };
        Ok(Response::new(ResignResponse {
            game: command(&service, id, wish, request.expected_version).await?,
        }))
    }

    async fn abort_game(&self, request: Request<AbortGameRequest>) -> Reply<AbortGameResponse> {
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        Ok(Response::new(AbortGameResponse {
            game: command(&self.service, id, Wish::Abort, request.expected_version).await?,
        }))
    }

    async fn end_game(&self, request: Request<EndGameRequest>) -> Reply<EndGameResponse> {
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let wish = Wish::Declare { winner: from_proto::winner(request.winner)? };
        Ok(Response::new(EndGameResponse {
            game: command(&self.service, id, wish, request.expected_version).await?,
        }))
    }

    async fn delete_game(&self, request: Request<DeleteGameRequest>) -> Reply<DeleteGameResponse> {
        self.service.delete(from_proto::game_id(&request.get_ref().game_id)?).await?;
        Ok(Response::new(DeleteGameResponse {}))
    }

    async fn list_games(&self, request: Request<ListGamesRequest>) -> Reply<ListGamesResponse> {
        let request = request.into_inner();
        let filter = from_proto::filter(&request)?;
        let limit = from_proto::page_size(request.page_size, 50)?.into();
        // Starts with room for the token, and counts each game's tag and length.
        let (mut games, mut bytes) = (Vec::new(), 32);
        let take = |id: &GameId, summary: &Summary| {
            let game = to_proto::summary(id, summary);
            bytes += game.encoded_len() + 4;
            (bytes <= PAGE_BYTES).then(|| games.push(game)).is_some()
        };
        let next = self.service.list(&filter, page_token::decode(&request)?, limit, take).await?;
        let next_page_token =
            next.map(|next| page_token::encode(next, &request)).unwrap_or_default();
        Ok(Response::new(ListGamesResponse { games, next_page_token }))
    }

    async fn list_events(&self, request: Request<ListEventsRequest>) -> Reply<ListEventsResponse> {
        let (service, request) = self.within_grant(request, |it| (&it.game_id, None))?;
        let id = from_proto::game_id(&request.game_id)?;
        let after = from_proto::version("after_version", Some(request.after_version), 0)?;
        let limit = from_proto::page_size(request.page_size, 1000)?.into();
        let EventPage { events, has_more } =
            service.events(id, after.unwrap_or_default(), limit).await?;
        let events = events.into_iter().map(to_proto::event).collect();
        Ok(Response::new(ListEventsResponse { events, has_more }))
    }

    async fn watch_game(&self, request: Request<WatchGameRequest>) -> Reply<Self::WatchGameStream> {
        let (end, is_by_token) =
            (self.end_of(&request), request.extensions().get::<Grant>().is_some());
        let (service, request) = self.within_grant(request, |it| (&it.game_id, None))?;
        let id = from_proto::game_id(&request.game_id)?;
        let after = from_proto::version("after_version", request.after_version, 0)?;
        let (snapshot, news) = service.watch_game(id, after, is_by_token).await?;
        let first = after.is_none().then(|| Ok(Update::Game(to_proto::game(&snapshot))));
        let each = |news| {
            stream::iter(match news {
                GameNews::Game(snapshot) => vec![Ok(Update::Game(to_proto::game(&snapshot)))],
                GameNews::Events(notices) => {
                    notices.into_iter().map(|it| Ok(Update::Event(to_proto::event(it)))).collect()
                }
            })
        };
        let events = until(end, news).map_ok(each).try_flatten();
        let updates = stream::iter(first).chain(events);
        Ok(Response::new(
            updates.map_ok(|update| WatchGameResponse { update: Some(update) }).boxed(),
        ))
    }

    async fn watch_events(
        &self,
        request: Request<WatchEventsRequest>,
    ) -> Reply<Self::WatchEventsStream> {
        let (end, request) = (self.end_of(&request), request.into_inner());
        let (after, filter) =
            (from_proto::feed_start(&request)?, from_proto::feed_filter(request)?);
        let (position, news) = self.service.watch_log(after, filter).await?;
        let first = Ok(LogNews { events: Vec::new(), position });
        let message = |LogNews { events, position }| WatchEventsResponse {
            events: events.into_iter().map(to_proto::event).collect(),
            position: position.0,
        };
        Ok(Response::new(stream::iter([first]).chain(until(end, news)).map_ok(message).boxed()))
    }

    async fn suggest_move(
        &self,
        request: Request<SuggestMoveRequest>,
    ) -> Reply<SuggestMoveResponse> {
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let (default, most) = (Duration::from_millis(200), Duration::from_secs(10));
        let think_time = from_proto::span("think_time", request.think_time, default, most)?;
        let (suggestion, version) = self
            .service
            .suggest(id, from_proto::version("version", request.version, 1)?, think_time)
            .await?;
        Ok(Response::new(to_proto::suggestion(suggestion, version)))
    }

    async fn issue_token(&self, request: Request<IssueTokenRequest>) -> Reply<IssueTokenResponse> {
        let request = request.into_inner();
        let id = from_proto::game_id(&request.game_id)?;
        let seat = request.player.map(from_proto::player).transpose()?;
        let ttl = from_proto::span("ttl", request.ttl, DAY, MOST_TTL)?;
        let game = self.service.read(id.clone()).await?.game;
        if let Some(Err(refusal)) = seat.map(|seat| game.seat(seat)) {
            return Err(Error::from(refusal).about(&id).at(&game).into());
        }
        let (token, expires) = self.access.issue(&id, seat, self.service.now().plus(ttl))?;
        Ok(Response::new(IssueTokenResponse {
            token,
            expire_time: Some(to_proto::timestamp(expires)),
        }))
    }
}

impl Handlers {
    /// Opens a request that a token may make, if it is about the token's own game and seat.
    /// Also returns the service as that caller may use it.
    fn within_grant<T>(
        &self,
        request: Request<T>,
        subject: impl Fn(&T) -> (&String, Option<i32>),
    ) -> service::Result<(Service, T)> {
        let grant = request.extensions().get::<Grant>();
        if let Some(grant) = grant {
            let (game_id, seat) = subject(request.get_ref());
            grant.covers(game_id, seat)?;
        }
        let is_seat = grant.is_some_and(Grant::is_seat);
        let service = if is_seat { self.service.for_seat() } else { self.service.clone() };
        Ok((service, request.into_inner()))
    }

    /// When a stream must end: at its deadline, or when its token expires.
    fn end_of<T>(&self, request: &Request<T>) -> StreamEnd {
        let left = request
            .extensions()
            .get()
            .map(|grant: &Grant| self.service.now().until(grant.expires()));
        let expiry: StreamEnd = left.map(|left| {
            (Instant::now() + left.min(MOST_TTL), (|| Error::from(TOKEN_EXPIRED).into()) as _)
        });
        let deadline: StreamEnd =
            request.extensions().get().map(|&Deadline(time)| (time, deadline::exceeded as _));
        expiry.into_iter().chain(deadline).min_by_key(|(time, _)| *time)
    }
}

/// Any command but a move.
async fn command(
    service: &Service,
    id: GameId,
    wish: Wish,
    expected_version: Option<i32>,
) -> service::Result<Option<Game>> {
    let snapshot = service.command(id, from_proto::command(wish, expected_version)?).await?;
    Ok(Some(to_proto::game(&snapshot)))
}

/// Reads only when the client takes more, so a stalled client holds one page.
fn until<T: Send + 'static>(
    end: StreamEnd,
    news: impl futures_util::Stream<Item = service::Result<T>> + Send + 'static,
) -> Stream<T> {
    let news = news.map_err(Status::from).boxed();
    let Some((time, status)) = end else { return news };
    let next = move |mut news: Stream<T>| async move {
        if time <= Instant::now() {
            return Err(status());
        }
        let next = timeout_at(time, news.try_next()).await.map_err(|_| status())??;
        Ok(next.map(|next| (next, news)))
    };
    stream::try_unfold(news, next).boxed()
}

/// The valid items of a batch, and for every item its refusal, if it has one already.
fn split<T>(items: impl Iterator<Item = service::Result<T>>) -> (Vec<T>, Vec<Option<Refusal>>) {
    let mut valid = Vec::with_capacity(items.size_hint().0);
    let refusals =
        items.map(|item| item.map(|item| valid.push(item)).err().map(Refusal::from)).collect();
    (valid, refusals)
}

/// Puts the valid items' results back between the refusals.
fn merge<T>(
    refusals: Vec<Option<Refusal>>,
    results: Vec<service::Result<T>>,
) -> impl Iterator<Item = Result<T, Refusal>> {
    let mut results = results.into_iter();
    refusals.into_iter().map_while(move |refusal| match refusal {
        Some(refusal) => Some(Err(refusal)),
        None => Some(results.next()?.map_err(Refusal::from)),
    })
}
