//! The stored form of an event, and how a record is encoded to it and decoded from it.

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
    Action, Cell, EndReason, GameState, InvalidField, Outcome, Phase, PlayerId, Rules, Ruling,
    Status, Time, Turn, Version,
};

/// One row of the table `events`, not yet checked. The fields are in the order of the columns.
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
    /// The row for a record, with its checksum.
    pub fn encode(record: &EventRecord) -> Self {
        let mut row = Self {
            position: record.position.0,
            game: record.game_key.0,
            previous: record.previous.map(|position| position.0),
            version: record.version.0.into(),
            time: record.time.0,
            ..Self::default()
        };
        row.kind = row.encode_payload(&record.payload).code();
        if let Some(state) = record.state() {
            row.status = Some(state.status().code());
            row.winner = state.winner().map(player_column);
            row.next_player = state.next_player().map(player_column);
            row.end_reason = state.end_reason().map(StoredEnum::code);
            row.deadline = state.deadline().map(|time| time.0);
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

    /// The kind that a record is stored with.
    pub fn kind_of(record: &EventRecord) -> EventKind {
        Self::default().encode_payload(&record.payload)
    }

    /// The record in this row, after checking the checksum and each value.
    pub fn decode(&self) -> Result<EventRecord, Damage> {
        let damage = |problem| Damage { position: Position(self.position), problem };
        if !self.matches_checksum() {
            return Err(damage("does not match its checksum"));
        }
        let stored_rules = || {
            let rules: StoredRules =
                serde_json::from_str(self.rules.as_deref().unwrap_or_default())
                    .map_err(|_| InvalidField::new("rules", "cannot be read"))?;
            Rules::from_stored(rules.into_settings()?)
        };
        self.decode_columns(stored_rules).map_err(|invalid| damage(damage_problem(&invalid)))
    }

    /// Whether the row matches its checksum.
    pub fn matches_checksum(&self) -> bool {
        self.checksum == self.checksum_with_game(self.game)
    }

    /// The key of the game that a damaged row belongs to. `linked` is the game that its `previous`
    /// leads to. If the checksum matches with that key, the column `game` itself is what was
    /// damaged, and the game that it now names must not be blamed.
    pub fn true_game_key(&self, linked: Option<Position>) -> Position {
        let linked = if self.previous.is_some() { linked } else { Some(Position(self.position)) };
        match linked {
            Some(key) if self.checksum == self.checksum_with_game(key.0) => key,
            _ => Position(self.game),
        }
    }

    /// Reads the columns without checking the checksum. `rules` is called only for a creation.
    pub(super) fn decode_columns(
        &self,
        rules: impl FnOnce() -> Result<Rules, InvalidField>,
    ) -> Result<EventRecord, InvalidField> {
        let id = || GameId::parse(self.game_id.as_deref().unwrap_or_default());
        let details =
            self.details.as_deref().map_or(Ok(Details::when_null()), serde_json::from_str);
        let details = details.map_err(|_| InvalidField::new("details", "cannot be read"))?;
        let state = || self.decode_state(&details);
        let payload = match required("kind", Some(self.kind), EventKind::from_code)? {
            EventKind::Created => Payload::Created(id()?, rules()?, state()?),
            EventKind::Deleted => Payload::Deleted(id()?, details.into_deletion_cause()?),
            kind => Payload::Acted(
                self.decode_action(kind, &details)?,
                state()?,
                details.into_ruling_details()?,
            ),
        };
        let parse_version = |number: i64| number.try_into().ok().filter(|&number| number >= 1);
        Ok(EventRecord {
            position: Position(self.position),
            game_key: Position(self.game),
            previous: self.previous.map(Position),
            version: Version(required("version", Some(self.version), parse_version)?),
            time: Time(self.time),
            payload,
        })
    }

    /// Reads the state after the event. The columns must describe either a turn or an outcome.
    fn decode_state(&self, details: &Details) -> Result<GameState, InvalidField> {
        let status = required("status", self.status, Status::from_code)?;
        let winner = optional("winner", self.winner, PlayerId::new)?;
        let next_player = optional("next_player", self.next_player, PlayerId::new)?;
        let end_reason = optional("end_reason", self.end_reason, EndReason::from_code)?;
        let draw_offers = details.draw_offers.unwrap_or(0);

        let status_word = status.word();
        let missing =
            |field| InvalidField::new(field, format!("is required with the status {status_word}"));
        let misplaced =
            |field| InvalidField::new(field, format!("does not fit the status {status_word}"));

        match (status, winner) {
            (Status::Won, None) => return Err(missing("winner")),
            (Status::Won, Some(_)) | (_, None) => {}
            (_, Some(_)) => return Err(misplaced("winner")),
        }
        let phase = if status == Status::InProgress {
            if end_reason.is_some() {
                return Err(misplaced("end_reason"));
            }
            Phase::InProgress(Turn {
                player: next_player.ok_or_else(|| missing("next_player"))?,
                deadline: self.deadline.map(Time),
                is_paused: details.paused,
                draw_offers,
            })
        } else {
            for (turn_field, is_set) in [
                ("next_player", next_player.is_some()),
                ("deadline_us", self.deadline.is_some()),
                ("details.paused", details.paused),
                ("details.draw_offers", draw_offers != 0),
            ] {
                if is_set {
                    return Err(misplaced(turn_field));
                }
            }
            let reason = end_reason.ok_or_else(|| missing("end_reason"))?;
            let outcome = Outcome::from_parts(status, winner, reason);
            Phase::Over(outcome.ok_or_else(|| misplaced("end_reason"))?)
        };
        Ok(GameState { phase, clocks: details.clocks(Time(self.time)) })
    }

    /// Fills the columns that say who did what, and returns the event's kind.
    fn encode_payload(&mut self, payload: &Payload) -> EventKind {
        let action = match *payload {
            Payload::Created(..) => return EventKind::Created,
            Payload::Deleted(..) => return EventKind::Deleted,
            Payload::Acted(action, ..) => action,
        };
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
            Action::Ruled(Ruling::Overrule { .. } | Ruling::Annul) => (EventKind::Overruled, None),
            Action::Ruled(Ruling::RevokeTokens { player }) => {
                (EventKind::TokensRevoked, Some(player.into()))
            }
            Action::Ruled(Ruling::Warn { player }) => (EventKind::Warned, Some(player.into())),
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
            EventKind::Warned => Action::Ruled(Ruling::Warn { player: player()?.number() }),
            EventKind::Overruled if self.status == Some(Status::Aborted.code()) => {
                Action::Ruled(Ruling::Annul)
            }
            EventKind::Overruled => {
                Action::Ruled(Ruling::Overrule { winner: winner()?.map_or(0, PlayerId::number) })
            }
        })
    }

    /// The row's checksum if its column `game` held this key. A move to another free cell is still
    /// a legal game, so only a checksum can show such a change.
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

