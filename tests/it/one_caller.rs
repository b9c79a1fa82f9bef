//! One caller without the key takes nobody's connection, stream or memory. `benches/floods.py` has
//! the clocks.

use std::{process::Command, time::Duration};

use bytes::Bytes;
use futures_util::future::join_all;
use h2::client::{ResponseFuture, SendRequest};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinHandle,
    time::timeout,
};

use crate::support::{proto::*, streams::*, wire::*, *};

const KEY: &str = "a-key-for-this-test-only";
const ROUND: [(&str, &str); 1] = [("round", "1")];
const HEALTH: &str = "/grpc.health.v1.Health";
const SERVICE: &str = "/tictactoe.v1.GameService";

/// A server with one 100 x 100 game, `g`, in a round.
struct Table {
    server: Server,
    backend: Client,
    seat: String,
    watcher: String,
    spectator: String,
    _database: Database,
}

/// An HTTP/2 connection that gives the server no window, and so reads no reply.
struct Deaf {
    link: SendRequest<Bytes>,
    closed: JoinHandle<Result<(), h2::Error>>,
    calls: Vec<(ResponseFuture, h2::SendStream<Bytes>)>,
}

impl Table {
    async fn start(flags: &[&str]) -> Self {
        Self::start_by(tictactoe(), flags).await
    }

    async fn start_by(mut command: Command, flags: &[&str]) -> Self {
        let database = Database::new().await;
        command.args(["--database", &database.url, "--api-key", KEY]).args(flags);
        let server = Server::spawn(command).await.unwrap();
        let mut backend = server.client().await;
        let game = CreateGameRequest { size: Some(100), labels: labels(&ROUND), ..classic("g") };
        backend.create_game(signed(KEY, game)).await.unwrap();
        let round = IssueTokenRequest { labels: labels(&ROUND), ..Default::default() };
        Self {
            seat: issue(&mut backend, for_game("g", Some(1))).await,
            watcher: issue(&mut backend, for_game("g", None)).await,
            spectator: issue(&mut backend, round).await,
            server,
            backend,
            _database: database,
        }
    }

    /// On a new connection, a player opens a stream, moves, and reads from the database.
    async fn assert_a_player_is_served(&self) {
        let mut client = self.server.client().await;
        let watch = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
        let mut stream = client.watch_game(signed(&self.seat, watch)).await.unwrap().into_inner();
        client.r#move(signed(&self.seat, mark("g", 0, 0, 1))).await.unwrap();
        assert_eq!(next_event(&mut stream).await.unwrap().version, 2);
        let list = ListEventsRequest { game_id: "g".into(), ..Default::default() };
        let history = client.list_events(signed(&self.seat, list)).await.unwrap();
        assert_eq!(history.get_ref().events.len(), 2);
    }

    /// Opens streams of `g` until one is refused.
    async fn take_streams(&self, credential: &str) -> Vec<impl Sized + use<>> {
        let mut client = self.server.client().await;
        let mut streams = Vec::new();
        loop {
            let watch = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
            match client.watch_game(signed(credential, watch)).await {
                Ok(stream) => streams.push(stream),
                refused => {
                    assert_eq!(reason(refused), "OVERLOADED");
                    return streams;
                }
            }
        }
    }
}

impl Deaf {
    async fn connect(server: &Server) -> Self {
        let socket = TcpStream::connect(address(server)).await.unwrap();
        let handshake = h2::client::Builder::new().initial_window_size(0).handshake(socket);
        let (link, connection) = handshake.await.unwrap();
        Self { link, closed: tokio::spawn(connection), calls: Vec::new() }
    }

    /// Stops early if the server closes the connection.
    async fn send(&mut self, count: usize, path: &str, credential: &str, body: &[u8], ends: bool) {
        let request = hyper::Request::post(format!("http://localhost{path}"))
            .header("content-type", "application/grpc")
            .header("authorization", format!("Bearer {credential}"));
        let (request, body) = (request.body(()).unwrap(), Bytes::copy_from_slice(body));
        for _ in 0..count {
            let Ok(mut link) = self.link.clone().ready().await else { return };
            let Ok((reply, mut sending)) = link.send_request(request.clone(), false) else {
                return;
            };
            let _ = sending.send_data(body.clone(), ends);
            self.calls.push((reply, sending));
        }
    }

    async fn assert_closed(&mut self) {
        let _ = timeout(PATIENCE, &mut self.closed).await.expect("the connection stays open");
    }
}

fn for_game(id: &str, player: Option<i32>) -> IssueTokenRequest {
    IssueTokenRequest { game_id: id.into(), player, ..Default::default() }
}

async fn issue(backend: &mut Client, request: IssueTokenRequest) -> String {
    backend.issue_token(signed(KEY, request)).await.unwrap().into_inner().token
}

fn read_of_the_game() -> GetGameRequest {
    GetGameRequest { game_id: "g".into(), version: None }
}

