//! Verifies credentials, and issues tokens. A backend has an API key, and its users have tokens.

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

/// Holds the server's API keys. With no key the server is *open*: everyone may do everything.
pub(crate) struct Authenticator {
    keys: watch::Sender<Vec<ApiKey>>,
    key_generation: AtomicU64,
    /// Fixed at start-up, so that no reload of the keys can open a server.
    is_open: bool,
    validation: Validation,
}

/// A credential that the server has accepted.
#[derive(Clone)]
pub(crate) enum VerifiedCredential {
    /// An API key, which allows every call. On an open server every caller counts as having one.
    Key,
    /// A token, which allows only the calls in its scope. Boxed, to keep the key's calls small.
    Token(Box<TokenClaims>),
}

impl Authenticator {
    /// The first key signs tokens. Tokens of every key are accepted.
    pub fn new(keys: Vec<ApiKey>) -> Self {
        // This fails only if the provider is installed already.
        let _ = super::hs256::PROVIDER.install_default();
        let mut validation = Validation::new(Algorithm::HS256);
        // `authenticate` checks the expiry instead, by the service's clock and with no leeway.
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

    /// Counts the replacements of the keys. While it is unchanged, an accepted key is still valid.
    pub fn key_generation(&self) -> u64 {
        self.key_generation.load(SeqCst)
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Verifies an API key or a token. A token's scope must still be checked against the call.
    pub fn authenticate(
        &self,
        credential: Option<&[u8]>,
        now: impl FnOnce() -> Time,
    ) -> Result<VerifiedCredential> {
        if self.is_open() {
            return Ok(VerifiedCredential::Key);
        }
        let credential = credential.ok_or(AuthError::CredentialsInvalid(
            "this server needs an API key or a token: send `authorization: Bearer KEY`",
        ))?;
        // Digests are compared in constant time, so timing reveals neither a key nor its length.
        let digest = Sha256::digest(credential);
        let keys = self.keys.borrow();
        let mut is_key = Choice::from(0);
        for key in keys.iter() {
            is_key |= key.digest.ct_eq(&digest);
        }
        if is_key.into() {
            return Ok(VerifiedCredential::Key);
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
        Ok(VerifiedCredential::Token(Box::new(claims)))
    }

    /// Waits until a credential becomes invalid, because it expires or its key is removed.
    pub async fn until_invalid(&self, credential: &[u8], now: impl Fn() -> Time) -> AuthError {
        let mut keys = self.keys.subscribe();
        loop {
            match self.authenticate(Some(credential), &now) {
                Ok(VerifiedCredential::Token(claims)) => {
                    let time_left = now().until(claims.expire_time());
                    let _ = timeout(time_left, keys.changed()).await;
                }
                Ok(VerifiedCredential::Key) => _ = keys.changed().await,
                Err(error) => return error,
            }
        }
    }

    /// Signs a token. Also returns when it expires, which is `until` rounded up to a second.
    pub fn issue(&self, scope: TokenScope, until: Time) -> Result<(String, Time)> {
        let keys = self.keys.borrow();
        let key = keys.first().ok_or(AuthError::NoApiKey)?;
        let claims = TokenClaims::new(scope, until);
        let token = jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key.signing_key);
        Ok((token.map_err(|_| AuthError::Signing)?, claims.expire_time()))
    }
}

/// Extracts the key or token from an `authorization: Bearer ...` header.
pub(crate) fn bearer_credential(header: &[u8]) -> Option<&[u8]> {
    let (scheme, credential) = header.split_at_checked("Bearer ".len())?;
    if scheme.eq_ignore_ascii_case(b"Bearer ") { Some(credential.trim_ascii()) } else { None }
}
