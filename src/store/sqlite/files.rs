//! The database's files: their names, their lock, and making them durable.

use std::{
    fs::{self, File, Metadata, OpenOptions, TryLockError},
    io,
    path::{Path, PathBuf},
};

use crate::store::error::{OpenError, Result};

/// The mode of a file that only its owner can use.
pub(crate) const PRIVATE_MODE: u32 = 0o600;

/// Creates the file's folder durably, and returns the path with all symbolic links resolved.
pub(crate) fn prepare_path(path: &Path) -> io::Result<PathBuf> {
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
        private_options().create(true).open(&path)?;
    }
    Ok(fs::canonicalize(&path).unwrap_or(path))
}

/// Keeps other processes from writing the database. The lock is on a file of its own, because
/// closing any handle on the database would drop SQLite's own locks.
pub(crate) fn lock(path: &Path) -> Result<File, OpenError> {
    let name = with_suffix(path, ".lock");
    // A lock file that root makes must not keep the server's own user out.
    let file = match create_like(&name, &owner_of(path)?, PRIVATE_MODE) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => open_to_write(&name)?,
        file => file?,
    };
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// The metadata of a file or, if there is none yet, of its folder, for a new file to take its owner
/// from.
pub(crate) fn owner_of(path: &Path) -> io::Result<Metadata> {
    fs::metadata(path).or_else(|_| fs::metadata(path.parent().unwrap_or(path)))
}

/// Makes a new file with this mode and the model's owner and group. If it cannot have that group,
/// the group that it gets instead has no access.
pub(crate) fn create_like(path: &Path, model: &Metadata, mode: u32) -> io::Result<File> {
    let file =
        private_options().create_new(true).open(path).map_err(|error| with_path(path, error))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
        let has_group = fchown(&file, None, Some(model.gid())).is_ok();
        // Only root can give a file away. And some file systems have no modes.
        let _ = fchown(&file, Some(model.uid()), None);
        let allowed = if has_group { 0o666 } else { 0o606 };
        let _ = file.set_permissions(fs::Permissions::from_mode(mode & allowed));
    }
    Ok(file)
}

/// The mode for a copy of a file. The group keeps its access only if others have none: a mode that
/// lets everyone in comes from the system's default, and not from anyone's choice.
pub(crate) fn mode_for_copy_of(model: &Metadata) -> u32 {
    let mode = mode_of(model);
    if mode & 0o007 == 0 { mode | PRIVATE_MODE } else { PRIVATE_MODE }
}

pub(crate) fn mode_of(file: &Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(file);
    #[cfg(not(unix))]
    0o666
}

/// The path with a suffix added to its name, such as `-wal`.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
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

/// Fails if a WAL is there without its database. SQLite would make a new database, and delete the
/// WAL.
pub(super) fn check_wal_has_database(path: &Path) -> io::Result<()> {
    let wal = with_suffix(path, "-wal");
    if !path.exists() && super::wal::length(&wal) > 0 {
        return Err(io::Error::other(format!(
            "it is missing, and {} holds its latest writes; put it back, or if it is gone for good, \
             move that file away too",
            wal.display()
        )));
    }
    Ok(())
}

/// Fails if a file is read-only. SQLite would open it without complaint, and fail at the first
/// write.
pub(super) fn check_writable(path: &Path) -> io::Result<()> {
    for suffix in ["", "-shm", "-wal"] {
        let name = with_suffix(path, suffix);
        if name.exists() {
            let file = open_to_write(&name)?;
            // A process that was killed before its sync leaves a commit that is visible, and not
            // durable.
            if suffix == "-wal" {
                file.sync_all()?;
            }
        }
    }
    Ok(())
}

fn private_options() -> OpenOptions {
    let mut options = File::options();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, PRIVATE_MODE);
    options
}

fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path).map_err(|error| with_path(path, error))
}

fn with_path(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}
