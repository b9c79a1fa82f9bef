//! Makes the derived tables again from the log.

use super::{
    backend::{ReaderPool, Store},
    changes::{Changes, SaveScope},
    error::{Result, StoreError},
    reader::{
        Reader,
        scan::{LogScan, PAGE_ROWS, ProgressCallback},
    },
    rows::HeadRow,
    schema::AccessMode,
    transaction::Transaction,
};
use crate::{
    engine::{Time, TimeContext},
    log::{EventRow, LoggedGame, Position, Replayer},
};

/// After a migration, and whenever the row of `head` is not as it was written. A damaged game is
/// left without a sound row. If this is cut short, the next start does it again.
pub(super) async fn rebuild_if_invalid(
    store: &dyn Store,
    progress: ProgressCallback<'_>,
) -> Result<()> {
    let is_fit = |head: Option<HeadRow>| head.is_some_and(|head| head.is_intact());
    if is_fit(store.reader(ReaderPool::Service).await?.head_and_last_position().await?.0) {
        return Ok(());
    }
    let mut transaction = store.begin(AccessMode::Write).await?;
    // Another replica may have done it meanwhile.
    if !is_fit(transaction.head_and_last_position().await?.0) {
        rebuild_derived(&mut transaction, false, progress).await?;
    }
    transaction.commit().await
}

/// Format 3 stored no time for games under a `move_timeout`, so the upgrade itself would be charged
/// to them. The last event is the latest proof that the service was alive.
pub(super) async fn store_missing_alive_time(store: &dyn Store) -> Result<()> {
    if head_that_lacks_alive_time(&mut store.reader(ReaderPool::Service).await?).await?.is_none() {
        return Ok(());
    }
    let mut transaction = store.begin(AccessMode::Write).await?;
    // Another replica may have written meanwhile.
    if let Some(head) = head_that_lacks_alive_time(&mut transaction).await? {
        let last_event = "(SELECT * FROM events ORDER BY position DESC LIMIT 1) AS last";
        let alive = transaction.events(last_event, &[]).await?.pop().map(|row| Time(row.time));
        let mut changes = Changes::default();
        changes.head = Some(HeadRow::new(Position(head.position), alive));
        transaction.write(&changes).await?;
    }
    transaction.commit().await
}

async fn head_that_lacks_alive_time(reader: &mut Reader) -> Result<Option<HeadRow>> {
    let head = reader.head_and_last_position().await?.0.filter(|head| head.alive_time().is_none());
    Ok(if head.is_some() && reader.has_clocks().await? { head } else { None })
}

/// In an exclusive transaction. If it `is_strict`, damage is an error. Returns the number of events.
pub(crate) async fn rebuild_derived(
    transaction: &mut Transaction,
    is_strict: bool,
    progress: ProgressCallback<'_>,
) -> Result<u64> {
    let head = transaction.last_position().await?;
    transaction.clear_derived(!is_strict).await?;
    let mut replayer = transaction.replayer(is_strict).await?;
    let mut derive_page = |rows: &[EventRow]| {
        let mut changes = Changes::default();
        for row in rows {
            match replayer.replay_row(row) {
                Ok(judged) => {
                    save_replayed(&mut changes, judged.and_then(|it| it.ended).as_deref())
                }
                Err(problem) if is_strict => return Err(StoreError::Unusable(problem)),
                Err(problem) => tracing::error!("the log is damaged: {problem}"),
            }
        }
        Ok(changes)
    };
    let mut scan = LogScan::start(transaction, progress).await?;
    while let Some(changes) = scan.next(transaction, &mut derive_page).await? {
        transaction.write(&changes?).await?;
    }
    finish_rebuild(transaction, &replayer, head).await?;
    Ok(scan.events)
}

/// Adds the rows of games that no later event will change.
pub(crate) fn save_replayed<'a>(
    changes: &mut Changes,
    chains: impl IntoIterator<Item = &'a LoggedGame>,
) {
    for chain in chains {
        changes.save(chain, TimeContext::at(chain.game().update_time()), SaveScope::New);
    }
}

/// Saves the games that the judge has kept to the end of the log, and says that the tables are whole.
pub(crate) async fn finish_rebuild(
    transaction: &mut Transaction,
    replayer: &Replayer,
    head: Position,
) -> Result<()> {
    for chains in replayer.open_games().chunks(PAGE_ROWS) {
        let mut changes = Changes::default();
        save_replayed(&mut changes, chains.iter().copied());
        transaction.write(&changes).await?;
    }
    let mut changes = Changes::default();
    // A forked game may have been saved when its first branch ended.
    changes.damaged = replayer.damaged.keys().map(|key| key.0).collect();
    let (row, _) = transaction.head_and_last_position().await?;
    let stored = row.filter(HeadRow::is_intact).and_then(|row| row.alive_time());
    // Where the time of the last proof of life is lost, the last event errs on the players' side.
    let alive = transaction.has_clocks().await?.then(|| stored.unwrap_or(replayer.now));
    changes.head = Some(HeadRow::new(head, alive));
    transaction.write(&changes).await
}
