//! How a database fails.

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A failure of the database. If it happened during a commit, that may or may not have been
/// written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}")]
    Sql(sqlx::Error),
    #[error("the database did not answer in time")]
    Timeout,
    /// No connection was free in time, so nothing was sent to the database.
    #[error("every connection to the database is in use")]
    PoolExhausted,
    #[error("the log has gone back in time, as after a restore or a failover that lost writes")]
    LogRewound,
    /// The log has a damaged event, which the text names.
    #[error("{0}")]
    Damaged(String),
    /// The database answers, but is not fit to hold the log. The text says why, and what to do.
    #[error("{0}")]
    Unusable(String),
}

/// Why a database cannot be opened. Each message is shown after the database's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("it is not a tictactoe database; name an empty or a new one")]
    Foreign,
    #[error("it has format {found}, and this release reads up to {known}; upgrade tictactoe")]
    Newer { found: i64, known: i64 },
    #[error("it has format {found} of an earlier release; run `tictactoe migrate` first")]
    Older { found: i64 },
    #[error("it has no tables yet; start the server on it once")]
    Empty,
    #[error("another tictactoe process is using it; stop that one first")]
    InUse,
    #[error(
        "it must be migrated, and these replicas of an earlier release use it: {0}; \
         stop them, or run `tictactoe migrate`"
    )]
    OlderReplicas(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

// Written out, because `#[from]` would make each message appear twice in a chain of causes.
impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<sqlx::migrate::MigrateError> for OpenError {
    fn from(error: sqlx::migrate::MigrateError) -> Self {
        sqlx::Error::from(error).into()
    }
}
