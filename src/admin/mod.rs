//! Work on a whole database: verify, rebuild, export, import, backup and restore.

mod backup;
mod export;
mod import;
mod read_only;
mod scratch;
mod verify;

use anyhow::anyhow;
pub(crate) use backup::{backup, restore};
pub(crate) use export::export;
pub(crate) use import::import;
pub(crate) use scratch::Scratch;
pub(crate) use verify::verify;

use crate::store::{self, AccessMode, ProgressCallback, Store, StoreError};

/// Makes the derived tables again, all or nothing. Returns the number of events.
pub(crate) async fn rebuild(
    store: &dyn Store,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<u64> {
    let mut transaction = store.begin(AccessMode::Write).await?;
    let events = store::rebuild_derived(&mut transaction, true, progress).await.map_err(|error| match error {
        StoreError::Unusable(problem) => anyhow!(
            "{problem}; nothing was changed: restore a backup, or remove that game with DeleteGame"
        ),
        error => error.into(),
    })?;
    transaction.commit().await?;
    Ok(events)
}
