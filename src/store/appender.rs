//! The one connection that writes.

use std::time::{Duration, Instant};

use super::{
    Store, StoreError, changes::Changes, connection::Connection, postgres, record::Position,
};

/// SQLite restarts its WAL only when no reader is in it, and busy readers can always overlap.
const WAL_LIMIT_BYTES: u64 = 64 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// A turn of writing is `lock`, then `commit`. After any error, drop it and make a new one.
pub(crate) struct Appender {
    store: Store,
    connection: Connection,
    next_wal_check: Instant,
}

impl Appender {
    pub async fn connect(store: &Store) -> Result<Self, StoreError> {
        let connection = store.writer().await?;
        Ok(Self { store: store.clone(), connection, next_wal_check: Instant::now() })
    }

    /// For the writer's own reads, which must not wait behind callers' reads.
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// Keeps other replicas from appending until `commit`, and returns the head that they left.
    /// Only for a shared store.
    pub async fn lock(&mut self) -> Result<Position, StoreError> {
        self.shared_head(postgres::LOCK_HEAD).await
    }

    /// The same head, without the lock.
    pub async fn peek(&mut self) -> Result<Position, StoreError> {
        self.shared_head("SELECT position FROM checkpoint").await
    }

    /// When this returns, the changes are durable and the log ends at `head`.
    pub async fn commit(&mut self, changes: &Changes, head: Position) -> Result<(), StoreError> {
        let connection = &mut self.connection;
        if self.store.is_shared() {
            connection.write(changes).await?;
            let end =
                if changes.is_empty() { "ROLLBACK".into() } else { postgres::commit_at(head.0) };
            connection.script(&end).await?;
        } else {
            connection.write_and_commit(changes).await?;
        }
        Ok(())
    }

    /// Writes something that changes nothing, to learn whether writing works.
    pub async fn probe(&mut self) -> Result<(), StoreError> {
        if self.store.is_shared() {
            let head = self.lock().await?;
            return self.connection.script(&postgres::commit_at(head.0)).await.map(drop);
        }
        // SQLite skips an update that leaves the row as it was.
        let sql = "BEGIN IMMEDIATE; UPDATE checkpoint SET position = position + 1;
                   UPDATE checkpoint SET position = position - 1; COMMIT";
        self.connection.script(sql).await.map(drop)
    }

    /// Keeps the WAL bounded, by waiting briefly for readers once it has grown past its limit.
    pub async fn trim_wal(&mut self) -> Result<(), StoreError> {
        let Store::Sqlite(database) = &self.store else { return Ok(()) };
        if Instant::now() < self.next_wal_check {
            return Ok(());
        }
        let mut pause = WAL_CHECK_INTERVAL;
        if database.wal_bytes() > WAL_LIMIT_BYTES {
            self.connection.script("PRAGMA busy_timeout = 100").await?;
            let blocked = self.connection.script("PRAGMA wal_checkpoint(RESTART)").await?;
            self.connection.script("PRAGMA busy_timeout = 5000").await?;
            if blocked != Some(0) {
                // A long reader such as a backup is in the way. Do not stall moves for it often.
                pause *= 8;
            }
        }
        self.next_wal_check = Instant::now() + pause;
        Ok(())
    }

    async fn shared_head(&mut self, sql: &str) -> Result<Position, StoreError> {
        match self.connection.script(sql).await? {
            Some(head) => Ok(Position(head)),
            None => {
                Err(StoreError::Unreadable("no checkpoint row; run `tictactoe rebuild`".into()))
            }
        }
    }
}
