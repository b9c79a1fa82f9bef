//! What `--database` names.

use std::{fmt, path::PathBuf, str::FromStr};

use sqlx::sqlite::SqliteConnectOptions;

use super::{error::Result, postgres::url};

/// A database. Its `Display` leaves out the password, and it has no `Debug`, which would show it.
#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<url::PostgresUrl>),
}

impl FromStr for Location {
    /// The error never quotes the text, which may hold a password.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = match text.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                return Ok(Self::Postgres(Box::new(url::parse(text)?)));
            }
            _ if text.contains(":memory:") || text.contains("mode=memory") => {
                return Err("must be a file: memory does not survive a crash".into());
            }
            Some(("sqlite", _)) => sqlite_path(text)?,
            _ if text.contains("://") || text.contains("password=") || is_keyword_list(text) => {
                return Err(
                    "must be a file path, a sqlite: URL or postgres://USER@HOST:PORT/NAME".into()
                );
            }
            _ => PathBuf::from(text),
        };
        if path.as_os_str().is_empty() {
            return Err("must not be empty".into());
        }
        Ok(Self::Sqlite(expand_home(path)?))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(formatter),
            Self::Postgres(url) => url.fmt(formatter),
        }
    }
}

fn sqlite_path(url: &str) -> Result<PathBuf, String> {
    let (_, query) = url.split_once('?').unwrap_or_default();
    let is_harmless = |option: &str| {
        ["", "mode=rw", "mode=rwc"].contains(&option) || option.starts_with("cache=")
    };
    if let Some(option) = query.split('&').find(|option| !is_harmless(option)) {
        return Err(format!("has the option {option:?}, which is not supported"));
    }
    let options = SqliteConnectOptions::from_str(url).map_err(|_| "is not a valid sqlite: URL")?;
    Ok(options.get_filename().to_owned())
}

/// Expands a leading `~/`, which no shell does inside a variable.
fn expand_home(path: PathBuf) -> Result<PathBuf, &'static str> {
    let has_tilde = path.as_os_str().as_encoded_bytes().starts_with(b"~");
    if !has_tilde || path.components().count() == 1 {
        return Ok(path);
    }
    match (std::env::home_dir(), path.strip_prefix("~")) {
        (Some(home), Ok(rest)) => Ok(home.join(rest)),
        _ => Err("starts with a ~ that cannot be expanded; write the folder out"),
    }
}

/// Whether this is libpq's other form, such as `host=db dbname=games`, and so no file's name.
fn is_keyword_list(text: &str) -> bool {
    const KEYWORDS: [&str; 9] =
        ["host", "hostaddr", "port", "dbname", "user", "sslmode", "service", "server", "database"];
    let first = text.split_once('=').map(|(name, _)| name.trim().to_ascii_lowercase());
    first.is_some_and(|name| KEYWORDS.contains(&name.as_str()))
}
