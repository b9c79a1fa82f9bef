//! Which games a list wants.

use std::ops::Range;

use crate::{
    engine::{GameSummary, Labels, Player, Status, Time, has_labels},
    log::StoredEnum,
    store::{IndexFilter, label_tag, user_tag},
};

/// A game must pass every part of this.
pub(crate) struct GameFilter {
    /// `None` allows every status.
    pub status: Option<StatusFilter>,
    pub labels: Labels,
    pub user: Option<UserFilter>,
    /// The times at which the game may have been created.
    pub created: Option<Range<Time>>,
}

#[derive(Clone, Copy)]
pub(crate) enum StatusFilter {
    Exactly(Status),
    Finished,
}

/// The user whose games are wanted.
pub(crate) struct UserFilter {
    pub id: String,
    /// The user must be to move, in a game that is not paused.
    pub on_turn: bool,
    /// This user must have another seat.
    pub opponent_id: Option<String>,
}

impl GameFilter {
    /// The part of the filter that the indexes can answer. They do not know whose turn it is,
    /// because a move only appends to the log.
    pub(super) fn for_indexes(&self) -> IndexFilter {
        let all_statuses = Status::ALL.iter().map(|&(status, _)| status);
        let statuses = all_statuses.filter(|&status| self.allows(status)).collect();
        let users = self.user.iter().flat_map(|user| [Some(&user.id), user.opponent_id.as_ref()]);
        let user_tags = users.flatten().map(|id| user_tag(id));
        IndexFilter { statuses, tags: user_tags.chain(self.labels.iter().map(label_tag)).collect() }
    }

    pub(super) fn matches(&self, game: &GameSummary) -> bool {
        self.allows(game.state.status())
            && has_labels(game.rules.labels(), &self.labels)
            && self.user.as_ref().is_none_or(|user| user.matches(game))
            && self.created.as_ref().is_none_or(|span| span.contains(&game.create_time))
    }

    fn allows(&self, status: Status) -> bool {
        let is_in_progress = status == Status::InProgress;
        let fits_turn = is_in_progress || self.user.as_ref().is_none_or(|user| !user.on_turn);
        let fits_status = match self.status {
            None => true,
            Some(StatusFilter::Exactly(wanted)) => status == wanted,
            Some(StatusFilter::Finished) => !is_in_progress,
        };
        fits_turn && fits_status
    }
}

impl UserFilter {
    fn matches(&self, game: &GameSummary) -> bool {
        let players = game.rules.players();
        let seats_of = |id: &str| players.iter().filter(|player| player.user_id == id).count();
        let has_opponent = match &self.opponent_id {
            None => true,
            Some(id) if *id == self.id => seats_of(id) >= 2,
            Some(id) => seats_of(id) >= 1,
        };
        let is_on_turn = player_to_move(game).is_some_and(|player| player.user_id == self.id);
        seats_of(&self.id) >= 1 && has_opponent && (is_on_turn || !self.on_turn)
    }
}

/// `None` if the game is over or paused.
fn player_to_move(game: &GameSummary) -> Option<&Player> {
    let seat = game.state.next_player().filter(|_| !game.state.is_paused())?;
    game.rules.player(seat)
}
