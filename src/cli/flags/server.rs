//! The flags that say which server to call, and with which credentials.

use std::path::PathBuf;

use secrecy::SecretString;

use super::variables::FromEnvironment;
use crate::client::{GameLink, Remote};

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct ServerFlags {
    // This field must be first: clap removes each later field's value, and with it the value's
    // source, from the matches.
    #[command(flatten)]
    from_environment: FromEnvironment,
    /// The server's address; https:// for TLS
    #[arg(
        long,
        env = "TICTACTOE_SERVER",
        default_value = "http://127.0.0.1:50051",
        value_name = "URL"
    )]
    server: String,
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
    token: Option<SecretString>,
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

impl ServerFlags {
    /// The server and the credentials that the flags name.
    pub fn remote(&self) -> Remote {
        Remote {
            server: self.server.clone(),
            api_key: self.api_key.clone(),
            token: self.token.clone(),
            tls_ca: self.tls_ca.clone(),
            tls_client_cert: self.tls_client_cert.clone(),
            tls_client_key: self.tls_client_key.clone(),
        }
    }

    /// Like `remote`, but a link's server and token replace those of the flags. Anyone can send a
    /// link, so credentials from the environment are kept only if it names the flags' own server.
    pub fn remote_for(&self, link: &GameLink) -> Remote {
        let mut remote = self.remote();
        if let Some(server) = &link.server {
            let own_origin = remote.origin();
            remote.server.clone_from(server);
            if own_origin.is_none() || own_origin != remote.origin() {
                self.drop_environment_credentials(&mut remote);
            }
        }
        if let Some(token) = &link.token {
            remote.token = Some(token.clone());
        }
        remote
    }

    fn drop_environment_credentials(&self, remote: &mut Remote) {
        if self.from_environment.contains("api_key") {
            remote.api_key = None;
        }
        if self.from_environment.contains("token") {
            remote.token = None;
        }
        if self.from_environment.contains("tls_client_cert") {
            remote.tls_client_cert = None;
        }
    }
}
