//! Reading streams and histories, and the commands that end games.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::{Status, Streaming, transport::Channel};

use super::{
    Client, PATIENCE, Server, classic,
    proto::{watch_game_response::Update, *},
};

/// Player 1 wins on the diagonal.
pub const WIN: [(i32, i32); 5] = [(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)];

/// A 3 x 3 game with a seat for each user.
pub fn between(id: &str, users: &[&str]) -> CreateGameRequest {
    let seat = |user: &&str| Player { user_id: user.to_string(), ..Default::default() };
    CreateGameRequest { players: users.iter().map(seat).collect(), ..classic(id) }
}

pub fn seconds(seconds: i64) -> Option<prost_types::Duration> {
    Some(prost_types::Duration { seconds, nanos: 0 })
}

/// A classic game in which each player has this many seconds.
pub fn on_clock(id: &str, bank: i64) -> CreateGameRequest {
    let time_control = Some(TimeControl { initial: seconds(bank), ..Default::default() });
    CreateGameRequest { time_control, ..classic(id) }
}

/// The largest board, the most players, and the longest id, symbols and user ids.
pub fn largest(number: usize) -> CreateGameRequest {
    let mut game = between(&format!("{number:064}"), &[""; 16]);
    for (player, letter) in game.players.iter_mut().zip('a'..) {
        player.symbol = format!("{letter}\u{20d7}{}", "\u{346}".repeat(30));
        player.user_id = letter.to_string().repeat(128);
    }
    CreateGameRequest { size: Some(100), ..game }
}

pub async fn create_all(client: &mut Client, games: impl IntoIterator<Item = CreateGameRequest>) {
    let request = BatchCreateGamesRequest { games: games.into_iter().collect() };
    for result in client.batch_create_games(request).await.unwrap().into_inner().results {
        let outcome = result.outcome.unwrap();
        let is_made = matches!(outcome, batch_create_games_response::result::Outcome::GameId(_));
        assert!(is_made, "{outcome:?}");
    }
}

pub async fn play_all(client: &mut Client, moves: impl IntoIterator<Item = MoveRequest>) {
    let request = BatchMoveRequest { moves: moves.into_iter().collect() };
    for result in client.batch_move(request).await.unwrap().into_inner().results {
        let outcome = result.outcome.unwrap();
        assert!(matches!(outcome, batch_move_response::result::Outcome::Played(_)), "{outcome:?}");
    }
}

pub async fn resign(client: &mut Client, id: &str, player: i32) -> Result<Game, Status> {
    let reply =
        client.resign(ResignRequest { game_id: id.into(), player, expected_version: None }).await?;
    Ok(reply.into_inner().game.unwrap())
}

pub async fn offer_draw(client: &mut Client, id: &str, player: i32) -> Result<Game, Status> {
    let request = OfferDrawRequest { game_id: id.into(), player, expected_version: None };
    Ok(client.offer_draw(request).await?.into_inner().game.unwrap())
}

pub async fn abort(client: &mut Client, id: &str) -> Result<Game, Status> {
    let reply =
        client.abort_game(AbortGameRequest { game_id: id.into(), expected_version: None }).await?;
    Ok(reply.into_inner().game.unwrap())
}

pub async fn delete(client: &mut Client, id: &str) -> Result<(), Status> {
    client.delete_game(DeleteGameRequest { game_id: id.into() }).await.map(drop)
}

/// The first page of a game's events.
pub async fn history(client: &mut Client, id: &str) -> Result<Vec<Event>, Status> {
    let request = ListEventsRequest { game_id: id.into(), ..Default::default() };
    Ok(client.list_events(request).await?.into_inner().events)
}

pub async fn watch_game(
    client: &mut Client,
    id: &str,
    after_version: Option<i32>,
) -> Result<Streaming<WatchGameResponse>, Status> {
    let request = WatchGameRequest { game_id: id.into(), after_version };
    Ok(client.watch_game(request).await?.into_inner())
}

/// The feed, past its empty first message.
pub async fn watch_feed(
    client: &mut Client,
    after_position: i64,
) -> Result<Streaming<WatchEventsResponse>, Status> {
    let request = WatchEventsRequest { after_position, from_now: false, ..Default::default() };
    let mut feed = client.watch_events(request).await?.into_inner();
    let first = next(&mut feed).await?.unwrap();
    assert_eq!(first, WatchEventsResponse { events: Vec::new(), position: after_position });
    Ok(feed)
}

/// The cursor of a reader who has seen everything.
pub async fn position_now(client: &mut Client) -> i64 {
    let request = WatchEventsRequest { from_now: true, ..Default::default() };
    let mut feed = client.watch_events(request).await.unwrap().into_inner();
    next(&mut feed).await.unwrap().unwrap().position
}

pub async fn next<T>(stream: &mut Streaming<T>) -> Result<Option<T>, Status> {
    tokio::time::timeout(PATIENCE, stream.message()).await.expect("the stream stayed silent")
}

/// `None` once the stream has ended well.
pub async fn next_event(stream: &mut Streaming<WatchGameResponse>) -> Option<Event> {
    loop {
        match next(stream).await.unwrap()?.update.unwrap() {
            Update::Event(event) => return Some(event),
            // A stall has moved its deadline.
            Update::Game(Game { move_deadline: Some(_), .. }) => {}
            Update::Game(game) => panic!("a snapshot in place of an event: {game:?}"),
        }
    }
}

pub async fn events_to_end(mut stream: Streaming<WatchGameResponse>) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(event) = next_event(&mut stream).await {
        events.push(event);
    }
    events
}

/// Reads whole messages until at least `count` events have come.
pub async fn feed_events(feed: &mut Streaming<WatchEventsResponse>, count: usize) -> Vec<Event> {
    let mut events = Vec::new();
    while events.len() < count {
        let message = next(feed).await.unwrap().unwrap();
        assert!(prost::Message::encoded_len(&message) <= 1 << 20);
        assert_eq!(message.position, message.events.last().unwrap().position);
        events.extend(message.events);
    }
    events
}

/// A client that buffers little, so that the server soon feels it when a stream is not read.
pub async fn narrow_client(server: &Server) -> Client {
    let endpoint = Channel::from_shared(server.url.clone()).unwrap();
    Client::new(endpoint.initial_stream_window_size(16 << 10).connect().await.unwrap())
}

pub fn address(server: &Server) -> &str {
    server.url.trim_start_matches("http://")
}

pub async fn gauge(server: &Server, name: &str) -> i64 {
    let mut link = TcpStream::connect(address(server)).await.unwrap();
    link.write_all(b"GET /metrics HTTP/1.0\r\nhost: localhost\r\n\r\n").await.unwrap();
    let mut page = String::new();
    link.read_to_string(&mut page).await.unwrap();
    let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
}

pub fn since_epoch(time: Option<prost_types::Timestamp>) -> Duration {
    let time = time.unwrap();
    Duration::new(time.seconds.try_into().unwrap(), time.nanos.try_into().unwrap())
}
