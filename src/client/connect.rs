//! How subcommands reach a server.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use secrecy::{ExposeSecret, SecretString};
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use tonic_types::StatusExt;
use url::Url;

use crate::{
    cli::flags::variables::FromEnvironment,
    proto::{IssueTokenRequest, game_service_client::GameServiceClient},
    user_file,
};

pub(crate) type Client = GameServiceClient<InterceptedService<Channel, Authorization>>;

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct Remote {
    // First, because each later field takes its value, and with it its source, from the matches.
    #[command(flatten)]
    from_environment: FromEnvironment,
    /// The server's address; https:// for TLS
    #[arg(
        long,
        env = "TICTACTOE_SERVER",
        default_value = "http://127.0.0.1:50051",
        value_name = "URL"
    )]
    pub server: String,
    /// The server's API key; of several with commas, the first is sent
    #[arg(
        long,
        env = "TICTACTOE_API_KEY",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "KEY"
    )]
    api_key: Option<SecretString>,
    /// A token for one game, sent in place of the key
    #[arg(long, env = "TICTACTOE_TOKEN", hide_env_values = true)]
    pub token: Option<SecretString>,
    /// Trust this PEM authority in place of the system's
    #[arg(long, env = "TICTACTOE_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// A PEM certificate for mutual TLS
    #[arg(
        long,
        env = "TICTACTOE_TLS_CLIENT_CERT",
        requires = "tls_client_key",
        value_name = "FILE"
    )]
    tls_client_cert: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(
        long,
        env = "TICTACTOE_TLS_CLIENT_KEY",
        requires = "tls_client_cert",
        value_name = "FILE"
    )]
    tls_client_key: Option<PathBuf>,
}

/// Adds `authorization` to each call.
#[derive(Clone)]
pub(crate) struct Authorization(Option<AsciiMetadataValue>);

impl Remote {
    pub fn client_on(&self, channel: Channel) -> anyhow::Result<Client> {
        Ok(GameServiceClient::with_interceptor(channel, self.credential()?))
    }

    /// Turns to the server that a link names. Anyone can send a link, so the environment's
    /// credentials come along only if that is the server which they are for.
    pub fn turn_to(&mut self, server: &str) {
        let origin = |remote: &Self| Url::parse(&remote.url()).ok().map(|url| url.origin());
        let own = origin(self);
        self.server = server.into();
        if own.is_some() && own == origin(self) {
            return;
        }
        self.api_key.take_if(|_| self.from_environment.has("api_key"));
        self.token.take_if(|_| self.from_environment.has("token"));
        self.tls_client_cert.take_if(|_| self.from_environment.has("tls_client_cert"));
    }

    /// `--server`, with its scheme.
    pub fn url(&self) -> String {
        let scheme = match (self.server.contains("://"), &self.tls_ca) {
            (true, _) => "",
            (false, None) => "http://",
            (false, Some(_)) => "https://",
        };
        format!("{scheme}{}", self.server)
    }

    /// A new connection.
    pub async fn channel(&self) -> anyhow::Result<Channel> {
        // Errors quote the address.
        anyhow::ensure!(
            !self.server.contains('@'),
            "--server takes no user or password; use --api-key"
        );
        let url = self.url();
        let mut endpoint = Endpoint::from_shared(url.clone())
            .map_err(|_| anyhow!("--server must be a URL such as http://127.0.0.1:50051"))?
            .connect_timeout(Duration::from_secs(5))
            .http2_keep_alive_interval(Duration::from_secs(20));
        if url.starts_with("https://") {
            endpoint = endpoint.tls_config(self.tls()?).context("cannot set up TLS")?;
        }
        let cause = |error| anyhow::Error::new(error).root_cause().to_string();
        endpoint
            .connect()
            .await
            .map_err(|error| anyhow!("cannot reach {url}: {}", advise(cause(error))))
    }

    fn credential(&self) -> anyhow::Result<Authorization> {
        let Some(secret) = self.token.as_ref().or(self.api_key.as_ref()) else {
            return Ok(Authorization(None));
        };
        let first = secret.expose_secret().split(',').next().unwrap_or_default().trim();
        let header = format!("Bearer {first}").parse();
        let mut header: AsciiMetadataValue =
            header.context("the key or token is not plain text")?;
        header.set_sensitive(true);
        Ok(Authorization(Some(header)))
    }

    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let mut config = match &self.tls_ca {
            Some(path) => {
                ClientTlsConfig::new().ca_certificate(Certificate::from_pem(user_file::read(path)?))
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((cert, key)) = self.tls_client_cert.as_ref().zip(self.tls_client_key.as_ref()) {
            config =
                config.identity(Identity::from_pem(user_file::read(cert)?, user_file::read(key)?));
        }
        Ok(config)
    }
}

/// Such as `GAME_OVER`. Empty if the error is not the server's own.
pub(crate) fn reason(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}

/// `None` on a server that needs none.
pub(crate) async fn issue_token(
    client: &Client,
    request: IssueTokenRequest,
) -> anyhow::Result<Option<String>> {
    match client.clone().issue_token(request).await {
        Ok(reply) => Ok(Some(reply.into_inner().token)),
        Err(status) if reason(&status) == "NO_API_KEY" => Ok(None),
        Err(status) => Err(explain(status)),
    }
}

/// A failed call as one line: its message, and its reason if it has one.
pub(crate) fn explain(status: Status) -> anyhow::Error {
    match status.get_details_error_info() {
        // The server's own advice names a header.
        Some(info) if info.reason == "CREDENTIALS_INVALID" => {
            let cause = status.message().split(':').next().unwrap_or_default();
            anyhow!(
                "{cause}: give the server's key with --api-key, or a fresh --token; \
                 variables go only to the server that --server names ({})",
                info.reason
            )
        }
        Some(info) => anyhow!("{} ({})", status.message(), info.reason),
        // A TLS server takes the connection, and then answers with what is not HTTP/2.
        None if std::error::Error::source(&status).is_some()
            && status.code() != Code::Unavailable =>
        {
            anyhow!(
                "the connection failed ({}); if the server uses TLS, start --server with https://, \
             and give --tls-client-cert if it asks for one",
                status.message()
            )
        }
        None => anyhow!("{} ({:?})", status.message(), status.code()),
    }
}

/// The cause of a failed connection and the way out, in place of the library's words for it.
fn advise(cause: String) -> String {
    let advice = [
        (
            "refused",
            "nothing listens there; start a server with `tictactoe`, or name one with --server",
        ),
        ("corrupt message", "the server does not speak TLS; start --server with http://"),
        (
            "CaUsedAsEndEntity",
            "the server's certificate is marked as an authority's; make it again with \
             `openssl req -x509 -addext basicConstraints=critical,CA:FALSE ...`",
        ),
        (
            "UnknownIssuer",
            "the server's certificate is not from a trusted authority; name that with --tls-ca",
        ),
    ];
    advice
        .iter()
        .find(|(sign, _)| cause.contains(sign))
        .map_or(cause, |(_, advice)| (*advice).into())
}

impl Interceptor for Authorization {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
