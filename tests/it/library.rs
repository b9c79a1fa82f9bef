//! The engine as a search or a learning environment uses it.

use proptest::{prelude::*, test_runner::RngSeed};
use tictactoe::engine::{Game, Rules, Status};

/// One for each way that a board is kept: counters inline, counters on the heap, and owners.
const BOARDS: [(i32, i32); 3] = [(3, 3), (20, 20), (15, 5)];

fn new_game(size: i32, length: i32, players: usize) -> Game {
    Game::new(Rules::new(size, length, &vec![""; players], 1).unwrap())
}

fn play_any(game: &mut Game, random: &mut fastrand::Rng) -> (i32, i32, i32) {
    let (row, col) = random.choice(Vec::from_iter(game.legal_moves())).unwrap();
    let player = game.next_player();
    game.play(row, col, player).unwrap();
    (row, col, player)
}

#[test]
fn the_readers_agree_with_the_moves_that_were_played() {
    let mut random = fastrand::Rng::with_seed(3);
    for (size, length) in BOARDS {
        let mut game = new_game(size, length, 3);
        let mut played = Vec::new();
        while game.status() == Status::InProgress {
            let all = (0..size * size).map(|index| (index / size, index % size));
            let free = all.filter(|&(row, col)| game.cells()[(row * size + col) as usize] == 0);
            assert!(played.len() > 20 || game.legal_moves().eq(free));
            played.push(play_any(&mut game, &mut random));
        }
        assert_eq!(game.size(), size);
        assert_eq!(Vec::from_iter(game.moves()), played);
        assert_eq!(game.legal_moves().count(), 0);
        let cells = (0..size * size).map(|index| game.cell(index / size, index % size).unwrap());
        assert_eq!(Vec::from_iter(cells), game.cells());
        for (row, col) in [(-1, 0), (0, size), (size, 0), (256, 0)] {
            assert_eq!(game.cell(row, col), None);
        }
    }
}

#[test]
fn reading_and_undoing_allocate_nothing() {
    let mut random = fastrand::Rng::with_seed(4);
    for (size, length) in BOARDS {
        let mut game = new_game(size, length, 2);
        while game.status() == Status::InProgress {
            play_any(&mut game, &mut random);
        }
        let counted = allocation_counter::measure(|| {
            while let Some((row, col, _)) = game.undo() {
                assert_eq!(game.cell(row, col), Some(0));
                assert!(game.moves().all(|(row, col, player)| game.cell(row, col) == Some(player)));
                let cells = game.legal_moves().count() + game.moves().count();
                assert_eq!(cells as i32, game.size().pow(2));
            }
        });
        assert_eq!(counted.count_total, 0);
        assert!(allocation_counter::measure(|| drop(game.cells())).count_total > 0);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_undo_leaves_the_game_as_it_was_before_the_move(
        (size, length) in (2..=6).prop_flat_map(|size: i32| {
            (Just(size), prop_oneof![Just(size), 2..=size])
        }),
        players in 2..=4_usize,
        seed: u64,
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut game = new_game(size, length, players);
        let mut past = Vec::new();
        for _ in 0..100 {
            if game.status() == Status::InProgress && random.u8(..3) > 0 {
                let before = game.clone();
                past.push((before, play_any(&mut game, &mut random)));
            } else if let Some((before, made)) = past.pop() {
                prop_assert_eq!(game.undo(), Some(made));
                prop_assert_eq!(&game, &before);
            } else {
                prop_assert_eq!(game.undo(), None);
            }
        }
    }
}
