//! Much work of one kind does not hold up a little work of another. The tests count the work that
//! goes first.
//!
//! They use SQLite only. On PostgreSQL a read first polls the log, and the counts would depend on
//! how fast that is.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::select_all};
use tonic::Request;

use super::{Fixture, OPTIONS, move_request, new_game};
use crate::{
    proto::{game_service_server::GameService, *},
    service::ServiceOptions,
    simulation::replica::Replica,
};

/// The events of a game from `store_long_game`: its creation, 1,000 moves and its end.
const LONG_GAME_EVENTS: usize = 1002;

#[tokio::test]
async fn a_read_of_a_cold_game_overtakes_batches_that_need_several_loads() {
    const GAMES: usize = 200;
    const MOVES: usize = 500;
    let fixture = Fixture::sqlite();
    let replica = fixture.start(OPTIONS).await;
    store_long_game(&replica, "long").await;
    let ids: Vec<_> = (0..GAMES).map(|number| format!("batched-{number}")).collect();
    for id in &ids {
        replica.create(game_with_opening(id, MOVES)).await;
    }
    replica.stop().await;

    let replica = fixture.start(OPTIONS).await;
    let batches = ids.chunks(25).map(|ids| {
        let moves = ids.iter().map(|id| move_request(id, 0, 0, 1)).collect();
        replica.handlers.batch_move(Request::new(BatchMoveRequest { moves }))
    });
    let read = async {
        assert_eq!(replica.get("long").await.version as usize, LONG_GAME_EVENTS);
        replica.metric("tictactoe_loaded_events_total")
    };
    let (replies, loaded_events) = tokio::join!(biased; join_all(batches), read);
    assert!(replies.iter().all(Result::is_ok));
    // The batches need seven loads. The read is in the first or the second.
    assert!(loaded_events < GAMES * MOVES * 3 / 4, "the read waited for {loaded_events} events");
    replica.stop().await;
}

#[tokio::test]
async fn a_stream_catches_up_ahead_of_the_many_streams_of_another_game() {
    const CROWD: usize = 300;
    let fixture = Fixture::sqlite();
    let replica = fixture.start(OPTIONS).await;
    store_long_game(&replica, "popular").await;
    store_long_game(&replica, "other").await;
    let watch = async |id: &str| {
        let request = WatchGameRequest { game_id: id.into(), after_version: Some(0) };
        replica.handlers.watch_game(Request::new(request)).await.unwrap().into_inner()
    };
    let mut crowd = select_all(join_all([(); CROWD].map(|()| watch("popular"))).await);
    let other = watch("other").await;

    let mut crowd_events = 0;
    let read_crowd = async {
        while let Some(message) = crowd.next().await {
            message.unwrap();
            crowd_events += 1;
        }
    };
    tokio::select! {
        biased;
        () = read_crowd => {}
        events = other.count() => assert_eq!(events, LONG_GAME_EVENTS),
    }
    assert!(crowd_events < CROWD * LONG_GAME_EVENTS / 4, "it waited for {crowd_events} events");
    drop(crowd);
    replica.stop().await;
}

#[tokio::test]
async fn retention_limits_each_commit_by_events_and_not_by_games() {
    let fixture = Fixture::sqlite();
    let retention = Duration::from_secs(1);
    let replica = fixture.start(ServiceOptions { retention: Some(retention), ..OPTIONS }).await;
    for number in 0..15 {
        store_long_game(&replica, &format!("g{number}")).await;
    }
    fixture.clock.advance(retention);

    let commits_before = replica.metric("tictactoe_batch_events_count");
    replica.handlers.service.clean_up().await.unwrap();
    // A commit is full at 4,096 events, which is five of these games.
    assert_eq!(replica.metric("tictactoe_batch_events_count") - commits_before, 3);
    let list = replica.handlers.list_games(Request::new(ListGamesRequest::default())).await;
    assert_eq!(list.unwrap().into_inner().games, []);
    fixture.finish(replica).await;
}

/// Creates a game with 1,000 moves, and aborts it.
async fn store_long_game(replica: &Replica, id: &str) {
    replica.create(game_with_opening(id, 1000)).await;
    let request = AbortGameRequest { game_id: id.into(), expected_version: None };
    replica.handlers.abort_game(Request::new(request)).await.unwrap();
}

/// A 100 x 100 game for three players, which begins with this many moves.
fn game_with_opening(id: &str, moves: usize) -> CreateGameRequest {
    let cell = |index| Cell { row: Some(index / 100), col: Some(index % 100) };
    let opening = (0..moves as i32).map(cell).collect();
    CreateGameRequest { size: Some(100), opening, ..new_game(id, 3) }
}
