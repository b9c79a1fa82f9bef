//! Plays one seat from standard input: shows what happens, and sends what is typed.

use std::{io::IsTerminal, pin::pin};

use futures_util::TryStreamExt;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tonic::{Code, Status};

use super::PlayEnding;
use crate::{
    cli::terminal::{describe_cell, print, print_line, show_game, show_update, symbol, time_left},
    client::{
        Client, escape, explain, follow, is_in_progress, notation::parse_cells, offer_draw, resign,
        send_move,
    },
    proto::{BotLevel, Game, MoveRequest, SuggestMoveRequest, Verdict},
};

const HELP: &str = "Type a row and a column, which count from 0, or name the cell by a letter and a \
    row from 1: `1 0` is `a2`.\nYou can also type `hint`, `draw`, `resign` or `quit`.";

/// Plays a seat until the game is over or the player quits.
pub(super) async fn play(client: Client, mut game: Game, seat: i32) -> anyhow::Result<PlayEnding> {
    if is_in_progress(&game) {
        print_line(&format!("You are {}. {HELP}", symbol(&game, seat)))?;
    }
    show_game(&game)?;
    let mut updates = pin!(follow(client.clone(), game.clone()));
    let mut lines = BufReader::new(stdin()).split(b'\n');
    let is_interactive = std::io::stdin().is_terminal();
    // The version that this seat's last command made. It is shown before more input is read.
    let mut min_version = 0;
    while is_in_progress(&game) {
        let is_up_to_date = game.version >= min_version;
        let is_on_turn = is_up_to_date && game.next_player == seat && !game.paused;
        // A person may resign or leave at any time, but each line of a script waits for its turn.
        let accepts_input = is_on_turn || (is_interactive && is_up_to_date);
        if is_on_turn {
            print(&prompt(&game))?;
        }
        let line = tokio::select! {
            biased;
            update = updates.try_next() => {
                if is_on_turn {
                    print_line("")?;
                }
                let Some(update) = update? else { break };
                show_update(&update)?;
                game = update.game;
                continue;
            }
            line = lines.next_segment(), if accepts_input => line?,
        };
        // Only a line that was typed has ended the prompt with its own echo.
        if !is_interactive || line.is_none() {
            print_line("")?;
        }
        let input = match line {
            Some(line) => parse_input(&String::from_utf8_lossy(&line)),
            None => PlayerInput::Quit,
        };
        let reply = match input {
            PlayerInput::Move { row, col } => {
                send_move(&client, move_request(&game, seat, row, col)).await
            }
            PlayerInput::Draw if has_active_bot(&game) => {
                print_line("A bot never agrees to a draw.")?;
                continue;
            }
            PlayerInput::Draw => offer_draw(&client, &game, seat).await,
            PlayerInput::Resign => resign(&client, &game, seat).await,
            PlayerInput::Quit => return Ok(PlayEnding::PlayerLeft),
            PlayerInput::Hint if is_on_turn => {
                print_line(&hint(&client, &game).await)?;
                continue;
            }
            PlayerInput::Hint => {
                print_line("It is not your turn.")?;
                continue;
            }
            PlayerInput::Unrecognized => {
                print_line(HELP)?;
                continue;
            }
        };
        match reply {
            Ok(version) => min_version = version,
            Err(status) if is_refusal(&status) => print_line(&escape(status.message()))?,
            Err(status) => return Err(explain(status)),
        }
    }
    Ok(PlayEnding::GameOver)
}

/// What a line of input asks for.
enum PlayerInput {
    Move { row: i32, col: i32 },
    Hint,
    Draw,
    Resign,
    Quit,
    Unrecognized,
}

fn prompt(game: &Game) -> String {
    let can_accept = !game.draw_offers.is_empty() && !game.draw_offers.contains(&game.next_player);
    let choice = if can_accept { "Your move, or `draw` to accept" } else { "Your move" };
    match time_left(game, game.next_player) {
        Some(left) => format!("{choice} ({left} left): "),
        None => format!("{choice}: "),
    }
}

/// Whether a bot plays a seat that has not been eliminated.
fn has_active_bot(game: &Game) -> bool {
    (1..).zip(&game.players).any(|(seat, player)| {
        player.bot() != BotLevel::Unspecified && !game.eliminated_players.contains(&seat)
    })
}

/// Asks the server for a move, and puts its answer or its error into words.
async fn hint(client: &Client, game: &Game) -> String {
    let request = SuggestMoveRequest { game_id: game.game_id.clone(), ..Default::default() };
    let reply = match client.clone().suggest_move(request).await {
        Ok(reply) => reply.into_inner(),
        Err(status) => return escape(&format!("No hint: {}", explain(status))),
    };
    let verdict = match reply.verdict() {
        Verdict::Win => " It wins.",
        Verdict::Draw => " Best play draws.",
        Verdict::Loss => " Best play still loses.",
        Verdict::Unspecified => "",
    };
    let cell = reply.cell.unwrap_or_default();
    format!("Try {}.{verdict}", describe_cell(game, cell))
}

fn parse_input(line: &str) -> PlayerInput {
    let line = line.trim().to_lowercase();
    let bare = line.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(&line);
    match bare.replace(',', " ").split_whitespace().collect::<Vec<_>>()[..] {
        ["hint"] => PlayerInput::Hint,
        ["draw"] => PlayerInput::Draw,
        ["resign"] => PlayerInput::Resign,
        ["quit" | "exit" | "q"] => PlayerInput::Quit,
        [name] => match parse_cells(name).as_deref() {
            Some(&[(row, col)]) => PlayerInput::Move { row, col },
            _ => PlayerInput::Unrecognized,
        },
        [row, col] => match (row.parse(), col.parse()) {
            (Ok(row), Ok(col)) => PlayerInput::Move { row, col },
            _ => PlayerInput::Unrecognized,
        },
        _ => PlayerInput::Unrecognized,
    }
}

fn move_request(game: &Game, player: i32, row: i32, col: i32) -> MoveRequest {
    MoveRequest {
        game_id: game.game_id.clone(),
        row: Some(row),
        col: Some(col),
        player,
        expected_version: Some(game.version),
    }
}

/// Whether the rules refused a command, so that the player may try another.
fn is_refusal(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::FailedPrecondition | Code::Aborted)
}
