//! `tictactoe serve`: its flags.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use bytesize::ByteSize;
use clap::value_parser;
use hyper::header::HeaderValue;
use secrecy::SecretString;
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;

use super::{database::Database, signals::shutdown_signal, span, spare_cores};
use crate::{
    grpc::{Access, ApiKey},
    server::{self, Config, Limits, tls},
    service,
    telemetry::{self, LogFormat, Tracer},
    web::{self, Guard},
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address for gRPC and HTTP
    #[arg(
        long,
        env = "TICTACTOE_LISTEN",
        default_value = "127.0.0.1:50051",
        value_name = "HOST:PORT"
    )]
    listen: String,
    #[command(flatten)]
    database: Database,
    /// Abort games that have had no event for this long, such as 7d [default: never]
    #[arg(long, env = "TICTACTOE_ABORT_IDLE", value_parser = span, value_name = "DURATION")]
    abort_idle: Option<Duration>,
    /// Delete finished games this long after their end, such as 30d [default: keep all]
    #[arg(long, env = "TICTACTOE_RETENTION", value_parser = span, value_name = "DURATION")]
    retention: Option<Duration>,
    /// The form of the log on standard error
    #[arg(long, env = "TICTACTOE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// error, warn, info, or debug for a line about each call
    #[arg(long, env = "TICTACTOE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
    #[command(flatten, next_help_heading = "Access")]
    access: AccessArgs,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitArgs,
}

#[derive(clap::Args)]
struct AccessArgs {
    /// A key that callers must send as `authorization: Bearer KEY`; repeat it, or use commas
    #[arg(long, env = "TICTACTOE_API_KEY", hide_env_values = true, value_delimiter = ',')]
    #[arg(allow_hyphen_values = true, value_name = "KEY")]
    api_key: Vec<SecretString>,
    /// A file of such keys, one a line
    #[arg(long, env = "TICTACTOE_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Vec<PathBuf>,
    /// Let pages of this origin call the JSON API, such as `https://example.com`; repeat it, or use commas
    #[arg(long, env = "TICTACTOE_CORS_ORIGIN", value_delimiter = ',')]
    #[arg(value_parser = web::parse_origin, value_name = "ORIGIN")]
    cors_origin: Vec<HeaderValue>,
    /// Without a key, answer HTTP only for localhost and this name; repeat it, or use commas
    #[arg(long, env = "TICTACTOE_ALLOW_HOST", value_delimiter = ',')]
    #[arg(value_parser = web::parse_host, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, env = "TICTACTOE_TLS_CERT", requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "TICTACTOE_TLS_KEY", requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Accept only clients with a certificate from this authority
    #[arg(long, env = "TICTACTOE_TLS_CLIENT_CA", requires = "tls_cert", value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
struct LimitArgs {
    /// Memory for games; the rest are replayed on demand
    #[arg(long, env = "TICTACTOE_CACHE_SIZE", default_value = "1GiB", value_name = "SIZE")]
    cache_size: ByteSize,
    /// Commands that may wait for the writer
    #[arg(long, env = "TICTACTOE_MAX_QUEUE", default_value_t = 32_768, value_parser = count(), value_name = "N")]
    max_queue: u32,
    /// Open WatchGame and WatchEvents streams
    #[arg(long, env = "TICTACTOE_MAX_WATCHERS", default_value_t = 20_000, value_parser = count(), value_name = "N")]
    max_watchers: u32,
    /// Open connections
    #[arg(long, env = "TICTACTOE_MAX_CONNECTIONS", default_value_t = 10_000, value_parser = count(), value_name = "N")]
    max_connections: u32,
    /// Calls at once on one connection
    #[arg(long, env = "TICTACTOE_MAX_STREAMS", default_value_t = 4096, value_parser = count(), value_name = "N")]
    max_streams: u32,
    /// Searches at once, for SuggestMove and bots [default: one less than the cores]
    #[arg(long, env = "TICTACTOE_SEARCH_THREADS", value_parser = value_parser!(u8).range(1..), value_name = "N")]
    search_threads: Option<u8>,
    /// Ping a silent client after this long, and drop it after as long again
    #[arg(long, env = "TICTACTOE_KEEPALIVE", default_value = "20s", value_parser = span, value_name = "DURATION")]
    keepalive: Duration,
    /// Refuse a call whose request takes longer than this to arrive
    #[arg(long, env = "TICTACTOE_REQUEST_TIMEOUT", default_value = "30s", value_parser = span, value_name = "DURATION")]
    request_timeout: Duration,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let Args { access, limits, .. } = &args;
    telemetry::start_logs(args.log_format, args.log_level);
    let shutdown = shutdown_signal()?;
    let tls = access.tls_cert.as_deref().zip(access.tls_key.as_deref());
    let config = Config {
        database: args.database.location()?,
        access: Access::new(access.keys()?),
        guard: Guard {
            cors_origins: access.cors_origin.clone(),
            allowed_hosts: access.allow_host.clone(),
        },
        tls: tls
            .map(|(cert, key)| tls::acceptor(cert, key, access.tls_client_ca.as_deref()))
            .transpose()?,
        limits: Limits {
            max_connections: limits.max_connections as usize,
            max_streams: limits.max_streams,
            keepalive: limits.keepalive,
            request_timeout: limits.request_timeout,
        },
        service: service::Options {
            cache_bytes: limits.cache_size.as_u64().try_into().unwrap_or(usize::MAX),
            max_queue: limits.max_queue,
            max_watchers: limits.max_watchers as usize,
            abort_idle: args.abort_idle,
            retention: args.retention,
            search_threads: limits.search_threads.map_or_else(spare_cores, usize::from),
        },
        tracer: Tracer::from_env().context("cannot set up tracing from the OTEL variables")?,
    };
    // Before the database is opened, so that a taken port leaves it untouched.
    let listener = TcpListener::bind(&args.listen).await.map_err(|error| {
        anyhow!("cannot listen on {}: {error}; name another HOST:PORT with --listen", args.listen)
    })?;
    server::serve(listener, config, shutdown).await
}

impl AccessArgs {
    fn keys(&self) -> anyhow::Result<Vec<ApiKey>> {
        let parse = |key: &SecretString| ApiKey::new(key).map_err(anyhow::Error::msg);
        let mut keys = self.api_key.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        for path in &self.api_key_file {
            let (name, before) = (path.display(), keys.len());
            let text = String::from_utf8(tls::read(path)?).ok();
            let text =
                text.with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))?;
            for (number, line) in
                (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty())
            {
                keys.push(parse(&line.into()).with_context(|| format!("{name}, line {number}"))?);
            }
            ensure!(keys.len() > before, "{name} holds no API key");
        }
        Ok(keys)
    }
}

fn count() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=100_000_000)
}
