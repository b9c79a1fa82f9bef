//! PgBouncer between the server and PostgreSQL.
#![cfg(unix)]

use std::{fs, net::TcpStream, process::Child};

use crate::support::{cluster::*, data::*, load::*, *};

struct PgBouncer {
    url: String,
    process: Child,
}

impl PgBouncer {
    /// Runs Debian's `pgbouncer`, with these lines among its settings.
    async fn start(cluster: &Cluster, settings: &str) -> Self {
        let port = free_port();
        let folder = cluster.folder.path().display();
        let text = format!(
            "[databases]\npostgres = host={folder} port={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\n{settings}\n",
            cluster.port
        );
        let file = format!("{folder}/pgbouncer-{port}.ini");
        fs::write(&file, text).unwrap();
        let process = cluster.command("/usr/sbin/pgbouncer").args(["-q", &file]).spawn().unwrap();
        let pooler =
            Self { url: format!("postgres://postgres@127.0.0.1:{port}/postgres"), process };
        eventually("PgBouncer", async || TcpStream::connect(("127.0.0.1", port)).ok()).await;
        pooler
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn two_replicas_serve_through_a_pool_in_session_mode_of_the_size_in_the_manual() {
    let cluster = Cluster::new().await;
    let pooler = PgBouncer::start(&cluster, "pool_mode = session\ndefault_pool_size = 20").await;
    let servers = replicas(&pooler.url, 2).await;
    Load::on(&servers).await.finish_and_check(&cluster.url, &servers).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn an_unusable_pool_is_refused_at_the_start_and_the_cause_is_named() {
    let cluster = Cluster::new().await;
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\ndefault_pool_size = 1",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2",
        "pool_mode = statement",
    ] {
        let pooler = PgBouncer::start(&cluster, settings).await;
        // The first start finds an empty pool, and the later ones what it left there.
        for _ in 0..3 {
            let log = replica(&pooler.url).await.err().expect(settings);
            assert!(log.contains("the pool must be in session mode"), "{settings}: {log}");
        }
        fails(run(&["export", "--database", &pooler.url]), "must be in session mode");
    }
    let pooler = PgBouncer::start(&cluster, "pool_mode = session\ndefault_pool_size = 1").await;
    assert!(replica(&pooler.url).await.err().unwrap().contains("must hold 10 connections"));
}
