//! What the binaries of earlier releases leave behind, and upgrades of a database that is in use.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use sqlx::{Connection, PgConnection};

use crate::support::{data::*, proto::*, rulings::*, streams::*, wire::*, *};

const KEY: &str = "a-key-for-this-test-only";
const FORMAT: &str = "SELECT max(version) FROM _sqlx_migrations";

struct Release {
    name: &'static str,
    format: i64,
    /// Its proto, compiled.
    descriptors: &'static [u8],
}

const FIRST: Release =
    Release { name: "0.1", format: 1, descriptors: include_bytes!("../fixtures/v1/proto.binpb") };
const LAST: Release =
    Release { name: "0.3", format: 3, descriptors: include_bytes!("../../.ci/released.binpb") };

impl Release {
    fn command(&self, database: &Database, args: &[&str]) -> Command {
        let folder = std::env::var("TICTACTOE_TEST_RELEASES").expect("TICTACTOE_TEST_RELEASES");
        let mut command = Command::new(Path::new(&folder).join(format!("tictactoe-{}", self.name)));
        command.env_clear().args(args).args(["--database", &database.url]);
        command
    }

    async fn serve(&self, database: &Database, flags: &[&str]) -> Server {
        Server::spawn(self.command(database, flags)).await.unwrap()
    }
}

/// Every game, history and list, and the feed, with only the fields that the release knows.
async fn answers(release: &Release, server: &Server) -> Vec<String> {
    let pool = prost_reflect::DescriptorPool::decode(release.descriptors);
    let (pool, mut client, mut answers) = (pool.unwrap(), server.client().await, Vec::new());
    let mut note = |name: &str, bytes: Vec<u8>| {
        let descriptor = pool.get_message_by_name(&format!("tictactoe.v1.{name}")).unwrap();
        let message = prost_reflect::DynamicMessage::decode(descriptor, &bytes[..]).unwrap();
        answers.push(serde_json::to_string(&message).unwrap());
    };
    use prost::Message;
    for user_id in [None, Some("a\\b'c".into())] {
        let page = client.list_games(ListGamesRequest { user_id, ..Default::default() }).await;
        note("ListGamesResponse", page.unwrap().get_ref().encode_to_vec());
    }
    for game_id in listed(&mut client).await {
        for event in history(&mut client, &game_id).await.unwrap() {
            let request = GetGameRequest { game_id: game_id.clone(), version: Some(event.version) };
            note(
                "GetGameResponse",
                client.get_game(request).await.unwrap().get_ref().encode_to_vec(),
            );
            note("Event", event.encode_to_vec());
        }
    }
    for event in feed_events(&mut watch_feed(&mut client, 0).await.unwrap(), 30).await {
        note("Event", event.encode_to_vec());
    }
    answers
}

