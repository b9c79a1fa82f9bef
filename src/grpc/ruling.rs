//! Converts an arbiter's ruling from the proto and back.

use super::from_proto;
use crate::{
    engine::{Command, InvalidField, Ruling, VersionedCommand, check_note},
    proto::{self, ruling::Action},
    service::Result,
};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// Validates an `Arbitrate` request, and returns its command and its note.
pub(super) fn command(request: proto::ArbitrateRequest) -> Result<(VersionedCommand, String)> {
    let proto::Ruling { action, note } = request.ruling.unwrap_or_default();
    let problem =
        "needs one of pause, resume, add_time, take_back, revoke_tokens, overrule and warn";
    let ruling = match action.ok_or_else(|| InvalidField::new("ruling", problem))? {
        Action::Pause(_) => Ruling::Pause,
        Action::Resume(_) => Ruling::Resume,
        Action::AddTime(proto::ruling::AddTime { player, time }) => Ruling::AddTime {
            player: from_proto::seat_number("ruling.add_time.player", player)?,
            micros: signed_micros("ruling.add_time.time", time)?,
        },
        Action::TakeBack(proto::ruling::TakeBack { moves }) => {
            take_back(moves, request.expected_version)?
        }
        Action::RevokeTokens(proto::ruling::RevokeTokens { player }) => Ruling::RevokeTokens {
            player: from_proto::seat_number("ruling.revoke_tokens.player", player)?,
        },
        Action::Overrule(given) => overrule(given)?,
        Action::Warn(proto::ruling::Warn { player }) => {
            Ruling::Warn { player: from_proto::seat_number("ruling.warn.player", player)? }
        }
    };
    check_note("ruling.note", &note)?;
    Ok((from_proto::versioned(Command::Ruling(ruling), request.expected_version)?, note))
}

pub(super) fn to_proto(ruling: Ruling, note: String) -> proto::Ruling {
    use proto::ruling::*;
    let action = match ruling {
        Ruling::Pause => Action::Pause(Pause {}),
        Ruling::Resume => Action::Resume(Resume {}),
        Ruling::AddTime { player, micros } => {
            let nanos = (micros % MICROS_PER_SECOND * 1000) as i32;
            let time = Some(prost_types::Duration { seconds: micros / MICROS_PER_SECOND, nanos });
            Action::AddTime(AddTime { player, time })
        }
        Ruling::TakeBack { moves } => Action::TakeBack(TakeBack { moves }),
        Ruling::RevokeTokens { player } => Action::RevokeTokens(RevokeTokens { player }),
        Ruling::Overrule { winner } => {
            Action::Overrule(Overrule { winner: Some(winner), annul: false })
        }
        Ruling::Annul => Action::Overrule(Overrule { winner: None, annul: true }),
        Ruling::Warn { player } => Action::Warn(Warn { player }),
    };
    proto::Ruling { action: Some(action), note }
}

fn overrule(proto::ruling::Overrule { winner, annul }: proto::ruling::Overrule) -> Result<Ruling> {
    let field = "ruling.overrule.winner";
    match (annul, winner) {
        (true, None) => Ok(Ruling::Annul),
        (true, Some(_)) => Err(InvalidField::new(field, "must be unset to annul a game").into()),
        (false, _) => Ok(Ruling::Overrule { winner: from_proto::winner(field, winner)? }),
    }
}

fn take_back(moves: i32, expected_version: Option<i32>) -> Result<Ruling, InvalidField> {
    if moves < 1 {
        let problem = format!("must be 1 or more, not {moves}");
        return Err(InvalidField::new("ruling.take_back.moves", problem));
    }
    if expected_version.is_none() {
        let problem = "is required to take moves back, so that it clears the moves that you saw";
        return Err(InvalidField::new("expected_version", problem));
    }
    Ok(Ruling::TakeBack { moves })
}

/// Converts a duration, which may be negative, to microseconds. One that overflows saturates, and
/// the rules then refuse it as out of range.
fn signed_micros(field: &str, given: Option<prost_types::Duration>) -> Result<i64, InvalidField> {
    let given = given.filter(|given| given.normalized() == *given);
    let missing = || InvalidField::new(field, "must be a duration, such as 30s or -30s");
    let prost_types::Duration { seconds, nanos } = given.ok_or_else(missing)?;
    Ok(seconds.saturating_mul(MICROS_PER_SECOND).saturating_add((nanos / 1000).into()))
}
