//! `tictactoe match`: runs a round robin, and prints its table.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use clap::{ValueEnum, value_parser};
use serde_json::json;
use tokio::time::timeout;
use unicode_width::UnicodeWidthStr;

use super::{
    flags::{LevelFlag, ServerFlags, parse_clock, parse_duration},
    signals::shutdown_signal,
    terminal::{padding, print_line},
};
use crate::{
    client::{escape, tell_user},
    contest::{
        EloEstimate, Entrant, EntrantKind, EntrantScore, MatchRunner, Schedule, Standings,
        gomocup::GameSetup,
        openings,
        seats::{DEFAULT_MOVE_TIME, GRACE_PERIOD},
    },
    engine::{MAX_USER_ID_BYTES, Rules},
    log::GameId,
    proto::TimeControl,
};

/// The longest name of a match. It leaves room in a game's id for the game's number.
const MAX_NAME_BYTES: usize = 48;
/// How long a match that stops early waits for the server to pause its games. A game that is not
/// paused runs out of time, and the next run plays it again.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct MatchArgs {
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
    /// The time that an engine is told for each move; it loses 1s after that [default: 1s]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    move_time: Option<Duration>,
    /// Each player's time for a game, and what each move adds, such as 1m or 1m+1s
    #[arg(long, value_parser = parse_clock, conflicts_with = "move_time", value_name = "TIME")]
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
    server: ServerFlags,
}

pub(super) async fn run(args: MatchArgs) -> anyhow::Result<()> {
    let schedule = args.schedule()?;
    let runner = MatchRunner::connect(&args.server.remote(), &schedule).await?;
    let game_ids = tokio::select! {
        biased;
        _ = shutdown_signal()? => Err(anyhow!("interrupted")),
        game_ids = runner.play_all(args.concurrency as usize) => game_ids,
    };
    if game_ids.is_err() {
        match timeout(PAUSE_TIMEOUT, runner.pause_all()).await {
            Ok(Ok(())) => tell_user("The match is paused. Run the same command to go on."),
            _ => tell_user("Its games could not be paused. Run the same command to go on."),
        }
    }
    let standings = runner.standings(&game_ids?).await?;
    if args.json {
        let (table, elo) = (standings.ranked(), standings.elo());
        print_line(&json!({ "match": schedule.name, "table": table, "elo": elo }).to_string())
    } else {
        print_line(&draw_table(&standings))
    }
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

    /// The engines, and then the bots.
    fn entrants(&self) -> anyhow::Result<Vec<Entrant>> {
        let mut entrants = self.engines.clone();
        entrants.extend(self.bots.iter().copied().filter_map(bot_entrant));
        ensure!(
            entrants.len() >= 2,
            "a match needs two entrants or more: add --engine NAME=COMMAND or --bot LEVEL"
        );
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

/// Draws the table of scores, and for two entrants, their Elo difference.
fn draw_table(standings: &Standings) -> String {
    let scores = standings.ranked();
    let heading = "ENTRANT";
    let width =
        scores.iter().map(|score| escape(&score.name).width()).fold(heading.len(), usize::max);
    let mut text = format!("{heading:width$}  WINS  DRAWS  LOSSES  POINTS");
    for EntrantScore { name, wins, draws, losses, points } in scores {
        let name = escape(name);
        let gap = padding(&name, width);
        text += &format!("\n{name}{gap}  {wins:>4}  {draws:>5}  {losses:>6}  {points:>6.1}");
    }
    if let Some(EloEstimate { of, over, difference, low, high }) = standings.elo() {
        let (of, over) = (escape(of), escape(over));
        text += &format!("\n\nElo of {of} over {over}: {difference:+.0}");
        text += &format!(" (95% interval: {low:+.0} to {high:+.0})");
    }
    text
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
