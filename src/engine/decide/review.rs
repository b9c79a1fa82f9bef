//! Holds a stored event against the rules.

use super::Decision;
use crate::engine::{
    cell::Cell,
    command::Command,
    event::{Action, Event},
    game::Game,
    player::PlayerId,
    rules::Rules,
    state::GameState,
    time::TimeContext,
};

impl Game {
    /// Whether a game with these rules, created at that moment, would have begun just so.
    pub(crate) fn begins_with(
        rules: &Rules,
        stored: &GameState,
        time_context: TimeContext,
    ) -> bool {
        let game = Self::start(rules.clone(), context_for(stored, rules, time_context));
        matches_stored(game.state(), stored, rules)
    }

    /// Whether the referee, asked at that moment, would have logged just this event.
    pub(crate) fn review(&self, event: &Event, time_context: TimeContext) -> Result<(), String> {
        if self.is_in_opening()
            && (!matches!(event.action, Action::Moved(..))
                || event.time != self.update_time()
                || event.state.is_over())
        {
            return Err("it is not the rest of the opening".into());
        }
        // Only the start of the next turn tells how long the command waited.
        let decided =
            event.state.clocks.as_ref().map_or(time_context.now, |clocks| clocks.turn_start.time);
        let time_context = context_for(
            &event.state,
            self.rules(),
            TimeContext { decided_at: decided, ..time_context },
        );
        let is_stored = |decided: Event| {
            matches_stored(&decided.state, &event.state, self.rules())
                && Event { state: event.state.clone(), ..decided } == *event
        };
        if let Some(timeout) = self.timeout(time_context) {
            // Up to format 3, a game whose moves were all taken back counted as not begun.
            let earlier_timeout = self.timeout_after(self.mark_count(), time_context);
            if is_stored(timeout) || earlier_timeout.is_some_and(is_stored) {
                return Ok(());
            }
            return Err("the deadline had passed, and this is not its timeout".into());
        }
        if event.time < self.update_time() {
            return Err("it is earlier than the event before".into());
        }
        let decision = match command_for(event.action).ok_or("no deadline had passed")? {
            Command::Rule(ruling) => {
                self.decide_ruling_without_event_limit(ruling, None, time_context)
            }
            command => self.decide(command.into(), time_context),
        };
        let decided = match decision {
            Ok(Decision::New(decided)) => decided,
            Ok(Decision::Repeat(_)) => return Err("it repeats what was done already".into()),
            Err(refusal) => return Err(refusal.to_string()),
        };
        let note = event.ruling_details.as_ref().map_or("", |ruling_details| &ruling_details.note);
        if !is_stored(decided.with_note(note)) {
            return Err("its outcome is not what the rules give".into());
        }
        Ok(())
    }
}

/// An event is held against the rules of its time, and one that lacks clocks knew of no outage.
fn context_for<'a>(
    stored: &GameState,
    rules: &Rules,
    time_context: TimeContext<'a>,
) -> TimeContext<'a> {
    if stored.lacks_clocks(rules) { TimeContext::at(time_context.now) } else { time_context }
}

fn matches_stored(decided: &GameState, stored: &GameState, rules: &Rules) -> bool {
    let clocks = decided.clocks.clone().filter(|_| !stored.lacks_clocks(rules));
    GameState { clocks, ..decided.clone() } == *stored
}

/// `None` for a timeout, which nobody asks for.
fn command_for(action: Action) -> Option<Command> {
    Some(match action {
        Action::Moved(player, Cell { row, col }) => Command::Move {
            row: row.into(),
            col: col.into(),
            player: player.number(),
            by_server: true,
        },
        Action::Resigned(player) => Command::Resign { player: player.number() },
        Action::TimedOut(_) => return None,
        Action::Aborted => Command::Abort,
        Action::Declared(winner) => Command::Declare { winner: winner.map_or(0, PlayerId::number) },
        Action::DrawOffered(player) => Command::OfferDraw { player: player.number() },
        Action::Ruled(ruling) => Command::Rule(ruling),
    })
}
