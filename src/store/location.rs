//! What `--database` names.

use std::{fmt, path::PathBuf, str::FromStr};

use sqlx::{postgres::PgConnectOptions, sqlite::SqliteConnectOptions};

/// Shows itself without the password, and has no `Debug`, which would not.
#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for Location {
    /// Never quotes the text, which may hold a password.
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = match text.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                let options =
                    text.parse().ok().filter(|options| hides_password(text, options)).ok_or(
                        "is not a valid postgres://USER:PASSWORD@HOST:PORT/NAME URL; \
                     percent-encode any special characters in the password",
                    )?;
                return Ok(Self::Postgres(Box::new(options)));
            }
            Some(("sqlite", _)) if !is_in_memory(text) => SqliteConnectOptions::from_str(text)
                .map_err(|_| "is not a valid sqlite: URL")?
                .get_filename()
                .to_owned(),
            _ if is_in_memory(text) => {
                return Err("must be a file: memory does not survive a crash");
            }
            _ if text.contains("://") || text.contains("password=") => {
                return Err("must be a file path, a sqlite: URL or a postgres:// URL");
            }
            _ => PathBuf::from(text),
        };
        if path.as_os_str().is_empty() {
            return Err("must not be empty");
        }
        Ok(Self::Sqlite(path))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(formatter),
            Self::Postgres(options) => write!(
                formatter,
                "postgres://{}@{}:{}/{}",
                options.get_username(),
                options.get_host(),
                options.get_port(),
                options.get_database().unwrap_or_default()
            ),
        }
    }
}

/// A slash too many or too few makes part of the password the database's name, which is shown.
fn hides_password(url: &str, options: &PgConnectOptions) -> bool {
    url.contains("://") && !options.get_database().is_some_and(|name| name.contains('@'))
}

fn is_in_memory(text: &str) -> bool {
    text.contains(":memory:") || text.contains("mode=memory")
}
