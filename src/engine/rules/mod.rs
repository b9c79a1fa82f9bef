//! A game's settings, checked once.

mod labels;
pub(super) mod symbol;

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use self::symbol::SymbolComparison;
use super::{
    cell::Cell,
    invalid_field::InvalidField,
    player::{BotLevel, MAX_PLAYERS, Player, PlayerId},
    time::TimeControl,
};

pub(crate) use labels::{Labels, check_labels, has_labels};

pub(crate) const MAX_USER_ID_BYTES: usize = 128;
pub(crate) const MAX_OPENING_MOVES: usize = 1000;
pub(super) const MIN_CLOCK_TIME: Duration = Duration::from_secs(1);
pub(super) const MAX_CLOCK_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// X and O with no user ids. Games that have them share this one copy.
static CLASSIC_PLAYERS: [Player; 2] = [Player::anonymous("X"), Player::anonymous("O")];

/// The size of the board, the line that wins, and who plays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    size: u8,
    win_length: u8,
    first_player: PlayerId,
    exact_length: bool,
    opening_length: u16,
    /// What every move asks about the players, kept here so that it need not touch them.
    seats: u8,
    has_bots: bool,
    extras: Option<Arc<ExtraRules>>,
}

/// The larger settings, for which a game without them holds no room.
#[derive(Debug, PartialEq, Eq)]
struct ExtraRules {
    /// `None` for the classic ones.
    players: Option<Box<[Player]>>,
    time_limit: Option<TimeControl>,
    /// The clock was given as a `move_timeout`, which is short for `per_move` alone.
    is_move_timeout: bool,
    labels: Labels,
    /// It follows from the rest, so equal rules stay equal.
    total_bytes: usize,
}

/// Rules as a caller gives them: unchecked, and with gaps for the defaults.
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

impl Rules {
    /// Rules for a `size` x `size` board (2 to 100) on which `win_length` marks in a row win.
    ///
    /// There is one symbol for each of 2 to 16 players; an empty one takes a default.
    /// Players count from 1.
    pub fn new(
        size: i32,
        win_length: i32,
        symbols: &[&str],
        first_player: i32,
    ) -> Result<Self, InvalidField> {
        let seat = |symbol: &&str| Player { symbol: (*symbol).into(), ..Player::default() };
        Self::from_settings(Settings {
            size: Some(size),
            win_length: Some(win_length),
            players: symbols.iter().map(seat).collect(),
            first_player: Some(first_player),
            ..Settings::default()
        })
    }

    /// The same rules, except that a row longer than `win_length` does not win, as in standard gomoku.
    pub fn with_exact_length(self) -> Self {
        Self { exact_length: true, ..self }
    }

    pub(crate) fn from_settings(settings: Settings) -> Result<Self, InvalidField> {
        Self::from_unchecked(settings, symbol::look_alike)
    }

    /// An export may hold a game whose symbols only look alike.
    pub(crate) fn from_export(settings: Settings) -> Result<Self, InvalidField> {
        Self::from_unchecked(settings, symbol::same_character)
    }

    fn from_unchecked(
        mut settings: Settings,
        are_alike: SymbolComparison,
    ) -> Result<Self, InvalidField> {
        if settings.players.is_empty() {
            settings.players = CLASSIC_PLAYERS.to_vec();
        }
        let rules = Self::from_stored(settings)?;
        if rules.players() != CLASSIC_PLAYERS {
            check_players(rules.players(), are_alike)?;
        }
        if rules.players().iter().all(|player| !player.symbol.is_empty()) {
            return Ok(rules);
        }
        let mut players = rules.players().to_vec();
        fill_default_symbols(&mut players);
        let time_control = rules.time_control().copied();
        let extras =
            ExtraRules::new(players, rules.move_timeout(), time_control, rules.labels().clone());
        Ok(Self { extras, ..rules })
    }

    /// Checks the numbers alone, so that newer Unicode tables never make a stored game unreadable.
    pub(crate) fn from_stored(settings: Settings) -> Result<Self, InvalidField> {
        let size = check_range("size", settings.size.unwrap_or(3), 2..=100)?;
        let count = settings.players.len();
        let most = MAX_PLAYERS.min(usize::from(size).pow(2));
        if !(2..=most).contains(&count) {
            let problem = format!("must be 2 to {most} on a {size} x {size} board, not {count}");
            return Err(InvalidField::new("players", problem));
        }
        let win_length =
            check_range("win_length", settings.win_length.unwrap_or(size.into()), 2..=size)?;
        let first = settings.first_player.unwrap_or(1);
        let first_player =
            PlayerId::new(first).filter(|id| id.index() < count).ok_or_else(|| {
                InvalidField::new("first_player", format!("must be 1 to {count}, not {first}"))
            })?;
        let move_timeout = check_duration("move_timeout", settings.move_timeout, MIN_CLOCK_TIME)?;
        let time_control = settings.time_control.map(check_time_control).transpose()?;
        if move_timeout.is_some() && time_control.is_some() {
            return Err(InvalidField::new(
                "time_control",
                "cannot go with move_timeout: set only one",
            ));
        }
        if settings.opening_length > MAX_OPENING_MOVES {
            let problem =
                format!("may have {MAX_OPENING_MOVES} moves, not {}", settings.opening_length);
            return Err(InvalidField::new("opening", problem));
        }
        check_labels(&settings.labels)?;
        Ok(Self {
            size,
            win_length,
            first_player,
            exact_length: settings.exact_length,
            opening_length: settings.opening_length as u16,
            seats: count as u8,
            has_bots: settings.players.iter().any(|player| player.bot.is_some()),
            extras: ExtraRules::new(settings.players, move_timeout, time_control, settings.labels),
        })
    }

