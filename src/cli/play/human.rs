//! A game from one seat: shows what happens, and sends what is typed.

use std::{io::IsTerminal, pin::pin};

use futures_util::TryStreamExt;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tonic::{Code, Status};

use crate::{
    cli::terminal::{game as screen, game::print_line},
    client::{
        connect::{Client, explain},
        follow::{follow, is_in_progress, retry, send_move},
        notation as letters,
    },
    proto::{
        BotLevel, Game, MoveRequest, OfferDrawRequest, ResignRequest, SuggestMoveRequest, Verdict,
    },
};

const HELP: &str = "Type a row and a column, which count from 0, or name the cell by a letter and a \
    row from 1: `1 0` is `a2`.\nYou can also type `hint`, `draw`, `resign` or `quit`.";

enum PlayerInput {
    Move(i32, i32),
    Hint,
    Draw,
    Resign,
    Quit,
    Unrecognized,
}

/// Returns whether the player left before the end.
pub(super) async fn play(client: Client, mut game: Game, seat: i32) -> anyhow::Result<bool> {
    if is_in_progress(&game) {
        print_line(&format!("You are {}. {HELP}", screen::symbol(&game, seat)))?;
    }
    screen::introduce(&game)?;
    let mut updates = pin!(follow(client.clone(), game.clone()));
    let mut lines = BufReader::new(stdin()).split(b'\n');
    // A person may resign or leave at any time. Each line of a script waits for its turn.
    let is_person = std::io::stdin().is_terminal();
    // The version that this seat's last command made, which is shown before more is read.
    let mut awaited = 0;
    while is_in_progress(&game) {
        let is_current = game.version >= awaited;
        let is_on_turn = is_current && game.next_player == seat && !game.paused;
        if is_on_turn {
            screen::write(&prompt(&game))?;
        }
        let line = tokio::select! {
            biased;
            update = updates.try_next() => {
                if is_on_turn {
                    print_line("")?;
                }
                let Some((latest, event)) = update? else { break };
                game = latest;
                screen::show(&game, event.as_ref())?;
                continue;
            }
            line = lines.next_segment(), if is_on_turn || (is_person && is_current) => line?,
        };
        if !is_person || line.is_none() {
            print_line("")?;
        }
        let sent =
            match line.map_or(PlayerInput::Quit, |line| parse(&String::from_utf8_lossy(&line))) {
                PlayerInput::Move(row, col) => {
                    send_move(&client, move_request(&game, seat, row, col)).await
                }
                PlayerInput::Draw if has_bot(&game) => {
                    print_line("A bot never agrees to a draw.")?;
                    continue;
                }
                PlayerInput::Draw => offer_draw(&client, &game, seat).await,
                PlayerInput::Resign => resign(&client, &game, seat).await,
                PlayerInput::Quit => return Ok(true),
                PlayerInput::Hint => {
                    print_line(&if is_on_turn {
                        hint(&client, &game).await
                    } else {
                        "It is not your turn.".into()
                    })?;
                    continue;
                }
                PlayerInput::Unrecognized => {
                    print_line(HELP)?;
                    continue;
                }
            };
        match sent {
            Ok(version) => awaited = version,
            Err(status) if is_refusal(&status) => print_line(&screen::escape(status.message()))?,
            Err(status) => return Err(explain(status)),
        }
    }
    Ok(false)
}

fn prompt(game: &Game) -> String {
    let can_accept = !game.draw_offers.is_empty() && !game.draw_offers.contains(&game.next_player);
    let choice = if can_accept { "Your move, or `draw` to accept" } else { "Your move" };
    match screen::time_left(game, game.next_player) {
        Some(left) => format!("{choice} ({left} left): "),
        None => format!("{choice}: "),
    }
}

fn has_bot(game: &Game) -> bool {
    let mut bots = (1..).zip(&game.players).filter(|(_, it)| it.bot() != BotLevel::Unspecified);
    bots.any(|(seat, _)| !game.eliminated_players.contains(&seat))
}

async fn hint(client: &Client, game: &Game) -> String {
    let request = SuggestMoveRequest { game_id: game.game_id.clone(), ..Default::default() };
    let reply = match client.clone().suggest_move(request).await {
        Ok(reply) => reply.into_inner(),
        Err(status) => return screen::escape(&format!("No hint: {}", explain(status))),
    };
    let verdict = match reply.verdict() {
        Verdict::Win => " It wins.",
        Verdict::Draw => " Best play draws.",
        Verdict::Loss => " Best play still loses.",
        Verdict::Unspecified => "",
    };
    let cell = reply.cell.unwrap_or_default();
    format!("Try {}.{verdict}", screen::place(game, cell))
}

fn parse(line: &str) -> PlayerInput {
    let line = line.trim().to_lowercase();
    let bare = line.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(&line);
    match bare.replace(',', " ").split_whitespace().collect::<Vec<_>>()[..] {
        ["hint"] => PlayerInput::Hint,
        ["draw"] => PlayerInput::Draw,
        ["resign"] => PlayerInput::Resign,
        ["quit" | "exit" | "q"] => PlayerInput::Quit,
        [name] => match letters::parse(name).as_deref() {
            Some(&[(row, col)]) => PlayerInput::Move(row, col),
            _ => PlayerInput::Unrecognized,
        },
        [row, col] => match (row.parse(), col.parse()) {
            (Ok(row), Ok(col)) => PlayerInput::Move(row, col),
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

pub(super) async fn resign(client: &Client, game: &Game, player: i32) -> Result<i32, Status> {
    let reply = retry(|| async {
        client
            .clone()
            .resign(ResignRequest { game_id: game.game_id.clone(), player, expected_version: None })
            .await
    });
    Ok(reply.await?.game.unwrap_or_default().version)
}

/// With the version, accepting an offer that has lapsed cannot become a new offer.
async fn offer_draw(client: &Client, game: &Game, player: i32) -> Result<i32, Status> {
    let game_id = game.game_id.clone();
    let request = OfferDrawRequest { game_id, player, expected_version: Some(game.version) };
    let reply = retry(|| async { client.clone().offer_draw(request.clone()).await });
    Ok(reply.await?.game.unwrap_or_default().version)
}

/// Whether the rules said no, so that another move may do.
fn is_refusal(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::FailedPrecondition | Code::Aborted)
}
