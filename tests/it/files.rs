//! What operators do to SQLite's files.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::Path,
    process::{Child, Command, Stdio},
};

use sqlx::{Connection, SqliteConnection};

use crate::support::{data::*, disk::Disk, streams::*, wire::fetch, *};

const NOBODY: u32 = 65534;

fn partial_files(folder: &Path) -> usize {
    let names = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().contains(".partial-")).count()
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

/// Starts a command, and returns once it hangs in a sync.
async fn stalled(disk: &Disk, args: &[&str]) -> Child {
    let stall = disk.root.join("stall");
    fs::write(&stall, "").unwrap();
    let child = disk.command(args).stderr(Stdio::null()).spawn().unwrap();
    eventually("a sync", async || (fs::read(&stall).unwrap().len() == 1).then_some(())).await;
    child
}

#[tokio::test]
async fn nothing_is_acknowledged_into_a_file_that_has_lost_its_name() {
    for (suffix, is_replaced) in [
        ("", false),
        ("", true),
        ("-wal", false),
        ("-wal", true),
        ("-shm", false),
        (".lock", false),
    ] {
        let database = Database::sqlite();
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        create(&mut client, classic("before")).await;
        let (file, copy) =
            (format!("{}{suffix}", database.url), database.folder.path().join("copy"));
        if is_replaced {
            fs::copy(&file, &copy).and_then(|_| fs::rename(&copy, &file)).unwrap();
        } else {
            fs::remove_file(&file).unwrap();
        }
        for _ in 0..3 {
            assert_eq!(reason(client.create_game(classic("")).await), "STORAGE_UNAVAILABLE");
        }
        assert!(fetch(&server, "/healthz").await.contains(" 503 "));
        let said = format!("games.db{suffix} was moved, deleted or replaced");
        eventually(&said, async || server.log().contains(&said).then_some(())).await;
        server.kill();
        if !suffix.is_empty() {
            get(&mut Server::start(&database, &[]).await.client().await, "before").await.unwrap();
            assert_sound(&database);
        }
    }
}

/// The game `late` is acknowledged behind the snapshot of a reader, such as `export`.
async fn written_beside_a_reader(database: &Database) -> (Server, SqliteConnection) {
    let server = Server::start(database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, (0..500).map(|_| classic(""))).await;
    let mut reader =
        SqliteConnection::connect(&format!("sqlite:{}?mode=ro", database.url)).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT count(*) FROM events").execute(&mut reader).await.unwrap();
    create_all(&mut client, (0..500).map(|_| classic("")).chain([classic("late")])).await;
    (server, reader)
}

async fn renamed_beside_a_reader(database: &Database) -> (Server, SqliteConnection) {
    let (server, reader) = written_beside_a_reader(database).await;
    fs::rename(database.path(), database.folder.path().join("moved")).unwrap();
    server.await_log("recent writes are only in the WAL").await;
    assert!(!server.log().contains("holds every acknowledged write"));
    (server, reader)
}

async fn assert_holds_every_game(database: &Database) {
    get(&mut Server::start(database, &[]).await.client().await, "late").await.unwrap();
    assert!(succeeds(on(database, &["verify"])).contains("1001 events of 1001 games"));
}

#[tokio::test]
async fn after_a_stop_the_file_is_whole_without_its_wal_though_another_connection_is_open() {
    let database = Database::sqlite();
    let (server, mut reader) = written_beside_a_reader(&database).await;
    sqlx::raw_sql("COMMIT").execute(&mut reader).await.unwrap();
    server.stop().await;
    let copy = Database::sqlite();
    fs::copy(database.path(), copy.path()).unwrap();
    assert_holds_every_game(&copy).await;
}

#[tokio::test]
async fn a_stop_mends_the_database_whose_wal_was_deleted_beside_a_reader() {
    let database = Database::sqlite();
    let (server, mut reader) = written_beside_a_reader(&database).await;
    fs::set_permissions(database.path(), Permissions::from_mode(0o640)).unwrap();
    fs::remove_file(format!("{}-wal", database.url)).unwrap();
    server.await_log("recent writes are only in the WAL").await;
    server.stop().await;

    assert_holds_every_game(&database).await;
    assert_eq!(fs::metadata(database.path()).unwrap().mode() & 0o777, 0o640);
    let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM events");
    assert_eq!(count.fetch_one(&mut reader).await.unwrap(), 500);
}

