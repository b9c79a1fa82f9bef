//! Judges commands: [`Game::decide`] turns one into an event or a refusal, and changes nothing.
//!
//! A move is judged in `moves.rs`, a ruling in `rulings.rs`, and a resignation, an offer of a draw
//! or a declared result in `endings.rs`. Before any of them, `retry.rs` recognises a retry or a
//! stale version. Each `after_...` function gives the state after an action.
//!
//! The library's [`Game::play`] is here too. It makes the same checks, and then changes the game.
//!
//! The functions on a move's path are `#[inline(always)]`. Their values are a few bytes each, and
//! passing them through memory would take longer than the rules do.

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
    state::{GameState, Outcome, Turn},
    time::TimeContext,
    version::Version,
};

/// The answer to a command that the rules allow.
pub(crate) enum Decision {
    /// The event to log and to apply.
    New(Event),
    /// The command was already carried out, by this version. There is nothing to log.
    Repeat(Version),
}

impl Game {
    /// Judges a command. The game changes only when the caller [applies](Self::apply) the event.
    #[inline(always)]
    pub(crate) fn decide(
        &self,
        VersionedCommand { command, expected_version }: VersionedCommand,
        time_context: TimeContext,
    ) -> Result<Decision, Refusal> {
        let time_context = time_context.not_before(self.update_time());
        match command {
            Command::Move { row, col, player, by_server } => {
                let cell = self.check_cell(row, col)?;
                let player = self.check_player(player)?;
                let action = Action::Moved(player, cell);
                self.decide_action(action, expected_version, time_context, |turn| {
                    self.check_move(turn, player, cell, by_server)?;
                    Ok(self.after_move(turn, cell, time_context))
                })
            }
            Command::Resign { player } => {
                let player = self.check_player(player)?;
                let action = Action::Resigned(player);
                self.decide_action(action, expected_version, time_context, |turn| {
                    self.after_resignation(turn, player, time_context)
                })
            }
            Command::OfferDraw { player } => {
                let player = self.check_player(player)?;
                let action = Action::DrawOffered(player);
                self.decide_action(action, expected_version, time_context, |turn| {
                    self.after_draw_offer(turn, player, time_context)
                })
            }
            Command::Abort => {
                self.decide_action(Action::Aborted, expected_version, time_context, |_| {
                    Ok(self.end_game(Outcome::AbortedByRequest, time_context))
                })
            }
            Command::Declare { winner } => {
                let winner = if winner == 0 { None } else { Some(self.check_player(winner)?) };
                self.decide_action(Action::Declared(winner), expected_version, time_context, |_| {
                    self.after_declaration(winner, time_context)
                })
            }
            Command::Ruling(ruling) => self.decide_ruling(ruling, expected_version, time_context),
        }
    }

    /// Checks that a caller's number is that of a player in this game.
    #[inline]
    pub(crate) fn check_player(&self, player: i32) -> Result<PlayerId, Refusal> {
        let players = self.rules().player_count();
        match PlayerId::new(player) {
            Some(id) if id.index() < players => Ok(id),
            _ => Err(Refusal::UnknownPlayer { player, players }),
        }
    }

    /// The player on turn, or the refusal that says how the game ended.
    #[inline]
    pub(crate) fn player_on_turn(&self) -> Result<PlayerId, Refusal> {
        Ok(self.current_turn()?.player)
    }

    /// The current turn, or the refusal that says how the game ended.
    #[inline(always)]
    fn current_turn(&self) -> Result<&Turn, Refusal> {
        self.state().turn().ok_or_else(|| self.game_over())
    }

    /// The steps that every command but a ruling shares. A retry is recognised first, so that it
    /// succeeds even after the game has ended. Only a new action in a game in progress is judged,
    /// by `next_state`.
    #[inline(always)]
    fn decide_action(
        &self,
        action: Action,
        expected_version: Option<Version>,
        time_context: TimeContext,
        next_state: impl FnOnce(&Turn) -> Result<GameState, Refusal>,
    ) -> Result<Decision, Refusal> {
        if let Some(version) = self.find_repeat(action, expected_version)? {
            return Ok(Decision::Repeat(version));
        }
        let state = next_state(self.current_turn()?)?;
        Ok(Decision::New(Event { time: time_context.now, action, state, ruling_details: None }))
    }

    #[inline(always)]
    fn check_not_eliminated(&self, player: PlayerId) -> Result<(), Refusal> {
        if self.is_eliminated(player) {
            return Err(self.player_eliminated(player));
        }
        Ok(())
    }

    /// Refuses a caller who acts for a seat that the server plays.
    #[inline(always)]
    fn check_not_bot(&self, player: PlayerId) -> Result<(), Refusal> {
        if self.rules().bot(player).is_some() {
            return Err(Refusal::SeatIsBot { player: player.number() });
        }
        Ok(())
    }
}
