//! Servers that are killed or stopped while callers write.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::support::{proto::*, *};

const SIZE: i32 = 40;

/// Fills a board in reading order with three players, who need many hundred moves for a line.
struct Caller {
    id: String,
    /// The last version that was acknowledged.
    version: i32,
}

impl Caller {
    fn crowd() -> Vec<Self> {
        (0..16).map(|number| Self { id: format!("g{number}"), version: 0 }).collect()
    }

    /// After a failure, this is the retry of the call that failed.
    async fn write(&mut self, client: &mut Client) -> Result<(), Status> {
        if self.version == 0 {
            let players = vec![Player::default(); 3];
            let request = CreateGameRequest { size: Some(SIZE), players, ..classic(&self.id) };
            client.create_game(request).await?;
        } else {
            let cell = self.version - 1;
            let request = mark(&self.id, cell / SIZE, cell % SIZE, cell % 3 + 1);
            let request = MoveRequest { expected_version: Some(self.version), ..request };
            assert_eq!(client.r#move(request).await?.get_ref().version, self.version + 1);
        }
        self.version += 1;
        Ok(())
    }
}

/// Sends the signal once `writes` more are acknowledged, while every caller goes on writing.
async fn signal_under_load(server: &Server, callers: &mut [Caller], writes: usize, signal: &str) {
    let acknowledged = &AtomicUsize::new(0);
    let clients = join_all(callers.iter().map(|_| server.client())).await;
    let load = callers.iter_mut().zip(clients).map(|(caller, mut client)| async move {
        let status = loop {
            if let Err(status) = caller.write(&mut client).await {
                break status;
            }
            if acknowledged.fetch_add(1, Relaxed) + 1 == writes {
                server.signal(signal);
            }
        };
        let is_cut_off = status.get_details_error_info().is_none();
        assert!(is_cut_off || status.code() == Code::Unavailable, "{status:?}");
    });
    join_all(load).await;
    assert!(acknowledged.load(Relaxed) >= writes, "the load ended before the signal");
}

/// Each game has all that was acknowledged and at most the one write that was under way.
async fn assert_intact(server: &Server, database: &Database, callers: &[Caller]) {
    let mut client = server.client().await;
    let mut events = 0;
    for Caller { id, version } in callers {
        let found = get(&mut client, id).await;
        if *version == 0 && found.as_ref().is_err_and(|status| status.code() == Code::NotFound) {
            continue;
        }
        let game = found.unwrap();
        assert!((*version..=version + 1).contains(&game.version), "{id}: {version}, {game:?}");
        let owner = |cell| if cell < game.version - 1 { cell % 3 + 1 } else { 0 };
        assert_eq!(game.cells, Vec::from_iter((0..SIZE * SIZE).map(owner)));
        events += i64::from(game.version);
    }
    assert_eq!(database.number("SELECT count(*) FROM events").await, events);
}

#[tokio::test]
async fn repeated_kills_under_load_lose_and_double_nothing() {
    let database = Database::new().await;
    let mut callers = Caller::crowd();
    let mut server = Server::start(&database, &[]).await;
    for writes in [1, 150, 7, 90, 33, 200] {
        signal_under_load(&server, &mut callers, writes, "KILL").await;
        server.exit_status().await;
        server = Server::start(&database, &[]).await;
        assert_intact(&server, &database, &callers).await;
    }
}

#[tokio::test]
async fn sigterm_and_ctrl_c_under_load_exit_0_and_leave_one_whole_file() {
    let database = Database::new().await;
    let mut callers = Caller::crowd();
    let mut server = Server::start(&database, &[]).await;
    for signal in ["TERM", "INT"] {
        signal_under_load(&server, &mut callers, 100, signal).await;
        assert_eq!(server.exit_status().await.code(), Some(0));
        assert!(!database.folder.path().join("games.db-wal").exists());
        server = Server::start(&database, &[]).await;
        assert_intact(&server, &database, &callers).await;
    }
}