#[tokio::test]
async fn a_stop_saves_a_copy_of_a_database_that_was_deleted() {
    for suffixes in [&[""][..], &["", "-wal", "-shm", ".lock"]] {
        let mut database = Database::sqlite();
        let (server, _reader) = written_beside_a_reader(&database).await;
        for suffix in suffixes {
            fs::remove_file(format!("{}{suffix}", database.url)).unwrap();
        }
        server.stop().await;

        assert!(!database.path().exists());
        let files = fs::read_dir(&database.folder).unwrap();
        let mut names = files.map(|file| file.unwrap().path().display().to_string());
        database.url = names.find(|name| name.contains("games.db.rescued-")).expect("no copy");
        assert_eq!(fs::metadata(database.path()).unwrap().mode() & 0o777, 0o600);
        assert_holds_every_game(&database).await;
    }
}

#[tokio::test]
async fn the_log_calls_a_renamed_file_whole_only_once_it_is() {
    let database = Database::sqlite();
    let (server, reader) = renamed_beside_a_reader(&database).await;
    reader.close().await.unwrap();
    server.await_log("holds every acknowledged write").await;
    server.kill();
    let alone = Database::sqlite();
    fs::copy(database.folder.path().join("moved"), alone.path()).unwrap();
    get(&mut Server::start(&alone, &[]).await.client().await, "late").await.unwrap();
    assert_sound(&alone);
}

#[tokio::test]
async fn a_start_without_the_renamed_file_leaves_its_wal_alone() {
    let database = Database::sqlite();
    let (server, reader) = renamed_beside_a_reader(&database).await;
    server.kill();
    reader.close().await.unwrap();
    fails(on(&database, &["serve", "--listen", "127.0.0.1:0"]), "holds its latest writes");
    fs::rename(database.folder.path().join("moved"), database.path()).unwrap();
    get(&mut Server::start(&database, &[]).await.client().await, "late").await.unwrap();
    assert_sound(&database);
}

#[tokio::test]
async fn the_server_goes_on_once_the_same_file_or_folder_is_back() {
    for name in ["live", "live/games.db", "live/games.db-wal"] {
        let mut database = Database::sqlite();
        let [here, away] = [name, "away"].map(|name| database.folder.path().join(name));
        database.url = database.folder.path().join("live/games.db").display().to_string();
        let server = Server::start(&database, &[]).await;
        let mut client = server.client().await;
        create(&mut client, classic("g")).await;
        fs::rename(&here, &away).unwrap();
        assert_eq!(reason(client.create_game(classic("")).await), "STORAGE_UNAVAILABLE");
        fs::rename(&away, &here).unwrap();
        server.await_log("the database works again").await;
        assert_eq!(play(&mut client, "g", &WIN).await[4].winner, Some(1));
        server.kill();
        let game = get(&mut Server::start(&database, &[]).await.client().await, "g").await;
        assert_eq!(game.unwrap().winner, Some(1));
        assert_sound(&database);
    }
}

#[tokio::test]
async fn where_statx_is_forbidden_the_server_starts_and_still_notices_a_lost_file() {
    for error in [rustix::io::Errno::NOSYS, rustix::io::Errno::PERM] {
        let disk = Disk::new();
        fs::write(disk.root.join("no-statx"), error.raw_os_error().to_string()).unwrap();
        let server = disk.serve(&[]).await.unwrap();
        let mut client = server.client().await;
        create(&mut client, classic("g")).await;
        fs::remove_file(disk.database.path()).unwrap();
        assert_eq!(reason(client.create_game(classic("")).await), "STORAGE_UNAVAILABLE");
    }
}

#[tokio::test]
async fn an_idle_server_notices_the_loss_too() {
    let database = Database::sqlite();
    let server = Server::start(&database, &[]).await;
    fs::remove_file(database.path()).unwrap();
    let fails =
        async || fetch(&server, "/healthz").await.contains("storage unavailable").then_some(());
    eventually("health to fail", fails).await;
}

#[tokio::test]
async fn a_copy_is_as_private_as_its_source_and_a_restore_keeps_owner_and_mode() {
    let (database, backup, elsewhere) =
        (Database::sqlite(), Database::sqlite(), Database::sqlite());
    succeeds(import(&database, EXPORT));
    // Only root can give files away. Anyone else checks the modes alone.
    for path in [database.path().as_path(), elsewhere.folder.path()] {
        let _ = chown(path, Some(NOBODY), Some(NOBODY));
    }
    fs::remove_file(format!("{}.lock", database.url)).unwrap();
    let state =
        |path: &str| fs::metadata(path).map(|file| (file.uid(), file.mode() & 0o777)).unwrap();
    let owner = state(&database.url).0;
    fs::set_permissions(database.path(), Permissions::from_mode(0o600)).unwrap();
    succeeds(on(&database, &["backup", "--to", &backup.url]));
    assert_eq!(state(&backup.url), (owner, 0o600));

    fs::set_permissions(database.path(), Permissions::from_mode(0o660)).unwrap();
    for (database, mode) in [(&database, 0o660), (&elsewhere, 0o600)] {
        succeeds(on(database, &["restore", "--from", &backup.url]));
        assert_eq!(state(&database.url), (owner, mode));
        assert_eq!(state(&format!("{}.lock", database.url)).0, owner);
    }
}