#[tokio::test]
#[ignore = "needs earlier releases: set TICTACTOE_TEST_RELEASES"]
async fn a_killed_database_its_backup_and_its_export_give_the_same_answers() {
    for (release, database) in [
        (FIRST, Database::sqlite()),
        (FIRST, Database::new().await),
        (LAST, Database::sqlite()),
        (LAST, Database::new().await),
    ] {
        let export = database.folder.path().join("export.jsonl");
        fs::write(&export, EXPORT).unwrap();
        succeeds(
            release
                .command(&database, &["import"])
                .stdin(fs::File::open(&export).unwrap())
                .output()
                .unwrap(),
        );
        let server = release.serve(&database, &[]).await;
        let mut client = server.client().await;
        create(&mut client, between("lagging", &["a", "b", "c"])).await;
        let expected = {
            play(&mut client, "lagging", &WIN[..2]).await;
            resign(&mut client, "lagging", 1).await.unwrap();
            answers(&release, &server).await
        };
        server.kill();
        let export = succeeds(release.command(&database, &["export"]).output().unwrap());
        migrate_if_postgres(&database);
        assert_sound(&database);
        assert_eq!(succeeds(on(&database, &["export"])), export);
        let imported = Database::new().await;
        succeeds(import(&imported, export));
        let mut copies = vec![imported];

        if !database.url.starts_with("postgres") {
            let read =
                || ["", "-wal"].map(|end| fs::read(format!("{}{end}", database.url)).unwrap());
            let (before, old_backup, new_backup) = (read(), Database::sqlite(), Database::sqlite());
            assert!(!before[1].is_empty());
            succeeds(
                release.command(&database, &["backup", "--to", &old_backup.url]).output().unwrap(),
            );
            succeeds(on(&database, &["backup", "--to", &new_backup.url]));
            assert_sound(&database);
            assert!(read() == before);
            assert_eq!(database.number(FORMAT).await, release.format);
            succeeds(release.command(&new_backup, &["verify"]).output().unwrap());
            let restored = Database::sqlite();
            succeeds(on(&restored, &["restore", "--from", &old_backup.url]));
            copies.extend([restored, new_backup]);
        }
        for database in copies.iter().chain([&database]) {
            assert_eq!(answers(&release, &Server::start(database, &[]).await).await, expected);
            assert_sound(database);
        }
    }
}

#[tokio::test]
#[ignore = "needs earlier releases: set TICTACTOE_TEST_RELEASES"]
async fn a_token_that_a_release_signed_plays_until_it_is_revoked() {
    for release in [FIRST, LAST] {
        let database = Database::new().await;
        let server = release.serve(&database, &["--api-key", KEY]).await;
        let link = server.channel().await;
        assert_eq!(outcome(&link, "CreateGame", Some(KEY), framed(&classic("g"))).await, "OK");
        let request =
            IssueTokenRequest { game_id: "g".into(), player: Some(1), ..Default::default() };
        let request = signed(KEY, request);
        let token = Client::new(link).issue_token(request).await.unwrap().into_inner().token;
        server.kill();
        let server = Server::start(&database, &["--api-key", KEY]).await;
        let link = server.channel().await;
        let by_token =
            async || outcome(&link, "Move", Some(&token), framed(&mark("g", 0, 0, 1))).await;
        assert_eq!(by_token().await, "OK");
        let revocation = framed(&ruling("g", revoke_tokens(1), None));
        assert_eq!(outcome(&link, "Arbitrate", Some(KEY), revocation).await, "OK");
        assert_eq!(by_token().await, "NOT_PERMITTED");
    }
}

#[tokio::test]
#[ignore = "needs earlier releases: set TICTACTOE_TEST_RELEASES"]
async fn deleting_a_game_that_the_first_release_forked_removes_both_branches() {
    // The first branch may have ended the game.
    for moves in [2, 5] {
        for database in [Database::sqlite(), Database::new().await] {
            for cells in [&WIN[..moves], &WIN[3..]] {
                let server = FIRST.serve(&database, &[]).await;
                let mut client = server.client().await;
                create_all(&mut client, ["forked", "sound"].map(classic)).await;
                play(&mut client, "forked", cells).await;
                drop(client);
                server.stop().await;
                if cells[0] == WIN[0] {
                    database.execute("UPDATE games SET last_position = game").await;
                }
            }
            migrate_if_postgres(&database);
            fails(on(&database, &["verify"]), "problems in the log");
            let server = Server::start(&database, &[]).await;
            let mut client = server.client().await;
            assert_eq!(reason(get(&mut client, "forked").await), "LOG_DAMAGED");
            delete(&mut client, "forked").await.unwrap();
            assert_eq!(database.number("SELECT count(*) FROM events").await, 2);
            assert_sound(&database);
        }
    }
}

