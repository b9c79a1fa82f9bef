//! Runs searches in a bounded pool, for `SuggestMove` and for the seats that the server plays.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc},
    time::{MissedTickBehavior, interval, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Health, Service,
    error::{Cause, Error, Result},
    job::{Op, Reply, Snapshot},
};
use crate::{
    bot::{self, Budget, Suggestion},
    engine::{BotLevel, Command, Game, Move, Version},
    store::{Due, GameId},
};

const SEAT_THINK_TIME: Duration = Duration::from_millis(300);
const HURRIED_THINK_TIME: Duration = Duration::from_millis(1);
/// Turns in hand at once. The rest wait in the database, oldest first.
const MOST_TURNS: usize = 4096;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The replica that committed a game's last event plays its bot. Others step in after this long.
const OVERDUE: Duration = Duration::from_secs(1);

pub(super) struct Bots {
    pool: Arc<Semaphore>,
    /// One more thread, for seats whose clock cannot wait for the pool.
    express: Arc<Semaphore>,
    offers: mpsc::Sender<GameId>,
    offered: Mutex<mpsc::Receiver<GameId>>,
}

impl Bots {
    pub fn new(threads: usize) -> Self {
        let (offers, offered) = mpsc::channel(MOST_TURNS);
        let (pool, express) = (Arc::new(Semaphore::new(threads)), Arc::new(Semaphore::new(1)));
        Self { pool, express, offers, offered: Mutex::new(offered) }
    }

    /// A bot came on turn. If there is no room to say so, the poll finds the game.
    pub fn offer(&self, id: GameId) {
        let _ = self.offers.try_send(id);
    }
}

impl Service {
    /// The best move for the player on turn, and the version that was searched.
    pub async fn suggest(&self, id: GameId, think_time: Duration) -> Result<(Suggestion, Version)> {
        let until = Instant::now() + think_time;
        let Snapshot { id, game, .. } = self.read(id).await?;
        game.on_turn().map_err(|refusal| Error::from(refusal).about(&id).at(&game))?;
        let thread = self.shared.bots.pool.clone().try_acquire_owned();
        let thread = thread.map_err(|_| Cause::Overloaded("every search thread is busy"))?;
        let version = game.version();
        Ok((self.search(game, BotLevel::Hard, until, thread).await?, version))
    }

    pub(super) async fn keep_playing_bots(&self) {
        let mut offered = self.shared.bots.offered.lock().await;
        let mut poll = interval(POLL_INTERVAL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut turns, mut polls) = (FuturesUnordered::new(), FuturesUnordered::new());
        // Games with a turn in hand, and whether a later turn was offered meanwhile.
        let mut in_hand: HashMap<GameId, bool> = HashMap::new();
        loop {
            let ready = tokio::select! {
                Some(id) = offered.recv() => {
                    in_hand.entry(id.clone()).and_modify(|again| *again = true);
                    vec![id]
                }
                Some(id) = turns.next() => in_hand.remove(&id).filter(|&again| again).map(|_| id).into_iter().collect(),
                Some(overdue) = polls.next() => Result::unwrap_or_default(overdue),
                _ = poll.tick(), if polls.is_empty() => {
                    polls.push(self.overdue_turns());
                    continue;
                }
            };
            for id in ready {
                if in_hand.len() < MOST_TURNS && !in_hand.contains_key(&id) {
                    in_hand.insert(id.clone(), false);
                    turns.push(async {
                        // A turn that fails is still stored as due, so the poll brings it back.
                        let _ = self.play_turn(&id).await;
                        id
                    });
                }
            }
        }
    }

    async fn overdue_turns(&self) -> Result<Vec<GameId>> {
        let _ = self.health().wait_for(|&health| health == Health::Serving).await;
        let grace = if self.shared.store.is_shared() { OVERDUE } else { Duration::ZERO };
        let mut reader = self.shared.store.reader().await?;
        Ok(reader.due_games(Due::BotTurn, self.now().minus(grace), &mut None, MOST_TURNS).await?)
    }

    /// The move names the version that it answers, so only one replica's can count.
    async fn play_turn(&self, id: &GameId) -> Result<()> {
        let read = self.run_patiently(vec![(id.clone(), Op::Read)]).await?.pop();
        let game = read.unwrap_or(Ok(Reply::Done))?.snapshot()?.game;
        let Some(level) = game.bot_on_turn() else { return Ok(()) };
        let (player, version, deadline) =
            (game.next_player(), game.version(), game.standing().deadline);
        let time_left = || deadline.map_or(Duration::MAX, |deadline| self.now().until(deadline));

        let Bots { pool, express, .. } = &self.shared.bots;
        let (thread, think_time) =
            match timeout(time_left() / 2, pool.clone().acquire_owned()).await {
                Ok(thread) => (thread, SEAT_THINK_TIME.min(time_left() / 4)),
                Err(_) => (express.clone().acquire_owned().await, HURRIED_THINK_TIME),
            };
        let thread = thread.map_err(|_| Cause::ShuttingDown)?;
        let cell = self.search(game, level, Instant::now() + think_time, thread).await?.cell;
        let (row, col) = (cell.row.into(), cell.col.into());
        let mark = Move { row, col, player, expected_version: Some(version), by_bot: true };
        self.run_patiently(vec![(id.clone(), Op::Command(Command::Move(mark)))]).await.map(drop)
    }

    /// Stops early if this future is dropped, or the server drains.
    async fn search(
        &self,
        game: Game,
        level: BotLevel,
        until: Instant,
        thread: OwnedSemaphorePermit,
    ) -> Result<Suggestion> {
        let stop: CancellationToken = self.shared.draining.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        let search = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            let should_stop = || Instant::now() >= until || stop.is_cancelled();
            let budget =
                Budget { nodes: u64::MAX, seed: fastrand::u64(..), should_stop: &should_stop };
            bot::suggest(&game, level, &budget)
        });
        Ok(search.await.ok().flatten().ok_or(Cause::Bug("the search gave no move"))?)
    }
}
