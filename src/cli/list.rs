//! `tictactoe list`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, ensure};
use clap::{ValueEnum, value_parser};
use unicode_width::UnicodeWidthStr;

use super::{
    remote::{Remote, explain},
    screen,
};
use crate::grpc::proto::{Game, GameStatus, ListGamesRequest};

const MOST_IN_A_PAGE: usize = 1000;

type Row = [String; 5];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only games in this state
    #[arg(long)]
    status: Option<State>,
    /// Only games with a seat for this user id
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Only games with this label; give it again for games that have several
    #[arg(long = "label", value_parser = label, value_name = "KEY=VALUE")]
    labels: Vec<(String, String)>,
    /// The most games to show
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=100_000), value_name = "N")]
    limit: u32,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, ValueEnum)]
enum State {
    InProgress,
    Won,
    Draw,
    Aborted,
}

pub(super) async fn run(Args { status, user, labels, limit, remote }: Args) -> anyhow::Result<()> {
    let mut client = remote.client_on(remote.channel().await?)?;
    let status = match status {
        None => GameStatus::Unspecified,
        Some(State::InProgress) => GameStatus::InProgress,
        Some(State::Won) => GameStatus::Won,
        Some(State::Draw) => GameStatus::Draw,
        Some(State::Aborted) => GameStatus::Aborted,
    };
    let mut request =
        ListGamesRequest { status: status.into(), user_id: user, ..Default::default() };
    for (key, value) in labels {
        let twice = format!("--label {} is given twice", screen::escape(&key));
        ensure!(
            request.labels.insert(key, value).is_none(),
            "{twice}, but a game has one value for it"
        );
    }
    let mut rows = Vec::new();
    let has_more = loop {
        request.page_size = (limit as usize - rows.len()).min(MOST_IN_A_PAGE).try_into()?;
        let page = client.list_games(request.clone()).await.map_err(explain)?.into_inner();
        rows.extend(page.games.iter().map(row));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() || rows.len() >= limit as usize {
            break !request.page_token.is_empty();
        }
    };
    if rows.is_empty() {
        return screen::say("No games.");
    }
    rows.insert(0, ["GAME", "CREATED", "BOARD", "STATE", "PLAYERS"].map(String::from));
    show_table(&rows)?;
    if has_more {
        screen::say("There are more: raise --limit.")?;
    }
    Ok(())
}

fn label(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').context("must be KEY=VALUE, such as cup=spring")?;
    Ok((key.into(), value.into()))
}

fn row(game: &Game) -> Row {
    // A u32 of seconds reaches the year 2106, and cannot overflow the formatter.
    let seconds = game.create_time.and_then(|time| u32::try_from(time.seconds).ok());
    let created = UNIX_EPOCH + Duration::from_secs(seconds.unwrap_or(0).into());
    [
        screen::escape(&game.game_id),
        humantime::format_rfc3339_seconds(created).to_string(),
        format!("{0}x{0}", game.size),
        screen::standing(game),
        screen::players(game),
    ]
}

fn show_table(rows: &[Row]) -> anyhow::Result<()> {
    let widths: [usize; 5] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let [_, room] = screen::window();
    let mut shown = vec![0, 1, 2, 3, 4];
    // The time goes first, then the board, and then the ends of the lines.
    while shown.len() > 3
        && shown.iter().map(|&column| widths[column] + 2).sum::<usize>() > room + 2
    {
        shown.remove(1);
    }
    rows.iter().try_for_each(|row| {
        let cells = shown.iter().map(|&column| (&row[column], widths[column]));
        let line: String =
            cells.map(|(text, width)| text.clone() + &screen::padding(text, width + 2)).collect();
        screen::say(&console::truncate_str(line.trim_end(), room, "…"))
    })
}
