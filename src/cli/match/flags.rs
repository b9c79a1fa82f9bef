//! The flags of `match`, and the schedule that they describe.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use clap::{ValueEnum, value_parser};

use crate::{
    cli::flags::{
        DEFAULT_START_TIME, LevelFlag, parse_clock, parse_duration, parse_duration_or_zero,
    },
    client::escape,
    contest::{
        DEFAULT_MOVE_TIME, Entrant, EntrantKind, Schedule, TimeLimits,
        gomocup::GameSetup,
        openings::{self, Opening, OpeningSource, RandomOpenings},
        statistics::SprtBounds,
    },
    engine::{MAX_USER_ID_BYTES, Rules},
    log::GameId,
    proto::TimeControl,
};

/// The longest name of a match. It leaves room in a game's id for the game's number.
const MAX_NAME_BYTES: usize = 48;
const MAX_ROUNDS: u32 = 100_000;

#[derive(clap::Args)]
pub(super) struct ScheduleFlags {
    /// The match's name. Run the same command again, and it goes on
    #[arg(value_parser = parse_name)]
    name: String,
    /// An entrant that speaks the Gomocup protocol; give it once for each
    #[arg(long = "engine", value_parser = parse_engine, value_name = "NAME=COMMAND")]
    engines: Vec<Entrant>,
    /// One of the server's bots as an entrant, named after its level
    #[arg(long = "bot", value_name = "LEVEL")]
    bots: Vec<LevelFlag>,
    /// Rows and columns
    #[arg(long, default_value_t = 15, value_name = "N")]
    size: i32,
    /// Marks in a row that win [default: 5, or the size if that is less]
    #[arg(long, value_name = "N")]
    win_length: Option<i32>,
    /// A longer row does not win, as in standard gomoku
    #[arg(long)]
    exact: bool,
    /// The time for each move [default: 1s, or no limit with --clock]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    move_time: Option<Duration>,
    /// Each player's time for a game, and what each move adds, such as 1m or 1m+1s
    #[arg(long, value_parser = parse_clock, value_name = "TIME")]
    clock: Option<TimeControl>,
    /// How far an engine may overrun either time before it loses
    #[arg(long, default_value = "1s", value_parser = parse_duration_or_zero, value_name = "DURATION")]
    time_margin: Duration,
    /// The time that an engine has to start, before any clock runs
    #[arg(long, default_value = DEFAULT_START_TIME, value_parser = parse_duration, value_name = "DURATION")]
    start_time: Duration,
    /// Openings, one a line, such as h8i6e9 or 0,0, 1,-2, -3,1 [default: the empty board, or random
    /// ones with --sprt]
    #[arg(long, value_name = "FILE")]
    openings: Option<PathBuf>,
    /// Make this many balanced openings, in place of a file
    #[arg(long, conflicts_with = "openings", value_parser = value_parser!(u32).range(1..=10_000), value_name = "N")]
    random_openings: Option<u32>,
    /// Chooses the random openings [default: 0]
    #[arg(long, conflicts_with = "openings", value_name = "N")]
    seed: Option<u64>,
    /// How often each pair plays each opening from both sides [default: 1, or as --sprt needs]
    #[arg(long, value_parser = value_parser!(u32).range(1..=i64::from(MAX_ROUNDS)), value_name = "N")]
    rounds: Option<u32>,
    /// Play until it is clear which of these is nearer the first entrant's Elo over the second's
    #[arg(long, allow_hyphen_values = true, value_name = "ELO0,ELO1")]
    sprt: Option<SprtBounds>,
}

