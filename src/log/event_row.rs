//! The stored form of an event, and its checksum.

use serde::Deserialize;

use super::{
    checksum::checksum,
    damage::Damage,
    details::Details,
    event_record::{EventRecord, Payload},
    ids::{GameId, Position},
    stored_enum::{EventKind, StoredEnum},
    stored_rules::StoredRules,
};
use crate::engine::{
    Action, Cell, EndReason, GameState, InvalidField, PlayerId, Rules, Ruling, Status, Time,
    Version,
};

/// One row of `events`, not yet trusted.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct EventRow {
    pub position: i64,
    pub game: i64,
    pub previous: Option<i64>,
    pub version: i64,
    pub time: i64,
    pub kind: i64,
    pub player: Option<i64>,
    pub cell_row: Option<i64>,
    pub cell_col: Option<i64>,
    pub status: Option<i64>,
    pub winner: Option<i64>,
    pub next_player: Option<i64>,
    pub end_reason: Option<i64>,
    pub deadline: Option<i64>,
    pub game_id: Option<String>,
    pub rules: Option<String>,
    pub checksum: i64,
    /// JSON, for whatever an event needs that has no column.
    pub details: Option<String>,
}

impl EventRow {
    pub fn encode(record: &EventRecord) -> Self {
        let mut row = Self {
            position: record.position.0,
            game: record.game.0,
            previous: record.previous.map(|position| position.0),
            version: record.version.0.into(),
            time: record.time.0,
            ..Self::default()
        };
        row.kind = match record.payload {
            Payload::Created(..) => EventKind::Created.code(),
            Payload::Acted(action, ..) => row.encode_action(action).code(),
            Payload::Deleted(..) => EventKind::Deleted.code(),
        };
        if let Some(state) = record.state() {
            row.status = Some(state.status.code());
            row.winner = state.winner.map(player_column);
            row.next_player = state.next_player.map(player_column);
            row.end_reason = state.end_reason.map(StoredEnum::code);
            row.deadline = state.deadline.map(|time| time.0);
        }
        row.details = Details::of(record).and_then(|details| serde_json::to_string(&details).ok());
        if let Payload::Created(id, ..) | Payload::Deleted(id, _) = &record.payload {
            row.game_id = Some(id.as_str().to_owned());
        }
        if let Payload::Created(_, rules, _) = &record.payload {
            row.rules = serde_json::to_string(&StoredRules::new(rules)).ok();
        }
        row.checksum = row.checksum_with_game(row.game);
        row
    }

    pub fn decode(&self) -> Result<EventRecord, Damage> {
        let damage = |problem| Damage { position: Position(self.position), problem };
        if !self.is_intact() {
            return Err(damage("does not match its checksum"));
        }
        let stored = || {
            let rules: StoredRules =
                serde_json::from_str(self.rules.as_deref().unwrap_or_default())
                    .map_err(|_| InvalidField::new("rules", "cannot be read"))?;
            Rules::from_stored(rules.into_settings()?)
        };
        self.decode_columns(stored).map_err(|_| damage("has a value that cannot be read"))
    }

    pub fn is_intact(&self) -> bool {
        self.checksum == self.checksum_with_game(self.game)
    }

    /// The key of the row's game, given the game that it is `linked` to. A row whose own `game` was
    /// damaged must count against its true game, and spare the one that it names. The checksum tells.
    pub fn owner(&self, linked: Option<Position>) -> Position {
        let linked = if self.previous.is_some() { linked } else { Some(Position(self.position)) };
        linked
            .filter(|key| self.checksum == self.checksum_with_game(key.0))
            .unwrap_or(Position(self.game))
    }

    /// Reads the columns without looking at the checksum. Only a creation asks for `rules`.
    pub(super) fn decode_columns(
        &self,
        rules: impl FnOnce() -> Result<Rules, InvalidField>,
    ) -> Result<EventRecord, InvalidField> {
        let id = || GameId::parse(self.game_id.as_deref().unwrap_or_default());
        let details =
            self.details.as_deref().map_or(Ok(Details::when_null()), serde_json::from_str);
        let details = details.map_err(|_| InvalidField::new("details", "cannot be read"))?;
        let state = || {
            Ok::<_, InvalidField>(GameState {
                status: required("status", self.status, Status::from_code)?,
                winner: optional("winner", self.winner, PlayerId::new)?,
                next_player: optional("next_player", self.next_player, PlayerId::new)?,
                end_reason: optional("end_reason", self.end_reason, EndReason::from_code)?,
                deadline: self.deadline.map(Time),
                clocks: details.clocks(Time(self.time)),
                is_paused: details.paused,
                draw_offers: details.draw_offers.unwrap_or(0),
            })
        };
        let payload = match required("kind", Some(self.kind), EventKind::from_code)? {
            EventKind::Created => Payload::Created(id()?, rules()?, state()?),
            EventKind::Deleted => Payload::Deleted(id()?, details.deletion_cause()),
            kind => Payload::Acted(
                self.decode_action(kind, &details)?,
                state()?,
                details.into_ruling_details()?,
            ),
        };
        let version = |number: i64| number.try_into().ok().filter(|&number| number >= 1);
        Ok(EventRecord {
            position: Position(self.position),
            game: Position(self.game),
            previous: self.previous.map(Position),
            version: Version(required("version", Some(self.version), version)?),
            time: Time(self.time),
            payload: payload,
        })
    }

