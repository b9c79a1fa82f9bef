//! `tictactoe play`: its flags, and finding or making the game and the seat.

mod engine;
mod human;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::value_parser;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{
    clock,
    flags::level::LevelFlag,
    span,
    terminal::{game as screen, game::print_line},
};
use crate::{
    client::{
        connect::{Client, Remote, explain, issue_token},
        follow::fetch,
        link,
    },
    contest::gomocup::EngineCommand,
    proto::{BotLevel, CreateGameRequest, Game, IssueTokenRequest, Player, TimeControl},
};

/// As long as an invitation lasts, so that a friend never joins a game that is lost.
const FIRST_MOVE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub(super) struct PlayArgs {
    /// A game to join, by its id or by a link from the page [default: a new one]
    #[arg(conflicts_with = "NewGameFlags")]
    game: Option<String>,
    /// Your seat, from 1 [default: the token's, or 1 in a new game]
    #[arg(long, value_parser = value_parser!(i32).range(1..), value_name = "N")]
    player: Option<i32>,
    /// Let a program that speaks the Gomocup protocol play your seat
    #[arg(long, value_name = "COMMAND")]
    engine: Option<EngineCommand>,
    #[command(flatten, next_help_heading = "A new game")]
    new_game: NewGameFlags,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
struct NewGameFlags {
    /// How well the bot plays
    #[arg(long, default_value = "medium", value_name = "LEVEL")]
    bot: LevelFlag,
    /// Play a friend, and print a command and a link with which they join
    #[arg(long, conflicts_with = "bot")]
    friend: bool,
    /// Rows and columns [default: 3]
    #[arg(long, value_name = "N")]
    size: Option<i32>,
    /// Marks in a row that win [default: the size]
    #[arg(long, value_name = "N")]
    win_length: Option<i32>,
    /// A longer row does not win, as in standard gomoku
    #[arg(long)]
    exact: bool,
    /// Each player's time, and what each move adds: 3+2 is 3m+2s [default: no limit]
    #[arg(long, value_parser = clock, conflicts_with = "move_timeout", value_name = "TIME")]
    clock: Option<TimeControl>,
    /// Time for each move, such as 30s
    #[arg(long, value_parser = span, value_name = "DURATION")]
    move_timeout: Option<Duration>,
    /// Your user id, which others see
    #[arg(long, value_name = "ID")]
    user: Option<String>,
}

/// What a token says it is for. Only the server can tell whether that is true.
#[derive(Deserialize)]
struct UnverifiedClaims {
    game: String,
    seat: Option<i32>,
}

pub(super) async fn run(
    PlayArgs { game, player, engine, new_game, mut remote }: PlayArgs,
) -> anyhow::Result<()> {
    let joined = game.map(|game| link::open(&game, &mut remote)).transpose()?;
    let mut client = remote.client_on(remote.channel().await?)?;
    let (game, seat) = if let Some((id, linked_seat)) = joined {
        let game = fetch(&client, &id).await?;
        let seat = find_seat(&game, player.or(linked_seat), claims(&remote))?;
        (game, seat)
    } else {
        if let Some(claims) = claims(&remote) {
            let id = screen::escape(&claims.game);
            bail!("a token cannot start a game: name its own, with `tictactoe play {id}`");
        }
        let seat = player.unwrap_or(1);
        ensure!(seat <= 2, "--player must be 1 or 2 in a new game");
        let reply = client.create_game(new_game.request(seat)?).await.map_err(explain)?;
        let game = fetch(&client, &reply.into_inner().game.unwrap_or_default().game_id).await?;
        if new_game.friend {
            invite(&client, &remote, &game, 3 - seat).await?;
        }
        (game, seat)
    };
    let token = remote.token.as_ref().map(|token| token.expose_secret().trim());
    let mut command = join_command(&remote, &game, seat, token);
    if let Some(program) = &engine {
        command += &screen::escape(&format!(" --engine {}", shlex::try_quote(&program.line)?));
    }
    let playing = async {
        match &engine {
            Some(program) => engine::play(client, game, seat, program).await.map(|()| false),
            None => human::play(client, game, seat).await,
        }
    };
    let has_left = tokio::select! {
        biased;
        signal = tokio::signal::ctrl_c() => {
            signal?;
            print_line("")?;
            true
        }
        has_left = playing => has_left?,
    };
    if has_left {
        print_line(&format!(
            "Goodbye. The game stays open, and any clock runs on. Return with:\n\n  {command}"
        ))?;
    }
    Ok(())
}

impl NewGameFlags {
    fn request(&self, seat: i32) -> anyhow::Result<CreateGameRequest> {
        let bot = if self.friend { BotLevel::Unspecified } else { self.bot.into() };
        let you = Player { user_id: self.user.clone().unwrap_or_default(), ..Default::default() };
        let other = Player { bot: bot.into(), ..Default::default() };
        let first_move = Some(FIRST_MOVE_TIMEOUT.try_into()?);
        Ok(CreateGameRequest {
            size: self.size,
            win_length: self.win_length,
            players: if seat == 1 { vec![you, other] } else { vec![other, you] },
            move_timeout: self.move_timeout.map(TryInto::try_into).transpose()?,
            time_control: self.clock.map(|clock| TimeControl { first_move, ..clock }),
            exact_length: self.exact,
            ..Default::default()
        })
    }
}

fn claims(remote: &Remote) -> Option<UnverifiedClaims> {
    let token = remote.token.as_ref()?.expose_secret().trim();
    Some(jsonwebtoken::dangerous::insecure_decode(token).ok()?.claims)
}

fn find_seat(
    game: &Game,
    asked: Option<i32>,
    token: Option<UnverifiedClaims>,
) -> anyhow::Result<i32> {
    if let Some(UnverifiedClaims { seat, .. }) = token {
        let seat = seat.context("this token can only watch: use `tictactoe watch`")?;
        ensure!(asked.is_none_or(|asked| asked == seat), "this token is for --player {seat}");
        return Ok(seat);
    }
    let seats = (1..).zip(&game.players).filter(|(_, it)| it.bot() == BotLevel::Unspecified);
    let seats: Vec<i32> = seats.map(|(seat, _)| seat).collect();
    match (asked, seats.as_slice()) {
        (_, []) => bail!("bots play every seat: use `tictactoe watch`"),
        (None, &[only]) => Ok(only),
        (Some(seat), _) if seats.contains(&seat) => Ok(seat),
        _ => {
            let seats: Vec<_> = seats.iter().map(i32::to_string).collect();
            bail!("choose a seat with --player {}", seats.join(" or "))
        }
    }
}

async fn invite(client: &Client, remote: &Remote, game: &Game, seat: i32) -> anyhow::Result<()> {
    let request = IssueTokenRequest {
        game_id: game.game_id.clone(),
        player: Some(seat),
        ..Default::default()
    };
    let token = issue_token(client, request).await?;
    let command = join_command(remote, game, seat, token.as_deref());
    let view = format!("game={}&seat={seat}", game.game_id);
    let link = link::to_page(remote, &view, token.as_deref());
    print_line(&format!(
        "Your friend joins in a browser or in a terminal:\n\n  {link}\n  {command}\n"
    ))
}

/// Never holds the API key.
fn join_command(remote: &Remote, game: &Game, seat: i32, token: Option<&str>) -> String {
    let (id, url) = (&game.game_id, remote.url());
    // A shell would take the brackets of an IPv6 address for a pattern.
    let quote = if url.contains('[') { "'" } else { "" };
    let token = token.map(|token| format!(" --token {token}")).unwrap_or_default();
    screen::escape(&format!(
        "tictactoe play {id} --player {seat} --server {quote}{url}{quote}{token}"
    ))
}
