//! The players of a game, and their numbers.

use std::num::NonZeroU8;

use compact_str::CompactString;

pub(crate) const MAX_PLAYERS: usize = 16;

/// A player's number, from 1 to 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PlayerId(NonZeroU8);

/// Who sits in a seat.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Player {
    /// The character that shows this player's marks.
    pub symbol: CompactString,
    /// The caller's own name for this player, or empty.
    pub user_id: CompactString,
    /// Set when the server plays this seat.
    pub bot: Option<BotLevel>,
}

/// How well a bot plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BotLevel {
    Easy,
    Medium,
    Hard,
}

impl PlayerId {
    #[inline]
    pub fn new(number: impl TryInto<u8>) -> Option<Self> {
        let number = NonZeroU8::new(number.try_into().ok()?)?;
        (usize::from(number.get()) <= MAX_PLAYERS).then_some(Self(number))
    }

    pub fn number(self) -> i32 {
        self.0.get().into()
    }

    /// The player's index in a list of players, from 0.
    pub fn index(self) -> usize {
        usize::from(self.0.get() - 1)
    }

    /// The player's bit in a set of players, where player 1 is the lowest.
    #[inline]
    pub fn bit(self) -> u16 {
        1 << self.index()
    }

    /// The first player after this one, of `count` players, whose bit is not set in `eliminated`.
    #[inline(always)]
    pub fn next_in_game(self, count: usize, eliminated: u16) -> Self {
        let mut next = self.next_seat(count);
        while next != self && eliminated & next.bit() != 0 {
            next = next.next_seat(count);
        }
        next
    }

    #[inline]
    fn next_seat(self, count: usize) -> Self {
        let wraps = self.index() + 1 >= count;
        Self(if wraps { NonZeroU8::MIN } else { self.0.saturating_add(1) })
    }
}

impl Player {
    /// A human player with no user id.
    pub(super) const fn anonymous(symbol: &'static str) -> Self {
        let user_id = CompactString::const_new("");
        Self { symbol: CompactString::const_new(symbol), user_id, bot: None }
    }

    /// The memory that the player takes, inline and on the heap.
    pub(super) fn total_bytes(&self) -> usize {
        let heap =
            |text: &str| if text.len() > size_of::<CompactString>() { text.len() } else { 0 };
        size_of::<Self>() + heap(&self.symbol) + heap(&self.user_id)
    }
}
