//! Reads a `postgres://` URL so that every option is honoured, refused or reported as ignored.
//! sqlx would drop the ones that it does not know. No error quotes what may be a password.

use std::{env, path::Path};

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use crate::store::error::Result;

const MALFORMED: &str = "is not a valid postgres://USER:PASSWORD@HOST:PORT/NAME URL; \
    percent-encode any special characters in the password";
const MANY_HOSTS: &str =
    "names several hosts, which is not supported; name one address that leads to the primary";

/// The options that sqlx reads itself.
const HONOURED: &str =
    "host hostaddr port dbname user password application_name options statement-cache-capacity";
/// The options that are ignored with a warning, since nothing is less safe without them.
const IGNORED: &str = "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count \
    tcp_user_timeout client_encoding fallback_application_name sslcompression sslsni load_balance_hosts";
/// The options that libpq takes from the environment. The URL's own come later, and so win.
const VARIABLES: [(&str, &str); 13] = [
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGSERVICE", "service"),
];

/// An empty file of authorities, for `sslrootcert=system`.
const NO_FILE: &str = "/dev/null";

#[derive(Clone)]
pub(crate) struct PostgresUrl {
    pub options: PgConnectOptions,
    /// The certificate is to be checked against `sslrootcert` alone. sqlx adds the system's
    /// authorities to it, so the process must have none.
    pub has_own_authority: bool,
}

pub(crate) fn parse(text: &str) -> Result<PostgresUrl, String> {
    let (scheme, rest) = text.split_once("://").ok_or(MALFORMED)?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    if host.contains(',') && !tail.contains('@') {
        return Err(MANY_HOSTS.into());
    }
    // libpq allows a user with no host, and the URL standard does not.
    let placeholder_host = if host.is_empty() { "localhost" } else { "" };
    let mut url = Url::parse(&format!("{scheme}://{authority}{placeholder_host}{tail}"))
        .map_err(|_| MALFORMED)?;
    // A slash too many or too few makes part of the password the database's name, which is shown.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(MALFORMED.into());
    }
    let mut given = Vec::new();
    if host.is_empty() && url.query_pairs().all(|(name, _)| name != "host") {
        given.push(("host".into(), PgConnectOptions::new().get_host().to_owned()));
    }
    for (variable, name) in VARIABLES {
        let value = env::var(variable).ok().filter(|value| !value.is_empty());
        given.extend(value.map(|value| (name.to_owned(), value)));
    }
    given.extend(url.query_pairs().into_owned());
    let may_hold_password =
        url.query().is_some_and(|query| query.contains('@')) && !authority.contains('@');
    let options = translate_options(given)
        .map_err(|problem| if may_hold_password { MALFORMED.into() } else { problem })?;
    let names_file = options.iter().any(|(name, value)| name == "sslrootcert" && value != NO_FILE);
    url.query_pairs_mut().clear().extend_pairs(options);
    let options = PgConnectOptions::from_url(&url)
        .map_err(|_| "has a port, hostaddr or statement-cache-capacity that is not valid")?;
    let checks = matches!(options.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull);
    Ok(PostgresUrl { options, has_own_authority: names_file && checks })
}

/// Checks the options, and returns those for sqlx, as it spells them.
fn translate_options(given: Vec<(String, String)>) -> Result<Vec<(String, String)>, String> {
    let mut translated = Vec::new();
    let mut mode = None;
    let mut root = None;
    for (name, value) in given {
        let lowercase = value.to_ascii_lowercase();
        match (name.as_str(), lowercase.as_str()) {
            ("host", _) if value.contains(',') => return Err(MANY_HOSTS.into()),
            ("sslmode" | "ssl-mode" | "ssl_mode", _) => mode = Some(lowercase),
            ("ssl" | "requiressl", "true" | "1" | "require") => {
                mode = mode.filter(|mode| mode.starts_with("verify")).or(Some("require".into()))
            }
            ("sslrootcert" | "ssl-root-cert" | "ssl-ca", _) => root = Some(value),
            ("sslcert" | "ssl-cert" | "sslkey" | "ssl-key", _) => {
                translated.push(existing_file(&name, value)?)
            }
            // These ask for no more than is done anyway.
            ("ssl" | "requiressl", "false" | "0")
            | ("channel_binding" | "gssencmode", "prefer" | "disable")
            | ("sslcertmode", "allow")
            | ("ssl_min_protocol_version", "tlsv1" | "tlsv1.1" | "tlsv1.2")
            | ("target_session_attrs", "any" | "read-write" | "primary") => {}
            _ if is_in(HONOURED, &name) || name.starts_with("options[") => {
                translated.push((name, value))
            }
            _ if is_in(IGNORED, &name) => {
                tracing::warn!("the database option {name} has no effect")
            }
            _ if !is_plain_name(&name) => return Err(MALFORMED.into()),
            _ => {
                return Err(format!(
                    "has the option {name}, which is not supported as given; for TLS, use sslmode=verify-full"
                ));
            }
        }
    }
    translated.push(("sslmode".into(), ssl_mode(mode.as_deref(), root.as_deref())?.into()));
    match root {
        // sqlx trusts the system's authorities anyway, and an empty file adds none.
        Some(root) if root == "system" => {
            translated.extend(cfg!(unix).then(|| ("sslrootcert".into(), NO_FILE.into())))
        }
        Some(root) => translated.push(existing_file("sslrootcert", root)?),
        None => {}
    }
    Ok(translated)
}

/// The mode that libpq would use, given the authority in `root`.
fn ssl_mode<'a>(mode: Option<&'a str>, root: Option<&str>) -> Result<&'a str, String> {
    Ok(match (mode, root) {
        (Some(mode), _) if !is_in("disable allow prefer require verify-ca verify-full", mode) => {
            return Err("has an sslmode that is not disable, allow, prefer, require, verify-ca or verify-full".into());
        }
        // As in libpq, naming an authority asks for it to be checked.
        (None | Some("verify-full"), Some("system")) => "verify-full",
        (_, Some("system")) => {
            return Err("has sslrootcert=system, which needs sslmode=verify-full".into());
        }
        (Some("verify-ca"), None) => {
            return Err(
                "has sslmode=verify-ca and no sslrootcert, so any public certificate would \
                pass; name the authority, or use sslmode=verify-full"
                    .into(),
            );
        }
        (Some("require"), Some(_)) => "verify-ca",
        (None | Some("allow" | "prefer"), Some(_)) => {
            tracing::warn!(
                "the database option sslrootcert has no effect without sslmode=verify-full"
            );
            mode.unwrap_or("prefer")
        }
        (mode, _) => mode.unwrap_or("prefer"),
    })
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|known| known == name)
}

/// Whether a text looks like an option's name. Anything else may be part of a password, and so is
/// never quoted.
fn is_plain_name(name: &str) -> bool {
    name.len() <= 40 && name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
}

/// Passes on an option that names a PEM file, if the file exists.
fn existing_file(name: &str, value: String) -> Result<(String, String), String> {
    // sqlx also takes the PEM text itself.
    if value.trim_start().starts_with("-----BEGIN") || Path::new(&value).is_file() {
        return Ok((name.into(), value));
    }
    Err(format!("has an {name} file that is missing: {value:?}"))
}
