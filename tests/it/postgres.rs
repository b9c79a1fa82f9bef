//! What operators do to PostgreSQL, and the URLs that they give for it.
#![cfg(unix)]

use crate::support::{cluster::*, data::*, load::*, proto::*, proxy::Proxy, streams::*, *};

#[test]
fn a_url_that_cannot_be_honoured_is_refused_by_name_before_any_connection() {
    let folder = tempfile::tempdir().unwrap();
    let url = |query: &str| format!("postgres://u:hunter2@127.0.0.1:1/games?{query}");
    for (database, words) in [
        (url("channel_binding=require"), "option channel_binding"),
        (url("gssencmode=require"), "option gssencmode"),
        (url("sslcrl=list.pem"), "option sslcrl"),
        (url("ssl=yes"), "option ssl,"),
        (url("sslmode=required"), "sslmode that is not"),
        (url("sslrootcert=missing.pem"), "sslrootcert file that is missing"),
        (url("sslmode=require&sslrootcert=system"), "needs sslmode=verify-full"),
        (url("sslmode=verify-ca"), "no sslrootcert"),
        (url("host=127.0.0.1,127.0.0.2&port=1,2,3"), "one port for all hosts or one for each"),
        (url("host=a.invalid,b.invalid&hostaddr=127.0.0.1"), "a hostaddr for each"),
        (url("host=127.0.0.1,"), "an empty name"),
        (url("target_session_attrs=standby"), "must lead to the primary"),
        (url("pgbouncer=true"), "a pool in session mode"),
        ("postgres://u:hunter2@127.0.0.1:1,/games".into(), "not a valid"),
        ("postgres://u:1,hunter2/x@127.0.0.1:1/games".into(), "percent-encode"),
        ("postgres://127.0.0.1:1?hunter2=x@127.0.0.1/games".into(), "percent-encode"),
        ("host=db dbname=games".into(), "postgres://USER@HOST:PORT/NAME"),
        ("sqlite:games.db?mode=ro".into(), "mode=ro"),
    ] {
        let output = tictactoe()
            .current_dir(&folder)
            .args(["import", "--database", &database])
            .output()
            .unwrap();
        assert!(!format!("{output:?}").contains("hunter2"));
        fails(output, words);
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn options_for_tls_are_honoured_and_a_socket_needs_no_host() {
    let mut cluster = Cluster::new().await;
    let base = cluster.url.split('?').next().unwrap().to_owned();
    let socket = format!(
        "postgres://postgres@/postgres?host={}&port={}",
        cluster.folder.path().display(),
        cluster.port
    );
    create(&mut replica(&socket).await.unwrap().client().await, classic("g")).await;
    let server = replica(&format!("{base}?ssl=true&connect_timeout=10")).await.unwrap();
    assert!(server.log().contains("connect_timeout has no effect"));
    let stranger = cluster.folder.path().join("stranger.crt");
    std::fs::write(
        &stranger,
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem(),
    )
    .unwrap();
    for query in
        ["sslrootcert=system".into(), format!("sslmode=require&sslrootcert={}", stranger.display())]
    {
        assert!(replica(&format!("{base}?{query}")).await.err().unwrap().contains("certificate"));
    }
    let mut command = tictactoe();
    command.args(["--database", &format!("{base}?sslrootcert=system")]);
    command.env("SSL_CERT_FILE", cluster.folder.path().join("data/server.crt"));
    Server::spawn(command).await.unwrap();
    // The system trusts the server's authority, and the URL names another.
    for mode in ["require", "verify-ca", "verify-full"] {
        let url = format!("{base}?sslmode={mode}&sslrootcert={}", stranger.display());
        let mut command = tictactoe();
        command.env("SSL_CERT_FILE", cluster.folder.path().join("data/server.crt"));
        fails(command.args(["verify", "--database", &url]).output().unwrap(), "certificate");
    }

    let standby = cluster.copy(true).await;
    assert!(replica(&standby.url).await.err().unwrap().contains("name the primary"));
    assert!(succeeds(run(&["verify", "--database", &standby.url])).contains("1 games"));

    // The server of the other tests has no TLS.
    let plain = Database::postgres().await;
    for query in ["ssl=true", "ssl_mode=require", "requiressl=1"] {
        assert!(replica(&format!("{}&{query}", plain.url)).await.err().unwrap().contains("TLS"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn an_address_that_points_elsewhere_for_a_moment_brings_no_stale_read() {
    for is_standby in [true, false] {
        let mut primary = Cluster::new().await;
        replica(&primary.url).await.unwrap().stop().await;
        let stale = primary.copy(is_standby).await;
        let proxy = Proxy::to(&primary.url).await;
        let mut command = tictactoe();
        command.args([
            "--database",
            &format!("{}&sslmode=verify-full", proxy.url),
            "--cache-size",
            "0",
        ]);
        let server = Server::spawn(command).await.unwrap();
        let mut client = server.client().await;
        create(&mut client, classic("g")).await;
        play(&mut client, "g", &WIN[..2]).await;
        get(&mut client, "g").await.unwrap();

        proxy.point_at(stale.port);
        // The pools' connections go, and the writer's stay.
        primary
            .execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
             WHERE application_name = 'tictactoe' AND query !~ 'EXECUTE|COMMIT'",
            )
            .await;
        let request = ListGamesRequest::default();
        match client.list_games(request).await {
            Ok(page) => assert_eq!(page.get_ref().games.len(), 1),
            refused => assert_eq!(reason(refused), "STORAGE_UNAVAILABLE"),
        }
        proxy.point_at(primary.port);
        eventually("a read", async || get(&mut client, "g").await.ok()).await;
        for _ in 0..10 {
            assert_eq!(listed(&mut client).await, ["g"]);
            assert_eq!(history(&mut client, "g").await.unwrap().len(), 3);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_publication_and_a_roles_timeouts_stop_no_write() {
    let cluster = Cluster::new().await;
    cluster.execute("CREATE PUBLICATION p FOR ALL TABLES; ALTER ROLE postgres SET idle_session_timeout = '300ms'").await;
    let server = replica(&cluster.url).await.unwrap();
    let mut client = server.client().await;
    create(
        &mut client,
        CreateGameRequest {
            time_control: on_clock("", 60).time_control,
            ..between("g", &["a", "b"])
        },
    )
    .await;
    tokio::time::sleep(std::time::Duration::from_millis(400)).await;
    play(&mut client, "g", &WIN).await;
    delete(&mut client, "g").await.unwrap();
    server.kill();
    succeeds(run(&["rebuild", "--database", &cluster.url]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_database_that_cannot_take_every_write_says_so_at_start_up() {
    let cluster = Cluster::new().await;
    cluster.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0").await;
    let url = cluster.url.replace("/postgres?", "/latin?");
    assert!(replica(&url).await.err().unwrap().contains("ENCODING 'UTF8'"));
    let dump = include_str!("../fixtures/v1/postgres.sql");
    // The one symbol that it cannot hold is replaced, which damages that game alone.
    let mut link = <sqlx::PgConnection as sqlx::Connection>::connect(&url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(dump.replace('猫', "?"))).execute(&mut link).await.unwrap();
    assert!(replica(&url).await.err().unwrap().contains("its encoding is LATIN1"));
    succeeds(run(&["migrate", "--database", &url]));
    let moved = Database::new().await;
    succeeds(import(&moved, succeeds(run(&["export", "--skip-damaged", "--database", &url]))));
    let server = Server::start(&moved, &[]).await;
    assert_eq!(get(&mut server.client().await, "won").await.unwrap().winner, Some(1));

    replica(&cluster.url).await.unwrap().stop().await;
    cluster
        .execute(
            "CREATE ROLE reader LOGIN PASSWORD 'correct-horse-battery' IN ROLE pg_read_all_data",
        )
        .await;
    let log = replica(&cluster.url.replace("//postgres:", "//reader:")).await.err().unwrap();
    assert!(log.contains("permission denied"), "{log}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_write_takes_two_round_trips() {
    let database = Database::postgres().await;
    let proxy = Proxy::to(&database.url).await;
    let server = replica(&proxy.url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, between("g", &["a", "b"])).await;
    play(&mut client, "g", &WIN).await;
    delete(&mut client, "g").await.unwrap();
    assert_eq!(proxy.writers_trips(), 2 * 7);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn head_is_read_by_its_key() {
    let database = Database::postgres().await;
    let server = replica(&database.url).await.unwrap();
    let mut client = server.client().await;
    for _ in 0..100 {
        create(&mut client, classic("")).await;
    }
    // A backend reports its counts as it ends.
    server.stop().await;
    let count = async |column| {
        let sql =
            format!("SELECT {column} FROM pg_stat_user_tables WHERE relid = 'head'::regclass");
        database.number(&sql).await
    };
    eventually("the counts", async || (count("n_tup_upd").await >= 100).then_some(())).await;
    assert!(count("seq_scan").await < 10);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_page_of_a_busy_users_games_reads_only_that_page() {
    let database = Database::postgres().await;
    let server = replica(&database.url).await.unwrap();
    let mut client = server.client().await;
    for _ in 0..5 {
        create_all(&mut client, vec![between("", &["busy", ""]); 1000]).await;
    }
    database.execute("ANALYZE game_tags").await;
    let request = proto::ListGamesRequest { user_id: Some("busy".into()), ..Default::default() };
    let page = client.list_games(request).await.unwrap().into_inner().games;
    // A backend reports its counts as it ends.
    server.stop().await;
    let sql = "SELECT idx_tup_read FROM pg_stat_user_indexes
        WHERE indexrelid = 'game_tags_by_tag'::regclass";
    let counted = async || Some(database.number(sql).await).filter(|&rows| rows > 0);
    let rows = eventually("the count", counted).await;
    assert!(rows <= 2 * page.len() as i64, "read {rows} rows for {} games", page.len());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn new_connections_read_a_replaced_authority() {
    let mut cluster = Cluster::new().await;
    let server = replica(&cluster.url).await.unwrap();
    let mut client = server.client().await;
    create(&mut client, classic("g")).await;
    cluster.crash();
    cluster.renew_certificate();
    cluster.start().await;
    eventually("a write", async || client.create_game(classic("h")).await.ok()).await;
    assert_eq!(listed(&mut client).await, ["h", "g"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn slow_lists_wait_their_turn_or_are_told_of_overload() {
    let database = Database::postgres().await;
    let server = replica(&database.url).await.unwrap();
    let client = server.client().await;
    database
        .execute(
            "ALTER TABLE game_tags RENAME TO quick_tags;
             CREATE FUNCTION dawdle() RETURNS bool STABLE LANGUAGE plpgsql AS 'BEGIN
                 IF current_setting(''my.seen'', true) IS DISTINCT FROM now()::text THEN
                     PERFORM set_config(''my.seen'', now()::text, true), pg_sleep(1);
                 END IF; RETURN true; END';
             CREATE VIEW game_tags AS SELECT * FROM quick_tags WHERE dawdle()",
        )
        .await;
    let request = ListGamesRequest { user_id: Some("nobody".into()), ..Default::default() };
    let list = async |mut client: Client| client.list_games(request.clone()).await;
    let replies = futures_util::future::join_all(vec![client; 40].into_iter().map(list)).await;
    let refusals = Vec::from_iter(replies.into_iter().filter(Result::is_err).map(reason));
    assert!((1..30).contains(&refusals.len()), "{refusals:?}");
    assert!(refusals.iter().all(|reason| reason == "OVERLOADED"), "{refusals:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: set TICTACTOE_TEST_POSTGRES"]
async fn a_role_that_may_make_no_temporary_table_is_told_the_grant() {
    const GRANT: &str = "GRANT TEMPORARY ON DATABASE postgres TO referee";
    let cluster = Cluster::new().await;
    cluster
        .execute(
            "CREATE ROLE referee LOGIN PASSWORD 'correct-horse-battery';
             GRANT ALL ON SCHEMA public TO referee; REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC",
        )
        .await;
    let url = cluster.url.replace("//postgres:", "//referee:");
    assert!(replica(&url).await.err().unwrap().contains(GRANT));
    cluster.execute(GRANT).await;
    create(&mut replica(&url).await.unwrap().client().await, classic("g")).await;
}
