//! `tictactoe list`.

use std::time::{Duration, UNIX_EPOCH};

use clap::value_parser;
use futures_util::{StreamExt, TryStreamExt};
use unicode_width::UnicodeWidthStr;

use super::{
    flags::filter::{self, FilterFlags, IfUnavailable, MAX_PAGE_SIZE},
    terminal::game as screen,
};
use crate::{client::connect::Remote, proto::Game};

type Row = [String; 5];

#[derive(clap::Args)]
pub(super) struct ListArgs {
    #[command(flatten)]
    filter: FilterFlags,
    /// The most games to show
    #[arg(long, default_value_t = 50, value_parser = value_parser!(i32).range(1..=100_000), value_name = "N")]
    limit: i32,
    #[command(flatten)]
    remote: Remote,
}

pub(super) async fn run(ListArgs { filter, limit, remote }: ListArgs) -> anyhow::Result<()> {
    let client = remote.client_on(remote.channel().await?)?;
    let games =
        filter::games(&client, filter.request(MAX_PAGE_SIZE.min(limit + 1))?, IfUnavailable::Fail);
    let limit = limit as usize;
    let mut rows: Vec<Row> = games.take(limit + 1).map_ok(|game| row(&game)).try_collect().await?;
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    if rows.is_empty() {
        return screen::print_line("No games.");
    }
    rows.insert(0, ["GAME", "CREATED", "BOARD", "STATE", "PLAYERS"].map(String::from));
    show_table(&rows)?;
    if has_more {
        screen::print_line("There are more: raise --limit.")?;
    }
    Ok(())
}

fn row(game: &Game) -> Row {
    // A u32 of seconds reaches the year 2106, and cannot overflow the formatter.
    let seconds = game.create_time.and_then(|time| u32::try_from(time.seconds).ok());
    let created = UNIX_EPOCH + Duration::from_secs(seconds.unwrap_or(0).into());
    [
        screen::escape(&game.game_id),
        humantime::format_rfc3339_seconds(created).to_string(),
        format!("{0}x{0}", game.size),
        screen::describe_state(game),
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
        screen::print_line(&console::truncate_str(line.trim_end(), room, "…"))
    })
}
