//! The board in the model, which scans every cell to find a line.

use std::collections::BTreeSet;

use crate::proto::{Cell, Game};

/// The index of a cell in `game.cells`, or `None` if it is off the board.
pub fn cell_index(game: &Game, row: i32, col: i32) -> Option<usize> {
    let range = 0..game.size;
    if range.contains(&row) && range.contains(&col) {
        Some((row * game.size + col) as usize)
    } else {
        None
    }
}

/// Every run of one player's marks that is long enough to win.
pub fn winning_lines(game: &Game) -> Vec<BTreeSet<usize>> {
    let mut lines = Vec::new();
    for (start, &owner) in (0..).zip(&game.cells).filter(|&(_, &owner)| owner != 0) {
        let (row, col) = (start / game.size, start % game.size);
        for (down, right) in [(0, 1), (1, 0), (1, 1), (1, -1)] {
            let ray =
                (0..).map_while(|step| cell_index(game, row + step * down, col + step * right));
            let run: Vec<_> = ray.take_while(|&cell| game.cells[cell] == owner).collect();
            let before = cell_index(game, row - down, col - right).map(|cell| game.cells[cell]);
            let is_exact = run.len() == game.win_length as usize && before != Some(owner);
            if game.exact_length && !is_exact {
                continue;
            }
            let lengths = game.win_length as usize..=run.len();
            lines.extend(lengths.map(|length| run[..length].iter().copied().collect()));
        }
    }
    lines
}

/// The indexes of an opening's cells, or `None` unless every move is on a free cell and leaves the
/// game in progress.
pub fn opening_cells(mut game: Game, opening: &[Cell]) -> Option<Vec<usize>> {
    let mut cells = Vec::new();
    for cell in opening {
        let cell = cell_index(&game, cell.row?, cell.col?)?;
        if game.cells[cell] != 0 {
            return None;
        }
        game.cells[cell] = game.next_player;
        game.next_player = game.next_player % game.players.len() as i32 + 1;
        if !winning_lines(&game).is_empty() || !game.cells.contains(&0) {
            return None;
        }
        cells.push(cell);
    }
    Some(cells)
}

/// The board as the proto shows it: a line of symbols for each row.
pub fn draw_board(game: &Game) -> Vec<String> {
    let symbol = |&cell: &i32| match cell {
        0 => ".",
        player => &game.players[player as usize - 1].symbol,
    };
    let draw_row = |row: &[i32]| row.iter().map(symbol).collect::<Vec<_>>().join(" ");
    game.cells.chunks(game.size as usize).map(draw_row).collect()
}
