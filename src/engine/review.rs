//! Holds a stored event against the rules.

use super::{
    board::Cell,
    decide::{Decision, Wish},
    event::{Action, Event, Standing},
    game::Game,
    player::PlayerId,
    rules::Rules,
    turns::Moment,
};

impl Game {
    /// Whether a game with these rules, created at that moment, would have begun just so.
    pub(crate) fn begins_with(rules: &Rules, stored: &Standing, moment: Moment) -> bool {
        let game = Self::start(rules.clone(), moment_for(stored, rules, moment));
        is_stored_as(game.standing(), stored, rules)
    }

    /// Whether the referee, asked at that moment, would have logged just this event.
    pub(crate) fn review(&self, event: &Event, moment: Moment) -> Result<(), String> {
        if self.is_in_opening()
            && (!matches!(event.action, Action::Moved(..))
                || event.time != self.update_time()
                || event.standing.is_over())
        {
            return Err("it is not the rest of the opening".into());
        }
        // Only the start of the next turn tells how long the command waited.
        let decided = event.standing.clocks.as_ref().map_or(moment.now, |clocks| clocks.turn.time);
        let moment = moment_for(&event.standing, self.rules(), Moment { decided, ..moment });
        let is_stored = |decided: Event| {
            is_stored_as(&decided.standing, &event.standing, self.rules())
                && Event { standing: event.standing.clone(), ..decided } == *event
        };
        if let Some(timeout) = self.timeout(moment) {
            // Up to format 3, a game whose moves were all taken back counted as not begun.
            let earlier_timeout = self.timeout_after(self.mark_count(), moment);
            if is_stored(timeout) || earlier_timeout.is_some_and(is_stored) {
                return Ok(());
            }
            return Err("the deadline had passed, and this is not its timeout".into());
        }
        if event.time < self.update_time() {
            return Err("it is earlier than the event before".into());
        }
        let decision = match wish_for(event.action).ok_or("no deadline had passed")? {
            Wish::Rule(ruling) => self.rule_at_any_length(ruling, None, moment),
            wish => self.decide(wish.into(), moment),
        };
        let decided = match decision {
            Ok(Decision::New(decided)) => decided,
            Ok(Decision::Repeat(_)) => return Err("it repeats what was done already".into()),
            Err(refusal) => return Err(refusal.to_string()),
        };
        let note = event.annex.as_ref().map_or("", |annex| &annex.note);
        if !is_stored(decided.with_note(note)) {
            return Err("its outcome is not what the rules give".into());
        }
        Ok(())
    }
}

/// An event is held against the rules of its time, and one that lacks clocks knew of no outage.
fn moment_for<'a>(stored: &Standing, rules: &Rules, moment: Moment<'a>) -> Moment<'a> {
    if stored.lacks_clocks(rules) { Moment::at(moment.now) } else { moment }
}

fn is_stored_as(decided: &Standing, stored: &Standing, rules: &Rules) -> bool {
    let clocks = decided.clocks.clone().filter(|_| !stored.lacks_clocks(rules));
    Standing { clocks, ..decided.clone() } == *stored
}

/// `None` for a timeout, which nobody asks for.
fn wish_for(action: Action) -> Option<Wish> {
    Some(match action {
        Action::Moved(player, Cell { row, col }) => Wish::Move {
            row: row.into(),
            col: col.into(),
            player: player.number(),
            by_server: true,
        },
        Action::Resigned(player) => Wish::Resign { player: player.number() },
        Action::TimedOut(_) => return None,
        Action::Aborted => Wish::Abort,
        Action::Declared(winner) => Wish::Declare { winner: winner.map_or(0, PlayerId::number) },
        Action::DrawOffered(player) => Wish::OfferDraw { player: player.number() },
        Action::Ruled(ruling) => Wish::Rule(ruling),
    })
}
