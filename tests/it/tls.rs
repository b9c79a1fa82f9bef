//! TLS and mutual TLS, through `tictactoe health` as the container runs it.

use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity};

use crate::support::*;

/// Writes `NAME-ca.pem`, and `NAME.pem` with `NAME.key` that it signed, with a BOM and CRLF.
fn certify(folder: &Path, name: &str) -> String {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let cert = cert.signed_by(&key, &authority).unwrap();
    for (ending, pem) in
        [("-ca.pem", authority.pem()), (".pem", cert.pem()), (".key", key.serialize_pem())]
    {
        let text = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        std::fs::write(folder.join(format!("{name}{ending}")), text).unwrap();
    }
    authority.pem()
}

async fn start(database: &Database, flags: &str) -> Result<Server, String> {
    let mut command = tictactoe();
    command.current_dir(database.folder.path()).args(["--database", &database.url]);
    command.args(flags.split(' '));
    Server::spawn(command).await
}

fn is_healthy(folder: &Path, url: &str, files: &[(&str, &str)]) -> bool {
    let mut command = tictactoe();
    command.current_dir(folder).arg("health").env("TICTACTOE_SERVER", url);
    command.envs(files.iter().map(|(name, file)| (format!("TICTACTOE_TLS_{name}"), file)));
    let output = command.output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    output.status.success()
}

#[tokio::test]
async fn tls_serves_those_who_trust_the_certificate_and_no_plain_text() {
    let database = Database::new().await;
    let folder = database.folder.path();
    let authority = certify(folder, "server");
    certify(folder, "stranger");
    let server = start(&database, "--tls-cert server.pem --tls-key server.key").await.unwrap();

    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
    let endpoint = Channel::from_shared(server.url.clone()).unwrap().tls_config(tls).unwrap();
    let mut client = Client::new(endpoint.connect().await.unwrap());
    assert_eq!(create(&mut client, classic("private")).await.version, 1);

    assert!(!is_healthy(folder, &server.url, &[("CA", "stranger-ca.pem")]));
    assert!(!is_healthy(folder, &server.url.replace("https", "http"), &[]));
    assert!(is_healthy(folder, &server.url, &[("CA", "server-ca.pem")]));

    let ca = folder.join("server-ca.pem");
    let listed = run(&["list", "--server", &server.url, "--tls-ca", ca.to_str().unwrap()]);
    assert!(String::from_utf8_lossy(&listed.stdout).contains("private"), "{listed:?}");
}

#[tokio::test]
async fn mutual_tls_admits_only_certificates_of_the_named_authority() {
    let database = Database::new().await;
    let folder = database.folder.path();
    certify(folder, "server");
    certify(folder, "client");
    let flags = "--tls-cert server.pem --tls-key server.key --tls-client-ca client-ca.pem";
    let server = start(&database, flags).await.unwrap();
    let trust = ("CA", "server-ca.pem");
    let with = |cert, key| {
        is_healthy(folder, &server.url, &[trust, ("CLIENT_CERT", cert), ("CLIENT_KEY", key)])
    };
    eventually("health", async || with("client.pem", "client.key").then_some(())).await;
    assert!(!with("server.pem", "server.key"));
    assert!(!is_healthy(folder, &server.url, &[trust]));
    server.kill();
    start(&database, &format!("{flags} --listen 0.0.0.0:0")).await.expect("certificates guard it");
}

#[cfg(unix)]
#[tokio::test]
async fn dropping_an_authority_closes_the_connections_of_its_clients_and_no_others() {
    let database = Database::new().await;
    let folder = database.folder.path();
    let [trusted, old, new] = ["server", "old", "new"].map(|name| certify(folder, name));
    std::fs::write(folder.join("clients.pem"), old + &new).unwrap();
    let flags = "--tls-cert server.pem --tls-key server.key --tls-client-ca clients.pem";
    let server = start(&database, flags).await.unwrap();
    let connect = async |name: &str| {
        let read =
            |ending| std::fs::read(folder.join(format!("{name}.{ending}"))).unwrap().split_off(3);
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&trusted));
        let tls = tls.identity(Identity::from_pem(read("pem"), read("key")));
        let endpoint = Channel::from_shared(server.url.clone()).unwrap().tls_config(tls).unwrap();
        Client::new(endpoint.connect().await.unwrap())
    };
    let mut dropped = streams::watch_feed(&mut connect("old").await, 0).await.unwrap();
    let mut client = connect("new").await;
    let mut kept = streams::watch_feed(&mut client, 0).await.unwrap();

    std::fs::write(folder.join("clients.pem"), new).unwrap();
    server.signal("HUP");
    server.await_log("reloaded the TLS files").await;
    create(&mut client, classic("g")).await;
    assert_eq!(streams::feed_events(&mut kept, 1).await[0].game_id, "g");
    streams::next(&mut dropped).await.unwrap_err();
}

#[tokio::test]
async fn a_wrong_tls_file_is_named_at_start_up() {
    let database = Database::sqlite();
    certify(database.folder.path(), "server");
    certify(database.folder.path(), "other");
    for (flags, says) in [
        ("--tls-cert server.pem --tls-key other.key", "cannot use server.pem with other.key"),
        ("--tls-cert server.key --tls-key server.key", "server.key holds no PEM certificate"),
        ("--tls-cert server.pem --tls-key server.pem", "server.pem holds no unencrypted"),
        ("--tls-cert server.pem --tls-key gone.key", "cannot read gone.key"),
        ("--tls-client-ca other-ca.pem", "--tls-cert"),
    ] {
        let log = start(&database, flags).await.err().expect("it served");
        assert!(log.contains(says), "{log}");
    }
}
