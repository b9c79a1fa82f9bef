//! A file that is written under a temporary name, and gets its real one only when it is complete.

use std::{
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use crate::store::{
    Location,
    sqlite::files::{
        PRIVATE_MODE, create_like, mode_for_copy_of, owner_of, prepare_path, sync_folder_of,
        with_suffix,
    },
};

const PARTIAL_MARKER: &str = ".partial-";
/// The file itself, and those that SQLite and this module may make beside it.
const SUFFIXES: [&str; 6] = ["", "-wal", "-shm", "-journal", ".lock", ".busy"];

/// An incomplete file. It is removed when it is dropped or, after a crash, when the next such file
/// is made in its folder.
pub(crate) struct PartialFile {
    pub file: File,
    pub(super) path: PathBuf,
    target: PathBuf,
    /// A `.busy` file, whose lock shows that the process which writes this file is alive.
    _busy: File,
}

impl PartialFile {
    /// Begins a file with a database's contents, which is at least as private as the database.
    pub fn for_copy(source: &Location, to: &Path) -> anyhow::Result<Self> {
        let Location::Sqlite(path) = source else { return Self::private(to) };
        let to = unused_path(to)?;
        let model =
            fs::metadata(path).with_context(|| format!("cannot use the database {source}"))?;
        Ok(Self::new(&to, &model, mode_for_copy_of(&model))?)
    }

    /// Begins a file that only its owner can read.
    pub fn private(to: &Path) -> anyhow::Result<Self> {
        let to = unused_path(to)?;
        Ok(Self::new(&to, &owner_of(&to)?, PRIVATE_MODE)?)
    }

    pub(super) fn new(target: &Path, owner: &Metadata, mode: u32) -> io::Result<Self> {
        remove_abandoned(target);
        let path =
            with_suffix(target, &format!("{PARTIAL_MARKER}{}", uuid::Uuid::now_v7().simple()));
        let busy = create_like(&with_suffix(&path, ".busy"), owner, PRIVATE_MODE)?;
        busy.lock()?;
        Ok(Self {
            file: create_like(&path, owner, mode)?,
            path,
            target: target.into(),
            _busy: busy,
        })
    }

    /// Makes the file durable under its real name.
    pub fn keep(self) -> io::Result<()> {
        self.file.sync_all()?;
        fs::rename(&self.path, &self.target)?;
        sync_folder_of(&self.target)
    }
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        remove_beside(&self.path, &SUFFIXES);
    }
}

/// Removes the files with this path and these suffixes. Most do not exist, so errors are ignored.
pub(super) fn remove_beside(path: &Path, suffixes: &[&str]) {
    for suffix in suffixes {
        let _ = fs::remove_file(with_suffix(path, suffix));
    }
}

fn unused_path(path: &Path) -> anyhow::Result<PathBuf> {
    let path = prepare_path(path)?;
    ensure!(!path.exists(), "{} exists already; name a new file", path.display());
    Ok(path)
}

/// Removes the incomplete files in a folder whose processes have died.
fn remove_abandoned(target: &Path) {
    let is_partial = |path: &PathBuf| {
        let id = path.file_name().and_then(|name| name.to_str()?.rsplit_once(PARTIAL_MARKER));
        id.is_some_and(|(_, id)| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let files = target.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
    for path in files.map(|file| file.path()).filter(is_partial) {
        let is_abandoned = match File::options().write(true).open(with_suffix(&path, ".busy")) {
            Ok(busy) => busy.try_lock().is_ok(),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if is_abandoned {
            remove_beside(&path, &SUFFIXES);
        }
    }
}
