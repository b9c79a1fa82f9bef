//! Turns errors into gRPC statuses. The reasons here are part of the API.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{
    auth::AuthError,
    engine::Refusal,
    proto,
    service::{Error, ErrorKind, RETRY_DELAY},
};

/// The domain of each error's `ErrorInfo`.
const DOMAIN: &str = "tictactoe";

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = classify(&error.kind);
        let message = error.to_string();
        let mut details = ErrorDetails::new();
        let mut metadata = HashMap::new();
        let mut add_metadata = |name: &str, value: String| {
            metadata.insert(name.to_owned(), value);
        };
        if let Some(id) = error.game_id {
            add_metadata("game_id", id.to_string());
        }
        if let Some(version) = error.version {
            add_metadata("version", version.to_string());
        }
        if let Some(player) = error.next_player {
            add_metadata("next_player", player.number().to_string());
        }
        match &error.kind {
            ErrorKind::InvalidField(invalid) => {
                add_metadata("field", invalid.field().to_owned());
                details.add_bad_request_violation(invalid.field(), &message);
            }
            ErrorKind::Damaged(damage) => add_metadata("position", damage.position.to_string()),
            ErrorKind::PositionLost { intact, .. } => add_metadata("position", intact.to_string()),
            ErrorKind::Overloaded(_) => {
                details.set_retry_info(Some(RETRY_DELAY));
            }
            _ => {}
        }
        details.set_error_info(reason, DOMAIN, metadata);
        Self::with_error_details(code, message, details)
    }
}

impl From<AuthError> for Status {
    fn from(error: AuthError) -> Self {
        Error::from(error).into()
    }
}

/// The error of one item of a batch.
impl From<Error> for proto::Refusal {
    fn from(error: Error) -> Self {
        let (code, reason) = classify(&error.kind);
        Self { code: code.into(), reason: reason.to_owned(), message: error.to_string() }
    }
}

/// The code's name as gRPC spells it.
pub(crate) fn code_name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled => "CANCELLED",
        Code::Unknown => "UNKNOWN",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::NotFound => "NOT_FOUND",
        Code::AlreadyExists => "ALREADY_EXISTS",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::FailedPrecondition => "FAILED_PRECONDITION",
        Code::Aborted => "ABORTED",
        Code::OutOfRange => "OUT_OF_RANGE",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Internal => "INTERNAL",
        Code::Unavailable => "UNAVAILABLE",
        Code::DataLoss => "DATA_LOSS",
        Code::Unauthenticated => "UNAUTHENTICATED",
    }
}

/// The gRPC code and the `ErrorInfo` reason of each error.
fn classify(cause: &ErrorKind) -> (Code, &'static str) {
    match cause {
        ErrorKind::Auth(error) => match error {
            AuthError::CredentialsInvalid(_) => (Code::Unauthenticated, "CREDENTIALS_INVALID"),
            AuthError::NotPermitted(_)
            | AuthError::RoleTooLow { .. }
            | AuthError::SignersRoleTooLow { .. } => (Code::PermissionDenied, "NOT_PERMITTED"),
            AuthError::NoApiKey => (Code::FailedPrecondition, "NO_API_KEY"),
            AuthError::Signing => (Code::Internal, "INTERNAL"),
        },
        ErrorKind::InvalidField(_) => (Code::InvalidArgument, "INVALID_FIELD"),
        ErrorKind::NotFound(_) | ErrorKind::Deleted(_) => (Code::NotFound, "GAME_NOT_FOUND"),
        ErrorKind::IdTaken(_) | ErrorKind::IdRetired(_) => {
            (Code::AlreadyExists, "GAME_ALREADY_EXISTS")
        }
        ErrorKind::Refused(refusal) => match refusal {
            Refusal::OutOfBounds { .. } => (Code::InvalidArgument, "OUT_OF_BOUNDS"),
            Refusal::UnknownPlayer { .. } => (Code::InvalidArgument, "UNKNOWN_PLAYER"),
            Refusal::VersionMismatch { .. } => (Code::Aborted, "VERSION_MISMATCH"),
            Refusal::GameOver { .. } => (Code::FailedPrecondition, "GAME_OVER"),
            Refusal::GameNotOver => (Code::FailedPrecondition, "GAME_NOT_OVER"),
            Refusal::GamePaused => (Code::FailedPrecondition, "GAME_PAUSED"),
            Refusal::PlayerEliminated { .. } => (Code::FailedPrecondition, "PLAYER_ELIMINATED"),
            Refusal::SeatIsBot { .. } => (Code::FailedPrecondition, "SEAT_IS_BOT"),
            Refusal::NotYourTurn { .. } => (Code::FailedPrecondition, "NOT_YOUR_TURN"),
            Refusal::CellOccupied { .. } => (Code::FailedPrecondition, "CELL_OCCUPIED"),
            Refusal::TooManyEvents { .. } => (Code::FailedPrecondition, "TOO_MANY_EVENTS"),
            Refusal::InvalidRuling { .. } => (Code::InvalidArgument, "INVALID_FIELD"),
        },
        ErrorKind::VersionAhead { .. } | ErrorKind::PositionAhead { .. } => {
            (Code::OutOfRange, "CURSOR_AHEAD")
        }
        ErrorKind::PositionLost { .. } => (Code::OutOfRange, "CURSOR_LOST"),
        ErrorKind::Damaged(_) => (Code::DataLoss, "LOG_DAMAGED"),
        ErrorKind::Overloaded(_) => (Code::ResourceExhausted, "OVERLOADED"),
        ErrorKind::StorageUnavailable => (Code::Unavailable, "STORAGE_UNAVAILABLE"),
        ErrorKind::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
        ErrorKind::Bug(_) => (Code::Internal, "INTERNAL"),
    }
}
