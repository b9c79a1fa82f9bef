//! Plays one game of a match: starts its engines, keeps their time, and rules on their offences.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use futures_util::future::join_all;

use super::{
    arbiter::Arbiter,
    gomocup::{EngineFault, EngineTranscript, ExternalEngine, LogFile},
    offence::EngineOffence,
    schedule::{Entrant, Pairing, Schedule},
    seats::SeatedGame,
};
use crate::{
    client::{escape, stored_time_left},
    proto::Game,
};

/// The most overruns that are recorded in a game. A game takes 1,000 rulings, and some must be left
/// to pause it.
const MAX_OVERRUNS: usize = 500;
/// The most that a turn may cost an engine's clock beyond its thinking time. More is given back,
/// since it comes from a stall of the runner or from a restart after a take-back.
const MAX_OVERCHARGE: Duration = Duration::from_millis(200);

/// Plays the games of one match.
pub(super) struct GameRunner<'a> {
    pub schedule: &'a Schedule,
    pub arbiter: Arbiter,
    /// Where the lines to and from the engines are kept, in a file for each game.
    pub log_folder: Option<&'a Path>,
}

/// The engines of one game, by seat.
type SeatedEngines = BTreeMap<i32, ExternalEngine>;

/// The seat whose engine has lost a game by its own fault.
struct SeatFault {
    seat: i32,
    fault: EngineFault,
}

