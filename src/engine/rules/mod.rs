//! A game's rules, which are checked once and never change. Knows nothing of a game's progress.

mod labels;
mod settings;
pub(super) mod symbol;

use std::{sync::Arc, time::Duration};

use self::{
    settings::{
        check_duration, check_players, check_range, check_time_control, fill_default_symbols,
    },
    symbol::SymbolComparison,
};
use super::{
    cell::Cell,
    invalid_field::InvalidField,
    player::{BotLevel, MAX_PLAYERS, Player, PlayerId},
    time::TimeControl,
};

pub(crate) use labels::{Labels, check_labels, has_labels};
pub(super) use settings::{MAX_CLOCK_TIME, MIN_CLOCK_TIME};
pub(crate) use settings::{MAX_OPENING_MOVES, MAX_USER_ID_BYTES, Settings};

/// The classic players: X and O, with no user ids. All games that have them share this copy.
static CLASSIC_PLAYERS: [Player; 2] = [Player::anonymous("X"), Player::anonymous("O")];

/// The size of the board, the line that wins, and who plays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    size: u8,
    win_length: u8,
    first_player: PlayerId,
    exact_length: bool,
    opening_length: u16,
    /// The number of players. This and `has_bots` are copies, so that a move need not read `extra`.
    player_count: u8,
    has_bots: bool,
    extra: Option<Arc<ExtraRules>>,
}

/// The larger rules. They are on the heap, so that a classic game spends no memory on them.
#[derive(Debug, PartialEq, Eq)]
struct ExtraRules {
    /// The players, or `None` for `CLASSIC_PLAYERS`.
    players: Option<Box<[Player]>>,
    time_limit: Option<TimeControl>,
    /// Whether the time limit was given as a `move_timeout`, which is short for `per_move` alone.
    is_move_timeout: bool,
    labels: Labels,
    /// The memory that all this takes. It follows from the other fields, so equal rules stay equal.
    total_bytes: usize,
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
        let to_player = |symbol: &&str| Player { symbol: (*symbol).into(), ..Player::default() };
        Self::from_settings(Settings {
            size: Some(size),
            win_length: Some(win_length),
            players: symbols.iter().map(to_player).collect(),
            first_player: Some(first_player),
            ..Settings::default()
        })
    }

    /// The same rules, except that a row longer than `win_length` does not win, as in standard
    /// gomoku.
    pub fn with_exact_length(self) -> Self {
        Self { exact_length: true, ..self }
    }

    /// Checks the settings of a new game, and fills in their defaults.
    pub(crate) fn from_settings(settings: Settings) -> Result<Self, InvalidField> {
        Self::from_unchecked(settings, symbol::look_alike)
    }

    /// Checks the settings of an exported game. Its symbols may look alike, as long as they differ.
    pub(crate) fn from_export(settings: Settings) -> Result<Self, InvalidField> {
        Self::from_unchecked(settings, symbol::same_character)
    }

    /// Runs all checks. `are_alike` says which symbols count as the same.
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
        let extra =
            ExtraRules::new(players, rules.move_timeout(), time_control, rules.labels().clone());
        Ok(Self { extra, ..rules })
    }

    /// Checks the settings of a stored game. Symbols are not checked, so that newer Unicode tables
    /// never make a stored game unreadable.
    pub(crate) fn from_stored(settings: Settings) -> Result<Self, InvalidField> {
        let size = check_range("size", settings.size.unwrap_or(3), 2..=100)?;
        let count = settings.players.len();
        let max_players = MAX_PLAYERS.min(usize::from(size).pow(2));
        if !(2..=max_players).contains(&count) {
            let problem =
                format!("must be 2 to {max_players} on a {size} x {size} board, not {count}");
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
            player_count: count as u8,
            has_bots: settings.players.iter().any(|player| player.bot.is_some()),
            extra: ExtraRules::new(settings.players, move_timeout, time_control, settings.labels),
        })
    }

    /// The time limit, whichever way it was given.
    #[inline]
    pub(crate) fn time_limit(&self) -> Option<&TimeControl> {
        self.extra.as_ref()?.time_limit.as_ref()
    }

    /// The time limit, if it was given as a `time_control`.
    pub(crate) fn time_control(&self) -> Option<&TimeControl> {
        if self.move_timeout().is_some() { None } else { self.time_limit() }
    }

    pub(crate) fn labels(&self) -> &Labels {
        static NONE: Labels = Labels::new();
        self.extra.as_ref().map_or(&NONE, |extra| &extra.labels)
    }

    /// Whether a run that is longer than `win_length` does not win.
    pub(crate) fn exact_length(&self) -> bool {
        self.exact_length
    }

    /// The number of moves that the game was created with.
    pub(crate) fn opening_length(&self) -> usize {
        self.opening_length.into()
    }

    pub(crate) fn size(&self) -> u8 {
        self.size
    }

    /// The cell, if it is on the board.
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

    /// The time limit, if it was given as a `move_timeout`.
    #[inline]
    pub(crate) fn move_timeout(&self) -> Option<Duration> {
        let extra = self.extra.as_ref()?;
        if extra.is_move_timeout { extra.time_limit?.per_move } else { None }
    }

    /// The number of players.
    pub(crate) fn player_count(&self) -> usize {
        self.player_count.into()
    }

    pub(crate) fn players(&self) -> &[Player] {
        let own = self.extra.as_ref().and_then(|extra| extra.players.as_deref());
        own.unwrap_or(&CLASSIC_PLAYERS)
    }

    pub(crate) fn player(&self, id: PlayerId) -> Option<&Player> {
        self.players().get(id.index())
    }

    /// The level of the bot in this seat, if the server plays it.
    #[inline]
    pub(crate) fn bot(&self, id: PlayerId) -> Option<BotLevel> {
        if self.has_bots { self.player(id)?.bot } else { None }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.extra.as_ref().map_or(0, |extra| extra.total_bytes)
    }
}

impl ExtraRules {
    /// The extra rules, or `None` if all of them are as in the classic game.
    fn new(
        players: Vec<Player>,
        move_timeout: Option<Duration>,
        time_control: Option<TimeControl>,
        labels: Labels,
    ) -> Option<Arc<Self>> {
        let players =
            if players == CLASSIC_PLAYERS { None } else { Some(players.into_boxed_slice()) };
        let is_move_timeout = move_timeout.is_some();
        let per_move = TimeControl { per_move: move_timeout, ..TimeControl::default() };
        let time_limit = if is_move_timeout { Some(per_move) } else { time_control };
        if players.is_none() && time_limit.is_none() && labels.is_empty() {
            return None;
        }
        // A `BTreeMap` allocates a whole node for its first entry.
        let node_bytes = if labels.is_empty() { 0 } else { 12 * size_of::<(String, String)>() };
        let label_bytes: usize = labels.iter().map(|(key, value)| key.len() + value.len()).sum();
        let player_bytes: usize = players.iter().flatten().map(Player::total_bytes).sum();
        let total_bytes = size_of::<Self>() + node_bytes + label_bytes + player_bytes;
        Some(Arc::new(Self { players, time_limit, is_move_timeout, labels, total_bytes }))
    }
}
