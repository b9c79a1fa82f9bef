//! `tictactoe migrate`: brings a database to this release's format.

use anyhow::Context;

use super::{database::Database, storage::check_file_exists, terminal::with_progress};
use crate::store::{self, ProgressCallback};

pub(super) async fn run(database: Database) -> anyhow::Result<()> {
    let location = database.location()?;
    check_file_exists(&location)?;
    let migrate = async |progress: ProgressCallback| store::migrate(&location, progress).await;
    with_progress(migrate).await.with_context(|| format!("cannot migrate {location}"))?;
    println!("{location} has format {}", store::FORMAT);
    Ok(())
}
