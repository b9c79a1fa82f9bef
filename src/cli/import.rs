//! `tictactoe import`: fills an empty database from an export.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, ensure};

use super::{
    database::Database,
    storage::{named_file, with_store},
};
use crate::{
    admin,
    store::{ProgressCallback, Store},
};

#[derive(clap::Args)]
pub(super) struct ImportArgs {
    /// The export [default: standard input]
    file: Option<PathBuf>,
    #[command(flatten)]
    database: Database,
}

pub(super) async fn run(ImportArgs { file, database }: ImportArgs) -> anyhow::Result<()> {
    // `location` may start the program again, so it comes before the input, which may be a pipe.
    let location = database.location()?;
    let input = open_input(named_file(file))?;
    let import = async |store: &dyn Store, progress: ProgressCallback| {
        admin::import(store, input, progress).await.context("nothing was imported")
    };
    let events = with_store(&location, import).await?;
    println!("imported {events} events");
    Ok(())
}

/// Opens a file, or with no path, standard input.
fn open_input(path: Option<PathBuf>) -> anyhow::Result<Box<dyn BufRead>> {
    let Some(path) = path else {
        ensure!(!io::stdin().is_terminal(), "name the export: tictactoe import FILE");
        return Ok(Box::new(io::stdin().lock()));
    };
    let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Box::new(BufReader::new(file)))
}
