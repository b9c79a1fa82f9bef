//! What one transaction writes.

use std::collections::BTreeMap;

use super::derived::{GameRow, HeadRow, tags_of};
use crate::{
    engine::Moment,
    log::{Chain, Coded, Notice, OutageRow},
};

/// Written in the order of these fields.
#[derive(Default)]
pub(crate) struct Changes {
    pub notices: Vec<Notice>,
    /// The first and last of each range.
    pub lost_positions: Vec<(i64, i64)>,
    pub outages: Vec<OutageRow>,
    /// Rows of which only the place in the log is written, which is in no index.
    pub(super) caught_up: BTreeMap<i64, GameRow>,
    /// By key, so that a game is written once and the table is walked in order.
    pub(super) games: BTreeMap<i64, GameRow>,
    /// The status for each game and tag.
    pub(super) tags: BTreeMap<(i64, String), i64>,
    /// The keys of games whose rows lose their checksum, and so stay `LOG_DAMAGED`.
    pub damaged: Vec<i64>,
    pub removed_events: Vec<i64>,
    pub removed_games: Vec<i64>,
    pub head: Option<HeadRow>,
}

impl Changes {
    /// The number of rows to write.
    pub fn len(&self) -> usize {
        let log = self.notices.len()
            + self.lost_positions.len()
            + self.outages.len()
            + self.removed_events.len();
        let games = self.caught_up.len() + self.games.len() + self.removed_games.len();
        log + games + self.tags.len() + self.damaged.len() + usize::from(self.head.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Writes the game's whole row.
    pub fn save_game(&mut self, chain: &Chain) {
        self.games.insert(chain.key().0, GameRow::new(chain));
    }

    /// The same, with as late a time for the next look at its deadline as is safe from now on.
    pub fn save_game_at(&mut self, chain: &Chain, Moment { now, outages }: Moment) {
        let game = chain.game();
        let deadline = game.deadline(outages).map(|time| game.safe_until(time, now).0);
        self.games.insert(chain.key().0, GameRow { deadline, ..GameRow::new(chain) });
    }

    /// The keys of games under clocks that have moved on, with the time for the next look at each.
    /// It is below the stored one only if the system clock went back.
    pub(super) fn clock_bounds(&self) -> Vec<(i64, Option<i64>)> {
        self.caught_up
            .values()
            .filter(|row| row.has_clock == 1)
            .map(|row| (row.game, row.deadline))
            .collect()
    }

    /// Writes how far a game in progress has come, and leaves its stored times as they are.
    pub fn save_progress(&mut self, chain: &Chain) {
        let key = chain.key().0;
        let rows =
            if self.games.contains_key(&key) { &mut self.games } else { &mut self.caught_up };
        rows.insert(key, GameRow::new(chain));
    }

    /// Lists the game under each of its tags, with its status.
    pub fn save_tags(&mut self, chain: &Chain) {
        for tag in tags_of(chain.game().rules()) {
            self.tags.insert((chain.key().0, tag), chain.game().status().code());
        }
    }
}
