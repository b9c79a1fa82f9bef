//! Where the lines to and from an engine go: some to the user, and all to a log file.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::SystemTime,
};

use anyhow::Context;

use crate::client::{escape, tell_user};

/// The most that is added to a log file, so that an engine in a loop cannot fill the disk.
const MAX_LOG_MEGABYTES: i64 = 100;

/// The transcript of one engine.
#[derive(Clone)]
pub(crate) struct EngineTranscript {
    /// The name that goes before each line.
    pub name: String,
    pub log: Option<Arc<LogFile>>,
}

/// The pipe that a line took.
#[derive(Clone, Copy)]
pub(super) enum EnginePipe {
    Stdin,
    Stdout,
    Stderr,
}

/// A file to which the engines of a game append. It has no buffer, so `kill -9` loses no line.
pub(crate) struct LogFile {
    path: PathBuf,
    file: File,
    bytes_left: AtomicI64,
}

impl EngineTranscript {
    pub(super) fn show(&self, line: &str) {
        tell_user(&escape(&format!("{}: {line}", self.name)));
    }

    pub(super) fn record(&self, pipe: EnginePipe, line: &str) {
        let Some(log) = &self.log else { return };
        let time = humantime::format_rfc3339_micros(SystemTime::now());
        let sign = match pipe {
            EnginePipe::Stdin => '<',
            EnginePipe::Stdout => '>',
            EnginePipe::Stderr => '!',
        };
        log.append(&(escape(&format!("{time} {} {sign} {line}", self.name)) + "\n"));
    }
}

impl LogFile {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let file = File::options().create(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot write {path:?}"))?;
        Ok(Self { path, file, bytes_left: AtomicI64::new(MAX_LOG_MEGABYTES * 1_000_000) })
    }

    /// Appends text. At the first failure it tells the user, and the game goes on with no log.
    fn append(&self, text: &str) {
        let length = text.len() as i64;
        let written = match self.bytes_left.fetch_sub(length, Relaxed) {
            ..=0 => return,
            bytes_left if bytes_left > length => (&self.file).write_all(text.as_bytes()),
            _ => Err(io::Error::other(format!("it has {MAX_LOG_MEGABYTES} MB"))),
        };
        if let Err(error) = written {
            self.bytes_left.store(0, Relaxed);
            tell_user(&format!("{:?} gets no more lines: {error}", self.path));
        }
    }
}
