//! The rules, through the library's public engine.

use std::collections::HashSet;

use proptest::{prelude::*, test_runner::RngSeed};
use tictactoe::engine::{Game, Refusal, Rules, Status};

use crate::support::EXAMPLES;

fn two_players(size: i32) -> Game {
    Game::new(Rules::new(size, size, &["X", "O"], 1).unwrap())
}

#[test]
fn the_example_games_are_won_by_player_one_on_the_last_move() {
    for (size, moves) in EXAMPLES {
        let mut game = two_players(size);
        for (turn, &(row, col)) in (0..).zip(moves) {
            let is_last = turn as usize + 1 == moves.len();
            assert_eq!(game.play(row, col, turn % 2 + 1), Ok(is_last.into()), "{moves:?}");
        }
    }
}

#[derive(Default)]
struct Tree {
    /// Draws, then each player's wins.
    games: [u32; 3],
    positions: HashSet<Vec<i32>>,
    finals: HashSet<Vec<i32>>,
}

impl Tree {
    fn of(size: i32) -> Self {
        let mut tree = Self::default();
        tree.walk(&two_players(size), size);
        tree
    }

    fn walk(&mut self, game: &Game, size: i32) {
        let cells = game.cells();
        if game.status() == Status::InProgress {
            for (index, _) in (0..).zip(&cells).filter(|(_, owner)| **owner == 0) {
                let mut next = game.clone();
                next.play(index / size, index % size, game.next_player()).unwrap();
                self.walk(&next, size);
            }
        } else {
            self.games[game.winner() as usize] += 1;
            self.finals.insert(cells.clone());
        }
        self.positions.insert(cells);
    }
}

#[test]
fn the_whole_3_by_3_tree_has_the_known_counts() {
    let tree = Tree::of(3);
    assert_eq!(tree.games, [46_080, 131_184, 77_904]);
    assert_eq!((tree.positions.len(), tree.finals.len()), (5_478, 958));
}

#[test]
fn the_first_player_wins_all_24_games_of_2_by_2() {
    assert_eq!(Tree::of(2).games, [0, 24, 0]);
}

/// Every unbroken run of a player's marks that is long enough, found by looking at all cells.
fn scan(
    cells: &[i32],
    size: i32,
    lengths: std::ops::RangeInclusive<usize>,
    player: i32,
) -> Vec<Vec<(i32, i32)>> {
    let is_own = |&(row, col): &(i32, i32)| {
        (0..size).contains(&row)
            && (0..size).contains(&col)
            && cells[(row * size + col) as usize] == player
    };
    let mut runs = Vec::new();
    for (row, col) in (0..size * size).map(|index| (index / size, index % size)).filter(is_own) {
        for (down, right) in [(0, 1), (1, 0), (1, 1), (1, -1)] {
            let run: Vec<_> =
                (0..).map(|by| (row + by * down, col + by * right)).take_while(is_own).collect();
            if lengths.contains(&run.len()) && !is_own(&(row - down, col - right)) {
                runs.push(run);
            }
        }
    }
    runs
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1200,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_verdict_agrees_with_a_plain_scan_of_the_board(
        (size, length, players) in (2..=9).prop_flat_map(|size: i32| (
            Just(size),
            prop_oneof![Just(size), 2..=size],
            prop_oneof![2..=3, 2..=16.min(size * size)],
        )),
        is_exact: bool,
        seed: u64,
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut player = random.i32(1..=players);
        let symbols = vec![""; players as usize];
        let rules = Rules::new(size, length, &symbols, player).unwrap();
        let mut game = Game::new(if is_exact { rules.with_exact_length() } else { rules });
        let longest = if is_exact { length } else { size } as usize;
        let mut cells = vec![0; (size * size) as usize];
        let mut free: Vec<i32> = (0..size * size).collect();
        random.shuffle(&mut free);
        // Chance alone seldom fills a long line, so one player aims at one.
        let (aimer, lane) = (random.i32(1..=players), random.i32(0..size));
        let aim = random.usize(..5);
        let is_aim = |cell: &i32| {
            let (row, col) = (cell / size, cell % size);
            [row == lane, col == lane, row == col, row + col == size - 1, false][aim]
        };
        while game.status() == Status::InProgress {
            prop_assert_eq!(game.next_player(), player);
            let liked = free.iter().position(|cell| is_aim(cell) == (player == aimer));
            let cell = free.remove(liked.filter(|_| random.u8(..10) > 0).unwrap_or(0));
            cells[cell as usize] = player;
            let runs = scan(&cells, size, length as usize..=longest, player);
            let (winner, status) = match (runs.is_empty(), free.is_empty()) {
                (false, _) => (player, Status::Won),
                (true, true) => (0, Status::Draw),
                (true, false) => (0, Status::InProgress),
            };
            prop_assert_eq!(game.play(cell / size, cell % size, player), Ok(winner));
            prop_assert_eq!((game.status(), &game.cells()), (status, &cells));
            let line = game.winning_line();
            prop_assert!(runs.contains(&line) || runs.is_empty() && line.is_empty(), "{:?}", line);
            player = player % players + 1;
        }
        let ended = game.clone();
        let is_refused = matches!(game.play(0, 0, player), Err(Refusal::GameOver { .. }));
        prop_assert!(is_refused && game == ended);
    }
}

