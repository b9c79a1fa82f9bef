//! `tictactoe list`: shows games as a table, or as JSON.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use clap::value_parser;
use futures_util::{StreamExt, TryStreamExt};
use prost_reflect::{DescriptorPool, DynamicMessage};
use unicode_width::UnicodeWidthStr;

use super::{
    flags::{FilterFlags, ServerFlags},
    terminal::{WindowSize, describe_players, padding, print_line, symbol},
};
use crate::{
    client::{
        IfUnavailable, MAX_PAGE_SIZE, describe_state, escape, escape_json, list_games, tell_user,
    },
    proto::{DESCRIPTORS, Game},
};

const THERE_ARE_MORE: &str = "There are more: raise --limit.";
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
    /// Print a JSON array of the games, as the API gives them
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
}

pub(super) async fn run(ListArgs { filter, limit, json, server }: ListArgs) -> anyhow::Result<()> {
    let client = server.remote().connect().await?;
    // One game beyond the limit shows whether there are more.
    let request = filter.request(MAX_PAGE_SIZE.min(limit + 1))?;
    let limit = limit as usize;
    let games = list_games(&client, request, IfUnavailable::Fail).take(limit + 1);
    let mut games: Vec<_> = games.try_collect().await?;
    let has_more = games.len() > limit;
    games.truncate(limit);
    if json {
        show_json(&games)?;
        if has_more {
            tell_user(THERE_ARE_MORE);
        }
        return Ok(());
    }
    if games.is_empty() {
        return print_line("No games.");
    }
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(games.iter().map(table_row));
    show_table(&rows)?;
    if has_more {
        print_line(THERE_ARE_MORE)?;
    }
    Ok(())
}

/// Prints the games as one array, with a line for each.
fn show_json(games: &[Game]) -> anyhow::Result<()> {
    let descriptor = DescriptorPool::decode(DESCRIPTORS)?.get_message_by_name("tictactoe.v1.Game");
    let descriptor = descriptor.context("the proto has no Game")?;
    print_line("[")?;
    for (number, game) in (1..).zip(games) {
        let mut message = DynamicMessage::new(descriptor.clone());
        message.transcode_from(game)?;
        let comma = if number < games.len() { "," } else { "" };
        print_line(&format!("{}{comma}", escape_json(&serde_json::to_string(&message)?)))?;
    }
    print_line("]")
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
