//! A SQLite file in which every commit is durable, and which only one process writes.

mod appender;
mod connection;
mod file_guard;
pub(crate) mod files;
mod rescue;
mod run_id;
pub(crate) mod wal;
mod warm_pool;
mod writes;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use sqlx::{
    ConnectOptions, Connection, SqliteConnection, SqlitePool,
    migrate::Migrator,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use self::{
    appender::SqliteAppender,
    connection::BorrowedConnection,
    file_guard::FileGuard,
    files::{
        PRIVATE_MODE, check_wal_has_database, check_writable, create_like, lock, owner_of,
        prepare_path, with_suffix,
    },
    run_id::RunId,
    warm_pool::{WarmPool, acquire},
};
use super::{
    access_mode::AccessMode,
    backend::{Appender, LogEnd, POOL_CONNECTIONS, POOL_WAIT_TIMEOUT, ReaderPool, Sharing, Store},
    error::{OpenError, Result, StoreError},
    reader::Reader,
    schema::{self, FORMAT},
    transaction::Transaction,
};

/// A start after a crash reads up to this many events again.
const MAX_LAG_EVENTS: usize = 500_000;

/// A connection's first read opens the WAL, or makes it.
const OPEN_WAL: &str = "SELECT count(*) FROM sqlite_schema";
/// Every commit is synced, and deleted rows are zeroed. The WAL is folded in at 48 MiB, and kept at
/// 56 MiB for reuse.
const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32768;
    PRAGMA wal_autocheckpoint = 12288;
    PRAGMA journal_size_limit = 58720256;";

pub(crate) struct SqliteStore {
    callers: SqlitePool,
    service: WarmPool,
    writer: SqlitePool,
    appender: Arc<SqliteAppender>,

    /// The guard and the lock are there only if the database is open for writing.
    file_guard: Option<Arc<FileGuard>>,
    _lock: Option<File>,
}

impl SqliteStore {
    pub(super) async fn open(path: &Path, access: AccessMode) -> Result<Self, OpenError> {
        if access == AccessMode::Read {
            let path = fs::canonicalize(path)?;
            schema::require_current(inspect(&path, access).await?)?;
            return Ok(Self::new(path, None));
        }
        let path = prepare_path(path)?;
        check_wal_has_database(&path)?;
        run_id::check_wal_belongs_to(&path)?;
        let format = if path.exists() { inspect(&path, access).await? } else { 0 };
        let lock = lock(&path)?;
        if !path.exists() {
            // SQLite would make a file that everyone can read. The WAL gets this file's mode.
            create_like(&path, &owner_of(&path)?, PRIVATE_MODE)?;
        }
        check_writable(&path)?;
        // Outside the pool, which would retry a failure until it timed out and hide the cause.
        let mut connection = options(&path).connect().await?;
        sqlx::raw_sql(WRITER_SETTINGS).execute(&mut connection).await?;
        use_wal(&mut connection).await?;
        if format < FORMAT {
            migrator().run_direct(None, &mut connection, false).await?;
        }
        if format == 0 {
            tracing::info!("made a new database: {}", path.display());
        }
        sqlx::raw_sql(OPEN_WAL).execute(&mut connection).await?;
        let run_id = RunId::store(&mut connection, &path, &lock).await?;
        let file_guard = Arc::new(FileGuard::new(connection, &path, run_id)?);
        Ok(Self { _lock: Some(lock), ..Self::new(path, Some(file_guard)) })
    }

    fn new(path: PathBuf, file_guard: Option<Arc<FileGuard>>) -> Self {
        let reading = options(&path).read_only(true);
        // A load reads each page once, and a page cache this small fits in the CPU's cache.
        let loading = reading.clone().pragma("cache_size", "48");
        let writing = options(&path).statement_cache_capacity(256);
        let writer = pool(1, WRITER_SETTINGS, file_guard.clone()).connect_lazy_with(writing);
        let service = pool(POOL_CONNECTIONS, OPEN_WAL, file_guard.clone());
        Self {
            callers: pool(POOL_CONNECTIONS, OPEN_WAL, file_guard.clone())
                .connect_lazy_with(reading),
            service: WarmPool::new(service.connect_lazy_with(loading)),
            appender: Arc::new(SqliteAppender::new(writer.clone(), &path, file_guard.clone())),
            writer,
            file_guard,
            _lock: None,
        }
    }

