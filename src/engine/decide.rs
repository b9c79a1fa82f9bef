//! Judges commands. Only `play` changes a game.

use super::{
    board::Cell,
    event::{Action, EndReason, Event, Standing, Status, Version},
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    rules::{InvalidField, Rules},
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
    Abort,
    /// A winner of 0 is a draw.
    Declare {
        winner: i32,
    },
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
        let wish = Wish::Move { row, col, player, by_server: false };
        if let Decision::New(event) = self.decide(wish.into(), Moment::at(self.update_time()))? {
            self.apply(&event);
        }
        Ok(self.winner())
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
                Ok(Decision::New(event)) if !event.standing.is_over() => game.apply(&event),
                Ok(_) => return Err(invalid("must not end the game".into())),
                Err(refusal) => return Err(invalid(format!("cannot be played: {refusal}"))),
            }
            Ok(wish)
        };
        cells.iter().enumerate().map(check).collect()
    }

    pub(crate) fn decide(&self, command: Command, moment: Moment) -> Result<Decision, Refusal> {
        // A clock that steps back must not reorder a game's events.
        let moment = Moment { now: moment.now.max(self.update_time()), ..moment };
        let action = self.action_for(command.wish)?;
        if let Some(version) = self.repeated(action, command.expected_version)? {
            return Ok(Decision::Repeat(version));
        }
        let on_turn = self.on_turn()?;
        let standing = match action {
            Action::Moved(player, cell) => {
                self.check_may_act(
                    player,
                    matches!(command.wish, Wish::Move { by_server: true, .. }),
                )?;
                self.after_move(player, cell, on_turn, moment)?
            }
            Action::Resigned(player) | Action::TimedOut(player) => {
                self.check_may_act(player, false)?;
                self.without(player, EndReason::Resignation, moment)
            }
            Action::Aborted => self.ended(Status::Aborted, None, EndReason::Aborted, moment),
            Action::Declared(None) => self.ended(Status::Draw, None, EndReason::Declared, moment),
            Action::Declared(Some(winner)) => {
                self.check_may_act(winner, true)?;
                self.ended(Status::Won, Some(winner), EndReason::Declared, moment)
            }
        };
        Ok(Decision::New(Event { time: moment.now, action, standing }))
    }

    /// The event that takes the player on turn out, once the deadline has come.
    pub(crate) fn timeout(&self, moment: Moment) -> Option<Event> {
        self.deadline(moment.outages).filter(|&deadline| deadline <= moment.now)?;
        let player = self.standing().next_player?;
        let moment = Moment { now: moment.now.max(self.update_time()), ..moment };
        let never_came =
            self.standing().clocks.as_ref().is_some_and(|clocks| clocks.awaits(player));
        let standing = if never_came || self.board.marks() <= self.rules().opening_length() {
            self.ended(Status::Aborted, None, EndReason::Timeout, moment)
        } else {
            self.without(player, EndReason::Timeout, moment)
        };
        Some(Event { time: moment.now, action: Action::TimedOut(player), standing })
    }

    /// Whether the referee, asked at that moment, would have logged just this event.
    pub(crate) fn review(&self, event: &Event, moment: Moment) -> Result<(), String> {
        if self.is_in_opening()
            && (!matches!(event.action, Action::Moved(..))
                || event.time != self.update_time()
                || event.standing.is_over())
        {
            return Err("it is not the rest of the opening".into());
        }
        let wish = match (event.action, self.timeout(moment)) {
            (_, Some(timeout)) if timeout == *event => return Ok(()),
            (_, Some(_)) => {
                return Err("the deadline had passed, and this is not its timeout".into());
            }
            (Action::TimedOut(_), None) => return Err("no deadline had passed".into()),
            (Action::Resigned(player), None) => Wish::Resign { player: player.number() },
            (Action::Aborted, None) => Wish::Abort,
            (Action::Declared(winner), None) => {
                Wish::Declare { winner: winner.map_or(0, PlayerId::number) }
            }
            (Action::Moved(player, Cell { row, col }), None) => Wish::Move {
                row: row.into(),
                col: col.into(),
                player: player.number(),
                by_server: true,
            },
        };
        match self.decide(wish.into(), moment).map_err(|refusal| refusal.to_string())? {
            Decision::New(decided) if decided == *event => Ok(()),
            Decision::New(decided) if decided.time != event.time => {
                Err("it is earlier than the event before".into())
            }
            Decision::New(_) => Err("its outcome is not what the rules give".into()),
            Decision::Repeat(version) => Err(format!("it repeats version {version}")),
        }
    }

    pub(crate) fn seat(&self, player: i32) -> Result<PlayerId, Refusal> {
        let players = self.rules().players().len();
        let seat = PlayerId::new(player).filter(|seat| seat.index() < players);
        seat.ok_or(Refusal::UnknownPlayer { player, players })
    }

    /// The player on turn, or the refusal that says how the game ended.
    pub(crate) fn on_turn(&self) -> Result<PlayerId, Refusal> {
        let standing = self.standing();
        standing.next_player.ok_or_else(|| {
            let ending = match (standing.winner, standing.status) {
                (Some(winner), _) => {
                    format!("player {} ({}) won", winner.number(), self.symbol(winner))
                }
                (None, Status::Draw) => "it was a draw".to_owned(),
                (None, _) => "it was aborted".to_owned(),
            };
            Refusal::GameOver { ending: ending + &self.timeout_note(self.version()) }
        })
    }

    fn action_for(&self, wish: Wish) -> Result<Action, Refusal> {
        Ok(match wish {
            Wish::Move { row, col, player, .. } => {
                let size = self.rules().size().into();
                let cell =
                    self.board.cell(row, col).ok_or(Refusal::OutOfBounds { row, col, size })?;
                Action::Moved(self.seat(player)?, cell)
            }
            Wish::Resign { player } => Action::Resigned(self.seat(player)?),
            Wish::Abort => Action::Aborted,
            Wish::Declare { winner: 0 } => Action::Declared(None),
            Wish::Declare { winner } => Action::Declared(Some(self.seat(winner)?)),
        })
    }

    /// The version that this very action made, if the command is a retry.
    fn repeated(
        &self,
        action: Action,
        expected: Option<Version>,
    ) -> Result<Option<Version>, Refusal> {
        if let Some(expected) = expected.filter(|&expected| expected != self.version()) {
            if self.step_to(expected.next()).is_some_and(|step| step.action == action) {
                return Ok(Some(expected.next()));
            }
            let note = self.timeout_note(expected.next());
            return Err(Refusal::VersionMismatch {
                expected: expected.0,
                actual: self.version().0,
                note,
            });
        }
        // Without its version, a second move to a cell is a mistake and not a retry.
        Ok((!matches!(action, Action::Moved(..))).then(|| self.version_made_by(action)).flatten())
    }

    fn after_move(
        &self,
        player: PlayerId,
        cell: Cell,
        on_turn: PlayerId,
        moment: Moment,
    ) -> Result<Standing, Refusal> {
        if player != on_turn {
            let (next_player, symbol) = (on_turn.number(), self.symbol(on_turn));
            return Err(Refusal::NotYourTurn { player: player.number(), next_player, symbol });
        }
        if let Some(owner) = self.owner(cell) {
            let (row, col, symbol) = (cell.row.into(), cell.col.into(), self.symbol(owner));
            return Err(Refusal::CellOccupied { row, col, owner: owner.number(), symbol });
        }
        Ok(if self.board.would_win(cell, player) {
            self.ended(Status::Won, Some(player), EndReason::Line, moment)
        } else if self.board.marks() + 1 == self.board.cell_count() {
            self.ended(Status::Draw, None, EndReason::BoardFull, moment)
        } else {
            self.turn_after(player, true, moment)
        })
    }

    fn check_may_act(&self, player: PlayerId, by_server: bool) -> Result<(), Refusal> {
        if self.is_eliminated(player) {
            let has_resigned = self.version_made_by(Action::Resigned(player)).is_some();
            let cause = if has_resigned { "resigned" } else { "ran out of time" };
            return Err(Refusal::PlayerEliminated { player: player.number(), cause });
        }
        if !by_server && self.rules().bot(player).is_some() {
            return Err(Refusal::SeatIsBot { player: player.number() });
        }
        Ok(())
    }

    /// The rest of a sentence if a timeout made this version, so that a late caller learns of it.
    fn timeout_note(&self, version: Version) -> String {
        match self.step_to(version).map(|step| step.action) {
            Some(Action::TimedOut(player)) => {
                format!(", as player {} ran out of time", player.number())
            }
            _ => String::new(),
        }
    }

    /// O(1) for a free cell. Only a refusal searches the moves.
    fn owner(&self, cell: Cell) -> Option<PlayerId> {
        if !self.board.is_taken(cell) {
            return None;
        }
        self.marks().find_map(|(player, marked)| (marked == cell).then_some(player))
    }

    fn version_made_by(&self, action: Action) -> Option<Version> {
        (2..)
            .zip(&self.steps)
            .find_map(|(version, step)| (step.action == action).then_some(Version(version)))
    }

    fn symbol(&self, player: PlayerId) -> String {
        self.rules().player(player).map(|seat| seat.symbol.to_string()).unwrap_or_default()
    }
}
