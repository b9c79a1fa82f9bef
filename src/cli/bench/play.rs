//! A caller that plays random games, and checks each reply.

use anyhow::{Context, bail, ensure};
use tonic::{Code, Response, Status};

use super::measure::Recorder;
use crate::{
    client::{Client, explain},
    proto::{self, batch_create_games_response as created, batch_move_response as moved},
    service::RETRY_DELAY,
};

/// One caller of the benchmark. It plays both seats of its games, at random.
pub(super) struct RandomPlayer {
    pub client: Client,
    size: u8,
    random: fastrand::Rng,
}

/// A game whose moves are chosen in advance.
pub(super) struct PlannedGame {
    pub id: String,
    /// The row and column of each empty cell. They are played from the end.
    cells: Vec<(u8, u8)>,
    version: i32,
    pub is_over: bool,
}

/// The state in which `RandomPlayer::fill` leaves its games.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FillWith {
    NewGames,
    FinishedGames,
}

impl RandomPlayer {
    pub fn new(client: Client, size: u8) -> Self {
        Self { client, size, random: fastrand::Rng::new() }
    }

    /// Plays whole games until the time is up, with one call for each write.
    pub async fn play_unary(&mut self, recorder: &mut Recorder) -> anyhow::Result<()> {
        recorder.start().await;
        while recorder.has_time() {
            let reply = loop {
                let request = self.create_request();
                let call = self.client.create_game(request);
                if let Some(reply) = send(call, 1, Some(recorder)).await? {
                    break reply;
                }
            };
            let mut game = self.plan_game(reply.game.context("a reply lacks its game")?.game_id);
            while !game.is_over && recorder.has_time() {
                self.play_one(&mut game, Some(recorder)).await?;
            }
        }
        Ok(())
    }

    /// Plays `game_count` games at once with `BatchMove`, until the time is up. Only moves are
    /// counted, but the time includes creating the games that replace finished ones.
    pub async fn play_batches(
        &mut self,
        recorder: &mut Recorder,
        game_count: usize,
        batch: usize,
    ) -> anyhow::Result<()> {
        let mut games = Vec::new();
        while games.len() < game_count {
            let count = batch.min(game_count - games.len());
            games.extend(self.create(count, None).await?);
        }
        // Shuffled, the games of a batch are scattered over the database's pages, as real ones are.
        self.random.shuffle(&mut games);
        recorder.start().await;
        while recorder.has_time() && !games.is_empty() {
            for group in games.chunks_mut(batch) {
                self.play_each(group, Some(recorder)).await?;
                let ended: Vec<_> = group.iter_mut().filter(|game| game.is_over).collect();
                let replacements = self.create(ended.len(), None).await?;
                for (game, replacement) in ended.into_iter().zip(replacements) {
                    *game = replacement;
                }
                if !recorder.has_time() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Adds games to the database. The latency is that of creating a batch of them.
    pub async fn fill(
        &mut self,
        recorder: &mut Recorder,
        mut games_left: usize,
        batch: usize,
        fill_with: FillWith,
    ) -> anyhow::Result<()> {
        recorder.start().await;
        while games_left > 0 {
            let count = batch.min(games_left);
            let mut games = self.create(count, Some(recorder)).await?;
            while fill_with == FillWith::FinishedGames && !games.is_empty() {
                self.play_each(&mut games, None).await?;
                games.retain(|game| !game.is_over);
            }
            recorder.games_done(count);
            games_left -= count;
        }
        Ok(())
    }

    /// Sends a game's next move. If the server is overloaded, the game stays as it was.
    pub async fn play_one(
        &mut self,
        game: &mut PlannedGame,
        recorder: Option<&mut Recorder>,
    ) -> anyhow::Result<()> {
        let call = self.client.r#move(game.next_move()?);
        if let Some(reply) = send(call, 1, recorder).await? {
            game.advance(&reply)?;
        }
        Ok(())
    }

    /// Creates games in one batch, which it sends again for as long as the server is overloaded.
    pub async fn create(
        &mut self,
        count: usize,
        mut recorder: Option<&mut Recorder>,
    ) -> anyhow::Result<Vec<PlannedGame>> {
        let mut games = Vec::with_capacity(count);
        while games.len() < count {
            let request =
                proto::BatchCreateGamesRequest { games: vec![self.create_request(); count] };
            let call = self.client.batch_create_games(request);
            let Some(reply) = send(call, count, recorder.as_deref_mut()).await? else { continue };
            for result in reply.results {
                match result.outcome {
                    Some(created::result::Outcome::GameId(id)) => games.push(self.plan_game(id)),
                    other => bail!("a game was not created: {other:?}"),
                }
            }
        }
        Ok(games)
    }

    /// Sends each game's next move, in one batch. If the server is overloaded, the games stay as they
    /// were.
    async fn play_each(
        &mut self,
        games: &mut [PlannedGame],
        recorder: Option<&mut Recorder>,
    ) -> anyhow::Result<()> {
        let moves = games.iter().map(PlannedGame::next_move).collect::<anyhow::Result<_>>()?;
        let call = self.client.batch_move(proto::BatchMoveRequest { moves });
        let Some(reply) = send(call, games.len(), recorder).await? else { return Ok(()) };
        for (game, result) in games.iter_mut().zip(reply.results) {
            match result.outcome {
                Some(moved::result::Outcome::Played(reply)) => game.advance(&reply)?,
                other => bail!("a move was not played: {other:?}"),
            }
        }
        Ok(())
    }

    fn create_request(&self) -> proto::CreateGameRequest {
        proto::CreateGameRequest { size: Some(self.size.into()), ..Default::default() }
    }

    fn plan_game(&mut self, id: String) -> PlannedGame {
        let size = self.size;
        let mut cells: Vec<_> =
            (0..size).flat_map(|row| (0..size).map(move |col| (row, col))).collect();
        self.random.shuffle(&mut cells);
        PlannedGame { id, cells, version: 1, is_over: false }
    }
}

impl PlannedGame {
    pub fn version(&self) -> i32 {
        self.version
    }

    fn next_move(&self) -> anyhow::Result<proto::MoveRequest> {
        let &(row, col) = self.cells.last().context("a game goes on with a full board")?;
        Ok(proto::MoveRequest {
            game_id: self.id.clone(),
            row: Some(row.into()),
            col: Some(col.into()),
            // Player 1 moves at odd versions, since a new game has version 1.
            player: 2 - self.version % 2,
            expected_version: Some(self.version),
        })
    }

    /// Records that the next move was played, and checks the reply's version.
    fn advance(&mut self, reply: &proto::MoveResponse) -> anyhow::Result<()> {
        self.cells.pop();
        self.version += 1;
        self.is_over = reply.status() != proto::GameStatus::InProgress;
        ensure!(
            reply.version == self.version,
            "game {} skipped to version {}",
            self.id,
            reply.version
        );
        Ok(())
    }
}

/// Makes a call that does `count` units of work. Without a recorder, the call is left out of the
/// results. If the server is overloaded, it waits and returns `None`.
async fn send<T>(
    call: impl Future<Output = Result<Response<T>, Status>>,
    count: usize,
    recorder: Option<&mut Recorder>,
) -> anyhow::Result<Option<T>> {
    let reply = match recorder {
        Some(recorder) => recorder.time(count, call).await,
        None => call.await,
    };
    match reply {
        Err(status) if status.code() == Code::ResourceExhausted => {
            tokio::time::sleep(RETRY_DELAY).await;
            Ok(None)
        }
        reply => Ok(Some(reply.map_err(explain)?.into_inner())),
    }
}