    async fn check_files(&self) -> Result<()> {
        match &self.file_guard {
            Some(file_guard) => file_guard.check().await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn appender(&self) -> Arc<dyn Appender> {
        self.appender.clone()
    }

    async fn reader(&self, pool: ReaderPool) -> Result<Reader> {
        self.check_files().await?;
        let connection = match pool {
            ReaderPool::Callers => Box::new(BorrowedConnection(acquire(&self.callers).await?)),
            ReaderPool::Service => self.service.acquire().await?,
        };
        Ok(Reader { connection })
    }

    async fn begin(&self, access: AccessMode) -> Result<Transaction> {
        let (pool, begin) = match access {
            AccessMode::Read => (&self.callers, "BEGIN"),
            AccessMode::Write => (&self.writer, "BEGIN IMMEDIATE"),
        };
        let mut connection = pool.acquire().await?;
        // The connection may be dropped in the middle of its transaction, and must not be reused.
        connection.close_on_drop();
        sqlx::raw_sql(begin).execute(&mut *connection).await?;
        Ok(Transaction(Reader { connection: Box::new(BorrowedConnection(connection)) }))
    }

    async fn log_end(&self) -> Result<Option<LogEnd>> {
        self.check_files().await?;
        Ok(None)
    }

    fn sharing(&self) -> Sharing {
        Sharing::Exclusive { max_lag_events: MAX_LAG_EVENTS }
    }

    async fn run_in_background(&self, _: &(dyn Fn() + Sync)) {
        self.appender.keep_erasing_deleted_rows().await;
    }

    async fn rescue(&self) {
        if let Some(file_guard) = &self.file_guard {
            file_guard.rescue().await;
        }
    }

    async fn close(&self) {
        self.appender.close().await;
        tokio::join!(self.callers.close(), self.service.close(), self.writer.close());
        if let Some(file_guard) = &self.file_guard {
            file_guard.close().await;
        }
    }
}

/// Writes a consistent copy of a database of any format to a file that is new or empty.
pub(crate) async fn copy(path: &Path, to: &Path) -> Result<(), OpenError> {
    let to = to.to_str().ok_or_else(|| io::Error::other("the file's name must be UTF-8"))?;
    let path = fs::canonicalize(path)?;
    inspect(&path, AccessMode::Read).await?;
    let mut connection = options(&path).read_only(true).connect().await?;
    sqlx::query("VACUUM INTO $1").bind(to).execute(&mut connection).await?;
    Ok(connection.close().await?)
}

/// What SQLite finds wrong with the pages and indexes of a database of any format.
pub(crate) async fn integrity_problems(path: &Path) -> Result<Vec<String>> {
    let mut connection = options(path).read_only(true).connect().await?;
    let check = sqlx::query_scalar("PRAGMA integrity_check(10)");
    let findings: Vec<String> = check.fetch_all(&mut connection).await?;
    connection.close().await?;
    Ok(findings.into_iter().filter(|finding| finding != "ok").collect())
}

fn migrator() -> Migrator {
    schema::migrator([
        include_str!("../../../migrations/sqlite/0001_log.sql"),
        include_str!("../../../migrations/sqlite/0002_checked_tables.sql"),
        include_str!("../../../migrations/sqlite/0003_rulings.sql"),
        include_str!("../../../migrations/sqlite/0004_safe_defaults.sql"),
    ])
}

/// A pool that keeps a new connection only if that has opened the guarded files.
fn pool(
    size: usize,
    set_up: &'static str,
    file_guard: Option<Arc<FileGuard>>,
) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .after_connect(move |connection, _| {
            let file_guard = file_guard.clone();
            Box::pin(async move {
                sqlx::raw_sql(set_up).execute(connection).await?;
                let Some(file_guard) = file_guard else { return Ok(()) };
                file_guard.check().await.map_err(|loss| sqlx::Error::Configuration(loss.into()))
            })
        })
        .max_connections(size as u32)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
        .acquire_timeout(POOL_WAIT_TIMEOUT)
}

/// Switches the file to WAL mode for good. Where that cannot be done, SQLite gives no error.
async fn use_wal(connection: &mut SqliteConnection) -> Result<()> {
    let mode: String =
        sqlx::query_scalar("PRAGMA journal_mode = WAL").fetch_one(connection).await?;
    if mode != "wal" {
        return Err(StoreError::Unusable(
            "SQLite cannot keep a WAL there; use a local disk".into(),
        ));
    }
    Ok(())
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(path).disable_statement_logging()
}

/// Checks that a file is a database of ours, without changing it. Returns its format.
async fn inspect(path: &Path, access: AccessMode) -> Result<i64, OpenError> {
    // SQLite takes a file of one byte for an empty database, and would write over it.
    if fs::metadata(path)?.len() == 1 {
        return Err(OpenError::Foreign);
    }
    // Only a connection that may write can roll back a first start that was cut short.
    let read_only = !with_suffix(path, "-journal").exists();
    let mut connection =
        options(path).read_only(read_only).connect().await.map_err(foreign_if_not_sqlite)?;
    let format = read_schema(&mut connection, access).await;
    connection.close().await?;
    format
}

async fn read_schema(
    connection: &mut SqliteConnection,
    access: AccessMode,
) -> Result<i64, OpenError> {
    let tables = sqlx::query_scalar("SELECT name FROM sqlite_schema WHERE type = 'table'");
    let tables: Vec<String> =
        tables.fetch_all(&mut *connection).await.map_err(foreign_if_not_sqlite)?;
    let mut applied = Vec::new();
    if tables.iter().any(|name| name == schema::MIGRATIONS_TABLE) {
        applied = sqlx::query_as(schema::SELECT_APPLIED_MIGRATIONS).fetch_all(connection).await?;
    }
    schema::check(&migrator(), &tables, &applied, access)
}

fn foreign_if_not_sqlite(error: sqlx::Error) -> OpenError {
    const NOT_A_DATABASE: &str = "26";
    match error.as_database_error().and_then(|error| error.code()) {
        Some(code) if code == NOT_A_DATABASE => OpenError::Foreign,
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        engine::Status,
        store::{
            DueTime, IndexFilter,
            dialect::SQLITE,
            reader::{id_lookup_tables, overruled_games},
        },
    };

    #[tokio::test]
    async fn every_filter_and_sweep_searches_its_index() {
        let mut connection = SqliteConnection::connect("sqlite::memory:").await.unwrap();
        migrator().run_direct(None, &mut connection, false).await.unwrap();
        let all = [Status::InProgress, Status::Won, Status::Draw, Status::Aborted];
        let list = |statuses: &[Status], tags| {
            IndexFilter { statuses: statuses.to_vec(), tags: vec![String::new(); tags] }.sql()
        };
        let by_status = "games_by_status (status=? AND game<?)";
        let by_tag = "game_tags_by_tag (tag=? AND status=? AND game<?)";
        for (sql, index) in [
            (list(&all, 0), "PRIMARY KEY (rowid<?)"),
            (list(&all[..1], 0), by_status),
            (list(&all[1..], 0), by_status),
            (list(&all, 1), by_tag),
            (list(&all[..1], 1), by_tag),
            (list(&all, 3), "PRIMARY KEY (game=? AND tag=?)"),
            (DueTime::Deadline.sql(), "games_by_deadline"),
            (DueTime::BotTurn.sql(), "games_by_bot_turn"),
            (DueTime::LastEvent(Status::Won).sql(), "games_by_activity"),
            (format!("SELECT * FROM {}", id_lookup_tables(&SQLITE)), "events_by_game_id"),
            (format!("SELECT * FROM {}", overruled_games(&SQLITE)), "events_overruled"),
        ] {
            let explain = sqlx::query_as(sqlx::AssertSqlSafe(format!("EXPLAIN QUERY PLAN {sql}")));
            let steps: Vec<(i64, i64, i64, String)> =
                explain.fetch_all(&mut connection).await.unwrap();
            let plan = steps.into_iter().map(|step| step.3).collect::<Vec<_>>().join("\n");
            assert!(plan.contains(index) && !plan.contains("SCAN g"), "{sql}\n{plan}");
        }
    }

    #[tokio::test]
    async fn the_bundled_sqlite_has_the_fix_for_wal_corruption() {
        let mut connection = SqliteConnection::connect("sqlite::memory:").await.unwrap();
        let version: String =
            sqlx::query_scalar("SELECT sqlite_version()").fetch_one(&mut connection).await.unwrap();
        let version: Vec<u32> = version.split('.').map(|part| part.parse().unwrap()).collect();
        assert!(version >= vec![3, 51, 3], "{version:?}");
    }
}