    /// Fills the columns that say who did what.
    fn encode_action(&mut self, action: Action) -> EventKind {
        let (kind, player) = match action {
            Action::Moved(player, cell) => {
                self.cell_row = Some(cell.row.into());
                self.cell_col = Some(cell.col.into());
                (EventKind::Moved, Some(player_column(player)))
            }
            Action::Resigned(player) => (EventKind::Resigned, Some(player_column(player))),
            Action::TimedOut(player) => (EventKind::TimedOut, Some(player_column(player))),
            Action::Aborted => (EventKind::Aborted, None),
            Action::Declared(_) => (EventKind::Declared, None),
            Action::DrawOffered(player) => (EventKind::DrawOffered, Some(player_column(player))),
            Action::Ruled(Ruling::Pause) => (EventKind::Paused, None),
            Action::Ruled(Ruling::Resume) => (EventKind::Resumed, None),
            Action::Ruled(Ruling::AddTime { player, .. }) => {
                (EventKind::TimeAdded, Some(player.into()))
            }
            Action::Ruled(Ruling::TakeBack { .. }) => (EventKind::TakenBack, None),
            Action::Ruled(Ruling::Overrule { .. }) => (EventKind::Overruled, None),
            Action::Ruled(Ruling::RevokeTokens { player }) => {
                (EventKind::TokensRevoked, Some(player.into()))
            }
        };
        self.player = player;
        kind
    }

    fn decode_action(&self, kind: EventKind, details: &Details) -> Result<Action, InvalidField> {
        let player = || required("player", self.player, PlayerId::new);
        let winner = || optional("winner", self.winner, PlayerId::new);
        Ok(match kind {
            EventKind::Created | EventKind::Deleted => {
                return Err(InvalidField::new("kind", "is no action"));
            }
            EventKind::Moved => {
                let row = required("row", self.cell_row, |row| row.try_into().ok())?;
                let col = required("col", self.cell_col, |col| col.try_into().ok())?;
                Action::Moved(player()?, Cell { row, col })
            }
            EventKind::Resigned => Action::Resigned(player()?),
            EventKind::TimedOut => Action::TimedOut(player()?),
            EventKind::Aborted => Action::Aborted,
            EventKind::Declared => Action::Declared(winner()?),
            EventKind::DrawOffered => Action::DrawOffered(player()?),
            EventKind::Paused => Action::Ruled(Ruling::Pause),
            EventKind::Resumed => Action::Ruled(Ruling::Resume),
            EventKind::TimeAdded => {
                let micros = required("details.added_time_us", details.added_time_us, Some)?;
                Action::Ruled(Ruling::AddTime { player: player()?.number(), micros })
            }
            EventKind::TakenBack => {
                Action::Ruled(Ruling::TakeBack { moves: details.cleared.len() as i32 })
            }
            EventKind::TokensRevoked => {
                Action::Ruled(Ruling::RevokeTokens { player: player()?.number() })
            }
            EventKind::Overruled => {
                Action::Ruled(Ruling::Overrule { winner: winner()?.map_or(0, PlayerId::number) })
            }
        })
    }

    /// A move to another free cell is still a legal game, so only a checksum can show the change.
    fn checksum_with_game(&self, game: i64) -> i64 {
        let numbers = [
            Some(self.position),
            Some(game),
            self.previous,
            Some(self.version),
            Some(self.time),
            Some(self.kind),
            self.player,
            self.cell_row,
            self.cell_col,
            self.status,
            self.winner,
            self.next_player,
            self.end_reason,
            self.deadline,
        ];
        checksum(numbers, [&self.game_id, &self.rules, &self.details].map(Option::as_deref))
    }
}

fn player_column(player: PlayerId) -> i64 {
    player.number().into()
}

fn required<T>(
    field: &str,
    value: Option<i64>,
    read: impl Fn(i64) -> Option<T>,
) -> Result<T, InvalidField> {
    value.and_then(read).ok_or_else(|| InvalidField::new(field, "is missing or out of range"))
}

fn optional<T>(
    field: &str,
    value: Option<i64>,
    read: impl Fn(i64) -> Option<T>,
) -> Result<Option<T>, InvalidField> {
    value.map(|_| required(field, value, read)).transpose()
}
