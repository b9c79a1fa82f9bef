//! Checks that a database can hold the log, and brings it to this release's format.

use sqlx::{ConnectOptions, Connection, PgConnection};

use super::{
    connector::{CONNECT_TIMEOUT, Connector, NO_LIMITS, within},
    watchdog::Watchdog,
};
use crate::store::{
    error::{OpenError, Result, StoreError},
    schema::{self, AccessMode, FORMAT},
};

/// The connections that hold the lock of a serving replica.
const SERVING_REPLICAS: &str = "
    SELECT string_agg(
        format('%s (backend %s)', coalesce(host(client_addr), 'unknown address'), pid), ', ' ORDER BY pid)
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted
        AND objid = hashtext('tictactoe serving.' || current_schema())::oid
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// What to do about replicas that serve an earlier format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OlderReplicas {
    /// Leave the database as it is, and fail.
    Spare,
    /// Migrate, after which they can write nothing.
    CutOff,
}

/// Returns the format, and whether no replica is serving.
pub(super) async fn migrate(
    connector: &Connector,
    access: AccessMode,
    older: OlderReplicas,
) -> Result<(i64, bool), OpenError> {
    let mut connection = within(3 * CONNECT_TIMEOUT, connector.options().connect()).await?;
    let watchdog = Watchdog::of(&mut connection, connector).await?;
    let outcome = watchdog.guard(migrate_on(&mut connection, access, older)).await;
    // To leave without a goodbye would put a line in PostgreSQL's log at each try.
    let _ = within(CONNECT_TIMEOUT, connection.close()).await;
    outcome
}

/// One transaction under one lock, so that replicas can start together.
async fn migrate_on(
    connection: &mut PgConnection,
    access: AccessMode,
    older: OlderReplicas,
) -> Result<(i64, bool), OpenError> {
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
        applied = sqlx::query_as(schema::APPLIED).fetch_all(&mut *transaction).await?;
    }
    let mut migrator = schema::migrator([
        include_str!("../../../migrations/postgres/0001_log.sql"),
        include_str!("../../../migrations/postgres/0002_checked_tables.sql"),
        include_str!("../../../migrations/postgres/0003_rulings.sql"),
        include_str!("../../../migrations/postgres/0004_safe_defaults.sql"),
    ]);
    let mut format = schema::check(&migrator, &tables, &applied, access)?;
    let is_new = format == 0;
    if access == AccessMode::Write {
        if (1..FORMAT).contains(&format) && older == OlderReplicas::Spare {
            check_none_is_serving(&mut transaction).await?;
        }
        check_server(&mut transaction, format).await?;
        if format < 2 {
            check_may_make_temporary_tables(&mut transaction).await?;
        }
        if format < FORMAT {
            migrator.set_locking(false).run_direct(None, &mut *transaction, false).await?;
            format = FORMAT;
        }
        // A role that may not write should learn so now.
        let nothing = "UPDATE head SET id = 1 WHERE false; INSERT INTO events SELECT * FROM events WHERE false";
        sqlx::raw_sql(nothing).execute(&mut *transaction).await?;
    }
    let alone =
        "SELECT pg_try_advisory_xact_lock(hashtext('tictactoe serving.' || current_schema()))";
    let is_alone = sqlx::query_scalar(alone).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    if is_new {
        let names = sqlx::query_as("SELECT current_database()::text, current_schema()::text");
        let (database, schema): (String, String) = names.fetch_one(connection).await?;
        tracing::info!("made a new database: the schema {schema:?} of {database:?} was empty");
    }
    Ok((format, is_alone))
}

async fn check_none_is_serving(connection: &mut PgConnection) -> Result<(), OpenError> {
    let replicas: Option<String> =
        sqlx::query_scalar(SERVING_REPLICAS).fetch_one(connection).await?;
    replicas.map_or(Ok(()), |replicas| Err(OpenError::OlderReplicas(replicas)))
}

async fn check_server(connection: &mut PgConnection, format: i64) -> Result<(), StoreError> {
    let sql = "SELECT current_setting('transaction_read_only') = 'on', current_setting('server_encoding'),
        current_setting('fsync') = 'on'";
    let (is_read_only, encoding, syncs): (bool, String, bool) =
        sqlx::query_as(sql).fetch_one(&mut *connection).await?;
    if is_read_only {
        return Err(StoreError::Unusable("it is a standby or read-only; name the primary".into()));
    }
    if !syncs {
        tracing::warn!(
            "PostgreSQL runs with fsync off, so a power cut can lose acknowledged writes"
        );
    }
    // SQL_ASCII stores whatever bytes it is given.
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        let advice = format!("its encoding is {encoding}; make a database with ENCODING 'UTF8'");
        let any_event = sqlx::query("SELECT FROM events LIMIT 1");
        if format == 0 || any_event.fetch_optional(connection).await?.is_none() {
            return Err(StoreError::Unusable(advice));
        }
        tracing::warn!(
            "a symbol, user id, label or note that the database cannot hold fails its whole commit: {advice}, \
             and move there with export and import"
        );
    }
    Ok(())
}

/// Migration 2 makes one.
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
