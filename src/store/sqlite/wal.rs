//! Moves commits from the write-ahead log into the database file.

use std::{fs, path::Path, time::Duration};

use sqlx::{AssertSqlSafe, Row, SqliteConnection};

use crate::store::error::Result;

/// What becomes of the WAL afterwards. The names are SQLite's.
#[derive(Clone, Copy, Debug)]
pub(super) enum CheckpointMode {
    /// The next commit writes over its start.
    Restart,
    /// It is cut to nothing.
    Truncate,
}

/// Returns whether every commit was moved. If a reader is in the way for longer than `wait`, that
/// is no error, and the work is left half done.
pub(super) async fn checkpoint(
    connection: &mut SqliteConnection,
    mode: CheckpointMode,
    wait: Duration,
) -> Result<bool> {
    let millis = wait.as_millis();
    let sql = format!(
        "PRAGMA busy_timeout = {millis}; PRAGMA wal_checkpoint({mode:?}); PRAGMA busy_timeout = 5000"
    );
    let answers = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await?;
    Ok(answers.get(1).is_some_and(|busy| matches!(busy.try_get(0), Ok(0))))
}

/// Zero if there is no such file.
pub(crate) fn length(wal: &Path) -> u64 {
    fs::metadata(wal).map_or(0, |file| file.len())
}
