//! Judges commands. Only `play` changes a game.

use super::{
    board::Cell,
    event::{Action, EndReason, Event, Standing, Status, Version},
    game::Game,
    player::PlayerId,
    refusal::Refusal,
    time::Time,
};

/// What a caller wants, with its numbers still unchecked.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Command {
    Move(Move),
    Resign { player: i32 },
    Abort,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub row: i32,
    pub col: i32,
    pub player: i32,
    pub expected_version: Option<Version>,
    pub by_bot: bool,
}

pub(crate) enum Decision {
    New(Event),
    /// The command was accepted before, and made this version.
    Repeat(Version),
}

impl Game {
    /// Places a mark, and returns the winner's number, or 0 while nobody has won.
    pub fn play(&mut self, row: i32, col: i32, player: i32) -> Result<i32, Refusal> {
        let mark = Move { row, col, player, expected_version: None, by_bot: false };
        if let Decision::New(event) = self.decide(Command::Move(mark), self.update_time())? {
            self.apply(&event);
        }
        Ok(self.winner())
    }

    /// Whether the referee, asked at that time, would have logged just this event.
    pub(crate) fn review(&self, event: &Event) -> Result<(), String> {
        let command = match (event.action, self.timeout(event.time)) {
            (_, Some(timeout)) if timeout == *event => return Ok(()),
            (_, Some(_)) => {
                return Err("the deadline had passed, and this is not its timeout".into());
            }
            (Action::TimedOut(_), None) => return Err("no deadline had passed".into()),
            (Action::Resigned(player), None) => Command::Resign { player: player.number() },
            (Action::Aborted, None) => Command::Abort,
            (Action::Moved(player, cell), None) => Command::Move(Move {
                row: cell.row.into(),
                col: cell.col.into(),
                player: player.number(),
                expected_version: None,
                by_bot: true,
            }),
        };
        match self.decide(command, event.time).map_err(|refusal| refusal.to_string())? {
            Decision::New(decided) if decided == *event => Ok(()),
            Decision::New(decided) if decided.time != event.time => {
                Err("it is earlier than the event before".into())
            }
            Decision::New(_) => Err("its outcome is not what the rules give".into()),
            Decision::Repeat(version) => Err(format!("it repeats version {version}")),
        }
    }

    pub(crate) fn decide(&self, command: Command, now: Time) -> Result<Decision, Refusal> {
        // A clock that steps back must not reorder a game's events.
        let now = now.max(self.update_time());
        match command {
            Command::Move(mark) => self.decide_move(mark, now),
            Command::Resign { player } => self.decide_resignation(player, now),
            Command::Abort => self.decide_abort(now),
        }
    }

    /// The event that takes the player on turn out, once the deadline has come.
    pub(crate) fn timeout(&self, now: Time) -> Option<Event> {
        let &Standing { next_player: Some(player), deadline: Some(deadline), .. } = self.standing()
        else {
            return None;
        };
        if now < deadline {
            return None;
        }
        let time = now.max(self.update_time());
        let standing = if self.board.marks() == 0 {
            Standing::ended(Status::Aborted, None, EndReason::Timeout)
        } else {
            self.without(player, EndReason::Timeout, time)
        };
        Some(Event { time, action: Action::TimedOut(player), standing })
    }

    pub(crate) fn seat(&self, player: i32) -> Result<PlayerId, Refusal> {
        let players = self.rules().players().len();
        let seat = PlayerId::new(player).filter(|seat| seat.index() < players);
        seat.ok_or(Refusal::UnknownPlayer { player, players })
    }

    /// The player on turn, or the refusal that says how the game ended.
    pub(crate) fn on_turn(&self) -> Result<PlayerId, Refusal> {
        let standing = self.standing();
        standing.next_player.ok_or_else(|| Refusal::GameOver {
            ending: match (standing.winner, standing.status) {
                (Some(winner), _) => {
                    format!("player {} ({}) won", winner.number(), self.symbol(winner))
                }
                (None, Status::Draw) => "it was a draw".to_owned(),
                (None, _) => "it was aborted".to_owned(),
            },
        })
    }

