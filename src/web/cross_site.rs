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
    connect::STREAM_ENCODING,
    reply::{CONNECT_VERSION, ErrorFormat},
    sse::LAST_EVENT_ID,
};
use crate::{auth::AuthError, service::Error};

const FOREIGN_HOST: AuthError = AuthError::NotPermitted(
    "this server has no API key, so it answers only to localhost: \
     add this host's name with --allow-host, or set --api-key",
);

/// The other sites and names that the operator trusts.
pub(crate) struct Guard {
    pub cors_origins: Vec<HeaderValue>,
    pub allowed_hosts: Vec<String>,
    pub is_keyless: bool,
}

impl Guard {
    /// A site can point its own name at a private address, and so get past CORS. It cannot
    /// hide that name, and it has no key. A public listener's names are unknown unless given.
    /// Only a name can be pointed elsewhere, so a port that scrapers reach by address `allows_ip_addresses`.
    pub(super) fn apply(
        &self,
        routes: Router,
        listener: IpAddr,
        allows_ip_addresses: bool,
    ) -> Router {
        let routes = self.apply_cors(routes);
        if !self.is_keyless || (!is_loopback(listener) && self.allowed_hosts.is_empty()) {
            return routes;
        }
        let trusted = (Arc::from(self.allowed_hosts.clone()), allows_ip_addresses);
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
    let authority = origin.split_once("://").and_then(|(_, rest)| rest.parse::<Authority>().ok());
    let origin = authority.filter(|_| !origin.contains(['*', '@'])).and(origin.parse().ok());
    origin.ok_or("must be one origin with no path, such as https://example.com")
}

/// Reads `--allow-host`.
pub(crate) fn parse_host(text: &str) -> Result<String, &'static str> {
    let host = host_of(text.trim().as_bytes()).filter(|_| !text.contains('*'));
    host.ok_or("must be one host name, such as games.example.com")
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
        "connect-timeout-ms",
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

async fn check_host(
    State((allowed, allows_ip_addresses)): State<(Arc<[String]>, bool)>,
    request: Request,
    next: Next,
) -> Response {
    let authority = request.uri().authority().map(|authority| authority.as_str().as_bytes());
    let is_trusted = (request.headers().get_all(HOST).iter().map(HeaderValue::as_bytes))
        .chain(authority)
        .all(|name| {
            host_of(name).is_some_and(|host| {
                is_local(&host)
                    || (allows_ip_addresses && address_of(&host).is_some())
                    || allowed.contains(&host)
            })
        });
    if is_trusted {
        next.run(request).await
    } else {
        ErrorFormat::requested_by(request.headers()).response(&Error::from(FOREIGN_HOST).into())
    }
}

/// In lower case, without the port or a final dot.
fn host_of(authority: &[u8]) -> Option<String> {
    let authority = Authority::try_from(authority).ok().filter(|_| !authority.contains(&b'@'))?;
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
