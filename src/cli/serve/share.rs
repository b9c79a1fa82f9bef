//! `--share`: a key that the server makes for itself, and the link that hands it to the host.

use std::{
    io::{self, IsTerminal, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};

use crate::{
    admin::PartialFile,
    auth::key_files,
    store::{Location, sqlite::files::with_suffix},
    user_file,
};

/// An address that is reserved for documentation, so that only the default route leads to it.
const ANY_REMOTE_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::new(192, 0, 2, 1), 9);

/// Returns the file that holds the key, beside the database. The key is made only if the file is
/// missing, so that links outlive a restart.
pub(super) fn key_file(database: &Location) -> anyhow::Result<PathBuf> {
    let Location::Sqlite(path) = database else {
        bail!("--share keeps its key beside a SQLite file; with PostgreSQL, use --api-key");
    };
    let file = with_suffix(&std::path::absolute(path)?, ".key");
    if !file.exists() {
        write_new_key(&file).with_context(|| format!("cannot make the key {}", file.display()))?;
    }
    Ok(file)
}

/// Shows the host's link. The link holds the key, so it is written only to a terminal: any other
/// output may be a log.
pub(super) fn show_host_link(
    key_file: &Path,
    scheme: &str,
    listener: SocketAddr,
) -> anyhow::Result<()> {
    let mut terminal: Box<dyn Write> = if io::stdout().is_terminal() {
        Box::new(io::stdout())
    } else if io::stderr().is_terminal() {
        Box::new(io::stderr())
    } else {
        let file = key_file.display();
        tracing::info!("there is no terminal to show the host's link on; the key is in {file}");
        return Ok(());
    };
    let text = user_file::read_text(key_file)?;
    let key = key_files::first_key(&text).context("the key has left its file")?;
    let key: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
    let address = SocketAddr::new(address_for_friends(listener.ip()), listener.port());
    let link = format!("{scheme}://{address}/#key={key}");
    writeln!(
        terminal,
        "\nOpen or scan this link, and keep it to yourself: it allows everything.\n"
    )?;
    writeln!(terminal, "  {link}\n")?;
    // A key that was put into the file by hand may be too long for a code.
    if let Ok(code) = QrCode::with_error_correction_level(&link, EcLevel::L) {
        write_qr_code(&mut terminal, &code)?;
    }
    Ok(writeln!(
        terminal,
        "There, choose \"A friend, by link\" to get a link that you can send.\n"
    )?)
}

/// Writes a code in black on white whatever the terminal's colours, as some cameras need that.
fn write_qr_code(terminal: &mut dyn Write, code: &QrCode) -> io::Result<()> {
    let black_on_white = console::Style::new().color256(16).on_color256(231).force_styling(true);
    for line in code.render::<Dense1x2>().build().lines() {
        writeln!(terminal, "  {}", black_on_white.apply_to(line))?;
    }
    writeln!(terminal)
}

fn write_new_key(file: &Path) -> anyhow::Result<()> {
    let mut key = [0; 16];
    getrandom::fill(&mut key)?;
    let mut partial_file = PartialFile::private(file)?;
    writeln!(partial_file.file, "{}", hex::encode(key))?;
    Ok(partial_file.keep()?)
}

/// The address at which others on the network reach this machine. The host must open the page by
/// it, because the page makes a friend's link from its own address.
fn address_for_friends(listener: IpAddr) -> IpAddr {
    if !listener.is_unspecified() {
        return listener;
    }
    // Connecting a UDP socket only picks a route, and sends nothing.
    let outward = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).and_then(|socket| {
        socket.connect(ANY_REMOTE_ADDRESS)?;
        socket.local_addr()
    });
    outward.map_or(Ipv4Addr::LOCALHOST.into(), |address| address.ip())
}
