//! `tictactoe rebuild`: makes the derived tables again from the log.

use super::{
    database::Database,
    storage::{check_file_exists, with_store},
};
use crate::{
    admin,
    store::{ProgressCallback, Store},
};

pub(super) async fn run(database: Database) -> anyhow::Result<()> {
    let location = database.location()?;
    check_file_exists(&location)?;
    let rebuild =
        async |store: &dyn Store, progress: ProgressCallback| admin::rebuild(store, progress).await;
    let events = with_store(&location, rebuild).await?;
    println!("rebuilt the derived tables from {events} events");
    Ok(())
}
