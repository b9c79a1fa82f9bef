//! TLS and mutual TLS, from PEM files.

use std::{path::Path, sync::Arc};

use anyhow::{Context, ensure};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

/// The latest certificates. A connection keeps those that it began with.
pub(crate) type Tls = tokio::sync::watch::Receiver<TlsAcceptor>;

/// With `client_ca`, only clients whose certificates it signed can connect.
pub(crate) fn acceptor(
    cert: &Path,
    key: &Path,
    client_ca: Option<&Path>,
) -> anyhow::Result<TlsAcceptor> {
    #[expect(deprecated, reason = "it lacks post-quantum keys, but builds with only a C compiler")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let builder = match client_ca {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let mut roots = RootCertStore::empty();
            for root in certificates(path)? {
                roots.add(root).with_context(|| format!("cannot use {}", path.display()))?;
            }
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
            builder.with_client_cert_verifier(verifier.build()?)
        }
    };
    // The parser's own error may quote a line of the key.
    let private_key = PrivateKeyDer::from_pem_slice(&read(key)?)
        .ok()
        .with_context(|| format!("{} holds no unencrypted PEM private key", key.display()))?;
    let mut config = builder
        .with_single_cert(certificates(cert)?, private_key)
        .with_context(|| format!("cannot use {} with {}", cert.display(), key.display()))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

/// A file's bytes, without the BOM that some editors put first.
pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    let found = found.unwrap_or_default();
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}
