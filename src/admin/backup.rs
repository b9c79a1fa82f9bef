//! Backs up a SQLite database, and restores one.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};

use super::{
    partial_file::{PartialFile, remove_beside},
    read_only::with_read_only_store,
};
use crate::{
    engine::Time,
    log::Position,
    store::{
        self, AccessMode, Changes, Location, ProgressCallback, ReaderPool, Store,
        sqlite::{
            self,
            files::{
                PRIVATE_MODE, lock, mode_for_copy_of, mode_of, owner_of, prepare_path, with_suffix,
            },
        },
    },
};

pub(crate) struct Restored {
    /// The backup's last position.
    pub last_position: Position,
    /// The new name of the database that was replaced, if there was one.
    pub replaced: Option<PathBuf>,
}

/// Writes a consistent copy, also while a server runs.
pub(crate) async fn backup(location: &Location, to: &Path) -> anyhow::Result<()> {
    let Location::Sqlite(path) = location else {
        bail!("backup copies SQLite; for PostgreSQL use `tictactoe export` or pg_dump");
    };
    let partial_file = PartialFile::for_copy(location, to)?;

    sqlite::copy(path, &partial_file.path)
        .await
        .with_context(|| format!("cannot copy the database {location}"))?;
    Ok(partial_file.keep()?)
}

/// Puts a backup in place. Its log then skips every position that was used after the backup was
/// made.
pub(crate) async fn restore(
    from: &Path,
    location: &Location,
    now: Time,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<Restored> {
    let Location::Sqlite(path) = location else {
        bail!(
            "restore writes SQLite; for PostgreSQL, restore to a file, then export and import it"
        );
    };
    ensure!(fs::metadata(from)?.len() > 0, "the backup is empty");
    let path = prepare_path(path)?;
    let _lock = lock(&path)?;
    for wal in [from, &path].map(|database| with_suffix(database, "-wal")) {
        ensure!(
            sqlite::wal::length(&wal) == 0,
            "{} holds commits of its database; start and stop the server once, or move both files away",
            wal.display()
        );
    }

    // The server must be able to write the file, whoever restores, and even if the backup is
    // read-only.
    let mode = match fs::metadata(&path) {
        Ok(existing) => mode_of(&existing) | PRIVATE_MODE,
        Err(_) => mode_for_copy_of(&fs::metadata(from)?),
    };
    let mut partial_file = PartialFile::new(&path, &owner_of(&path)?, mode)?;
    let mut backup = File::open(from)?;
    while io::copy(&mut (&mut backup).take(64 << 20), &mut partial_file.file)? > 0 {
        // Lets a signal stop a long copy.
        tokio::task::yield_now().await;
    }
    // The clock may have been set back, so also skip past the end of the database that is replaced.
    let last_lost =
        Position::unused_before(now).max(last_position_in(location).await.unwrap_or_default());
    let store =
        store::open(&Location::Sqlite(partial_file.path.clone()), AccessMode::Write, progress)
            .await?;
    let last_position = check_and_skip_to(&*store, &partial_file.path, last_lost).await;
    store.close().await;
    let last_position = last_position?;
    ensure!(
        !with_suffix(&partial_file.path, "-wal").exists(),
        "the copy could not be completed; is the disk full?"
    );

    let replaced = path.exists().then(|| with_suffix(&path, &format!(".replaced-{}", now.0)));
    if let Some(replaced) = &replaced {
        fs::hard_link(&path, replaced).or_else(|_| fs::copy(&path, replaced).map(drop))?;
    }
    remove_beside(&path, &["-wal", "-shm", "-journal"]);
    partial_file.keep()?;
    Ok(Restored { last_position, replaced })
}

/// Checks the file's integrity, and marks the positions up to `last_lost` as lost. Returns the last
/// position before them.
async fn check_and_skip_to(
    store: &dyn Store,
    path: &Path,
    last_lost: Position,
) -> anyhow::Result<Position> {
    if let Some(finding) = sqlite::integrity_problems(path).await?.first() {
        bail!("the backup is corrupt: {finding:?}");
    }
    let mut transaction = store.begin(AccessMode::Write).await?;
    let last_position = transaction.last_position().await?;
    let mut changes = Changes::default();
    changes.lost_positions.extend(last_position.gap_to(last_lost.next()));
    transaction.write(&changes).await?;
    transaction.commit().await?;
    Ok(last_position)
}

async fn last_position_in(location: &Location) -> anyhow::Result<Position> {
    with_read_only_store(location, &|_, _| (), async |store: &dyn Store| {
        let mut reader = store.reader(ReaderPool::Callers).await?;
        Ok(reader.last_position().await?)
    })
    .await
}
