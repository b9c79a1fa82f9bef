//! The database's formats, and the check that a database is ours before anything is written.

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::{
    access_mode::AccessMode,
    error::{OpenError, Result},
};

/// This release's format, which is the number of its migrations. Their scripts are listed in
/// `sqlite/mod.rs` and `postgres/migrate.rs`.
pub(crate) const FORMAT: i64 = 4;
const MIGRATION_NAMES: [&str; FORMAT as usize] =
    ["log", "checked tables", "rulings", "safe defaults"];
pub(super) const MIGRATIONS_TABLE: &str = "_sqlx_migrations";
pub(super) const SELECT_APPLIED_MIGRATIONS: &str =
    "SELECT version, checksum FROM _sqlx_migrations ORDER BY version";

/// Makes a migrator of embedded scripts. `sqlx::migrate!` would compile SQLite and TLS a second
/// time.
pub(super) fn migrator(scripts: [&'static str; FORMAT as usize]) -> Migrator {
    let mut migrations = Vec::new();
    for (version, (name, script)) in (1..).zip(MIGRATION_NAMES.into_iter().zip(scripts)) {
        let sql = SqlStr::from_static(script);
        migrations.push(Migration::new(version, name.into(), MigrationType::Simple, sql, false));
    }
    Migrator::with_migrations(migrations)
}

/// Returns a database's format, which is 0 if it is empty. A database counts as ours by the
/// checksum of its first migration, which survives an SQL dump, as a mark in the file's header
/// would not.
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
