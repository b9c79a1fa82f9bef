//! The `--database` flag.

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
    pub fn location(&self) -> anyhow::Result<Location> {
        self.database
            .parse()
            .map_err(|problem| anyhow::anyhow!("--database (TICTACTOE_DATABASE) {problem}"))
    }
}
