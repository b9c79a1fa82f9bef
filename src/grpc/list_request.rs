//! Validates a `ListGames` request, and turns it into the service's query.

use std::ops::Range;

use prost_types::Timestamp;

use super::{from_proto::page_size, pagination};
use crate::{
    engine::{InvalidField, MAX_USER_ID_BYTES, Status, Time, check_labels},
    proto::{GameStatus, ListGamesRequest},
    service::{GameFilter, ListQuery, Result, StatusFilter, UserFilter},
};

const DEFAULT_GAMES_PER_PAGE: u16 = 50;
/// The seconds of a protobuf timestamp, from the year 1 to the year 9999.
const TIMESTAMP_SECONDS: Range<i64> = -62_135_596_800..253_402_300_800;

pub(super) fn query(request: &ListGamesRequest) -> Result<ListQuery> {
    let status = status_filter(request)?;
    let user = user_filter(request)?;
    check_labels(&request.labels)?;
    let created = creation_span(request)?;
    Ok(ListQuery {
        filter: GameFilter { status, labels: request.labels.clone(), user, created },
        limit: page_size(request.page_size, DEFAULT_GAMES_PER_PAGE)?.into(),
        before: pagination::parse_page_token(request)?,
        with_boards: request.with_boards,
    })
}

fn status_filter(request: &ListGamesRequest) -> Result<Option<StatusFilter>, InvalidField> {
    let status = match GameStatus::try_from(request.status) {
        Ok(GameStatus::Unspecified) => {
            return Ok(request.finished.then_some(StatusFilter::Finished));
        }
        Ok(GameStatus::InProgress) => Status::InProgress,
        Ok(GameStatus::Won) => Status::Won,
        Ok(GameStatus::Draw) => Status::Draw,
        Ok(GameStatus::Aborted) => Status::Aborted,
        Err(_) => return Err(InvalidField::new("status", "is not a GameStatus")),
    };
    if request.finished {
        return Err(InvalidField::new("finished", "cannot go with status: set only one"));
    }
    Ok(Some(StatusFilter::Exactly(status)))
}

fn user_filter(request: &ListGamesRequest) -> Result<Option<UserFilter>, InvalidField> {
    let opponent_id = Some(&request.opponent_user_id).filter(|id| !id.is_empty());
    let Some(id) = &request.user_id else {
        if request.on_turn {
            return Err(InvalidField::new("on_turn", "needs user_id, to say whose turn"));
        }
        if opponent_id.is_some() {
            return Err(InvalidField::new(
                "opponent_user_id",
                "needs user_id, to say whose opponent",
            ));
        }
        return Ok(None);
    };
    check_user_id("user_id", id)?;
    if let Some(id) = opponent_id {
        check_user_id("opponent_user_id", id)?;
    }
    Ok(Some(UserFilter {
        id: id.clone(),
        on_turn: request.on_turn,
        opponent_id: opponent_id.cloned(),
    }))
}

fn check_user_id(field: &str, id: &str) -> Result<(), InvalidField> {
    if !(1..=MAX_USER_ID_BYTES).contains(&id.len()) {
        let problem =
            format!("must be 1 to {MAX_USER_ID_BYTES} bytes; leave it unset for all users");
        return Err(InvalidField::new(field, problem));
    }
    Ok(())
}

fn creation_span(request: &ListGamesRequest) -> Result<Option<Range<Time>>, InvalidField> {
    let after = request.created_after.map(|given| time("created_after", given)).transpose()?;
    let before = request.created_before.map(|given| time("created_before", given)).transpose()?;
    if after.is_none() && before.is_none() {
        return Ok(None);
    }
    let span = after.unwrap_or(Time(i64::MIN))..before.unwrap_or(Time(i64::MAX));
    if span.start > span.end {
        return Err(InvalidField::new("created_after", "must not be later than created_before"));
    }
    Ok(Some(span))
}

/// Rounds up to a microsecond, which changes no comparison with a stored time at either end of a
/// span.
fn time(field: &str, Timestamp { seconds, nanos }: Timestamp) -> Result<Time, InvalidField> {
    if !TIMESTAMP_SECONDS.contains(&seconds) || !(0..1_000_000_000).contains(&nanos) {
        return Err(InvalidField::new(field, "must be a time from the year 1 to the year 9999"));
    }
    Ok(Time(seconds * 1_000_000 + i64::from(nanos + 999) / 1000))
}
