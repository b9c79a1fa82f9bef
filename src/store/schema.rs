//! Tells this service's databases from others, before anything is written to them.

use sqlx::{
    SqlStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::{Access, OpenError};

pub(super) const MIGRATIONS_TABLE: &str = "_sqlx_migrations";
pub(super) const APPLIED: &str = "SELECT version, checksum FROM _sqlx_migrations ORDER BY version";

/// Numbers the scripts from 1. sqlx's macro for this would compile SQLite and TLS a second time.
pub(super) fn migrator(scripts: &[(&'static str, &'static str)]) -> Migrator {
    let migration = |(version, &(name, sql)): (i64, &(&'static str, &'static str))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    };
    Migrator::with_migrations((1..).zip(scripts).map(migration).collect())
}

/// Accepts an empty database, or one whose first migration is ours. Unlike a mark in the file's
/// header, that survives an SQL dump. Returns whether migrations are due.
pub(super) fn check(
    migrator: &Migrator,
    tables: &[String],
    applied: &[(i64, Vec<u8>)],
    access: Access,
) -> Result<bool, OpenError> {
    let is_ours = match (applied.first(), migrator.iter().next()) {
        (Some((_, checksum)), Some(first)) => **checksum == *first.checksum,
        _ => tables.iter().all(|name| name == MIGRATIONS_TABLE),
    };
    if !is_ours {
        return Err(OpenError::Foreign);
    }
    let found = applied.last().map_or(0, |(version, _)| *version);
    let known = migrator.iter().last().map_or(0, |migration| migration.version);
    if found > known {
        return Err(OpenError::Newer { found, known });
    }
    if found < known && access == Access::Read {
        return Err(OpenError::NotMigrated);
    }
    Ok(found < known)
}

impl From<MigrateError> for OpenError {
    fn from(error: MigrateError) -> Self {
        sqlx::Error::from(error).into()
    }
}