impl ScheduleFlags {
    pub fn schedule(&self) -> anyhow::Result<Schedule> {
        let win_length = self.win_length.unwrap_or(self.size.min(5));
        let rules = Rules::new(self.size, win_length, &[], 1)?;
        let rules = if self.exact { rules.with_exact_length() } else { rules };
        let entrants = self.entrants()?;
        let time_limits = self.time_limits();
        let TimeLimits { move_time, game_time, .. } = time_limits;
        let default_rounds = if self.sprt.is_some() { MAX_ROUNDS } else { 1 };
        Ok(Schedule {
            name: self.name.clone(),
            setup_checksum: Schedule::setup_checksum(&entrants, time_limits),
            entrants,
            openings: self.openings(&rules)?,
            rounds: self.rounds.unwrap_or(default_rounds) as usize,
            sprt: self.sprt,
            setup: GameSetup {
                size: self.size,
                win_length,
                is_exact: self.exact,
                move_time: move_time.or(game_time).unwrap_or(DEFAULT_MOVE_TIME),
                game_time,
                start_time: self.start_time,
            },
            time_limits,
        })
    }

    fn openings(&self, rules: &Rules) -> anyhow::Result<OpeningSource> {
        if let Some(path) = &self.openings {
            return openings::read(path, rules)
                .map(OpeningSource::List)
                .with_context(|| format!("cannot use the openings in {}", path.display()));
        }
        let random = RandomOpenings::new(rules, self.seed.unwrap_or(0));
        if let Some(count) = self.random_openings {
            let list = Vec::from_iter(random.take(count as usize));
            let found = list.len();
            ensure!(found == count as usize, "this board gives only {found} balanced openings");
            return Ok(OpeningSource::List(list));
        }
        if self.sprt.is_some() {
            ensure!(
                self.rounds.is_none(),
                "--rounds cannot end a test that has endless openings: add --random-openings"
            );
            let has_any = random.clone().next().is_some();
            ensure!(has_any, "this board gives no balanced opening, so --sprt needs --openings");
            return Ok(OpeningSource::Random(random));
        }
        ensure!(self.seed.is_none(), "--seed needs --random-openings or --sprt");
        Ok(OpeningSource::List(vec![Opening::new()]))
    }

    fn time_limits(&self) -> TimeLimits {
        let TimeControl { initial, increment, .. } = self.clock.unwrap_or_default();
        TimeLimits {
            move_time: self.move_time.or(self.clock.is_none().then_some(DEFAULT_MOVE_TIME)),
            game_time: initial.and_then(|time| time.try_into().ok()),
            increment: increment.and_then(|time| time.try_into().ok()),
            margin: self.time_margin,
        }
    }

    /// The engines, and then the bots.
    fn entrants(&self) -> anyhow::Result<Vec<Entrant>> {
        let mut entrants = self.engines.clone();
        entrants.extend(self.bots.iter().copied().filter_map(bot_entrant));
        ensure!(
            entrants.len() >= 2,
            "a match needs two entrants or more: add --engine NAME=COMMAND or --bot LEVEL"
        );
        ensure!(self.sprt.is_none() || entrants.len() == 2, "--sprt needs exactly two entrants");
        let mut names = BTreeSet::new();
        for entrant in &entrants {
            let is_new = names.insert(&entrant.name);
            ensure!(is_new, "two entrants are named {}", escape(&entrant.name));
        }
        Ok(entrants)
    }
}

/// A bot as an entrant, named as `--bot` spells its level.
fn bot_entrant(level: LevelFlag) -> Option<Entrant> {
    let name = level.to_possible_value()?.get_name().to_owned();
    Some(Entrant { name, kind: EntrantKind::Bot(level.into()) })
}

fn parse_name(text: &str) -> anyhow::Result<String> {
    let is_valid = text.len() <= MAX_NAME_BYTES && GameId::parse(text).is_ok();
    ensure!(is_valid, "must be 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 _ -");
    Ok(text.into())
}

/// Parses `NAME=COMMAND`.
fn parse_engine(text: &str) -> anyhow::Result<Entrant> {
    let (name, command) =
        text.split_once('=').context("must be NAME=COMMAND, such as ann=./pbrain-ann")?;
    let name = name.trim();
    ensure!(
        (1..=MAX_USER_ID_BYTES).contains(&name.len()),
        "needs a name of 1 to {MAX_USER_ID_BYTES} bytes"
    );
    let command = command.parse().map_err(anyhow::Error::msg)?;
    Ok(Entrant { name: name.into(), kind: EntrantKind::Engine(command) })
}
