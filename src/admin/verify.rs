//! Checks the log against the rules, and the derived tables against the log.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::read_only::with_read_only_store;
use crate::{
    engine::{Outages, TimeContext},
    log::{EventRow, LoggedGame, Position, Replayer, StoredEnum},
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
    /// The time for reading and judging the log, without the checks of the other tables.
    pub replay_time: Duration,
    /// The first problems that were found.
    pub problems: Vec<String>,
    /// The number of problems in the log. Only a backup or a deletion mends these.
    pub log_problems: u64,
    /// The number of problems in the derived tables, which a rebuild mends.
    pub derived_problems: u64,
}

#[derive(Default)]
struct Verifier {
    report: VerifyReport,
    /// The table `games` must account for every event up to here.
    checkpoint: Position,
    /// The number of rows that `game_tags` should have for the games so far.
    expected_tags: u64,
    outages: Outages,
}

/// Checks one snapshot of a database, and changes nothing.
pub(crate) async fn verify(
    location: &Location,
    progress: ProgressCallback<'_>,
) -> anyhow::Result<VerifyReport> {
    let check = async |store: &dyn Store| Ok(Verifier::default().run(store, progress).await?);
    let mut report = with_read_only_store(location, progress, check).await?;
    if let Location::Sqlite(path) = location {
        for finding in sqlite::integrity_problems(path).await? {
            report.add_log_problem(format!("the file is corrupt: {finding:?}"));
        }
    }
    Ok(report)
}

impl VerifyReport {
    fn add_log_problem(&mut self, problem: String) {
        self.log_problems += 1;
        self.list(problem);
    }

    fn add_derived_problem(&mut self, problem: String) {
        self.derived_problems += 1;
        self.list(problem);
    }

    fn list(&mut self, problem: String) {
        if self.problems.len() < MAX_PROBLEMS_LISTED {
            self.problems.push(problem);
        }
    }
}

impl Verifier {
    async fn run(
        mut self,
        store: &dyn Store,
        progress: ProgressCallback<'_>,
    ) -> Result<VerifyReport> {
        let transaction = &mut store.begin(AccessMode::Read).await?;
        self.read_outages(transaction).await?;
        self.read_checkpoint(transaction).await?;

        let mut replayer = transaction.strict_replayer().await?;
        let mut scan = LogScan::start(transaction, progress).await?;
        while let Some(ended) =
            scan.next(transaction, |rows| self.replay(&mut replayer, rows)).await?
        {
            self.check_derived_rows(transaction, &Vec::from_iter(&ended)).await?;
        }
        for games in replayer.open_games().chunks(PAGE_ROWS) {
            self.check_derived_rows(transaction, games).await?;
        }
        self.report.events = scan.event_count;
        self.report.replay_time = scan.elapsed;

        // With a damaged game, the totals would differ for that reason alone.
        if replayer.damaged.is_empty() {
            self.check_totals(transaction).await?;
        }
        Ok(self.report)
    }

    async fn read_outages(&mut self, transaction: &mut Transaction) -> Result<()> {
        let rows = transaction.outages_after(0).await?;
        self.outages.extend(rows.iter().map(|row| row.outage()));
        let has_every_number = (1..).zip(&rows).all(|(number, row)| row.number == number);
        if !has_every_number {
            self.report.add_log_problem("a row of `outages` is missing".into());
        }
        Ok(())
    }

    async fn read_checkpoint(&mut self, transaction: &mut Transaction) -> Result<()> {
        match transaction.valid_head().await? {
            Some(head) => self.checkpoint = Position(head.position),
            None => self.report.add_derived_problem("the row of `head` is missing or stale".into()),
        }
        Ok(())
    }

    /// Replays a page of the log. Returns the games that ended in it.
    fn replay(&mut self, replayer: &mut Replayer, rows: &[EventRow]) -> Vec<LoggedGame> {
        let mut ended = Vec::new();
        for row in rows {
            match replayer.replay_row(row) {
                Ok(Some(event)) => ended.extend(event.ended.map(|game| *game)),
                Ok(None) => {}
                Err(problem) => self.report.add_log_problem(problem),
            }
        }
        ended
    }

