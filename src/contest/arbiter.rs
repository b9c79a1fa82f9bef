//! The calls by which a match creates, pauses and ends its games.

use std::time::Duration;

use anyhow::{Context, bail};
use tonic::Status;

use crate::{
    client::{Client, explain, reason, retry, stored_time_left},
    engine::MAX_NOTE_BYTES,
    proto::{
        AbortGameRequest, ArbitrateRequest, CreateGameRequest, EndGameRequest, Game,
        GetGameRequest, Ruling,
        ruling::{Action, AddTime, Overrule, Pause, Resume, Warn},
    },
};

/// A client that acts as a match's arbiter. Its calls are retried while the server is unavailable.
pub(super) struct Arbiter {
    pub client: Client,
}

impl Arbiter {
    /// Fails unless the key may give rulings. The ruling names no game, and so changes nothing.
    pub async fn check_may_rule(&self) -> anyhow::Result<()> {
        self.pause("").await.context("a match must be able to pause and end its games")
    }

    /// Gets a game, as it is now or at a version. `None` if there is no such game.
    pub async fn get(&self, id: &str, version: Option<i32>) -> anyhow::Result<Option<Game>> {
        let request = GetGameRequest { game_id: id.into(), version };
        let reply = retry(|| async { self.client.clone().get_game(request.clone()).await }).await;
        Ok(tolerate(&["GAME_NOT_FOUND"], reply)?.and_then(|reply| reply.game))
    }

    /// Creates a game, or gets it as it is now if it exists with the same settings.
    pub async fn create(&self, request: CreateGameRequest) -> anyhow::Result<Game> {
        let reply =
            retry(|| async { self.client.clone().create_game(request.clone()).await }).await;
        if let Some(reply) = tolerate(&["GAME_ALREADY_EXISTS"], reply)? {
            return Ok(reply.game.unwrap_or_default());
        }
        let id = request.game_id;
        self.get(&id, None).await?.with_context(|| deleted_game_message(&id))?;
        bail!(
            "game {id} was made with other settings: \
             repeat the command that began this match, or choose another name"
        )
    }

    pub async fn pause(&self, id: &str) -> anyhow::Result<()> {
        self.rule(id, Action::Pause(Pause {}), None, "The match's runner is away.").await?;
        Ok(())
    }

    /// Resumes a game, if it is paused. The engine on turn has to start thinking again, so it first
    /// gets back the time that the turn has cost it.
    pub async fn resume(&self, game: Game) -> anyhow::Result<Game> {
        if !game.paused {
            return Ok(game);
        }
        let Game { game_id: id, next_player: player, version, .. } = &game;
        let clock = |game: &Game| stored_time_left(game, *player).unwrap_or_default();
        let lost = match self.get(id, Some(version - 1)).await? {
            Some(previous) if !previous.paused => clock(&previous).saturating_sub(clock(&game)),
            _ => Duration::ZERO,
        };
        if lost > Duration::ZERO {
            self.refund(&game, *player, lost, Some(*version)).await?;
        }
        let resumed = self.rule(id, Action::Resume(Resume {}), None, "").await?;
        Ok(resumed.unwrap_or(game))
    }

    /// Gives a player back time that was lost through the runner. With no `expected_version` it
    /// cannot be overtaken by the opponent's move, but a retry may give the time twice.
    pub async fn refund(
        &self,
        game: &Game,
        player: i32,
        time: Duration,
        expected_version: Option<i32>,
    ) -> anyhow::Result<Option<Game>> {
        let refund = Action::AddTime(AddTime { player, time: Some(time.try_into()?) });
        let note = "The engine lost this time through the match's runner.";
        self.rule(&game.game_id, refund, expected_version, note).await
    }

    /// Warns a player, and returns the game after that. `None` if the game has changed.
    pub async fn warn(&self, game: &Game, player: i32, note: &str) -> anyhow::Result<Option<Game>> {
        self.rule(&game.game_id, Action::Warn(Warn { player }), Some(game.version), note).await
    }

    /// Annuls a finished game, unless it has been overruled since.
    pub async fn annul(&self, game: &Game, note: &str) -> anyhow::Result<()> {
        let annul = Action::Overrule(Overrule { winner: None, annul: true });
        self.rule(&game.game_id, annul, Some(game.version), note).await?;
        Ok(())
    }

    /// Aborts a game, unless it is over already.
    pub async fn abort(&self, id: &str) -> anyhow::Result<()> {
        let request = AbortGameRequest { game_id: id.into(), expected_version: None };
        let reply = retry(|| async { self.client.clone().abort_game(request.clone()).await }).await;
        tolerate(&["GAME_OVER"], reply)?;
        Ok(())
    }

    /// Declares a winner, unless the game is over already.
    pub async fn declare(&self, id: &str, winner: i32, note: &str) -> anyhow::Result<()> {
        let request = EndGameRequest {
            game_id: id.into(),
            winner: Some(winner),
            expected_version: None,
            note: fit_note(note),
        };
        let reply = retry(|| async { self.client.clone().end_game(request.clone()).await }).await;
        tolerate(&["GAME_OVER"], reply)?;
        Ok(())
    }

    /// Gives a ruling, and returns the game after it. `None` if the game is over or is past
    /// `expected_version`, or if a change to a clock is too small for the server to accept.
    async fn rule(
        &self,
        id: &str,
        action: Action,
        expected_version: Option<i32>,
        note: &str,
    ) -> anyhow::Result<Option<Game>> {
        let ruling = Some(Ruling { action: Some(action), note: fit_note(note) });
        let request = ArbitrateRequest { game_id: id.into(), ruling, expected_version };
        let reply = retry(|| async { self.client.clone().arbitrate(request.clone()).await }).await;
        let reply = tolerate(&["GAME_OVER", "VERSION_MISMATCH", "INVALID_FIELD"], reply)?;
        Ok(reply.and_then(|reply| reply.game))
    }
}

/// The error for a game of the match that has been deleted.
pub(super) fn deleted_game_message(id: &str) -> String {
    format!(
        "game {id} was deleted, by DeleteGame or the server's --retention, so the table cannot \
         be whole: play the match under another name"
    )
}

/// Cuts a note to the length that the server takes.
fn fit_note(note: &str) -> String {
    note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into()
}

/// Turns a refusal with one of these reasons into `None`.
fn tolerate<T>(reasons: &[&str], reply: Result<T, Status>) -> anyhow::Result<Option<T>> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        Err(status) if reasons.contains(&reason(&status).as_str()) => Ok(None),
        Err(status) => Err(explain(status)),
    }
}
