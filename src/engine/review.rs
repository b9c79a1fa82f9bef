//! Holds a stored event against the rules.

use super::{
    board::Cell,
    decide::{Decision, Wish},
    event::{Action, Event},
    game::Game,
    player::PlayerId,
    turns::Moment,
};

impl Game {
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
        let moment = Moment { decided, ..moment };
        match self.timeout(moment) {
            Some(timeout) if timeout == *event => return Ok(()),
            Some(_) => return Err("the deadline had passed, and this is not its timeout".into()),
            None => {}
        }
        let wish = wish_for(event.action).ok_or("no deadline had passed")?;
        let decided = match self.decide(wish.into(), moment) {
            Ok(Decision::New(decided)) => decided,
            Ok(Decision::Repeat(_)) => return Err("it repeats what was done already".into()),
            Err(refusal) => return Err(refusal.to_string()),
        };
        if decided.time != event.time {
            return Err("it is earlier than the event before".into());
        }
        let note = event.annex.as_ref().map_or("", |annex| &annex.note);
        if decided.with_note(note) != *event {
            return Err("its outcome is not what the rules give".into());
        }
        Ok(())
    }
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