    /// Compares replayed games with their rows in `games` and `game_tags`.
    async fn check_derived_rows(
        &mut self,
        transaction: &mut Transaction,
        games: &[&LoggedGame],
    ) -> Result<()> {
        let keys = Vec::from_iter(games.iter().map(|game| game.key().0));
        let rows = transaction.games_at(&keys).await?;
        let rows: HashMap<_, _> = rows.into_iter().map(|row| (row.game, row)).collect();
        let tags: HashSet<_> = transaction.tags_at(&keys).await?.into_iter().collect();
        for logged_game in games {
            self.report.games += 1;
            self.check_game_row(logged_game, rows.get(&logged_game.key().0));
            self.check_tags(logged_game, &tags);
        }
        Ok(())
    }

    fn check_game_row(&mut self, logged_game: &LoggedGame, row: Option<&GameRow>) {
        let id = logged_game.id();
        let last = logged_game.last_position().0;
        match row {
            Some(row) if row.last_position > last && is_evidence(row) => {
                self.report.add_log_problem(format!(
                    "game {id} ends at position {last}, but had an event at {}, which is missing",
                    row.last_position
                ));
            }
            Some(row) if self.is_up_to_date(row, logged_game) => {}
            _ => {
                let problem = format!("the row of game {id} in `games` is missing or stale");
                self.report.add_derived_problem(problem);
            }
        }
    }

    fn check_tags(&mut self, logged_game: &LoggedGame, stored: &HashSet<TagRow>) {
        let status = logged_game.game().status().code();
        for tag in tags_of(logged_game.game().rules()) {
            self.expected_tags += 1;
            if !stored.contains(&TagRow { game: logged_game.key().0, tag, status }) {
                let id = logged_game.id();
                let problem = format!("a row of game {id} in `game_tags` is missing or stale");
                self.report.add_derived_problem(problem);
            }
        }
    }

    /// The row of a game in progress may have times that are too early, and may lack the moves
    /// since the checkpoint.
    fn is_up_to_date(&self, row: &GameRow, logged_game: &LoggedGame) -> bool {
        let game = logged_game.game();
        let mut expected = GameRow::new(logged_game, TimeContext::at(game.update_time()));
        if !game.state().is_over() {
            expected.active_time = expected.active_time.min(row.active_time);
            let may_lag =
                logged_game.last_position() > self.checkpoint && row.checked_id().is_some();
            if let (Some(stored), Some(real)) = (row.deadline, game.deadline(&self.outages))
                && (stored <= real.0 || may_lag)
            {
                expected.deadline = row.deadline;
            }
            if may_lag {
                let &GameRow { version, last_position, eliminated, checksum, .. } = row;
                expected = GameRow { version, last_position, eliminated, checksum, ..expected };
            }
        }
        *row == expected
    }

    /// Finds the rows that belong to no game of the log.
    async fn check_totals(&mut self, transaction: &mut Transaction) -> Result<()> {
        let report = &mut self.report;
        if transaction.count_games().await? > report.games {
            // A rebuild would only remove the last sign that such games existed.
            let orphans = transaction.count_games_without_events().await?;
            if orphans > 0 {
                report.add_log_problem(format!(
                    "`games` has {orphans} rows whose events are missing"
                ));
            } else {
                report
                    .add_derived_problem("`games` has more rows than the log accounts for".into());
            }
        }
        if transaction.count_tags().await? > self.expected_tags {
            report
                .add_derived_problem("`game_tags` has more rows than the log accounts for".into());
        }
        Ok(())
    }
}

/// Whether a row is to be believed against the log: it matches its checksum, or marks damage.
fn is_evidence(row: &GameRow) -> bool {
    row.is_marked_damaged() || row.checked_id().is_some()
}
