//! Judges commands. Only `play` changes a game.
//!
//! A move's path is inlined by force, here and in `turns.rs`. Its values are a few bytes each, and
//! to pass them through memory would take longer than the rules do.

mod limits;
mod retry;
mod review;
mod rulings;
mod turns;

use super::{
    board::Cell,
    event::{Action, EndReason, Event, GameState, Status, Version},
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    rules::{InvalidField, Rules},
};

pub(crate) use rulings::Ruling;
pub(crate) use turns::TimeContext;

/// What a caller wants, with its numbers still unchecked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VersionedCommand {
    pub command: Command,
    pub expected_version: Option<Version>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Command {
    /// `by_server` may move for a bot.
    Move {
        row: i32,
        col: i32,
        player: i32,
        by_server: bool,
    },
    Resign {
        player: i32,
    },
    OfferDraw {
        player: i32,
    },
    Abort,
    /// A winner of 0 is a draw.
    Declare {
        winner: i32,
    },
    Rule(Ruling),
}

pub(crate) enum Decision {
    New(Event),
    /// The command was accepted before, and made this version.
    Repeat(Version),
}

impl From<Command> for VersionedCommand {
    fn from(command: Command) -> Self {
        Self { command: command, expected_version: None }
    }
}

impl Game {
    /// Places a mark, and returns the winner's number, or 0 while nobody has won.
    pub fn play(&mut self, row: i32, col: i32, player: i32) -> Result<i32, Refusal> {
        let cell = self.check_cell(row, col)?;
        let player = self.seat(player)?;
        self.check_move(player, cell, false)?;
        self.set_state(self.after_move(player, cell, TimeContext::at(self.update_time())));
        self.apply_move(player, cell);
        Ok(self.winner())
    }

    /// A game in which the first player is on turn among these marks, whatever order they came in.
    /// Each is a row, a column and a player.
    pub(crate) fn with_marks(
        rules: Rules,
        marks: impl Iterator<Item = (i32, i32, i32)>,
    ) -> Result<Self, String> {
        let mut game = Self::new(rules);
        for (row, col, player) in marks {
            let free = game.rules().cell(row, col).filter(|&cell| !game.board.is_taken(cell));
            let cell =
                free.ok_or_else(|| format!("row {row}, column {col} is taken or off the board"))?;
            let player = game.seat(player).map_err(|refusal| refusal.to_string())?;
            game.apply_move(player, cell);
        }
        // Only the finished board tells, since a later mark can make an exact line too long.
        let has_line =
            game.marks().any(|(player, cell)| game.board.line_through(cell, player).is_some());
        if has_line || game.mark_count() == game.rules().cell_count() {
            return Err("the game is over".into());
        }
        Ok(game)
    }

    /// Plays an opening on a scratch board, and returns its moves with their players.
    pub(crate) fn check_opening(
        rules: &Rules,
        cells: &[(i32, i32)],
    ) -> Result<Vec<Command>, InvalidField> {
        let mut scratch = None;
        let check = |(index, &(row, col))| {
            let invalid = |problem| InvalidField::new(format!("opening[{index}]"), problem);
            let game = scratch.get_or_insert_with(|| Self::new(rules.clone()));
            let command = Command::Move { row, col, player: game.next_player(), by_server: true };
            match game.decide(command.into(), TimeContext::at(game.update_time())) {
                Ok(Decision::New(event)) if !event.state.is_over() => game.apply(event),
                Ok(_) => return Err(invalid("must not end the game".into())),
                Err(refusal) => return Err(invalid(format!("cannot be played: {refusal}"))),
            }
            Ok(command)
        };
        cells.iter().enumerate().map(check).collect()
    }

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

    /// The event that takes the player on turn out, once the deadline has come.
    #[inline]
    pub(crate) fn timeout(&self, time_context: TimeContext) -> Option<Event> {
        self.deadline(time_context.outages).filter(|&deadline| deadline <= time_context.now)?;
        self.timeout_after(self.history.move_count(), time_context)
    }

    /// The timeout of the player on turn, in a game in which this many moves were made.
    pub(super) fn timeout_after(&self, moves: usize, time_context: TimeContext) -> Option<Event> {
        let player = self.state().next_player?;
        let time_context =
            TimeContext { now: time_context.now.max(self.update_time()), ..time_context };
        let state = if self.timeout_aborts_game(player, moves) {
            self.ended(Status::Aborted, None, EndReason::Timeout, time_context)
        } else {
            self.after_elimination(player, EndReason::Timeout, time_context)
        };
        Some(Event {
            time: time_context.now,
            action: Action::TimedOut(player),
            state: state,
            ruling_details: None,
        })
    }

    /// Whether a timeout of this player aborts the game, because it has not really begun.
    fn timeout_aborts_game(&self, player: PlayerId, moves: usize) -> bool {
        if self.rules().clock().is_some_and(|control| control.forfeit_no_shows) {
            return false;
        }
        let never_came = self.state().clocks.as_ref().is_some_and(|it| it.awaits(player));
        never_came || moves <= self.rules().opening_length()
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

    #[inline]
    fn check_cell(&self, row: i32, col: i32) -> Result<Cell, Refusal> {
        match self.rules().cell(row, col) {
            Some(cell) => Ok(cell),
            None => Err(Refusal::OutOfBounds { row, col, size: self.rules().size().into() }),
        }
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
    fn check_move(&self, player: PlayerId, cell: Cell, by_server: bool) -> Result<(), Refusal> {
        let on_turn = self.on_turn()?;
        if self.state().is_paused {
            return Err(Refusal::GamePaused);
        }
        self.check_may_act(player, by_server)?;
        if player != on_turn {
            return Err(self.not_your_turn(player, on_turn));
        }
        if self.board.is_taken(cell) {
            return Err(self.cell_occupied(cell));
        }
        Ok(())
    }

    /// For a move that has been checked.
    #[inline(always)]
    fn after_move(&self, player: PlayerId, cell: Cell, time_context: TimeContext) -> GameState {
        if self.board.would_win(cell, player) {
            self.ended(Status::Won, Some(player), EndReason::Line, time_context)
        } else if self.mark_count() + 1 == self.rules().cell_count() {
            self.ended(Status::Draw, None, EndReason::BoardFull, time_context)
        } else {
            let draw_offers = self.state().draw_offers & player.bit();
            GameState {
                draw_offers,
                ..self.new_turn(self.player_after(player), true, time_context)
            }
        }
    }

    fn after_draw_offer(
        &self,
        player: PlayerId,
        time_context: TimeContext,
    ) -> Result<GameState, Refusal> {
        self.check_may_act(player, false)?;
        self.check_offer_limit(player)?;
        if self.all_others_offer_draw(player) {
            return Ok(self.ended(Status::Draw, None, EndReason::Agreement, time_context));
        }
        let draw_offers = self.state().draw_offers | player.bit();
        Ok(GameState { draw_offers, ..self.same_turn(time_context) })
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
