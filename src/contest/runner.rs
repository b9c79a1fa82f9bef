//! Runs a match: finds the results of earlier runs, and plays the games that are missing.
//!
//! A pairing's result is that of its last attempt, and a game that is aborted or annulled is
//! followed by another. An engine can lose on time through no fault of its own, for example if the
//! runner was killed. So such a loss counts only if a runner warned the engine just before, and
//! otherwise it is annulled.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    pin::pin,
};

use anyhow::{Context, bail, ensure};
use futures_util::{Stream, StreamExt, TryStreamExt, stream::FuturesUnordered};

use super::{
    arbiter::{Arbiter, deleted_game_message},
    game_runner::GameRunner,
    offence::EngineOffence,
    records::GameRecord,
    result::GameResult,
    schedule::{Pairing, Schedule},
    standings::Standings,
};
use crate::{
    client::{
        IfUnavailable, MAX_PAGE_SIZE, Remote, escape, is_in_progress, issue_token, list_games,
        page_link, player_at, tell_user,
    },
    proto::{BotLevel, EndReason, Game, GameStatus, IssueTokenRequest, ListGamesRequest},
};

/// The most times that one pairing is played.
const MAX_ATTEMPTS: usize = 10;
const UNFAIR_TIMEOUT_NOTE: &str = "The time ran out, but not by the engine's fault.";

/// Runs one match on one server.
pub(crate) struct MatchRunner<'a> {
    schedule: &'a Schedule,
    games: GameRunner<'a>,
    /// The link with which to watch every board.
    link: String,
}

/// How far a pairing has come.
enum PairingState {
    Finished(Box<GameResult>),
    /// This attempt's game is in progress, or does not exist yet.
    ToPlay {
        attempt: usize,
    },
}

impl<'a> MatchRunner<'a> {
    /// Connects, and checks the key and the match's settings. It changes no game.
    pub async fn connect(
        remote: &Remote,
        schedule: &'a Schedule,
        log_folder: Option<&'a Path>,
    ) -> anyhow::Result<Self> {
        let client = remote.connect().await?;
        // This is the only call that is not retried, so that a wrong `--server` is explained.
        let request = IssueTokenRequest { labels: schedule.match_label(), ..Default::default() };
        let token = issue_token(&client, request).await?;
        let link = page_link(remote, &format!("label=match={}", schedule.name), token.as_deref());
        let games = GameRunner { schedule, arbiter: Arbiter { client }, log_folder };
        games.arbiter.check_may_rule().await?;
        let runner = Self { schedule, games, link };
        if let Some(first) = schedule.pairings().next() {
            runner.find_game(&first, 0).await?;
        }
        Ok(runner)
    }

    /// Fills the standings with a result for every pairing, or until the test is over.
    /// `on_progress` is called before the first game that is played, and after each.
    pub async fn run(
        &self,
        standings: &mut Standings<'_>,
        concurrency: usize,
        on_progress: impl Fn(&Standings),
    ) -> anyhow::Result<()> {
        // A runner that was killed leaves clocks running, which could run out before this one
        // reaches their games.
        self.pause_all().await?;
        tell_user(&format!("Watch it at {}", self.link));
        loop {
            if !self.load_earlier_results(standings).await? {
                self.games.check_engines().await?;
                self.play_missing(standings, concurrency, &on_progress).await?;
            }
            let overruled = self.overruled_games(standings).await?;
            if overruled.is_empty() {
                break;
            }
            standings.retain(|result| !overruled.contains(&result.game_id));
        }
        if standings.is_test_over() {
            self.void_unneeded_games().await?;
        }
        Ok(())
    }

    /// Pauses every game of the match that is in progress.
    pub async fn pause_all(&self) -> anyhow::Result<()> {
        let pause = async |game: Game| self.arbiter().pause(&game.game_id).await;
        self.list(GameStatus::InProgress).try_for_each_concurrent(None, pause).await
    }

    /// Adds the results that the server has, up to the first pairing that must be played. Returns
    /// whether there is no such pairing.
    async fn load_earlier_results(&self, standings: &mut Standings<'_>) -> anyhow::Result<bool> {
        let mut pairings = self.schedule.pairings();
        while let Some(pairing) = standings.next_needed(&mut pairings) {
            let PairingState::Finished(result) = self.find_state(&pairing, 0).await? else {
                return Ok(false);
            };
            self.count(standings, &pairing, *result);
        }
        Ok(true)
    }

    async fn play_missing(
        &self,
        standings: &mut Standings<'_>,
        concurrency: usize,
        on_progress: impl Fn(&Standings),
    ) -> anyhow::Result<()> {
        let mut pairings = self.schedule.pairings();
        let mut playing = FuturesUnordered::new();
        loop {
            on_progress(standings);
            while playing.len() < concurrency
                && let Some(pairing) = standings.next_needed(&mut pairings)
            {
                playing.push(async move { (self.play_pairing(&pairing).await, pairing) });
            }
            let Some((result, pairing)) = playing.next().await else { return Ok(()) };
            self.count(standings, &pairing, result?);
        }
    }

    /// Adds a result, and tells the user in a line such as `3/8 ann vs bob: ann wins`.
    fn count(&self, standings: &mut Standings, pairing: &Pairing, result: GameResult) {
        let [first, second] = pairing.entrants.map(|entrant| &entrant.name);
        let number = pairing.number;
        let total = self.schedule.game_count().map(|count| format!("/{count}")).unwrap_or_default();
        tell_user(&escape(&format!("{number}{total} {first} vs {second}: {}", result.description)));
        standings.add(number, result);
    }

