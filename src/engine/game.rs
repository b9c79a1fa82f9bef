//! One game, and how an event changes it. `decide/` makes the events.

use super::{
    board::Board,
    cell::Cell,
    event::{Action, Event},
    history::History,
    player::{BotLevel, PlayerId},
    rules::Rules,
    ruling::Ruling,
    state::{GameState, Outcome, Phase, Turn},
    summary::GameSummary,
    time::{Clocks, Time},
    version::Version,
};

/// A game of n x n tic-tac-toe. Rows and columns count from 0, players from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Game {
    rules: Rules,
    pub(super) board: Board,
    pub(super) history: History,
    mark_count: u16,
    /// One bit for each player who has resigned or run out of time, the lowest for player 1.
    eliminated: u16,
    state: GameState,
    create_time: Time,
    update_time: Time,
}

/// The error for an event that cannot have happened in this game.
#[derive(Debug, thiserror::Error)]
#[error("the event does not fit its game")]
pub(crate) struct IllegalEvent;

impl Game {
    /// A game at its first version, with an empty board and the state that its creation gave it.
    pub(crate) fn empty(rules: Rules, time: Time, state: GameState) -> Self {
        Self {
            board: Board::new(&rules),
            history: History::default(),
            mark_count: 0,
            eliminated: 0,
            state,
            create_time: time,
            update_time: time,
            rules,
        }
    }

    /// Applies an event that this game has just decided.
    #[inline]
    pub(crate) fn apply(&mut self, event: Event) {
        self.set_state(event.state);
        self.update_time = event.time;
        let note = event.ruling_details.as_ref().map_or("", |details| &details.note);
        self.apply_action(event.action, note);
    }

    /// Applies a stored event, after checking that it is possible in this game. The state that it
    /// carries is trusted, and not judged again.
    pub(crate) fn replay(&mut self, event: Event) -> Result<(), IllegalEvent> {
        let is_seated = |player: PlayerId| player.index() < self.rules.player_count();
        let action_fits = match event.action {
            Action::Moved(player, Cell { row, col }) => {
                let cell = self.rules.cell(row.into(), col.into());
                is_seated(player) && cell.is_some_and(|cell| !self.board.is_taken(cell))
            }
            Action::Resigned(player) | Action::TimedOut(player) | Action::DrawOffered(player) => {
                is_seated(player)
            }
            Action::Ruled(Ruling::TakeBack { moves }) => moves as usize <= self.max_take_back(),
            // Applying these touches neither the board nor a seat.
            Action::Aborted | Action::Declared(_) | Action::Ruled(_) => true,
        };
        let phase_fits = if event.action.is_overrule() {
            self.state.is_over() && event.state.is_over()
        } else {
            !self.state.is_over()
        };
        let state_fits = match event.state.phase {
            Phase::InProgress(turn) => is_seated(turn.player),
            Phase::Over(outcome) => outcome.winner().is_none_or(is_seated),
        };
        if !(action_fits && phase_fits && state_fits) {
            return Err(IllegalEvent);
        }
        self.apply(Event { state: event.state.with_missing_clocks(&self.rules), ..event });
        Ok(())
    }

    /// The game as it was at an earlier version. The history keeps no times or states, so the
    /// caller gives those of that version. The copy has no notes, which only a retry needs.
    pub(crate) fn at_version(&self, version: Version, time: Time, state: GameState) -> Self {
        let mut game = Self::empty(self.rules.clone(), self.create_time, state);
        for action in (2..=version.0).filter_map(|past| self.history.action_at(Version(past))) {
            game.apply_action(action, "");
        }
        Self { update_time: time, ..game }
    }

    /// Replaces the deadline in a copy that callers are shown, since an outage may have moved it.
    pub(crate) fn with_deadline(mut self, deadline: Option<Time>) -> Self {
        self.state.set_deadline(deadline);
        self
    }

