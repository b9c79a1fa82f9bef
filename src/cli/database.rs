//! The `--database` flag.

use anyhow::anyhow;

use crate::store::Location;

#[derive(clap::Args)]
pub(super) struct Database {
    /// A SQLite file, a sqlite: URL or a postgres:// URL
    // A string, because clap quotes a value that it cannot parse, password and all.
    #[arg(
        long,
        env = "TICTACTOE_DATABASE",
        default_value = "tictactoe.db",
        hide_env_values = true
    )]
    database: String,
}

impl Database {
    /// Parses the flag. This may start the program again, so call it before any input is opened.
    pub fn location(&self) -> anyhow::Result<Location> {
        let about_flag = |problem| anyhow!("--database (TICTACTOE_DATABASE) {problem}");
        let location = self.database.parse().map_err(about_flag)?;
        if matches!(&location, Location::Postgres(address) if address.has_own_authority) {
            drop_system_authorities()?;
        }
        Ok(location)
    }
}

/// Starts the program again with no system authorities in its environment.
///
/// sqlx always trusts those beside `sslrootcert`, so it would accept a certificate from an authority
/// that the URL does not name (`options_for_tls_are_honoured_…` shows it). Only the environment can
/// prevent that, and a running process cannot safely change its own.
#[cfg(unix)]
fn drop_system_authorities() -> anyhow::Result<()> {
    use std::{env, os::unix::process::CommandExt, process::Command};

    const NO_FILE: &str = "/dev/null";
    let has_no_file = env::var_os("SSL_CERT_FILE").is_some_and(|file| file == NO_FILE);
    if has_no_file && env::var_os("SSL_CERT_DIR").is_none() {
        return Ok(());
    }
    let mut again = Command::new(env::current_exe()?);
    again.args(env::args_os().skip(1));
    again.env("SSL_CERT_FILE", NO_FILE);
    again.env_remove("SSL_CERT_DIR");
    Err(anyhow!("cannot start again without the system's authorities: {}", again.exec()))
}

#[cfg(not(unix))]
fn drop_system_authorities() -> anyhow::Result<()> {
    anyhow::ensure!(
        std::env::var_os("SSL_CERT_FILE").is_some(),
        "the system's authorities would be trusted beside sslrootcert; \
         name the same file in SSL_CERT_FILE"
    );
    Ok(())
}
