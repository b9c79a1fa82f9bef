//! Health, metrics, logs and traces.

use std::convert::Infallible;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::{rulings::*, streams::*, wire::*, *};

#[tokio::test]
async fn metrics_count_what_happened() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let link = server.channel().await;
    let mut client = Client::new(link.clone());
    create_all(&mut client, ["a", "b"].map(classic)).await;
    play(&mut client, "a", &[(0, 0), (1, 1)]).await;
    client.r#move(mark("a", 0, 0, 1)).await.unwrap_err();
    let watch = watch_game(&mut client, "a", None).await.unwrap();
    assert!(outcome(&link, "MadeUp", None, whole(prefix(0))).await.contains("Unimplemented"));

    let page = fetch(&server, "/metrics").await;
    for line in [
        r#"calls_total{method="Move",code="OK"} 2"#,
        r#"calls_total{method="Move",code="FAILED_PRECONDITION"} 1"#,
        r#"call_seconds_count{method="Move"} 3"#,
        "batch_events_sum 4.0",
        "batch_events_count 3",
        "commit_seconds_count 3",
        "storage_failures_total 0",
        "games_in_memory 2",
        "watchers 1",
        "connections 2",
        &format!("log_position {}", database.position(4).await),
    ] {
        assert!(page.contains(&format!("\ntictactoe_{line}\n")), "no {line} in {page}");
    }
    assert!(!page.contains("MadeUp") && page.ends_with("# EOF\n"));
    assert!(gauge(&server, "tictactoe_cache_bytes").await > 0);
    drop(watch);
    for name in ["tictactoe_watchers", "tictactoe_queue_depth"] {
        eventually(name, async || (gauge(&server, name).await == 0).then_some(())).await;
    }
    for family in page.lines().filter_map(|line| line.strip_prefix("# TYPE tictactoe_")) {
        let name = family.split(' ').next().unwrap();
        assert!(include_str!("../../docs/operations.md").contains(&format!("`{name}")), "{name}");
    }
}

#[tokio::test]
async fn games_in_progress_are_counted_from_the_first_scrape_and_each_ending_once() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let mut client = server.client().await;
    create_all(&mut client, ["won", "aborted", "a", "b", "c"].map(classic)).await;
    play(&mut client, "won", &WIN).await;
    rule(&mut client, "won", overrule(2)).await.unwrap();
    for _ in 0..2 {
        abort(&mut client, "aborted").await.unwrap();
    }
    for (reason, count) in [("line", 1), ("aborted", 1), ("declared", 0), ("timeout", 0)] {
        let name = format!("tictactoe_games_ended_total{{reason=\"{reason}\"}}");
        assert_eq!(gauge(&server, &name).await, count);
    }
    let build = concat!("tictactoe_build_info{version=\"", env!("CARGO_PKG_VERSION"), "\"}");
    assert_eq!(gauge(&server, build).await, 1);
    server.kill();

    let server = Server::start(&database, &[]).await;
    let name = "tictactoe_games_in_progress";
    assert_eq!(gauge(&server, name).await, 3);
    delete(&mut server.client().await, "a").await.unwrap();
    eventually(name, async || (gauge(&server, name).await == 2).then_some(())).await;
}

#[tokio::test]
async fn the_feeds_lag_rises_while_a_reader_stalls_and_not_for_one_whose_filter_skips_events() {
    let database = Database::new().await;
    let server = Server::start(&database, &[]).await;
    let lag = async || {
        let page = fetch(&server, "/metrics").await;
        let value = page.lines().find_map(|line| line.strip_prefix("tictactoe_feed_lag_seconds "));
        value.unwrap().parse::<f64>().unwrap()
    };
    let mut client = server.client().await;
    let filtered =
        proto::WatchEventsRequest { labels: labels(&[("a", "b")]), ..Default::default() };
    let _filtered = client.watch_events(filtered).await.unwrap();
    let mut stalled = watch_feed(&mut narrow_client(&server).await, 0).await.unwrap();
    create_all(&mut client, (0..500).map(largest)).await;
    eventually("a lag", async || (lag().await > 1.0).then_some(())).await;
    feed_events(&mut stalled, 500).await;
    eventually("no lag", async || (lag().await == 0.0).then_some(())).await;
}

