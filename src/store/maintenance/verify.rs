//! Checks the log against the rules, and the derived tables against the log.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use super::{
    PAGE_ROWS, Progress, Scan,
    judge::{Judge, Replayed, Settled},
};
use crate::store::{
    Connection, Position, Store, StoreError,
    changes::{GameRow, stored_users},
    connection::Value,
    row::{Coded, Row},
};

const MOST_PROBLEMS_LISTED: usize = 100;

#[derive(Default)]
pub(crate) struct Report {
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
struct Audit {
    report: Report,
    /// Games already reported, whose later events would only repeat the news.
    broken: HashSet<Position>,
    /// Events up to here must show in `games.last_position`.
    checkpoint: Position,
    users: u64,
    deletions: u64,
}

pub(crate) async fn verify(store: &Store, progress: Progress<'_>) -> Result<Report, StoreError> {
    let connection = &mut store.snapshot().await?;
    let checkpoint =
        if store.is_shared() { Position(i64::MAX) } else { connection.checkpoint().await? };
    let (mut audit, mut judge) = (Audit { checkpoint, ..Audit::default() }, Judge::default());
    let mut scan = Scan::start(connection, progress).await?;
    while let Some(settled) = scan.next(connection, |rows| audit.replay(&mut judge, rows)).await? {
        audit.compare(connection, &settled).await?;
    }
    for games in judge.finish().chunks(PAGE_ROWS) {
        audit.compare(connection, games).await?;
    }
    audit.report.events = scan.events;
    audit.report.replay_time = scan.time;
    audit.check_totals(connection).await?;
    Ok(audit.report)
}

impl Audit {
    fn replay(&mut self, judge: &mut Judge, rows: &[Row]) -> Vec<Settled> {
        let mut settled = Vec::new();
        for row in rows {
            let record = row.decode().map_err(|damage| damage.problem.to_owned());
            if record.is_ok() && self.broken.contains(&row.game()) {
                continue;
            }
            match record.and_then(|record| judge.step(&record)) {
                Ok(game) => settled.extend(game),
                Err(problem) => {
                    judge.forget(row.game());
                    self.broken.insert(row.game());
                    self.log_problem(format!("the event at position {} {problem}", row.position()));
                }
            }
        }
        settled
    }

    async fn compare(
        &mut self,
        connection: &mut Connection,
        settled: &[Settled],
    ) -> Result<(), StoreError> {
        let (mut games, mut deletions) = (Vec::new(), Vec::new());
        for one in settled {
            match one {
                Settled::Game(game) => games.push(&**game),
                Settled::Deleted(id, position) => deletions.push((id.to_string(), position.0)),
            }
        }
        let keys: Value = games.iter().map(|game| game.head.key.0).collect();
        let rows =
            connection.fetch("SELECT * FROM games WHERE game IN {list}", [keys.clone()]).await?;
        let row = |(game, game_id, status, last_position, active_time, deadline, bot_turn_time)| {
            (
                game,
                GameRow {
                    game,
                    game_id,
                    status,
                    last_position,
                    active_time,
                    deadline,
                    bot_turn_time,
                },
            )
        };
        let rows: HashMap<_, _> = rows.into_iter().map(row).collect();
        let sql = "SELECT game, user_id, status FROM game_users WHERE game IN {list}";
        let users: HashSet<(i64, String, i64)> =
            connection.fetch(sql, [keys]).await?.into_iter().collect();
        for replayed @ Replayed { id, head, game } in games {
            self.report.games += 1;
            match rows.get(&head.key.0) {
                Some(row) if row.last_position > head.last.0 => self.log_problem(format!(
                    "game {id} ends at position {}, but had an event at {}, which is missing",
                    head.last, row.last_position
                )),
                Some(row) if self.is_current(row, replayed) => {}
                _ => self.derived_problem(format!(
                    "the row of game {id} in `games` is missing or stale"
                )),
            }
            for user in stored_users(game).collect::<BTreeSet<_>>() {
                self.users += 1;
                if !users.contains(&(head.key.0, user.to_string(), game.status().code())) {
                    self.derived_problem(format!(
                        "a row of game {id} in `game_users` is missing or stale"
                    ));
                }
            }
        }

        let ids = Value::Texts(deletions.iter().map(|(id, _)| Some(id.clone())).collect());
        let sql = "SELECT game_id, position FROM deleted_games WHERE game_id IN {list}";
        let stored: HashSet<(String, i64)> =
            connection.fetch(sql, [ids]).await?.into_iter().collect();
        self.deletions += deletions.len() as u64;
        for (id, _) in deletions.iter().filter(|deletion| !stored.contains(deletion)) {
            self.derived_problem(format!(
                "the row of game {id} in `deleted_games` is missing or stale"
            ));
        }
        Ok(())
    }

    /// A game in progress may lag in its times, and in its position since the checkpoint.
    fn is_current(&self, row: &GameRow, Replayed { id, head, game }: &Replayed) -> bool {
        let mut expected = GameRow::new(id, *head, game);
        if !game.standing().is_over() {
            expected.active_time = expected.active_time.min(row.active_time);
            expected.deadline =
                expected.deadline.map(|time| time.min(row.deadline.unwrap_or(time)));
            if head.last > self.checkpoint {
                expected.last_position = row.last_position;
            }
        }
        *row == expected
    }

    async fn check_totals(&mut self, connection: &mut Connection) -> Result<(), StoreError> {
        // Beside a broken game, the totals would differ for that reason alone.
        let totals = [
            ("games", self.report.games),
            ("game_users", self.users),
            ("deleted_games", self.deletions),
        ];
        for (table, expected) in totals {
            let found = connection.count(table).await?;
            if found > expected && self.broken.is_empty() {
                let extra = found - expected;
                let problem = format!("`{table}` has {extra} more rows than the log accounts for");
                // A rebuild would only remove the last sign that these games existed.
                if table == "game_users" {
                    self.derived_problem(problem);
                } else {
                    self.log_problem(format!("{problem}: their events are missing"));
                }
            }
        }
        let is_behind =
            !connection.is_sqlite() && connection.checkpoint().await? < connection.head().await?;
        if is_behind || connection.count("checkpoint").await? != 1 {
            self.derived_problem("the row of `checkpoint` is missing or stale".into());
        }
        for finding in connection.file_problems().await? {
            self.log_problem(format!("the file is corrupt: {finding:?}"));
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
        if self.report.problems.len() < MOST_PROBLEMS_LISTED {
            self.report.problems.push(problem);
        }
    }
}

impl Connection {
    /// What SQLite finds wrong with its own pages and indexes.
    pub(super) async fn file_problems(&mut self) -> Result<Vec<String>, StoreError> {
        if !self.is_sqlite() {
            return Ok(Vec::new());
        }
        let findings = self.fetch::<(String,)>("PRAGMA integrity_check(10)", []).await?;
        Ok(findings
            .into_iter()
            .map(|(finding,)| finding)
            .filter(|finding| finding != "ok")
            .collect())
    }
}