/// Starts an upgrade, and kills it once it waits for what `obstacle` holds.
async fn kill_upgrade_at(database: &Database, obstacle: &'static str) {
    let mut holder = PgConnection::connect(&database.url).await.unwrap();
    let pid: i32 =
        sqlx::query_scalar("SELECT pg_backend_pid()").fetch_one(&mut holder).await.unwrap();
    let mut held = holder.begin().await.unwrap();
    sqlx::raw_sql(obstacle).execute(&mut *held).await.unwrap();
    let url = format!("{}&application_name=upgrade", database.url);
    let mut command = tictactoe();
    command.args(["migrate", "--database", &url]).stderr(Stdio::null());
    let mut upgrade = command.spawn().unwrap();
    let waiting = format!(
        "SELECT count(*) FROM pg_stat_activity
         WHERE application_name = 'upgrade' AND {pid} = ANY(pg_blocking_pids(pid))"
    );
    eventually(obstacle, async || (database.number(&waiting).await > 0).then_some(())).await;
    upgrade.kill().unwrap();
    upgrade.wait().unwrap();
    held.rollback().await.unwrap();
}

/// Stands in for a serving replica of format 3, which holds this lock.
async fn hold_serving_lock(database: &Database) -> PgConnection {
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    let lock = "SELECT pg_advisory_lock_shared(hashtext('tictactoe serving.' || current_schema()))";
    sqlx::raw_sql(lock).execute(&mut connection).await.unwrap();
    connection
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_new_replica_waits_until_the_last_old_one_has_gone() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v3/postgres.sql")).await;
    let old = [hold_serving_lock(&database).await, hold_serving_lock(&database).await];
    let mut command = tictactoe();
    command.args(["--database", &database.url]);
    let new = Server::spawn_until(command, "/livez and /healthz at ").await.unwrap();
    let mut client = new.client().await;
    for command in ["rebuild", "verify", "export"] {
        fails(on(&database, &[command]), "run `tictactoe migrate`");
    }

    for (count, old) in [2, 1].into_iter().zip(old) {
        let names_them = |line: &str| line.matches("127.0.0.1 (backend ").count() == count;
        eventually("their names", async || new.log().lines().any(names_them).then_some(())).await;
        assert!(fetch(&new, "/livez").await.contains(" 200 "));
        assert!(fetch(&new, "/healthz").await.contains(" 503 "));
        let refusal = client.create_game(classic("")).await.unwrap_err();
        assert_eq!(refusal.code(), tonic::Code::Unavailable);
        assert_eq!(database.number(FORMAT).await, 3);
        old.close().await.unwrap();
    }
    // Also for a client that connected during the wait.
    eventually("a game", async || client.create_game(classic("g")).await.ok()).await;
    assert_eq!(database.number(FORMAT).await, 4);
    assert_sound(&database);
}

#[tokio::test]
async fn migrate_upgrades_a_sqlite_file_and_makes_none() {
    let database = Database::sqlite();
    fails(on(&database, &["migrate"]), "there is no database");
    database.execute(include_str!("../fixtures/v3/sqlite.sql")).await;
    succeeds(on(&database, &["migrate"]));
    assert_eq!(database.number(FORMAT).await, 4);
    assert_sound(&database);
}

