//! Opens a SQLite file so that every commit is durable and only one process writes.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use super::{Access, OpenError, schema};

const MIGRATIONS: &[(&str, &str)] =
    &[("log", include_str!("../../migrations/sqlite/0001_log.sql"))];

const READERS: u32 = 4;

const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA journal_mode = WAL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32768;
    PRAGMA wal_autocheckpoint = 4096;
    PRAGMA journal_size_limit = 33554432;";

#[derive(Clone)]
pub(crate) struct Database {
    pub(super) readers: SqlitePool,
    pub(super) writer: SqlitePool,
    pub(super) path: PathBuf,
    lock: Option<Arc<File>>,
}

impl Database {
    pub async fn open(path: &Path, access: Access) -> Result<Self, OpenError> {
        let path = match access {
            Access::Write => prepare(path)?,
            Access::Read => fs::canonicalize(path)?,
        };
        let needs_migrating = !path.exists() || inspect(&path, access).await?;
        let lock = (access == Access::Write).then(|| lock(&path)).transpose()?;
        let pool = |size| {
            let options = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            options.idle_timeout(None).max_lifetime(None).acquire_timeout(Duration::from_secs(10))
        };
        let writer = pool(1)
            .after_connect(|link, _| {
                Box::pin(async { sqlx::raw_sql(WRITER_SETTINGS).execute(link).await.map(drop) })
            })
            .connect_lazy_with(options(&path).statement_cache_capacity(256));
        let readers = pool(READERS).connect_lazy_with(options(&path).read_only(true));
        if access == Access::Write {
            sync_wal(&path)?;
            // Outside the pool, which would retry a failure until it timed out and hide the cause.
            let mut link = options(&path).create_if_missing(true).connect().await?;
            sqlx::raw_sql(WRITER_SETTINGS).execute(&mut link).await?;
            if needs_migrating {
                schema::migrator(MIGRATIONS).run_direct(None, &mut link, false).await?;
            }
            // SQLite opens a read-only file without complaint.
            sqlx::raw_sql("BEGIN IMMEDIATE; ROLLBACK").execute(&mut link).await?;
            link.close().await?;
        }
        Ok(Self { readers, writer, path, lock: lock.map(Arc::new) })
    }

    /// The last connection folds the WAL into the database and removes it, if it may write.
    pub async fn close(&self) {
        self.readers.close().await;
        if self.lock.is_some() {
            drop(self.writer.acquire().await);
        }
        self.writer.close().await;
    }

    pub fn wal_bytes(&self) -> u64 {
        fs::metadata(beside(&self.path, "-wal")).map_or(0, |wal| wal.len())
    }
}

/// Makes the folder, and returns the one name that every link to the file shares.
pub(super) fn prepare(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    if path.is_dir() {
        return Err(io::Error::other("it is a folder; name a file in it"));
    }
    let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
    for folder in missing.collect::<Vec<_>>().into_iter().rev() {
        fs::create_dir_all(folder)?;
        sync_folder_of(folder)?;
    }
    if path.is_symlink() && !path.exists() {
        File::create(&path)?;
    }
    Ok(fs::canonicalize(&path).unwrap_or(path))
}

/// Locks a file of its own, because closing any handle on the database drops SQLite's locks.
pub(super) fn lock(path: &Path) -> Result<File, OpenError> {
    let file = File::options().create(true).append(true).open(beside(path, ".lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes a new name in a folder durable. Windows has no such step.
pub(super) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// A process killed between its write and its sync leaves a commit that SQLite will show.
fn sync_wal(path: &Path) -> io::Result<()> {
    match File::options().write(true).open(beside(path, "-wal")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        wal => wal?.sync_all(),
    }
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(path).disable_statement_logging()
}

/// Looks without writing, and returns whether migrations are due.
async fn inspect(path: &Path, access: Access) -> Result<bool, OpenError> {
    // SQLite takes a file of one byte for an empty database, and would write over it.
    if fs::metadata(path)?.len() == 1 {
        return Err(OpenError::Foreign);
    }
    // Only a connection that may write can roll back a first start that was cut short.
    let read_only = !beside(path, "-journal").exists();
    let mut link = options(path).read_only(read_only).connect().await.map_err(foreign)?;
    let verdict = read_schema(&mut link, access).await;
    link.close().await?;
    verdict
}

async fn read_schema(link: &mut SqliteConnection, access: Access) -> Result<bool, OpenError> {
    let tables = sqlx::query_scalar("SELECT name FROM sqlite_schema WHERE type = 'table'");
    let tables: Vec<String> = tables.fetch_all(&mut *link).await.map_err(foreign)?;
    let mut applied = Vec::new();
    if tables.iter().any(|name| name == schema::MIGRATIONS_TABLE) {
        applied = sqlx::query_as(schema::APPLIED).fetch_all(link).await?;
    }
    schema::check(&schema::migrator(MIGRATIONS), &tables, &applied, access)
}

fn foreign(error: sqlx::Error) -> OpenError {
    const NOT_A_DATABASE: &str = "26";
    match error.as_database_error().and_then(|error| error.code()) {
        Some(code) if code == NOT_A_DATABASE => OpenError::Foreign,
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_bundled_sqlite_has_the_fix_for_wal_corruption() {
        let mut link = SqliteConnection::connect("sqlite::memory:").await.unwrap();
        let version: String =
            sqlx::query_scalar("SELECT sqlite_version()").fetch_one(&mut link).await.unwrap();
        let version: Vec<u32> = version.split('.').map(|part| part.parse().unwrap()).collect();
        assert!(version >= vec![3, 51, 3], "{version:?}");
    }
}
