//! A caller that plays random games, and checks each reply.

use anyhow::{Context, bail, ensure};
use tonic::{Code, Response, Status};

use super::measure::Recorder;
use crate::{
    client::{Client, explain},
    proto::{self, batch_create_games_response as created, batch_move_response as moved},
    service::RETRY_DELAY,
};

pub(super) struct RandomPlayer {
    pub client: Client,
    size: u8,
    random: fastrand::Rng,
}

/// A game in progress, with its cells in the order that they will be played.
pub(super) struct PlannedGame {
    pub id: String,
    cells: Vec<(u8, u8)>,
    version: i32,
    pub is_over: bool,
}

impl RandomPlayer {
    pub fn new(client: Client, size: u8) -> Self {
        Self { client, size, random: fastrand::Rng::new() }
    }

    pub async fn play_unary(&mut self, recorder: &mut Recorder) -> anyhow::Result<()> {
        recorder.start().await;
        while recorder.has_time() {
            let reply = loop {
                let request = self.new_game();
                let reply = recorder.time(1, self.client.create_game(request)).await;
                if let Some(reply) = unless_overloaded(reply).await? {
                    break reply;
                }
            };
            let mut game = self.plan_game(reply.game.context("a reply lacks its game")?.game_id);
            while !game.is_over && recorder.has_time() {
                self.play_one(&mut game, recorder, 1).await?;
            }
        }
        Ok(())
    }

    /// Only moves are counted, but the time includes creating the games that replace ended ones.
    pub async fn play_batches(
        &mut self,
        recorder: &mut Recorder,
        live: usize,
        batch: usize,
    ) -> anyhow::Result<()> {
        let mut games = Vec::new();
        while games.len() < live {
            games.extend(self.create(batch.min(live - games.len()), recorder, false).await?);
        }
        // So that a batch's games lie all over the tables.
        self.random.shuffle(&mut games);
        recorder.start().await;
        while recorder.has_time() && !games.is_empty() {
            for group in games.chunks_mut(batch) {
                self.play_each(group, recorder, true).await?;
                let ended: Vec<_> = group.iter_mut().filter(|game| game.is_over).collect();
                let replacements = self.create(ended.len(), recorder, false).await?;
                ended.into_iter().zip(replacements).for_each(|(old, new)| *old = new);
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
        mut left: usize,
        batch: usize,
        to_end: bool,
    ) -> anyhow::Result<()> {
        recorder.start().await;
        while left > 0 {
            let count = batch.min(left);
            let mut games = self.create(count, recorder, true).await?;
            while to_end && !games.is_empty() {
                self.play_each(&mut games, recorder, false).await?;
                games.retain(|game| !game.is_over);
            }
            recorder.games_done(count);
            left -= count;
        }
        Ok(())
    }

    /// With a `count` of 0, the call is left out of the results.
    pub async fn play_one(
        &mut self,
        game: &mut PlannedGame,
        recorder: &mut Recorder,
        count: usize,
    ) -> anyhow::Result<()> {
        let call = self.client.r#move(game.next_move()?);
        let reply = if count > 0 { recorder.time(count, call).await } else { call.await };
        unless_overloaded(reply).await?.map_or(Ok(()), |reply| game.advance(&reply))
    }

    pub async fn create(
        &mut self,
        count: usize,
        recorder: &mut Recorder,
        is_timed: bool,
    ) -> anyhow::Result<Vec<PlannedGame>> {
        let mut games = Vec::with_capacity(count);
        while games.len() < count {
            let request = proto::BatchCreateGamesRequest { games: vec![self.new_game(); count] };
            let call = self.client.batch_create_games(request);
            let reply = if is_timed { recorder.time(count, call).await } else { call.await };
            for result in
                unless_overloaded(reply).await?.into_iter().flat_map(|reply| reply.results)
            {
                match result.outcome {
                    Some(created::result::Outcome::GameId(id)) => games.push(self.plan_game(id)),
                    other => bail!("a game was not created: {other:?}"),
                }
            }
        }
        Ok(games)
    }

    async fn play_each(
        &mut self,
        games: &mut [PlannedGame],
        recorder: &mut Recorder,
        is_timed: bool,
    ) -> anyhow::Result<()> {
        let moves = games.iter().map(PlannedGame::next_move).collect::<anyhow::Result<_>>()?;
        let call = self.client.batch_move(proto::BatchMoveRequest { moves });
        let reply = if is_timed { recorder.time(games.len(), call).await } else { call.await };
        let results = unless_overloaded(reply).await?.into_iter().flat_map(|reply| reply.results);
        for (game, result) in games.iter_mut().zip(results) {
            match result.outcome {
                Some(moved::result::Outcome::Played(reply)) => game.advance(&reply)?,
                other => bail!("a move was not played: {other:?}"),
            }
        }
        Ok(())
    }

    fn new_game(&self) -> proto::CreateGameRequest {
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
            player: 2 - self.version % 2,
            expected_version: Some(self.version),
        })
    }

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

/// The reply, or `None` after a pause if the server was overloaded.
async fn unless_overloaded<T>(reply: Result<Response<T>, Status>) -> anyhow::Result<Option<T>> {
    match reply {
        Err(status) if status.code() == Code::ResourceExhausted => {
            tokio::time::sleep(RETRY_DELAY).await;
            Ok(None)
        }
        reply => Ok(Some(reply.map_err(explain)?.into_inner())),
    }
}
