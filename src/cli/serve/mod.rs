//! `tictactoe serve`: turns flags into the server's configuration, and reloads files on SIGHUP.

mod share;

use std::{
    net::SocketAddr, path::PathBuf, sync::Arc, thread::available_parallelism, time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use bytesize::ByteSize;
use clap::{builder::BoolishValueParser, value_parser};
use futures_util::StreamExt;
use hyper::header::HeaderValue;
use secrecy::SecretString;
use tokio::{net::TcpListener, sync::watch};
use tracing::level_filters::LevelFilter;

use super::{
    all_cores_but_one,
    database::Database,
    flags::{parse_duration, parse_duration_or_never, parse_duration_or_zero},
    signals::{StopSignal, hangups, shutdown_signal},
};
use crate::{
    auth::{ApiKey, Authenticator, key_files},
    server::{
        self, Config, PortLimits,
        tls::{self, TlsSettings},
    },
    service,
    telemetry::{self, LogFormat, Tracer},
    web::{self, CrossSitePolicy},
};

/// A duration, or `None` for `never`. Without this alias, clap would take the `Option` to mean that
/// the flag is optional, and not to be the flag's value.
type DurationOrNever = Option<Duration>;

#[derive(clap::Args)]
pub(super) struct ServeArgs {
    /// The address for gRPC and HTTP [default: 127.0.0.1:50051, or with --share 0.0.0.0:50051]
    #[arg(long, env = "TICTACTOE_LISTEN", value_parser = parse_host_and_port, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Serve /metrics here instead, with /healthz and /livez, in plain HTTP
    #[arg(long, env = "TICTACTOE_METRICS_LISTEN", value_parser = parse_host_and_port, value_name = "HOST:PORT")]
    metrics_listen: Option<String>,
    /// Serve the API without the page for browsers
    #[arg(long, env = "TICTACTOE_NO_PAGE", value_parser = BoolishValueParser::new())]
    no_page: bool,
    /// After SIGTERM, fail health checks for this long while still serving
    #[arg(long, env = "TICTACTOE_DRAIN_DELAY", default_value = "0s", value_parser = parse_duration_or_zero, value_name = "DURATION")]
    drain_delay: Duration,
    #[command(flatten)]
    database: Database,
    /// Abort games with no time limit that have had no event for this long, such as 7d, unless paused or waiting for a bot
    #[arg(long, env = "TICTACTOE_ABORT_IDLE", default_value = "never", value_parser = parse_duration_or_never, value_name = "DURATION")]
    abort_idle: DurationOrNever,
    /// Delete finished games this long after their last event, such as 30d
    #[arg(long, env = "TICTACTOE_RETENTION", default_value = "never", value_parser = parse_duration_or_never, value_name = "DURATION")]
    retention: DurationOrNever,
    /// The form of the log on standard error
    #[arg(long, env = "TICTACTOE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// error, warn, info, debug for a line about each call, or trace
    #[arg(long, env = "TICTACTOE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
    #[command(flatten, next_help_heading = "Access")]
    access: AccessFlags,
    #[command(flatten, next_help_heading = "Limits")]
    limits: LimitFlags,
}

#[derive(clap::Args)]
struct AccessFlags {
    /// Play friends on this network: listen on every address, make a key, and show your link
    #[arg(long, env = "TICTACTOE_SHARE", value_parser = BoolishValueParser::new())]
    share: bool,
    /// A key that callers must send as `authorization: Bearer KEY`; repeat it, or use commas
    #[arg(long, env = "TICTACTOE_API_KEY", hide_env_values = true, value_delimiter = ',')]
    #[arg(allow_hyphen_values = true, value_name = "KEY")]
    api_key: Vec<SecretString>,
    /// A file with a line for each key: `KEY [name=NAME] [role=read|play|admin]`; SIGHUP reads it again
    #[arg(long, env = "TICTACTOE_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Vec<PathBuf>,
    /// Serve an address beyond loopback with no key: whoever reaches it may read, overrule and delete every game
    #[arg(long, env = "TICTACTOE_OPEN", value_parser = BoolishValueParser::new())]
    open: bool,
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
struct LimitFlags {
    /// Memory for games; the rest are replayed on demand
    #[arg(long, env = "TICTACTOE_CACHE_SIZE", default_value = "1GiB", value_name = "SIZE")]
    cache_size: ByteSize,
    /// Commands that may wait for the writer
    #[arg(long, env = "TICTACTOE_MAX_QUEUE", default_value_t = 32_768, value_parser = limit_parser(), value_name = "N")]
    max_queue: u32,
    /// Open WatchGame and WatchEvents streams
    #[arg(long, env = "TICTACTOE_MAX_WATCHERS", default_value_t = 20_000, value_parser = limit_parser(), value_name = "N")]
    max_watchers: u32,
    /// Open connections
    #[arg(long, env = "TICTACTOE_MAX_CONNECTIONS", default_value_t = 12_000, value_parser = limit_parser(), value_name = "N")]
    max_connections: u32,
    /// Calls at once on one connection
    #[arg(long, env = "TICTACTOE_MAX_STREAMS", default_value_t = 4096, value_parser = limit_parser(), value_name = "N")]
    max_streams: u32,
    /// Searches at once, for SuggestMove and bots [default: one less than the cores]
    #[arg(long, env = "TICTACTOE_SEARCH_THREADS", value_parser = value_parser!(u8).range(1..), value_name = "N")]
    search_threads: Option<u8>,
    /// Ping a silent client after this long, and drop it after as long again
    #[arg(long, env = "TICTACTOE_KEEPALIVE", default_value = "20s", value_parser = parse_duration, value_name = "DURATION")]
    keepalive: Duration,
    /// Refuse a call whose request takes longer than this to arrive
    #[arg(long, env = "TICTACTOE_REQUEST_TIMEOUT", default_value = "30s", value_parser = parse_duration, value_name = "DURATION")]
    request_timeout: Duration,
}

pub(super) async fn run(mut args: ServeArgs) -> anyhow::Result<()> {
    telemetry::start_logs(args.log_format, args.log_level);
    let database = args.database.location()?;
    ensure!(!(args.no_page && args.access.share), "--share needs the page: leave --no-page out");
    let shutdown = shutdown_signal()?;
    let hangups = hangups()?;

    // Listen before any file is made, so that a port that is taken leaves the database untouched.
    let default_address = if args.access.share { "0.0.0.0:50051" } else { "127.0.0.1:50051" };
    let listener = listen("--listen", args.listen.as_deref().unwrap_or(default_address)).await?;
    let address = listener.local_addr()?;
    let mut metrics_listener = None;
    if let Some(address) = &args.metrics_listen {
        metrics_listener = Some(listen("--metrics-listen", address).await?);
    }

    let shared_key_file = if args.access.share { Some(share::key_file(&database)?) } else { None };
    args.access.api_key_file.extend(shared_key_file.clone());
    let ServeArgs { access, limits, .. } = &args;
    access.check_protected(address)?;
    let authenticator = Arc::new(Authenticator::new(access.read_keys()?));
    let tls = access.read_tls()?.map(watch::Sender::new);
    let config = Config {
        database,
        authenticator: authenticator.clone(),
        cross_site: CrossSitePolicy {
            cors_origins: access.cors_origin.clone(),
            allowed_hosts: access.allow_host.clone(),
            is_open: authenticator.is_open(),
        },
        has_page: !args.no_page,
        tls: tls.as_ref().map(watch::Sender::subscribe),
        metrics_listener,
        limits: PortLimits {
            max_connections: limits.max_connections as usize,
            memory_budget_bytes: server::MEMORY_BUDGET_BYTES,
            max_streams: limits.max_streams,
            keepalive: limits.keepalive,
            request_timeout: limits.request_timeout,
        },
        service: service::ServiceOptions {
            cache_bytes: limits.cache_size.as_u64().try_into().unwrap_or(usize::MAX),
            max_queue: limits.max_queue as usize,
            max_watchers: limits.max_watchers as usize,
            abort_idle: args.abort_idle,
            retention: args.retention,
            search_threads: limits.search_threads.map_or_else(all_cores_but_one, usize::from),
            may_busy_poll: available_parallelism().is_ok_and(|cores| cores.get() > 1),
        },
        tracer: Tracer::from_env().context("cannot set up tracing from the OTEL variables")?,
    };

    let show_link = |scheme: &str| match &shared_key_file {
        Some(file) => share::show_host_link(file, scheme, address),
        None => Ok(()),
    };

    let drain_delay = async {
        match shutdown.await {
            StopSignal::Terminate => args.drain_delay,
            // Whoever presses Ctrl-C has no load balancer to wait for.
            StopSignal::Interrupt => Duration::ZERO,
        }
    };
    let reloads = hangups.for_each(async |()| access.reload(&authenticator, tls.as_ref()));
    tokio::select! {
        result = server::serve(listener, config, show_link, drain_delay) => result,
        () = reloads => Ok(()),
    }
}

impl AccessFlags {
    /// Refuses to serve a network with no key and no client certificates, unless `--open` says so.
    /// Otherwise a mistyped variable could open the server to everyone.
    fn check_protected(&self, address: SocketAddr) -> anyhow::Result<()> {
        let has_key = !self.api_key.is_empty() || !self.api_key_file.is_empty();
        let is_protected = has_key || self.tls_client_ca.is_some();
        ensure!(
            is_protected || self.open || address.ip().to_canonical().is_loopback(),
            "with no key, anyone who reaches {address} could read, overrule and delete every game; \
             choose one:\n  \
             --share                        to play friends on this network\n  \
             --api-key (TICTACTOE_API_KEY)  for a backend, or --api-key-file\n  \
             --tls-client-ca                to admit only your own certificates\n  \
             --open (TICTACTOE_OPEN=true)   if something else keeps strangers out"
        );
        Ok(())
    }

    fn read_keys(&self) -> anyhow::Result<Vec<ApiKey>> {
        key_files::read(&self.api_key, &self.api_key_file)
    }

    fn read_tls(&self) -> anyhow::Result<Option<TlsSettings>> {
        let (Some(cert), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        tls::settings(cert, key, self.tls_client_ca.as_deref()).map(Some)
    }

    /// Reads the key files and the TLS files again. If either kind is bad, its old values stay.
    fn reload(&self, authenticator: &Authenticator, tls: Option<&watch::Sender<TlsSettings>>) {
        if !self.api_key_file.is_empty() {
            match self.read_keys() {
                Ok(keys) => {
                    authenticator.replace_keys(keys);
                    tracing::info!("reloaded the API keys");
                }
                Err(error) => tracing::error!("kept the old API keys: {error:#}"),
            }
        }
        if let Some(tls) = tls {
            match self.read_tls() {
                Ok(Some(settings)) => {
                    tls.send_replace(settings);
                    tracing::info!("reloaded the TLS files");
                }
                Ok(None) => {}
                Err(error) => tracing::error!("kept the old TLS files: {error:#}"),
            }
        }
    }
}

/// Binds an address. An error names the flag that sets it.
async fn listen(flag: &str, address: &str) -> anyhow::Result<TcpListener> {
    let bound = server::bind(address).await;
    bound.map_err(|error| {
        anyhow!("cannot listen on {address}: {error}; name another HOST:PORT with {flag}")
    })
}

fn parse_host_and_port(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    match text.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() =>
        {
            Ok(text.to_owned())
        }
        _ => Err("must be HOST:PORT, such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface"),
    }
}

/// The parser of the limits that are counts.
fn limit_parser() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=100_000_000)
}
