//! Connects to a server, with TLS and credentials.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, ensure};
use secrecy::{ExposeSecret, SecretString};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity},
};
use url::{Origin, Url};

use super::errors::explain_connect_error;
use crate::{proto::game_service_client::GameServiceClient, user_file};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(20);

/// The generated client, sending credentials with each call. Clones share one connection.
pub(crate) type Client = GameServiceClient<InterceptedService<Channel, Authorization>>;

/// A server's address, and the credentials with which to call it.
pub(crate) struct Remote {
    /// The address as the user gave it, with or without a scheme.
    pub server: String,
    /// One key, or several separated by commas, of which the first is sent.
    pub api_key: Option<SecretString>,
    /// A token, which is sent in place of the key.
    pub token: Option<SecretString>,
    /// The certificate authority to trust in place of the system's.
    pub tls_ca: Option<PathBuf>,
    pub tls_client_cert: Option<PathBuf>,
    pub tls_client_key: Option<PathBuf>,
}

/// An interceptor that adds the `authorization` header, if there is one, to each call.
#[derive(Clone)]
pub(crate) struct Authorization(Option<AsciiMetadataValue>);

impl Remote {
    /// Opens a new connection, and returns a client on it.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        self.client_on(self.open_channel().await?)
    }

    /// Returns a client on a connection that is already open.
    pub fn client_on(&self, channel: Channel) -> anyhow::Result<Client> {
        Ok(GameServiceClient::with_interceptor(channel, self.authorization()?))
    }

    /// Opens a new connection.
    pub async fn open_channel(&self) -> anyhow::Result<Channel> {
        // Error messages quote the address, so it must not hold a password.
        ensure!(!self.server.contains('@'), "--server takes no user or password; use --api-key");
        let url = self.url();
        let mut endpoint = Endpoint::from_shared(url.clone())
            .map_err(|_| anyhow!("--server must be a URL such as http://127.0.0.1:50051"))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE_INTERVAL);
        if url.starts_with("https://") {
            endpoint = endpoint.tls_config(self.tls_config()?).context("cannot set up TLS")?;
        }
        endpoint.connect().await.map_err(|error| explain_connect_error(&url, error))
    }

    /// The server's address, with a scheme.
    pub fn url(&self) -> String {
        if self.server.contains("://") {
            return self.server.clone();
        }
        let scheme = if self.tls_ca.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.server)
    }

    /// The server's scheme, host and port. `None` if the address is not a URL.
    pub fn origin(&self) -> Option<Origin> {
        Some(Url::parse(&self.url()).ok()?.origin())
    }

    fn authorization(&self) -> anyhow::Result<Authorization> {
        let Some(secret) = self.token.as_ref().or(self.api_key.as_ref()) else {
            return Ok(Authorization(None));
        };
        let first = secret.expose_secret().split(',').next().unwrap_or_default().trim();
        let mut header: AsciiMetadataValue =
            format!("Bearer {first}").parse().context("the key or token is not plain text")?;
        header.set_sensitive(true);
        Ok(Authorization(Some(header)))
    }

    fn tls_config(&self) -> anyhow::Result<ClientTlsConfig> {
        let mut config = match &self.tls_ca {
            Some(path) => {
                let authority = Certificate::from_pem(user_file::read(path)?);
                ClientTlsConfig::new().ca_certificate(authority)
            }
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let (Some(cert), Some(key)) = (&self.tls_client_cert, &self.tls_client_key) {
            let identity = Identity::from_pem(user_file::read(cert)?, user_file::read(key)?);
            config = config.identity(identity);
        }
        Ok(config)
    }
}

impl Interceptor for Authorization {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
