//! Judges commands. Only `play` changes a game.
//!
//! A move's path is inlined by force, here and in `turns.rs`. Its values are a few bytes each, and
//! to pass them through memory would take longer than the rules do.

mod endings;
mod limits;
mod moves;
mod refusals;
mod retry;
mod review;
mod rulings;
mod setup;
mod timeouts;
mod turns;

use super::{
    command::{Command, VersionedCommand},
    event::{Action, Event},
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    state::{EndReason, GameState, Status},
    time::TimeContext,
    version::Version,
};

pub(crate) enum Decision {
    New(Event),
    /// The command was accepted before, and made this version.
    Repeat(Version),
}

impl Game {
    #[inline(always)]
    pub(crate) fn decide(
        &self,
        command: VersionedCommand,
        time_context: TimeContext,
    ) -> Result<Decision, Refusal> {
        // A clock that steps back must not reorder a game's events.
        let time_context =
            TimeContext { now: time_context.now.max(self.update_time()), ..time_context };
        let expected = command.expected_version;
        match command.command {
            Command::Move { row, col, player, by_server } => {
                let cell = self.check_cell(row, col)?;
                let player = self.seat(player)?;
                self.decide_action(Action::Moved(player, cell), expected, time_context, || {
                    self.check_move(player, cell, by_server)?;
                    Ok(self.after_move(player, cell, time_context))
                })
            }
            Command::Resign { player } => {
                let player = self.seat(player)?;
                self.decide_action(Action::Resigned(player), expected, time_context, || {
                    self.check_may_act(player, false)?;
                    Ok(self.after_elimination(player, EndReason::Resignation, time_context))
                })
            }
            Command::OfferDraw { player } => {
                let player = self.seat(player)?;
                self.decide_action(Action::DrawOffered(player), expected, time_context, || {
                    self.after_draw_offer(player, time_context)
                })
            }
            Command::Abort => self.decide_action(Action::Aborted, expected, time_context, || {
                Ok(self.ended(Status::Aborted, None, EndReason::Aborted, time_context))
            }),
            Command::Declare { winner: 0 } => {
                self.decide_action(Action::Declared(None), expected, time_context, || {
                    Ok(self.ended(Status::Draw, None, EndReason::Declared, time_context))
                })
            }
            Command::Declare { winner } => {
                let winner = self.seat(winner)?;
                self.decide_action(Action::Declared(Some(winner)), expected, time_context, || {
                    self.check_may_act(winner, true)?;
                    Ok(self.ended(Status::Won, Some(winner), EndReason::Declared, time_context))
                })
            }
            Command::Rule(ruling) => self.decide_ruling(ruling, expected, time_context),
        }
    }

    #[inline]
    pub(crate) fn seat(&self, player: i32) -> Result<PlayerId, Refusal> {
        let players = self.rules().seats();
        match PlayerId::new(player) {
            Some(seat) if seat.index() < players => Ok(seat),
            _ => Err(Refusal::UnknownPlayer { player, players }),
        }
    }

    /// The player on turn, or the refusal that says how the game ended.
    #[inline]
    pub(crate) fn on_turn(&self) -> Result<PlayerId, Refusal> {
        self.state().next_player.ok_or_else(|| self.game_over())
    }

    /// A retry is known first, and a game that is over takes nothing new.
    #[inline(always)]
    fn decide_action(
        &self,
        action: Action,
        expected: Option<Version>,
        time_context: TimeContext,
        outcome: impl FnOnce() -> Result<GameState, Refusal>,
    ) -> Result<Decision, Refusal> {
        if let Some(version) = self.find_repeat(action, expected)? {
            return Ok(Decision::Repeat(version));
        }
        self.on_turn()?;
        Ok(Decision::New(Event {
            time: time_context.now,
            action,
            state: outcome()?,
            ruling_details: None,
        }))
    }

    #[inline(always)]
    fn check_may_act(&self, player: PlayerId, by_server: bool) -> Result<(), Refusal> {
        if self.is_eliminated(player) {
            return Err(self.player_eliminated(player));
        }
        if !by_server && self.rules().bot(player).is_some() {
            return Err(Refusal::SeatIsBot { player: player.number() });
        }
        Ok(())
    }
}
