//! Judges a stored event again, to check that the rules would have decided just that event.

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
    /// Whether a game with these rules, created at that time, would begin in the stored state.
    pub(crate) fn begins_with(
        rules: &Rules,
        stored: &GameState,
        time_context: TimeContext,
    ) -> bool {
        let game = Self::start(rules.clone(), context_for(stored, rules, time_context));
        matches_stored(game.state(), stored, rules)
    }

    /// Checks that the referee, asked at that time, would have logged exactly this event next.
    pub(crate) fn review(&self, event: &Event, time_context: TimeContext) -> Result<(), String> {
        if self.is_in_opening() && !self.continues_opening(event) {
            return Err("it is not the rest of the opening".into());
        }
        // Only the start of the next turn tells how long the command waited.
        let decided_at =
            event.state.clocks().map_or(time_context.now, |clocks| clocks.turn_start.time);
        let time_context =
            context_for(&event.state, self.rules(), TimeContext { decided_at, ..time_context });
        let matches_event = |decided: Event| {
            matches_stored(&decided.state, &event.state, self.rules())
                && Event { state: event.state.clone(), ..decided } == *event
        };
        if let Some(timeout) = self.decide_timeout(time_context) {
            // Up to format 3, a game whose moves were all taken back counted as not begun.
            let format_3_timeout = self.timeout_after(self.mark_count(), time_context);
            if matches_event(timeout) || format_3_timeout.is_some_and(matches_event) {
                return Ok(());
            }
            return Err("the deadline had passed, and this is not its timeout".into());
        }
        if event.time < self.update_time() {
            return Err("it is earlier than the event before".into());
        }
        let decision = match command_for(event.action).ok_or("no deadline had passed")? {
            Command::Ruling(ruling) => {
                self.decide_ruling_without_take_back_limit(ruling, None, time_context)
            }
            command => self.decide(command.into(), time_context),
        };
        let decided = match decision {
            Ok(Decision::New(decided)) => decided,
            Ok(Decision::Repeat(_)) => return Err("it repeats what was done already".into()),
            Err(refusal) => return Err(refusal.to_string()),
        };
        let annotation = event.ruling_details.as_ref().map(|details| details.annotation());
        if !matches_event(decided.annotated(annotation.unwrap_or_default())) {
            return Err("its outcome is not what the rules give".into());
        }
        Ok(())
    }

    /// Whether the event can be part of an opening: a move at the time of the game's creation that
    /// does not end the game.
    fn continues_opening(&self, event: &Event) -> bool {
        matches!(event.action, Action::Moved(..))
            && event.time == self.update_time()
            && !event.state.is_over()
    }
}

/// The context in which a stored state was decided. One that lacks clocks ignored all outages.
fn context_for<'a>(
    stored: &GameState,
    rules: &Rules,
    time_context: TimeContext<'a>,
) -> TimeContext<'a> {
    if stored.lacks_clocks(rules) { TimeContext::at(time_context.now) } else { time_context }
}

/// Whether the two states are equal, apart from clocks that the stored one's format did not have.
fn matches_stored(decided: &GameState, stored: &GameState, rules: &Rules) -> bool {
    decided.phase == stored.phase && (stored.lacks_clocks(rules) || decided.clocks == stored.clocks)
}

/// The command that leads to an action. `None` for a timeout, which nobody asks for.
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
        Action::Ruled(ruling) => Command::Ruling(ruling),
    })
}
