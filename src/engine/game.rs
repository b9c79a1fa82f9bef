//! One game's state, and `apply`, the only thing that changes it.

use smallvec::SmallVec;
use unicode_width::UnicodeWidthStr;

use super::{
    board::{Board, Cell, spilled_bytes},
    event::{Action, EndReason, Event, Standing, Status, Version},
    player::{BotLevel, PlayerId},
    rules::Rules,
    summary::{Summary, line_between},
    symbol,
    time::Time,
};

/// A game of n x n tic-tac-toe. Rows and columns count from 0, players from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Game {
    rules: Rules,
    pub(super) board: Board,
    /// Everything after the creation, so the first step made version 2.
    pub(super) steps: SmallVec<[Step; 8]>,
    mark_count: u16,
    /// One bit for each player who is out.
    eliminated: u16,
    standing: Standing,
    create_time: Time,
    update_time: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub action: Action,
    /// Kept so that a retried move gets its first reply again.
    next_player: Option<PlayerId>,
}

/// An event that cannot have happened in this game.
#[derive(Debug, thiserror::Error)]
#[error("the event does not fit its game")]
pub(crate) struct Misfit;

impl Game {
    /// Whether the game goes on, and if not, how it ended.
    pub fn status(&self) -> Status {
        self.standing.status
    }

    /// The winner's number, or 0 while nobody has won.
    pub fn winner(&self) -> i32 {
        self.standing.winner.map_or(0, PlayerId::number)
    }

    /// The number of the player on turn, or 0 once the game is over.
    pub fn next_player(&self) -> i32 {
        self.standing.next_player.map_or(0, PlayerId::number)
    }

    /// Row by row, the number of the player on each cell, or 0.
    pub fn cells(&self) -> Vec<i32> {
        self.owners().into_iter().map(|owner| owner.map_or(0, PlayerId::number)).collect()
    }

    /// The board for reading, one string a row, such as `X . O`. Columns line up in a terminal.
    pub fn board(&self) -> Vec<String> {
        let symbols = self.rules.players().iter().map(|player| player.symbol.as_str());
        let symbols: Vec<&str> = [symbol::EMPTY_CELL].into_iter().chain(symbols).collect();
        // Terminals give one character two columns at most.
        let is_wide = |symbol: &str| symbol.width() > 1;
        let any_wide = symbols.iter().copied().any(is_wide);
        let gap = |symbol: &str| if any_wide && !is_wide(symbol) { "  " } else { " " };
        let padded: Vec<String> = symbols.iter().map(|text| [text, gap(text)].concat()).collect();
        let draw = |row: &[Option<PlayerId>]| {
            let cell =
                |owner: &Option<PlayerId>| padded[owner.map_or(0, |id| id.index() + 1)].as_str();
            row.iter().map(cell).collect::<String>().trim_end().to_owned()
        };
        self.owners().chunks(self.rules.size().into()).map(draw).collect()
    }

    /// The row and column of each cell of the line that won. Empty if no line did.
    pub fn winning_line(&self) -> Vec<(i32, i32)> {
        line_between(self.line_ends())
    }

    /// The first and last cell of the line that won.
    pub(crate) fn line_ends(&self) -> Option<[Cell; 2]> {
        let (Some(EndReason::Line), Action::Moved(player, cell)) =
            (self.standing.end_reason, self.steps.last()?.action)
        else {
            return None;
        };
        self.board.line_through(cell, player)
    }

    pub(crate) fn summary(&self) -> Summary {
        Summary {
            rules: self.rules.clone(),
            version: self.version(),
            standing: self.standing.clone(),
            eliminated: self.eliminated,
            line_ends: self.line_ends(),
            create_time: self.create_time,
            update_time: self.update_time,
        }
    }

    /// The game at an earlier version. Steps keep no times, so it takes that version's own.
    pub(crate) fn rewound(&self, version: Version, time: Time, standing: Standing) -> Self {
        let mut game = Self::empty(self.rules.clone(), self.create_time, standing);
        self.steps.iter().take(version.count().saturating_sub(1)).for_each(|&step| game.take(step));
        Self { update_time: time, ..game }
    }

