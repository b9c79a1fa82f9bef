//! The methods of [`Game`] for other programs. `new` and `play` are in `decide/`.

use unicode_width::UnicodeWidthStr;

use super::{
    cell::{Cell, line_between},
    game::Game,
    player::PlayerId,
    rules::symbol,
    state::Status,
};

impl Game {
    /// The number of rows, which is also the number of columns.
    pub fn size(&self) -> i32 {
        self.rules().size().into()
    }

    /// Whether the game goes on, and if not, how it ended.
    pub fn status(&self) -> Status {
        self.state().status()
    }

    /// The winner's number, or 0 while nobody has won.
    pub fn winner(&self) -> i32 {
        self.state().winner().map_or(0, PlayerId::number)
    }

    /// The number of the player on turn, or 0 once the game is over.
    pub fn next_player(&self) -> i32 {
        self.state().next_player().map_or(0, PlayerId::number)
    }

    /// Row by row, the number of the player on each cell, or 0.
    pub fn cells(&self) -> Vec<i32> {
        self.owners().into_iter().map(|owner| owner.map_or(0, PlayerId::number)).collect()
    }

    /// The board for reading, one string a row, such as `X . O`. Columns line up in a terminal.
    pub fn board(&self) -> Vec<String> {
        let symbols = self.rules().players().iter().map(|player| player.symbol.as_str());
        let symbols: Vec<&str> = [symbol::EMPTY_CELL].into_iter().chain(symbols).collect();
        // Terminals give one character two columns at most.
        let is_wide = |symbol: &str| symbol.width() > 1;
        let any_wide = symbols.iter().copied().any(is_wide);
        let gap = |symbol: &str| if any_wide && !is_wide(symbol) { "  " } else { " " };
        let padded: Vec<String> = symbols.iter().map(|text| [text, gap(text)].concat()).collect();
        let draw_cell =
            |owner: &Option<PlayerId>| padded[owner.map_or(0, |id| id.index() + 1)].as_str();
        let draw_row = |row: &[Option<PlayerId>]| {
            row.iter().map(draw_cell).collect::<String>().trim_end().to_owned()
        };
        self.owners().chunks(self.rules().size().into()).map(draw_row).collect()
    }

    /// The row and column of each cell of the line that won. Empty if no line did.
    pub fn winning_line(&self) -> Vec<(i32, i32)> {
        line_between(self.line_ends())
    }

    /// The number of the player on a cell, or 0 if it is free. `None` if it is off the board.
    ///
    /// Where only a line across the whole board wins, this looks through the moves for the owner of
    /// a taken cell. To read all of a large board, use [`cells`](Self::cells).
    pub fn cell(&self, row: i32, col: i32) -> Option<i32> {
        let cell = self.rules().cell(row, col)?;
        Some(self.owner(cell).map_or(0, PlayerId::number))
    }

    /// The row and column of each free cell, row by row. There is none once the game is over.
    pub fn legal_moves(&self) -> impl Iterator<Item = (i32, i32)> {
        let size = if self.state().is_over() { 0 } else { self.rules().size() };
        let cells = (0..size).flat_map(move |row| (0..size).map(move |col| Cell { row, col }));
        let free = cells.filter(|&cell| !self.board.is_taken(cell));
        free.map(|cell| (cell.row.into(), cell.col.into()))
    }

    /// The row, column and player of each move so far, as [`play`](Self::play) took them.
    pub fn moves(&self) -> impl DoubleEndedIterator<Item = (i32, i32, i32)> {
        self.marks().map(to_numbers)
    }

    /// Takes the last move back in O(1), even one that ended the game, and returns its row, column
    /// and player. The game is then as it was before that move. `None` on an empty board.
    pub fn undo(&mut self) -> Option<(i32, i32, i32)> {
        self.undo_last_move().map(to_numbers)
    }
}

/// A mark as its row, column and player.
fn to_numbers((player, cell): (PlayerId, Cell)) -> (i32, i32, i32) {
    (cell.row.into(), cell.col.into(), player.number())
}