/// What is wrong with a stored row that has an invalid field. A field of the state is named.
fn damage_problem(invalid: &InvalidField) -> &'static str {
    match invalid.field() {
        "winner" => "has an invalid winner",
        "next_player" => "has an invalid next_player",
        "end_reason" => "has an invalid end_reason",
        "deadline_us" => "has an invalid deadline",
        "details.paused" => "has an invalid details.paused",
        "details.draw_offers" => "has an invalid details.draw_offers",
        _ => "has a value that cannot be read",
    }
}

fn player_column(player: PlayerId) -> i64 {
    player.number().into()
}

/// Parses a column that must not be null.
fn required<T>(
    field: &str,
    value: Option<i64>,
    parse: impl Fn(i64) -> Option<T>,
) -> Result<T, InvalidField> {
    value.and_then(parse).ok_or_else(|| InvalidField::new(field, "is missing or out of range"))
}

/// Parses a column that may be null.
fn optional<T>(
    field: &str,
    value: Option<i64>,
    parse: impl Fn(i64) -> Option<T>,
) -> Result<Option<T>, InvalidField> {
    match value {
        Some(_) => required(field, value, parse).map(Some),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stored move with this state, and a checksum that matches.
    fn move_row(
        status: Status,
        winner: Option<i64>,
        next_player: Option<i64>,
        end_reason: Option<EndReason>,
    ) -> EventRow {
        with_checksum(EventRow {
            position: 2,
            game: 1,
            previous: Some(1),
            version: 2,
            kind: EventKind::Moved.code(),
            player: Some(1),
            cell_row: Some(0),
            cell_col: Some(0),
            status: Some(status.code()),
            winner,
            next_player,
            end_reason: end_reason.map(StoredEnum::code),
            ..EventRow::default()
        })
    }

    fn with_checksum(row: EventRow) -> EventRow {
        EventRow { checksum: row.checksum_with_game(row.game), ..row }
    }

    #[test]
    fn only_a_turn_and_the_ten_outcomes_decode_and_each_encodes_as_it_was() {
        let reasons = EndReason::ALL.iter().map(|&(reason, _)| Some(reason)).chain([None]);
        let mut valid_rows = 0;
        for reason in reasons {
            for &(status, _) in Status::ALL {
                for (winner, next_player) in
                    [(None, None), (Some(1), None), (None, Some(2)), (Some(1), Some(2))]
                {
                    let row = move_row(status, winner, next_player, reason);
                    if let Ok(record) = row.decode() {
                        assert_eq!(EventRow::encode(&record).checksum, row.checksum);
                        valid_rows += 1;
                    }
                }
            }
        }
        assert_eq!(valid_rows, 1 + 10);
    }

    #[test]
    fn a_state_that_makes_no_sense_is_reported_with_its_field() {
        let line = Some(EndReason::Line);
        let won = || move_row(Status::Won, Some(1), None, line);
        let won_with = |json: &str| with_checksum(EventRow { details: Some(json.into()), ..won() });
        for (row, field) in [
            (move_row(Status::Won, None, None, line), "winner"),
            (move_row(Status::InProgress, Some(1), Some(2), None), "winner"),
            (move_row(Status::InProgress, None, None, None), "next_player"),
            (move_row(Status::Won, Some(1), Some(2), line), "next_player"),
            (move_row(Status::InProgress, None, Some(2), line), "end_reason"),
            (move_row(Status::Draw, None, None, line), "end_reason"),
            (move_row(Status::Draw, None, None, None), "end_reason"),
            (with_checksum(EventRow { deadline: Some(1), ..won() }), "deadline"),
            (won_with(r#"{"paused":true}"#), "details.paused"),
            (won_with(r#"{"draw_offers":1}"#), "details.draw_offers"),
        ] {
            assert_eq!(row.decode().unwrap_err().problem, format!("has an invalid {field}"));
            let invalid = row.decode_columns(|| unreachable!("a move has no rules")).unwrap_err();
            assert!(invalid.to_string().starts_with(field), "{invalid}");
        }
    }
}
