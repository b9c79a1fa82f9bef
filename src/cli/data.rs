//! The subcommands that work on a database directly.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, bail, ensure};

use super::{database::Database, progress_bar, signals::until_signal};
use crate::{
    admin,
    service::{Clock, SystemClock},
    store::{self, AccessMode, Location, ProgressCallback, Store},
};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Replay the whole log, compare it with the derived tables, and exit 0 if all is sound
    Verify(Database),
    /// Make the derived tables again from the log
    Rebuild(Database),
    /// Bring the database to this release's format now; replicas of an earlier release can then write nothing
    Migrate(Database),
    /// Write a consistent copy of a SQLite database, also while the server runs
    Backup {
        #[command(flatten)]
        database: Database,
        /// The new file
        #[arg(long, value_name = "FILE")]
        to: PathBuf,
    },
    /// Put a backup in place, and keep the file that was there
    Restore {
        /// A file that `backup` wrote
        #[arg(long, value_name = "FILE")]
        from: PathBuf,
        #[command(flatten)]
        database: Database,
    },
    /// Write the log as JSON Lines
    Export {
        /// A new file [default: standard output]
        file: Option<PathBuf>,
        #[command(flatten)]
        database: Database,
        /// Leave out damaged games, and name them on standard error
        #[arg(long)]
        skip_damaged: bool,
    },
    /// Fill an empty database from an export
    Import {
        /// The export [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        database: Database,
    },
}

pub(super) async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Verify(database) => verify(&database).await?,
        Command::Rebuild(database) => {
            check_file_exists(&database.location()?)?;
            let events = on_store(
                &database,
                AccessMode::Write,
                async |store: &dyn Store, progress: ProgressCallback| {
                    admin::rebuild(store, progress).await
                },
            )
            .await?;
            println!("rebuilt the derived tables from {events} events");
        }
        Command::Migrate(database) => {
            let location = database.location()?;
            check_file_exists(&location)?;
            let migrate =
                async |progress: ProgressCallback| store::migrate(&location, progress).await;
            with_progress(migrate).await.with_context(|| format!("cannot migrate {location}"))?;
            println!("{location} has format {}", store::FORMAT);
        }
        Command::Backup { database, to } => {
            let location = database.location()?;
            until_signal(with_progress(async |_: ProgressCallback| {
                admin::backup(&location, &to).await
            }))
            .await?;
            println!("wrote {}", to.display());
        }
        Command::Restore { from, database } => {
            let location = database.location()?;
            let restore = async |progress: ProgressCallback| {
                admin::restore(&from, &location, SystemClock.now(), progress).await
            };
            let restored = until_signal(with_progress(restore)).await;
            let restored = restored
                .with_context(|| format!("cannot restore {} to {location}", from.display()))?;
            println!(
                "restored {location}; feed cursors after position {} get CURSOR_LOST",
                restored.intact
            );
            if let Some(replaced) = restored.replaced {
                println!("the database that was there is now {}", replaced.display());
            }
        }
        Command::Export { file, database, skip_damaged } => {
            export(named(file), &database, skip_damaged).await?
        }
        Command::Import { file, database } => {
            // Before the input is opened, which may be a pipe.
            database.location()?;
            let input: Box<dyn BufRead> = match named(file) {
                Some(file) => Box::new(BufReader::new(
                    File::open(&file).with_context(|| format!("cannot read {}", file.display()))?,
                )),
                None if io::stdin().is_terminal() => {
                    bail!("name the export: tictactoe import FILE")
                }
                None => Box::new(io::stdin().lock()),
            };
            let import = async |store: &dyn Store, progress: ProgressCallback| {
                admin::import(store, input, progress).await.context("nothing was imported")
            };
            println!("imported {} events", on_store(&database, AccessMode::Write, import).await?);
        }
    }
    Ok(())
}

/// To open a mistyped path for writing would make a database there.
fn check_file_exists(location: &Location) -> anyhow::Result<()> {
    if let Location::Sqlite(path) = location {
        ensure!(path.exists(), "there is no database {}", path.display());
    }
    Ok(())
}

/// `-` is standard input or output.
fn named(file: Option<PathBuf>) -> Option<PathBuf> {
    file.filter(|file| file.as_os_str() != "-")
}

async fn export(
    file: Option<PathBuf>,
    database: &Database,
    skips_damaged: bool,
) -> anyhow::Result<()> {
    let location = database.location()?;
    let write = async |out: &mut dyn Write| {
        let export = async |progress: ProgressCallback| {
            admin::export(&location, BufWriter::new(out), skips_damaged, progress).await
        };
        until_signal(with_progress(export)).await
    };
    let exported = if let Some(file) = file {
        let mut scratch = admin::Scratch::for_copy(&location, &file)?;
        let exported = write(&mut scratch.file).await?;
        scratch.keep()?;
        exported
    } else {
        write(&mut io::stdout().lock()).await?
    };
    for (key, id) in exported.skipped {
        let name = id.map(|id| format!(" {id}")).unwrap_or_default();
        eprintln!("left out the damaged game{name}, created at position {key}");
    }
    eprintln!("exported {} events", exported.events);
    Ok(())
}

async fn verify(database: &Database) -> anyhow::Result<()> {
    let location = database.location()?;
    let verify = async |progress: ProgressCallback| admin::verify(&location, progress).await;
    let report = until_signal(with_progress(verify)).await?;
    report.problems.iter().for_each(|problem| println!("{problem}"));
    let (events, games, seconds) = (report.events, report.games, report.replay_time.as_secs_f64());
    match (report.log_problems, report.derived_problems) {
        (0, 0) => println!("sound: replayed {events} events of {games} games in {seconds:.3} s"),
        (0, count) => {
            bail!("problems in the derived tables: {count}; `tictactoe rebuild` mends them")
        }
        (count, _) => {
            bail!("problems in the log: {count}; restore a backup, or delete the games concerned")
        }
    }
    Ok(())
}

async fn on_store<T>(
    database: &Database,
    access: AccessMode,
    work: impl AsyncFnOnce(&dyn Store, ProgressCallback) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let location = database.location()?;
    with_progress(async |progress: ProgressCallback| {
        let store = store::open(&location, access, progress).await;
        let store = store.with_context(|| format!("cannot use the database {location}"))?;
        let result = work(&*store, progress).await;
        store.close().await;
        result
    })
    .await
}

/// Shows a spinner, which becomes a bar once the work says how much of it there is.
async fn with_progress<T>(work: impl AsyncFnOnce(ProgressCallback) -> T) -> T {
    let bar = progress_bar(None);
    bar.enable_steady_tick(Duration::from_millis(100));
    let progress = |done, total: Option<u64>| {
        if let Some(total) = total.filter(|_| bar.length().is_none()) {
            bar.set_style(progress_bar(Some(total)).style());
            bar.set_length(total);
        }
        bar.set_position(done);
    };
    let result = work(&progress).await;
    bar.finish_and_clear();
    result
}
