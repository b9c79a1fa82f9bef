//! `tictactoe records`: games in the formats that other programs read.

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
    flags::filter::{self, FilterFlags, IfUnavailable, MAX_PAGE_SIZE},
    terminal::{game as screen, game::escape},
};
use crate::{
    client::{
        connect::{Client, Remote, explain, reason},
        follow::{fetch, note},
        moves::{MoveHistory, PlayedMove},
    },
    contest::records::{csv as sheet, psq, sgf},
    log::GameId,
    proto::Game,
};

/// Games whose events are being fetched at a time.
const MAX_IN_FLIGHT: usize = 8;

#[derive(clap::Args)]
pub(super) struct RecordsArgs {
    /// Games by their ids [default: all that the flags choose, newest first]
    #[arg(conflicts_with = "FilterFlags")]
    games: Vec<String>,
    #[arg(long, default_value = "csv")]
    format: Format,
    /// Write a file for each game there, named after its id [default: standard output]
    #[arg(long, value_name = "FOLDER")]
    to: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A row for each move, for spreadsheets and data tools
    Csv,
    /// Smart Game Format, for game viewers
    Sgf,
    /// Piskvork's format, with one game in a file
    Psq,
}

pub(crate) struct GameRecord {
    pub game: Game,
    /// Those that stand, oldest first.
    pub moves: Vec<PlayedMove>,
}

/// Why a format cannot hold a game.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UnsupportedGame(pub String);

pub(super) async fn run(
    RecordsArgs { games, format, to, filter, remote }: RecordsArgs,
) -> anyhow::Result<()> {
    let client = remote.client_on(remote.channel().await?)?;
    let games = if games.is_empty() {
        filter::games(&client, filter.request(MAX_PAGE_SIZE)?, IfUnavailable::Fail).left_stream()
    } else {
        stream::iter(&games).then(|id| fetch(&client, id)).right_stream()
    };
    let mut records = pin!(with_moves(&client, games));
    if format == Format::Psq && to.is_none() {
        let first: Vec<_> = records.take(2).try_collect().await?;
        ensure!(first.len() < 2, "a PSQ file holds one game, so several need --to FOLDER");
        return write_all(stream::iter(first).map(Ok), format, None).await;
    }
    write_all(&mut records, format, to.as_deref()).await
}

/// A game that is deleted meanwhile is passed over.
fn with_moves(
    client: &Client,
    games: impl Stream<Item = anyhow::Result<Game>>,
) -> impl Stream<Item = anyhow::Result<GameRecord>> {
    let with_moves = async |game| match MoveHistory::fetch(client, &game).await {
        Ok(history) => Ok(Some(GameRecord { game, moves: history.moves })),
        Err(status) if reason(&status) == "GAME_NOT_FOUND" => Ok(None),
        Err(status) => Err(explain(status)),
    };
    games.map_ok(with_moves).try_buffered(MAX_IN_FLIGHT).try_filter_map(async |it| Ok(it))
}

async fn write_all(
    records: impl Stream<Item = anyhow::Result<GameRecord>>,
    format: Format,
    folder: Option<&Path>,
) -> anyhow::Result<()> {
    let heading = if format == Format::Csv { sheet::HEADER } else { "" };
    match folder {
        Some(folder) => {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {folder:?}"))?
        }
        None => screen::write(heading)?,
    }
    let is_for_terminal = folder.is_none() && io::stdout().is_terminal();
    let mut left_out = 0;
    let mut records = pin!(records);
    while let Some(record) = records.try_next().await? {
        let id = &record.game.game_id;
        match (format.write(&record, is_for_terminal), folder) {
            (Ok(text), None) => screen::write(&text)?,
            (Ok(text), Some(folder)) => save(folder, id, format, &format!("{heading}{text}"))?,
            (Err(error), _) => {
                note(&escape(&format!(
                    "{id} is left out: {}",
                    error.downcast::<UnsupportedGame>()?
                )));
                left_out += 1;
            }
        }
    }
    ensure!(left_out == 0, "games left out: {left_out}; --format csv holds every game");
    Ok(())
}

fn save(folder: &Path, id: &str, format: Format, text: &str) -> anyhow::Result<()> {
    // The id comes from the server, and must not lead out of the folder.
    GameId::parse(id).map_err(|_| anyhow!("{id:?} is no game's id"))?;
    let path = folder.join(id).with_extension(format.extension());
    fs::write(&path, text).with_context(|| format!("cannot write {path:?}"))
}

impl Format {
    fn write(self, record: &GameRecord, is_for_terminal: bool) -> anyhow::Result<String> {
        match self {
            Self::Csv => sheet::rows(record, is_for_terminal),
            Self::Sgf => Ok(sgf::tree(record)?),
            Self::Psq => Ok(psq::file(record)?),
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Sgf => "sgf",
            Self::Psq => "psq",
        }
    }
}

impl GameRecord {
    /// The names of whoever moves first and second, each as one harmless line.
    pub fn player_names(&self) -> Result<[String; 2], UnsupportedGame> {
        let [one, two] = self.game.players.as_slice() else {
            let count = self.game.players.len();
            return Err(UnsupportedGame(format!(
                "it has {count} players, and the format holds two"
            )));
        };
        let in_order = if self.game.first_player == 1 { [one, two] } else { [two, one] };
        Ok(in_order
            .map(|player| screen::player_name(player).unwrap_or_else(|| escape(&player.symbol))))
    }
}
