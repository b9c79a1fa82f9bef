//! Steps that back the database up, and later restore that backup without telling the server.
//!
//! SQLite's file is replaced while the server is stopped, and PostgreSQL's tables while the
//! replicas run.

use std::{fs, path::PathBuf, time::Duration};

use futures_util::StreamExt;
use sqlx::{AssertSqlSafe, ConnectOptions, postgres::PgConnectOptions};
use tonic::Request;
use tonic_types::StatusExt;

use super::{faults::is_unavailable, tokens::SeatToken};
use crate::{
    proto::{game_service_server::GameService, *},
    simulation::{
        Simulation, call_result, error_reason,
        gaps::PositionGaps,
        model::{Model, SECOND},
    },
    store::{Location, sqlite},
};

const TABLES: [&str; 6] = ["head", "events", "lost_positions", "outages", "games", "game_tags"];
/// Ends the replicas' connections, as a failover does.
const CUT_CONNECTIONS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = current_schema() AND pid <> pg_backend_pid();";

/// What the simulation knew when the database was copied.
#[derive(Clone)]
pub struct Backup {
    model: Model,
    tokens: Vec<SeatToken>,
    last_position: i64,
    outage_count: usize,
}

impl Simulation {
    pub async fn back_up(&mut self) {
        match &self.location {
            Location::Sqlite(path) => {
                let _ = fs::remove_file(self.backup_file());
                sqlite::copy(path, &self.backup_file()).await.unwrap();
            }
            Location::Postgres(address) => {
                let copy = "DROP TABLE IF EXISTS old_{}; CREATE TABLE old_{} AS TABLE {};";
                on_each_table(&address.hosts[0], "", copy).await;
            }
        }
        let last_position = self.last_position().await;
        let outage_count = self.reader().await.outages_after(0).await.unwrap().len();
        let tokens = self.tokens.clone();
        self.backup =
            Some(Backup { model: self.model.clone(), tokens, last_position, outage_count });
    }

    /// Restores the last backup. Cursors into the lost part of the log must be refused, and its
    /// positions must never be used again.
    pub async fn restore_backup(&mut self) {
        let Some(backup) = self.backup.clone() else { return self.back_up().await };
        self.send_creation(CreateGameRequest::default()).await;
        let lost_position = self.last_position().await;
        let mut open_feeds = Vec::new();
        // SQLite's one server stops first, which ends its streams.
        for replica in self.replicas.iter().filter(|replica| replica.is_on_postgres()) {
            let request = Request::new(WatchEventsRequest { from_now: true, ..Default::default() });
            let mut feed = call_result(replica.handlers.watch_events(request).await).unwrap();
            assert_eq!(feed.next().await.unwrap().unwrap().position, lost_position);
            open_feeds.push(feed);
        }
        self.watchers.clear();
        self.listing = None;

        // Positions come from the time, so a real clock is past every lost one. The manual clock
        // stands still while events are written, and can be set back, so it is moved past them.
        let now = self.model.now.max(backup.model.alive_time).max(lost_position) + 3 * SECOND;
        self.put_backup_in_place(now).await;
        self.model = backup.model;
        self.model.now = now;
        self.tokens = backup.tokens;

        self.assert_is_lost(lost_position, backup.last_position).await;
        self.adopt_outage_since(backup.outage_count).await;
        self.send_creation(CreateGameRequest::default()).await;
        self.assert_is_lost(lost_position, backup.last_position).await;
        let first_new = self.gaps().await.position_of(self.model.head());
        assert!(first_new > lost_position, "position {first_new} was used before");
        for mut feed in open_feeds {
            let end = error_reason(feed.next().await.unwrap().unwrap_err());
            assert!(["CURSOR_LOST", "STORAGE_UNAVAILABLE"].contains(&end.as_str()), "{end}");
        }
        self.record_case("database went back");
    }

    pub async fn gaps(&self) -> PositionGaps {
        PositionGaps::of(&*self.replicas[0].store).await
    }

    async fn last_position(&self) -> i64 {
        self.gaps().await.position_of(self.model.head())
    }

    async fn put_backup_in_place(&mut self, now: i64) {
        match self.location.clone() {
            Location::Sqlite(path) => {
                self.replicas.remove(0).stop().await;
                fs::copy(self.backup_file(), path).unwrap();
                self.clock.set(now);
                self.replicas.push(self.start_replica().await);
            }
            Location::Postgres(address) => {
                self.fail_all_commits();
                let restore = "DELETE FROM {}; INSERT INTO {} TABLE old_{};";
                on_each_table(&address.hosts[0], CUT_CONNECTIONS, restore).await;
                self.clock.set(now);
                // A replica would try a write by itself after a pause, but this clock stands still.
                for replica in &self.replicas {
                    let creation = replica.handlers.create_game(Request::new(Default::default()));
                    assert!(is_unavailable(&call_result(creation.await)));
                }
                self.stop_failing_commits();
                for replica in 0..self.replicas.len() {
                    self.wait_until_recovered(replica).await;
                }
            }
        }
    }

    /// Checks that no thinking clock counts the time since the backup, and gives the model the new
    /// outages. There can be several, since a replica may record a lost outage again.
    async fn adopt_outage_since(&mut self, mut known_outages: usize) {
        self.commit_on_each_replica().await;
        let mut outages = self.new_outages(&mut known_outages).await;
        if self.model.has_clocks() {
            assert!(outages[0].start_time <= self.model.alive_time, "{outages:?}");
            assert_eq!(outages[0].end_time, self.model.now + 5 * SECOND);
            self.model.alive_time = self.model.now;
        }
        self.adopt_outages(&mut outages);
    }

    async fn wait_until_recovered(&self, replica: usize) {
        while !self.accepts_writes(replica).await || self.catch_up(replica).await.is_err() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Asserts that the feed refuses to resume after a position, and names the last intact one.
    async fn assert_is_lost(&mut self, after_position: i64, intact_position: i64) {
        let request = Request::new(WatchEventsRequest { after_position, ..Default::default() });
        let refusal = self.random_server().watch_events(request).await.err().expect("it resumed");
        let info = refusal.get_details_error_info().unwrap();
        assert_eq!(info.reason, "CURSOR_LOST");
        assert_eq!(info.metadata["position"], intact_position.to_string());
    }

    fn backup_file(&self) -> PathBuf {
        format!("{}.backup", self.location).into()
    }
}

/// Runs `sql` for each table, in one transaction that begins with `prelude`. `{}` in `sql` stands
/// for the table.
async fn on_each_table(options: &PgConnectOptions, prelude: &str, sql: &str) {
    let statements = TABLES.map(|table| sql.replace("{}", table)).concat();
    let script = format!("BEGIN; {prelude} LOCK TABLE head IN EXCLUSIVE MODE; {statements} COMMIT");
    let mut connection = options.connect().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut connection).await.unwrap();
}
