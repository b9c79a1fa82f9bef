//! TLS and mutual TLS, from PEM files.

use std::{future::pending, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
        server::{WebPkiClientVerifier, danger::ClientCertVerifier},
    },
};

use crate::user_file;

/// The current TLS settings, which change when the files are reloaded.
pub(crate) type TlsReceiver = tokio::sync::watch::Receiver<TlsSettings>;

/// The contents of the TLS files, ready for handshakes.
pub(crate) struct TlsSettings {
    pub(super) acceptor: TlsAcceptor,
    client_verifier: Arc<dyn ClientCertVerifier>,
}

/// Reads the TLS files. With `client_ca`, only clients whose certificates it signed can connect.
pub(crate) fn settings(
    cert: &Path,
    key: &Path,
    client_ca: Option<&Path>,
) -> anyhow::Result<TlsSettings> {
    #[expect(deprecated, reason = "it lacks post-quantum keys, but builds with only a C compiler")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let client_verifier = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let mut roots = RootCertStore::empty();
            for root in read_certificates(path)? {
                roots.add(root).with_context(|| format!("cannot use {}", path.display()))?;
            }
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?
        }
    };
    // The parser's own error may quote a line of the key.
    let private_key = PrivateKeyDer::from_pem_slice(&user_file::read(key)?)
        .ok()
        .with_context(|| format!("{} holds no unencrypted PEM private key", key.display()))?;
    let mut config = builder
        .with_client_cert_verifier(client_verifier.clone())
        .with_single_cert(read_certificates(cert)?, private_key)
        .with_context(|| format!("cannot use {} with {}", cert.display(), key.display()))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(TlsSettings { acceptor: Arc::new(config).into(), client_verifier })
}

/// Waits for a reload after which a client with this chain of certificates could not connect.
pub(super) async fn until_untrusted(mut tls: TlsReceiver, chain: Vec<CertificateDer<'static>>) {
    while let Some((leaf, intermediates)) = chain.split_first()
        && tls.changed().await.is_ok()
    {
        let verifier = &tls.borrow().client_verifier;
        if verifier.verify_client_cert(leaf, intermediates, UnixTime::now()).is_err() {
            return;
        }
    }
    pending().await
}

fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&user_file::read(path)?).collect();
    let certificates = certificates.unwrap_or_default();
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(certificates)
}
