//! The bot's moves and verdicts, checked against brute force and known positions.

use std::{cell::Cell as PollCount, collections::HashMap};

use fastrand::Rng;

use super::{Budget, Suggestion, Verdict, suggest};
use crate::engine::{BotLevel, Cell, Command, Decision, Game, Rules, Status, Time, TimeContext};

const LEVELS: [BotLevel; 3] = [BotLevel::Easy, BotLevel::Medium, BotLevel::Hard];

fn game_with_moves(size: i32, win_length: i32, players: usize, moves: &[(u8, u8)]) -> Game {
    let empty = Game::new(Rules::new(size, win_length, &vec![""; players], 1).unwrap());
    moves.iter().fold(empty, |game, &(row, col)| after_move(&game, Cell { row, col }))
}

fn play(game: &mut Game, cell: Cell) {
    game.play(cell.row.into(), cell.col.into(), game.next_player()).unwrap();
}

fn after_move(game: &Game, cell: Cell) -> Game {
    let mut game = game.clone();
    play(&mut game, cell);
    game
}

fn resign(game: &mut Game, player: i32) {
    let Ok(Decision::New(event)) =
        game.decide(Command::Resign { player }.into(), TimeContext::at(Time(0)))
    else {
        panic!("player {player} cannot resign");
    };
    game.apply(event);
}

fn free_cells(game: &Game) -> Vec<Cell> {
    let size = usize::from(game.rules().size());
    let free = game.cells().into_iter().enumerate().filter(|&(_, owner)| owner == 0);
    free.map(|(index, _)| Cell { row: (index / size) as u8, col: (index % size) as u8 }).collect()
}

/// Makes random moves that do not end the game, until `free` cells are left or none is found.
fn fill_randomly(game: &mut Game, free: usize, rng: &mut Rng) {
    let mut cells = free_cells(game);
    rng.shuffle(&mut cells);
    let mut free_count = cells.len();
    for cell in cells {
        if free_count > free && after_move(game, cell).status() == Status::InProgress {
            play(game, cell);
            free_count -= 1;
        }
    }
}

fn suggest_with_nodes(game: &Game, level: BotLevel, nodes: u64, seed: u64) -> Suggestion {
    suggest(game, level, &Budget { max_nodes: nodes, seed, should_stop: &|| false }).unwrap()
}

/// Plain minimax through the engine, with the value and the game of each position that it has seen.
/// 1, 0 and -1 are a win, a draw and a loss.
#[derive(Default)]
struct Minimax(HashMap<Vec<i32>, (i8, Game)>);

impl Minimax {
    fn value(&mut self, game: &Game) -> i8 {
        let key = game.cells();
        if let Some(&(value, _)) = self.0.get(&key) {
            return value;
        }
        let value =
            free_cells(game).into_iter().map(|cell| self.move_value(game, cell)).max().unwrap();
        self.0.insert(key, (value, game.clone()));
        value
    }

    fn move_value(&mut self, game: &Game, cell: Cell) -> i8 {
        let next = after_move(game, cell);
        match next.status() {
            Status::InProgress => -self.value(&next),
            status => (status == Status::Won).into(),
        }
    }

    /// Asserts that the suggestion has the true verdict, and that its move achieves it.
    #[track_caller]
    fn check(&mut self, game: &Game, Suggestion { cell, verdict }: Suggestion) {
        let value = self.value(game);
        let expected = [Verdict::Loss, Verdict::Draw, Verdict::Win][(value + 1) as usize];
        assert_eq!(verdict, Some(expected), "{:#?}", game.board());
        assert_eq!(self.move_value(game, cell), value, "{cell:?} in {:#?}", game.board());
    }
}

