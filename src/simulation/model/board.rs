//! The board in the model, where every cell is looked at to find a line.

use std::collections::BTreeSet;

use crate::proto::{Cell, Game};

pub fn cell_index(game: &Game, row: i32, col: i32) -> Option<usize> {
    let range = 0..game.size;
    (range.contains(&row) && range.contains(&col)).then(|| (row * game.size + col) as usize)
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
            if game.exact_length && (run.len() != game.win_length as usize || before == Some(owner))
            {
                continue;
            }
            let lengths = game.win_length as usize..=run.len();
            lines.extend(lengths.map(|length| run[..length].iter().copied().collect()));
        }
    }
    lines
}

/// `None` unless every move is on a free cell and leaves the game going.
pub fn opening_cells(mut game: Game, opening: &[Cell]) -> Option<Vec<usize>> {
    let play = |cell: &Cell| {
        let cell = cell_index(&game, cell.row?, cell.col?).filter(|&cell| game.cells[cell] == 0)?;
        game.cells[cell] = game.next_player;
        game.next_player = game.next_player % game.players.len() as i32 + 1;
        (winning_lines(&game).is_empty() && game.cells.contains(&0)).then_some(cell)
    };
    opening.iter().map(play).collect()
}
