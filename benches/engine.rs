//! The time of a move in the engine, beside bare +1/-1 counters and a scan of the move's lines.

use std::hint::black_box;

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use tictactoe::engine::{Game, Rules, Status};

type Moves = Vec<(i32, i32, i32)>;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("move");
    for (size, win_length) in [(3, 3), (10, 10), (100, 100), (15, 5), (100, 5)] {
        let fresh = Game::new(Rules::new(size, win_length, &["X", "O"], 1)?);
        let games = random_games(&fresh, size)?;
        group.throughput(Throughput::Elements(games.iter().map(|moves| moves.len() as u64).sum()));
        let id = |name| BenchmarkId::new(name, format!("n={size},k={win_length}"));
        let (n, cells) =
            (size as usize, |moves: &(i32, i32, i32)| (moves.0 as usize, moves.1 as usize));

        // Making and dropping the boards is left out of the time.
        macro_rules! measure {
            ($name:expr, $fresh:expr, $play:expr) => {
                group.bench_function(id($name), |bencher| {
                    let play_all = |boards: &mut Vec<_>| {
                        for (board, moves) in boards.iter_mut().zip(&games) {
                            moves.iter().for_each(|mark| _ = black_box($play(&mut *board, mark)));
                        }
                    };
                    bencher.iter_batched_ref(
                        || vec![$fresh; games.len()],
                        play_all,
                        BatchSize::PerIteration,
                    );
                });
            };
        }
        measure!("engine", fresh.clone(), |game: &mut Game, &(row, col, player)| {
            game.play(row, col, player).is_ok()
        });
        if win_length == size {
            measure!("counters", vec![0; 2 * n + 2], |lines: &mut Vec<i32>, mark| {
                count(lines, n, cells(mark), mark.2)
            });
            measure!("scan", vec![0; n * n], |board: &mut Vec<i32>, mark| scan(
                board,
                n,
                cells(mark),
                mark.2
            ));
        }
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}

/// Seeded games of about 20,000 moves in all, so that no size is small enough to be memorised.
fn random_games(fresh: &Game, size: i32) -> anyhow::Result<Vec<Moves>> {
    let (mut random, mut games, mut total) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
    while total < 20_000 {
        let (mut game, mut moves) = (fresh.clone(), Moves::new());
        let mut cells: Vec<i32> = (0..size * size).collect();
        random.shuffle(&mut cells);
        while let Some(cell) = cells.pop().filter(|_| game.status() == Status::InProgress) {
            moves.push((cell / size, cell % size, game.next_player()));
            game.play(cell / size, cell % size, game.next_player())?;
        }
        total += moves.len();
        games.push(moves);
    }
    Ok(games)
}

/// Serves two players only, and trusts every move.
fn count(lines: &mut [i32], n: usize, (row, col): (usize, usize), player: i32) -> bool {
    let through =
        [(row, true), (n + col, true), (2 * n, row == col), (2 * n + 1, row + col + 1 == n)];
    through.into_iter().filter(|line| line.1).fold(false, |won, (line, _)| {
        lines[line] += 3 - 2 * player;
        won | (lines[line].unsigned_abs() as usize == n)
    })
}

/// Counts the player's marks along each whole line through the cell.
fn scan(board: &mut [i32], n: usize, (row, col): (usize, usize), player: i32) -> bool {
    board[row * n + col] = player;
    let is_full = |start: usize, step: usize| {
        (0..n).filter(|i| board[start + i * step] == player).count() == n
    };
    is_full(row * n, 1)
        || is_full(col, n)
        || (row == col && is_full(0, n + 1))
        || (row + col + 1 == n && is_full(n - 1, n - 1))
}
