//! Every way that a call can fail.

use crate::{
    auth::AuthError,
    engine::{Game, InvalidField, PlayerId, Refusal, Version},
    log::{Damage, GameId, Position},
    store::StoreError,
};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, with what is known of the game that it concerns.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{kind}")]
pub(crate) struct Error {
    pub kind: ErrorKind,
    pub game_id: Option<GameId>,
    pub version: Option<Version>,
    pub next_player: Option<PlayerId>,
}

/// Why a call failed. `grpc/status.rs` gives each cause its status code and its reason.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum ErrorKind {
    #[error("{0}")]
    Auth(AuthError),
    #[error("{0}")]
    InvalidField(InvalidField),
    #[error("there is no game {0}: check the id, or create the game")]
    NotFound(GameId),
    #[error("game {0} was deleted")]
    Deleted(GameId),
    #[error("game {0} already exists with other settings: choose another id")]
    IdTaken(GameId),
    #[error("the id {0} belonged to a deleted game, and is never used twice: choose another")]
    IdRetired(GameId),
    #[error("{0}")]
    Refused(Refusal),
    #[error("version {asked} does not exist yet: the game is at version {latest}")]
    VersionAhead { asked: Version, latest: Version },
    #[error("position {asked} does not exist yet: the log ends at {head}")]
    PositionAhead { asked: Position, head: Position },
    #[error(
        "position {asked} was lost when the database went back: the log is intact up to {intact}"
    )]
    PositionLost { asked: Position, intact: Position },
    #[error("the log is damaged: {0}; an operator can run `tictactoe verify` for details")]
    Damaged(Damage),
    #[error("{0}; nothing was written, so try again shortly")]
    Overloaded(&'static str),
    #[error(
        "the database is unavailable, and a write may or may not have happened: \
         retry with game_id or expected_version"
    )]
    StorageUnavailable,
    #[error("the server is shutting down: retry with game_id, expected_version or your cursor")]
    ShuttingDown,
    #[error("a bug in the server: {0}")]
    Bug(&'static str),
}

impl Error {
    /// Names the game in the error.
    pub fn with_game_id(mut self, id: &GameId) -> Self {
        self.game_id = Some(id.clone());
        self
    }

    /// Adds the game's version and the player on turn, which a caller needs to go on.
    pub fn with_game_state(mut self, game: &Game) -> Self {
        self.version = Some(game.version());
        self.next_player = game.state().next_player();
        self
    }
}

impl From<ErrorKind> for Error {
    fn from(cause: ErrorKind) -> Self {
        Self { kind: cause, game_id: None, version: None, next_player: None }
    }
}

impl From<AuthError> for Error {
    fn from(error: AuthError) -> Self {
        ErrorKind::Auth(error).into()
    }
}

impl From<InvalidField> for Error {
    fn from(invalid: InvalidField) -> Self {
        ErrorKind::InvalidField(invalid).into()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::InvalidRuling { field, problem } => InvalidField::new(field, problem).into(),
            refusal => ErrorKind::Refused(refusal).into(),
        }
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        ErrorKind::Damaged(damage).into()
    }
}

/// For a failed read. The details go to the operator's log, and not to the caller.
impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::PoolExhausted) {
            return ErrorKind::Overloaded("too many reads wait for the database").into();
        }
        tracing::warn!(%error, "a read from the database failed");
        ErrorKind::StorageUnavailable.into()
    }
}
