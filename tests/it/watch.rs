//! `WatchGame` and `WatchEvents`: order, cursors, slow readers and the ways a stream ends.

use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::support::{
    proto::{watch_game_response::Update, *},
    streams::*,
    *,
};

#[tokio::test]
async fn both_streams_resume_from_every_event_also_after_a_restart() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    let mut live = Vec::new();
    let mut moves = WIN.into_iter().zip([1, 2].into_iter().cycle());
    for version in 0..6 {
        let position = live.last().map_or(0, |event: &Event| event.position);
        let mut game = watch_game(&mut client, "g", Some(version)).await.unwrap();
        let mut feed = watch_feed(&mut client, position).await.unwrap();
        if version > 0 {
            let ((row, col), player) = moves.next().unwrap();
            client.r#move(mark("g", row, col, player)).await.unwrap();
        }
        live.push(next_event(&mut game).await.unwrap());
        assert_eq!(feed_events(&mut feed, 1).await, live[live.len() - 1..]);
        if version % 2 == 1 {
            server.kill();
            server = Server::start(&database, &[]).await;
            client = server.client().await;
        }
    }
    assert_eq!(live.iter().map(|event| event.version).collect::<Vec<_>>(), [1, 2, 3, 4, 5, 6]);
    assert_eq!(history(&mut client, "g").await.unwrap(), live);

    for seen in 0..=live.len() {
        let game = watch_game(&mut client, "g", Some(seen as i32)).await.unwrap();
        assert_eq!(events_to_end(game).await, live[seen..]);
        let position = live[..seen].last().map_or(0, |event| event.position);
        let mut feed = watch_feed(&mut client, position).await.unwrap();
        assert_eq!(feed_events(&mut feed, live.len() - seen).await, live[seen..]);
    }
}

#[tokio::test]
async fn a_watch_without_a_cursor_starts_with_the_game_and_ends_with_it() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, [classic("g"), classic("other")]).await;
    play(&mut client, "g", &WIN[..2]).await;
    for later_versions in [vec![4, 5, 6], vec![]] {
        let mut stream = watch_game(&mut client, "g", None).await.unwrap();
        let first = next(&mut stream).await.unwrap().unwrap().update.unwrap();
        assert_eq!(first, Update::Game(get(&mut client, "g").await.unwrap()));
        if !later_versions.is_empty() {
            play(&mut client, "other", &WIN).await;
            play(&mut client, "g", &WIN[2..]).await;
        }
        let events = events_to_end(stream).await;
        assert_eq!(events.iter().map(|event| event.version).collect::<Vec<_>>(), later_versions);
        assert!(events.iter().all(|event| event.game_id == "g"));
    }
}

#[tokio::test]
async fn from_now_skips_the_past_and_names_where_it_starts() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("old")).await;
    let request = WatchEventsRequest { after_position: 0, from_now: true, ..Default::default() };
    let mut feed = client.watch_events(request).await.unwrap().into_inner();
    let position = history(&mut client, "old").await.unwrap()[0].position;
    let first = next(&mut feed).await.unwrap().unwrap();
    assert_eq!(first, WatchEventsResponse { events: Vec::new(), position });
    create(&mut client, classic("new")).await;
    assert_eq!(feed_events(&mut feed, 1).await, history(&mut client, "new").await.unwrap());
}

#[tokio::test]
async fn a_cursor_that_cannot_be_followed_is_refused() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    for (ahead, expected) in
        [(2, "CURSOR_AHEAD"), (i32::MAX, "CURSOR_AHEAD"), (-1, "INVALID_FIELD")]
    {
        assert_eq!(reason(watch_game(&mut client, "g", Some(ahead)).await), expected);
    }
    let end = position_now(&mut client).await;
    for (cursor, expected) in
        [(end + 1, "CURSOR_LOST"), (2 * end, "CURSOR_AHEAD"), (-1, "INVALID_FIELD")]
    {
        assert_eq!(reason(watch_feed(&mut client, cursor).await), expected);
    }
    assert_eq!(reason(watch_game(&mut client, "absent", None).await), "GAME_NOT_FOUND");
    let both = WatchEventsRequest { after_position: 1, from_now: true, ..Default::default() };
    assert_eq!(reason(client.watch_events(both).await), "INVALID_FIELD");
}

/// Moves on a 100 x 100 board, row by row. With 16 players, none of the first 9,000 wins.
fn long_game(id: &str, moves: std::ops::Range<i32>) -> impl Iterator<Item = MoveRequest> {
    moves.map(move |at| mark(id, at / 100, at % 100, at % 16 + 1))
}

#[tokio::test]
async fn stalled_readers_hold_up_no_move_and_then_get_every_event() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let (mut client, mut reader) = (server.client().await, narrow_client(&server).await);
    let id = create(&mut client, largest(0)).await.game_id;
    let game = watch_game(&mut reader, &id, Some(0)).await.unwrap();
    let mut feed = watch_feed(&mut reader, 0).await.unwrap();
    // The first batch fills the windows and buffers. Each later commit takes one of the live
    // feed's 512 places, so the readers have to go back to the store.
    play_all(&mut client, long_game(&id, 0..4000)).await;
    for at in 4000..4600 {
        play_all(&mut client, long_game(&id, at..at + 1)).await;
    }
    abort(&mut client, &id).await.unwrap();

    let events = events_to_end(game).await;
    assert!(events.iter().map(|event| event.version).eq(1..=4602));
    assert!(feed_events(&mut feed, 4602).await == events);
    create(&mut client, classic("live")).await;
    assert_eq!(feed_events(&mut feed, 1).await, history(&mut client, "live").await.unwrap());
}

