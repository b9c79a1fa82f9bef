//! `tictactoe verify`: checks the log and the tables that are derived from it.

use anyhow::bail;

use super::{database::Database, signals::until_signal, terminal::with_progress};
use crate::{admin, store::ProgressCallback};

pub(super) async fn run(database: Database) -> anyhow::Result<()> {
    let location = database.location()?;
    let verify = async |progress: ProgressCallback| admin::verify(&location, progress).await;
    let report = until_signal(with_progress(verify)).await?;
    for problem in &report.problems {
        println!("{problem}");
    }
    if report.log_problems > 0 {
        let count = report.log_problems;
        bail!("problems in the log: {count}; restore a backup, or delete the games concerned");
    }
    if report.derived_problems > 0 {
        let count = report.derived_problems;
        bail!("problems in the derived tables: {count}; `tictactoe rebuild` mends them");
    }
    let (events, games, seconds) = (report.events, report.games, report.replay_time.as_secs_f64());
    println!("sound: replayed {events} events of {games} games in {seconds:.3} s");
    Ok(())
}
