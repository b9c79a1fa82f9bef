//! The state of a game: whose turn it is, or how the game ended.

use std::sync::Arc;

use super::{
    player::PlayerId,
    rules::Rules,
    time::{Clocks, Outages, Time, TurnStart},
};

/// The state in which an event leaves a game, apart from the board.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GameState {
    pub phase: Phase,
    /// The clocks when the turn began or the game ended. `None` without a time limit.
    pub clocks: Option<Arc<Clocks>>,
}

/// Whether a game goes on or is over, with the facts that exist only in that case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    InProgress(Turn),
    Over(Outcome),
}

/// The current turn of a game in progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub player: PlayerId,
    /// When the player runs out of time. `None` without a time limit, and during a pause.
    pub deadline: Option<Time>,
    pub is_paused: bool,
    /// One bit for each player who offers a draw, the lowest for player 1.
    pub draw_offers: u16,
}

/// How a game ended. Each win holds its winner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    WonByLine(PlayerId),
    /// The last opponent resigned.
    WonByResignation(PlayerId),
    /// The last opponent ran out of time.
    WonByTimeout(PlayerId),
    /// The arbiter declared the winner, or overruled an earlier result.
    WonByDeclaration(PlayerId),
    DrawByFullBoard,
    DrawByAgreement,
    DrawByDeclaration,
    AbortedByRequest,
    /// A player ran out of time before the game had really begun.
    AbortedByTimeout,
    /// The arbiter annulled an earlier result.
    AbortedByDeclaration,
}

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

/// Why a game ended. The log and the API show an outcome as a status, a winner and this reason.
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

impl GameState {
    #[inline(always)]
    pub fn in_progress(turn: Turn, clocks: Option<Arc<Clocks>>) -> Self {
        Self { phase: Phase::InProgress(turn), clocks }
    }

    #[inline(always)]
    pub fn over(outcome: Outcome, clocks: Option<Arc<Clocks>>) -> Self {
        Self { phase: Phase::Over(outcome), clocks }
    }

    /// The state in which `turn` has just begun. Its deadline is set from the clocks.
    #[inline(always)]
    pub(super) fn begin_turn(
        turn: Turn,
        clocks: Option<Arc<Clocks>>,
        rules: &Rules,
        outages: &Outages,
    ) -> Self {
        let deadline = match (&clocks, rules.time_limit()) {
            (Some(clocks), Some(control)) if !turn.is_paused => {
                Some(clocks.deadline(control, turn.player, outages))
            }
            _ => None,
        };
        Self::in_progress(Turn { deadline, ..turn }, clocks)
    }

    /// The current turn, or `None` once the game is over.
    #[inline(always)]
    pub fn turn(&self) -> Option<&Turn> {
        match &self.phase {
            Phase::InProgress(turn) => Some(turn),
            Phase::Over(_) => None,
        }
    }

    /// How the game ended, or `None` while it is in progress.
    #[inline(always)]
    pub fn outcome(&self) -> Option<Outcome> {
        match self.phase {
            Phase::InProgress(_) => None,
            Phase::Over(outcome) => Some(outcome),
        }
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.outcome().is_some()
    }

    #[inline]
    pub fn status(&self) -> Status {
        self.outcome().map_or(Status::InProgress, Outcome::status)
    }

    #[inline]
    pub fn winner(&self) -> Option<PlayerId> {
        self.outcome()?.winner()
    }

    pub fn end_reason(&self) -> Option<EndReason> {
        self.outcome().map(Outcome::reason)
    }

    /// The player on turn, or `None` once the game is over.
    #[inline]
    pub fn next_player(&self) -> Option<PlayerId> {
        self.turn().map(|turn| turn.player)
    }

    pub fn is_paused(&self) -> bool {
        self.turn().is_some_and(|turn| turn.is_paused)
    }

    /// One bit for each player who offers a draw, the lowest for player 1.
    pub fn draw_offers(&self) -> u16 {
        self.turn().map_or(0, |turn| turn.draw_offers)
    }

    pub fn clocks(&self) -> Option<&Clocks> {
        self.clocks.as_deref()
    }

    /// The deadline as it was recorded, which allows only for the outages before its event.
    pub fn deadline(&self) -> Option<Time> {
        self.turn()?.deadline
    }

    /// The deadline after allowing for all outages so far.
    #[inline]
    pub fn current_deadline(&self, rules: &Rules, outages: &Outages) -> Option<Time> {
        let turn = self.turn()?;
        match (&self.clocks, rules.time_limit()) {
            (Some(clocks), Some(control)) if !turn.is_paused => {
                Some(clocks.deadline(control, turn.player, outages))
            }
            _ => turn.deadline,
        }
    }

