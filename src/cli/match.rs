//! `tictactoe match`: a round robin of other people's engines, whose only state is the server's log.

use std::{collections::BTreeSet, path::PathBuf, pin::pin, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{ValueEnum, value_parser};
use futures_util::TryStreamExt;
use tokio::time::timeout;

use super::{
    clock,
    flags::level::LevelFlag,
    signals::shutdown_signal,
    span,
    terminal::{game as screen, game::escape},
};
use crate::{
    client::{connect::Remote, follow::note},
    contest::openings,
    contest::{
        gomocup::GameSetup,
        runner::Runner,
        schedule::{Entrant, EntrantKind, Schedule},
        seats::{DEFAULT_MOVE_TIME, GRACE_PERIOD},
        statistics::Standings,
    },
    engine::{MAX_USER_ID_BYTES, Rules},
    log::GameId,
    proto::{GameStatus, TimeControl},
};

/// It leaves room in a game's id for the game's number.
const MAX_NAME_BYTES: usize = 48;
/// For a server that is away as the command ends. What is not paused then is played again.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct MatchArgs {
    /// The match's name. Run the same command again, and it goes on
    #[arg(value_parser = name)]
    name: String,
    /// An entrant that speaks the Gomocup protocol; give it once for each
    #[arg(long = "engine", value_parser = engine, value_name = "NAME=COMMAND")]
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
    /// The time that an engine is told for each move; it loses 1s after that [default: 1s]
    #[arg(long, value_parser = span, value_name = "DURATION")]
    move_time: Option<Duration>,
    /// Each player's time for a game, and what each move adds, such as 1m or 1m+1s
    #[arg(long, value_parser = clock, conflicts_with = "move_time", value_name = "TIME")]
    clock: Option<TimeControl>,
    /// Openings, one a line, such as h8i6e9 or 0,0, 1,-2, -3,1 [default: the empty board]
    #[arg(long, value_name = "FILE")]
    openings: Option<PathBuf>,
    /// How often each pair plays each opening from both sides
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100_000), value_name = "N")]
    rounds: u32,
    /// Games at a time
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=256), value_name = "N")]
    concurrency: u32,
    /// Print the table as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

pub(crate) async fn run(args: MatchArgs) -> anyhow::Result<()> {
    let schedule = args.schedule()?;
    let runner = Runner::new(&args.remote, &schedule).await?;
    let played = tokio::select! {
        biased;
        _ = shutdown_signal()? => Err(anyhow!("interrupted")),
        played = runner.play_all(args.concurrency as usize) => played,
    };
    if played.is_err() {
        match timeout(PAUSE_TIMEOUT, runner.pause_all()).await {
            Ok(Ok(())) => note("The match is paused. Run the same command to go on."),
            _ => note("Its games could not be paused. Run the same command to go on."),
        }
    }
    let counted = played?;
    let mut table = Standings::new(&schedule);
    // Read afresh, since an arbiter may have overruled a result meanwhile.
    let mut games = pin!(runner.games(GameStatus::Unspecified));
    while let Some(game) = games.try_next().await? {
        if counted.contains(&game.game_id) {
            table.count(&game);
        }
    }
    screen::print_line(&if args.json { table.to_json().to_string() } else { table.to_string() })
}

impl MatchArgs {
    fn schedule(&self) -> anyhow::Result<Schedule> {
        let win_length = self.win_length.unwrap_or(self.size.min(5));
        let rules = Rules::new(self.size, win_length, &[], 1)?;
        let rules = if self.exact { rules.with_exact_length() } else { rules };
        let openings = match &self.openings {
            Some(path) => openings::read(path, &rules)
                .with_context(|| format!("cannot use the openings in {}", path.display()))?,
            None => vec![Vec::new()],
        };
        let game_time = self.clock.and_then(|clock| clock.initial?.try_into().ok());
        let move_time = self.move_time.or(game_time).unwrap_or(DEFAULT_MOVE_TIME);
        let per_move = TimeControl {
            per_move: Some((move_time + GRACE_PERIOD).try_into()?),
            ..Default::default()
        };
        Ok(Schedule {
            name: self.name.clone(),
            entrants: self.entrants()?,
            openings,
            rounds: self.rounds as usize,
            setup: GameSetup {
                size: self.size,
                win_length,
                is_exact: self.exact,
                move_time,
                game_time,
            },
            time_control: TimeControl { forfeit_no_shows: true, ..self.clock.unwrap_or(per_move) },
        })
    }

    fn entrants(&self) -> anyhow::Result<Vec<Entrant>> {
        let bot = |&level: &LevelFlag| {
            let name = level.to_possible_value()?.get_name().to_owned();
            Some(Entrant { name, kind: EntrantKind::Bot(level.into()) })
        };
        let entrants =
            Vec::from_iter(self.engines.iter().cloned().chain(self.bots.iter().filter_map(bot)));
        ensure!(
            entrants.len() >= 2,
            "a match needs two entrants or more: add --engine NAME=COMMAND or --bot LEVEL"
        );
        let mut names = BTreeSet::new();
        if let Some(twin) = entrants.iter().find(|entrant| !names.insert(&entrant.name)) {
            bail!("two entrants are named {}", escape(&twin.name));
        }
        Ok(entrants)
    }
}

fn name(text: &str) -> anyhow::Result<String> {
    let is_sound = text.len() <= MAX_NAME_BYTES && GameId::parse(text).is_ok();
    ensure!(is_sound, "must be 1 to {MAX_NAME_BYTES} of A-Z a-z 0-9 _ -");
    Ok(text.into())
}

fn engine(text: &str) -> anyhow::Result<Entrant> {
    let (name, command) =
        text.split_once('=').context("must be NAME=COMMAND, such as ann=./pbrain-ann")?;
    let name = name.trim();
    ensure!(
        (1..=MAX_USER_ID_BYTES).contains(&name.len()),
        "needs a name of 1 to {MAX_USER_ID_BYTES} bytes"
    );
    let program = command.parse().map_err(anyhow::Error::msg)?;
    Ok(Entrant { name: name.into(), kind: EntrantKind::Engine(program) })
}
