//! Validates requests, and turns them into the service's own types.

use std::time::Duration;

use crate::{
    auth::TokenScope,
    engine::{
        BotLevel, Command, Game, InvalidField, Player, Rules, Settings, TimeControl, Version,
        VersionedCommand, check_labels, check_name,
    },
    log::{GameId, Position},
    proto,
    service::{FeedFilter, NewGame, Result},
};

const MAX_BATCH_ITEMS: usize = 4096;
const MAX_PAGE_ITEMS: i32 = 1000;

pub(super) fn game_id(text: &str) -> Result<GameId> {
    Ok(GameId::parse(text)?)
}

pub(super) fn new_game(request: proto::CreateGameRequest) -> Result<NewGame> {
    let rules = Rules::from_settings(Settings {
        size: request.size,
        win_length: request.win_length,
        first_player: request.first_player,
        move_timeout: duration("move_timeout", request.move_timeout)?,
        players: request.players.into_iter().enumerate().map(seat_player).collect::<Result<_>>()?,
        time_control: request.time_control.map(time_control).transpose()?,
        exact_length: request.exact_length,
        labels: request.labels,
        opening_length: request.opening.len(),
    })?;
    let cell = |(index, cell): (usize, &proto::Cell)| {
        let missing = || InvalidField::new(format!("opening[{index}]"), "needs a row and a col");
        cell.row.zip(cell.col).ok_or_else(missing)
    };
    let cells: Vec<_> = request.opening.iter().enumerate().map(cell).collect::<Result<_, _>>()?;
    let opening = Game::check_opening(&rules, &cells)?;
    let id = if request.game_id.is_empty() { None } else { Some(game_id(&request.game_id)?) };
    Ok(NewGame::new(id, rules, opening))
}

fn time_control(given: proto::TimeControl) -> Result<TimeControl> {
    Ok(TimeControl {
        initial: duration("time_control.initial", given.initial)?,
        increment: duration("time_control.increment", given.increment)?,
        per_move: duration("time_control.per_move", given.per_move)?,
        first_move: duration("time_control.first_move", given.first_move)?,
        forfeit_no_shows: given.forfeit_no_shows,
    })
}

fn seat_player((index, player): (usize, proto::Player)) -> Result<Player> {
    let bot = match proto::BotLevel::try_from(player.bot) {
        Ok(proto::BotLevel::Unspecified) => None,
        Ok(proto::BotLevel::Easy) => Some(BotLevel::Easy),
        Ok(proto::BotLevel::Medium) => Some(BotLevel::Medium),
        Ok(proto::BotLevel::Hard) => Some(BotLevel::Hard),
        Err(_) => {
            return Err(
                InvalidField::new(format!("players[{index}].bot"), "is not a BotLevel").into()
            );
        }
    };
    Ok(Player { symbol: player.symbol.into(), user_id: player.user_id.into(), bot })
}

/// Turns a `Move` request into a command. Whether the move is legal is for the engine to decide.
pub(super) fn move_command(request: proto::MoveRequest) -> Result<(GameId, VersionedCommand)> {
    let id = game_id(&request.game_id)?;
    let required = |field, value: Option<i32>| {
        value.ok_or_else(|| InvalidField::new(field, "is required, and counts from 0"))
    };
    let row = required("row", request.row)?;
    let col = required("col", request.col)?;
    let command = Command::Move { row, col, player: player(request.player)?, by_server: false };
    Ok((id, versioned(command, request.expected_version)?))
}

pub(super) fn versioned(
    command: Command,
    expected_version: Option<i32>,
) -> Result<VersionedCommand> {
    Ok(VersionedCommand {
        command,
        expected_version: version("expected_version", expected_version, 0)?,
    })
}

/// Requires a winner, which is a player's number or 0 for a draw.
pub(super) fn winner(field: &str, number: Option<i32>) -> Result<i32> {
    Ok(number.ok_or_else(|| InvalidField::new(field, "is required: a player, or 0 for a draw"))?)
}