    /// The ids of the counted games that an arbiter has overruled since. A game that was deleted
    /// meanwhile keeps its result.
    async fn overruled_games(&self, standings: &Standings<'_>) -> anyhow::Result<HashSet<String>> {
        let versions: HashMap<&str, i32> =
            standings.results().map(|result| (result.game_id.as_str(), result.version)).collect();
        let mut overruled = HashSet::new();
        let mut games = pin!(self.list(GameStatus::Unspecified));
        while let Some(game) = games.try_next().await? {
            if versions.get(game.game_id.as_str()).is_some_and(|&counted| counted < game.version) {
                overruled.insert(game.game_id);
            }
        }
        Ok(overruled)
    }

    /// Leaves no result on the games that an interrupted run began, and the test then did without.
    async fn void_unneeded_games(&self) -> anyhow::Result<()> {
        let mut games = pin!(self.list(GameStatus::Unspecified));
        while let Some(game) = games.try_next().await? {
            if is_in_progress(&game) {
                self.arbiter().abort(&game.game_id).await?;
            } else if game.end_reason() == EndReason::Timeout
                && let Some(record) = GameRecord::fetch(&self.arbiter().client, game).await?
                && is_unfair_timeout(&record)
            {
                self.arbiter().annul(&record.game, UNFAIR_TIMEOUT_NOTE).await?;
            }
        }
        Ok(())
    }

    /// Plays a pairing until it has a result that counts.
    async fn play_pairing(&self, pairing: &Pairing<'_>) -> anyhow::Result<GameResult> {
        let mut state = self.find_state(pairing, 0).await?;
        loop {
            let attempt = match state {
                PairingState::Finished(result) => return Ok(*result),
                PairingState::ToPlay { attempt } => attempt,
            };
            if attempt > 0 {
                let [old, new] =
                    [attempt - 1, attempt].map(|it| self.schedule.game_id(pairing, it));
                tell_user(&format!("{old} has no result, so {new} takes its place."));
            }
            self.games.play(pairing, attempt).await?;
            state = self.find_state(pairing, attempt).await?;
        }
    }

    /// Looks through a pairing's games from this attempt on, and annuls an unfair loss on time.
    async fn find_state(
        &self,
        pairing: &Pairing<'_>,
        mut attempt: usize,
    ) -> anyhow::Result<PairingState> {
        while attempt < MAX_ATTEMPTS {
            let game = self.find_game(pairing, attempt).await?;
            let Some(game) = game.filter(|game| !is_in_progress(game)) else {
                return Ok(PairingState::ToPlay { attempt });
            };
            let next_id = self.schedule.game_id(pairing, attempt + 1);
            let is_replaced = self.arbiter().get(&next_id, None).await?.is_some();
            if is_replaced || game.status() == GameStatus::Aborted {
                attempt += 1;
                continue;
            }
            let record = self.fetch_record(game).await?;
            if !is_unfair_timeout(&record) {
                return Ok(PairingState::Finished(GameResult::of(&record).into()));
            }
            self.arbiter().annul(&record.game, UNFAIR_TIMEOUT_NOTE).await?;
        }
        let id = self.schedule.game_id(pairing, MAX_ATTEMPTS - 1);
        bail!("{id} has no result, after {MAX_ATTEMPTS} attempts; overrule it to give it one")
    }

    /// Gets an attempt's game, if it exists. It fails if the game has other settings.
    async fn find_game(
        &self,
        pairing: &Pairing<'_>,
        attempt: usize,
    ) -> anyhow::Result<Option<Game>> {
        let id = self.schedule.game_id(pairing, attempt);
        let Some(game) = self.arbiter().get(&id, None).await? else { return Ok(None) };
        ensure!(
            game.labels == self.schedule.labels().into_iter().collect(),
            "game {id} was made with other settings: the entrants, their commands, an engine's \
             file or the times differ; repeat the command that began this match, or choose \
             another name"
        );
        // Creating the game again makes the server compare the other settings.
        self.games.get_or_create(pairing, attempt).await.map(Some)
    }

    async fn fetch_record(&self, game: Game) -> anyhow::Result<GameRecord> {
        let id = game.game_id.clone();
        let record = GameRecord::fetch(&self.arbiter().client, game).await?;
        record.with_context(|| deleted_game_message(&id))
    }

    /// The match's games with this status, or all of them for `Unspecified`.
    fn list(&self, status: GameStatus) -> impl Stream<Item = anyhow::Result<Game>> {
        let request = ListGamesRequest {
            status: status.into(),
            labels: self.schedule.labels(),
            page_size: MAX_PAGE_SIZE,
            ..Default::default()
        };
        list_games(&self.arbiter().client, request, IfUnavailable::Wait)
    }

    fn arbiter(&self) -> &Arbiter {
        &self.games.arbiter
    }
}

/// Whether an engine lost on time, though no runner saw it take too long.
fn is_unfair_timeout(GameRecord { game, history }: &GameRecord) -> bool {
    let loser = game.eliminated_players.first().and_then(|&seat| player_at(game, seat));
    game.end_reason() == EndReason::Timeout
        && loser.is_some_and(|player| player.bot() == BotLevel::Unspecified)
        && EngineOffence::in_note(&history.result_note) != Some(EngineOffence::Timeout)
}
