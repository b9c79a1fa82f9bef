//! SQLite's WAL stays bounded, whatever other programs read.

use std::{fs, time::Duration};

use sqlx::{Connection, SqliteConnection};

use crate::support::{proto::*, *};

const LIMIT_BYTES: u64 = 64 << 20;

/// About 4 MB of rows.
async fn write_much(client: &mut Client) {
    let seat = |seat| Player { user_id: format!("{seat:0128}"), ..Player::default() };
    let game =
        CreateGameRequest { size: Some(4), players: (0..16).map(seat).collect(), ..classic("") };
    client.batch_create_games(BatchCreateGamesRequest { games: vec![game; 400] }).await.unwrap();
}

async fn start_reading(database: &Database) -> SqliteConnection {
    let url = format!("sqlite:{}?mode=ro", database.url);
    let mut link = SqliteConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT * FROM head").execute(&mut link).await.unwrap();
    link
}

#[tokio::test]
async fn the_wal_shrinks_again_beside_readers_that_always_overlap() {
    let database = Database::sqlite();
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    let wal_bytes = || fs::metadata(format!("{}-wal", database.url)).unwrap().len();

    // One long reader keeps the WAL growing, and holds up no write.
    let mut reader = start_reading(&database).await;
    while wal_bytes() <= LIMIT_BYTES {
        write_much(&mut client).await;
    }

    // Every commit finds a reader that is older, so SQLite alone would never restart the WAL.
    let read_in_turns = async {
        loop {
            let next = start_reading(&database).await;
            std::mem::replace(&mut reader, next).close().await.unwrap();
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let shrinks = eventually("the WAL to shrink", async || {
        create(&mut client, classic("")).await;
        (wal_bytes() < LIMIT_BYTES).then_some(())
    });
    tokio::select! {
        () = read_in_turns => {}
        () = shrinks => {}
    }
}
