//! `tictactoe play`: joins or creates a game, and hands one seat to a person or to an engine.

mod engine;
mod human;

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::value_parser;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{
    flags::{DEFAULT_START_TIME, LevelFlag, ServerFlags, parse_clock, parse_duration},
    terminal::print_line,
};
use crate::{
    client::{Client, GameLink, Remote, escape, explain, fetch_game, issue_token, page_link},
    contest::gomocup::EngineCommand,
    proto::{BotLevel, CreateGameRequest, Game, IssueTokenRequest, Player, TimeControl},
};

/// The time for the first move of a game with clocks. It is as long as an invitation lasts, so that
/// a friend never joins a game that is already lost on time.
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
    /// The time that the engine has to start
    #[arg(long, default_value = DEFAULT_START_TIME, value_parser = parse_duration, value_name = "DURATION")]
    start_time: Duration,
    #[command(flatten, next_help_heading = "A new game")]
    new_game: NewGameFlags,
    #[command(flatten)]
    server: ServerFlags,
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
    #[arg(long, value_parser = parse_clock, conflicts_with = "move_timeout", value_name = "TIME")]
    clock: Option<TimeControl>,
    /// Time for each move, such as 30s
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    move_timeout: Option<Duration>,
    /// Your user id, which others see
    #[arg(long, value_name = "ID")]
    user: Option<String>,
}

pub(super) async fn run(args: PlayArgs) -> anyhow::Result<()> {
    let PlayArgs { game, player, engine, start_time, new_game, server } = args;
    let link = game.as_deref().map(GameLink::parse).transpose()?;
    let remote = match &link {
        Some(link) => server.remote_for(link),
        None => server.remote(),
    };
    let client = remote.connect().await?;
    let (game, seat) = if let Some(link) = link {
        let game = fetch_game(&client, &link.game_id).await?;
        let seat = choose_seat(&game, player.or(link.seat), token_claims(&remote))?;
        (game, seat)
    } else {
        let seat = player.unwrap_or(1);
        (create_game(&client, &remote, &new_game, seat).await?, seat)
    };

    let mut rejoin_command = join_command(&remote, &game, seat, token(&remote));
    if let Some(engine) = &engine {
        rejoin_command += &escape(&format!(" --engine {}", shlex::try_quote(&engine.line)?));
    }
    let playing = async {
        match &engine {
            Some(command) => engine::play(client, game, seat, command, start_time).await,
            None => human::play(client, game, seat).await,
        }
    };
    let ending = tokio::select! {
        biased;
        signal = tokio::signal::ctrl_c() => {
            signal?;
            print_line("")?;
            PlayEnding::PlayerLeft
        }
        ending = playing => ending?,
    };
    if ending == PlayEnding::PlayerLeft {
        print_line(&format!(
            "Goodbye. The game stays open, and any clock runs on. Return with:\n\n  {rejoin_command}"
        ))?;
    }
    Ok(())
}

/// Why play has stopped.
#[derive(PartialEq, Eq)]
enum PlayEnding {
    GameOver,
    PlayerLeft,
}

/// The game and the seat that a token says it is for. Only the server can check its signature.
#[derive(Deserialize)]
struct UnverifiedClaims {
    game: String,
    seat: Option<i32>,
}

/// Creates a game with the user in `seat`, and with `--friend`, prints the invitation.
async fn create_game(
    client: &Client,
    remote: &Remote,
    flags: &NewGameFlags,
    seat: i32,
) -> anyhow::Result<Game> {
    if let Some(claims) = token_claims(remote) {
        let id = escape(&claims.game);
        bail!("a token cannot start a game: name its own, with `tictactoe play {id}`");
    }
    ensure!(seat <= 2, "--player must be 1 or 2 in a new game");
    let reply = client.clone().create_game(flags.request(seat)?).await.map_err(explain)?;
    let created = reply.into_inner().game.unwrap_or_default();
    let game = fetch_game(client, &created.game_id).await?;
    if flags.friend {
        let friends_seat = 3 - seat;
        invite(client, remote, &game, friends_seat).await?;
    }
    Ok(game)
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

fn token(remote: &Remote) -> Option<&str> {
    Some(remote.token.as_ref()?.expose_secret().trim())
}

fn token_claims(remote: &Remote) -> Option<UnverifiedClaims> {
    Some(jsonwebtoken::dangerous::insecure_decode(token(remote)?).ok()?.claims)
}

/// The seat to play in an existing game: the token's, the requested one, or else the only seat that
/// no bot plays.
fn choose_seat(
    game: &Game,
    requested: Option<i32>,
    claims: Option<UnverifiedClaims>,
) -> anyhow::Result<i32> {
    if let Some(claims) = claims {
        let seat = claims.seat.context("this token can only watch: use `tictactoe watch`")?;
        ensure!(
            requested.is_none() || requested == Some(seat),
            "this token is for --player {seat}"
        );
        return Ok(seat);
    }
    let human_seats: Vec<i32> = (1..)
        .zip(&game.players)
        .filter(|(_, player)| player.bot() == BotLevel::Unspecified)
        .map(|(seat, _)| seat)
        .collect();
    match (requested, human_seats.as_slice()) {
        (_, []) => bail!("bots play every seat: use `tictactoe watch`"),
        (None, &[only]) => Ok(only),
        (Some(seat), _) if human_seats.contains(&seat) => Ok(seat),
        _ => {
            let choices: Vec<_> = human_seats.iter().map(i32::to_string).collect();
            bail!("choose a seat with --player {}", choices.join(" or "))
        }
    }
}

/// Prints a link and a command with which a friend takes a seat.
async fn invite(client: &Client, remote: &Remote, game: &Game, seat: i32) -> anyhow::Result<()> {
    let request = IssueTokenRequest {
        game_id: game.game_id.clone(),
        player: Some(seat),
        ..Default::default()
    };
    let token = issue_token(client, request).await?;
    let command = join_command(remote, game, seat, token.as_deref());
    let view = format!("game={}&seat={seat}", game.game_id);
    let link = page_link(remote, &view, token.as_deref());
    print_line(&format!(
        "Your friend joins in a browser or in a terminal:\n\n  {link}\n  {command}\n"
    ))
}

/// The command line that joins a game at a seat. It never holds the API key.
fn join_command(remote: &Remote, game: &Game, seat: i32, token: Option<&str>) -> String {
    let (id, url) = (&game.game_id, remote.url());
    // A shell would take the brackets of an IPv6 address for a pattern.
    let quote = if url.contains('[') { "'" } else { "" };
    let token = token.map(|token| format!(" --token {token}")).unwrap_or_default();
    escape(&format!("tictactoe play {id} --player {seat} --server {quote}{url}{quote}{token}"))
}
