//! What `--database` names.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use sqlx::{postgres::PgConnectOptions, sqlite::SqliteConnectOptions};

use super::postgres::url;

/// Shows itself without the password, and has no `Debug`, which would not.
#[derive(Clone)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for Location {
    /// Never quotes the text, which may hold a password.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = match text.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                return Ok(Self::Postgres(Box::new(url::parse(text)?)));
            }
            _ if text.contains(":memory:") || text.contains("mode=memory") => {
                return Err("must be a file: memory does not survive a crash".into());
            }
            Some(("sqlite", rest)) => {
                let options =
                    rest.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
                let is_idle = |it: &str| {
                    ["", "mode=rw", "mode=rwc"].contains(&it) || it.starts_with("cache=")
                };
                if let Some(option) = options.into_iter().find(|it| !is_idle(it)) {
                    return Err(format!("has the option {option:?}, which is not supported"));
                }
                let options = SqliteConnectOptions::from_str(text);
                options.map_err(|_| "is not a valid sqlite: URL")?.get_filename().to_owned()
            }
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
        // No shell expands a `~` in a variable. A database that is already under that name stays.
        if path.as_os_str().as_encoded_bytes().starts_with(b"~")
            && path.components().count() > 1
            && !path.exists()
        {
            let expanded = std::env::home_dir()
                .zip(path.strip_prefix("~").ok())
                .map(|(home, rest)| home.join(rest));
            return Ok(Self::Sqlite(
                expanded.ok_or("starts with a ~ that cannot be expanded; write the folder out")?,
            ));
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
                options
                    .get_socket()
                    .map_or(options.get_host().into(), |socket| socket.to_string_lossy()),
                options.get_port(),
                options.get_database().unwrap_or_default()
            ),
        }
    }
}

/// Such as `host=db dbname=games`, unless a database of that name is there already.
fn is_keyword_list(text: &str) -> bool {
    const KEYWORDS: [&str; 9] =
        ["host", "hostaddr", "port", "dbname", "user", "sslmode", "service", "server", "database"];
    let first = text.split_once('=').map(|(name, _)| name.trim().to_ascii_lowercase());
    first.is_some_and(|name| KEYWORDS.contains(&name.as_str())) && !Path::new(text).exists()
}