    /// The first player after this one who is still in the game.
    pub(crate) fn player_after(&self, player: PlayerId) -> PlayerId {
        let count = self.rules().players().len();
        let mut next = player.following(count);
        while next != player && self.is_eliminated(next) {
            next = next.following(count);
        }
        next
    }

    fn decide_move(&self, mark: Move, now: Time) -> Result<Decision, Refusal> {
        let Move { row, col, .. } = mark;
        let size = self.rules().size().into();
        let cell = self.board.cell(row, col).ok_or(Refusal::OutOfBounds { row, col, size })?;
        let player = self.seat(mark.player)?;
        let action = Action::Moved(player, cell);
        if let Some(expected) = mark.expected_version.filter(|&expected| expected != self.version())
        {
            return match self.step_to(expected.next()) {
                Some(step) if step.action == action => Ok(Decision::Repeat(expected.next())),
                _ => {
                    Err(Refusal::VersionMismatch { expected: expected.0, actual: self.version().0 })
                }
            };
        }
        let on_turn = self.on_turn()?;
        self.check_may_act(player, mark.by_bot)?;
        if player != on_turn {
            let (next_player, symbol) = (on_turn.number(), self.symbol(on_turn));
            return Err(Refusal::NotYourTurn { player: mark.player, next_player, symbol });
        }
        if let Some(owner) = self.owner(cell) {
            let symbol = self.symbol(owner);
            return Err(Refusal::CellOccupied { row, col, owner: owner.number(), symbol });
        }
        let standing = if self.board.would_win(cell, player) {
            Standing::ended(Status::Won, Some(player), EndReason::Line)
        } else if self.board.marks() + 1 == self.board.cell_count() {
            Standing::ended(Status::Draw, None, EndReason::BoardFull)
        } else {
            self.turn_after(player, now)
        };
        Ok(Decision::New(Event { time: now, action, standing }))
    }

    fn decide_resignation(&self, player: i32, now: Time) -> Result<Decision, Refusal> {
        let player = self.seat(player)?;
        let action = Action::Resigned(player);
        if let Some(version) = self.version_made_by(action) {
            return Ok(Decision::Repeat(version));
        }
        self.on_turn()?;
        self.check_may_act(player, false)?;
        let standing = self.without(player, EndReason::Resignation, now);
        Ok(Decision::New(Event { time: now, action, standing }))
    }

    fn decide_abort(&self, now: Time) -> Result<Decision, Refusal> {
        if let Some(version) = self.version_made_by(Action::Aborted) {
            return Ok(Decision::Repeat(version));
        }
        self.on_turn()?;
        let standing = Standing::ended(Status::Aborted, None, EndReason::Aborted);
        Ok(Decision::New(Event { time: now, action: Action::Aborted, standing }))
    }

    fn check_may_act(&self, player: PlayerId, by_bot: bool) -> Result<(), Refusal> {
        if self.is_eliminated(player) {
            return Err(Refusal::PlayerEliminated { player: player.number() });
        }
        if !by_bot && self.rules().bot(player).is_some() {
            return Err(Refusal::SeatIsBot { player: player.number() });
        }
        Ok(())
    }

    /// Where the game stands once `player` is out.
    fn without(&self, player: PlayerId, reason: EndReason, now: Time) -> Standing {
        let next = self.player_after(player);
        if self.player_after(next) == player {
            Standing::ended(Status::Won, Some(next), reason)
        } else if self.standing().next_player == Some(player) {
            self.turn_after(player, now)
        } else {
            self.standing().clone()
        }
    }

    fn turn_after(&self, player: PlayerId, now: Time) -> Standing {
        let deadline = self.rules().move_timeout().map(|timeout| now.plus(timeout));
        Standing::turn(self.player_after(player), deadline)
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
