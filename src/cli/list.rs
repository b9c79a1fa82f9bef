//! `tictactoe list`: shows games as a table.

use std::time::{Duration, UNIX_EPOCH};

use clap::value_parser;
use futures_util::{StreamExt, TryStreamExt};
use unicode_width::UnicodeWidthStr;

use super::{
    flags::{FilterFlags, ServerFlags},
    terminal::{WindowSize, describe_players, padding, print_line, symbol},
};
use crate::{
    client::{IfUnavailable, MAX_PAGE_SIZE, describe_state, escape, list_games},
    proto::Game,
};

const COLUMNS: usize = 5;
const HEADINGS: [&str; COLUMNS] = ["GAME", "CREATED", "BOARD", "STATE", "PLAYERS"];
/// The columns that a narrow window leaves out, in that order: CREATED, and then BOARD.
const OPTIONAL_COLUMNS: [usize; 2] = [1, 2];
/// The spaces between two columns.
const COLUMN_GAP: usize = 2;

#[derive(clap::Args)]
pub(super) struct ListArgs {
    #[command(flatten)]
    filter: FilterFlags,
    /// The most games to show
    #[arg(long, default_value_t = 50, value_parser = value_parser!(i32).range(1..=100_000), value_name = "N")]
    limit: i32,
    #[command(flatten)]
    server: ServerFlags,
}

pub(super) async fn run(ListArgs { filter, limit, server }: ListArgs) -> anyhow::Result<()> {
    let client = server.remote().connect().await?;
    // One game beyond the limit shows whether there are more.
    let request = filter.request(MAX_PAGE_SIZE.min(limit + 1))?;
    let limit = limit as usize;
    let games = list_games(&client, request, IfUnavailable::Fail).take(limit + 1);
    let mut rows: Vec<_> = games.map_ok(|game| table_row(&game)).try_collect().await?;
    let has_more = rows.len() > limit;
    rows.truncate(limit);
    if rows.is_empty() {
        return print_line("No games.");
    }
    rows.insert(0, HEADINGS.map(String::from));
    show_table(&rows)?;
    if has_more {
        print_line("There are more: raise --limit.")?;
    }
    Ok(())
}

fn table_row(game: &Game) -> [String; COLUMNS] {
    // A u32 of seconds reaches the year 2106, and cannot overflow the formatter.
    let seconds = game.create_time.and_then(|time| u32::try_from(time.seconds).ok());
    let created = UNIX_EPOCH + Duration::from_secs(seconds.unwrap_or(0).into());
    [
        escape(&game.game_id),
        humantime::format_rfc3339_seconds(created).to_string(),
        format!("{0}x{0}", game.size),
        describe_state(game, |seat| symbol(game, seat)),
        describe_players(game),
    ]
}

/// Prints the rows in aligned columns. To fit the window it leaves out the optional columns, and
/// then cuts off the ends of the lines.
fn show_table(rows: &[[String; COLUMNS]]) -> anyhow::Result<()> {
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].width()).max().unwrap_or(0) + COLUMN_GAP
    });
    let window_width = WindowSize::current().columns;
    let mut shown: Vec<usize> = (0..COLUMNS).collect();
    for optional in OPTIONAL_COLUMNS {
        let table_width = shown.iter().map(|&column| widths[column]).sum::<usize>() - COLUMN_GAP;
        if table_width > window_width {
            shown.retain(|&column| column != optional);
        }
    }
    for row in rows {
        let mut line = String::new();
        for &column in &shown {
            line += &row[column];
            line += &padding(&row[column], widths[column]);
        }
        print_line(&console::truncate_str(line.trim_end(), window_width, "…"))?;
    }
    Ok(())
}
