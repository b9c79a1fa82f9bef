//! Runs searches in a bounded pool, for `SuggestMove` and for the seats that the server plays.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{MissedTickBehavior, interval},
};
use tokio_util::sync::CancellationToken;

use super::search_pool::MAX_TURNS;
use crate::{
    bot::{self, Budget, Suggestion},
    engine::{BotLevel, Command, Game, Time, Version, VersionedCommand},
    log::GameId,
    service::{
        Service,
        calls::reads::Snapshot,
        error::{Cause, Error, Result},
    },
    store::{Due, ReaderPool},
};

const PAUSE: Duration = Duration::from_millis(1);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The server that committed a game's last event plays its bot. The poll steps in after this long.
const OVERDUE: Duration = Duration::from_secs(1);

impl Service {
    /// The best move for the player on turn, and the version that was searched.
    pub async fn suggest(
        &self,
        id: GameId,
        version: Option<Version>,
        think_time: Duration,
    ) -> Result<(Suggestion, Version)> {
        let until = Instant::now() + think_time;
        let Snapshot { id, game, .. } = self.read_at(id, version).await?;
        game.on_turn().map_err(|refusal| Error::from(refusal).about(&id).at(&game))?;
        let thread = self.shared.search_pool.suggestions.clone().try_acquire_owned();
        let thread = thread.map_err(|_| Cause::Overloaded("every search thread is busy"))?;
        let version = game.version();
        Ok((self.search(game, BotLevel::Hard, until, thread, true).await?, version))
    }

    pub(in crate::service) async fn keep_playing_bots(&self) {
        let mut offered = self.shared.search_pool.offered.lock().await;
        let mut poll = interval(POLL_INTERVAL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut turns = FuturesUnordered::new();
        let mut polls = FuturesUnordered::new();
        // Games with a turn in hand, and whether a later turn was offered meanwhile.
        let mut in_hand: HashMap<GameId, bool> = HashMap::new();
        loop {
            let ready = tokio::select! {
                Some(id) = offered.recv() => {
                    in_hand.entry(id.clone()).and_modify(|again| *again = true);
                    vec![id]
                }
                Some(id) = turns.next() => {
                    let is_offered_again = in_hand.remove(&id) == Some(true);
                    if is_offered_again { vec![id] } else { Vec::new() }
                }
                Some(overdue) = polls.next() => Result::unwrap_or_default(overdue),
                _ = poll.tick(), if polls.is_empty() => {
                    polls.push(self.until_healthy().then(|()| self.overdue_turns()));
                    continue;
                }
            };
            for id in ready {
                if in_hand.len() < MAX_TURNS && !in_hand.contains_key(&id) {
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

    pub(crate) async fn overdue_turns(&self) -> Result<Vec<GameId>> {
        let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
        let due = reader.due(Due::BotTurn, self.now().minus(OVERDUE), None, MAX_TURNS).await?;
        Ok(due.iter().filter_map(|game| GameId::parse(&game.id).ok()).collect())
    }

    /// The move names the version that it answers, so only one replica's can count.
    pub(crate) async fn play_turn(&self, id: &GameId) -> Result<()> {
        let game = self.read(id.clone()).await?.game;
        let Some(level) = game.bot_on_turn() else { return Ok(()) };
        let player = game.next_player();
        let expected_version = Some(game.version());
        let thread = self.shared.search_pool.thread_for(level, time_slice(&game, self.now())).await;
        let (thread, think_time) = thread.ok_or(Cause::ShuttingDown)?;
        let cell = self.search(game, level, Instant::now() + think_time, thread, false).await?.cell;
        let wish =
            Command::Move { row: cell.row.into(), col: cell.col.into(), player, by_server: true };
        self.play(id.clone(), VersionedCommand { command: wish, expected_version }).await?;
        Ok(())
    }

    /// Stops early if this future is dropped, or the server drains.
    async fn search(
        &self,
        game: Game,
        level: BotLevel,
        until: Instant,
        thread: OwnedSemaphorePermit,
        gives_way: bool,
    ) -> Result<Suggestion> {
        let stop: CancellationToken = self.shared.draining.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        // Random enough, and the same again when a simulation sets the clock.
        let seed = self.now().0.cast_unsigned();
        let seats = self.shared.search_pool.seats.clone();
        let search = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            let should_stop = || {
                if gives_way && seats.available_permits() == 0 {
                    std::thread::sleep(PAUSE);
                }
                Instant::now() >= until || stop.is_cancelled()
            };
            let budget = Budget { nodes: u64::MAX, seed, should_stop: &should_stop };
            bot::suggest(&game, level, &budget)
        });
        Ok(search.await.ok().flatten().ok_or(Cause::Bug("the search gave no move"))?)
    }
}

/// How long the bot on turn may take in all, waiting for a thread included.
fn time_slice(game: &Game, now: Time) -> Duration {
    let this_turn =
        game.state().deadline().map_or(Duration::MAX, |deadline| now.until(deadline) / 2);
    this_turn.min(share_of_bank(game).unwrap_or(Duration::MAX))
}

/// A commit and a read cost each move something, so the bank must last to a full board.
fn share_of_bank(game: &Game) -> Option<Duration> {
    let clocks = game.state().clocks()?;
    let player = game.state().next_player().filter(|&player| !clocks.awaits(player))?;
    let left = *clocks.left.get(player.index())?;
    let rules = game.rules();
    let free_cells = rules.cell_count() - game.mark_count();
    let turns = 4 + free_cells / rules.seats();
    let increment = rules.clock()?.increment.unwrap_or_default();
    Some(left / turns as u32 + increment / 2)
}
