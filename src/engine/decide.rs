//! Judges commands. Only `play` changes a game.
//!
//! A move's path is inlined by force, here and in `turns.rs`. Its values are a few bytes each, and
//! to pass them through memory would take longer than the rules do.

use super::{
    board::Cell,
    event::{Action, EndReason, Event, Standing, Status, Version},
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    rules::{InvalidField, Rules},
    ruling::Ruling,
    turns::Moment,
};

/// What a caller wants, with its numbers still unchecked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Command {
    pub wish: Wish,
    pub expected_version: Option<Version>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Wish {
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

impl From<Wish> for Command {
    fn from(wish: Wish) -> Self {
        Self { wish, expected_version: None }
    }
}

impl Game {
    /// Places a mark, and returns the winner's number, or 0 while nobody has won.
    pub fn play(&mut self, row: i32, col: i32, player: i32) -> Result<i32, Refusal> {
        let cell = self.on_board(row, col)?;
        let player = self.seat(player)?;
        self.check_move(player, cell, false)?;
        self.set_standing(self.after_move(player, cell, Moment::at(self.update_time())));
        self.take_move(player, cell);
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
            game.take_move(player, cell);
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
    ) -> Result<Vec<Wish>, InvalidField> {
        let mut scratch = None;
        let check = |(index, &(row, col))| {
            let invalid = |problem| InvalidField::new(format!("opening[{index}]"), problem);
            let game = scratch.get_or_insert_with(|| Self::new(rules.clone()));
            let wish = Wish::Move { row, col, player: game.next_player(), by_server: true };
            match game.decide(wish.into(), Moment::at(game.update_time())) {
                Ok(Decision::New(event)) if !event.standing.is_over() => game.apply(event),
                Ok(_) => return Err(invalid("must not end the game".into())),
                Err(refusal) => return Err(invalid(format!("cannot be played: {refusal}"))),
            }
            Ok(wish)
        };
        cells.iter().enumerate().map(check).collect()
    }

    #[inline(always)]
    pub(crate) fn decide(&self, command: Command, moment: Moment) -> Result<Decision, Refusal> {
        // A clock that steps back must not reorder a game's events.
        let moment = Moment { now: moment.now.max(self.update_time()), ..moment };
        let expected = command.expected_version;
        match command.wish {
            Wish::Move { row, col, player, by_server } => {
                let cell = self.on_board(row, col)?;
                let player = self.seat(player)?;
                self.accept(Action::Moved(player, cell), expected, moment, || {
                    self.check_move(player, cell, by_server)?;
                    Ok(self.after_move(player, cell, moment))
                })
            }
            Wish::Resign { player } => {
                let player = self.seat(player)?;
                self.accept(Action::Resigned(player), expected, moment, || {
                    self.check_may_act(player, false)?;
                    Ok(self.without(player, EndReason::Resignation, moment))
                })
            }
            Wish::OfferDraw { player } => {
                let player = self.seat(player)?;
                self.accept(Action::DrawOffered(player), expected, moment, || {
                    self.after_offer(player, moment)
                })
            }
            Wish::Abort => self.accept(Action::Aborted, expected, moment, || {
                Ok(self.ended(Status::Aborted, None, EndReason::Aborted, moment))
            }),
            Wish::Declare { winner: 0 } => {
                self.accept(Action::Declared(None), expected, moment, || {
                    Ok(self.ended(Status::Draw, None, EndReason::Declared, moment))
                })
            }
            Wish::Declare { winner } => {
                let winner = self.seat(winner)?;
                self.accept(Action::Declared(Some(winner)), expected, moment, || {
                    self.check_may_act(winner, true)?;
                    Ok(self.ended(Status::Won, Some(winner), EndReason::Declared, moment))
                })
            }
            Wish::Rule(ruling) => self.rule(ruling, expected, moment),
        }
    }

    /// The event that takes the player on turn out, once the deadline has come.
    #[inline]
    pub(crate) fn timeout(&self, moment: Moment) -> Option<Event> {
        self.deadline(moment.outages).filter(|&deadline| deadline <= moment.now)?;
        self.timeout_after(self.history.move_count(), moment)
    }

    /// The timeout of the player on turn, in a game in which this many moves were made.
    pub(super) fn timeout_after(&self, moves: usize, moment: Moment) -> Option<Event> {
        let player = self.standing().next_player?;
        let moment = Moment { now: moment.now.max(self.update_time()), ..moment };
        let standing = if self.is_void_without(player, moves) {
            self.ended(Status::Aborted, None, EndReason::Timeout, moment)
        } else {
            self.without(player, EndReason::Timeout, moment)
        };
        Some(Event { time: moment.now, action: Action::TimedOut(player), standing, annex: None })
    }

    /// Whether a timeout of this player aborts the game, because it has not really begun.
    fn is_void_without(&self, player: PlayerId, moves: usize) -> bool {
        if self.rules().clock().is_some_and(|control| control.forfeit_no_shows) {
            return false;
        }
        let never_came = self.standing().clocks.as_ref().is_some_and(|it| it.awaits(player));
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
        self.standing().next_player.ok_or_else(|| self.game_over())
    }

    #[inline]
    fn on_board(&self, row: i32, col: i32) -> Result<Cell, Refusal> {
        match self.rules().cell(row, col) {
            Some(cell) => Ok(cell),
            None => Err(Refusal::OutOfBounds { row, col, size: self.rules().size().into() }),
        }
    }

    /// A retry is known first, and a game that is over takes nothing new.
    #[inline(always)]
    fn accept(
        &self,
        action: Action,
        expected: Option<Version>,
        moment: Moment,
        outcome: impl FnOnce() -> Result<Standing, Refusal>,
    ) -> Result<Decision, Refusal> {
        if let Some(version) = self.repeated(action, expected)? {
            return Ok(Decision::Repeat(version));
        }
        self.on_turn()?;
        Ok(Decision::New(Event { time: moment.now, action, standing: outcome()?, annex: None }))
    }

    #[inline(always)]
    fn check_move(&self, player: PlayerId, cell: Cell, by_server: bool) -> Result<(), Refusal> {
        let on_turn = self.on_turn()?;
        if self.standing().is_paused {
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
    fn after_move(&self, player: PlayerId, cell: Cell, moment: Moment) -> Standing {
        if self.board.would_win(cell, player) {
            self.ended(Status::Won, Some(player), EndReason::Line, moment)
        } else if self.mark_count() + 1 == self.rules().cell_count() {
            self.ended(Status::Draw, None, EndReason::BoardFull, moment)
        } else {
            let draw_offers = self.standing().draw_offers & player.bit();
            Standing { draw_offers, ..self.new_turn(self.player_after(player), true, moment) }
        }
    }

    fn after_offer(&self, player: PlayerId, moment: Moment) -> Result<Standing, Refusal> {
        self.check_may_act(player, false)?;
        self.check_offer_limit(player)?;
        if self.do_others_offer(player) {
            return Ok(self.ended(Status::Draw, None, EndReason::Agreement, moment));
        }
        let draw_offers = self.standing().draw_offers | player.bit();
        Ok(Standing { draw_offers, ..self.same_turn(moment) })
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
