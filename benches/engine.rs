//! The time of a move in the engine, beside two baselines: bare counters, and a scan of its lines.

use std::hint::black_box;

use criterion::{BatchSize, Bencher, BenchmarkId, Criterion, Throughput};
use tictactoe::engine::{Game, Rules, Status};

/// The moves in all games of one size. With fewer, the branch predictor would learn them by heart.
const MIN_TOTAL_MOVES: usize = 20_000;

#[derive(Clone, Copy)]
struct Move {
    row: i32,
    col: i32,
    player: i32,
}

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("move");
    for (size, win_length) in [(3, 3), (10, 10), (100, 100), (15, 5), (100, 5)] {
        let new_game = Game::new(Rules::new(size, win_length, &["X", "O"], 1)?);
        let games = random_games(&new_game)?;
        group.throughput(Throughput::Elements(games.iter().map(|moves| moves.len() as u64).sum()));
        let id = |name| BenchmarkId::new(name, format!("n={size},k={win_length}"));

        group.bench_function(id("engine"), |bencher| {
            measure(bencher, &games, &new_game, |game, Move { row, col, player }| {
                game.play(row, col, player).is_ok()
            });
        });
        if win_length == size {
            let n = size as usize;
            group.bench_function(id("counters"), |bencher| {
                let lines = vec![0; 2 * n + 2];
                measure(bencher, &games, &lines, |lines, played| {
                    wins_by_counters(lines, n, played)
                });
            });
            group.bench_function(id("scan"), |bencher| {
                let cells = vec![0; n * n];
                measure(bencher, &games, &cells, |cells, played| wins_by_scan(cells, n, played));
            });
        }
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}

/// Times `play` over all games. Making and dropping the boards is left out of the time.
fn measure<Board: Clone>(
    bencher: &mut Bencher,
    games: &[Vec<Move>],
    empty_board: &Board,
    play: impl Fn(&mut Board, Move) -> bool,
) {
    let new_boards = || vec![empty_board.clone(); games.len()];
    let play_all = |boards: &mut Vec<Board>| {
        for (board, moves) in boards.iter_mut().zip(games) {
            for &played in moves {
                black_box(play(board, played));
            }
        }
    };
    bencher.iter_batched_ref(new_boards, play_all, BatchSize::PerIteration);
}

/// Games of random moves, which are the same in every run.
fn random_games(new_game: &Game) -> anyhow::Result<Vec<Vec<Move>>> {
    let size = new_game.size();
    let mut random = fastrand::Rng::with_seed(1);
    let mut games = Vec::new();
    let mut total_moves = 0;
    while total_moves < MIN_TOTAL_MOVES {
        let mut game = new_game.clone();
        let mut moves = Vec::new();
        let mut cells: Vec<i32> = (0..size * size).collect();
        random.shuffle(&mut cells);
        while game.status() == Status::InProgress
            && let Some(cell) = cells.pop()
        {
            let (row, col, player) = (cell / size, cell % size, game.next_player());
            game.play(row, col, player)?;
            moves.push(Move { row, col, player });
        }
        total_moves += moves.len();
        games.push(moves);
    }
    Ok(games)
}

/// Adds 1 to each line through the cell for player 1, and -1 for player 2. It checks nothing.
fn wins_by_counters(lines: &mut [i32], n: usize, Move { row, col, player }: Move) -> bool {
    let (row, col) = (row as usize, col as usize);
    let candidates =
        [(row, true), (n + col, true), (2 * n, row == col), (2 * n + 1, row + col + 1 == n)];
    let mut wins = false;
    for (line, has_cell) in candidates {
        if has_cell {
            lines[line] += 3 - 2 * player;
            wins |= lines[line].unsigned_abs() as usize == n;
        }
    }
    wins
}

/// Marks the cell, and counts the player's marks along each whole line through it.
fn wins_by_scan(cells: &mut [i32], n: usize, Move { row, col, player }: Move) -> bool {
    let (row, col) = (row as usize, col as usize);
    cells[row * n + col] = player;
    let is_full = |start: usize, step: usize| {
        (0..n).filter(|i| cells[start + i * step] == player).count() == n
    };
    is_full(row * n, 1)
        || is_full(col, n)
        || (row == col && is_full(0, n + 1))
        || (row + col + 1 == n && is_full(n - 1, n - 1))
}