#[test]
fn hard_keeps_and_proves_the_best_result_in_every_3x3_position() {
    let mut minimax = Minimax::default();
    assert_eq!(minimax.value(&game_with_moves(3, 3, 2, &[])), 0);
    let games: Vec<Game> = minimax.0.values().map(|(_, game)| game.clone()).collect();
    assert_eq!(games.len(), 4520);
    for game in games {
        minimax.check(&game, suggest_with_nodes(&game, BotLevel::Hard, 20_000, 1));
    }
}

#[test]
fn empty_boards_get_their_known_verdicts() {
    use Verdict::{Draw, Win};
    for (size, length, verdict) in
        [(2, 2, Win), (4, 3, Win), (4, 4, Draw), (9, 9, Draw), (100, 2, Win)]
    {
        let found =
            suggest_with_nodes(&game_with_moves(size, length, 2, &[]), BotLevel::Hard, 500_000, 1)
                .verdict;
        assert_eq!(found, Some(verdict), "{size} x {size} with {length}");
    }
}

#[test]
fn verdicts_agree_with_brute_force_at_any_budget() {
    let mut rng = Rng::with_seed(7);
    let mut seen = [0; 3];
    for seed in 0..450 {
        let size = rng.i32(4..=6);
        let players = rng.usize(2..=4);
        let mut game = game_with_moves(size, rng.i32(3..=4), players, &[]);
        if seed >= 150 {
            game = Game::new(
                Rules::new(size, rng.i32(2..=3), &vec![""; players], 1)
                    .unwrap()
                    .with_exact_length(),
            );
        }
        fill_randomly(&mut game, rng.usize(8..=14), &mut rng);
        for player in 3..=players {
            resign(&mut game, player as i32);
        }
        fill_randomly(&mut game, 7, &mut rng);
        if free_cells(&game).len() > 7 {
            continue;
        }
        let mut minimax = Minimax::default();
        seen[(minimax.value(&game) + 1) as usize] += 1;
        minimax.check(&game, suggest_with_nodes(&game, BotLevel::Hard, 50_000, seed));
        for (level, nodes) in LEVELS.into_iter().flat_map(|level| [1, 8, 60].map(|n| (level, n))) {
            let suggestion = suggest_with_nodes(&game, level, nodes, seed);
            if suggestion.verdict.is_some() {
                minimax.check(&game, suggestion);
            }
        }
    }
    assert!(seen.iter().all(|&count| count >= 3), "losses, draws and wins: {seen:?}");
}

#[test]
fn a_gap_that_would_make_six_is_neither_a_win_nor_a_threat() {
    // X has three, a gap at (7, 6), and two. O has three in the open, and is on turn.
    let moves = [(7, 3), (1, 5), (7, 4), (1, 6), (7, 5), (1, 7), (7, 7), (7, 2), (7, 8)];
    let rules = Rules::new(15, 5, &["", ""], 1).unwrap();
    let position = |rules| {
        moves
            .iter()
            .fold(Game::new(rules), |game, &(row, col)| after_move(&game, Cell { row, col }))
    };
    let (free, exact, gap) =
        (position(rules.clone()), position(rules.with_exact_length()), Cell { row: 7, col: 6 });
    assert_eq!(suggest_with_nodes(&free, BotLevel::Hard, 2_000, 1).cell, gap);
    let found = suggest_with_nodes(&exact, BotLevel::Hard, 2_000, 1);
    assert_eq!((found.cell.row, found.verdict), (1, Some(Verdict::Win)));
    let waited = after_move(&exact, Cell { row: 14, col: 14 });
    assert_ne!(suggest_with_nodes(&waited, BotLevel::Hard, 2_000, 1).verdict, Some(Verdict::Win));
}

#[test]
fn an_open_game_gets_no_verdict() {
    assert_eq!(
        suggest_with_nodes(&game_with_moves(15, 5, 2, &[(7, 7), (7, 8)]), BotLevel::Hard, 2_000, 1)
            .verdict,
        None
    );
}

