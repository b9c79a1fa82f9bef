//! Who plays whom, from which opening, and under which id. The same flags give the same games.

use super::{
    gomocup::{EngineCommand, GameSetup},
    openings::Opening,
};
use crate::{
    engine::Labels,
    proto::{BotLevel, Cell, CreateGameRequest, Player, TimeControl},
};

pub(crate) struct Schedule {
    pub name: String,
    pub entrants: Vec<Entrant>,
    pub openings: Vec<Opening>,
    pub rounds: usize,
    pub setup: GameSetup,
    pub time_control: TimeControl,
}

#[derive(Clone)]
pub(crate) struct Entrant {
    pub name: String,
    pub kind: EntrantKind,
}

#[derive(Clone)]
pub(crate) enum EntrantKind {
    Engine(EngineCommand),
    Bot(BotLevel),
}

/// One game of the schedule.
#[derive(Clone, Copy)]
pub(crate) struct Pairing<'a> {
    /// From 1.
    pub number: usize,
    /// Player 1 first.
    pub entrants: [&'a Entrant; 2],
    opening: &'a Opening,
}

impl Schedule {
    pub fn game_count(&self) -> usize {
        let entrants = self.entrants.len();
        self.rounds * self.openings.len() * entrants * (entrants - 1)
    }

    /// Round by round, so that more rounds only add games at the end.
    pub fn pairings(&self) -> impl Iterator<Item = Pairing<'_>> {
        let openings = (0..self.rounds).flat_map(|_| &self.openings);
        let games = openings.flat_map(|opening| self.sides().map(move |sides| (opening, sides)));
        (1..).zip(games).map(|(number, (opening, entrants))| Pairing { number, entrants, opening })
    }

    pub fn labels(&self) -> Labels {
        [("match".into(), self.name.clone())].into()
    }

    /// A game that is played again has a later `attempt`, counted from 0.
    pub fn request(&self, pairing: Pairing, attempt: usize) -> CreateGameRequest {
        let suffix = if attempt == 0 { String::new() } else { format!("r{attempt}") };
        let cell = |&(row, col): &(i32, i32)| Cell { row: Some(row), col: Some(col) };
        CreateGameRequest {
            game_id: format!("{}-{}{suffix}", self.name, pairing.number),
            size: Some(self.setup.size),
            win_length: Some(self.setup.win_length),
            exact_length: self.setup.is_exact,
            players: pairing.entrants.map(Entrant::player).into(),
            time_control: Some(self.time_control),
            opening: pairing.opening.iter().map(cell).collect(),
            labels: self.labels(),
            ..Default::default()
        }
    }

    /// Each pair, and then the same pair the other way round.
    fn sides(&self) -> impl Iterator<Item = [&Entrant; 2]> {
        let with_later =
            |(index, one)| self.entrants[index + 1..].iter().map(move |other| (one, other));
        let pairs = (0_usize..).zip(&self.entrants).flat_map(with_later);
        pairs.flat_map(|(one, other)| [[one, other], [other, one]])
    }
}

impl<'a> Pairing<'a> {
    pub fn entrant(self, seat: i32) -> &'a Entrant {
        self.entrants[usize::from(seat == 2)]
    }
}

impl Entrant {
    pub fn program(&self) -> Option<&EngineCommand> {
        if let EntrantKind::Engine(program) = &self.kind { Some(program) } else { None }
    }

    fn player(&self) -> Player {
        let mut player = Player { user_id: self.name.clone(), ..Default::default() };
        if let EntrantKind::Bot(level) = self.kind {
            player.set_bot(level);
        }
        player
    }
}
