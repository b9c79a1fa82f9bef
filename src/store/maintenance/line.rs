//! The lines of an export. Released names here never change.

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    engine::{Action, Cell, EndReason, PlayerId, Rules, Standing, Status, Time, Version},
    store::{
        Fact, GameId, Notice, Position, Record,
        row::{Coded, StoredRules, optional},
    },
};

pub(super) const FORMAT: &str = "tictactoe-events";
pub(super) const FORMAT_VERSION: u32 = 1;
/// The end of the year 9999, past which a protobuf timestamp is not valid.
const LAST_TIME_US: i64 = 253_402_300_799_999_999;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Header {
    pub format: String,
    pub version: u32,
    /// The last position that was ever used.
    #[serde(default)]
    pub head: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_positions: Vec<(i64, i64)>,
}

/// Shows that the file was not cut short.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Footer {
    pub count: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventLine {
    position: i64,
    game_id: String,
    version: i32,
    time_us: i64,
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    rules: Option<StoredRules>,
    #[serde(skip_serializing_if = "Option::is_none")]
    player: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    col: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    winner: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_player: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    end_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline_us: Option<i64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Created,
    Moved,
    Resigned,
    TimedOut,
    Aborted,
    Deleted,
}

impl EventLine {
    pub fn new(Notice { game_id, record }: &Notice) -> Self {
        let (kind, rules, player, cell) = match record.fact {
            Fact::Created(_, ref rules, _) => {
                (Kind::Created, Some(StoredRules::new(rules)), None, None)
            }
            Fact::Acted(Action::Moved(player, cell), _) => {
                (Kind::Moved, None, Some(player), Some(cell))
            }
            Fact::Acted(Action::Resigned(player), _) => (Kind::Resigned, None, Some(player), None),
            Fact::Acted(Action::TimedOut(player), _) => (Kind::TimedOut, None, Some(player), None),
            Fact::Acted(Action::Aborted, _) => (Kind::Aborted, None, None, None),
            Fact::Deleted(_) => (Kind::Deleted, None, None, None),
        };
        let standing = record.standing();
        Self {
            position: record.position.0,
            game_id: game_id.to_string(),
            version: record.version.0,
            time_us: record.time.0,
            kind,
            rules,
            player: player.map(PlayerId::number),
            row: cell.map(|cell| cell.row),
            col: cell.map(|cell| cell.col),
            status: standing.map(|standing| standing.status.word().to_owned()),
            winner: standing.and_then(|standing| standing.winner).map(PlayerId::number),
            next_player: standing.and_then(|standing| standing.next_player).map(PlayerId::number),
            end_reason: standing
                .and_then(|standing| standing.end_reason)
                .map(|it| it.word().to_owned()),
            deadline_us: standing.and_then(|standing| standing.deadline).map(|time| time.0),
        }
    }

    /// The record comes unlinked: its `game` is its own position, and it has no `previous`.
    pub fn into_notice(mut self) -> anyhow::Result<Notice> {
        ensure!((0..=LAST_TIME_US).contains(&self.time_us), "time_us is out of range");
        ensure!(self.version >= 1, "version must be 1 or more");
        let game_id = GameId::parse(&self.game_id)?;
        let player = self.player;
        let player = || player.and_then(PlayerId::new).context("player must be 1 to 16");
        let fact = match self.kind {
            Kind::Created => {
                let settings = self.rules.take().context("rules is required")?.into_settings();
                let rules =
                    Rules::from_settings(settings.context("bot must be easy, medium or hard")?)?;
                Fact::Created(game_id.clone(), Box::new(rules), self.standing()?)
            }
            Kind::Moved => {
                let (row, col) = self.row.zip(self.col).context("row and col are required")?;
                Fact::Acted(Action::Moved(player()?, Cell { row, col }), self.standing()?)
            }
            Kind::Resigned => Fact::Acted(Action::Resigned(player()?), self.standing()?),
            Kind::TimedOut => Fact::Acted(Action::TimedOut(player()?), self.standing()?),
            Kind::Aborted => Fact::Acted(Action::Aborted, self.standing()?),
            Kind::Deleted => Fact::Deleted(game_id.clone()),
        };
        let (position, version, time) =
            (Position(self.position), Version(self.version), Time(self.time_us));
        Ok(Notice {
            game_id,
            record: Record { position, game: position, previous: None, version, time, fact },
        })
    }

    fn standing(&self) -> anyhow::Result<Standing> {
        let Some(status) = self.status.as_deref().and_then(Status::from_word) else {
            bail!("status must be in_progress, won, draw or aborted");
        };
        Ok(Standing {
            status,
            winner: optional(self.winner, PlayerId::new).context("winner must be 1 to 16")?,
            next_player: optional(self.next_player, PlayerId::new)
                .context("next_player must be 1 to 16")?,
            end_reason: optional(self.end_reason.as_deref(), EndReason::from_word)
                .context("end_reason must be line, board_full, resignation, timeout or aborted")?,
            deadline: self.deadline_us.map(Time),
        })
    }
}
