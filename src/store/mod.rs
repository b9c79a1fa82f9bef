//! The log and its derived tables, on SQLite or PostgreSQL. Knows the engine, and no protocol.
//!
//! Each statement is written once. `connection` hides the two dialects, and `sqlite` and
//! `postgres` hold what only one of them needs.

mod appender;
mod chain;
mod changes;
mod connection;
mod location;
pub(crate) mod maintenance;
mod page;
mod postgres;
mod queries;
mod record;
mod row;
mod schema;
mod sqlite;
mod statement;

pub(crate) use appender::Appender;
pub(crate) use chain::{Found, Head};
pub(crate) use changes::Changes;
pub(crate) use connection::Connection;
pub(crate) use location::Location;
pub(crate) use queries::{Due, GameFilter};
pub(crate) use record::{Damage, Fact, GameId, Notice, Position, Record};

/// An open database.
#[derive(Clone)]
pub(crate) enum Store {
    Sqlite(sqlite::Database),
    Postgres(postgres::Database),
}

/// What the opener is going to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Creates and migrates the database, and keeps other writers out of a SQLite file.
    Write,
    /// Changes nothing, and works beside a running server.
    Read,
}

/// The database failed. If it was writing, the outcome is unknown.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}")]
    Sql(sqlx::Error),
    #[error("the database did not answer in time")]
    Timeout,
    #[error("the database returned something unreadable: {0}")]
    Unreadable(String),
}

/// Why a database cannot be used. Each message follows the database's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("it is not a tictactoe database; name an empty or a new one")]
    Foreign,
    #[error("it has format {found}, and this release reads up to {known}; upgrade tictactoe")]
    Newer { found: i64, known: i64 },
    #[error("it has no tables yet, or older ones; start the server on it once")]
    NotMigrated,
    #[error("another tictactoe process is using it; stop that one first")]
    InUse,
    #[error("{0}")]
    Io(std::io::Error),
    #[error("{0}")]
    Store(StoreError),
}

impl Store {
    pub async fn open(location: &Location, access: Access) -> Result<Self, OpenError> {
        Ok(match location {
            Location::Sqlite(path) => Self::Sqlite(sqlite::Database::open(path, access).await?),
            Location::Postgres(options) => {
                Self::Postgres(postgres::Database::open(options, access).await?)
            }
        })
    }

    /// A connection for short reads. Do not hold it while waiting for anything else.
    pub async fn reader(&self) -> Result<Connection, StoreError> {
        Ok(match self {
            Self::Sqlite(database) => Connection::sqlite(database.readers.acquire().await?),
            Self::Postgres(database) => Connection::postgres(database.readers.acquire().await?),
        })
    }

    /// Whether other processes append to this log too.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    /// Calls `wake` when another process may have appended. It is a hint, and can miss some.
    pub async fn listen(&self, wake: impl Fn()) {
        if let Self::Postgres(database) = self {
            database.listen(wake).await;
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(database) => database.close().await,
            Self::Postgres(database) => database.close().await,
        }
    }

    async fn writer(&self) -> Result<Connection, StoreError> {
        let mut connection = match self {
            Self::Sqlite(database) => Connection::sqlite(database.writer.acquire().await?),
            Self::Postgres(database) => Connection::postgres(database.writer.acquire().await?),
        };
        // It may be dropped in the middle of a transaction.
        connection.close_on_drop();
        Ok(connection)
    }
}

// Written out, because `#[from]` would make each message appear twice in a chain of causes.
impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<StoreError> for OpenError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<std::io::Error> for OpenError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}
