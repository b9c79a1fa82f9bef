//! Turns failed calls and connections into messages that tell a user what to do.

use std::error::Error;

use anyhow::anyhow;
use tonic::{Code, Status, transport};
use tonic_types::StatusExt;

/// Pairs of a phrase in a library's connection error, and the advice to show in that error's place.
const CONNECT_ADVICE: [(&str, &str); 4] = [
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

/// The reason that the server gave for an error, such as `GAME_OVER`. Empty if the error did not
/// come from the server.
pub(crate) fn reason(status: &Status) -> String {
    status.get_details_error_info().map(|info| info.reason).unwrap_or_default()
}

/// Describes a failed call in one line: its message, and its reason if it has one.
pub(crate) fn explain(status: Status) -> anyhow::Error {
    match status.get_details_error_info() {
        // The server's message ends by advising a header, which is no help on a command line.
        Some(info) if info.reason == "CREDENTIALS_INVALID" => {
            let cause = status.message().split(':').next().unwrap_or_default();
            anyhow!(
                "{cause}: give the server's key with --api-key, or a fresh --token; \
                 variables go only to the server that --server names ({})",
                info.reason
            )
        }
        Some(info) => anyhow!("{} ({})", status.message(), info.reason),
        // A TLS server accepts a plain connection, and then answers with bytes that are not HTTP/2.
        None if status.source().is_some() && status.code() != Code::Unavailable => {
            anyhow!(
                "the connection failed ({}); if the server uses TLS, start --server with https://, \
                 and give --tls-client-cert if it asks for one",
                status.message()
            )
        }
        None => anyhow!("{} ({:?})", status.message(), status.code()),
    }
}

/// Describes a failure to connect. A common cause is replaced by advice on how to fix it.
pub(super) fn explain_connect_error(url: &str, error: transport::Error) -> anyhow::Error {
    let cause = anyhow::Error::new(error).root_cause().to_string();
    match CONNECT_ADVICE.iter().find(|(phrase, _)| cause.contains(phrase)) {
        Some((_, advice)) => anyhow!("cannot reach {url}: {advice}"),
        None => anyhow!("cannot reach {url}: {cause}"),
    }
}
