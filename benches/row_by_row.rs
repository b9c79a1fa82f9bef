//! Reads a SQLite log one row at a time and does nothing with it: the baseline for replay.
//!
//! Argument: the database. Prints the rate as JSON. `growth.py` runs it.

use std::{hint::black_box, time::Instant};

use futures_util::TryStreamExt;
use sqlx::{ConnectOptions, Row, sqlite::SqliteConnectOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Some(path) = std::env::args().nth(1).filter(|path| !path.starts_with('-')) else {
        eprintln!("skipped: this benchmark needs a database, which benches/growth.py makes");
        return Ok(());
    };
    let mut link = SqliteConnectOptions::new().filename(path).read_only(true).connect().await?;
    let (started, mut events) = (Instant::now(), 0);
    let mut rows = sqlx::query("SELECT * FROM events ORDER BY position").fetch(&mut link);
    while let Some(row) = rows.try_next().await? {
        black_box(row.try_get::<i64, _>(0)?);
        events += 1;
    }
    println!("{{\"rate\": {}}}", f64::from(events) / started.elapsed().as_secs_f64());
    Ok(())
}