impl GameRunner<'_> {
    /// Starts each engine once, so that a mistake in its command is not stored as a loss.
    pub async fn check_engines(&self) -> anyhow::Result<()> {
        let log = self.open_log(&format!("{}-start", self.schedule.name))?;
        for entrant in &self.schedule.entrants {
            let Some(mut engine) = self.spawn(entrant, &log)? else { continue };
            let started = engine.start().await;
            engine.stop().await;
            started
                .with_context(|| format!("--engine {} could not start", escape(&entrant.name)))?;
        }
        Ok(())
    }

    /// Creates or resumes an attempt's game, and plays it to its end with new engines.
    pub async fn play(&self, pairing: &Pairing<'_>, attempt: usize) -> anyhow::Result<()> {
        let log = self.open_log(&self.schedule.game_id(pairing, attempt))?;
        let mut engines = SeatedEngines::new();
        for (seat, entrant) in (1..).zip(pairing.entrants) {
            engines.extend(self.spawn(entrant, &log)?.map(|engine| (seat, engine)));
        }
        let played = self.play_with(pairing, attempt, &mut engines).await;
        join_all(engines.into_values().map(ExternalEngine::stop)).await;
        played
    }

    /// Gets an attempt's game, and creates it if it is new.
    pub async fn get_or_create(
        &self,
        pairing: &Pairing<'_>,
        attempt: usize,
    ) -> anyhow::Result<Game> {
        self.arbiter.create(self.schedule.request(pairing, attempt)?).await
    }

    fn open_log(&self, name: &str) -> anyhow::Result<Option<Arc<LogFile>>> {
        let Some(folder) = self.log_folder else { return Ok(None) };
        fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?;
        Ok(Some(LogFile::open(folder.join(name).with_extension("log"))?.into()))
    }

    /// Starts an entrant's process. `None` for a bot.
    fn spawn(
        &self,
        entrant: &Entrant,
        log: &Option<Arc<LogFile>>,
    ) -> anyhow::Result<Option<ExternalEngine>> {
        let Some(command) = entrant.engine_command() else { return Ok(None) };
        let flag = format!("--engine {}", escape(&entrant.name));
        ensure!(!command.has_changed(), "{flag}: its file has changed since the match began");
        let transcript = EngineTranscript { name: entrant.name.clone(), log: log.clone() };
        let engine = ExternalEngine::spawn(command, self.schedule.setup, transcript);
        engine.map(Some).context(flag)
    }

    async fn play_with(
        &self,
        pairing: &Pairing<'_>,
        attempt: usize,
        engines: &mut SeatedEngines,
    ) -> anyhow::Result<()> {
        // The engines start first, while no clock runs.
        let start = async |(&seat, engine): (&i32, &mut ExternalEngine)| {
            engine.start().await.err().map(|fault| SeatFault { seat, fault })
        };
        let start_faults = join_all(engines.iter_mut().map(start)).await;
        let game = self.get_or_create(pairing, attempt).await?;
        let game = self.arbiter.resume(game).await?;
        let mut seated = SeatedGame::join(&self.arbiter.client, game, |_| Ok(())).await?;
        let fault = match start_faults.into_iter().flatten().next() {
            None => self.play_turns(pairing, &mut seated, engines).await?,
            fault => fault,
        };
        let Some(SeatFault { seat, fault }) = fault else { return Ok(()) };
        let note = EngineOffence::of(&fault).note(&pairing.entrant(seat).name, &fault);
        if let EngineFault::SlowMove(_) = fault
            && let Some(warned) = self.arbiter.warn(&seated.game, seat, &note).await?
        {
            // The server's timeout follows, and the warning shows that it was the engine's fault.
            seated.wait_for_version(warned.version + 1).await?;
        }
        let opponent = 3 - seat;
        self.arbiter.declare(&seated.game.game_id, opponent, &note).await
    }

    /// Plays until the game is over, or an engine has lost by its own fault.
    async fn play_turns(
        &self,
        pairing: &Pairing<'_>,
        seated: &mut SeatedGame,
        engines: &mut SeatedEngines,
    ) -> anyhow::Result<Option<SeatFault>> {
        let mut overruns = 0;
        while let Some(seat) = seated.next_turn(|seat| engines.contains_key(&seat)).await?
            && let Some(engine) = engines.get_mut(&seat)
        {
            let name = &pairing.entrant(seat).name;
            if let Err(error) = self.play_turn(seated, engine, name, &mut overruns).await {
                return Ok(Some(SeatFault { seat, fault: error.downcast()? }));
            }
        }
        Ok(None)
    }

    /// Plays one move of the engine on turn. `overruns` counts those of the whole game.
    async fn play_turn(
        &self,
        seated: &mut SeatedGame,
        engine: &mut ExternalEngine,
        name: &str,
        overruns: &mut usize,
    ) -> anyhow::Result<()> {
        let seat = seated.game.next_player;
        let limits = self.schedule.time_limits;
        let clock_before = stored_time_left(&seated.game, seat);
        let time = limits.for_turn(&seated.game);
        let Some(chosen) = seated.ask(engine, time).await? else { return Ok(()) };
        let told = limits.told_time(time);
        if chosen.think_time > told && *overruns < MAX_OVERRUNS {
            let [took, told] = [chosen.think_time, told].map(|time| time.as_millis());
            let note =
                EngineOffence::Overrun.note(name, format!("took {took} ms, and was told {told}"));
            self.arbiter.warn(&seated.game, seat, &note).await?;
            *overruns += 1;
        }
        let think_time = chosen.think_time;
        seated.send(chosen).await?;
        match clock_before {
            Some(before) => self.refund_overcharge(seated, seat, before, think_time).await,
            None => Ok(()),
        }
    }

    /// Gives back what the last move cost a seat's clock beyond its thinking time, if that is much.
    async fn refund_overcharge(
        &self,
        seated: &mut SeatedGame,
        seat: i32,
        clock_before: Duration,
        think_time: Duration,
    ) -> anyhow::Result<()> {
        let clock_after = stored_time_left(&seated.game, seat).unwrap_or_default();
        let increment = self.schedule.time_limits.increment.unwrap_or_default();
        // The clock alone would also show an arbiter's penalty, and the log alone an outage.
        let charged = (clock_before + increment).saturating_sub(clock_after);
        let overcharge = charged.min(seated.last_turn_time()).saturating_sub(think_time);
        if overcharge > MAX_OVERCHARGE
            && let Some(game) = self.arbiter.refund(&seated.game, seat, overcharge, None).await?
        {
            seated.wait_for_version(game.version).await?;
        }
        Ok(())
    }
}