#[tokio::test]
async fn no_new_file_can_be_read_by_others_and_an_existing_one_keeps_its_mode() {
    let database = Database::sqlite();
    let path = |name: &str| database.folder.path().join(name);
    let mode = |name: &str| fs::metadata(path(name)).unwrap().mode() & 0o777;
    let with_open_umask = |args: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", r#"umask 0 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_tictactoe")]);
        command.env_clear().current_dir(&database.folder).args(args.split(' '));
        command
    };
    let run = |args: &str| succeeds(with_open_umask(args).output().unwrap());
    std::os::unix::fs::symlink("linked.db", path("link")).unwrap();
    for (given, made) in [("games.db", "games.db"), ("link", "linked.db")] {
        let _server = Server::spawn(with_open_umask(&format!("--database {given}"))).await.unwrap();
        for suffix in ["", "-wal", "-shm", ".lock"] {
            assert_eq!(mode(&format!("{made}{suffix}")), 0o600, "{made}{suffix}");
        }
    }

    for (chosen, of_copies) in [(0o644, 0o600), (0o640, 0o640)] {
        fs::set_permissions(database.path(), Permissions::from_mode(chosen)).unwrap();
        Server::start(&database, &[]).await.stop().await;
        run(&format!("backup --database games.db --to backup-{chosen}"));
        run(&format!("export --database games.db export-{chosen}"));
        run(&format!("restore --from games.db --database restored-{chosen}"));
        run(&format!("import export-{chosen} --database imported-{chosen}"));
        for name in ["backup", "export", "restored"] {
            assert_eq!(mode(&format!("{name}-{chosen}")), of_copies, "{name}");
        }
        assert_eq!([mode("games.db"), mode(&format!("imported-{chosen}"))], [chosen, 0o600]);
    }
}

#[tokio::test]
async fn a_database_that_cannot_be_written_stops_start_up_with_the_cause() {
    let database = Database::sqlite();
    succeeds(import(&database, EXPORT));
    fs::set_permissions(database.path(), Permissions::from_mode(0o444)).unwrap();
    let mut command = tictactoe();
    // Root can write anything, and nobody else may be able to reach the build folder.
    if fs::metadata(database.path()).unwrap().uid() == 0 {
        let binary = database.folder.path().join("tictactoe");
        assert!(
            Command::new("cp").arg(command.get_program()).arg(&binary).status().unwrap().success()
        );
        for path in [database.folder.path(), format!("{}.lock", database.url).as_ref()] {
            chown(path, Some(NOBODY), None).unwrap();
        }
        command = Command::new(binary);
        command.env_clear().uid(NOBODY);
    }
    command.args(["--database", &database.url]);
    let log = Server::spawn(command).await.err().expect("it served");
    assert!(log.contains("games.db: Permission denied"), "{log}");
}

#[tokio::test]
async fn an_interrupted_backup_leaves_nothing_and_the_next_one_clears_up_after_a_kill() {
    let disk = Disk::new();
    succeeds(import(&disk.database, EXPORT));
    let live = disk.root.join("live");
    let backup = async |name: &str| {
        stalled(&disk, &["backup", "--to", live.join(name).to_str().unwrap()]).await
    };
    for name in ["INT", "TERM"] {
        let mut child = backup("copy.db").await;
        signal(&child, name);
        assert_eq!(child.wait().unwrap().code(), Some(1));
        assert_eq!((partial_files(&live), live.join("copy.db").exists()), (0, false));
    }
    let mut running = backup("monday.db").await;
    let other =
        |name| succeeds(on(&disk.database, &["backup", "--to", live.join(name).to_str().unwrap()]));
    let its_files = partial_files(&live);
    other("tuesday.db");
    assert!(its_files > 0 && partial_files(&live) == its_files);
    running.kill().and_then(|()| running.wait()).unwrap();
    other("wednesday.db");
    assert_eq!(partial_files(&live), 0);
}

#[tokio::test]
async fn sigterm_while_the_database_opens_or_upgrades_is_a_clean_exit() {
    let disk = Disk::new();
    disk.database.execute(include_str!("../fixtures/v1/sqlite.sql")).await;
    let mut child = stalled(&disk, &["--listen", "127.0.0.1:0"]).await;
    signal(&child, "TERM");
    assert!(eventually("an exit", async || child.try_wait().unwrap()).await.success());
    let server = Server::start(&disk.database, &[]).await;
    assert_eq!(history(&mut server.client().await, "won").await.unwrap().len(), 6);
}