#[cfg(unix)]
#[tokio::test]
async fn verify_and_export_leave_no_copy_of_an_older_sqlite_file_behind() {
    let database = Database::sqlite();
    database.execute(include_str!("../fixtures/v1/sqlite.sql")).await;
    let folder = tempfile::tempdir().unwrap();
    for subcommand in ["verify", "export"] {
        let run_in = |temporary_folder: &Path| {
            let mut command = tictactoe();
            command.args([subcommand, "--database", &database.url]).env("TMPDIR", temporary_folder);
            command.output().unwrap()
        };
        succeeds(run_in(folder.path()));
        fails(run_in(&folder.path().join("missing")), "TMPDIR");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert_eq!(database.number(FORMAT).await, 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn migrate_waits_for_a_commit_and_for_no_replica() {
    let database = Database::postgres().await;
    database.execute(include_str!("../fixtures/v3/postgres.sql")).await;
    let _old_replica = hold_serving_lock(&database).await;
    // A writer that has read the format holds this lock until its commit.
    kill_upgrade_at(&database, "SELECT FROM head FOR UPDATE").await;
    assert_eq!(database.number(FORMAT).await, 3);
    assert!(succeeds(on(&database, &["migrate"])).ends_with("has format 4\n"));
    assert_sound(&database);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and earlier releases: set TICTACTOE_TEST_POSTGRES and TICTACTOE_TEST_RELEASES"]
async fn a_killed_upgrade_loses_nothing_and_a_later_format_stops_every_write() {
    let database = Database::postgres().await;
    let old = FIRST.serve(&database, &[]).await;
    let mut old_client = old.client().await;
    create_all(
        &mut old_client,
        (0..3000).map(|number| between(&format!("g{number}"), &["a", "b"])),
    )
    .await;
    play(&mut old_client, "g0", &WIN[..2]).await;
    drop(old_client);
    old.stop().await;
    // In the migration, just after it, and with most of the derived rows written.
    for (obstacle, format) in [
        ("LOCK TABLE game_users IN ACCESS SHARE MODE", 1),
        ("LOCK TABLE lost_positions", 4),
        ("INSERT INTO game_tags VALUES (3000, '@a', 1)", 4),
    ] {
        kill_upgrade_at(&database, obstacle).await;
        assert_eq!(database.number(FORMAT).await, format, "{obstacle}");
    }
    assert_eq!(database.number("SELECT count(*) FROM games").await, 0);
    let new = Server::start(&database, &[]).await;
    assert_eq!(new.client().await.r#move(mark("g0", 1, 1, 1)).await.unwrap().get_ref().version, 4);
    assert!(succeeds(on(&database, &["verify"])).contains("3003 events of 3000 games"));

    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, \
                 execution_time) VALUES (999, 'newer', true, '', 0)";
    database.execute(newer).await;
    assert_eq!(reason(new.client().await.r#move(mark("g0", 2, 0, 2)).await), "STORAGE_UNAVAILABLE");
    new.await_log("upgrade this replica").await;
}

#[tokio::test]
#[ignore = "needs earlier releases: set TICTACTOE_TEST_RELEASES"]
async fn a_game_that_a_timeout_aborted_after_take_backs_stays_sound() {
    let database = Database::new().await;
    let server = LAST.serve(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, on_clock("g", 3)).await;
    play(&mut client, "g", &WIN[..2]).await;
    rule(&mut client, "g", take_back(2)).await.unwrap();
    let ending = events_to_end(watch_game(&mut client, "g", Some(4)).await.unwrap()).await;
    assert_eq!(ending[0].status(), GameStatus::Aborted);
    server.stop().await;
    migrate_if_postgres(&database);
    assert_sound(&database);
    succeeds(import(&Database::new().await, succeeds(on(&database, &["export"]))));
}

#[tokio::test]
#[ignore = "needs earlier releases: set TICTACTOE_TEST_RELEASES"]
async fn a_game_of_over_50000_events_opens_exports_and_is_deleted() {
    let database = Database::new().await;
    let server = LAST.serve(&database, &[]).await;
    let mut client = server.client().await;
    create(&mut client, CreateGameRequest { size: Some(100), ..classic("g") }).await;
    for _ in 0..6 {
        play_long(&mut client, "g", 9998).await;
        rule(&mut client, "g", take_back(9998)).await.unwrap();
    }
    server.stop().await;

    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    assert_eq!(play(&mut client, "g", &WIN[..1]).await[0].version, 59_996);
    assert_eq!(reason(rule(&mut client, "g", take_back(1)).await), "TOO_MANY_EVENTS");
    succeeds(import(&Database::sqlite(), succeeds(on(&database, &["export"]))));
    delete(&mut client, "g").await.unwrap();
    assert_eq!(database.number("SELECT count(*) FROM events").await, 1);
}
