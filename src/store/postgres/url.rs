//! Reads a `postgres://` URL so that every option is honoured, refused or reported as ignored.
//! sqlx would drop the ones that it does not know. No error quotes what may be a password.

use std::{env, fmt, path::Path};

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use crate::store::error::Result;

const MALFORMED: &str = "is not a valid postgres://USER:PASSWORD@HOST:PORT/NAME URL; \
    percent-encode any special characters in the password";
const UNEVEN_LISTS: &str = "has lists that do not fit each other: \
    give one port for all hosts or one for each, and likewise a hostaddr for each or none";

/// The options that take a list with commas, which has an item for each host.
const PER_HOST: [&str; 3] = ["host", "hostaddr", "port"];
/// The options that sqlx reads itself.
const HONOURED: &str =
    "host hostaddr port dbname user password application_name options statement-cache-capacity";
/// The options that are ignored with a warning, since nothing is less safe without them.
const IGNORED: &str = "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count \
    tcp_user_timeout client_encoding fallback_application_name sslcompression sslsni load_balance_hosts";
/// The options that libpq takes from the environment. The URL's own come later, and so win.
const VARIABLES: [(&str, &str); 14] = [
    ("PGHOSTADDR", "hostaddr"),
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
    /// The options for each host, of which there is at least one.
    pub hosts: Vec<PgConnectOptions>,
    /// The certificate is to be checked against `sslrootcert` alone. sqlx adds the system's
    /// authorities to it, so the process must have none.
    pub has_own_authority: bool,
}

/// Names and their values, as in a URL's query.
type Options = Vec<(String, String)>;

/// Leaves out the password and the options.
impl fmt::Display for PostgresUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = self.hosts.first() else { return Ok(()) };
        let addresses = Vec::from_iter(self.hosts.iter().map(address_of)).join(",");
        let name = first.get_database().unwrap_or_default();
        write!(formatter, "postgres://{}@{addresses}/{name}", first.get_username())
    }
}

pub(crate) fn parse(text: &str) -> Result<PostgresUrl, String> {
    let (scheme, rest) = text.split_once("://").ok_or(MALFORMED)?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user, host_list) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    // libpq allows several hosts, or a user with no host. The URL standard allows neither.
    let hosts = if host_list.is_empty() { "localhost" } else { host_list }.split(',');
    let urls = hosts.map(|host| parse_with_one_host(&format!("{scheme}://{user}{host}{tail}")));
    let urls: Vec<Url> = urls.collect::<Result<_, _>>()?;
    let url = urls.first().ok_or(MALFORMED)?;

    let mut given = Options::new();
    if host_list.is_empty() {
        given.push(("host".into(), PgConnectOptions::new().get_host().to_owned()));
    }
    let has_port = urls.iter().any(|url| url.port().is_some());
    let default_port = (!has_port).then_some(("PGPORT", "port"));
    for (variable, name) in VARIABLES.into_iter().chain(default_port) {
        let value = env::var(variable).ok().filter(|value| !value.is_empty());
        given.extend(value.map(|value| (name.to_owned(), value)));
    }
    given.extend(url.query_pairs().into_owned());
    let may_hold_password = url.query().is_some_and(|query| query.contains('@')) && user.is_empty();
    let options = translate_options(given)
        .map_err(|problem| if may_hold_password { MALFORMED.into() } else { problem })?;

    let hosts = options_for_each_host(&urls, &options)?;
    let names_file = options.iter().any(|(name, value)| name == "sslrootcert" && value != NO_FILE);
    let checks = |host: &PgConnectOptions| {
        matches!(host.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull)
    };
    Ok(PostgresUrl { has_own_authority: names_file && hosts.iter().any(checks), hosts })
}

/// A host's name or the folder of its socket, with its port.
pub(super) fn address_of(host: &PgConnectOptions) -> String {
    let socket = host.get_socket().map(|socket| socket.to_string_lossy());
    format!("{}:{}", socket.unwrap_or(host.get_host().into()), host.get_port())
}

fn parse_with_one_host(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| MALFORMED)?;
    // A slash too many or too few makes part of the password the database's name, which is shown.
    if url.path().contains('@') || url.fragment().is_some() || url.host().is_none() {
        return Err(MALFORMED);
    }
    Ok(url)
}

/// Gives each host its own item of each list. As in libpq, a list among the options takes the place
/// of what comes before the URL's path.
fn options_for_each_host(urls: &[Url], options: &Options) -> Result<Vec<PgConnectOptions>, String> {
    let [hosts, addresses, ports] = PER_HOST.map(|wanted| {
        let last_given = options.iter().rfind(|(name, _)| name == wanted);
        last_given.map_or(Vec::new(), |(_, list)| list.split(',').map(str::trim).collect())
    });
    let count = if hosts.is_empty() { urls.len() } else { hosts.len() };
    let fits = [1, count].contains(&urls.len())
        && [0, count].contains(&addresses.len())
        && [0, 1, count].contains(&ports.len());
    if !fits {
        return Err(UNEVEN_LISTS.into());
    }
    if hosts.len() > 1 && hosts.contains(&"") {
        return Err("has an empty name among its hosts".into());
    }
    let shared = options.iter().filter(|(name, _)| !PER_HOST.contains(&name.as_str()));
    let mut all = Vec::new();
    for index in 0..count {
        let mut url = urls[index % urls.len()].clone();
        url.query_pairs_mut().clear().extend_pairs(shared.clone());
        for (name, list) in PER_HOST.into_iter().zip([&hosts, &addresses, &ports]) {
            if let Some(item) = list.get(index).or(list.first()).filter(|item| !item.is_empty()) {
                url.query_pairs_mut().append_pair(name, item);
            }
        }
        let invalid = "has a port, hostaddr or statement-cache-capacity that is not valid";
        all.push(PgConnectOptions::from_url(&url).map_err(|_| invalid)?);
    }
    Ok(all)
}

/// Checks the options, and returns those for sqlx, as it spells them.
fn translate_options(given: Options) -> Result<Options, String> {
    let mut translated = Vec::new();
    let mut mode = None;
    let mut root = None;
    for (name, value) in given {
        let lowercase = value.to_ascii_lowercase();
        match (name.as_str(), lowercase.as_str()) {
            ("pgbouncer", "true") => {
                return Err("has pgbouncer=true, the mark of a pooler in transaction mode; \
                    use the database's direct URL, or a pool in session mode"
                    .into());
            }
            ("target_session_attrs", "standby" | "read-only") => {
                return Err(format!(
                    "has target_session_attrs={lowercase}, but must lead to the primary"
                ));
            }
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
            | ("target_session_attrs", "any" | "read-write" | "primary" | "prefer-standby") => {}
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