#[test]
fn a_proven_win_on_a_large_board_is_carried_through() {
    // X has two pairs that cross at (7, 7), and O is far away.
    let moves = [(7, 5), (0, 0), (7, 6), (0, 14), (5, 7), (14, 0), (6, 7), (14, 14)];
    let mut game = game_with_moves(15, 5, 2, &moves);
    while game.status() == Status::InProgress {
        let suggestion = suggest_with_nodes(&game, BotLevel::Hard, 5_000, 1);
        if game.next_player() == 1 {
            assert_eq!(suggestion.verdict, Some(Verdict::Win), "{:#?}", game.board());
        }
        play(&mut game, suggestion.cell);
    }
    assert_eq!(game.winner(), 1);
}

#[test]
fn among_three_players_the_bot_wins_if_it_can_and_else_blocks_the_next_player() {
    let opponents_threaten = [(5, 0), (0, 0), (2, 0), (3, 5), (0, 1), (2, 1)];
    let all_threaten = [(5, 0), (0, 0), (2, 0), (5, 1), (0, 1), (2, 1)];
    for level in [BotLevel::Medium, BotLevel::Hard] {
        let block = Suggestion { cell: Cell { row: 0, col: 2 }, verdict: None };
        assert_eq!(
            suggest_with_nodes(&game_with_moves(6, 3, 3, &opponents_threaten), level, 0, 1),
            block
        );
        let win = Suggestion { cell: Cell { row: 5, col: 2 }, verdict: Some(Verdict::Win) };
        assert_eq!(suggest_with_nodes(&game_with_moves(6, 3, 3, &all_threaten), level, 0, 1), win);
    }
}

#[test]
fn the_line_of_a_player_who_is_out_is_no_threat() {
    let moves = [(5, 0), (0, 0), (2, 0), (4, 4), (3, 5), (0, 1), (2, 1), (1, 5)];
    let mut game = game_with_moves(6, 3, 4, &moves);
    resign(&mut game, 2);
    assert_eq!(suggest_with_nodes(&game, BotLevel::Hard, 100, 1).cell, Cell { row: 2, col: 2 });
}

#[test]
fn every_level_moves_legally_on_the_largest_board_with_any_budget() {
    let mut rng = Rng::with_seed(3);
    for (length, players) in [(2, 16), (5, 16), (100, 16), (3, 2), (5, 2), (50, 2), (100, 2)] {
        let mut game = game_with_moves(100, length, players, &[]);
        fill_randomly(&mut game, 9_900, &mut rng);
        for (level, nodes) in LEVELS.into_iter().chain([BotLevel::Hard]).zip([0, 20, 0, 20]) {
            after_move(&game, suggest_with_nodes(&game, level, nodes, 1).cell);
        }
    }
}

#[test]
fn a_search_ends_as_soon_as_it_is_told_to() {
    let game = game_with_moves(15, 5, 2, &[(7, 7), (7, 8)]);
    let polls = PollCount::new(0);
    let should_stop = || polls.replace(polls.get() + 1) >= 500;
    let budget = Budget { max_nodes: u64::MAX, seed: 1, should_stop: &should_stop };
    after_move(&game, suggest(&game, BotLevel::Hard, &budget).unwrap().cell);
    assert_eq!(polls.get(), 501);
}

#[test]
fn a_finished_game_has_no_move() {
    let budget = Budget { max_nodes: 100, seed: 1, should_stop: &|| false };
    assert_eq!(
        suggest(&game_with_moves(2, 2, 2, &[(0, 0), (0, 1), (1, 1)]), BotLevel::Hard, &budget),
        None
    );
}

#[test]
fn a_seed_decides_the_move() {
    let game = game_with_moves(9, 5, 2, &[(4, 4)]);
    for level in LEVELS {
        let moves = || {
            (0..12).map(|seed| suggest_with_nodes(&game, level, 100, seed).cell).collect::<Vec<_>>()
        };
        let first = moves();
        assert_eq!(first, moves());
        assert!(first.iter().any(|&cell| cell != first[0]), "{level:?} always plays the same");
    }
}
