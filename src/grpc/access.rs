//! Who may call what: API keys for the backend, and signed tokens for its users.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use tokio::{sync::watch, time::timeout};

use super::grant::{Grant, Scope};
use crate::{
    engine::Time,
    service::{Cause, Error, Result},
};

pub(crate) const MIN_KEY_CHARS: usize = 16;

/// Digests of a key. The key itself is not kept.
pub(crate) struct ApiKey {
    digest: [u8; 32],
    signing: EncodingKey,
    checking: DecodingKey,
}

/// The configured keys. With none, everyone may do everything.
pub(crate) struct Access {
    keys: watch::Sender<Vec<ApiKey>>,
    reloads: AtomicU64,
    /// Fixed at the start: no reload can open a server.
    is_open: bool,
    validation: Validation,
}

impl ApiKey {
    /// The error never quotes the key.
    pub fn new(key: &SecretString) -> Result<Self, String> {
        let key = key.expose_secret().trim();
        if key.chars().count() < MIN_KEY_CHARS {
            return Err(format!(
                "an API key needs at least {MIN_KEY_CHARS} characters; make one with `openssl rand -hex 32`"
            ));
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("an API key may hold only visible ASCII characters, and no spaces".into());
        }
        let secret =
            Sha256::new().chain_update("tictactoe token v1\n").chain_update(key).finalize();
        Ok(Self {
            digest: Sha256::digest(key).into(),
            signing: EncodingKey::from_secret(&secret).map_err(|error| error.to_string())?,
            checking: DecodingKey::from_secret(&secret).map_err(|error| error.to_string())?,
        })
    }
}

impl Access {
    /// The first key signs tokens. Tokens of every key are accepted.
    pub fn new(keys: Vec<ApiKey>) -> Self {
        // This fails only if it is installed already.
        let _ = super::hs256::PROVIDER.install_default();
        let mut validation = Validation::new(Algorithm::HS256);
        // Checked against the service's clock instead, and with no leeway.
        validation.validate_exp = false;
        Self {
            is_open: keys.is_empty(),
            keys: watch::Sender::new(keys),
            reloads: AtomicU64::new(0),
            validation,
        }
    }

    pub fn replace_keys(&self, keys: Vec<ApiKey>) {
        self.keys.send_replace(keys);
        self.reloads.fetch_add(1, SeqCst);
    }

    /// How often the keys were replaced. While it stays the same, an admitted key is still good.
    pub(super) fn reloads(&self) -> u64 {
        self.reloads.load(SeqCst)
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Says who calls. A grant must still be held against the method, and the request's game.
    pub(super) fn authenticate(
        &self,
        credential: Option<&[u8]>,
        now: impl FnOnce() -> Time,
    ) -> Result<Option<Grant>> {
        if self.is_open() {
            return Ok(None);
        }
        let credential = credential.ok_or(Cause::CredentialsInvalid(
            "this server needs an API key or a token: send `authorization: Bearer KEY`",
        ))?;
        // Digests have one length, so the time shows neither a key's bytes nor its length.
        let digest = Sha256::digest(credential);
        let keys = self.keys.borrow();
        let matches = keys.iter().map(|key| key.digest.ct_eq(&digest));
        if matches.fold(Choice::from(0), |any, this| any | this).into() {
            return Ok(None);
        }
        let verify = |key: &ApiKey| {
            jsonwebtoken::decode::<Grant>(credential, &key.checking, &self.validation).ok()
        };
        let Some(grant) = keys.iter().find_map(verify).map(|token| token.claims) else {
            return Err(Cause::CredentialsInvalid("the API key or token is not valid here").into());
        };
        if grant.expires() <= now() {
            return Err(
                Cause::CredentialsInvalid("the token has expired: ask for a new one").into()
            );
        }
        Ok(Some(grant))
    }

    /// Waits until a stream's credential is not good any more: it has expired, or its key is gone.
    pub(super) async fn until_refused(&self, credential: &[u8], now: impl Fn() -> Time) -> Error {
        let mut keys = self.keys.subscribe();
        loop {
            match self.authenticate(Some(credential), &now) {
                Ok(Some(grant)) => _ = timeout(now().until(grant.expires()), keys.changed()).await,
                Ok(None) => _ = keys.changed().await,
                Err(refusal) => return refusal,
            }
        }
    }

    /// Returns a token and the time when it expires, rounded up to a second.
    pub(super) fn issue(&self, scope: Scope, until: Time) -> Result<(String, Time)> {
        let keys = self.keys.borrow();
        let key = keys.first().ok_or(Cause::NoApiKey)?;
        let grant = Grant::new(scope, until);
        let token = jsonwebtoken::encode(&Header::new(Algorithm::HS256), &grant, &key.signing);
        Ok((token.map_err(|_| Cause::Bug("a token could not be signed"))?, grant.expires()))
    }
}

/// The credential in an `authorization` header.
pub(super) fn bearer(header: &[u8]) -> Option<&[u8]> {
    let (scheme, credential) = header.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| credential.trim_ascii())
}