#[tokio::test]
async fn no_page_serves_the_api_and_the_probes_alone() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--no-page"]).await;
    assert_eq!(http::call(&server, http::rpc("CreateGame"), "").await.0, 200);
    for (path, status) in [("/", 404), ("/page/main.js", 404), ("/healthz", 200), ("/metrics", 200)]
    {
        assert!(fetch(&server, path).await.starts_with(&format!("HTTP/1.0 {status}")), "{path}");
    }
    let shared = ["--no-page", "--share", "--listen", "127.0.0.1:0", "--database", &database.url];
    data::fails(run(&shared), "--share needs the page");
}

#[tokio::test]
async fn json_logs_are_one_object_a_line() {
    let database = Database::new().await;
    let server = Server::start(&database, &["--log-format", "json", "--log-level", "debug"]).await;
    get(&mut server.client().await, "none").await.unwrap_err();
    eventually("the call", async || server.log().contains("GetGame").then_some(())).await;
    let lines: Vec<serde_json::Value> =
        server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert!(lines.iter().any(|line| line["method"] == "GetGame" && line["code"] == "NOT_FOUND"));
}

#[tokio::test]
async fn a_health_watch_hears_of_the_shutdown_and_does_not_hold_it_up() {
    let database = Database::new().await;
    let mut server = Server::start(&database, &[]).await;
    let mut health = HealthClient::new(server.channel().await);
    let mut watch = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    while next(&mut watch).await.unwrap().unwrap().status() != ServingStatus::Serving {}
    let page = fetch(&server, "/healthz").await;
    assert!(page.contains("200 OK") && page.ends_with("\r\nserving\n"), "{page}");

    server.signal("TERM");
    assert_eq!(next(&mut watch).await.unwrap().unwrap().status(), ServingStatus::NotServing);
    assert_eq!(next(&mut watch).await.unwrap(), None);
    assert!(server.exit_status().await.success());
}

/// A collector's URL, and the path and body of each export that it gets.
async fn collector() -> (String, mpsc::UnboundedReceiver<(String, Bytes)>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, exports) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let (link, _) = listener.accept().await.unwrap();
        let take = |request: Request<Incoming>| {
            let (sender, path) = (sender.clone(), request.uri().path().to_owned());
            async move {
                let _ = sender.send((path, request.collect().await.unwrap().to_bytes()));
                Ok::<_, Infallible>(Response::new(Empty::<Bytes>::new()))
            }
        };
        let http = auto::Builder::new(TokioExecutor::new());
        let _ = http.serve_connection(TokioIo::new(link), service_fn(take)).await;
    });
    (url, exports)
}

#[tokio::test]
async fn spans_reach_a_collector_in_the_callers_trace() {
    for (protocol, path) in [
        ("http/protobuf", "/v1/traces"),
        ("grpc", "/opentelemetry.proto.collector.trace.v1.TraceService/Export"),
    ] {
        let (database, (url, mut exports)) = (Database::new().await, collector().await);
        let mut command = tictactoe();
        command.args(["--database", &database.url]).envs([
            ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol),
            ("OTEL_BSP_SCHEDULE_DELAY", "20"),
            ("NO_PROXY", "127.0.0.1"),
        ]);
        let server = Server::spawn(command).await.unwrap();
        let mut request = tonic::Request::new(classic("traced"));
        let parent = format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8));
        request.metadata_mut().insert("traceparent", parent.parse().unwrap());
        server.client().await.create_game(request).await.unwrap();

        let (got, body) = timeout(PATIENCE, exports.recv()).await.expect(protocol).unwrap();
        assert_eq!(got, path);
        for part in [&[0xab; 16][..], &[0xcd; 8], b"tictactoe.v1.GameService/CreateGame"] {
            assert!(body.windows(part.len()).any(|window| window == part), "{body:?}");
        }
        server.stop().await;
    }
}

#[tokio::test]
async fn an_https_collector_is_refused_at_start_up() {
    let (database, (url, _exports)) = (Database::sqlite(), collector().await);
    let mut command = tictactoe();
    command.args(["--database", &database.url]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url.replace("http://", "https://ann:hunter2@"));
    let log = Server::spawn(command).await.err().expect("it served");
    assert!(log.contains("must start with http://") && !log.contains("hunter2"), "{log}");
}
