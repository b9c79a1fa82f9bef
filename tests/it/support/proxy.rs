//! A link to PostgreSQL that can fall silent at a chosen byte, and closes nothing when it does.

use std::{sync::Arc, time::Duration};

use sqlx::postgres::PgConnectOptions;
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, Debug)]
pub enum Cut {
    /// The lock is taken, and the commit never arrives.
    BeforeCommit,
    /// The commit arrives, and its answer does not.
    AfterCommit,
    /// The commit arrives without its last bytes.
    MidStatement,
}

#[derive(Default)]
struct State {
    armed: Option<Cut>,
    is_cut: bool,
    /// How many connections have sent `LISTEN`, and how many of the first are lost for good.
    listeners: usize,
    stranded: usize,
    /// How often all open connections were lost for good.
    losses: usize,
    /// A connection is lost for good once it has passed on an answer with this text.
    last_words: Option<&'static str>,
    /// Where new connections go.
    port: u16,
    /// The round trips of connections that have taken the lock.
    writers_trips: usize,
    /// What each answer of the database takes to arrive.
    delay: Duration,
}

pub struct Proxy {
    /// The same database, through the proxy.
    pub url: String,
    state: Arc<watch::Sender<State>>,
}

impl Proxy {
    pub async fn to(url: &str) -> Self {
        let options: PgConnectOptions = url.parse().unwrap();
        let host = options.get_host().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = format!("{url}&host=127.0.0.1&port={port}&sslmode=disable");
        let proxy = Self { url, state: Arc::default() };
        proxy.point_at(options.get_port());
        let state = proxy.state.clone();
        tokio::spawn(async move {
            while let Ok((replica, _)) = listener.accept().await {
                let port = state.borrow().port;
                if let Ok(database) = TcpStream::connect((host.as_str(), port)).await {
                    tokio::spawn(relay(replica, database, state.clone()));
                }
            }
        });
        proxy
    }

    /// Returns once the replica has reached that point, and all its connections are silent.
    pub async fn cut(&self, cut: Cut) {
        self.state.send_modify(|state| state.armed = Some(cut));
        super::eventually("the cut", async || self.state.borrow().is_cut.then_some(())).await;
    }

    /// As an address does in a failover. Open connections stay where they are.
    pub fn point_at(&self, port: u16) {
        self.state.send_modify(|state| state.port = port);
    }

    pub fn delay_answers(&self, delay: Duration) {
        self.state.send_modify(|state| state.delay = delay);
    }

    pub fn writers_trips(&self) -> usize {
        self.state.borrow().writers_trips
    }

    /// What was held back arrives late.
    pub fn heal(&self) {
        self.state.send_modify(|state| state.is_cut = false);
    }

    pub fn listeners(&self) -> usize {
        self.state.borrow().listeners
    }

    /// As a firewall that forgets a connection.
    pub fn strand_listeners(&self) {
        self.state.send_modify(|state| state.stranded = state.listeners);
    }

    /// As a firewall that forgets each connection just after an answer with this text.
    pub fn strand_after_answers_with(&self, text: &'static str) {
        self.state.send_modify(|state| state.last_words = Some(text));
    }

    /// As a firewall that forgets them all. New ones work.
    pub fn strand_all(&self) {
        self.state.send_modify(|state| state.losses += 1);
    }
}

async fn relay(
    mut replica: TcpStream,
    mut database: TcpStream,
    state: Arc<watch::Sender<State>>,
) -> io::Result<()> {
    replica.set_nodelay(true)?;
    database.set_nodelay(true)?;
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let (mut changes, mut listener) = (state.subscribe(), None);
    let mut is_writer = false;
    let losses = state.borrow().losses;
    loop {
        let (is_up, length) = tokio::select! {
            length = replica.read(&mut up) => (true, length.unwrap_or(0)),
            length = database.read(&mut down) => (false, length.unwrap_or(0)),
        };
        let mut bytes = if is_up { &up[..length] } else { &down[..length] };
        if is_up {
            let text = String::from_utf8_lossy(bytes);
            let commits = text.contains("; COMMIT");
            let mut passed = 0;
            is_writer |= text.contains("EXECUTE lock_head");
            state.send_modify(|state| {
                state.writers_trips += usize::from(is_writer);
                if listener.is_none() && text.contains("LISTEN") {
                    listener = Some(state.listeners);
                    state.listeners += 1;
                }
                passed = match state.armed {
                    Some(Cut::BeforeCommit) if commits => 0,
                    Some(Cut::AfterCommit) if commits => length,
                    Some(Cut::MidStatement) if commits => length - 5,
                    _ => return,
                };
                (state.armed, state.is_cut) = (None, true);
            });
            database.write_all(&bytes[..passed]).await?;
            bytes = &bytes[passed..];
        }
        let delay = state.borrow().delay;
        if !is_up && !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let is_lost =
            |state: &State| state.losses > losses || listener.is_some_and(|it| it < state.stranded);
        let is_open = |state: &State| !state.is_cut && !is_lost(state);
        drop(changes.wait_for(is_open).await);
        if length == 0 {
            return Ok(());
        }
        if is_up { &mut database } else { &mut replica }.write_all(bytes).await?;
        let last_words = state.borrow().last_words;
        if !is_up && last_words.is_some_and(|text| String::from_utf8_lossy(bytes).contains(text)) {
            return std::future::pending().await;
        }
    }
}
