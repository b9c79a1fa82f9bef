//! A PostgreSQL server of one test's own, which it may crash. It admits only TLS with a password.

use std::{
    fs::{self, File, Permissions},
    net::TcpListener,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command},
};

use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use super::eventually;

pub const PASSWORD: &str = "correct-horse-battery";

pub struct Cluster {
    /// With the password, and checking the certificate, which is for 127.0.0.1 only.
    pub url: String,
    pub folder: TempDir,
    programs: PathBuf,
    pub port: u16,
    server: Option<Child>,
}

impl Cluster {
    /// Runs the programs in `TICTACTOE_TEST_POSTGRES_BIN`, or else the newest of Debian's.
    pub async fn new() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs = versions.map(|version| version.path().join("bin"));
        let programs = programs.filter(|folder| folder.join("initdb").exists()).max();
        let chosen = std::env::var_os("TICTACTOE_TEST_POSTGRES_BIN").map(PathBuf::from);
        let programs = chosen.or(programs).expect("initdb in /usr/lib/postgresql");
        let folder = folder_for_postgres();
        let port = free_port();
        let url = format!(
            "postgres://postgres:{PASSWORD}@127.0.0.1:{port}/postgres\
             ?sslmode=verify-full&sslrootcert={}/data/server.crt",
            folder.path().display()
        );
        let mut cluster = Self { url, folder, programs, port, server: None };
        cluster.write("password", PASSWORD);
        let flags = "-D data -U postgres --pwfile=password --auth=scram-sha-256 --no-sync \
                     --encoding=UTF8 --locale=C";
        let made = cluster.command("initdb").args(flags.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        cluster.renew_certificate();
        cluster.write(
            "data/pg_hba.conf",
            "hostssl all all 127.0.0.1/32 scram-sha-256\nlocal all all trust\nlocal replication all trust\n",
        );
        cluster.start().await;
        cluster
    }

    /// It is its own authority, so the file in the URL changes too. It counts from the next start.
    pub fn renew_certificate(&self) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        self.write("data/server.crt", &identity.cert.pem());
        self.write("data/server.key", &identity.signing_key.serialize_pem());
    }

    pub async fn start(&mut self) {
        let log = self.folder.path().join("log");
        let flags = format!(
            "-D data -h 127.0.0.1 -p {} -c ssl=on -c unix_socket_directories={} -c fsync=off",
            self.port,
            self.folder.path().display()
        );
        let mut command = self.command("postgres");
        command.args(flags.split(' ')).stderr(File::create(&log).unwrap());
        let server = self.server.insert(command.spawn().unwrap());
        eventually("PostgreSQL to start", async || {
            assert!(server.try_wait().unwrap().is_none(), "{:?}", fs::read_to_string(&log));
            PgConnection::connect(&self.url).await.ok()
        })
        .await;
    }

    /// A second server with the data as it is now, which nothing keeps up to date.
    pub async fn copy(&mut self, is_standby: bool) -> Self {
        self.crash();
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let copied = Command::new("cp")
            .arg("-a")
            .arg(self.folder.path().join("."))
            .arg(folder.path())
            .status();
        assert!(copied.unwrap().success());
        let mut copy = self.sibling_in(folder);
        if is_standby {
            copy.write("data/standby.signal", "");
        }
        tokio::join!(self.start(), copy.start());
        copy
    }

    /// A second server that streams this one's WAL, and that each commit waits for.
    pub async fn synchronous_standby(&self) -> Self {
        let mut standby = self.sibling_in(folder_for_postgres());
        let flags = format!(
            "-D data -h {} -p {} -U postgres --write-recovery-conf --checkpoint=fast --no-sync",
            self.folder.path().display(),
            self.port
        );
        let made = standby.command("pg_basebackup").args(flags.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        standby.start().await;
        self.execute("ALTER SYSTEM SET synchronous_standby_names = '*'").await;
        self.execute("SELECT pg_reload_conf()").await;
        let mut connection = PgConnection::connect(&self.url).await.unwrap();
        eventually("the standby to be synchronous", async || {
            let query = sqlx::query("SELECT FROM pg_stat_replication WHERE sync_state = 'sync'");
            query.fetch_optional(&mut connection).await.unwrap()
        })
        .await;
        standby
    }

    pub async fn promote(&self) {
        self.execute("SELECT pg_promote()").await;
    }

    /// Signals the server and each of its backends.
    pub fn signal_all(&self, name: &str) {
        let Some(server) = &self.server else { return };
        let pid = server.id();
        let kill = format!("kill -{name} {pid}; kill -{name} $(cat /proc/{pid}/task/*/children)");
        // A backend may have ended meanwhile.
        let _ = Command::new("sh").args(["-c", &kill]).output();
    }

    pub async fn execute(&self, sql: &'static str) {
        sqlx::raw_sql(sql)
            .execute(&mut PgConnection::connect(&self.url).await.unwrap())
            .await
            .unwrap();
    }

    /// Stops it with no checkpoint, so the next start recovers from the WAL.
    pub fn crash(&mut self) {
        self.signal_all("CONT");
        let Some(mut server) = self.server.take() else { return };
        if matches!(server.try_wait(), Ok(None)) {
            let _ =
                Command::new("sh").args(["-c", &format!("kill -QUIT {}", server.id())]).status();
            let _ = server.wait();
        }
    }

    /// A server that is not yet started, with the same password and certificate on another port.
    fn sibling_in(&self, folder: TempDir) -> Self {
        let port = free_port();
        let url = self.url.replace(&format!(":{}/", self.port), &format!(":{port}/"));
        Self { url, folder, programs: self.programs.clone(), port, server: None }
    }

    fn owner(&self) -> u32 {
        self.folder.path().metadata().unwrap().uid()
    }

    /// One of PostgreSQL's programs, run as the server's user and in its folder.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).env("HOME", self.folder.path()).uid(self.owner());
        command
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, Some(self.owner()), None).unwrap();
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// PostgreSQL refuses to run as root, so root gives the folder away.
fn folder_for_postgres() -> TempDir {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    if folder.path().metadata().unwrap().uid() == 0 {
        let id = Command::new("id").args(["-u", "postgres"]).output().unwrap().stdout;
        chown(&folder, String::from_utf8(id).unwrap().trim().parse().ok(), None).unwrap();
    }
    folder
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}
