//! One game's state, and how events change it.

use super::{
    board::Board,
    cell::Cell,
    event::{Action, Event},
    history::History,
    memory::spilled_bytes,
    player::{BotLevel, PlayerId},
    rules::Rules,
    ruling::Ruling,
    state::{EndReason, GameState},
    summary::GameSummary,
    time::Time,
    version::Version,
};

/// A game of n x n tic-tac-toe. Rows and columns count from 0, players from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Game {
    rules: Rules,
    pub(super) board: Board,
    pub(super) history: History,
    mark_count: u16,
    /// One bit for each player who is out.
    eliminated: u16,
    state: GameState,
    create_time: Time,
    update_time: Time,
}

/// An event that cannot have happened in this game.
#[derive(Debug, thiserror::Error)]
#[error("the event does not fit its game")]
pub(crate) struct IllegalEvent;

impl Game {
    /// The first and last cell of the line that won.
    pub(crate) fn line_ends(&self) -> Option<[Cell; 2]> {
        self.state.end_reason.filter(|&reason| reason == EndReason::Line)?;
        let (player, cell) = self.marks().next_back()?;
        self.board.line_through(cell, player)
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

    /// The game at an earlier version. A history keeps no times, so it takes that version's own.
    /// It has no notes, which only a retry needs.
    pub(crate) fn rewound(&self, version: Version, time: Time, state: GameState) -> Self {
        let mut game = Self::empty(self.rules.clone(), self.create_time, state);
        for action in (2..=version.0).filter_map(|past| self.history.action_at(Version(past))) {
            game.apply_action(action, "");
        }
        Self { update_time: time, ..game }
    }

    /// A game at its first version.
    pub(crate) fn empty(rules: Rules, time: Time, state: GameState) -> Self {
        Self {
            board: Board::new(&rules),
            history: History::default(),
            mark_count: 0,
            eliminated: 0,
            state: state,
            create_time: time,
            update_time: time,
            rules,
        }
    }

    /// For a copy that is shown, whose deadline an outage has moved.
    pub(crate) fn with_deadline(mut self, deadline: Option<Time>) -> Self {
        self.state.deadline = deadline;
        self
    }

    /// Whether moves of the opening are still to come, which is only within the creation.
    pub(crate) fn is_in_opening(&self) -> bool {
        self.mark_count() < self.rules.opening_length()
    }

    /// Takes an event that this game just decided.
    #[inline]
    pub(crate) fn apply(&mut self, event: Event) {
        self.set_state(event.state);
        self.update_time = event.time;
        self.apply_action(
            event.action,
            event.ruling_details.as_ref().map_or("", |ruling_details| &ruling_details.note),
        );
    }

    #[inline(always)]
    pub(super) fn set_state(&mut self, state: GameState) {
        // Dropped last, or the new one would wait on the stack for it, which stalls the processor.
        let _earlier = std::mem::replace(&mut self.state, state);
    }

    #[inline]
    fn apply_action(&mut self, action: Action, note: &str) {
        match action {
            Action::Moved(player, cell) => self.apply_move(player, cell),
            _ => self.apply_non_move(action, note),
        }
    }

    #[inline]
    pub(super) fn apply_move(&mut self, player: PlayerId, cell: Cell) {
        self.board.place(cell, player);
        self.mark_count += 1;
        self.history.push_move(player, cell);
    }

    #[cold]
    fn apply_non_move(&mut self, action: Action, note: &str) {
        if let Some(player) = action.eliminated_player() {
            self.eliminated |= player.bit();
        }
        if let Action::Ruled(Ruling::TakeBack { moves }) = action {
            self.take_back(moves as usize);
        }
        self.history.push_non_move(action, note);
    }

    fn take_back(&mut self, moves: usize) {
        self.history.take_back(moves, |player, cell| {
            self.board.clear(cell, player);
            self.mark_count -= 1;
        });
    }

    /// For a game that has had nothing but moves, and has no clock.
    #[inline]
    pub(super) fn undo_last_move(&mut self) -> Option<(PlayerId, Cell)> {
        let (player, cell) = self.history.pop_move()?;
        self.board.clear(cell, player);
        self.mark_count -= 1;
        self.state = GameState::turn(player, None, None);
        Some((player, cell))
    }

    /// Takes an event from outside, after checking that it fits. Its verdict is not judged again.
    pub(crate) fn replay(&mut self, event: Event) -> Result<(), IllegalEvent> {
        let seated = |player: PlayerId| player.index() < self.rules.seats();
        let action_fits = match event.action {
            Action::Moved(player, Cell { row, col }) => {
                let cell = self.rules.cell(row.into(), col.into());
                seated(player) && cell.is_some_and(|cell| !self.board.is_taken(cell))
            }
            Action::Resigned(player) | Action::TimedOut(player) | Action::DrawOffered(player) => {
                seated(player)
            }
            Action::Ruled(Ruling::TakeBack { moves }) => moves as usize <= self.max_take_back(),
            Action::Aborted | Action::Declared(_) | Action::Ruled(_) => true,
        };
        let GameState { winner, next_player, .. } = event.state;
        let is_timely = match event.action.is_overrule() {
            true => self.state.is_over() && event.state.is_over(),
            false => !self.state.is_over(),
        };
        if !is_timely || !action_fits || !winner.into_iter().chain(next_player).all(seated) {
            return Err(IllegalEvent);
        }
        self.apply(Event { state: event.state.with_clocks(&self.rules), ..event });
        Ok(())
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

    pub(crate) fn update_time(&self) -> Time {
        self.update_time
    }

    pub(crate) fn is_eliminated(&self, player: PlayerId) -> bool {
        self.eliminated & player.bit() != 0
    }

    /// One bit for each player who is out, the lowest for player 1.
    pub(crate) fn eliminated(&self) -> u16 {
        self.eliminated
    }

    /// The level of the player on turn, if that is a bot and may move.
    pub(crate) fn bot_on_turn(&self) -> Option<BotLevel> {
        self.rules.bot(self.state.next_player?).filter(|_| !self.state.is_paused)
    }

    pub(crate) fn mark_count(&self) -> usize {
        self.mark_count.into()
    }

    /// Oldest first.
    pub(crate) fn marks(&self) -> impl DoubleEndedIterator<Item = (PlayerId, Cell)> {
        self.history.marks()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let clocks =
            self.state.clocks.as_deref().map_or(0, |it| size_of_val(it) + spilled_bytes(&it.left));
        clocks + self.rules.heap_bytes() + self.board.heap_bytes() + self.history.heap_bytes()
    }

    pub(super) fn owner(&self, cell: Cell) -> Option<PlayerId> {
        match &self.board {
            Board::Grid(owners) => owners.owner(cell),
            Board::Counters(counters) if !counters.is_taken(cell) => None,
            // A bit for each cell keeps a large board small, and only the moves know the rest.
            Board::Counters(_) => Some(self.marks().rfind(|&(_, marked)| marked == cell)?.0),
        }
    }

    /// Row by row, the player on each cell.
    pub(crate) fn owners(&self) -> Vec<Option<PlayerId>> {
        let mut owners = vec![None; self.rules.cell_count()];
        for (player, cell) in self.marks() {
            owners[cell.index(self.rules.size())] = Some(player);
        }
        owners
    }
}
