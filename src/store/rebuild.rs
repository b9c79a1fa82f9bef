//! Makes the derived tables again from the log.

use super::{
    access_mode::AccessMode,
    backend::{ReaderPool, Store},
    changes::{Changes, SaveScope},
    error::{Result, StoreError},
    reader::{LogScan, PAGE_ROWS, ProgressCallback, Reader},
    rows::HeadRow,
    transaction::Transaction,
};
use crate::{
    engine::{Time, TimeContext},
    log::{EventRow, LoggedGame, Position, Replayer},
};

/// What a rebuild does about a damaged game.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnDamage {
    /// Judge every event again by the rules, and fail at the first problem.
    Fail,
    /// Log the problem, leave the game marked as damaged, and go on.
    Skip,
}

/// Rebuilds the derived tables in a transaction for writing. Returns the number of events.
pub(crate) async fn rebuild_derived(
    transaction: &mut Transaction,
    on_damage: OnDamage,
    progress: ProgressCallback<'_>,
) -> Result<u64> {
    let last_position = transaction.last_position().await?;
    let mut replayer = match on_damage {
        OnDamage::Fail => transaction.strict_replayer().await?,
        OnDamage::Skip => transaction.replayer().await?,
    };
    clear_derived(transaction, on_damage).await?;
    let mut replay_page = |rows: &[EventRow]| {
        let mut changes = Changes::default();
        for row in rows {
            match replayer.replay_row(row) {
                Ok(event) => {
                    save_replayed(&mut changes, event.and_then(|event| event.ended).as_deref())
                }
                Err(problem) if on_damage == OnDamage::Fail => {
                    return Err(StoreError::Damaged(problem));
                }
                Err(problem) => tracing::error!("the log is damaged: {problem}"),
            }
        }
        Ok(changes)
    };
    let mut scan = LogScan::start(transaction, progress).await?;
    while let Some(changes) = scan.next(transaction, &mut replay_page).await? {
        transaction.write(&changes?).await?;
    }
    finish_rebuild(transaction, &replayer, last_position).await?;
    Ok(scan.event_count)
}

/// Adds the rows of games that no later event of the replay will change.
pub(crate) fn save_replayed<'a>(
    changes: &mut Changes,
    games: impl IntoIterator<Item = &'a LoggedGame>,
) {
    for logged_game in games {
        let time_context = TimeContext::at(logged_game.game().update_time());
        changes.save(logged_game, time_context, SaveScope::New);
    }
}

/// Saves the games that are still open at the end of a replay. Then stores the row of `head`, which
/// says that the derived tables are complete.
pub(crate) async fn finish_rebuild(
    transaction: &mut Transaction,
    replayer: &Replayer,
    last_position: Position,
) -> Result<()> {
    for games in replayer.open_games().chunks(PAGE_ROWS) {
        let mut changes = Changes::default();
        save_replayed(&mut changes, games.iter().copied());
        transaction.write(&changes).await?;
    }
    // A forked game may have been saved as whole when its first branch ended.
    let damaged = replayer.damaged.keys().map(|key| key.0).collect();
    let stored_alive_time = transaction.valid_head().await?.and_then(|head| head.alive_time());
    // If the alive time is lost, the time of the last event errs on the players' side.
    let alive_time = stored_alive_time.unwrap_or(replayer.last_event_time);
    let has_timed_games = transaction.has_timed_games().await?;
    let head = Some(HeadRow::new(last_position, has_timed_games.then_some(alive_time)));
    transaction.write(&Changes { damaged, head, ..Changes::default() }).await
}

/// Rebuilds the derived tables if the row of `head` fails its checksum, as it does after migration
/// 2. If this is cut short, the next start does it again.
pub(super) async fn rebuild_if_invalid(
    store: &dyn Store,
    progress: ProgressCallback<'_>,
) -> Result<()> {
    if store.reader(ReaderPool::Service).await?.valid_head().await?.is_some() {
        return Ok(());
    }
    let mut transaction = store.begin(AccessMode::Write).await?;
    // Another replica may have done it meanwhile.
    if transaction.valid_head().await?.is_none() {
        rebuild_derived(&mut transaction, OnDamage::Skip, progress).await?;
    }
    transaction.commit().await
}

/// Format 3 stored no alive time for games under a `move_timeout`, so the upgrade's own downtime
/// would be charged to them. This stores the time of the last event, when the service was last seen
/// alive.
pub(super) async fn store_missing_alive_time(store: &dyn Store) -> Result<()> {
    if head_without_alive_time(&mut store.reader(ReaderPool::Service).await?).await?.is_none() {
        return Ok(());
    }
    let mut transaction = store.begin(AccessMode::Write).await?;
    // Another replica may have written meanwhile.
    if let Some(head) = head_without_alive_time(&mut transaction).await? {
        let from = "(SELECT * FROM events ORDER BY position DESC LIMIT 1) AS last";
        let last_event = transaction.select_events(from, &[]).await?.pop();
        let head =
            Some(HeadRow::new(Position(head.position), last_event.map(|row| Time(row.time))));
        transaction.write(&Changes { head, ..Changes::default() }).await?;
    }
    transaction.commit().await
}

/// Empties `games` and `game_tags`. A rebuild that skips damage keeps the rows that mark it.
async fn clear_derived(transaction: &mut Transaction, on_damage: OnDamage) -> Result<()> {
    transaction.connection.execute("DELETE FROM game_tags").await?;
    let delete_games = match on_damage {
        OnDamage::Fail => "DELETE FROM games",
        OnDamage::Skip => "DELETE FROM games WHERE checksum IS NOT NULL",
    };
    transaction.connection.execute(delete_games).await
}

/// The row of `head`, if a clock runs and yet the row has no alive time.
async fn head_without_alive_time(reader: &mut Reader) -> Result<Option<HeadRow>> {
    let head = reader.valid_head().await?.filter(|head| head.alive_time.is_none());
    Ok(if head.is_some() && reader.has_timed_games().await? { head } else { None })
}
