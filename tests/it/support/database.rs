//! An empty database that lives as long as its test.

use std::path::PathBuf;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

const POSTGRES: &str = "TICTACTOE_TEST_POSTGRES";

pub struct Database {
    /// What `--database` takes.
    pub url: String,
    /// A scratch folder, which also holds a SQLite database.
    pub folder: TempDir,
    schema: Option<String>,
}

impl Database {
    /// On PostgreSQL if the environment names a server, and else on SQLite.
    pub async fn new() -> Self {
        if std::env::var_os(POSTGRES).is_some() { Self::postgres().await } else { Self::sqlite() }
    }

    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: folder.path().join("games.db").display().to_string(), folder, schema: None }
    }

    /// A schema of its own, on the server that the environment names.
    pub async fn postgres() -> Self {
        let server = std::env::var(POSTGRES).expect(POSTGRES);
        let schema = format!("test_{}", uuid::Uuid::now_v7().simple());
        let separator = if server.contains('?') { '&' } else { '?' };
        let url = format!("{server}{separator}options=-csearch_path%3D{schema}");
        let database =
            Self { url, folder: tempfile::tempdir().unwrap(), schema: Some(schema.clone()) };
        database.execute(&format!("CREATE SCHEMA {schema}")).await;
        database
    }

    /// The SQLite file.
    pub fn path(&self) -> PathBuf {
        assert!(self.schema.is_none(), "PostgreSQL has no file");
        self.url.clone().into()
    }

    pub async fn execute(&self, sql: &str) {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        if self.schema.is_some() {
            sql.execute(&mut PgConnection::connect(&self.url).await.unwrap()).await.unwrap();
        } else {
            let mut link =
                SqliteConnection::connect(&format!("sqlite:{}?mode=rwc", self.url)).await.unwrap();
            sql.execute(&mut link).await.unwrap();
            link.close().await.unwrap();
        }
    }

    /// On PostgreSQL. What `sql` takes is held until the connection is dropped.
    pub async fn hold(&self, sql: &str) -> PgConnection {
        let mut link = PgConnection::connect(&self.url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await.unwrap();
        link
    }

    /// How many outages gave time to reconnect. A busy machine can cause a shorter one at any time.
    pub async fn long_outages(&self) -> i64 {
        self.number("SELECT count(*) FROM outages WHERE end_time - start_time >= 5000000").await
    }

    /// Makes each insert into `events` fail, as if that table alone had no room.
    pub async fn refuse_events(&self) {
        let sql = if self.schema.is_some() {
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
             CREATE TRIGGER refuse BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION refuse()"
        } else {
            "CREATE TRIGGER refuse BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END"
        };
        self.execute(sql).await;
    }

    pub async fn accept_events(&self) {
        let table = if self.schema.is_some() { "ON events" } else { "" };
        self.execute(&format!("DROP TRIGGER refuse {table}")).await;
    }

    /// The position of a stored event, counted from 1.
    pub async fn position(&self, count: usize) -> i64 {
        let skipped = count - 1;
        self.number(&format!("SELECT position FROM events ORDER BY 1 LIMIT 1 OFFSET {skipped}"))
            .await
    }

    /// Runs `sql`, in which `#1` to `#9` stand for the positions of the first stored events.
    pub async fn edit_events(&self, sql: &str) {
        let mut sql = sql.to_owned();
        for count in 1..=9 {
            if sql.contains(&format!("#{count}")) {
                sql = sql.replace(&format!("#{count}"), &self.position(count).await.to_string());
            }
        }
        self.execute(&sql).await;
    }

    /// The one 64-bit number that a query returns.
    pub async fn number(&self, sql: &str) -> i64 {
        if self.schema.is_some() {
            let mut link = PgConnection::connect(&self.url).await.unwrap();
            return sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut link).await.unwrap();
        }
        let mut link =
            SqliteConnection::connect(&format!("sqlite:{}?mode=ro", self.url)).await.unwrap();
        let number = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut link).await.unwrap();
        link.close().await.unwrap();
        number
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(schema) = &self.schema else { return };
        let sql = format!("SET lock_timeout = '5s'; DROP SCHEMA {schema} CASCADE");
        let remove = async {
            let mut link = PgConnection::connect(&self.url).await?;
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await
        };
        // On a thread, because the test's runtime cannot block. A schema left over harms nothing.
        std::thread::scope(|scope| {
            scope.spawn(|| drop(tokio::runtime::Runtime::new().unwrap().block_on(remove)));
        });
    }
}
