//! A match's results, for people and for programs.

use std::fmt;

use serde::Serialize;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::schedule::Schedule;
use crate::{
    cli::terminal::game::{escape, padding},
    proto::{Game, GameStatus},
};

/// Standard deviations on each side of a 95% interval.
const Z_95: f64 = 1.959_964;

pub(crate) struct Standings {
    name: String,
    /// In the order of entry.
    rows: Vec<EntrantScore>,
}

#[derive(Default, Serialize)]
struct EntrantScore {
    name: String,
    wins: u32,
    draws: u32,
    losses: u32,
    points: f64,
}

/// How much stronger one entrant is than the other. JSON has `null` for an infinite number.
#[derive(Debug, Serialize)]
struct EloEstimate<'a> {
    of: &'a str,
    over: &'a str,
    difference: f64,
    low: f64,
    high: f64,
}

impl Standings {
    pub fn new(schedule: &Schedule) -> Self {
        let names = schedule.entrants.iter().map(|entrant| entrant.name.clone());
        let rows = names.map(|name| EntrantScore { name, ..Default::default() }).collect();
        Self { name: schedule.name.clone(), rows }
    }

    /// An aborted game counts for nobody.
    pub fn count(&mut self, game: &Game) {
        for (seat, player) in (1..).zip(&game.players) {
            let Some(row) = self.rows.iter_mut().find(|row| row.name == player.user_id) else {
                continue;
            };
            match game.status() {
                GameStatus::Won if game.winner() == seat => row.wins += 1,
                GameStatus::Won => row.losses += 1,
                GameStatus::Draw => row.draws += 1,
                _ => {}
            }
            row.points = f64::from(row.wins) + f64::from(row.draws) / 2.0;
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        json!({ "match": self.name, "table": self.ranked(), "elo": self.elo() })
    }

    fn ranked(&self) -> Vec<&EntrantScore> {
        let mut rows = Vec::from_iter(&self.rows);
        rows.sort_by(|one, other| other.points.total_cmp(&one.points));
        rows
    }

    fn elo(&self) -> Option<EloEstimate<'_>> {
        let [first, second] = self.rows.as_slice() else { return None };
        let (score, margin) = first.score()?;
        Some(EloEstimate {
            of: &first.name,
            over: &second.name,
            difference: elo(score),
            low: elo(score - margin),
            high: elo(score + margin),
        })
    }
}

impl EntrantScore {
    /// The mean points of a game, and how far its 95% interval reaches on each side.
    fn score(&self) -> Option<(f64, f64)> {
        let games = Some(f64::from(self.wins + self.draws + self.losses)).filter(|&it| it > 0.0)?;
        let mean = self.points / games;
        let mean_square = (f64::from(self.wins) + f64::from(self.draws) / 4.0) / games;
        let variance = mean_square - mean * mean;
        if variance > 0.0 {
            return Some((mean, Z_95 * (variance / games).sqrt()));
        }
        // Games that all ended alike show no spread. Wilson's bound says how common another result
        // could still be.
        let unseen = Z_95 * Z_95 / (games + Z_95 * Z_95);
        Some((mean, unseen * mean.max(1.0 - mean)))
    }
}

fn elo(score: f64) -> f64 {
    let score = score.clamp(0.0, 1.0);
    400.0 * (score / (1.0 - score)).log10()
}

impl fmt::Display for Standings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let heading = "ENTRANT";
        let width =
            self.rows.iter().map(|row| escape(&row.name).width()).fold(heading.len(), usize::max);
        write!(out, "{heading:width$}  WINS  DRAWS  LOSSES  POINTS")?;
        for EntrantScore { name, wins, draws, losses, points } in self.ranked() {
            let name = escape(name);
            let gap = padding(&name, width);
            write!(out, "\n{name}{gap}  {wins:>4}  {draws:>5}  {losses:>6}  {points:>6.1}")?;
        }
        if let Some(EloEstimate { of, over, difference, low, high }) = self.elo() {
            let (of, over) = (escape(of), escape(over));
            write!(out, "\n\nElo of {of} over {over}: {difference:+.0}")?;
            write!(out, " (95% interval: {low:+.0} to {high:+.0})")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elo_has_the_usual_interval_and_a_wide_one_after_games_that_all_ended_alike() {
        for ([wins, draws, losses], expected) in [
            ([60, 20, 20], "+147 (95% interval: +86 to +218)"),
            ([1, 0, 1], "+0 (95% interval: -inf to +inf)"),
            ([10, 0, 0], "+inf (95% interval: +166 to +inf)"),
            ([0, 10, 0], "+0 (95% interval: -99 to +99)"),
        ] {
            let points = f64::from(wins) + f64::from(draws) / 2.0;
            let first = EntrantScore { name: "ann".into(), wins, draws, losses, points };
            let table =
                Standings { name: String::new(), rows: vec![first, EntrantScore::default()] }
                    .to_string();
            assert!(table.ends_with(expected), "{table}");
        }
    }
}
