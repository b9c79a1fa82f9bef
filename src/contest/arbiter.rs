//! The runner's calls. Each is safe to repeat, and waits for a server that is away.

use std::time::Duration;

use tonic::Status;

use super::seats::time_left;
use crate::{
    client::{
        connect::{Client, explain, reason},
        follow::retry,
    },
    engine::MAX_NOTE_BYTES,
    proto::{
        ArbitrateRequest, CreateGameRequest, DeleteGameRequest, EndGameRequest, Game,
        GetGameRequest, Ruling,
        ruling::{Action, AddTime, Pause, Resume},
    },
};

pub(crate) struct Arbiter(pub Client);

impl Arbiter {
    /// `None` if there is no such game.
    pub async fn get(&self, id: &str, version: Option<i32>) -> anyhow::Result<Option<Game>> {
        let request = GetGameRequest { game_id: id.into(), version };
        let reply = retry(|| async { self.0.clone().get_game(request.clone()).await }).await;
        Ok(tolerate(&["GAME_NOT_FOUND"], reply)?.and_then(|reply| reply.game))
    }

    /// The game as it is now, if it exists with these settings. `None` if its id is otherwise taken.
    pub async fn create(&self, request: CreateGameRequest) -> anyhow::Result<Option<Game>> {
        let reply = retry(|| async { self.0.clone().create_game(request.clone()).await }).await;
        Ok(tolerate(&["GAME_ALREADY_EXISTS"], reply)?.and_then(|reply| reply.game))
    }

    /// Leaves the id to no game, for good.
    pub async fn retire_id(&self, game_id: String) -> anyhow::Result<()> {
        let blank = CreateGameRequest { game_id: game_id.clone(), ..Default::default() };
        if self.create(blank).await?.is_some() {
            let request = DeleteGameRequest { game_id };
            let reply = retry(|| async { self.0.clone().delete_game(request.clone()).await });
            reply.await.map_err(explain)?;
        }
        Ok(())
    }

    pub async fn pause(&self, id: &str) -> anyhow::Result<()> {
        self.rule(id, Action::Pause(Pause {}), None, "The match's runner is away.").await?;
        Ok(())
    }

    /// The engine on turn has to think again, so it gets back what the turn has cost it.
    pub async fn resume(&self, game: Game) -> anyhow::Result<Game> {
        if !game.paused {
            return Ok(game);
        }
        let Game { game_id: id, next_player: player, version, .. } = &game;
        let before = self.get(id, Some(version - 1)).await?.filter(|before| !before.paused);
        let had = before.and_then(|before| time_left(&before, *player)).unwrap_or_default();
        let lost = had.saturating_sub(time_left(&game, *player).unwrap_or_default());
        if lost > Duration::ZERO {
            let refund = Action::AddTime(AddTime { player: *player, time: Some(lost.try_into()?) });
            self.rule(id, refund, Some(*version), "The engine begins its turn again.").await?;
        }
        let resumed = self.rule(id, Action::Resume(Resume {}), None, "").await?;
        Ok(resumed.unwrap_or(game))
    }

    /// The game as it has ended, in this way or another.
    pub async fn declare(&self, id: &str, winner: i32, note: &str) -> anyhow::Result<Game> {
        let request = EndGameRequest {
            game_id: id.into(),
            winner: Some(winner),
            expected_version: None,
            note: note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into(),
        };
        let reply = retry(|| async { self.0.clone().end_game(request.clone()).await }).await;
        tolerate(&["GAME_OVER"], reply)?;
        Ok(self.get(id, None).await?.unwrap_or_default())
    }

    /// `None` if the game is over or has moved on, or if a clock cannot take so small a change.
    async fn rule(
        &self,
        id: &str,
        action: Action,
        expected_version: Option<i32>,
        note: &str,
    ) -> anyhow::Result<Option<Game>> {
        let ruling = Some(Ruling { action: Some(action), note: note.into() });
        let request = ArbitrateRequest { game_id: id.into(), ruling, expected_version };
        let reply = retry(|| async { self.0.clone().arbitrate(request.clone()).await }).await;
        let reply = tolerate(&["GAME_OVER", "VERSION_MISMATCH", "INVALID_FIELD"], reply)?;
        Ok(reply.and_then(|reply| reply.game))
    }
}

/// `None` in place of a refusal with one of these reasons.
fn tolerate<T>(reasons: &[&str], reply: Result<T, Status>) -> anyhow::Result<Option<T>> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        Err(status) if reasons.contains(&reason(&status).as_str()) => Ok(None),
        Err(status) => Err(explain(status)),
    }
}
