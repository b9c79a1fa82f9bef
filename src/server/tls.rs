//! TLS and mutual TLS, from PEM files.

use std::{future::pending, path::Path, sync::Arc};

use crate::user_file;
use anyhow::{Context, ensure};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
        server::{WebPkiClientVerifier, danger::ClientCertVerifier},
    },
};

/// What the TLS files said when they were last read.
pub(crate) type TlsReceiver = tokio::sync::watch::Receiver<TlsSettings>;

pub(crate) struct TlsSettings {
    pub(super) acceptor: TlsAcceptor,
    client_verifier: Arc<dyn ClientCertVerifier>,
}

/// With `client_ca`, only clients whose certificates it signed can connect.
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
            for root in certificates(path)? {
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
        .with_single_cert(certificates(cert)?, private_key)
        .with_context(|| format!("cannot use {} with {}", cert.display(), key.display()))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(TlsSettings { acceptor: Arc::new(config).into(), client_verifier })
}

/// Waits for a reload after which a client with this chain of certificates could not connect.
pub(super) async fn until_untrusted(mut tls: TlsReceiver, chain: Vec<CertificateDer<'static>>) {
    while let Some((own, intermediates)) = chain.split_first()
        && tls.changed().await.is_ok()
    {
        let verifier = &tls.borrow().client_verifier;
        if verifier.verify_client_cert(own, intermediates, UnixTime::now()).is_err() {
            return;
        }
    }
    pending().await
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&user_file::read(path)?).collect();
    let found = found.unwrap_or_default();
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}
