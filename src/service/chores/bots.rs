//! Plays the seats of bots, and searches for `SuggestMove`.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{MissedTickBehavior, interval},
};

use crate::{
    bot::{self, Budget, Suggestion},
    engine::{BotLevel, Command, Game, Time, Version, VersionedCommand},
    log::GameId,
    service::{
        Service,
        error::{Error, ErrorKind, Result},
        published::MAX_BOT_TURNS,
        queue::Snapshot,
    },
    store::{DueTime, ReaderPool},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The server that committed a game's last event plays its bot. Any server steps in after this
/// long.
const TAKEOVER_DELAY: Duration = Duration::from_secs(1);
/// How long a suggestion's search sleeps at a time, while bots need every thread.
const YIELD_DELAY: Duration = Duration::from_millis(1);

/// Whom a search is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SearchPurpose {
    Bot,
    /// It gives way to bots, whose clocks may be running.
    Suggestion,
}

impl Service {
    /// The best move for the player on turn, and the version that was searched.
    pub async fn suggest(
        &self,
        id: GameId,
        version: Option<Version>,
        think_time: Duration,
    ) -> Result<(Suggestion, Version)> {
        let deadline = Instant::now() + think_time;
        let Snapshot { id, game, .. } = self.get_game_at(id, version).await?;
        game.player_on_turn()
            .map_err(|refusal| Error::from(refusal).with_game_id(&id).with_game_state(&game))?;
        let thread = self.shared.search_pool.suggestion_threads.clone().try_acquire_owned();
        let thread = thread.map_err(|_| ErrorKind::Overloaded("every search thread is busy"))?;
        let version = game.version();
        let search = self.search(game, BotLevel::Hard, deadline, thread, SearchPurpose::Suggestion);
        Ok((search.await?, version))
    }

    /// Plays the turns that the writer announces, and those that a poll finds overdue.
    pub(super) async fn keep_playing_bots(&self) {
        let mut announced = self.shared.bot_turns.lock().await;
        let mut poll_timer = interval(POLL_INTERVAL);
        poll_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut turns = FuturesUnordered::new();
        let mut polls = FuturesUnordered::new();
        // The games whose turn is being played, and whether a later turn was announced meanwhile.
        let mut playing: HashMap<GameId, bool> = HashMap::new();
        loop {
            let ready = tokio::select! {
                Some(id) = announced.recv() => {
                    playing.entry(id.clone()).and_modify(|has_later_turn| *has_later_turn = true);
                    vec![id]
                }
                Some(id) = turns.next() => {
                    let has_later_turn = playing.remove(&id) == Some(true);
                    if has_later_turn { vec![id] } else { Vec::new() }
                }
                Some(overdue) = polls.next() => Result::unwrap_or_default(overdue),
                _ = poll_timer.tick(), if polls.is_empty() => {
                    polls.push(self.until_healthy().then(|()| self.overdue_turns()));
                    continue;
                }
            };
            for id in ready {
                if playing.len() < MAX_BOT_TURNS && !playing.contains_key(&id) {
                    playing.insert(id.clone(), false);
                    turns.push(async {
                        // A turn that fails is still stored as due, so the poll brings it back.
                        let _ = self.play_turn(&id).await;
                        id
                    });
                }
            }
        }
    }

    /// The games in which a bot has been on turn for longer than it should.
    pub(crate) async fn overdue_turns(&self) -> Result<Vec<GameId>> {
        let mut reader = self.shared.store.reader(ReaderPool::Service).await?;
        let cutoff = self.now().minus(TAKEOVER_DELAY);
        let due = reader.due_games(DueTime::BotTurn, cutoff, None, MAX_BOT_TURNS).await?;
        Ok(due.iter().filter_map(|game| GameId::parse(&game.id).ok()).collect())
    }

    /// Moves for the bot on turn. The move names the version that was searched, so if two replicas
    /// search, only one move counts.
    pub(crate) async fn play_turn(&self, id: &GameId) -> Result<()> {
        let game = self.get_game(id.clone()).await?.game;
        let Some(level) = game.bot_on_turn() else { return Ok(()) };
        let player = game.next_player();
        let expected_version = Some(game.version());

        let slot = self.shared.search_pool.slot_for(level, time_limit(&game, self.now())).await;
        let slot = slot.ok_or(ErrorKind::ShuttingDown)?;
        let deadline = Instant::now() + slot.think_time;
        let cell = self.search(game, level, deadline, slot.thread, SearchPurpose::Bot).await?.cell;

        let command =
            Command::Move { row: cell.row.into(), col: cell.col.into(), player, by_server: true };
        self.play(id.clone(), VersionedCommand { command, expected_version }).await?;
        Ok(())
    }

    /// Searches on a blocking thread. It stops early if this future is dropped or the server
    /// drains.
    async fn search(
        &self,
        game: Game,
        level: BotLevel,
        deadline: Instant,
        thread: OwnedSemaphorePermit,
        purpose: SearchPurpose,
    ) -> Result<Suggestion> {
        let stop = self.shared.draining.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        // The time is random enough, and is the same again when a simulation sets the clock.
        let seed = self.now().0.cast_unsigned();
        let bot_threads = self.shared.search_pool.bot_threads.clone();
        let search = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            let should_stop = || {
                if purpose == SearchPurpose::Suggestion && bot_threads.available_permits() == 0 {
                    std::thread::sleep(YIELD_DELAY);
                }
                Instant::now() >= deadline || stop.is_cancelled()
            };
            let budget = Budget { max_nodes: u64::MAX, seed, should_stop: &should_stop };
            bot::suggest(&game, level, &budget)
        });
        Ok(search.await.ok().flatten().ok_or(ErrorKind::Bug("the search gave no move"))?)
    }
}

/// How long the bot on turn may take for its move, the wait for a thread included.
fn time_limit(game: &Game, now: Time) -> Duration {
    let half_of_turn = game.state().deadline().map(|deadline| now.until(deadline) / 2);
    let limits = [half_of_turn, share_of_time_left(game)];
    limits.into_iter().flatten().min().unwrap_or(Duration::MAX)
}

/// This turn's share of the time on the bot's clock. Even a move with no search costs a read and a
/// commit, so the time must last until the board is full.
fn share_of_time_left(game: &Game) -> Option<Duration> {
    let clocks = game.state().clocks()?;
    let player = game.state().next_player().filter(|&player| !clocks.awaits_first_move(player))?;
    let time_left = *clocks.time_left.get(player.index())?;
    let rules = game.rules();
    let free_cells = rules.cell_count() - game.mark_count();
    let turns_left = 4 + free_cells / rules.player_count();
    let increment = rules.time_limit()?.increment.unwrap_or_default();
    Some(time_left / turns_left as u32 + increment / 2)
}
