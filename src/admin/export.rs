//! Writes the log as JSON Lines: a header, the outages, a line for each event, and their count.

use std::{
    collections::{BTreeMap, HashMap},
    io::Write,
};

use anyhow::anyhow;
use serde::Serialize;

use super::read_only::with_read_only_store;
use crate::{
    log::{
        EXPORT_FORMAT, EXPORT_VERSION, EventLine, EventRow, ExportFooter, ExportHeader, GameId,
        OutageLine, Payload, Position, ReplayedEvent,
    },
    store::{AccessMode, Location, LogScan, ProgressCallback, Reader, Store},
};

pub(crate) struct Exported {
    pub events: u64,
    /// The games that were left out, by key, with the id where it can be read.
    pub skipped: BTreeMap<Position, Option<GameId>>,
}

/// Writes one snapshot of the log. It needs no derived table.
pub(crate) async fn export(
    location: &Location,
    out: impl Write,
    skips_damaged: bool,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<Exported> {
    let write = async |store: &dyn Store| write_log(store, out, skips_damaged, progress).await;
    with_read_only_store(location, progress, write).await
}

async fn write_log(
    store: &dyn Store,
    mut out: impl Write,
    skips_damaged: bool,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<Exported> {
    let transaction = &mut store.begin(AccessMode::Read).await?;
    let mut replayer = transaction.replayer().await?;
    let skipped =
        if skips_damaged { find_damaged(transaction, progress).await? } else { BTreeMap::new() };
    replayer.damaged = skipped.clone();
    let header = ExportHeader {
        format: EXPORT_FORMAT.into(),
        version: EXPORT_VERSION,
        head: transaction.last_position().await?.0,
        lost_positions: transaction.lost_positions().await?,
    };
    write_line(&mut out, &header)?;
    for outage in transaction.outages_after(0).await? {
        write_line(&mut out, &OutageLine { outage })?;
    }
    let mut count = 0;
    let mut write = |row: &EventRow| {
        // The first pass has found which game such a row belongs to. This one could get that wrong.
        if skips_damaged && row.decode().is_err() {
            return Ok(());
        }
        match replayer.replay_row(row) {
            Ok(Some(ReplayedEvent { game_id, record, .. })) => {
                count += 1;
                write_line(&mut out, &EventLine::new(&game_id, row, &record))
            }
            Ok(None) => Ok(()),
            Err(problem) => {
                Err(anyhow!("{problem}; `export --skip-damaged` saves the sound games"))
            }
        }
    };
    let mut scan = LogScan::start(transaction, progress).await?;
    while let Some(written) =
        scan.next(transaction, |rows| rows.iter().try_for_each(&mut write)).await?
    {
        written?;
    }
    write_line(&mut out, &ExportFooter { count })?;
    out.flush()?;
    Ok(Exported { events: count, skipped })
}

/// Finds every game that `import` would refuse. That takes a pass of its own, because a game's
/// first events come before its damage shows.
async fn find_damaged(
    transaction: &mut Reader,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<BTreeMap<Position, Option<GameId>>> {
    let mut replayer = transaction.strict_replayer().await?;
    let mut keys = HashMap::new();
    let mut reused_ids = Vec::new();
    let mut check = |row: &EventRow| {
        if let Ok(Some(ReplayedEvent { game_id, record, .. })) = replayer.replay_row(row)
            && !matches!(record.payload, Payload::Acted(..))
            && let Some(earlier) = keys.insert(game_id.clone(), record.position)
        {
            reused_ids.push((earlier, Some(game_id)));
        }
    };
    let mut scan = LogScan::start(transaction, progress).await?;
    while scan.next(transaction, |rows| rows.iter().for_each(&mut check)).await?.is_some() {}
    // The replayer knows only the key of a game that had ended before its damage showed.
    for (id, key) in keys {
        replayer.damaged.entry(key).and_modify(|name| *name = Some(id));
    }
    replayer.damaged.extend(reused_ids);
    Ok(replayer.damaged)
}

fn write_line(mut out: impl Write, line: &impl Serialize) -> anyhow::Result<()> {
    serde_json::to_writer(&mut out, line)?;
    Ok(out.write_all(b"\n")?)
}
