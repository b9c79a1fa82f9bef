//! Plays a match's games, and skips those that an earlier run has played.
//!
//! An engine can lose on time through no fault of its own, for example if the runner was killed. So
//! such a loss counts only if a runner saw the engine take too long. Otherwise the pairing is
//! played again, under its next game id. A runner that did see it records that in the server's log
//! by retiring the next id, so that no later run can play the pairing again.

use std::{collections::HashSet, pin::pin};

use anyhow::{Context, anyhow};
use futures_util::{Stream, StreamExt, TryStreamExt, future::join_all, stream};

use super::{
    arbiter::Arbiter,
    gomocup::ExternalEngine,
    schedule::{Pairing, Schedule},
    seats::{self, Engines, PlayOutcome},
    statistics::Standings,
};
use crate::{
    client::{
        IfUnavailable, MAX_PAGE_SIZE, Remote, describe_state, escape, is_in_progress, issue_token,
        list_games, page_link, tell_user,
    },
    proto::{EndReason, Game, GameStatus, IssueTokenRequest, ListGamesRequest},
};

/// The most times that one pairing is played.
const MAX_ATTEMPTS: usize = 10;

/// Runs one match on one server.
pub(crate) struct MatchRunner<'a> {
    schedule: &'a Schedule,
    arbiter: Arbiter,
}

impl<'a> MatchRunner<'a> {
    /// Connects, and tells the user where to watch. It checks the engines' commands, the server and
    /// the match's settings first, so that a mistake is reported before any game is changed.
    pub async fn connect(remote: &Remote, schedule: &'a Schedule) -> anyhow::Result<Self> {
        for entrant in &schedule.entrants {
            if let Some(command) = entrant.engine_command() {
                // The engine is dropped at once, which kills it.
                ExternalEngine::spawn(command, schedule.setup, |_| ())
                    .with_context(|| format!("--engine {}", escape(&entrant.name)))?;
            }
        }
        let client = remote.connect().await?;
        // This is the only call that is not retried, so that a wrong `--server` is explained.
        let request = IssueTokenRequest { labels: schedule.labels(), ..Default::default() };
        let token = issue_token(&client, request).await?;
        let runner = Self { schedule, arbiter: Arbiter { client } };
        runner.arbiter.check_may_rule().await?;
        if let Some(first) = schedule.pairings().next() {
            // This fails if a match of the same name began with other settings.
            runner.find_game(first, 0).await?;
        }
        let view = format!("label=match={}", schedule.name);
        tell_user(&format!("Watch it at {}", page_link(remote, &view, token.as_deref())));
        Ok(runner)
    }

    /// Plays every pairing, and returns the ids of the games that count.
    pub async fn play_all(&self, concurrency: usize) -> anyhow::Result<HashSet<String>> {
        // A runner that was killed leaves clocks running, which could run out before this one
        // reaches their games.
        self.pause_all().await?;
        let games =
            stream::iter(self.schedule.pairings()).map(|pairing| self.play_pairing(pairing));
        games.buffer_unordered(concurrency).try_collect().await
    }

    /// Pauses every game of the match that is in progress.
    pub async fn pause_all(&self) -> anyhow::Result<()> {
        let pause = async |game: Game| self.arbiter.pause(&game.game_id).await;
        self.games(GameStatus::InProgress).try_for_each_concurrent(None, pause).await
    }

    /// Adds up the results of the games with these ids. It reads them from the server again,
    /// because an arbiter may have overruled a result since its game ended.
    pub async fn standings(&self, game_ids: &HashSet<String>) -> anyhow::Result<Standings> {
        let names = self.schedule.entrants.iter().map(|entrant| entrant.name.clone());
        let mut standings = Standings::new(names);
        let mut games = pin!(self.games(GameStatus::Unspecified));
        while let Some(game) = games.try_next().await? {
            if game_ids.contains(&game.game_id) {
                standings.add(&game);
            }
        }
        Ok(standings)
    }

    /// The match's games with this status, or all of them for `Unspecified`.
    fn games(&self, status: GameStatus) -> impl Stream<Item = anyhow::Result<Game>> {
        let request = ListGamesRequest {
            status: status.into(),
            labels: self.schedule.labels(),
            page_size: MAX_PAGE_SIZE,
            ..Default::default()
        };
        list_games(&self.arbiter.client, request, IfUnavailable::Wait)
    }

