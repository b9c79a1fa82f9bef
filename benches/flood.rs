//! Keeps many copies of one call in flight, more cheaply than a generated client can.
//!
//! A caller that is refused waits the 100 ms that `OVERLOADED` asks for. A stream is read to its end.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::ensure;
use bytes::Bytes;
use clap::Parser;
use h2::client::SendRequest;
use hyper::Request;
use tokio::{net::TcpStream, task::JoinSet, time::timeout_at};

const RETRY_DELAY: Duration = Duration::from_millis(100);
const WINDOW_BYTES: u32 = 1 << 30;

#[derive(Parser)]
struct Args {
    address: SocketAddr,
    /// Such as /grpc.health.v1.Health/Check
    path: String,
    /// The request in hexadecimal
    message: String,
    connections: usize,
    /// At once on each connection
    calls: usize,
    seconds: u64,
    credential: Option<String>,
}

#[derive(Default)]
struct Tally {
    answered: u64,
    refused: u64,
    slowest: Duration,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if std::env::args().len() <= 2 {
        eprintln!("skipped: this benchmark needs a server, which the scripts beside it start");
        return Ok(());
    }
    let args = Args::parse();
    let message = hex::decode(&args.message)?;
    let body = Bytes::from([&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat());
    let mut request = Request::post(format!("http://{}{}", args.address, args.path))
        .header("content-type", "application/grpc");
    if let Some(credential) = &args.credential {
        request = request.header("authorization", format!("Bearer {credential}"));
    }
    let request = request.body(())?;

    let end = Instant::now() + Duration::from_secs(args.seconds);
    let mut callers = JoinSet::new();
    for _ in 0..args.connections {
        let link = connect(args.address).await?;
        for _ in 0..args.calls {
            callers.spawn(call_until(end, link.clone(), request.clone(), body.clone()));
        }
    }
    let mut total = Tally::default();
    for tally in callers.join_all().await {
        let tally = tally?;
        total.answered += tally.answered;
        total.refused += tally.refused;
        total.slowest = total.slowest.max(tally.slowest);
    }
    let figures = serde_json::json!({
        "count": total.answered,
        "rate": total.answered / args.seconds,
        "refused": total.refused,
        "slowest_ms": total.slowest.as_millis(),
    });
    println!("{figures}");
    Ok(())
}

async fn connect(address: SocketAddr) -> anyhow::Result<SendRequest<Bytes>> {
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let mut settings = h2::client::Builder::new();
    settings.initial_connection_window_size(WINDOW_BYTES);
    let (link, connection) = settings.handshake(socket).await?;
    tokio::spawn(connection);
    Ok(link)
}

async fn call_until(
    end: Instant,
    mut link: SendRequest<Bytes>,
    request: Request<()>,
    body: Bytes,
) -> anyhow::Result<Tally> {
    let mut tally = Tally::default();
    let keep_calling = async {
        loop {
            let started = Instant::now();
            if call(&mut link, request.clone(), body.clone()).await? {
                tally.answered += 1;
                tally.slowest = tally.slowest.max(started.elapsed());
            } else {
                tally.refused += 1;
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    };
    let failure: Result<anyhow::Result<()>, _> = timeout_at(end.into(), keep_calling).await;
    failure.unwrap_or(Ok(()))?;
    Ok(tally)
}

/// Returns false if the server was overloaded. Any other refusal ends the run.
async fn call(
    link: &mut SendRequest<Bytes>,
    request: Request<()>,
    body: Bytes,
) -> anyhow::Result<bool> {
    std::future::poll_fn(|context| link.poll_ready(context)).await?;
    let (reply, mut sending) = link.send_request(request, false)?;
    sending.send_data(body, true)?;
    let (head, mut reply) = reply.await?.into_parts();
    if let Some(code) = head.headers.get("grpc-status") {
        ensure!(code == "8", "the call failed: {:?}", head.headers.get("grpc-message"));
        return Ok(false);
    }
    while let Some(data) = reply.data().await {
        reply.flow_control().release_capacity(data?.len())?;
    }
    Ok(true)
}