    /// A game at its first version.
    pub(crate) fn empty(rules: Rules, time: Time, standing: Standing) -> Self {
        Self {
            board: Board::new(&rules),
            steps: SmallVec::new(),
            mark_count: 0,
            eliminated: 0,
            standing,
            create_time: time,
            update_time: time,
            rules,
        }
    }

    /// For a copy that is shown, whose deadline an outage has moved.
    pub(crate) fn with_deadline(mut self, deadline: Option<Time>) -> Self {
        self.standing.deadline = deadline;
        self
    }

    /// Whether moves of the opening are still to come, which is only within the creation.
    pub(crate) fn is_in_opening(&self) -> bool {
        self.mark_count() < self.rules.opening_length()
    }

    /// Takes an event that this game just decided.
    #[inline]
    pub(crate) fn apply(&mut self, event: Event) {
        let step = Step { action: event.action, next_player: event.standing.next_player };
        // Dropped last, or the new one would wait on the stack for it, which stalls the processor.
        let _earlier = std::mem::replace(&mut self.standing, event.standing);
        self.update_time = event.time;
        self.take(step);
    }

    #[inline]
    fn take(&mut self, step: Step) {
        match step.action {
            Action::Moved(player, cell) => {
                self.board.place(cell, player);
                self.mark_count += 1;
            }
            Action::Resigned(player) | Action::TimedOut(player) => {
                self.eliminated |= 1 << player.index();
            }
            Action::Aborted | Action::Declared(_) => {}
        }
        self.steps.push(step);
    }

    /// Takes an event from outside, after checking that it fits. Its verdict is not judged again.
    pub(crate) fn replay(&mut self, event: Event) -> Result<(), Misfit> {
        let seated = |player: PlayerId| player.index() < self.rules.seats();
        let action_fits = match event.action {
            Action::Moved(player, Cell { row, col }) => {
                let cell = self.rules.cell(row.into(), col.into());
                seated(player) && cell.is_some_and(|cell| !self.board.is_taken(cell))
            }
            Action::Resigned(player) | Action::TimedOut(player) => seated(player),
            Action::Aborted | Action::Declared(_) => true,
        };
        let Standing { winner, next_player, .. } = event.standing;
        if self.standing.is_over()
            || !action_fits
            || !winner.into_iter().chain(next_player).all(seated)
        {
            return Err(Misfit);
        }
        self.apply(event);
        Ok(())
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn standing(&self) -> &Standing {
        &self.standing
    }

    #[inline]
    pub(crate) fn version(&self) -> Version {
        // A game has a step for each cell and player at most.
        Version(self.steps.len() as i32 + 1)
    }

    pub(crate) fn update_time(&self) -> Time {
        self.update_time
    }

    pub(crate) fn is_eliminated(&self, player: PlayerId) -> bool {
        self.eliminated >> player.index() & 1 == 1
    }

    /// One bit for each player who is out, the lowest for player 1.
    pub(crate) fn eliminated(&self) -> u16 {
        self.eliminated
    }

    /// The level of the player on turn, if that is a bot.
    pub(crate) fn bot_on_turn(&self) -> Option<BotLevel> {
        self.rules.bot(self.standing.next_player?)
    }

    /// Who was on turn at a version after the first.
    pub(crate) fn next_player_at(&self, version: Version) -> Option<PlayerId> {
        self.step_to(version)?.next_player
    }

    pub(super) fn mark_count(&self) -> usize {
        self.mark_count.into()
    }

    pub(crate) fn marks(&self) -> impl Iterator<Item = (PlayerId, Cell)> {
        self.steps.iter().filter_map(|step| match step.action {
            Action::Moved(player, cell) => Some((player, cell)),
            _ => None,
        })
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        let clocks = self
            .standing
            .clocks
            .as_deref()
            .map_or(0, |it| size_of_val(it) + spilled_bytes(&it.left));
        clocks + self.rules.heap_bytes() + self.board.heap_bytes() + spilled_bytes(&self.steps)
    }

    pub(super) fn step_to(&self, version: Version) -> Option<&Step> {
        self.steps.get(usize::try_from(version.0.checked_sub(2)?).ok()?)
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
