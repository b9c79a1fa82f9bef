//! Checks that a database can hold the log, and brings it to this release's format.

use sqlx::{ConnectOptions, Connection, PgConnection};

use super::{
    connector::{Connector, NO_LIMITS},
    pooler::check_session_mode,
    timeouts::{CONNECT_TIMEOUT, with_timeout},
    watchdog::Watchdog,
};
use crate::store::{
    access_mode::AccessMode,
    error::{OpenError, Result, StoreError},
    schema::{self, FORMAT},
};

/// Names the connections that hold the advisory lock of a serving replica.
const SERVING_REPLICAS: &str = "
    SELECT string_agg(
        format('%s (backend %s)', coalesce(host(client_addr), 'unknown address'), pid), ', ' ORDER BY pid)
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
        AND objid = hashtext('tictactoe serving.' || current_schema())::oid
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// Why a database is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Purpose {
    /// To read it, which changes nothing.
    Read,
    /// To write events. It is migrated first, unless replicas of an earlier release are serving.
    Write,
    /// To migrate it whoever is serving, and whatever its encoding, so that it can be exported.
    Migrate,
}

/// What opening a database has found.
pub(super) struct DatabaseInfo {
    pub format: i64,
    /// No replica is serving.
    pub is_first_replica: bool,
}

impl Purpose {
    pub fn access(self) -> AccessMode {
        if self == Self::Read { AccessMode::Read } else { AccessMode::Write }
    }
}

/// Checks the database and, unless it is only to be read, migrates it.
pub(super) async fn prepare(
    connector: &Connector,
    purpose: Purpose,
) -> Result<DatabaseInfo, OpenError> {
    let mut connection =
        with_timeout(3 * CONNECT_TIMEOUT, connector.hosts.options().connect()).await?;
    check_session_mode(&mut connection, connector).await?;
    let watchdog = Watchdog::of(&mut connection, connector).await?;
    let result = watchdog.guard(prepare_on(&mut connection, purpose)).await;
    // A connection that is only dropped would put a line in PostgreSQL's log at each try.
    let _ = with_timeout(CONNECT_TIMEOUT, connection.close()).await;
    result
}

/// Runs as one transaction under one lock, so that replicas can start together.
async fn prepare_on(
    connection: &mut PgConnection,
    purpose: Purpose,
) -> Result<DatabaseInfo, OpenError> {
    let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    sqlx::raw_sql(NO_LIMITS).execute(&mut *transaction).await?;
    let lock = "SET LOCAL idle_in_transaction_session_timeout = '5s';
                SET LOCAL client_min_messages = warning;
                SELECT pg_advisory_xact_lock(hashtext('tictactoe.' || current_schema()))";
    sqlx::raw_sql(lock).execute(&mut *transaction).await?;
    let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()";
    let tables: Vec<String> = sqlx::query_scalar(tables).fetch_all(&mut *transaction).await?;
    let mut applied = Vec::new();
    if tables.iter().any(|name| name == schema::MIGRATIONS_TABLE) {
        applied =
            sqlx::query_as(schema::SELECT_APPLIED_MIGRATIONS).fetch_all(&mut *transaction).await?;
    }
    let mut migrator = schema::migrator([
        include_str!("../../../migrations/postgres/0001_log.sql"),
        include_str!("../../../migrations/postgres/0002_checked_tables.sql"),
        include_str!("../../../migrations/postgres/0003_rulings.sql"),
        include_str!("../../../migrations/postgres/0004_safe_defaults.sql"),
    ]);
    let mut format = schema::check(&migrator, &tables, &applied, purpose.access())?;
    let is_new = format == 0;
    if purpose == Purpose::Write {
        check_encoding(&mut transaction).await?;
        if (1..FORMAT).contains(&format) {
            check_none_is_serving(&mut transaction).await?;
        }
    }
    if purpose != Purpose::Read {
        check_is_writable(&mut transaction).await?;
        if format < 2 {
            check_may_make_temporary_tables(&mut transaction).await?;
        }
        if format < FORMAT {
            migrator.set_locking(false).run_direct(None, &mut *transaction, false).await?;
            format = FORMAT;
        }
        // These write nothing, but fail now for a role that may not write.
        let no_op_writes = "UPDATE head SET id = 1 WHERE false; INSERT INTO events SELECT * FROM events WHERE false";
        sqlx::raw_sql(no_op_writes).execute(&mut *transaction).await?;
    }
    let try_serving_lock =
        "SELECT pg_try_advisory_xact_lock(hashtext('tictactoe serving.' || current_schema()))";
    let is_first_replica =
        sqlx::query_scalar(try_serving_lock).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    if is_new {
        let names = sqlx::query_as("SELECT current_database()::text, current_schema()::text");
        let (database, schema): (String, String) = names.fetch_one(connection).await?;
        tracing::info!("made a new database: the schema {schema:?} of {database:?} was empty");
    }
    Ok(DatabaseInfo { format, is_first_replica })
}

async fn check_none_is_serving(connection: &mut PgConnection) -> Result<(), OpenError> {
    let replicas: Option<String> =
        sqlx::query_scalar(SERVING_REPLICAS).fetch_one(connection).await?;
    replicas.map_or(Ok(()), |replicas| Err(OpenError::OlderReplicas(replicas)))
}

async fn check_is_writable(connection: &mut PgConnection) -> Result<(), StoreError> {
    let sql =
        "SELECT current_setting('transaction_read_only') = 'on', current_setting('fsync') = 'on'";
    let (is_read_only, has_fsync): (bool, bool) = sqlx::query_as(sql).fetch_one(connection).await?;
    if is_read_only {
        return Err(StoreError::Unusable("it is a standby or read-only; name the primary".into()));
    }
    if !has_fsync {
        tracing::warn!(
            "PostgreSQL runs with fsync off, so a power cut can lose acknowledged writes"
        );
    }
    Ok(())
}

/// In another encoding, one symbol that it cannot hold would fail a whole commit.
async fn check_encoding(connection: &mut PgConnection) -> Result<(), StoreError> {
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(connection).await?;
    // SQL_ASCII stores whatever bytes it is given.
    if ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        return Ok(());
    }
    Err(StoreError::Unusable(format!(
        "its encoding is {encoding}; make a database with ENCODING 'UTF8', and move any games there \
         with `tictactoe export` and `import`"
    )))
}

/// Migration 2 makes a temporary table.
async fn check_may_make_temporary_tables(connection: &mut PgConnection) -> Result<(), StoreError> {
    let sql =
        "SELECT format('GRANT TEMPORARY ON DATABASE %I TO %I', current_database(), current_user)
        WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')";
    let grant: Option<String> = sqlx::query_scalar(sql).fetch_optional(connection).await?;
    match grant {
        Some(grant) => {
            Err(StoreError::Unusable(format!("to set up its tables, first run: {grant}")))
        }
        None => Ok(()),
    }
}
