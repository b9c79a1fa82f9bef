//! Callers who play on several replicas and retry as the docs say, and a reader of the feed.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::future::{join_all, try_join_all};
use tokio::{task::JoinHandle, time::timeout};
use tonic::{Code, Status};
use tonic_types::StatusExt;

use super::{proto::*, streams::*, *};

const CALLERS: usize = 9;
/// A caller who waits longer goes to the next replica, where its retry races its first attempt.
const ATTEMPT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Record {
    /// When each write was acknowledged, and by which replica.
    acknowledged: Vec<(Instant, usize)>,
    followed: Vec<Event>,
    stopping: bool,
}

pub struct Load {
    record: Arc<Mutex<Record>>,
    /// Each gives the games that it finished.
    callers: Vec<JoinHandle<Vec<String>>>,
    follower: JoinHandle<()>,
}

pub async fn replica(url: &str) -> Result<Server, String> {
    let mut command = tictactoe();
    command.args(["--database", url]);
    Server::spawn(command).await
}

/// Starts them all at the same moment.
pub async fn replicas(url: &str, count: usize) -> Vec<Server> {
    try_join_all((0..count).map(|_| replica(url))).await.unwrap()
}

pub async fn clients(servers: &[Server]) -> Vec<Client> {
    join_all(servers.iter().map(Server::client)).await
}

impl Load {
    /// Returns once every replica takes writes.
    pub async fn on(servers: &[Server]) -> Self {
        let (clients, record) = (clients(servers).await, Arc::<Mutex<Record>>::default());
        let caller = |number| tokio::spawn(call(number, clients.clone(), record.clone()));
        let callers = (0..CALLERS).map(caller).collect();
        let follower = tokio::spawn(follow(clients, record.clone()));
        let load = Self { record, callers, follower };
        load.goes_on_at(0..servers.len()).await;
        load
    }

    /// Waits until each of these replicas has acknowledged more writes than can be in flight.
    pub async fn goes_on_at(&self, replicas: impl IntoIterator<Item = usize>) {
        let before = self.record.lock().unwrap().acknowledged.len();
        for replica in replicas {
            eventually(&format!("writes on replica {replica}"), async || {
                assert!(!self.callers.iter().any(JoinHandle::is_finished), "a caller failed");
                let since = &self.record.lock().unwrap().acknowledged[before..];
                (since.iter().filter(|(_, by)| *by == replica).count() > CALLERS).then_some(())
            })
            .await;
        }
    }

    /// Ends the games under way. The log must then hold what was acknowledged and nothing else, obey
    /// the rules, and look the same on each of these replicas and to the reader who followed it.
    pub async fn finish_and_check(self, url: &str, servers: &[Server]) {
        self.record.lock().unwrap().stopping = true;
        let games = try_join_all(self.callers).await.unwrap().concat();
        let count = games.len() * (WIN.len() + 1);
        let followed = eventually("the feed's reader to catch up", async || {
            let followed = &self.record.lock().unwrap().followed;
            (followed.len() >= count).then(|| followed.clone())
        })
        .await;
        self.follower.abort();

        assert!(followed.is_sorted_by(|earlier, later| earlier.position < later.position));
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for event in &followed {
            let cell = match event.kind.as_ref().unwrap() {
                event::Kind::Moved(moved) => moved.row.zip(moved.col),
                _ => None,
            };
            found.entry(event.game_id.clone()).or_default().push((event.version, cell));
        }
        let whole: Vec<_> = (1..).zip([None].into_iter().chain(WIN.map(Some))).collect();
        assert_eq!(found, games.iter().map(|id| (id.clone(), whole.clone())).collect());
        for mut client in clients(servers).await {
            let mut feed = watch_feed(&mut client, 0).await.unwrap();
            assert_eq!(feed_events(&mut feed, count).await, followed);
            for game in
                join_all(games.iter().map(async |id| get(&mut client.clone(), id).await)).await
            {
                assert_eq!(game.unwrap().winner, Some(1));
            }
        }
        let verified = run(&["verify", "--database", url]);
        let sound = format!("sound: replayed {count} events of {} games", games.len());
        assert!(String::from_utf8_lossy(&verified.stdout).contains(&sound), "{verified:?}");

        let acknowledged = &self.record.lock().unwrap().acknowledged;
        let stall = acknowledged.windows(2).map(|pair| pair[1].0 - pair[0].0).max().unwrap();
        eprintln!("{count} writes; the longest time without one was {stall:.2?}");
    }
}

async fn call(number: usize, mut clients: Vec<Client>, record: Arc<Mutex<Record>>) -> Vec<String> {
    let (mut games, mut turn) = (Vec::new(), number);
    while !record.lock().unwrap().stopping {
        let id = format!("c{number}-{}", games.len());
        for version in 0..=WIN.len() {
            let started = Instant::now();
            loop {
                turn = (turn + 1) % clients.len();
                match timeout(ATTEMPT, write(&mut clients[turn], &id, version)).await {
                    Ok(Ok(())) => break,
                    Ok(Err(status)) => assert_is_outage(&status),
                    Err(_) => {}
                }
                assert!(started.elapsed() < PATIENCE, "no replica takes a write to {id}");
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            record.lock().unwrap().acknowledged.push((Instant::now(), turn));
        }
        games.push(id);
    }
    games
}

async fn write(client: &mut Client, id: &str, version: usize) -> Result<(), Status> {
    let Some(index) = version.checked_sub(1) else {
        return client.create_game(classic(id)).await.map(drop);
    };
    let ((row, col), version) = (WIN[index], i32::try_from(version).unwrap());
    let request = mark(id, row, col, 2 - version % 2);
    let reply = client.r#move(MoveRequest { expected_version: Some(version), ..request }).await?;
    assert_eq!(reply.get_ref().version, version + 1);
    Ok(())
}

/// Moves to the next replica after an error, a silence, or a few messages.
async fn follow(clients: Vec<Client>, record: Arc<Mutex<Record>>) {
    let mut after_position = 0;
    for mut client in clients.into_iter().cycle() {
        let read = async {
            let request =
                WatchEventsRequest { after_position, from_now: false, ..Default::default() };
            let mut feed = client.watch_events(request).await?.into_inner();
            for _ in 0..20 {
                let message = feed.message().await?.expect("the feed has no end");
                after_position = message.position;
                record.lock().unwrap().followed.extend(message.events);
            }
            Ok(())
        };
        if let Ok(Err(status)) = timeout(ATTEMPT, read).await {
            assert_is_outage(&status);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

fn assert_is_outage(status: &Status) {
    let is_cut_off = status.get_details_error_info().is_none();
    assert!(is_cut_off || status.code() == Code::Unavailable, "{status:?}");
}
