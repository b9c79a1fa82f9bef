//! Copies of a SQLite database. Each is made under a scratch name, synced, and then renamed.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};

use crate::{
    engine::Time,
    log::Position,
    store::{
        self, Access, Changes, Lane, Location, Progress, Store,
        sqlite::{
            self,
            files::{beside, lock, prepare, sync_folder_of},
        },
    },
};

pub(crate) struct Restored {
    /// The backup's last position.
    pub intact: Position,
    /// Where the database that was there has gone.
    pub replaced: Option<PathBuf>,
}

/// A database that is removed again unless it gets its final name.
struct Scratch(PathBuf);

/// Writes a consistent copy, also while a server runs.
pub(crate) async fn backup(location: &Location, to: &Path) -> anyhow::Result<()> {
    let Location::Sqlite(path) = location else {
        bail!("backup copies SQLite; for PostgreSQL use `tictactoe export` or pg_dump");
    };
    let to = prepare(to)?;
    ensure!(!to.exists(), "{} exists already; name a new file", to.display());
    let scratch = Scratch::beside(&to);
    let name = scratch.0.to_str().context("the file's name must be UTF-8")?;
    sqlite::copy(path, name)
        .await
        .with_context(|| format!("cannot copy the database {location}"))?;
    Ok(scratch.rename(&to)?)
}

/// Puts a backup in place, and moves the next position past any that the lost part can have used.
pub(crate) async fn restore(
    from: &Path,
    location: &Location,
    now: Time,
    progress: Progress<'_>,
) -> anyhow::Result<Restored> {
    let Location::Sqlite(path) = location else {
        bail!(
            "restore writes SQLite; for PostgreSQL, restore to a file, then export and import it"
        );
    };
    ensure!(fs::metadata(from)?.len() > 0, "the backup is empty");
    let path = prepare(path)?;
    let _lock = lock(&path)?;
    for wal in [from, &path].map(|database| beside(database, "-wal")) {
        ensure!(
            !fs::metadata(&wal).is_ok_and(|wal| wal.len() > 0),
            "{} holds commits of its database; start and stop the server once, or move both files away",
            wal.display()
        );
    }

    let scratch = Scratch::beside(&path);
    // Not `fs::copy`, which would also copy a backup's read-only mode.
    io::copy(&mut File::open(from)?, &mut File::create(&scratch.0)?)?;
    // In case the clock was set back.
    let resume = now.max(Time(readable_head(location).await.unwrap_or_default().0));
    let store = store::open(&Location::Sqlite(scratch.0.clone()), Access::Write, progress).await?;
    let intact = skip_to(&*store, resume).await;
    store.close().await;
    let intact = intact?;
    ensure!(
        !beside(&scratch.0, "-wal").exists(),
        "the copy could not be completed; is the disk full?"
    );

    let replaced = path.exists().then(|| beside(&path, &format!(".replaced-{}", now.0)));
    if let Some(replaced) = &replaced {
        fs::hard_link(&path, replaced).or_else(|_| fs::copy(&path, replaced).map(drop))?;
    }
    remove_beside(&path, &["-wal", "-shm", "-journal"]);
    scratch.rename(&path)?;
    Ok(Restored { intact, replaced })
}

/// The positions after `head`, up to one that no lost event can have had. No log grows by an event
/// each microsecond, so the time is past every position in use.
pub(super) fn lost_after(head: Position, now: Time) -> (i64, i64) {
    (head.next().0, Position(now.0).max(head).next().0)
}

async fn skip_to(store: &dyn Store, resume: Time) -> anyhow::Result<Position> {
    let mut tables = store.exclusive().await?;
    if let Some(finding) = tables.file_problems().await?.first() {
        bail!("the backup is corrupt: {finding:?}");
    }
    let head = tables.head().await?;
    let mut changes = Changes::default();
    changes.lost_positions.push(lost_after(head, resume));
    tables.write(&changes).await?;
    tables.commit().await?;
    Ok(head)
}

async fn readable_head(location: &Location) -> Option<Position> {
    let store = store::open(location, Access::Read, &|_, _| ()).await.ok()?;
    let head = async { store.reader(Lane::Callers).await?.head().await }.await;
    store.close().await;
    head.ok()
}

impl Scratch {
    fn beside(path: &Path) -> Self {
        Self(beside(path, &format!(".partial-{}", uuid::Uuid::now_v7().simple())))
    }

    fn rename(self, to: &Path) -> io::Result<()> {
        File::options().write(true).open(&self.0)?.sync_all()?;
        fs::rename(&self.0, to)?;
        sync_folder_of(to)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_beside(&self.0, &["", "-wal", "-shm", "-journal", ".lock"]);
    }
}

/// Most of these files do not exist.
fn remove_beside(path: &Path, suffixes: &[&str]) {
    suffixes.iter().for_each(|suffix| drop(fs::remove_file(beside(path, suffix))));
}