    /// Plays a pairing until it has a result that counts, and returns that game's id.
    async fn play_pairing(&self, pairing: Pairing<'_>) -> anyhow::Result<String> {
        let existing = self.find_game(pairing, 0).await?;
        let mut game = self.finish_game(pairing, 0, existing).await?;
        for attempt in 1..MAX_ATTEMPTS {
            if !engine_lost_on_time(&game, pairing) {
                break;
            }
            let request = self.schedule.request(pairing, attempt);
            let Some(replay) = self.arbiter.create(request).await? else {
                // The id was retired, so the loss counts.
                break;
            };
            let (old, new) = (&game.game_id, &replay.game_id);
            tell_user(&format!(
                "{old} ran out of time without its runner, so {new} takes its place."
            ));
            game = self.finish_game(pairing, attempt, Some(replay)).await?;
        }
        self.report(pairing, &describe_state(&game, |seat| pairing.entrant(seat).name.clone()));
        Ok(game.game_id)
    }

    /// Gets an attempt's game, if it exists. It fails if the game has other settings.
    async fn find_game(
        &self,
        pairing: Pairing<'_>,
        attempt: usize,
    ) -> anyhow::Result<Option<Game>> {
        let id = self.schedule.game_id(pairing, attempt);
        if self.arbiter.get(&id, None).await?.is_none() {
            return Ok(None);
        }
        // Creating the game again makes the server compare its settings.
        self.get_or_create_game(pairing, attempt).await.map(Some)
    }

    async fn get_or_create_game(
        &self,
        pairing: Pairing<'_>,
        attempt: usize,
    ) -> anyhow::Result<Game> {
        let request = self.schedule.request(pairing, attempt);
        let id = request.game_id.clone();
        self.arbiter.create(request).await?.ok_or_else(|| {
            anyhow!(
                "game {id} was made with other settings, or was deleted: \
                 repeat the command that began this match, or choose another name"
            )
        })
    }

    /// Returns an attempt's game once it is over. If it is not over yet, new engines play it.
    async fn finish_game(
        &self,
        pairing: Pairing<'_>,
        attempt: usize,
        existing: Option<Game>,
    ) -> anyhow::Result<Game> {
        if let Some(game) = existing {
            if !is_in_progress(&game) {
                return Ok(game);
            }
            // No clock may run while the engines start.
            self.arbiter.pause(&game.game_id).await?;
        }
        let mut engines = self.start_engines(pairing).await?;
        let finished = self.play_game(pairing, attempt, &mut engines).await;
        join_all(engines.into_values().map(ExternalEngine::stop)).await;
        finished
    }

    /// Starts a pairing's engines. An engine that fails to get ready loses when its turn comes.
    async fn start_engines(&self, pairing: Pairing<'_>) -> anyhow::Result<Engines> {
        let mut engines = Engines::new();
        for (seat, entrant) in (1..).zip(pairing.entrants) {
            if let Some(command) = entrant.engine_command() {
                engines.insert(seat, seats::spawn(&entrant.name, command, self.schedule.setup)?);
            }
        }
        join_all(engines.values_mut().map(ExternalEngine::start)).await;
        Ok(engines)
    }

    /// Creates or resumes an attempt's game, and plays it to its end.
    async fn play_game(
        &self,
        pairing: Pairing<'_>,
        attempt: usize,
        engines: &mut Engines,
    ) -> anyhow::Result<Game> {
        let game = self.get_or_create_game(pairing, attempt).await?;
        let game = self.arbiter.resume(game).await?;
        let id = game.game_id.clone();
        let outcome = seats::play(&self.arbiter.client, game, engines, |_| Ok(())).await?;
        let (game, is_engine_at_fault) = match outcome {
            PlayOutcome::Over { game, was_slow } => (*game, was_slow),
            PlayOutcome::Failed { seat, fault } => {
                let note = format!("{} {fault}", pairing.entrant(seat).name);
                self.report(pairing, &note);
                let opponent = 3 - seat;
                (self.arbiter.declare(&id, opponent, &note).await?, true)
            }
        };
        if is_engine_at_fault && engine_lost_on_time(&game, pairing) {
            self.arbiter.retire_id(self.schedule.game_id(pairing, attempt + 1)).await?;
        }
        Ok(game)
    }

    /// Tells the user about a pairing, in a line such as `3/8 ann vs bob: ann wins`.
    fn report(&self, pairing: Pairing, message: &str) {
        let [first, second] = pairing.entrants.map(|entrant| &entrant.name);
        let (number, count) = (pairing.number, self.schedule.game_count());
        tell_user(&escape(&format!("{number}/{count} {first} vs {second}: {message}")));
    }
}

/// Whether a game was lost on time by an engine, and not by a bot.
fn engine_lost_on_time(game: &Game, pairing: Pairing) -> bool {
    let Some(&loser) = game.eliminated_players.first() else { return false };
    game.end_reason() == EndReason::Timeout && pairing.entrant(loser).engine_command().is_some()
}
