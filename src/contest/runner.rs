//! Plays a match's games, or finds them played.
//!
//! A loss on time counts only if a runner saw the engine take too long. Any other is played again
//! under the game's next id. A runner that did see it says so in the log, by using that id up.

use std::collections::HashSet;

use anyhow::{Context, anyhow};
use futures_util::{Stream, StreamExt, TryStreamExt, future::join_all, stream};

use super::{
    arbiter::Arbiter,
    gomocup::ExternalEngine,
    schedule::{Pairing, Schedule},
    seats::{self, Engines, PlayOutcome},
};
use crate::{
    cli::{
        flags::filter::{self, IfUnavailable, MAX_PAGE_SIZE},
        terminal::{game as screen, game::escape},
    },
    client::{
        connect::{Remote, issue_token},
        follow::{is_in_progress, note},
        link,
    },
    proto::{EndReason, Game, GameStatus, IssueTokenRequest, ListGamesRequest},
};

const MAX_ATTEMPTS: usize = 10;

pub(crate) struct Runner<'a> {
    schedule: &'a Schedule,
    arbiter: Arbiter,
}

impl<'a> Runner<'a> {
    /// Finds the faults of a command line before any game is touched.
    pub async fn new(remote: &Remote, schedule: &'a Schedule) -> anyhow::Result<Self> {
        for entrant in &schedule.entrants {
            let check =
                entrant.program().map(|it| ExternalEngine::spawn(it, schedule.setup, |_| ()));
            check.transpose().with_context(|| format!("--engine {}", escape(&entrant.name)))?;
        }
        let arbiter = Arbiter(remote.client_on(remote.channel().await?)?);
        // The one call that does not wait, so that a wrong --server is explained.
        let request = IssueTokenRequest { labels: schedule.labels(), ..Default::default() };
        let token = issue_token(&arbiter.0, request).await?;
        let runner = Self { schedule, arbiter };
        if let Some(first) = schedule.pairings().next() {
            runner.find(first, 0).await?;
        }
        let view = format!("label=match={}", schedule.name);
        note(&format!("Watch it at {}", link::to_page(remote, &view, token.as_deref())));
        Ok(runner)
    }

    /// Returns the ids of the games that count.
    pub async fn play_all(&self, concurrency: usize) -> anyhow::Result<HashSet<String>> {
        // Those of a runner that was killed would run out while they wait for their turn.
        self.pause_all().await?;
        let games =
            stream::iter(self.schedule.pairings()).map(|pairing| self.play_pairing(pairing));
        games.buffer_unordered(concurrency).try_collect().await
    }

    pub async fn pause_all(&self) -> anyhow::Result<()> {
        let pause = async |game: Game| self.arbiter.pause(&game.game_id).await;
        self.games(GameStatus::InProgress).try_for_each_concurrent(None, pause).await
    }

    pub fn games(&self, status: GameStatus) -> impl Stream<Item = anyhow::Result<Game>> {
        let request = ListGamesRequest {
            status: status.into(),
            labels: self.schedule.labels(),
            page_size: MAX_PAGE_SIZE,
            ..Default::default()
        };
        filter::games(&self.arbiter.0, request, IfUnavailable::Wait)
    }

    /// Returns the id of the game that counts.
    async fn play_pairing(&self, pairing: Pairing<'_>) -> anyhow::Result<String> {
        let mut game = self.finish(pairing, 0, self.find(pairing, 0).await?).await?;
        for attempt in 1..MAX_ATTEMPTS {
            if engine_out_of_time(&game, pairing).is_none() {
                break;
            }
            let Some(replay) = self.arbiter.create(self.schedule.request(pairing, attempt)).await?
            else {
                break;
            };
            let (old, new) = (&game.game_id, &replay.game_id);
            note(&format!("{old} ran out of time without its runner, so {new} takes its place."));
            game = self.finish(pairing, attempt, Some(replay)).await?;
        }
        let result = screen::describe_state_with(&game, |seat| pairing.entrant(seat).name.clone());
        note(&escape(&format!("{}: {result}", self.title(pairing))));
        Ok(game.game_id)
    }

    /// The game, if it exists and has the settings that it should.
    async fn find(&self, pairing: Pairing<'_>, attempt: usize) -> anyhow::Result<Option<Game>> {
        if self.arbiter.get(&self.schedule.request(pairing, attempt).game_id, None).await?.is_none()
        {
            return Ok(None);
        }
        self.create(pairing, attempt).await.map(Some)
    }

    async fn create(&self, pairing: Pairing<'_>, attempt: usize) -> anyhow::Result<Game> {
        let request = self.schedule.request(pairing, attempt);
        let id = request.game_id.clone();
        self.arbiter.create(request).await?.ok_or_else(|| {
            anyhow!(
                "game {id} was made with other settings, or was deleted: \
                 repeat the command that began this match, or choose another name"
            )
        })
    }

    async fn finish(
        &self,
        pairing: Pairing<'_>,
        attempt: usize,
        found: Option<Game>,
    ) -> anyhow::Result<Game> {
        match &found {
            Some(game) if !is_in_progress(game) => return Ok(game.clone()),
            Some(game) => self.arbiter.pause(&game.game_id).await?,
            None => {}
        }
        let mut engines = self.start_engines(pairing).await?;
        let played = self.play(pairing, attempt, &mut engines).await;
        join_all(engines.into_values().map(ExternalEngine::stop)).await;
        played
    }

    /// While no clock runs. One that fails here loses when its turn comes.
    async fn start_engines(&self, pairing: Pairing<'_>) -> anyhow::Result<Engines> {
        let mut engines = Engines::new();
        for (seat, entrant) in (1..).zip(pairing.entrants) {
            if let Some(program) = entrant.program() {
                engines.insert(seat, seats::spawn(&entrant.name, program, self.schedule.setup)?);
            }
        }
        join_all(engines.values_mut().map(ExternalEngine::start)).await;
        Ok(engines)
    }

    async fn play(
        &self,
        pairing: Pairing<'_>,
        attempt: usize,
        engines: &mut Engines,
    ) -> anyhow::Result<Game> {
        let game = self.arbiter.resume(self.create(pairing, attempt).await?).await?;
        let id = game.game_id.clone();
        let (game, was_engines_fault) =
            match seats::play(&self.arbiter.0, game, engines, |_, _| Ok(())).await? {
                PlayOutcome::Over { game, was_slow } => (*game, was_slow),
                PlayOutcome::Failed(seat, fault) => {
                    let why = format!("{} {fault}", pairing.entrant(seat).name);
                    note(&escape(&format!("{}: {why}", self.title(pairing))));
                    (self.arbiter.declare(&id, 3 - seat, &why).await?, true)
                }
            };
        if was_engines_fault && engine_out_of_time(&game, pairing).is_some() {
            self.arbiter.retire_id(self.schedule.request(pairing, attempt + 1).game_id).await?;
        }
        Ok(game)
    }

    /// Such as `3/8 ann vs bob`.
    fn title(&self, pairing: Pairing) -> String {
        let [first, second] = pairing.entrants.map(|entrant| &entrant.name);
        format!("{}/{} {first} vs {second}", pairing.number, self.schedule.game_count())
    }
}

/// The seat of an engine that lost on time.
fn engine_out_of_time(game: &Game, pairing: Pairing) -> Option<i32> {
    let loser = *game.eliminated_players.first()?;
    let is_engine = pairing.entrant(loser).program().is_some();
    (is_engine && game.end_reason() == EndReason::Timeout).then_some(loser)
}
