//! Work on a whole database: verify, rebuild, export, import, backup and restore. Knows no flags,
//! and no SQL.

mod backup;
mod export;
mod import;
mod partial_file;
mod read_only;
mod verify;

use anyhow::bail;
pub(crate) use backup::{backup, restore};
pub(crate) use export::export;
pub(crate) use import::import;
pub(crate) use partial_file::PartialFile;
pub(crate) use verify::verify;

use crate::store::{self, AccessMode, OnDamage, ProgressCallback, Store, StoreError};

/// Makes the derived tables again, all or nothing. Returns the number of events.
pub(crate) async fn rebuild(
    store: &dyn Store,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<u64> {
    let mut transaction = store.begin(AccessMode::Write).await?;
    let events = match store::rebuild_derived(&mut transaction, OnDamage::Fail, progress).await {
        Err(StoreError::Damaged(problem)) => bail!(
            "{problem}; nothing was changed: restore a backup, or remove that game with DeleteGame"
        ),
        result => result?,
    };
    transaction.commit().await?;
    Ok(events)
}