/// Requires the field `player`.
pub(super) fn player(number: i32) -> Result<i32> {
    seat_number("player", number)
}

/// Requires a player's number, which protobuf reads as 0 if it is left out. The engine checks its
/// range.
pub(super) fn seat_number(field: &str, number: i32) -> Result<i32> {
    if number == 0 {
        return Err(InvalidField::new(field, "is required, and counts from 1").into());
    }
    Ok(number)
}

/// Checks that an optional version is at least `min`.
pub(super) fn version(field: &str, number: Option<i32>, min: i32) -> Result<Option<Version>> {
    if let Some(number) = number
        && number < min
    {
        return Err(InvalidField::new(field, format!("must be {min} or more, not {number}")).into());
    }
    Ok(number.map(Version))
}

/// The position after which a `WatchEvents` stream starts. `None` means from now.
pub(super) fn feed_start(request: &proto::WatchEventsRequest) -> Result<Option<Position>> {
    let invalid = |field, problem| Err(InvalidField::new(field, problem).into());
    match (request.after_position, request.from_now) {
        (..0, _) => invalid("after_position", "must be 0 or more"),
        (position, false) => Ok(Some(Position(position))),
        (0, true) => Ok(None),
        (_, true) => invalid("from_now", "cannot go with after_position: set only one"),
    }
}

pub(super) fn feed_filter(request: proto::WatchEventsRequest) -> Result<FeedFilter> {
    check_labels(&request.labels)?;
    Ok(FeedFilter { labels: request.labels, endings_only: request.endings_only })
}

/// The scope of a token that is asked for a round, to watch it or as its arbiter.
pub(super) fn round_scope(request: &proto::IssueTokenRequest) -> Result<TokenScope> {
    let invalid = |field, problem| Err(InvalidField::new(field, problem).into());
    if request.labels.is_empty() {
        return invalid("arbiter", "needs labels, which name the round to arbitrate");
    }
    if !request.game_id.is_empty() || request.player.is_some() {
        return invalid("labels", "cannot go with game_id or player: a round's token has no seat");
    }
    check_labels(&request.labels)?;
    check_name("arbiter", &request.arbiter)?;
    Ok(TokenScope::for_round(request.labels.clone(), request.arbiter.clone()))
}

/// Checks the number of items in a batch.
pub(super) fn batch<T>(field: &str, items: Vec<T>) -> Result<Vec<T>> {
    if items.len() > MAX_BATCH_ITEMS {
        let problem =
            format!("may have {MAX_BATCH_ITEMS} items, not {}: split the batch", items.len());
        return Err(InvalidField::new(field, problem).into());
    }
    Ok(items)
}

/// Checks a page size, where 0 means the default.
pub(super) fn page_size(asked: i32, default: u16) -> Result<u16> {
    match u16::try_from(asked) {
        Ok(0) => Ok(default),
        Ok(size) if asked <= MAX_PAGE_ITEMS => Ok(size),
        _ => {
            let problem = format!("must be 1 to {MAX_PAGE_ITEMS}, not {asked}");
            Err(InvalidField::new("page_size", problem).into())
        }
    }
}

/// Checks that an optional duration is above zero and at most `max`.
pub(super) fn bounded_duration(
    field: &str,
    given: Option<prost_types::Duration>,
    default: Duration,
    max: Duration,
) -> Result<Duration> {
    let value = duration(field, given)?.unwrap_or(default);
    if value.is_zero() || value > max {
        let problem = format!("must be above zero and at most {}", humantime::format_duration(max));
        return Err(InvalidField::new(field, problem).into());
    }
    Ok(value)
}

fn duration(field: &str, given: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    let Some(given) = given else { return Ok(None) };
    match (u64::try_from(given.seconds), u32::try_from(given.nanos)) {
        (Ok(seconds), Ok(nanos @ ..1_000_000_000)) => Ok(Some(Duration::new(seconds, nanos))),
        _ => Err(InvalidField::new(field, "must be a positive duration, such as 30s").into()),
    }
}