    pub(crate) fn summary(&self) -> GameSummary {
        GameSummary {
            rules: self.rules.clone(),
            version: self.version(),
            state: self.state.clone(),
            eliminated: self.eliminated,
            line_ends: self.line_ends(),
            create_time: self.create_time,
            update_time: self.update_time,
        }
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn state(&self) -> &GameState {
        &self.state
    }

    #[inline]
    pub(crate) fn version(&self) -> Version {
        self.history.version()
    }

    /// The time of the last event.
    pub(crate) fn update_time(&self) -> Time {
        self.update_time
    }

    /// Whether moves of the opening are still to come. That is so only while the game is created.
    pub(crate) fn is_in_opening(&self) -> bool {
        self.mark_count() < self.rules.opening_length()
    }

    pub(crate) fn is_eliminated(&self, player: PlayerId) -> bool {
        self.eliminated & player.bit() != 0
    }

    /// One bit for each player who has resigned or run out of time, the lowest for player 1.
    pub(crate) fn eliminated(&self) -> u16 {
        self.eliminated
    }

    /// The level of the player on turn, if that is a bot and the game is not paused.
    pub(crate) fn bot_on_turn(&self) -> Option<BotLevel> {
        let turn = self.state.turn()?;
        if turn.is_paused { None } else { self.rules.bot(turn.player) }
    }

    /// The version at which a seat's tokens were last revoked.
    pub(crate) fn last_revocation(&self, player: i32) -> Option<Version> {
        let revocation = Action::Ruled(Ruling::RevokeTokens { player });
        let last = self.history.non_moves().iter().rfind(|event| event.action == revocation)?;
        Some(last.version)
    }

    pub(crate) fn mark_count(&self) -> usize {
        self.mark_count.into()
    }

    /// The marks on the board, oldest first.
    pub(crate) fn marks(&self) -> impl DoubleEndedIterator<Item = (PlayerId, Cell)> {
        self.history.marks()
    }

    /// The player on each cell, row by row.
    pub(crate) fn owners(&self) -> Vec<Option<PlayerId>> {
        let mut owners = vec![None; self.rules.cell_count()];
        for (player, cell) in self.marks() {
            owners[cell.index(self.rules.size())] = Some(player);
        }
        owners
    }

    /// The first and last cell of the line that won, if one did.
    pub(crate) fn line_ends(&self) -> Option<[Cell; 2]> {
        let Outcome::WonByLine(_) = self.state.outcome()? else { return None };
        let (player, cell) = self.marks().next_back()?;
        self.board.line_through(cell, player)
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let clocks = self.state.clocks().map_or(0, Clocks::total_bytes);
        clocks + self.rules.heap_bytes() + self.board.heap_bytes() + self.history.heap_bytes()
    }

    /// The player on a cell, if it is taken.
    pub(super) fn owner(&self, cell: Cell) -> Option<PlayerId> {
        match &self.board {
            Board::Grid(grid) => grid.owner(cell),
            Board::Counters(counters) if !counters.is_taken(cell) => None,
            // To stay small, this board has only a bit for each cell. The history knows the player.
            Board::Counters(_) => {
                let (player, _) = self.marks().rfind(|&(_, marked)| marked == cell)?;
                Some(player)
            }
        }
    }

    /// How many moves can be taken back. The opening stays, and so does every move that was made
    /// before a player was eliminated.
    pub(super) fn max_take_back(&self) -> usize {
        let after_opening = self.mark_count().saturating_sub(self.rules.opening_length());
        after_opening.min(self.history.marks_since_last_elimination())
    }

    #[inline(always)]
    pub(super) fn set_state(&mut self, state: GameState) {
        // An assignment would drop the old state first. The new one would wait on the stack
        // meanwhile, and copying it from there stalls the processor.
        let _old_state = std::mem::replace(&mut self.state, state);
    }

    #[inline]
    pub(super) fn apply_move(&mut self, player: PlayerId, cell: Cell) {
        self.board.place(cell, player);
        self.mark_count += 1;
        self.history.push_move(player, cell);
    }

    /// Removes the last move without a trace. The game must have no clock, and no other events.
    #[inline]
    pub(super) fn undo_last_move(&mut self) -> Option<(PlayerId, Cell)> {
        let (player, cell) = self.history.pop_move()?;
        self.board.clear(cell, player);
        self.mark_count -= 1;
        self.state = GameState::in_progress(Turn::new(player), None);
        Some((player, cell))
    }

    #[inline]
    fn apply_action(&mut self, action: Action, note: &str) {
        match action {
            Action::Moved(player, cell) => self.apply_move(player, cell),
            _ => self.apply_non_move(action, note),
        }
    }

    #[cold]
    fn apply_non_move(&mut self, action: Action, note: &str) {
        if let Some(player) = action.eliminated_player() {
            self.eliminated |= player.bit();
        }
        if let Action::Ruled(Ruling::TakeBack { moves }) = action {
            self.history.take_back(moves as usize, |player, cell| {
                self.board.clear(cell, player);
                self.mark_count -= 1;
            });
        }
        self.history.push_non_move(action, note);
    }
}
