//! Whose turn it is, or how the game ended.

use std::sync::Arc;

use super::{
    player::PlayerId,
    rules::Rules,
    time::{Clocks, Outages, Time, TimeContext, TurnStart},
};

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
    pub(in crate::engine) fn paused_if(self, is_paused: bool) -> Self {
        Self { is_paused, deadline: self.deadline.filter(|_| !is_paused), ..self }
    }
}

impl GameState {
    /// The deadline as it is now. The stored one knows only the outages before its event.
    #[inline]
    pub fn current_deadline(&self, rules: &Rules, outages: &Outages) -> Option<Time> {
        match (&self.clocks, rules.clock()) {
            (Some(clocks), Some(control)) if !self.is_paused => {
                Some(clocks.deadline(control, self.next_player?, outages))
            }
            _ => self.deadline,
        }
    }

    /// Whether it was stored in format 3 or earlier, under a `move_timeout`. That had a deadline and
    /// no clocks, and outages were charged.
    pub fn lacks_clocks(&self, rules: &Rules) -> bool {
        self.clocks.is_none() && rules.move_timeout().is_some()
    }

    /// A stored standing, with the clocks that it lacks. Its turn is then spared outages like any.
    pub fn with_clocks(self, rules: &Rules) -> Self {
        let Some(control) = rules.clock().filter(|_| self.lacks_clocks(rules)) else { return self };
        // With no deadline no clock runs, and the start is never used.
        let time = self.deadline.unwrap_or_default().minus(control.per_move.unwrap_or_default());
        let clocks = Clocks::new(control, rules.seats(), TurnStart { time, outages_before: 0 });
        Self { clocks: Some(Arc::new(clocks)), ..self }
    }

    #[inline(always)]
    pub(super) fn turn_from(
        time_context: TimeContext,
        player: PlayerId,
        rules: &Rules,
        clocks: Option<Arc<Clocks>>,
    ) -> Self {
        let deadline = match (&clocks, rules.clock()) {
            (Some(clocks), Some(control)) => {
                Some(clocks.deadline(control, player, time_context.outages))
            }
            _ => None,
        };
        Self::turn(player, deadline, clocks)
    }
}
