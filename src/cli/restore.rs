//! `tictactoe restore`: puts a backup in the place of a SQLite database.

use std::path::PathBuf;

use anyhow::Context;

use super::{database::Database, signals::until_signal, terminal::with_progress};
use crate::{
    admin,
    service::{Clock, SystemClock},
    store::ProgressCallback,
};

#[derive(clap::Args)]
pub(super) struct RestoreArgs {
    /// A file that `backup` wrote
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    #[command(flatten)]
    database: Database,
}

pub(super) async fn run(RestoreArgs { from, database }: RestoreArgs) -> anyhow::Result<()> {
    let location = database.location()?;
    let restore = async |progress: ProgressCallback| {
        admin::restore(&from, &location, SystemClock.now(), progress).await
    };
    let restored = until_signal(with_progress(restore))
        .await
        .with_context(|| format!("cannot restore {} to {location}", from.display()))?;
    println!(
        "restored {location}; feed cursors after position {} get CURSOR_LOST",
        restored.last_position
    );
    if let Some(replaced) = restored.replaced {
        println!("the database that was there is now {}", replaced.display());
    }
    Ok(())
}
