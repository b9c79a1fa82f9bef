//! Makes the derived tables again from the log.

use anyhow::anyhow;

use super::{PAGE_ROWS, Progress, Scan, judge::Judge};
use crate::store::{Changes, Connection, Store, StoreError, row::Row};

/// All or nothing. Returns the number of events.
pub(crate) async fn rebuild(store: &Store, progress: Progress<'_>) -> anyhow::Result<u64> {
    let mut connection = store.exclusive().await?;
    let head = connection.head().await?;
    connection
        .script("DELETE FROM games; DELETE FROM game_users; DELETE FROM deleted_games")
        .await?;
    let mut judge = Judge::default();
    let mut scan = Scan::start(&mut connection, progress).await?;
    while let Some(changes) = scan.next(&mut connection, |rows| derive(&mut judge, rows)).await? {
        connection.write(&changes?).await?;
    }
    save_unfinished(&mut connection, judge).await?;
    connection.commit_complete(head).await?;
    Ok(scan.events)
}

pub(super) async fn save_unfinished(
    connection: &mut Connection,
    judge: Judge,
) -> Result<(), StoreError> {
    for games in judge.finish().chunks(PAGE_ROWS) {
        let mut changes = Changes::default();
        games.iter().for_each(|game| game.save(&mut changes));
        connection.write(&changes).await?;
    }
    Ok(())
}

fn derive(judge: &mut Judge, rows: &[Row]) -> anyhow::Result<Changes> {
    let mut changes = Changes::default();
    for row in rows {
        let record = row.decode().map_err(|damage| damage.problem.to_owned());
        let settled = record.and_then(|record| judge.step(&record)).map_err(|problem| {
            anyhow!(
                "the event at position {} {problem}; nothing was changed: \
                 restore a backup, or remove that game with DeleteGame",
                row.position()
            )
        })?;
        settled.inspect(|settled| settled.save(&mut changes));
    }
    Ok(changes)
}
