//! Tells this service's databases from others, before anything is written to them.

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::error::{OpenError, Result};

/// The number of migrations.
pub(crate) const FORMAT: i64 = 4;
const NAMES: [&str; FORMAT as usize] = ["log", "checked tables", "rulings", "safe defaults"];
pub(super) const MIGRATIONS_TABLE: &str = "_sqlx_migrations";
pub(super) const APPLIED: &str = "SELECT version, checksum FROM _sqlx_migrations ORDER BY version";

/// What is going to be done with a database, or in a transaction or a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessMode {
    /// To open a database this way creates and migrates it, and locks a SQLite file.
    Write,
    /// Changes nothing, and works beside a running server and on an older format.
    Read,
}

/// sqlx's macro for this would compile SQLite and TLS a second time.
pub(super) fn migrator(scripts: [&'static str; FORMAT as usize]) -> Migrator {
    let mut migrations = Vec::new();
    for (version, (name, script)) in (1..).zip(NAMES.into_iter().zip(scripts)) {
        let sql = SqlStr::from_static(script);
        migrations.push(Migration::new(version, name.into(), MigrationType::Simple, sql, false));
    }
    Migrator::with_migrations(migrations)
}

/// Accepts an empty database, or one whose first migration is ours. Unlike a mark in the file's
/// header, that survives an SQL dump. Returns its format, which is 0 if it is empty.
pub(super) fn check(
    migrator: &Migrator,
    tables: &[String],
    applied: &[(i64, Vec<u8>)],
    access: AccessMode,
) -> Result<i64, OpenError> {
    let is_ours = match (applied.first(), migrator.iter().next()) {
        (Some((_, checksum)), Some(first)) => **checksum == *first.checksum,
        _ => tables.iter().all(|name| name == MIGRATIONS_TABLE),
    };
    match applied.last().map_or(0, |(version, _)| *version) {
        _ if !is_ours => Err(OpenError::Foreign),
        0 if access == AccessMode::Read => Err(OpenError::Empty),
        found if found > FORMAT => Err(OpenError::Newer { found, known: FORMAT }),
        found => Ok(found),
    }
}

/// What goes before a query so that it sees the tables of format 1 as today's.
/// `schema` qualifies a table where the database would take its name for the new one.
pub(super) fn disguise(format: i64, schema: &str) -> String {
    if format > 1 {
        return String::new();
    }
    let null = "CAST(NULL AS BIGINT)";
    let zero = "CAST(0 AS BIGINT)";
    format!(
        "WITH events AS NOT MATERIALIZED (SELECT *, CAST(NULL AS TEXT) AS details FROM {schema}events),
        games AS NOT MATERIALIZED (SELECT *, {zero} AS version, {zero} AS eliminated,
            {null} AS winning_line, {zero} AS has_clock, {null} AS checksum FROM {schema}games),
        head AS (SELECT 1 AS id, position, {null} AS alive_time, {null} AS checksum FROM checkpoint),
        outages AS (SELECT {zero} AS number, {zero} AS after_position, {zero} AS start_time,
            {zero} AS end_time WHERE FALSE) "
    )
}
