//! Notices a database file that was written over, as by `cp backup.db tictactoe.db`.
//!
//! SQLite cannot tell that a WAL belongs to another file, and would mix their pages. So each run
//! puts a random number, its id, in the database's header, and also in the `.lock` file.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::Path,
    time::Duration,
};

use parking_lot::Mutex;
use sqlx::{AssertSqlSafe, SqliteConnection};

use super::{
    files::with_suffix,
    wal::{self, CheckpointMode},
};

/// Offsets in the header, from <https://sqlite.org/fileformat.html>.
const WRITE_VERSION_OFFSET: usize = 18;
const USER_VERSION_OFFSET: usize = 60;
const WAL_WRITE_VERSION: u8 = 2;

pub(super) struct RunId {
    /// This handle must outlive every connection, since closing any handle on a file drops all of
    /// the process's POSIX locks on it, SQLite's included.
    database: Mutex<File>,
    /// `None` if the id did not reach the file, because the disk is full or a reader kept it in the
    /// WAL.
    number: Option<i32>,
}

impl RunId {
    /// Stores a new id in the database and in its `lock` file, which this process holds.
    pub async fn store(
        connection: &mut SqliteConnection,
        path: &Path,
        mut lock: &File,
    ) -> io::Result<Self> {
        // First, so that no power cut leaves the last run's id in the lock file and this one's in
        // the database.
        lock.set_len(0)?;
        lock.sync_all()?;
        let mut database = File::open(path)?;
        let number = fastrand::i32(1..);
        let sql = AssertSqlSafe(format!("PRAGMA user_version = {number}"));
        // A server that cannot write must still start. The header says whether these worked.
        let _ = sqlx::raw_sql(sql).execute(&mut *connection).await;
        let is_synced = wal::checkpoint(connection, CheckpointMode::Truncate, Duration::ZERO)
            .await
            .unwrap_or(false);
        let number = read_id(&mut database).filter(|&found| is_synced && found == number);
        if let Some(number) = number {
            // If this fails, the next start just cannot check whose WAL it has.
            let _ = lock.write_all(format!("{number}\n").as_bytes());
        }
        Ok(Self { database: Mutex::new(database), number })
    }

    pub fn was_overwritten(&self) -> bool {
        let mut database = self.database.lock();
        self.number.is_some() && read_id(&mut database) != self.number
    }
}

/// Fails if the WAL that a crash left is another file's. Call it before any connection is open.
pub(super) fn check_wal_belongs_to(path: &Path) -> io::Result<()> {
    let [wal, lock] = ["-wal", ".lock"].map(|suffix| with_suffix(path, suffix));
    let stored_text = fs::read_to_string(&lock).unwrap_or_default();
    let stored_id: Option<i32> =
        stored_text.strip_suffix('\n').and_then(|number| number.parse().ok());
    if wal::length(&wal) == 0 || stored_id.is_none() || read_id(&mut File::open(path)?) == stored_id
    {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "it was replaced, and {} holds writes of the file that was there before; move that WAL away, \
         or if you copied the two together, delete {}",
        wal.display(),
        lock.display()
    )))
}

/// Reads the run id from a database's header. A copy from `backup` has the same number, but does
/// not count, because it is not in WAL mode.
fn read_id(database: &mut File) -> Option<i32> {
    let mut header = [0; USER_VERSION_OFFSET + 4];
    database.rewind().ok()?;
    database.read_exact(&mut header).ok()?;
    let number = i32::from_be_bytes(*header.last_chunk()?);
    (header[WRITE_VERSION_OFFSET] == WAL_WRITE_VERSION).then_some(number)
}