fn with_prefix(message: &impl Message) -> Vec<u8> {
    [prefix(message.encoded_len()), message.encode_to_vec()].concat()
}

async fn idle_connections(server: &Server, count: usize) -> Vec<TcpStream> {
    let connect = async |_| TcpStream::connect(address(server)).await.unwrap();
    join_all((0..count).map(connect)).await
}

#[tokio::test]
async fn idle_connections_give_way_to_a_player_and_cost_a_spectator_nothing() {
    let table = Table::start(&["--max-connections", "40"]).await;
    let watch = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
    let watching = table.server.client().await.watch_game(signed(&table.watcher, watch)).await;
    let _idle = idle_connections(&table.server, 100).await;
    table.assert_a_player_is_served().await;
    assert_eq!(next_event(watching.unwrap().get_mut()).await.unwrap().version, 2);
}

#[cfg(unix)]
#[tokio::test]
async fn connections_leave_the_database_its_files() {
    let mut command = Command::new("/bin/sh");
    command.env_clear().args(["-c", r#"ulimit -n 128 && exec "$@""#, "sh"]);
    command.arg(tictactoe().get_program());
    let table = Table::start_by(command, &[]).await;
    let _idle = idle_connections(&table.server, 200).await;
    table.assert_a_player_is_served().await;
    assert!(!table.server.log().contains("cannot accept"));
}

#[tokio::test]
async fn a_tokens_connections_give_way_to_a_player_though_each_has_a_stream() {
    let mut table = Table::start(&["--max-connections", "40"]).await;
    let opponent = issue(&mut table.backend, for_game("g", Some(2))).await;
    let mut streams = Vec::new();
    for credential in [&table.watcher, &opponent] {
        for _ in 0..50 {
            let watch = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
            let mut client = table.server.client().await;
            streams.push(client.watch_game(signed(credential, watch)).await.unwrap());
        }
    }
    table.assert_a_player_is_served().await;
}

#[tokio::test]
async fn to_turn_a_connection_away_is_an_outage_and_needs_every_other_to_be_in_use() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--max-connections", "1"]).await;
    let mut client = server.client().await;
    let created = create(&mut client, on_clock("g", 600)).await;
    let stream = watch_game(&mut client, "g", None).await.unwrap();
    let is_spared = async || {
        assert_eq!(fetch(&server, "/livez").await, "");
        let deadline = get(&mut client, "g").await.unwrap().move_deadline;
        let spared = since_epoch(deadline) - since_epoch(created.move_deadline);
        (spared >= Duration::from_secs(1)).then_some(())
    };
    eventually("an outage", is_spared).await;
    drop(stream);
    eventually("room", async || fetch(&server, "/livez").await.contains("200").then_some(())).await;
}

#[tokio::test]
async fn no_token_takes_every_stream_and_watchers_leave_room_to_the_seats() {
    let mut table = Table::start(&["--max-watchers", "30"]).await;
    let opponent = issue(&mut table.backend, for_game("g", Some(2))).await;
    let watchers = table.take_streams(&table.watcher).await;
    let spectators = table.take_streams(&table.spectator).await;
    let seat = table.take_streams(&opponent).await;
    assert_eq!((watchers.len(), spectators.len(), seat.len()), (18, 6, 4));
    table.backend.create_game(signed(KEY, classic("other"))).await.unwrap();
    let other = issue(&mut table.backend, for_game("other", None)).await;
    let watch = WatchGameRequest { game_id: "other".into(), after_version: None };
    assert_eq!(reason(table.backend.watch_game(signed(&other, watch)).await), "OVERLOADED");
    table.assert_a_player_is_served().await;

    drop(watchers);
    let is_back = async || (table.take_streams(&table.watcher).await.len() == 12).then_some(());
    eventually("the streams to be free again", is_back).await;
}

#[tokio::test]
async fn unread_replies_hold_up_no_other_spectator_and_in_the_end_cost_their_connection() {
    let table = Table::start(&[]).await;
    let (path, body) = (format!("{SERVICE}/GetGame"), with_prefix(&read_of_the_game()));
    let mut deaf = Deaf::connect(&table.server).await;
    deaf.send(300, &path, &table.spectator, &body, true).await;
    let (last, _) = deaf.calls.last_mut().unwrap();
    timeout(PATIENCE, last).await.expect("the calls wait for a reader").unwrap();
    let mut other = table.server.client().await;
    other.get_game(signed(&table.spectator, read_of_the_game())).await.unwrap();

    deaf.send(3000, &path, &table.spectator, &body, true).await;
    deaf.assert_closed().await;
    other.get_game(signed(&table.spectator, read_of_the_game())).await.unwrap();
}

#[tokio::test]
async fn unfinished_and_unauthenticated_calls_cost_their_connection_once_they_fill_the_memory() {
    let table = Table::start(&["--request-timeout", "10m", "--max-streams", "50000"]).await;
    let mut bystander = table.server.client().await;
    let half = [prefix(16_000), vec![0; 15_000]].concat();
    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    for (count, path, credential, body, ends) in [
        (8000, format!("{SERVICE}/Move"), &*table.seat, &half, false),
        (8000, format!("{HEALTH}/Check"), "", &half, false),
        (30_000, format!("{HEALTH}/Watch"), "", &prefix(0), true),
        (2500, reflection.into(), "", &half, false),
    ] {
        bystander.get_game(signed(&table.seat, read_of_the_game())).await.unwrap();
        let mut deaf = Deaf::connect(&table.server).await;
        deaf.send(count, &path, credential, body, ends).await;
        deaf.assert_closed().await;
    }
    table.assert_a_player_is_served().await;
}

#[tokio::test]
async fn a_tokens_connections_count_as_memory_while_they_wait_for_it_and_cost_no_other_spectator() {
    const CONNECTIONS: usize = 4000;
    rlimit::increase_nofile_limit(2 * CONNECTIONS as u64).unwrap();
    let small = with_prefix(&GetGameRequest { game_id: "small".into(), version: None });
    let (half, whole) = (&small[..7], &small[..]);
    for (method, body, ends) in
        [("GetGame", half, false), ("Move", half, false), ("GetGame", whole, true)]
    {
        let mut table = Table::start(&["--request-timeout", "10m"]).await;
        let game = CreateGameRequest { labels: labels(&ROUND), ..classic("small") };
        table.backend.create_game(signed(KEY, game)).await.unwrap();
        let watch = WatchGameRequest { game_id: "g".into(), after_version: Some(1) };
        let mut spectator = table.server.client().await;
        let mut watching = spectator.watch_game(signed(&table.spectator, watch)).await.unwrap();

        let mut flood = Vec::new();
        for _ in 0..CONNECTIONS {
            let mut deaf = Deaf::connect(&table.server).await;
            deaf.send(1, &format!("{SERVICE}/{method}"), &table.spectator, body, ends).await;
            flood.push(deaf);
        }
        let any_closed = async || flood.iter().any(|deaf| deaf.closed.is_finished()).then_some(());
        eventually("a connection to be closed", any_closed).await;
        table.assert_a_player_is_served().await;
        assert_eq!(next_event(watching.get_mut()).await.unwrap().version, 2);
    }
}

#[tokio::test]
async fn half_a_health_check_is_refused_at_the_request_timeout() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--request-timeout", "1s"]).await;
    let mut deaf = Deaf::connect(&server).await;
    deaf.send(1, &format!("{HEALTH}/Check"), "", &[0], false).await;
    let reply = timeout(PATIENCE, &mut deaf.calls[0].0).await.unwrap().unwrap();
    let status = tonic::Status::from_header_map(reply.headers()).unwrap();
    assert_eq!(reason::<()>(Err(status)), "OVERLOADED");
}

