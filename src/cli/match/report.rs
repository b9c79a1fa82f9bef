//! A match's standings, as text for people and as JSON for programs.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::{
    cli::terminal::padding,
    client::{escape, escape_json},
    contest::{
        EntrantScore, Standings,
        statistics::{EloEstimate, Sprt, SprtBounds, SprtHypothesis},
    },
};

const NAME_HEADING: &str = "ENTRANT";
const HEADINGS: [&str; 8] =
    ["WINS", "DRAWS", "LOSSES", "POINTS", "CRASHES", "ILLEGAL_MOVES", "TIMEOUTS", "OVERRUNS"];

pub(super) fn text(standings: &Standings) -> String {
    let mut lines = table(&standings.ranked());
    lines.push(String::new());
    lines.push(describe_games(standings));
    if let Some([first, second]) = standings.rivals()
        && let Some(EloEstimate { difference, low, high }) = standings.elo()
    {
        let subject = escape(&format!("Elo of {} over {}", first.name, second.name));
        lines.push(format!("{subject}: {difference:+.0} (95% interval: {low:+.0} to {high:+.0})"));
        if let Some(sprt) = standings.sprt() {
            let SprtBounds { elo0, elo1 } = sprt.bounds;
            lines.push(format!("SPRT of {elo0:+} against {elo1:+}: {}", describe_evidence(sprt)));
            lines.push(match sprt.accepted {
                Some(SprtHypothesis::H1) => {
                    format!("H1 is accepted: the {subject} is above {elo0:+}.")
                }
                Some(SprtHypothesis::H0) => {
                    format!("H0 is accepted: the {subject} is below {elo1:+}.")
                }
                None if standings.is_test_over() => "Undecided: the games only repeat.".into(),
                None => "Undecided: it needs more games.".into(),
            });
        }
    }
    lines.join("\n")
}

pub(super) fn json(name: &str, standings: &Standings, is_finished: bool) -> String {
    let elo = standings.rivals().zip(standings.elo()).map(|([first, second], estimate)| {
        let mut elo = json!(estimate);
        elo["of"] = json!(first.name);
        elo["over"] = json!(second.name);
        elo
    });
    let summary = json!({
        "match": name,
        "finished": is_finished,
        "table": standings.ranked(),
        "games": standings.games(),
        "distinct_games": standings.distinct_games(),
        "elo": elo,
        "sprt": standings.sprt(),
    });
    escape_json(&summary.to_string())
}

/// One line for a progress bar, such as `ann 3.5, bob 2.5`.
pub(super) fn running_score(standings: &Standings) -> String {
    let points = |score: &EntrantScore| format!("{} {:.1}", score.name, score.points);
    let mut parts = Vec::from_iter(standings.ranked().into_iter().map(points));
    parts.extend(standings.sprt().map(describe_evidence));
    escape(&parts.join(", "))
}

fn table(scores: &[&EntrantScore]) -> Vec<String> {
    let names = Vec::from_iter(scores.iter().map(|score| escape(&score.name)));
    let width = names.iter().map(|name| name.width()).fold(NAME_HEADING.len(), usize::max);
    let mut lines = vec![format!("{NAME_HEADING:width$}  {}", HEADINGS.join("  "))];
    for (name, score) in names.iter().zip(scores) {
        let cells = [
            score.wins.to_string(),
            score.draws.to_string(),
            score.losses.to_string(),
            format!("{:.1}", score.points),
            score.crashes.to_string(),
            score.illegal_moves.to_string(),
            score.timeouts.to_string(),
            score.overruns.to_string(),
        ];
        let mut line = format!("{name}{}", padding(name, width));
        for (cell, heading) in cells.iter().zip(HEADINGS) {
            line += &format!("  {cell:>0$}", heading.len());
        }
        lines.push(line);
    }
    lines
}

fn describe_games(standings: &Standings) -> String {
    let (games, distinct) = (standings.games(), standings.distinct_games());
    if distinct == games {
        return format!("Games: {games}, all distinct");
    }
    let advice = "Repeats add no evidence, so use --random-openings.";
    format!("Games: {games}, of which {distinct} distinct. {advice}")
}

fn describe_evidence(sprt: &Sprt) -> String {
    format!("LLR {:+.2} of ±{:.2} after {} games", sprt.llr, Sprt::threshold(), 2 * sprt.pairs())
}
