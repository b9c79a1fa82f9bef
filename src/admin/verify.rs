//! Checks the log against the rules, and the derived tables against the log.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::read_only::with_read_only_store;
use crate::{
    engine::{Outages, TimeContext},
    log::{EventRow, LoggedGame, OutageRow, Position, Replayer, StoredEnum},
    store::{
        AccessMode, GameRow, Location, LogScan, PAGE_ROWS, ProgressCallback, Result, Store, TagRow,
        Transaction, sqlite, tags_of,
    },
};

const MAX_PROBLEMS_LISTED: usize = 100;

#[derive(Default)]
pub(crate) struct VerifyReport {
    pub events: u64,
    pub games: u64,
    /// For reading and judging the log, without the checks of the other tables.
    pub replay_time: Duration,
    /// The first ones found.
    pub problems: Vec<String>,
    pub log_problems: u64,
    pub derived_problems: u64,
}

#[derive(Default)]
struct Verifier {
    report: VerifyReport,
    /// Events up to here must show in `games`.
    checkpoint: Position,
    tags: u64,
    outages: Outages,
}

/// Checks one snapshot of a database, and changes nothing.
pub(crate) async fn verify(
    location: &Location,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<VerifyReport> {
    let check = async |store: &dyn Store| Ok(check_tables(store, progress).await?);
    let mut audit = with_read_only_store(location, progress, check).await?;
    if let Location::Sqlite(path) = location {
        for finding in sqlite::integrity_problems(path).await? {
            audit.log_problem(format!("the file is corrupt: {finding:?}"));
        }
    }
    Ok(audit.report)
}

async fn check_tables(store: &dyn Store, progress: ProgressCallback<'_>) -> Result<Verifier> {
    let transaction = &mut store.begin(AccessMode::Read).await?;
    let (head, rows) =
        (transaction.head_and_last_position().await?.0, transaction.outages_after(0).await?);
    let mut outages = Outages::default();
    outages.extend(rows.iter().map(OutageRow::outage));
    let is_numbered = (1..).zip(&rows).all(|(number, row)| row.number == number);
    let mut replayer = transaction.replayer(true).await?;
    let mut audit = Verifier { outages, ..Verifier::default() };
    if !is_numbered {
        audit.log_problem("a row of `outages` is missing".into());
    }
    match head.filter(|head| head.is_intact()) {
        Some(head) => audit.checkpoint = Position(head.position),
        None => audit.derived_problem("the row of `head` is missing or stale".into()),
    }
    let mut scan = LogScan::start(transaction, progress).await?;
    while let Some(ended) = scan.next(transaction, |rows| audit.replay(&mut replayer, rows)).await?
    {
        audit.compare(transaction, &Vec::from_iter(&ended)).await?;
    }
    for chains in replayer.open_games().chunks(PAGE_ROWS) {
        audit.compare(transaction, chains).await?;
    }
    (audit.report.events, audit.report.replay_time) = (scan.events, scan.time);
    // Beside a broken game, the totals would differ for that reason alone.
    if replayer.damaged.is_empty() {
        audit.check_totals(transaction).await?;
    }
    Ok(audit)
}

impl Verifier {
    /// Returns the games that ended.
    fn replay(&mut self, replayer: &mut Replayer, rows: &[EventRow]) -> Vec<LoggedGame> {
        let ended = |row| {
            replayer.replay_row(row).map_err(|problem| self.log_problem(problem)).ok()??.ended
        };
        rows.iter().filter_map(ended).map(|chain| *chain).collect()
    }

    async fn compare(
        &mut self,
        transaction: &mut Transaction,
        chains: &[&LoggedGame],
    ) -> Result<()> {
        let keys: Vec<_> = chains.iter().map(|chain| chain.key().0).collect();
        let rows = transaction.games_at(&keys).await?;
        let rows: HashMap<_, _> = rows.into_iter().map(|row| (row.game, row)).collect();
        let tags = transaction.tags_at(&keys).await?;
        let tags: HashSet<_> = tags.into_iter().collect();
        for chain in chains {
            let (id, key, last) = (chain.id(), chain.key().0, chain.last_position().0);
            self.report.games += 1;
            match rows.get(&key) {
                Some(row) if row.last_position > last && is_witness(row) => self.log_problem(format!(
                    "game {id} ends at position {last}, but had an event at {}, which is missing",
                    row.last_position
                )),
                Some(row) if self.is_current(row, chain) => {}
                _ => self.derived_problem(format!("the row of game {id} in `games` is missing or stale")),
            }
            for tag in tags_of(chain.game().rules()) {
                self.tags += 1;
                let status = chain.game().status().code();
                if !tags.contains(&TagRow { game: key, tag, status }) {
                    self.derived_problem(format!(
                        "a row of game {id} in `game_tags` is missing or stale"
                    ));
                }
            }
        }
        Ok(())
    }

    /// A game in progress may lag in its times, and in its progress since the checkpoint.
    fn is_current(&self, row: &GameRow, chain: &LoggedGame) -> bool {
        let mut expected = GameRow::new(chain, TimeContext::at(chain.game().update_time()));
        if !chain.game().state().is_over() {
            expected.active_time = expected.active_time.min(row.active_time);
            let lags = chain.last_position() > self.checkpoint && row.checked_id().is_some();
            let deadline = chain.game().deadline(&self.outages).map(|time| time.0);
            if row.deadline.zip(deadline).is_some_and(|(stored, real)| stored <= real || lags) {
                expected.deadline = row.deadline;
            }
            if lags {
                let &GameRow { version, last_position, eliminated, checksum, .. } = row;
                expected = GameRow { version, last_position, eliminated, checksum, ..expected };
            }
        }
        *row == expected
    }

    async fn check_totals(&mut self, transaction: &mut Transaction) -> Result<()> {
        let orphans = "games WHERE NOT EXISTS (SELECT 1 FROM events WHERE position = games.game)";
        let (orphans, games) =
            (transaction.count(orphans).await?, transaction.count("games").await?);
        // A rebuild would only remove the last sign that these games existed.
        if games > self.report.games && orphans > 0 {
            self.log_problem(format!("`games` has {orphans} rows whose events are missing"));
        } else if games > self.report.games {
            self.derived_problem("`games` has more rows than the log accounts for".into());
        }
        if transaction.count("game_tags").await? > self.tags {
            self.derived_problem("`game_tags` has more rows than the log accounts for".into());
        }
        Ok(())
    }

    fn log_problem(&mut self, problem: String) {
        self.report.log_problems += 1;
        self.list(problem);
    }

    fn derived_problem(&mut self, problem: String) {
        self.report.derived_problems += 1;
        self.list(problem);
    }

    fn list(&mut self, problem: String) {
        if self.report.problems.len() < MAX_PROBLEMS_LISTED {
            self.report.problems.push(problem);
        }
    }
}

/// Whether a row's word counts against the log: it is as it was written, or marks damage.
fn is_witness(row: &GameRow) -> bool {
    row.checksum.is_none() || row.checked_id().is_some()
}
