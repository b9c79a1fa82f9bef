//! Loads etcd with `Put`, through a client as light as `tictactoe bench`. `compare.py` runs it.
//!
//! Arguments: the URL, connections, calls on each, and seconds. Prints count and rate as JSON.

#[path = "../src/proto/codec.rs"]
mod codec;

use std::time::{Duration, Instant};

use tonic::{Request, client::Grpc, codegen::http::uri::PathAndQuery, transport::Channel};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(prost::Message)]
struct Put {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, connections, calls, seconds] = &args[..] else {
        eprintln!("skipped: this benchmark needs an etcd, which benches/compare.py starts");
        return Ok(());
    };
    let (started, duration) = (Instant::now(), Duration::from_secs_f64(seconds.parse()?));
    let mut callers = tokio::task::JoinSet::new();
    for _ in 0..connections.parse::<u32>()? {
        let channel = Channel::from_shared(url.clone())?.connect().await?;
        for _ in 0..calls.parse::<u32>()? {
            callers.spawn(put_until(Grpc::new(channel.clone()), started + duration));
        }
    }
    let puts = callers.join_all().await.into_iter().sum::<anyhow::Result<u32>>()?;
    let rate = f64::from(puts) / started.elapsed().as_secs_f64();
    println!("{}", serde_json::json!({ "count": puts, "rate": rate }));
    Ok(())
}

/// A key for each game, rewritten with each of its moves.
async fn put_until(mut client: Grpc<Channel>, end: Instant) -> anyhow::Result<u32> {
    let (mut puts, mut key) = (0, String::new());
    while Instant::now() < end {
        if puts % 9 == 0 {
            key = uuid::Uuid::now_v7().to_string();
        }
        let request = Request::new(Put { key: key.clone(), value: "XO.X.O..X".into() });
        let path = PathAndQuery::from_static("/etcdserverpb.KV/Put");
        client.ready().await?;
        client.unary::<_, (), _>(request, path, codec::Codec::default()).await?;
        puts += 1;
    }
    Ok(puts)
}
