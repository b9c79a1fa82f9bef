//! The unchecked settings that rules are made from, and the checks of their values.

use std::{ops::RangeInclusive, time::Duration};

use super::{
    labels::Labels,
    symbol::{self, SymbolComparison},
};
use crate::engine::{invalid_field::InvalidField, player::Player, time::TimeControl};

pub(crate) const MAX_USER_ID_BYTES: usize = 128;
pub(crate) const MAX_OPENING_MOVES: usize = 1000;
pub(in crate::engine) const MIN_CLOCK_TIME: Duration = Duration::from_secs(1);
pub(in crate::engine) const MAX_CLOCK_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// Rules as a caller or a stored row gives them, not yet checked. `None` and empty values take
/// defaults.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub size: Option<i32>,
    pub win_length: Option<i32>,
    pub players: Vec<Player>,
    pub first_player: Option<i32>,
    pub move_timeout: Option<Duration>,
    pub time_control: Option<TimeControl>,
    pub exact_length: bool,
    pub labels: Labels,
    pub opening_length: usize,
}

/// Checks a time control, and normalises it: an increment of zero becomes `None`.
pub(super) fn check_time_control(given: TimeControl) -> Result<TimeControl, InvalidField> {
    let increment = check_duration("time_control.increment", given.increment, Duration::ZERO)?;
    let control = TimeControl {
        initial: check_duration("time_control.initial", given.initial, MIN_CLOCK_TIME)?,
        increment: increment.filter(|increment| !increment.is_zero()),
        per_move: check_duration("time_control.per_move", given.per_move, MIN_CLOCK_TIME)?,
        first_move: check_duration("time_control.first_move", given.first_move, MIN_CLOCK_TIME)?,
        ..given
    };
    match control {
        TimeControl { initial: None, increment: Some(_), .. } => {
            Err(InvalidField::new("time_control.increment", "needs time_control.initial"))
        }
        TimeControl { initial: None, per_move: None, .. } => {
            Err(InvalidField::new("time_control", "needs initial, per_move or both"))
        }
        control => Ok(control),
    }
}

/// Checks that a duration is from `min` to `MAX_CLOCK_TIME`, and cuts it to whole microseconds.
pub(super) fn check_duration(
    field: &str,
    given: Option<Duration>,
    min: Duration,
) -> Result<Option<Duration>, InvalidField> {
    if given.is_some_and(|duration| !(min..=MAX_CLOCK_TIME).contains(&duration)) {
        let min = if min.is_zero() { "0" } else { "1 second" };
        return Err(InvalidField::new(field, format!("must be {min} to 30 days")));
    }
    // Times are kept in microseconds, and a retry must compare equal to what was stored.
    Ok(given.map(|duration| Duration::new(duration.as_secs(), duration.subsec_micros() * 1000)))
}

pub(super) fn check_range(
    field: &str,
    value: i32,
    range: RangeInclusive<u8>,
) -> Result<u8, InvalidField> {
    u8::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
        InvalidField::new(
            field,
            format!("must be {} to {}, not {value}", range.start(), range.end()),
        )
    })
}

/// Checks the players' user ids and symbols. An empty symbol passes, since it will get a default.
pub(super) fn check_players(
    players: &[Player],
    are_alike: SymbolComparison,
) -> Result<(), InvalidField> {
    for (index, player) in players.iter().enumerate() {
        let invalid =
            |name, problem| InvalidField::new(format!("players[{index}].{name}"), problem);
        if player.user_id.len() > MAX_USER_ID_BYTES {
            let length = player.user_id.len();
            let problem = format!("must be at most {MAX_USER_ID_BYTES} bytes, not {length}");
            return Err(invalid("user_id", problem));
        }
        if player.symbol.is_empty() {
            continue;
        }
        symbol::check(&player.symbol, are_alike).map_err(|problem| invalid("symbol", problem))?;
        if let Some(other_index) = index_of_symbol(&players[..index], &player.symbol, are_alike) {
            let problem =
                format!("must be unique, but player {} has {} too", other_index + 1, player.symbol);
            return Err(invalid("symbol", problem));
        }
    }
    Ok(())
}

/// Gives each player without a symbol the first default that nobody has.
pub(super) fn fill_default_symbols(players: &mut [Player]) {
    for index in 0..players.len() {
        if players[index].symbol.is_empty() {
            // There are as many defaults as seats, so one is always free.
            let free = symbol::DEFAULTS
                .into_iter()
                .find(|free| index_of_symbol(players, free, symbol::look_alike).is_none());
            players[index].symbol = free.unwrap_or_default().into();
        }
    }
}

fn index_of_symbol(players: &[Player], wanted: &str, are_alike: SymbolComparison) -> Option<usize> {
    players.iter().position(|player| are_alike(&player.symbol, wanted))
}
