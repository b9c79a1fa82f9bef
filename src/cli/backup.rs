//! `tictactoe backup`: copies a SQLite database.

use std::path::PathBuf;

use super::{database::Database, signals::until_signal, terminal::with_progress};
use crate::{admin, store::ProgressCallback};

#[derive(clap::Args)]
pub(super) struct BackupArgs {
    #[command(flatten)]
    database: Database,
    /// The new file
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
}

pub(super) async fn run(BackupArgs { database, to }: BackupArgs) -> anyhow::Result<()> {
    let location = database.location()?;
    let backup = async |_: ProgressCallback| admin::backup(&location, &to).await;
    until_signal(with_progress(backup)).await?;
    println!("wrote {}", to.display());
    Ok(())
}
