//! Keeps other sites from using a visitor's browser to drive this server.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, header::HOST, uri::Authority},
    middleware::{self, Next},
    response::Response,
};
use tower_http::cors::CorsLayer;

use super::{
    connect::{STREAM_ENCODING, TIMEOUT},
    error::{CONNECT_VERSION, ErrorFormat},
    sse::LAST_EVENT_ID,
};
use crate::{auth::AuthError, service::Error};

const FOREIGN_HOST: AuthError = AuthError::NotPermitted(
    "this server has no API key, so it answers only to localhost: \
     add this host's name with --allow-host, or set --api-key",
);

/// The other sites and the host names that the operator trusts.
pub(crate) struct CrossSitePolicy {
    /// The sites whose pages may call this server.
    pub cors_origins: Vec<HeaderValue>,
    /// The names that a server with no key answers to, beside localhost.
    pub allowed_hosts: Vec<String>,
    pub is_open: bool,
}

/// Which IP addresses a request's `Host` may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IpHosts {
    LoopbackOnly,
    /// For a port that scrapers reach by its address. This is safe, as only a name can be rebound.
    Any,
}

/// The hosts that a request may name, beside this machine's own.
#[derive(Clone)]
struct TrustedHosts {
    names: Arc<[String]>,
    ip_hosts: IpHosts,
}

impl CrossSitePolicy {
    /// Adds CORS to the routes, and a check of `Host` against DNS rebinding.
    ///
    /// A site can point its own name at a private address, and so get past CORS, but it cannot hide
    /// that name. A server with a key needs no check, since the site has no key. A server on a
    /// public address can check only if it was given its names.
    pub(super) fn apply(
        &self,
        routes: Router,
        listen_address: IpAddr,
        ip_hosts: IpHosts,
    ) -> Router {
        let routes = self.apply_cors(routes);
        let knows_its_names = is_loopback(listen_address) || !self.allowed_hosts.is_empty();
        if !self.is_open || !knows_its_names {
            return routes;
        }
        let trusted = TrustedHosts { names: self.allowed_hosts.clone().into(), ip_hosts };
        routes.layer(middleware::from_fn_with_state(trusted, check_host))
    }

    /// Lets the pages of the trusted origins call these routes.
    pub(super) fn apply_cors(&self, routes: Router) -> Router {
        if self.cors_origins.is_empty() {
            routes
        } else {
            routes.layer(cors(self.cors_origins.clone()))
        }
    }
}

/// Reads `--cors-origin`.
pub(crate) fn parse_origin(text: &str) -> Result<HeaderValue, &'static str> {
    let origin = text.trim().trim_end_matches('/').to_ascii_lowercase();
    // A browser leaves out the scheme's own port.
    let port = if origin.starts_with("https:") { ":443" } else { ":80" };
    let origin = origin.strip_suffix(port).unwrap_or(&origin);
    let has_authority =
        origin.split_once("://").is_some_and(|(_, rest)| rest.parse::<Authority>().is_ok());
    match origin.parse() {
        Ok(header) if has_authority && !origin.contains(['*', '@']) => Ok(header),
        _ => Err("must be one origin with no path, such as https://example.com"),
    }
}

/// Reads `--allow-host`.
pub(crate) fn parse_host(text: &str) -> Result<String, &'static str> {
    match host_of(text.trim().as_bytes()) {
        Some(host) if !text.contains('*') => Ok(host),
        _ => Err("must be one host name, such as games.example.com"),
    }
}

impl TrustedHosts {
    fn contains(&self, authority: &[u8]) -> bool {
        let Some(host) = host_of(authority) else { return false };
        is_local(&host)
            || (self.ip_hosts == IpHosts::Any && address_of(&host).is_some())
            || self.names.contains(&host)
    }
}

fn cors(origins: Vec<HeaderValue>) -> CorsLayer {
    let allowed = [
        "authorization",
        "content-type",
        "content-encoding",
        LAST_EVENT_ID,
        "traceparent",
        "tracestate",
        "x-grpc-web",
        "x-user-agent",
        "grpc-timeout",
        "grpc-encoding",
        "grpc-accept-encoding",
        CONNECT_VERSION,
        TIMEOUT,
        STREAM_ENCODING,
        "connect-accept-encoding",
    ];
    let exposed = ["retry-after", "date", "grpc-status", "grpc-message", "grpc-status-details-bin"];
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::POST])
        .allow_headers(allowed.map(HeaderName::from_static))
        .expose_headers(exposed.map(HeaderName::from_static))
        .max_age(Duration::from_secs(600))
}

/// Refuses a request unless every host that it names, in a header or in its URI, is trusted.
async fn check_host(State(trusted): State<TrustedHosts>, request: Request, next: Next) -> Response {
    let in_headers = request.headers().get_all(HOST).iter().map(HeaderValue::as_bytes);
    let in_uri = request.uri().authority().map(|authority| authority.as_str().as_bytes());
    let is_trusted = in_headers.chain(in_uri).all(|authority| trusted.contains(authority));
    if is_trusted {
        next.run(request).await
    } else {
        ErrorFormat::requested_by(request.headers()).response(&Error::from(FOREIGN_HOST).into())
    }
}

/// An authority's host in lower case, without a final dot. `None` if it is invalid or names a user.
fn host_of(authority: &[u8]) -> Option<String> {
    if authority.contains(&b'@') {
        return None;
    }
    let authority = Authority::try_from(authority).ok()?;
    Some(authority.host().trim_end_matches('.').to_ascii_lowercase())
}

fn is_local(host: &str) -> bool {
    host == "localhost" || host.ends_with(".localhost") || address_of(host).is_some_and(is_loopback)
}

fn address_of(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}