#[test]
fn the_largest_board_is_won_by_its_anti_diagonal() {
    let mut game = two_players(100);
    for row in 0..99 {
        assert_eq!((game.play(row, 99 - row, 1), game.play(0, row, 2)), (Ok(0), Ok(0)));
    }
    assert_eq!(game.play(99, 0, 1), Ok(1));
    assert_eq!(game.winning_line(), Vec::from_iter((0..100).map(|row| (row, 99 - row))));
}

#[test]
fn a_symbol_is_whatever_a_reader_sees_as_one_character() {
    let family = "👨\u{200D}👩\u{200D}👧\u{200D}👦";
    let scotland = "🏴\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}";
    for symbol in ["x", "7", "'", "猫", "א", "e\u{301}", "❤\u{FE0F}", "👍🏽", "🇳🇴", family, scotland]
    {
        let mut game = Game::new(Rules::new(2, 2, &[symbol, "O"], 1).unwrap());
        game.play(0, 0, 1).unwrap();
        assert_eq!(game.board()[0], format!("{symbol} ."));
    }
}

#[test]
fn a_symbol_that_is_unseen_too_long_or_taken_is_refused() {
    let overlong = format!("e{}", "\u{301}".repeat(32));
    let blanks = [" ", "\u{A0}", "\u{200B}", "\u{200D}", "\u{2800}", "\u{3164}", "\u{301}"];
    let controls = ["\0", "\n", "\u{1B}", "X\u{7}", "\u{202E}", "X\u{202E}", "X\u{2066}"];
    let others = [".", "XO", "X ", "🇳🇴🇸🇪", &overlong, "\u{E9}", "e\u{301}"];
    for symbol in [blanks, controls, others].concat() {
        let invalid = Rules::new(3, 3, &["\u{E9}", symbol], 1).expect_err(symbol);
        assert_eq!(invalid.field(), "players[1].symbol");
        let steers_terminals = |c: char| c.is_control() || matches!(c, '\u{202E}' | '\u{2066}');
        assert!(!invalid.to_string().contains(steers_terminals), "{invalid:?}");
    }
}

#[test]
fn an_empty_symbol_takes_the_next_free_default() {
    let rules = |symbols: &[&str]| Rules::new(4, 4, symbols, 1).unwrap();
    assert_eq!(rules(&["", "X", "", "#"]), rules(&["O", "X", "@", "#"]));
    let all: Vec<_> = "X O # @ $ % & * + = A B C D E F".split(' ').collect();
    assert_eq!(rules(&[""; 16]), rules(&all));
}

#[test]
fn columns_line_up_beside_wide_symbols() {
    let mut game = Game::new(Rules::new(2, 2, &["🐱", "O"], 1).unwrap());
    game.play(0, 0, 1).unwrap();
    game.play(1, 0, 2).unwrap();
    assert_eq!(game.board(), ["🐱 .", "O  ."]);
}

#[test]
fn rules_are_equal_however_their_defaults_were_spelled() {
    let rules = |symbols| Rules::new(3, 3, symbols, 1).unwrap();
    for spelling in [&[][..], &["", ""], &["X", ""], &["", "O"]] {
        assert_eq!(rules(spelling), rules(&["X", "O"]));
    }
    assert_ne!(rules(&["O", "X"]), rules(&["X", "O"]));
}

#[test]
fn six_in_a_row_is_no_exact_five_but_the_same_move_may_make_one_elsewhere() {
    let row = [(7, 2), (7, 3), (7, 4), (7, 6), (7, 7)];
    let column = [(3, 5), (4, 5), (5, 5), (6, 5)];
    for (has_column, winner) in [(false, 0), (true, 1)] {
        let mut game = Game::new(Rules::new(15, 5, &["X", "O"], 1).unwrap().with_exact_length());
        for (turn, (row, col)) in (0..).zip(row.iter().chain(column.iter().filter(|_| has_column)))
        {
            game.play(*row, *col, 1).unwrap();
            game.play(12 + turn % 2 * 2, turn, 2).unwrap();
        }
        assert_eq!(game.play(7, 5, 1), Ok(winner));
        let line = (3..=7).map(|row| (row, 5)).filter(|_| has_column);
        assert_eq!(game.winning_line(), Vec::from_iter(line));
    }
}