#[tokio::test]
async fn a_stalled_watcher_of_a_deleted_game_still_learns_of_the_deletion() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let (mut client, mut reader) = (server.client().await, narrow_client(&server).await);
    let id = create(&mut client, largest(0)).await.game_id;
    let game = watch_game(&mut reader, &id, Some(0)).await.unwrap();
    play_all(&mut client, long_game(&id, 0..3000)).await;
    delete(&mut client, &id).await.unwrap();

    let mut events = events_to_end(game).await;
    let last = events.pop().unwrap();
    assert_eq!(
        (last.version, last.kind),
        (3002, Some(event::Kind::Deleted(event::Deleted { expired: false })))
    );
    assert!(events.iter().zip(1..).all(|(event, version)| event.version == version));
}

#[tokio::test]
async fn keepalive_drops_a_dead_peer_and_keeps_a_quiet_one() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--keepalive", "1s"]).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    let mut upstream = TcpStream::connect(address(&server)).await.unwrap();
    let cut = CancellationToken::new();
    let is_cut = cut.clone();
    tokio::spawn(async move {
        let (mut peer, _) = listener.accept().await.unwrap();
        is_cut.run_until_cancelled(tokio::io::copy_bidirectional(&mut peer, &mut upstream)).await;
        // Both sockets stay open, as when a cable is pulled.
        std::future::pending::<()>().await;
    });
    let mut client = server.client().await;
    let mut quiet = watch_feed(&mut client, 0).await.unwrap();
    let channel = tonic::transport::Channel::from_shared(proxy).unwrap().connect().await.unwrap();
    let _dead = watch_feed(&mut Client::new(channel), 0).await.unwrap();
    assert_eq!(gauge(&server, "tictactoe_watchers").await, 2);

    cut.cancel();
    eventually("the dead peer to be dropped", async || {
        (gauge(&server, "tictactoe_watchers").await == 1).then_some(())
    })
    .await;
    create(&mut client, classic("g")).await;
    assert_eq!(feed_events(&mut quiet, 1).await[0].game_id, "g");
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn keepalive_drops_a_vanished_browser_that_has_no_ping() {
    use tokio::io::AsyncWriteExt;

    let database = Database::new().await;
    let server = Server::start(&database, &["--keepalive", "1s"]).await;
    let head = "POST /tictactoe.v1.GameService/WatchEvents HTTP/1.1\r\nhost: localhost\r\n\
        content-type: application/grpc-web\r\ncontent-length: 5\r\n\r\n\0\0\0\0\0";
    let mut browsers = Vec::new();
    for _ in 0..2 {
        let mut browser = TcpStream::connect(address(&server)).await.unwrap();
        browser.write_all(head.as_bytes()).await.unwrap();
        browser.readable().await.unwrap();
        browsers.push(browser);
    }
    assert_eq!(gauge(&server, "tictactoe_watchers").await, 2);
    // Its one instruction, "return 0", discards every packet.
    let deaf = [socket2::SockFilter::new(6, 0, 0, 0)];
    socket2::SockRef::from(&browsers[0]).attach_filter(&deaf).unwrap();
    eventually("the vanished one to be dropped", async || {
        (gauge(&server, "tictactoe_watchers").await == 1).then_some(())
    })
    .await;
}

#[tokio::test]
async fn keepalive_spares_a_reader_who_only_pauses() {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    let database = Database::new().await;
    let server = Server::start(&database, &["--keepalive", "1s"]).await;
    create_all(&mut server.client().await, (0..200).map(largest).chain([classic("last")])).await;
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(32 << 10).unwrap();
    let mut reader = socket.connect(address(&server).parse().unwrap()).await.unwrap();
    let request = "POST /tictactoe.v1.GameService/WatchEvents HTTP/1.0\r\nhost: localhost\r\n\
        content-type: application/json\r\ncontent-length: 2\r\n\r\n{}";
    reader.write_all(request.as_bytes()).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    let mut lines = BufReader::new(reader).lines();
    while !lines.next_line().await.unwrap().expect("the stream was cut").contains(r#""last""#) {}
}

#[tokio::test]
async fn shutdown_ends_streams_and_does_not_wait_for_a_stuck_reader() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let (mut client, mut reader) = (server.client().await, narrow_client(&server).await);
    let _stuck = watch_feed(&mut reader, 0).await.unwrap();
    create_all(&mut client, (0..100).map(largest)).await;
    let mut game = watch_game(&mut client, &largest(0).game_id, Some(1)).await.unwrap();
    let mut feed = watch_feed(&mut client, database.position(100).await).await.unwrap();

    server.signal("TERM");
    assert_eq!(reason(next(&mut game).await), "SHUTTING_DOWN");
    assert_eq!(reason(next(&mut feed).await), "SHUTTING_DOWN");
    assert!(server.exit_status().await.success());
    eventually("the warning", async || server.log().contains("cutting off").then_some(())).await;
}
