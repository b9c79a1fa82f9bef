//! What happens in a game, and where it leaves the game.

use std::{fmt, sync::Arc};

use super::{
    board::Cell,
    decide::Ruling,
    player::PlayerId,
    rules::InvalidField,
    time::{Clocks, Time},
};

pub(crate) const MAX_NOTE_BYTES: usize = 256;

/// Whether a game goes on, and if not, how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A player is on turn.
    InProgress,
    /// A player completed a line, is the last one left, or was declared the winner.
    Won,
    /// The board is full and has no line, or a draw was agreed or declared.
    Draw,
    /// The game was called off.
    Aborted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndReason {
    Line,
    BoardFull,
    Resignation,
    Timeout,
    Aborted,
    Declared,
    Agreement,
}

/// The number of a game's events so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub i32);

/// Anything that happens to a game after its creation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Event {
    pub time: Time,
    pub action: Action,
    /// Carried along so that neither replay nor a reader has to judge the action again.
    pub state: GameState,
    pub ruling_details: Option<Arc<RulingDetails>>,
}

/// What an arbiter's event tells its readers. The game itself keeps none of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RulingDetails {
    pub note: String,
    /// The cells that a take-back freed, in the order in which they were played.
    pub cleared: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Moved(PlayerId, Cell),
    Resigned(PlayerId),
    TimedOut(PlayerId),
    Aborted,
    /// The winner, or none for a draw.
    Declared(Option<PlayerId>),
    DrawOffered(PlayerId),
    Ruled(Ruling),
}

/// Whose turn it is, or how the game ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GameState {
    pub status: Status,
    pub winner: Option<PlayerId>,
    pub next_player: Option<PlayerId>,
    pub end_reason: Option<EndReason>,
    pub deadline: Option<Time>,
    /// Only under a time limit.
    pub clocks: Option<Arc<Clocks>>,
    pub is_paused: bool,
    /// One bit for each player whose offer stands.
    pub draw_offers: u16,
}

impl Event {
    /// Only a ruling or a declared result takes one.
    #[inline]
    pub fn with_note(mut self, note: &str) -> Self {
        if !note.is_empty() && matches!(self.action, Action::Ruled(_) | Action::Declared(_)) {
            Arc::make_mut(self.ruling_details.get_or_insert_default()).note = note.into();
        }
        self
    }
}

impl RulingDetails {
    /// `None` if it would be empty.
    pub fn new(note: String, cleared: Vec<Cell>) -> Option<Arc<Self>> {
        let is_empty = note.is_empty() && cleared.is_empty();
        (!is_empty).then(|| Arc::new(Self { note, cleared }))
    }
}

impl Action {
    /// The player whom it takes out of the game.
    pub fn eliminated_player(self) -> Option<PlayerId> {
        match self {
            Self::Resigned(player) | Self::TimedOut(player) => Some(player),
            _ => None,
        }
    }

    /// Whether it replaces a result, and so comes after its game's ending.
    pub fn is_overrule(self) -> bool {
        matches!(self, Self::Ruled(Ruling::Overrule { .. }))
    }

    /// Whether a move that was chosen before it is as good after it.
    pub(super) fn keeps_position(self) -> bool {
        matches!(
            self,
            Self::DrawOffered(_)
                | Self::Ruled(
                    Ruling::Pause
                        | Ruling::Resume
                        | Ruling::AddTime { .. }
                        | Ruling::RevokeTokens { .. }
                )
        )
    }
}

impl GameState {
    pub fn turn(player: PlayerId, deadline: Option<Time>, clocks: Option<Arc<Clocks>>) -> Self {
        Self {
            status: Status::InProgress,
            winner: None,
            next_player: Some(player),
            end_reason: None,
            deadline,
            clocks,
            is_paused: false,
            draw_offers: 0,
        }
    }

    #[inline(always)]
    pub fn end(
        status: Status,
        winner: Option<PlayerId>,
        reason: EndReason,
        clocks: Option<Arc<Clocks>>,
    ) -> Self {
        Self {
            status,
            winner,
            next_player: None,
            end_reason: Some(reason),
            deadline: None,
            clocks,
            is_paused: false,
            draw_offers: 0,
        }
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn winner(&self) -> Option<PlayerId> {
        self.winner
    }

    pub fn next_player(&self) -> Option<PlayerId> {
        self.next_player
    }

    pub fn end_reason(&self) -> Option<EndReason> {
        self.end_reason
    }

    pub fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    /// For a copy that is shown, whose deadline an outage has moved.
    pub fn set_deadline(&mut self, deadline: Option<Time>) {
        self.deadline = deadline;
    }

    pub fn clocks(&self) -> Option<&Clocks> {
        self.clocks.as_deref()
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn draw_offers(&self) -> u16 {
        self.draw_offers
    }

    pub fn is_over(&self) -> bool {
        self.status != Status::InProgress
    }

    /// For a turn that has just begun.
    pub(super) fn paused_if(self, is_paused: bool) -> Self {
        Self { is_paused, deadline: self.deadline.filter(|_| !is_paused), ..self }
    }
}

impl Version {
    pub const FIRST: Self = Self(1);

    pub fn count(self) -> usize {
        usize::try_from(self.0).unwrap_or(0)
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

pub(crate) fn check_note(field: &str, note: &str) -> Result<(), InvalidField> {
    if note.len() > MAX_NOTE_BYTES {
        let problem = format!("must be at most {MAX_NOTE_BYTES} bytes, not {}", note.len());
        return Err(InvalidField::new(field, problem));
    }
    Ok(())
}
