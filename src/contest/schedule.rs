//! Who plays whom, from which opening, and under which game id.

use std::iter;

use super::{
    gomocup::{EngineCommand, GameSetup},
    openings::{Opening, OpeningSource},
    statistics::SprtBounds,
    time_limits::TimeLimits,
};
use crate::{
    engine::Labels,
    proto::{BotLevel, Cell, CreateGameRequest, Player},
};

/// The games of a round robin. The same schedule always gives the same games with the same ids,
/// which is how a match that is run again finds those that it has played.
pub(crate) struct Schedule {
    /// The match's name, which begins each game's id.
    pub name: String,
    pub entrants: Vec<Entrant>,
    pub openings: OpeningSource,
    /// How often each pair plays each opening from both sides.
    pub rounds: usize,
    /// The test that ends the match once it is decided.
    pub sprt: Option<SprtBounds>,
    /// The rules and the time limits, as engines are told them.
    pub setup: GameSetup,
    pub time_limits: TimeLimits,
    /// The value of `setup_checksum` for these entrants and limits.
    pub setup_checksum: String,
}

/// A participant in a match.
#[derive(Clone)]
pub(crate) struct Entrant {
    pub name: String,
    pub kind: EntrantKind,
}

/// What makes an entrant's moves.
#[derive(Clone)]
pub(crate) enum EntrantKind {
    /// A program that this process runs.
    Engine(EngineCommand),
    /// One of the server's bots.
    Bot(BotLevel),
}

/// One game of the schedule.
pub(super) struct Pairing<'a> {
    /// The game's place in the schedule, from 1.
    pub number: usize,
    /// The entrants in seats 1 and 2.
    pub entrants: [&'a Entrant; 2],
    opening: Opening,
}

impl Schedule {
    /// A checksum of the settings that the server does not know, so that a run with others can be
    /// refused. It has only 16 bits, which tell next to nothing of a secret in a command.
    pub fn setup_checksum(entrants: &[Entrant], limits: TimeLimits) -> String {
        let mut hasher = crc32fast::Hasher::new();
        for entrant in entrants {
            hasher.update(entrant.name.as_bytes());
            let command = entrant.engine_command().map_or(0, EngineCommand::checksum);
            hasher.update(&command.to_le_bytes());
        }
        // The server knows only the sum of a time and the margin.
        hasher.update(&limits.margin.as_micros().to_le_bytes());
        format!("{:04x}", hasher.finalize() >> 16)
    }

    /// The number of games. `None` if a test decides that.
    pub fn game_count(&self) -> Option<usize> {
        match &self.openings {
            OpeningSource::List(openings) if self.sprt.is_none() => {
                Some(self.rounds * openings.len() * self.seatings().count())
            }
            _ => None,
        }
    }

    /// All the games, round by round, so that more rounds only add games at the end.
    pub(super) fn pairings(&self) -> impl Iterator<Item = Pairing<'_>> {
        let openings = (0..self.rounds).flat_map(|_| self.openings.iter());
        let games = openings.flat_map(|opening| iter::repeat(opening).zip(self.seatings()));
        (1..).zip(games).map(|(number, (opening, entrants))| Pairing { number, entrants, opening })
    }

    /// The label by which users find the match's games.
    pub(super) fn match_label(&self) -> Labels {
        [("match".into(), self.name.clone())].into()
    }

    /// The labels that every game of the match carries.
    pub(super) fn labels(&self) -> Labels {
        let mut labels = self.match_label();
        labels.insert("setup".into(), self.setup_checksum.clone());
        labels
    }

    /// The id of a pairing's game, such as `cup-3`. `attempt` counts from 0, and a game that is
    /// played again has it as a suffix, as in `cup-3r1`.
    pub(super) fn game_id(&self, pairing: &Pairing, attempt: usize) -> String {
        let suffix = if attempt == 0 { String::new() } else { format!("r{attempt}") };
        format!("{}-{}{suffix}", self.name, pairing.number)
    }

    /// The request that creates a pairing's game.
    pub(super) fn request(
        &self,
        pairing: &Pairing,
        attempt: usize,
    ) -> anyhow::Result<CreateGameRequest> {
        let cell = |&(row, col): &(i32, i32)| Cell { row: Some(row), col: Some(col) };
        Ok(CreateGameRequest {
            game_id: self.game_id(pairing, attempt),
            size: Some(self.setup.size),
            win_length: Some(self.setup.win_length),
            exact_length: self.setup.is_exact,
            players: pairing.entrants.map(Entrant::player).into(),
            time_control: Some(self.time_limits.time_control()?),
            opening: pairing.opening.iter().map(cell).collect(),
            labels: self.labels(),
            ..Default::default()
        })
    }

    /// Each pair of entrants, followed by the same pair with the seats swapped.
    fn seatings(&self) -> impl Iterator<Item = [&Entrant; 2]> {
        self.entrants.iter().enumerate().flat_map(|(index, one)| {
            let later_entrants = self.entrants[index + 1..].iter();
            later_entrants.flat_map(move |other| [[one, other], [other, one]])
        })
    }
}

impl<'a> Pairing<'a> {
    /// The entrant in seat 1 or 2.
    pub fn entrant(&self, seat: i32) -> &'a Entrant {
        let [first, second] = self.entrants;
        if seat == 2 { second } else { first }
    }
}

impl Entrant {
    /// The command that starts this entrant. `None` for a bot.
    pub(super) fn engine_command(&self) -> Option<&EngineCommand> {
        match &self.kind {
            EntrantKind::Engine(command) => Some(command),
            EntrantKind::Bot(_) => None,
        }
    }

    fn player(&self) -> Player {
        let mut player = Player { user_id: self.name.clone(), ..Default::default() };
        if let EntrantKind::Bot(level) = self.kind {
            player.set_bot(level);
        }
        player
    }
}
