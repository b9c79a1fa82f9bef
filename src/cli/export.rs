//! `tictactoe export`: writes the log as JSON Lines.

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use super::{
    database::Database, signals::until_signal, storage::named_file, terminal::with_progress,
};
use crate::{admin, store::ProgressCallback};

#[derive(clap::Args)]
pub(super) struct ExportArgs {
    /// A new file [default: standard output]
    file: Option<PathBuf>,
    #[command(flatten)]
    database: Database,
    /// Leave out damaged games, and name them on standard error
    #[arg(long)]
    skip_damaged: bool,
}

pub(super) async fn run(
    ExportArgs { file, database, skip_damaged }: ExportArgs,
) -> anyhow::Result<()> {
    let location = database.location()?;
    let export_to = async |output: &mut dyn Write| {
        let export = async |progress: ProgressCallback| {
            admin::export(&location, BufWriter::new(output), skip_damaged, progress).await
        };
        until_signal(with_progress(export)).await
    };
    let exported = if let Some(file) = named_file(file) {
        let mut partial_file = admin::PartialFile::for_copy(&location, &file)?;
        let exported = export_to(&mut partial_file.file).await?;
        partial_file.keep()?;
        exported
    } else {
        export_to(&mut io::stdout().lock()).await?
    };
    for (position, id) in exported.skipped {
        let name = id.map(|id| format!(" {id}")).unwrap_or_default();
        eprintln!("left out the damaged game{name}, created at position {position}");
    }
    eprintln!("exported {} events", exported.events);
    Ok(())
}
