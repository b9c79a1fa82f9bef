//! `tictactoe records`: writes games as CSV, SGF or PSQ.

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    pin::pin,
};

use anyhow::{Context, anyhow, ensure};
use clap::ValueEnum;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};

use super::{
    flags::{FilterFlags, ServerFlags},
    terminal::print,
};
use crate::{
    client::{IfUnavailable, MAX_PAGE_SIZE, escape, fetch_game, list_games, tell_user},
    contest::records::{
        CsvDestination, GameRecord, UnsupportedGame, csv, fetch_records, psq,
        results::{self, ResultRow},
        sgf,
    },
    log::GameId,
};

#[derive(clap::Args)]
pub(super) struct RecordsArgs {
    /// Games by their ids [default: all that the flags choose, newest first]
    #[arg(conflicts_with = "FilterFlags")]
    games: Vec<String>,
    #[arg(long, default_value = "csv")]
    format: RecordFormat,
    /// Write a file for each game there, named after its id [default: standard output]
    #[arg(long, value_name = "FOLDER")]
    to: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RecordFormat {
    /// A row for each move, for spreadsheets and data tools
    Csv,
    /// A CSV with a row for each game: its labels, its players and its result
    Results,
    /// Smart Game Format, for game viewers
    Sgf,
    /// Piskvork's format, with one game in a file
    Psq,
}

pub(super) async fn run(args: RecordsArgs) -> anyhow::Result<()> {
    let RecordsArgs { games: ids, format, to: folder, filter, server } = args;
    let client = server.remote().connect().await?;
    let games = if ids.is_empty() {
        list_games(&client, filter.request(MAX_PAGE_SIZE)?, IfUnavailable::Fail).left_stream()
    } else {
        stream::iter(&ids).then(|id| fetch_game(&client, id)).right_stream()
    };
    let records = fetch_records(&client, games);
    if format == RecordFormat::Psq && folder.is_none() {
        let first_two: Vec<_> = records.take(2).try_collect().await?;
        ensure!(first_two.len() < 2, "a PSQ file holds one game, so several need --to FOLDER");
        return write_records(stream::iter(first_two).map(Ok), format, None).await;
    }
    if format == RecordFormat::Results && folder.is_none() {
        // The columns are known only after the last game.
        let rows = records.map_ok(|record| ResultRow::new(&record, csv_destination(None)));
        return print(&results::file(&rows.try_collect::<Vec<_>>().await?)?);
    }
    write_records(records, format, folder.as_deref()).await
}

/// Writes each record to a file in the folder, or with no folder, to standard output. A game that
/// the format cannot hold is left out, and makes the command fail once the others are written.
async fn write_records(
    records: impl Stream<Item = anyhow::Result<GameRecord>>,
    format: RecordFormat,
    folder: Option<&Path>,
) -> anyhow::Result<()> {
    let header = if format == RecordFormat::Csv { csv::HEADER } else { "" };
    match folder {
        Some(folder) => {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?
        }
        None => print(header)?,
    }
    let destination = csv_destination(folder);
    let mut left_out = 0;
    let mut records = pin!(records);
    while let Some(record) = records.try_next().await? {
        let id = &record.game.game_id;
        match (format.render(&record, destination), folder) {
            (Ok(text), None) => print(&text)?,
            (Ok(text), Some(folder)) => write_file(folder, id, format, &format!("{header}{text}"))?,
            (Err(error), _) => {
                let reason: UnsupportedGame = error.downcast()?;
                tell_user(&escape(&format!("{id} is left out: {reason}")));
                left_out += 1;
            }
        }
    }
    ensure!(left_out == 0, "games left out: {left_out}; --format csv holds every game");
    Ok(())
}

fn csv_destination(folder: Option<&Path>) -> CsvDestination {
    let is_terminal = folder.is_none() && io::stdout().is_terminal();
    if is_terminal { CsvDestination::Terminal } else { CsvDestination::File }
}

fn write_file(folder: &Path, id: &str, format: RecordFormat, text: &str) -> anyhow::Result<()> {
    // The id comes from the server, and must not be a path that leads out of the folder.
    GameId::parse(id).map_err(|_| anyhow!("{id:?} is no game's id"))?;
    let path = folder.join(id).with_extension(format.extension());
    fs::write(&path, text).with_context(|| format!("cannot write {path:?}"))
}

impl RecordFormat {
    fn render(self, record: &GameRecord, destination: CsvDestination) -> anyhow::Result<String> {
        match self {
            Self::Csv => csv::rows(record, destination),
            Self::Results => results::file(&[ResultRow::new(record, destination)]),
            Self::Sgf => Ok(sgf::tree(record)?),
            Self::Psq => Ok(psq::file(record)?),
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Csv | Self::Results => "csv",
            Self::Sgf => "sgf",
            Self::Psq => "psq",
        }
    }
}