    /// The time limit, whichever way it was given.
    #[inline]
    pub(crate) fn clock(&self) -> Option<&TimeControl> {
        self.extras.as_ref()?.time_limit.as_ref()
    }

    /// The setting of that name.
    pub(crate) fn time_control(&self) -> Option<&TimeControl> {
        self.clock().filter(|_| self.move_timeout().is_none())
    }

    pub(crate) fn labels(&self) -> &Labels {
        static NONE: Labels = Labels::new();
        self.extras.as_ref().map_or(&NONE, |extras| &extras.labels)
    }

    pub(crate) fn exact_length(&self) -> bool {
        self.exact_length
    }

    pub(crate) fn opening_length(&self) -> usize {
        self.opening_length.into()
    }

    pub(crate) fn size(&self) -> u8 {
        self.size
    }

    #[inline]
    pub(crate) fn cell(&self, row: i32, col: i32) -> Option<Cell> {
        Cell::within(self.size, row, col)
    }

    #[inline]
    pub(crate) fn cell_count(&self) -> usize {
        usize::from(self.size).pow(2)
    }

    pub(crate) fn win_length(&self) -> u8 {
        self.win_length
    }

    pub(crate) fn first_player(&self) -> PlayerId {
        self.first_player
    }

    #[inline]
    pub(crate) fn move_timeout(&self) -> Option<Duration> {
        self.extras.as_ref().filter(|extras| extras.is_move_timeout)?.time_limit?.per_move
    }

    pub(crate) fn seats(&self) -> usize {
        self.seats.into()
    }

    pub(crate) fn players(&self) -> &[Player] {
        let own = self.extras.as_ref().and_then(|extras| extras.players.as_deref());
        own.unwrap_or(&CLASSIC_PLAYERS)
    }

    pub(crate) fn player(&self, id: PlayerId) -> Option<&Player> {
        self.players().get(id.index())
    }

    #[inline]
    pub(crate) fn bot(&self, id: PlayerId) -> Option<BotLevel> {
        self.has_bots.then(|| self.player(id)?.bot)?
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.extras.as_ref().map_or(0, |extras| extras.total_bytes)
    }
}

impl ExtraRules {
    /// `None` if all are as in the classic game.
    fn new(
        players: Vec<Player>,
        move_timeout: Option<Duration>,
        time_control: Option<TimeControl>,
        labels: Labels,
    ) -> Option<Arc<Self>> {
        let players = (players != CLASSIC_PLAYERS).then(|| players.into_boxed_slice());
        let is_move_timeout = move_timeout.is_some();
        let per_move = TimeControl { per_move: move_timeout, ..TimeControl::default() };
        let clock = if is_move_timeout { Some(per_move) } else { time_control };
        if players.is_none() && clock.is_none() && labels.is_empty() {
            return None;
        }
        // A map takes a whole node for its first entry.
        let node = if labels.is_empty() { 0 } else { 12 * size_of::<(String, String)>() };
        let text: usize = labels.iter().map(|(key, value)| key.len() + value.len()).sum();
        let seats: usize = players.iter().flatten().map(Player::total_bytes).sum();
        let bytes = size_of::<Self>() + node + text + seats;
        Some(Arc::new(Self {
            players,
            time_limit: clock,
            is_move_timeout,
            labels,
            total_bytes: bytes,
        }))
    }
}

fn check_time_control(given: TimeControl) -> Result<TimeControl, InvalidField> {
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

fn check_duration(
    field: &str,
    given: Option<Duration>,
    least: Duration,
) -> Result<Option<Duration>, InvalidField> {
    if given.is_some_and(|span| !(least..=MAX_CLOCK_TIME).contains(&span)) {
        let least = if least.is_zero() { "0" } else { "1 second" };
        return Err(InvalidField::new(field, format!("must be {least} to 30 days")));
    }
    // Times are kept in microseconds, and a retry must compare equal to what was stored.
    Ok(given.map(|span| Duration::new(span.as_secs(), span.subsec_micros() * 1000)))
}

fn check_range(field: &str, value: i32, range: RangeInclusive<u8>) -> Result<u8, InvalidField> {
    u8::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(|| {
        InvalidField::new(
            field,
            format!("must be {} to {}, not {value}", range.start(), range.end()),
        )
    })
}

fn check_players(players: &[Player], are_alike: SymbolComparison) -> Result<(), InvalidField> {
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
        if let Some(twin) = index_of_symbol(&players[..index], &player.symbol, are_alike) {
            let problem =
                format!("must be unique, but player {} has {} too", twin + 1, player.symbol);
            return Err(invalid("symbol", problem));
        }
    }
    Ok(())
}

fn fill_default_symbols(players: &mut [Player]) {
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
