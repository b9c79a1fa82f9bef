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
    /// Changes nothing, and works beside a running server.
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

/// Only migration reads an earlier format.
pub(super) fn require_current(format: i64) -> Result<(), OpenError> {
    if format < FORMAT { Err(OpenError::Older { found: format }) } else { Ok(()) }
}