    /// Replaces the deadline, such as with one that an outage has moved. A finished game has none.
    pub fn set_deadline(&mut self, deadline: Option<Time>) {
        if let Phase::InProgress(turn) = &mut self.phase {
            turn.deadline = deadline;
        }
    }

    /// Whether this state was stored under a `move_timeout` in format 3 or earlier. Such a state
    /// has a deadline but no clocks, and its player was charged for outages.
    pub fn lacks_clocks(&self, rules: &Rules) -> bool {
        self.clocks.is_none() && rules.move_timeout().is_some()
    }

    /// Adds clocks to a stored state that [lacks them](Self::lacks_clocks), so that outages extend
    /// its turn like any other.
    pub fn with_missing_clocks(self, rules: &Rules) -> Self {
        if !self.lacks_clocks(rules) {
            return self;
        }
        let Some(control) = rules.time_limit() else { return self };
        // With no deadline no clock runs, and the start is never used.
        let time = self.deadline().unwrap_or_default().minus(control.per_move.unwrap_or_default());
        let clocks =
            Clocks::new(control, rules.player_count(), TurnStart { time, outages_before: 0 });
        Self { clocks: Some(Arc::new(clocks)), ..self }
    }
}

impl Turn {
    /// A player's turn with no deadline, no pause and no offer of a draw.
    #[inline(always)]
    pub fn new(player: PlayerId) -> Self {
        Self { player, deadline: None, is_paused: false, draw_offers: 0 }
    }
}

impl Outcome {
    /// The outcome that has these parts, if there is one.
    pub fn from_parts(status: Status, winner: Option<PlayerId>, reason: EndReason) -> Option<Self> {
        Some(match (status, winner, reason) {
            (Status::Won, Some(winner), EndReason::Line) => Self::WonByLine(winner),
            (Status::Won, Some(winner), EndReason::Resignation) => Self::WonByResignation(winner),
            (Status::Won, Some(winner), EndReason::Timeout) => Self::WonByTimeout(winner),
            (Status::Won, Some(winner), EndReason::Declared) => Self::WonByDeclaration(winner),
            (Status::Draw, None, EndReason::BoardFull) => Self::DrawByFullBoard,
            (Status::Draw, None, EndReason::Agreement) => Self::DrawByAgreement,
            (Status::Draw, None, EndReason::Declared) => Self::DrawByDeclaration,
            (Status::Aborted, None, EndReason::Aborted) => Self::AbortedByRequest,
            (Status::Aborted, None, EndReason::Timeout) => Self::AbortedByTimeout,
            (Status::Aborted, None, EndReason::Declared) => Self::AbortedByDeclaration,
            _ => return None,
        })
    }

    /// The result that an arbiter declares: a win for `winner`, or a draw if there is none.
    pub fn declared(winner: Option<PlayerId>) -> Self {
        winner.map_or(Self::DrawByDeclaration, Self::WonByDeclaration)
    }

    #[inline]
    pub fn status(self) -> Status {
        match self {
            Self::WonByLine(_)
            | Self::WonByResignation(_)
            | Self::WonByTimeout(_)
            | Self::WonByDeclaration(_) => Status::Won,
            Self::DrawByFullBoard | Self::DrawByAgreement | Self::DrawByDeclaration => Status::Draw,
            Self::AbortedByRequest | Self::AbortedByTimeout | Self::AbortedByDeclaration => {
                Status::Aborted
            }
        }
    }

    #[inline]
    pub fn winner(self) -> Option<PlayerId> {
        match self {
            Self::WonByLine(winner)
            | Self::WonByResignation(winner)
            | Self::WonByTimeout(winner)
            | Self::WonByDeclaration(winner) => Some(winner),
            Self::DrawByFullBoard
            | Self::DrawByAgreement
            | Self::DrawByDeclaration
            | Self::AbortedByRequest
            | Self::AbortedByTimeout
            | Self::AbortedByDeclaration => None,
        }
    }

    #[inline]
    pub fn reason(self) -> EndReason {
        match self {
            Self::WonByLine(_) => EndReason::Line,
            Self::DrawByFullBoard => EndReason::BoardFull,
            Self::WonByResignation(_) => EndReason::Resignation,
            Self::WonByTimeout(_) | Self::AbortedByTimeout => EndReason::Timeout,
            Self::AbortedByRequest => EndReason::Aborted,
            Self::WonByDeclaration(_) | Self::DrawByDeclaration | Self::AbortedByDeclaration => {
                EndReason::Declared
            }
            Self::DrawByAgreement => EndReason::Agreement,
        }
    }
}
