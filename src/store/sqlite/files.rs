//! The database's files: their names, their lock, and making them durable.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use crate::store::error::OpenError;

/// Makes the folder, and returns the one name that every link to the file shares.
pub(crate) fn prepare(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    if path.is_dir() {
        return Err(io::Error::other("it is a folder; name a file in it"));
    }
    let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
    for folder in missing.collect::<Vec<_>>().into_iter().rev() {
        fs::create_dir_all(folder)?;
        sync_folder_of(folder)?;
    }
    if path.is_symlink() && !path.exists() {
        File::create(&path)?;
    }
    Ok(fs::canonicalize(&path).unwrap_or(path))
}

/// Locks a file of its own, because closing any handle on the database drops SQLite's locks.
pub(crate) fn lock(path: &Path) -> Result<File, OpenError> {
    let file = File::options().create(true).append(true).open(beside(path, ".lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes a new name in a folder durable. Windows has no such step.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

/// A process killed between its write and its sync leaves a commit that SQLite will show.
pub(super) fn sync_wal(path: &Path) -> io::Result<()> {
    match File::options().write(true).open(beside(path, "-wal")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        wal => wal?.sync_all(),
    }
}
