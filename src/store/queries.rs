//! The searches of the derived tables, whose SQL is the same everywhere. Each one uses an index.

use crate::{
    engine::Status,
    log::{Coded, OutageRow},
};

pub(super) const GAME_COLUMNS: &str = "g.game, g.game_id, g.status, g.version, g.last_position, \
    g.eliminated, g.winning_line, g.active_time, g.deadline, g.bot_turn_time, g.has_clock, \
    g.checksum";

/// The row of `head`, and the last positions of the log's two tables.
pub(super) const ENDS: &str = "SELECT (SELECT position FROM head), (SELECT alive_time FROM head),
    (SELECT checksum FROM head),
    (SELECT max(position) FROM events), (SELECT max(last_position) FROM lost_positions)";

/// For the key `$1`. A row that is linked to the game's rows may be one of them, whatever it says.
pub(super) const STRAYS: &str = "
    WITH own AS (SELECT position, previous FROM events WHERE position >= $1 AND game = $1)
    SELECT * FROM events WHERE position >= $1 AND (position = $1 OR game = $1 OR previous = $1
        OR position IN (SELECT previous FROM own) OR previous IN (SELECT position FROM own))";

#[derive(Clone, Debug, Default)]
pub(crate) struct GameFilter {
    pub status: Option<Status>,
    /// A game must have them all.
    pub tags: Vec<String>,
}

/// A stored time by which a game may need attention.
#[derive(Clone, Copy)]
pub(crate) enum Due {
    Deadline,
    BotTurn,
    /// The time of the last event, among games with this status.
    Quiet(Status),
}

/// Its time, key, id and version.
pub(crate) type DueGame = (i64, i64, String, i64);

impl GameFilter {
    /// Takes a key to stay below, a limit, and the tags.
    pub(super) fn sql(&self) -> String {
        const PAGE: &str = "game < $1 ORDER BY game DESC LIMIT $2";
        let has_tag = |index| {
            format!("EXISTS (SELECT 1 FROM game_tags WHERE game = t.game AND tag = ${index}) AND ")
        };
        let others: String = (4..self.tags.len() + 3).map(has_tag).collect();
        let tagged = |status: Status| {
            let search = format!("game_tags AS t WHERE tag = $3 AND status = {}", status.code());
            format!("SELECT * FROM (SELECT game FROM {search} AND {others}{PAGE}) AS page")
        };
        let condition = match self.status {
            None if self.tags.is_empty() => String::new(),
            Some(status) if self.tags.is_empty() => format!("status = {} AND", status.code()),
            Some(status) => format!("game IN ({}) AND", tagged(status)),
            // One index serves both: without a status, take a page of each and merge them.
            None => {
                let pages: Vec<_> = Status::ALL.iter().map(|known| tagged(known.0)).collect();
                format!("game IN ({}) AND", pages.join(" UNION ALL "))
            }
        };
        format!("SELECT * FROM games WHERE {condition} {PAGE}")
    }
}

impl Due {
    /// Takes the latest time, the time and key to start after, and a limit.
    pub(super) fn sql(self) -> String {
        let (time, condition) = match self {
            Self::Deadline => ("deadline", String::new()),
            Self::BotTurn => ("bot_turn_time", String::new()),
            Self::Quiet(status) => ("active_time", format!("status = {} AND", status.code())),
        };
        format!(
            "SELECT {time}, game, game_id, version FROM games WHERE {condition} {time} <= $1
            AND ({time}, game) > ($2, $3) ORDER BY {time}, game LIMIT $4"
        )
    }
}

pub(super) fn outage_row(
    (number, after_position, start_us, end_us): (i64, i64, i64, i64),
) -> OutageRow {
    OutageRow { number, after_position, start_us, end_us }
}
