//! Plays a game's seats with engines: asks the engine on turn for a move, and sends it.

use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};

use super::{
    gomocup::{EngineFault, ExternalEngine, Point, Stone, Stopwatch},
    time_limits::TurnTime,
};
use crate::{
    client::{
        Client, GameHistory, GameUpdate, PlayedMove, explain, follow, is_in_progress, reason,
        send_move,
    },
    proto::{Game, MoveRequest},
};

/// The time that each move gets free for the pipes, as under Gomocup's judge.
const PIPE_TIME: Duration = Duration::from_millis(10);

/// A game in which engines have seats, kept up to date. An error of its methods is an
/// `EngineFault` if the engine is to blame, and the caller then has to end the game.
pub(crate) struct SeatedGame {
    pub game: Game,
    client: Client,
    history: GameHistory,
    updates: BoxStream<'static, anyhow::Result<GameUpdate>>,
    on_update: fn(&GameUpdate) -> anyhow::Result<()>,
}

/// An engine's move that the server has yet to accept.
pub(crate) struct ChosenMove {
    seat: i32,
    /// The version of the game that the move answers.
    version: i32,
    point: Point,
    /// How long the engine took, without pauses.
    pub think_time: Duration,
}

impl SeatedGame {
    /// Begins to follow a game. `on_update` is called with each change to it.
    pub async fn join(
        client: &Client,
        game: Game,
        on_update: fn(&GameUpdate) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let history = GameHistory::fetch(client, &game).await.map_err(explain)?;
        let updates = follow(client.clone(), game.clone()).boxed();
        Ok(Self { game, client: client.clone(), history, updates, on_update })
    }

    /// Waits until a seat that has an engine is to move, and returns it. `None` if the game ends.
    pub async fn next_turn(
        &mut self,
        has_engine: impl Fn(i32) -> bool,
    ) -> anyhow::Result<Option<i32>> {
        while is_in_progress(&self.game) {
            if !self.game.paused && has_engine(self.game.next_player) {
                return Ok(Some(self.game.next_player));
            }
            self.next_update().await?;
        }
        Ok(None)
    }

    /// Asks the engine on turn for its move, and times it. `None` if the game ends meanwhile.
    pub async fn ask(
        &mut self,
        engine: &mut ExternalEngine,
        time: TurnTime,
    ) -> anyhow::Result<Option<ChosenMove>> {
        let Game { next_player: seat, version, .. } = self.game;
        let to_stone = |&PlayedMove { player, row, col, .. }: &PlayedMove| Stone {
            point: Point { row, col },
            is_own: player == seat,
        };
        let stones = Vec::from_iter(self.history.moves.iter().map(to_stone));
        engine.prepare_for(&stones).await?;
        let limit = time.limit.unwrap_or(Duration::MAX);
        let thinking = engine.choose_move(stones, time.time_left);
        let (answer, used) = self.time_answer(thinking, limit.saturating_add(PIPE_TIME)).await?;
        let think_time = used.saturating_sub(PIPE_TIME);
        match answer {
            Some(point) => Ok(Some(ChosenMove { seat, version, point: point?, think_time })),
            None if is_in_progress(&self.game) => Err(engine.fault_after(limit).into()),
            None => Ok(None),
        }
    }

    /// Sends a move, and waits until the game shows it. The move waits out a pause, and is dropped
    /// if the board has changed or the game is over.
    pub async fn send(&mut self, chosen: ChosenMove) -> anyhow::Result<()> {
        let ChosenMove { seat, version, point, .. } = chosen;
        let request = MoveRequest {
            game_id: self.game.game_id.clone(),
            row: Some(point.row),
            col: Some(point.col),
            player: seat,
            expected_version: Some(version),
        };
        loop {
            let refusal = match send_move(&self.client, request.clone()).await {
                Ok(new_version) => return self.wait_for_version(new_version).await,
                Err(refusal) => refusal,
            };
            match reason(&refusal).as_str() {
                "GAME_PAUSED" => self.next_update().await?,
                "VERSION_MISMATCH" | "GAME_OVER" => {
                    return self.wait_for_version(version + 1).await;
                }
                "OUT_OF_BOUNDS" | "CELL_OCCUPIED" => Err(EngineFault::IllegalMove(point))?,
                _ => return Err(explain(refusal)),
            }
        }
    }

    /// The time from the start of the last move's turn to that move, as the log has it.
    pub(super) fn last_turn_time(&self) -> Duration {
        self.history.moves.last().map_or(Duration::ZERO, |played| played.think_time)
    }

    /// Waits until the game has reached this version, or is over.
    pub async fn wait_for_version(&mut self, version: i32) -> anyhow::Result<()> {
        while is_in_progress(&self.game) && self.game.version < version {
            self.next_update().await?;
        }
        Ok(())
    }

    /// Waits for an answer until it has used up the limit, or the game is over. Also returns the
    /// time used.
    async fn time_answer<T>(
        &mut self,
        answer: impl Future<Output = T>,
        limit: Duration,
    ) -> anyhow::Result<(Option<T>, Duration)> {
        let mut answer = pin!(answer);
        let mut stopwatch = Stopwatch::new(limit);
        while stopwatch.has_time() && is_in_progress(&self.game) {
            let is_paused = self.game.paused;
            let answer_or_update = async {
                tokio::select! {
                    biased;
                    given = &mut answer => Ok(Some(given)),
                    updated = self.next_update() => updated.map(|()| None),
                }
            };
            let outcome = if is_paused {
                answer_or_update.await
            } else {
                stopwatch.tick(answer_or_update).await.unwrap_or(Ok(None))
            };
            if let Some(given) = outcome? {
                return Ok((Some(given), stopwatch.used));
            }
        }
        Ok((None, stopwatch.used))
    }

    /// Waits for the next change to a game in progress. It is cancel-safe.
    async fn next_update(&mut self) -> anyhow::Result<()> {
        let Some(update) = self.updates.try_next().await? else { return Ok(()) };
        (self.on_update)(&update)?;
        if let Some(event) = &update.event {
            self.history.apply(event);
        }
        self.game = update.game;
        Ok(())
    }
}