#[tokio::test]
async fn half_sent_headers_close_their_connection_and_an_idle_one_stays() {
    const REQUEST: &[u8] = b"GET /livez HTTP/1.1\r\nhost: localhost\r\n\r\n";
    let database = Database::new().await;
    let server = Server::start(&database, &["--request-timeout", "1s"]).await;
    let ask = async |link: &mut TcpStream| {
        link.write_all(REQUEST).await.unwrap();
        let mut reply = Vec::new();
        while !reply.ends_with(b"alive\n") {
            assert_ne!(link.read_buf(&mut reply).await.unwrap(), 0, "it was closed");
        }
    };
    let [mut idle, first, mut second] = idle_connections(&server, 3).await.try_into().unwrap();
    ask(&mut idle).await;
    ask(&mut second).await;
    let stall = async |mut link: TcpStream| {
        link.write_all(&REQUEST[..25]).await.unwrap();
        link.read_to_end(&mut Vec::new()).await
    };
    // Far longer than the limit, and shorter than what hyper or the default would allow.
    let closed = timeout(Duration::from_secs(15), join_all([stall(first), stall(second)])).await;
    assert!(closed.is_ok(), "half a request kept its connection");
    ask(&mut idle).await;
}

#[tokio::test]
async fn one_connection_carries_4000_calls_of_a_backend_or_of_many_players() {
    let table = Table::start(&[]).await;
    let seat_in_new_game = async |number| {
        let (id, mut backend) = (format!("g{number}"), table.backend.clone());
        backend.create_game(signed(KEY, classic(&id))).await.unwrap();
        (issue(&mut backend, for_game(&id, Some(1))).await, id)
    };
    let seats = join_all((0..4000).map(seat_in_new_game)).await;
    let proxy = table.server.client().await;
    let play = async |(token, id): &(String, String)| {
        proxy.clone().r#move(signed(token, mark(id, 0, 0, 1))).await.unwrap().into_inner().version
    };
    assert_eq!(join_all(seats.iter().map(play)).await, [2; 4000]);
}
