//! Who may call what: API keys for the backend, and signed tokens for its users.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use jsonwebtoken::{Algorithm, Header, Validation};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use tokio::{sync::watch, time::timeout};

use super::{
    api_key::ApiKey,
    error::{AuthError, Result},
    token::{TokenClaims, TokenScope},
};
use crate::engine::Time;

/// The configured keys. With none, everyone may do everything.
pub(crate) struct Authenticator {
    keys: watch::Sender<Vec<ApiKey>>,
    key_generation: AtomicU64,
    /// Fixed at the start: no reload can open a server.
    is_open: bool,
    validation: Validation,
}

impl Authenticator {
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
            key_generation: AtomicU64::new(0),
            validation,
        }
    }

    pub fn replace_keys(&self, keys: Vec<ApiKey>) {
        self.keys.send_replace(keys);
        self.key_generation.fetch_add(1, SeqCst);
    }

    /// How often the keys were replaced. While it stays the same, an admitted key is still good.
    pub fn key_generation(&self) -> u64 {
        self.key_generation.load(SeqCst)
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Says who calls. A grant must still be held against the method, and the request's game.
    pub fn authenticate(
        &self,
        credential: Option<&[u8]>,
        now: impl FnOnce() -> Time,
    ) -> Result<Option<TokenClaims>> {
        if self.is_open() {
            return Ok(None);
        }
        let credential = credential.ok_or(AuthError::CredentialsInvalid(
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
            jsonwebtoken::decode::<TokenClaims>(credential, &key.verifying_key, &self.validation)
                .ok()
        };
        let Some(claims) = keys.iter().find_map(verify).map(|token| token.claims) else {
            return Err(AuthError::CredentialsInvalid("the API key or token is not valid here"));
        };
        if claims.expire_time() <= now() {
            return Err(AuthError::CredentialsInvalid("the token has expired: ask for a new one"));
        }
        Ok(Some(claims))
    }

    /// Waits until a stream's credential is not good any more: it has expired, or its key is gone.
    pub async fn until_invalid(&self, credential: &[u8], now: impl Fn() -> Time) -> AuthError {
        let mut keys = self.keys.subscribe();
        loop {
            match self.authenticate(Some(credential), &now) {
                Ok(Some(claims)) => {
                    _ = timeout(now().until(claims.expire_time()), keys.changed()).await
                }
                Ok(None) => _ = keys.changed().await,
                Err(refusal) => return refusal,
            }
        }
    }

    /// Returns a token and the time when it expires, rounded up to a second.
    pub fn issue(&self, scope: TokenScope, until: Time) -> Result<(String, Time)> {
        let keys = self.keys.borrow();
        let key = keys.first().ok_or(AuthError::NoApiKey)?;
        let claims = TokenClaims::new(scope, until);
        let token = jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key.signing_key);
        Ok((token.map_err(|_| AuthError::Signing)?, claims.expire_time()))
    }
}

/// The credential in an `authorization` header.
pub(crate) fn bearer_credential(header: &[u8]) -> Option<&[u8]> {
    let (scheme, credential) = header.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| credential.trim_ascii())
}
